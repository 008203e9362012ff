"""The check and the correction of pilots that the fitted model itself generated, and rates under the null."""

import pandas as pd

import sim
from benchmarks.predicted_power.data_sets import DATA_SETS, TableDataSet

NULL_STUDY_COUNT = 1000
TABLE_SCENARIO = {
    "format": 2,
    "participant": {
        "lapse": {"dist": "lognormal", "median": 0.02, "log_sd": 0.5},
        "cues": {
            "sharp": {
                "noise": {"dist": "lognormal", "median": 2, "log_sd": 0.3},
                "bias": {"dist": "normal", "mean": 0, "sd": 0.6},
            },
            "blurred": {
                "noise": {"dist": "lognormal", "median": 2.6, "log_sd": 0.3},
                "bias": {"dist": "normal", "mean": 0.5, "sd": 0.6},
            },
        },
    },
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "order": "standard_first",
        "cues": {"sharp": {}, "blurred": {}},
        "conditions": {"sharp": {"cues": ["sharp"]}, "blurred": {"cues": ["blurred"]}},
        "standard": 10,
        "levels": [4, 6, 8, 10, 12, 14, 16],
    },
}
TABLE_OPTIONS = {"task": "2ifc", "subject": "participant", "condition": "condition"}
# The true scenario, the participants in each group, the repetitions, and the number of pilots.
CASES = [
    ("table", 6, 8, 15),
    ("table", 20, 40, 10),
    ("binding_window", 4, 3, 10),
    ("binding_window", 12, 15, 5),
    ("ventriloquism", 4, 1, 3),
]


def fit_simulated_pilot(source, participant_count, repetition_count, seed):
    """Return the scenario fitted to a simulated pilot of `source`, which is "table" or a shipped scenario."""
    overrides = {"cohort.n": participant_count, "protocol.repetitions": repetition_count}
    scenario = sim.load(TABLE_SCENARIO if source == "table" else source, set=overrides)
    trials = sim.run(scenario, seed=seed, workers=1).trials
    if source == "table":
        trials["greater"] = (trials["response"] == trials["comparison_interval"]).astype(int)
        return sim.fit(trials, level="level", response="greater", workers=1, **TABLE_OPTIONS).scenario
    return sim.fit(trials, scenario=scenario, workers=1).scenario


def count_false_alarms():
    """Return, for each of CASES, the numbers of inconsistent tests and of corrected pilots."""
    rows = []
    for source, participant_count, repetition_count, pilot_count in CASES:
        for seed in range(pilot_count):
            scenario = fit_simulated_pilot(source, participant_count, repetition_count, seed)
            predictions = scenario.pilot_checks.tests.values()
            rows.append(
                {
                    "source": source,
                    "n": participant_count,
                    "repetitions": repetition_count,
                    "pilots": 1,
                    "corrected": int(scenario.discrepancy is not None),
                    "tests": len(predictions),
                    "inconsistent": sum(not prediction.is_consistent for prediction in predictions),
                    "mean_squared_z": (scenario.checks.mean_squared_z or 0) / pilot_count,
                }
            )
    return pd.DataFrame(rows).groupby(["source", "n", "repetitions"], sort=False).sum()


def measure_null_rates():
    """Return the false-positive rates of the real tables whose fit to all trials is corrected."""
    tables = []
    for name, data_set in DATA_SETS.items():
        if not isinstance(data_set, TableDataSet):
            continue
        scenario = data_set.fit_trials(data_set.read_trials()).scenario
        if scenario.discrepancy is not None:
            scenario = sim.load(scenario, set={"uncertainty": None})
            table = sim.power(scenario, 8, null=True, reps=NULL_STUDY_COUNT, workers=1).table
            tables.append(table.filter(regex="^(test|n|false_positive.*)$").assign(data_set=name))
    return pd.concat(tables)
