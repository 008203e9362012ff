"""The time that the check and the correction add to a fit and to a simulated study."""

import importlib
from unittest import mock

import pandas as pd

import sim
from benchmarks.predicted_power.scoring import split_trials
from benchmarks.timing import measure_call, measure_cpu_s

STUDY_COUNTS = {"hellmann": 100, "drugowitsch": 20}


def measure_fit(split):
    """Fit the pilot of `split`, and return its scenario and the CPU times of its two stages.

    `check_s` is the time of the check and the correction, and `estimate_s` that of everything else.
    """
    fit_module = importlib.import_module("sim.commands.fit")
    check_estimate, check_durations = fit_module.check_estimate, []

    def measure_check(*args, **options):
        """Call `check_estimate`, and record its CPU time."""
        duration, estimate = measure_call(check_estimate, *args, **options)
        check_durations.append(duration)
        return estimate

    with mock.patch.object(fit_module, "check_estimate", measure_check):
        total_s, scenario = measure_call(split.fit_pilot)
    (check_s,) = check_durations
    return scenario, {"estimate_s": total_s - check_s, "check_s": check_s}


def measure_study_overhead():
    """Return the CPU time of `sim.power` with and without the discrepancy, for the fits that have one."""
    rows = []
    for name, study_count in STUDY_COUNTS.items():
        scenario = split_trials(name, 1 / 2, seed=0).fit_pilot()
        if scenario.discrepancy is None:
            continue
        corrected = sim.load(scenario, set={"uncertainty": None})
        variants = {"model_s": sim.load(corrected, set={"discrepancy": None}), "corrected_s": corrected}
        for _ in range(3):  # alternating, so that a change in the machine's load affects both
            durations = {
                column: measure_cpu_s(sim.power, variant, reps=study_count, workers=1)
                for column, variant in variants.items()
            }
            rows.append({"data_set": name} | durations)
    table = pd.DataFrame(rows).groupby("data_set").min()
    return table.assign(ratio=table["corrected_s"] / table["model_s"])
