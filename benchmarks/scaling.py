"""`power` on a long job: a second worker, and a million participants."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import build_arguments
from benchmarks.timing import measure_process

SIZES = [6, 9, 12, 18, 24]
JOBS = [(4200, 2), (42_000, 2), (42_000, 1)]


def run_benchmarks():
    rows = []
    with TemporaryDirectory() as directory:
        measure_process(build_arguments("power", ["ernst_2007"], {"reps": 1}), Path(directory))
        for reps, workers in JOBS:
            arguments = build_arguments(
                "power", ["ernst_2007"], {"n": SIZES, "reps": reps, "workers": workers}
            )
            seconds, memory, _ = measure_process(arguments, Path(directory))
            size = {"studies": f"{reps:,}", "participants": f"{reps * max(SIZES):,}", "workers": workers}
            rows.append(size | {"time_s": seconds, "MB": memory})
    return rows
