"""A programming error is neither a failed participant nor evidence that a key has an effect."""

import pytest

import sim
from sim.core.errors import InputError
from sim.introspection.probe import ScenarioProbe
from sim.protocols.lab import Lab
from sim.simulation.batch import simulate_batch


def make_lab_raise(monkeypatch, error):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(Lab, "run_process", raise_error)


@pytest.mark.parametrize(
    "use_scenario",
    [
        sim.run,
        sim.schedule,
        lambda scenario: simulate_batch(scenario, range(1)),
        lambda scenario: ScenarioProbe(scenario).has_effect("participant.lapse"),
        lambda scenario: ScenarioProbe(scenario).has_effect("protocol.repetitions"),
    ],
)
def test_programming_error_propagates(monkeypatch, use_scenario):
    make_lab_raise(monkeypatch, ValueError("shapes do not match"))
    with pytest.raises(ValueError, match="shapes do not match") as raised:
        use_scenario(sim.load("detection"))
    assert not isinstance(raised.value, InputError)


def test_numerical_error_counts_as_failed_participant(monkeypatch):
    make_lab_raise(monkeypatch, OverflowError("math range error"))
    assert "participant P01 failed: OverflowError" in simulate_batch(sim.load("detection"), range(1)).error
