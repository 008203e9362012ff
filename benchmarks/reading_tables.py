"""A paired t test on trials in each kind of file, beside pandas and scipy without any checks."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat
from scipy.stats import ttest_rel

import sim
from benchmarks.timing import build_row, measure_call

FILE_FORMATS = {
    "csv": (lambda trials, path: trials.to_csv(path, index=False), pd.read_csv),
    "json": (lambda trials, path: trials.to_json(path, orient="records"), pd.read_json),
    "mat": (
        lambda trials, path: savemat(path, {name: trials[name].to_numpy(float) for name in trials}),
        lambda path: pd.DataFrame({name: loadmat(path)[name].ravel() for name in ("id", "cue", "rt")}),
    ),
}


def compute_t_with_product(path):
    return sim.ttest(path, dv="rt", by="cue", subject="id", paired=True)["statistic"][0]


def compute_t_with_pandas(read, path):
    means = read(path).pivot_table("rt", "id", "cue")
    return ttest_rel(means[0], means[1]).statistic


def run_benchmarks():
    rows, rng = [], np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as directory:
        for trial_count in (1000, 50_000, 500_000):  # the first only warms up
            columns = {
                "id": rng.integers(40, size=trial_count),
                "cue": rng.integers(2, size=trial_count),
                "rt": rng.random(trial_count),
            }
            for suffix, (write, read) in FILE_FORMATS.items():
                write(pd.DataFrame(columns).round(4), path := Path(directory, f"trials.{suffix}"))
                (product_s, actual), (baseline_s, expected) = (
                    measure_call(compute_t_with_product, path),
                    measure_call(compute_t_with_pandas, read, path),
                )
                assert np.isclose(actual, expected)
                job = f"A t test on {trial_count:,} trials in a .{suffix} file"
                rows.append(build_row(job, product_s, "pandas", baseline_s))
    return rows[len(FILE_FORMATS) :]
