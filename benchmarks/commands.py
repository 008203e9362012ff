"""Every command and its Python function, cold and warm, at the usual size and at ten times that."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

import sim
from benchmarks.timing import create_empty_caches, measure_process

STATS_COMMANDS = ("anova", "ttest", "wilcoxon", "grubbs", "psychometric", "glmm")
CURVE_OPTIONS = {
    "task": "2ifc",
    "level": "level",
    "response": "greater",
    "subject": "id",
    "condition": "condition",
}
MODEL_OPTIONS = {"formula": "greater ~ level * condition + (1 + level | id)", "family": "binomial"}
SEARCH_OPTIONS = {"n": (4, 40), "test": "window:group", "vary": {"protocol.repetitions": (1, 10)}}
OBSERVER_OPTIONS = {"scenario": "ventriloquism", "observer": ["causal_inference", "full_fusion"]}
STARTUP_COMMANDS = {
    "importing numba, pandas, pydantic and scipy": ["-c", "import numba, pandas, pydantic, scipy.special"],
    "--help": ["-m", "sim", "--help"],
}
TIMING_SCRIPT = """
import time, sim
from tempfile import mkdtemp
for _ in range(2):
    start = time.perf_counter()
    sim.{}(*{!r}, **{!r}, {})
print(time.perf_counter() - start)
"""


def build_jobs(scale, directory):
    """Return each job's function, arguments and options by its label, at `scale` times the usual size."""
    pilot_path = str(_write_pilot(10 * scale, directory / "pilot.csv"))
    run_directory = str(
        sim.run("ernst_2007", set=_build_size_override(12 * scale), out=directory / "saved").folder
    )
    fitted_scenario = str(
        sim.fit(pilot_path, **CURVE_OPTIONS, out=directory / "fitted").folder / "scenario.yaml"
    )
    sim.run("ventriloquism", set=_build_size_override(2 * scale)).trials.to_csv(
        localisation_path := directory / "p.csv", index=False
    )
    score_options = {"dv": "greater", "subject": "id"}
    paired_options = score_options | {"by": "condition", "paired": True}
    return {
        "run v_h, 8 people": ("run", ["v_h"], {"set": _build_size_override(8 * scale)}),
        "run ernst_2007, 12 people": ("run", ["ernst_2007"], {"set": _build_size_override(12 * scale)}),
        "describe v_h, 7 blocks": ("describe", ["v_h"], {"set": {"protocol.train.blocks": 7 * scale}}),
        "new": ("new", [], {}),
        "stimuli v_h, 2 grasps": ("stimuli", ["v_h"], {"grasps": 2 * scale}),
        "check ernst_2007, 25 repetitions": (
            "check", ["ernst_2007"], {"set": {"protocol.repetitions": 25 * scale}},
        ),
        "power ernst_2007, n to 24, 1,000 studies": (
            "power", ["ernst_2007"], {"n": [6, 9, 12, 18, 24], "reps": 1000 * scale},
        ),
        "power yildirim_jacobs_2013, 3 × 8, 10 studies": (
            "power", ["yildirim_jacobs_2013"], {"reps": 10 * scale},
        ),
        "power detection, looks at 12, 24, 36, 1,000 studies": (
            "power", ["detection"], {"looks": [12, 24, 36], "reps": 1000 * scale},
        ),
        "design binding_window, 2,000 studies": (
            "design", ["binding_window"], SEARCH_OPTIONS | {"studies": 2000 * scale},
        ),
        "schedule cue_conflict, 12 people": (
            "schedule", ["cue_conflict"], {"set": _build_size_override(12 * scale)},
        ),
        "compare ernst_2007, 50 studies": ("compare", ["ernst_2007"], {"reps": 50 * scale}),
        "verify, 12 people of ernst_2007": ("verify", [run_directory], {}),
        "analyze, the same": ("analyze", ["ernst_2007", f"{run_directory}/trials.csv"], {}),
        "export, the same": ("export", [run_directory], {}),
        "fit, two observers to 2 people of ventriloquism": (
            "fit", [str(localisation_path)], OBSERVER_OPTIONS,
        ),
        "fit, a pilot of 10 people × 360 trials": ("fit", [pilot_path], CURVE_OPTIONS),
        "recover, 50 studies of that design": ("recover", [fitted_scenario], {"reps": 50}),
        "stats anova, that pilot": ("anova", [pilot_path], score_options | {"within": "condition"}),
        "stats ttest": ("ttest", [pilot_path], paired_options),
        "stats wilcoxon": ("wilcoxon", [pilot_path], paired_options),
        "stats grubbs": ("grubbs", [pilot_path], score_options),
        "stats psychometric": ("psychometric", [pilot_path], CURVE_OPTIONS),
        "stats glmm": ("glmm", [pilot_path], MODEL_OPTIONS),
    }  # fmt: skip


def _build_size_override(n):
    return {"cohort.n": n}


def _write_pilot(participant_count, path):
    """Write the trials of a 2IFC pilot with two conditions to `path`."""
    rng = np.random.default_rng(participant_count)
    cells = [range(participant_count), ["clear", "noisy"], range(-4, 5), range(20)]
    trials = pd.MultiIndex.from_product(cells, names=["id", "condition", "level", "repeat"]).to_frame(False)
    sd = rng.lognormal(0.5, 0.3, participant_count)[trials["id"]] * np.where(
        trials["condition"] == "noisy", 1.3, 1
    )
    trials.assign(greater=(rng.normal(trials["level"], sd) > 0).astype(int)).to_csv(path, index=False)
    return path


def build_arguments(function, args, options):
    """Return the arguments of `python` that are equivalent to `sim.FUNCTION(*args, **options)`."""
    command = ["stats", function] if function in STATS_COMMANDS else [function]
    arguments = ["-m", "sim", *command, *args]
    for name, value in options.items():
        if isinstance(value, dict):
            arguments += [f"--{name}={key}={_format_argument(key_value)}" for key, key_value in value.items()]
        else:
            arguments.append(f"--{name}" if value is True else f"--{name}={_format_argument(value)}")
    return arguments


def _format_argument(value):
    """Format a tuple as a range, and any other value as a list."""
    return (":" if isinstance(value, tuple) else ",").join(map(str, np.ravel(value)))


def measure_python_call(function, args, options, directory, **env):
    """Return the wall time of the second call in a process. Only `export` has to write."""
    output_argument = "out=mkdtemp(dir='.')" if function == "export" else ""
    code = TIMING_SCRIPT.format(function, args, options, output_argument)
    return float(measure_process(["-c", code], directory, **env).output.split()[-1])


def run_benchmarks():
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        default_jobs, large_jobs = (build_jobs(scale, Path(mkdtemp(dir=directory))) for scale in (1, 10))
        rows = []
        for label, arguments in STARTUP_COMMANDS.items():
            warm = measure_process(arguments, directory)
            rows.append({"command": label, "cold_s": None, "warm_s": warm.seconds, "MB": warm.megabytes})
        for label, job in default_jobs.items():
            caches = create_empty_caches(directory)
            cold, warm, tenfold = (
                measure_process(build_arguments(*timed_job), directory, **caches)
                for timed_job in (job, job, large_jobs[label])
            )
            rows.append(
                {
                    "command": label,
                    "cold_s": cold.seconds,
                    "warm_s": warm.seconds,
                    "MB": warm.megabytes,
                    "in Python_s": measure_python_call(*job, directory, **caches),
                    "× 10_s": tenfold.seconds,
                    "MB × 10": tenfold.megabytes,
                }
            )
            print(rows[-1], file=sys.stderr)
    return rows
