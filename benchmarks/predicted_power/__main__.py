"""Print every part of the benchmark, or those named: python -m benchmarks.predicted_power [half eighth ...]

The real trials are read from REFERENCE_DATA. docs/validation.md has the method and the figures.
"""

import logging
import sys
import time
import warnings
from functools import partial

from benchmarks.predicted_power.agreement import check_formula
from benchmarks.predicted_power.follow_up import compare_follow_up
from benchmarks.predicted_power.held_out import compare_fraction, compare_omitted_levels
from benchmarks.predicted_power.overhead import measure_study_overhead
from benchmarks.predicted_power.small_pilots import evaluate_plans
from benchmarks.predicted_power.true_model import count_false_alarms, measure_null_rates

PARTS = {
    "formula": check_formula,
    "half": partial(compare_fraction, 1 / 2),
    "eighth": partial(compare_fraction, 1 / 8),
    "omitted_level": compare_omitted_levels,
    "small_pilots": evaluate_plans,
    "true_model": count_false_alarms,
    "null": measure_null_rates,
    "study_time": measure_study_overhead,
    "follow_up": compare_follow_up,
}

if __name__ == "__main__":
    part_names = sys.argv[1:] or PARTS
    if unknown_names := set(part_names) - set(PARTS):
        sys.exit(f"no part {unknown_names.pop()}; choose from {', '.join(PARTS)}")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", RuntimeWarning)  # of resampled studies whose differences are all equal
    for part_name in part_names:
        start_time = time.process_time()
        table = PARTS[part_name]()
        print(f"## {part_name} ({time.process_time() - start_time:.0f} s of CPU time)\n")
        print(table.round(3).to_string(), end="\n\n", flush=True)
