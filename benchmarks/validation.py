"""The long run of the validation suite, as Markdown: python -m benchmarks.validation [PART ...]

docs/validation.md describes the parts. The exit status is 1 if any of them fails.
"""

import argparse
import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from tests.validation.agreement import check_agreement
from tests.validation.fitting_methods import FITTING_METHODS
from tests.validation.generators import list_cases
from tests.validation.invariance import check_invariance
from tests.validation.justification import check_justification
from tests.validation.locality import check_locality
from tests.validation.null_rates import count_null_rejections, find_excess_rejections
from tests.validation.round_trip import check_fit_invariance, run_round_trip

MIN_COVERAGE = 0.9
ASSURANCE_RANGE = (0.7, 0.9)  # what counts as near 0.8, and where the success rate must lie


def print_table(table):
    print(f"\n| {' | '.join(table.columns)} |\n{'|---' * len(table.columns)}|")
    for row in table.itertuples(index=False):
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |")


def collect_failures(check, case):
    """Return the messages of `check`. The rejection of a valid design is a failure too."""
    try:
        return [f"{case}: {message}" for message in check(case)]
    except ValueError as error:
        return [f"{case}: rejected: {error}"]


def try_call(function, *arguments):
    """Return the result of `function`, or the message with which it rejects its arguments."""
    try:
        return function(*arguments)
    except ValueError as error:
        return f"{' '.join(str(getattr(item, 'name', item)) for item in arguments)}: rejected: {error}"


def split_errors(outcomes):
    results, error_messages = [], []
    for outcome in outcomes:
        if isinstance(outcome, str):
            error_messages.append(outcome)
        else:
            results.append(outcome)
    return results, error_messages


def run_check(check, executor, options):
    cases = list_cases(range(options.first_seed, options.first_seed + options.seeds))
    failures = list(executor.map(partial(collect_failures, check), cases))
    print(f"\n{sum(map(bool, failures))} of {len(cases)} scenarios fail.")
    return [message for messages in failures for message in messages]


def run_null(executor, options):
    cases = list_cases(range(options.first_seed, options.first_seed + options.seeds))
    outcomes = executor.map(partial(try_call, count_null_rejections), cases, [options.studies] * len(cases))
    results, failures = split_errors(outcomes)
    rows = [row for case_rows in results for row in case_rows]
    counts = pd.DataFrame(rows).groupby("generator", sort=False, as_index=False)
    table = counts.agg(tests=("test", "size"), studies=("studies", "sum"), rejections=("rejections", "sum"))
    print_table(table.assign(rate=table["rejections"] / table["studies"]))
    for row in find_excess_rejections(rows).itertuples():
        failures.append(
            f"{row.generator}, {row.case}: {row.test} rejects in {row.rejections} of {row.studies}"
        )
    return failures


def summarize_round_trips(round_trips):
    parameters = pd.concat([round_trip.parameters for round_trip in round_trips]).dropna(subset="true")
    is_covered = parameters["true"].between(parameters["low"], parameters["high"])
    low, high = ASSURANCE_RANGE
    plans = [round_trip for round_trip in round_trips if low <= round_trip.planned_assurance <= high]
    success_rates = pd.Series([round_trip.success_rate for round_trip in plans], dtype=float)
    return {
        "pilots": len(round_trips),
        "intervals": len(parameters),
        "coverage": is_covered.mean(),
        "without truths of 0": is_covered[parameters["true"] != 0].mean(),
        "plans": len(plans),
        "assurance": pd.Series([round_trip.planned_assurance for round_trip in plans], dtype=float).mean(),
        "success": success_rates.mean(),
        "its SE": success_rates.sem(),
    }


def run_round_trips(executor, options):
    rows, failures = [], []
    seeds = range(options.first_seed, options.first_seed + options.pilots)
    for name in options.methods:
        run = partial(try_call, run_round_trip, FITTING_METHODS[name])
        round_trips, error_messages = split_errors(executor.map(run, seeds, [options.studies] * len(seeds)))
        failures += error_messages
        for round_trip in round_trips:
            failures += [
                f"{round_trip.case}, {round_trip.effect}: {message}"
                for message in round_trip.find_contradictions()
            ]
        row = summarize_round_trips(round_trips)
        if not row["coverage"] >= MIN_COVERAGE:
            failures.append(f"{name}: the intervals cover {row['coverage']:.1%} of the truths")
        if np.clip(row["success"], *ASSURANCE_RANGE) != row["success"]:
            failures.append(f"{name}: {row['success']:.1%} of the planned studies succeed")
        rows.append({"method": name} | row)
    print_table(pd.DataFrame(rows))
    return failures


def run_fit_invariance(executor, options):
    failures = []
    for name in options.methods:
        method = FITTING_METHODS[name]
        cases = [method.make_case(options.first_seed + index) for index in range(options.pilots // 8)]
        check = partial(collect_failures, partial(check_fit_invariance, method))
        failures_by_case = list(executor.map(check, cases))
        print(f"\n{name}: {sum(map(bool, failures_by_case))} of {len(cases)} pilots fail.")
        failures += [message for messages in failures_by_case for message in messages]
    return failures


PARTS = {
    "invariance": partial(run_check, check_invariance),
    "agreement": partial(run_check, check_agreement),
    "locality": partial(run_check, check_locality),
    "justification": partial(run_check, check_justification),
    "null": run_null,
    "round_trip": run_round_trips,
    "fit_invariance": run_fit_invariance,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="by default all")
    parser.add_argument("--methods", nargs="+", choices=list(FITTING_METHODS), default=list(FITTING_METHODS))
    parser.add_argument("--seeds", type=int, default=18, help="scenarios of each generator")
    parser.add_argument("--pilots", type=int, default=48, help="round trips of each fitting method")
    parser.add_argument("--studies", type=int, default=100, help="simulated for each rate")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    failure_count = 0
    with ProcessPoolExecutor(options.workers, initializer=logging.disable) as executor:
        for name in options.parts or PARTS:
            print(f"\n## {name}", flush=True)
            failures = PARTS[name](executor, options)
            print("".join(f"\n- {' '.join(message.split())}" for message in failures), flush=True)
            failure_count += len(failures)
    sys.exit(int(failure_count > 0))


if __name__ == "__main__":
    main()
