"""The keys and ranges of a fit, and the errors in its options."""

import pytest

import sim
from sim.core.errors import InputError
from sim.fitting.individual.estimator import IndividualEstimator
from sim.fitting.parameter_space import ParameterSpace, normalize_free
from sim.fitting.request import DataKind, FitRequest
from sim.scenario.discovery import BUILTIN_SCENARIOS

RATE_KEY = "participant.coupling.learning_rate.median"


@pytest.mark.parametrize(
    ("free", "expected"),
    [(None, {}), ("a", {"a": None}), (["a", "b"], {"a": None, "b": None}), ({"a": (0, 1)}, {"a": (0, 1)})],
)
def test_free_argument_is_normalized_to_a_mapping(free, expected):
    assert normalize_free(free) == expected


@pytest.mark.parametrize("bounds", [(1,), (1, 2, 3), 5])
def test_range_without_two_bounds_is_rejected(bounds):
    with pytest.raises(InputError, match="needs two bounds"):
        normalize_free({"a": bounds})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scenario", "metamers"], "nothing to fit to"),
        (["--scenario", "ernst_2007", "--free", "participant.lapes"], "did you mean 'lapse'"),
        (["--scenario", "ernst_2007", "--free", "participant.lapse"], "fit participant.lapse.a or"),
        (["--scenario", "ernst_2007", "--free", "protocol.repetitions"], "cannot be fitted"),
        (["--scenario", "ernst_2007", "--free", f"{RATE_KEY}=0.2,0.1"], "needs a range"),
        (["--scenario", "ernst_2007", "--free", f"{RATE_KEY}=0.1,5"], "cannot be searched from 0.1 to 5"),
        (["--scenario", "ernst_2007", "--free", f"{RATE_KEY}=1"], "KEY=LOW,HIGH"),
        (["--scenario", "ernst_2007", "--free", "participant.shapes.encoding"], "has no effect"),
        (["--scenario", "ernst_2007", "--free", RATE_KEY, "--free", f"{RATE_KEY}=0.1,0.2"], "twice"),
        (["--scenario", "ernst_2007", "--reps", "3"], "--reps must be from 40"),
        (["--scenario", "ernst_2007", "--where", "a=b"], "--where needs files"),
        ([], "give --scenario, or a table"),
    ],
)
def test_invalid_fit_options_are_rejected(cli, tmp_path, options, message):
    process = cli("fit", *options)
    assert (process.returncode, message in process.stderr) == (2, True), process.stderr
    assert not list(tmp_path.glob("results/*"))


def test_unknown_free_key_error_names_the_free_option():
    with pytest.raises(InputError, match=r"`free` participant\.laps.*lapse"):
        sim.fit(scenario="ernst_2007", free="participant.laps")


def test_range_error_shows_python_syntax_to_a_python_caller():
    with pytest.raises(InputError, match=rf"`free=\{{'{RATE_KEY}': \(LOW, HIGH\)\}}`"):
        sim.fit(scenario="ernst_2007", free={RATE_KEY: (0.2, 0.1)})


@pytest.mark.parametrize("name", [name for name in BUILTIN_SCENARIOS if name != "mvh_simulation"])
def test_builtin_scenario_has_keys_to_recover(name):
    scenario = sim.load(name)
    request = FitRequest(DataKind.SIMULATED, scenario)
    if IndividualEstimator.get_unsupported_reason(request) is None:
        IndividualEstimator(request)  # validates the observers; their keys are selected from the trials
    else:
        space = ParameterSpace.from_scenario(scenario)
        assert ((space.low <= space.initial_values) & (space.initial_values <= space.high)).all()


def test_scenario_without_free_keys_is_rejected(cli):
    process = cli("recover", "mvh_simulation")
    assert (process.returncode, "name the keys to fit with --free" in process.stderr) == (2, True)
