"""Power that is predicted from a part of the trials, against the power that the other trials give."""

import pandas as pd

from benchmarks.predicted_power.data_sets import DATA_SETS, TableDataSet
from benchmarks.predicted_power.overhead import measure_fit
from benchmarks.predicted_power.scoring import score_scenario, split_trials, summarize_errors

TABLE_SPLIT_COUNT = 2  # an observer's fit is slower, and gets one split
OMITTED_DISPARITY = 10.0  # the middle one of Acerbi et al.'s five


def evaluate_split(name, fraction, seed, omitted_level=None):
    """Fit one pilot and return its errors, which with `omitted_level` are of the contrasts at that level."""
    split = split_trials(name, fraction, seed, omitted_level)
    scenario, durations = measure_fit(split)
    designs = score_scenario(scenario, split)
    if omitted_level is not None:
        designs = designs.query("@omitted_level == first_level or @omitted_level == second_level")
    errors = summarize_errors(designs).reset_index()
    return errors.assign(
        data_set=name,
        splits=1,
        corrected=int(scenario.discrepancy is not None),
        mean_squared_z=scenario.checks.mean_squared_z,
        **durations,
    )


def summarize_splits(tables):
    """Return the mean over splits of the `tables` of `evaluate_split`, with the counts summed."""
    grouped_rows = pd.concat(tables).groupby(["outcome", "data_set"], sort=False)
    averages = grouped_rows.mean()
    count_columns = ["splits", "corrected"]
    averages[count_columns] = grouped_rows[count_columns].sum()
    averages.loc[("responses", "mean"), :] = averages.loc["responses"].drop(columns=count_columns).mean()
    return averages


def compare_fraction(fraction, names=DATA_SETS):
    """Return the errors in the data sets `names` of pilots that have `fraction` of the trials."""
    tables = []
    for name in names:
        split_count = TABLE_SPLIT_COUNT if isinstance(DATA_SETS[name], TableDataSet) else 1
        tables += [evaluate_split(name, fraction, seed) for seed in range(split_count)]
    return summarize_splits(tables)


def compare_omitted_levels():
    """Return the errors at a level that a pilot of half of the trials lacks, for each inner level in turn."""
    tables = [evaluate_split("acerbi", 1 / 2, 0, OMITTED_DISPARITY)]
    for name, data_set in DATA_SETS.items():
        if isinstance(data_set, TableDataSet):
            inner_levels = sorted(set(data_set.read_trials()["level"]))[1:-1]
            tables += [evaluate_split(name, 1 / 2, seed, level) for seed, level in enumerate(inner_levels)]
    return summarize_splits(tables).drop(columns=["resampling_error", "resampling_mae"])
