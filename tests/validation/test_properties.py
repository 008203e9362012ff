"""The quick part of the validation suite. `python -m benchmarks.validation` is the long run."""

import pytest

from tests.validation.agreement import check_agreement
from tests.validation.fitting_methods import FITTING_METHODS, ScenarioFit, generate_minimal
from tests.validation.generators import GENERATORS, ONE_CUE, Case
from tests.validation.invariance import check_invariance
from tests.validation.justification import check_justification
from tests.validation.locality import check_locality
from tests.validation.null_rates import count_null_rejections, find_excess_rejections
from tests.validation.round_trip import check_fit_invariance, run_round_trip

# Each list has a case on which 0.2.0 failed. The slow tests cover the other generators.
QUICK_CASES = {
    check_invariance: [Case("ventriloquism", 1), Case("left_right", 1), Case("constant", 1)],
    check_agreement: [Case("constant", 2), Case("detect", 1), Case("battery", 1)],
    check_locality: [Case("unity", 1), Case("ventriloquism", 1), Case("order", 1)],
    check_justification: [Case("constant", 1), Case("simultaneity", 3)],
}
CHECKS = [
    pytest.param(check, case, id=f"{check.__name__}-{case}", marks=() if case in cases else pytest.mark.slow)
    for check, cases in QUICK_CASES.items()
    for case in dict.fromkeys([*cases, *(Case(name, 1) for name in GENERATORS)])
]


@pytest.mark.parametrize(("check", "case"), CHECKS)
def test_property_holds(check, case):
    assert list(check(case)) == []


def test_no_test_rejects_the_null_more_often_than_alpha():
    names = ["constant", "simultaneity", "detect", "localise", "unity", "ventriloquism", "recalibration"]
    rows = [row for name in names for row in count_null_rejections(Case(name, 1), study_count=100)]
    assert {row["generator"] for row in rows} == set(names)
    assert find_excess_rejections(rows).to_dict("records") == []


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("marginal", 0),
        ("observers", 3),
        *(pytest.param(name, 2, marks=pytest.mark.slow) for name in FITTING_METHODS),
    ],
)
def test_a_fit_follows_its_pilot(name, seed):
    round_trip = run_round_trip(FITTING_METHODS[name], seed, study_count=20)
    parameters = round_trip.parameters.query("true != 0").dropna(subset="true")
    assert list(round_trip.find_contradictions()) == []
    assert parameters["true"].between(parameters["low"], parameters["high"]).mean() >= 0.5


def generate_growing_noise(rng, presentation, effect_size):
    """Generate a design that is fitted by simulation, and that determines every fitted key.

    In the method's other designs two noises trade off, and their estimates depend on rounding errors.
    """
    design = generate_minimal(rng, presentation, effect_size, methods=["constant"], observers=[ONE_CUE])
    design.scenario["participant"]["cues"]["felt"]["noise_growth"] = 0.02 / presentation.scale
    return design


IDENTIFIABLE_METHODS = FITTING_METHODS | {"synthetic": ScenarioFit("synthetic", generate_growing_noise)}


@pytest.mark.slow
@pytest.mark.parametrize("method", IDENTIFIABLE_METHODS.values(), ids=IDENTIFIABLE_METHODS)
def test_a_fit_is_invariant_to_shift_and_scale(method):
    assert list(check_fit_invariance(method, method.make_case(1))) == []
