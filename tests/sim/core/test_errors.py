"""Invalid input is an InputError, worded for its caller. A programming error never is."""

import re

import pandas as pd
import pytest

import sim
from sim.core.errors import format_option, suggest_name, use_flag_names
from sim.course import prior_course

INVALID_OPTIONS = [
    ("power", {"reps": 0}),
    ("power", {"alpha": 2}),
    ("power", {"evidence": 0.5}),
    ("power", {"spending": "pocock"}),
    ("design", {"n": [4, 8], "test": "d_prime:condition", "budget_hours": -1}),
    ("compare", {"reps": 0}),
    ("recover", {"reps": 0}),
    ("stimuli", {"grasps": 0}),
]


@pytest.mark.parametrize(("command", "options"), INVALID_OPTIONS)
def test_message_names_the_parameter_in_python_and_the_flag_on_the_command_line(command, options, cli):
    parameter = list(options)[-1]
    with pytest.raises(sim.InputError, match=f"`{parameter}[`=]") as error:
        getattr(sim, command)("detection", **options)
    assert not re.search(r"--\w", str(error.value))

    flags = [f"--{name.replace('_', '-')}={str(value).strip('[]')}" for name, value in options.items()]
    process = cli(command, "detection", *flags)
    assert process.returncode == 2
    assert process.stderr.startswith("error: ") and flags[-1].partition("=")[0] in process.stderr


@pytest.mark.parametrize(
    "target",
    [
        "sim.results.study._build_measure_table",
        "sim.protocols.lab.Lab.present",
        "sim.protocols.questions.protocol.Questions.measure_each",
        "sim.protocols.analysis.anova.Anova.run_tests",
    ],
)
@pytest.mark.parametrize("arguments", [["run"], ["power", "--reps", "2"]], ids=" ".join)
def test_programming_error_is_neither_invalid_input_nor_an_undefined_test(
    target, arguments, cli, monkeypatch
):
    def raise_shape_error(*args, **options):
        raise ValueError("operands could not be broadcast together")

    if "results.study" in target and arguments[0] == "power":
        target = "sim.results.power.PowerResult.get_tables"
    monkeypatch.setattr(target, raise_shape_error)
    with pytest.raises(ValueError, match="broadcast") as error:
        cli(*arguments, "detection", "--set", "cohort.n=3", "--workers", 1)
    assert not isinstance(error.value, sim.InputError)


def test_option_is_formatted_for_the_caller():
    assert format_option("budget_hours", 30) == "`budget_hours=30`"
    with use_flag_names():
        assert format_option("budget_hours", 30) == "--budget-hours 30"
        assert format_option("paired", True) == "--paired"
    assert format_option("paired") == "`paired`"


def test_suggestion_is_the_closest_name_or_the_full_list():
    assert suggest_name("TRESHOLD", ["Threshold", "pse"]) == "did you mean 'Threshold'?"
    assert suggest_name("x", ["Threshold", "pse"]) == "choose from Threshold, pse"


def test_too_short_a_pair_is_an_input_error():
    with pytest.raises(sim.InputError, match="between"):
        sim.load("detection", set={"participant.correlations": [{"between": ["lapse"], "r": 0.5}]})


def test_empty_condition_column_is_an_input_error():
    trials = pd.DataFrame({"level": [1, 2, 3], "response": [0, 1, 1]})
    with pytest.raises(sim.InputError, match="`condition` must name a column"):
        sim.psychometric(trials, task="2ifc", level="level", response="response", condition="")


@pytest.mark.parametrize("options", [{"place": -1}, {"group": -1}, {"group": 1}, {"group": "all"}], ids=str)
def test_prior_course_rejects_an_invalid_index(options):
    (parameter,) = options
    with pytest.raises(sim.InputError, match=f"`{parameter}` must be"):
        prior_course("ernst_2007", **options)


def test_invalid_seed_is_attributed_to_its_own_flag(cli):
    assert cli("run", "detection", "--seed", -1).stderr.startswith("error: --seed: ")
