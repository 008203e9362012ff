"""The designs that `design` picks, against a brute-force grid of `power` with another seed."""

import sim
from benchmarks.timing import measure_call

VARIED_KEY, TARGET, SEEDS = "protocol.repetitions", 0.8, (11, 12)
GRID_STUDY_COUNTS = {"cue_conflict": 3000, "binding_window": 4000, "detection": 4000}
CASES = [  # the scenario, test, range searched, hours for each recruit, and the grid's sizes and values
    ("cue_conflict", "benefit", (5, 30), 1, range(3, 11), [13, 15, 18, 21, 22, 26, 28, 29, 30]),
    ("binding_window", "window:group", (1, 10), 0.25, range(6, 21), [1, 2, 3, 4, 5, 7, 10]),
    (
        "detection",
        "d_prime:condition",
        (5, 60),
        0.5,
        range(5, 26),
        [10, 14, 19, 22, 25, 28, 30, 33, 36, 44, 60],
    ),
]


def run_benchmarks():
    rows = []
    for scenario_name, test, bounds, overhead_hours, sizes, values in CASES:
        options = {"test": test, "vary": {VARIED_KEY: bounds}, "person_hours": overhead_hours, "workers": 1}
        searches = [measure_call(sim.design, scenario_name, (4, 40), seed=seed, **options) for seed in SEEDS]
        values = sorted({*values, *(result.recommended_row[VARIED_KEY] for _, result in searches)})
        grid_s, grid_result = measure_call(
            sim.power,
            scenario_name,
            list(sizes),
            test=test,
            vary={VARIED_KEY: values},
            reps=GRID_STUDY_COUNTS[scenario_name],
            seed=777,
            workers=1,
        )
        grid = grid_result.table.query("n >= 4").set_index(["n", VARIED_KEY])
        cost = grid["lab_hours"] + overhead_hours * (grid["analysed"] + grid["excluded"])
        min_cost = cost[grid["power"] >= TARGET].min()
        for product_s, result in searches:
            design_point = result.recommended_row["n"], result.recommended_row[VARIED_KEY]
            rows.append(
                {
                    "job": f"{scenario_name}: n = {design_point[0]}, {design_point[1]} repetitions",
                    "true power": f"{grid['power'][design_point]:.3f}",
                    "cost over the cheapest": f"{cost[design_point] / min_cost - 1:+.1%}",
                    "ours_s": product_s,
                    "baseline": f"a grid of {len(values) * GRID_STUDY_COUNTS[scenario_name]:,} studies",
                    "baseline_s": grid_s,
                    "note": f"{result.recommended_row['studies']:,} studies",
                }
            )
    return rows
