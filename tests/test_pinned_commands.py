"""The tables that `fit`, `recover`, `power` and `design` write at fixed seeds.

After a deliberate change, `python -m tests.test_pinned_commands [CASE ...]` updates tests/pins/commands.
"""

import shutil
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from ruamel.yaml import YAML

import sim

PINS = Path(__file__).with_name("pins") / "commands"
STORED = Path(__file__).with_name("stored")
PILOT_COLUMNS = {"level": "speed", "response": "faster", "subject": "subject", "condition": "masker"}
SIZE_NOISE = {"participant.cues.size.noise": (1, 6)}
MIXED_MODEL = {"name": "model", "test": "glmm", "formula": "correct ~ condition + (1 | participant)"}
TWO_CUES = {"extends": "cue_conflict", "cohort": {"n": 3}, "protocol": {"repetitions": 5}}
FELT_NOISE = {"participant.cues.felt.noise": (1, 8)}


def fit_stored_run(name, **options):
    return sim.fit(STORED / name / "trials.csv", scenario=STORED / name / "scenario.yaml", **options)


CASES = {
    "fit-hierarchical": partial(sim.fit, STORED / "format-1/pilot.csv", task="2ifc", **PILOT_COLUMNS),
    "fit-marginal": partial(fit_stored_run, "format-2/run-staircase", free=SIZE_NOISE),
    "fit-synthetic": partial(fit_stored_run, "format-1/run-ernst", reps=60),
    "fit-calibration": partial(sim.fit, scenario="ernst_2007", reps=60),
    "fit-observer-simultaneity": partial(
        fit_stored_run, "format-2/run-binding-window", observer=["fixed_criterion", "causal_inference"]
    ),
    "fit-observer-localisation": partial(
        fit_stored_run, "format-2/run-ventriloquism", observer="causal_inference"
    ),
    "fit-observer-timed": partial(fit_stored_run, "format-2/run-redundant-signals"),
    "recover-hierarchical": partial(sim.recover, STORED / "format-2/fit-table/scenario.yaml", reps=3),
    "recover-marginal": partial(sim.recover, TWO_CUES, free=FELT_NOISE, observer="best_cue", reps=4),
    "recover-synthetic": partial(
        sim.recover, "ernst_2007", observer="independent", set={"cohort.n": 4}, reps=3
    ),
    "recover-observer": partial(sim.recover, "binding_window", set={"cohort.n": 3}, reps=3),
    "power-varied": partial(
        sim.power, "staircase", [3, 6], vary={"protocol.staircase.trials": [30, 60]}, reps=40
    ),
    "power-assurance": partial(sim.power, "ernst_2007", [6], null=True, reps=40),
    "power-looks": partial(sim.power, "detection", looks=[4, 8, 12], null=True, reps=40),
    "power-mixed-model": partial(sim.power, "detection", [4], set={"analysis": [MIXED_MODEL]}, reps=20),
    "power-shapes": partial(sim.power, "v_h", [3], reps=3),
    "design-target": partial(
        sim.design,
        "detection",
        (4, 20),
        test="d_prime:condition",
        vary={"protocol.repetitions": (10, 40)},
        studies=400,
    ),
    "design-budget": partial(
        sim.design, "binding_window", (4, 30), test="window:group", budget_hours=2, studies=400
    ),
}
SLOW_CASES = {
    "fit-observer-localisation",
    "fit-observer-timed",
    "recover-marginal",
    "recover-observer",
    "recover-synthetic",
}
PINNED_SECTIONS = ("cohort", "participant", "protocol", "uncertainty")


def iterate_leaves(value, key):
    """Yield the dotted key, the number and the text of each leaf; one of the last two is None."""
    if isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            if name not in ("draws", "choices"):  # the intervals summarize these
                yield from iterate_leaves(child, f"{key}.{name}")
    elif isinstance(value, int | float):
        yield key, float(value), None
    else:
        yield key, None, value


def write_tables(case, output_directory):
    """Run `case`, and return the names of its tables. The scenario that it recommends becomes one of them."""
    CASES[case](workers=1, out=output_directory)
    if case.startswith(("fit", "design")):
        scenario = YAML(typ="safe").load(output_directory / "scenario.yaml")
        leaves = [leaf for name in PINNED_SECTIONS for leaf in iterate_leaves(scenario.get(name), name)]
        table = pd.DataFrame(leaves, columns=["key", "number", "text"]).dropna(thresh=2).sort_values("key")
        table.to_csv(output_directory / "scenario.csv", index=False)
    return sorted(path.name for path in output_directory.glob("*.csv") if path.read_bytes().strip())


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] if case in SLOW_CASES else []) for case in CASES]
)
def test_a_command_writes_the_pinned_tables(case, tmp_path):
    """The tolerance is above that of a converged fit. Between processors, differences were below 1e-6."""
    file_names = write_tables(case, tmp_path)
    assert file_names == sorted(path.name for path in (PINS / case).iterdir())
    for name in file_names:
        actual, expected = pd.read_csv(tmp_path / name), pd.read_csv(PINS / case / name)
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-4, atol=1e-8, obj=name)


def update_pins(case):
    with TemporaryDirectory() as output_directory:
        file_names = write_tables(case, Path(output_directory))
        shutil.rmtree(PINS / case, ignore_errors=True)
        (PINS / case).mkdir(parents=True)
        for name in file_names:
            shutil.copy(Path(output_directory, name), PINS / case)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        update_pins(case)
