"""`run v_h` beside an earlier release, if EARLIER_RELEASE names a directory with its source."""

import os
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import PROJECT, build_row, create_empty_caches, measure_process

JOB = ["-m", "sim", "run", "v_h"]
COLD_ROUNDS, WARM_ROUNDS = 2, 7


def run_round(source_directories, cache_variables, working_directory):
    """Run the job once from each source directory. Alternating them exposes both to the same load."""
    return [
        measure_process(JOB, working_directory, PYTHONPATH=str(source), **variables)
        for source, variables in zip(source_directories, cache_variables, strict=True)
    ]


def run_benchmarks():
    sources = [PROJECT]
    if earlier_release := os.environ.get("EARLIER_RELEASE"):
        sources.append(Path(earlier_release).resolve())
    with TemporaryDirectory() as directory:
        caches_by_round = [[create_empty_caches(directory) for _ in sources] for _ in range(COLD_ROUNDS)]
        cold_rounds = [run_round(sources, caches, Path(directory)) for caches in caches_by_round]
        warm_rounds = [run_round(sources, caches_by_round[0], Path(directory)) for _ in range(WARM_ROUNDS)]
    rows = []
    for state, rounds in (("cold", cold_rounds), ("warm", warm_rounds)):
        usages_by_source = zip(*rounds, strict=True)
        product_s, *earlier_s = (median(usage.seconds for usage in usages) for usages in usages_by_source)
        memory = " against ".join(f"{usage.megabytes} MB" for usage in rounds[-1])
        rows.append(build_row(f"run v_h, {state}", product_s, "the earlier release", *earlier_s, note=memory))
    return rows
