"""A whole study of 12 of each cue design, fits and tests included, on one core."""

import numpy as np
from threadpoolctl import threadpool_limits

import sim
from benchmarks import ernst_baseline
from benchmarks.timing import build_row, measure_call
from sim.simulation.batch import simulate_batch

ROUND_COUNT = 5
STUDY_COUNT = 100  # in each round, as in a chunk of `power`
BUILTIN_SCENARIOS = (
    "cue_conflict", "staircase", "ventriloquism", "binding_window", "recalibration", "detection",
    "acerbi_2018", "redundant_signals", "drugowitsch_2014",
)  # fmt: skip
CUSTOM_SCENARIO = {  # a design that nothing was tuned to
    "participant": {"cues": {"size": {"noise": {"dist": "lognormal", "median": 2, "log_sd": 0.3}}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"size": {}},
        "levels": [-9, -5, -2, 2, 5, 9],
        "repetitions": 40,
        "conditions": {"sharp": {}, "blurred": {"noise": {"size": 1.5}}},
    },
}


def measure_study_s(scenario, first_study_index=0):
    """Return the CPU time per study of one batch, and its tests."""
    duration_s, tests = measure_call(
        lambda: dict(
            simulate_batch(scenario, range(first_study_index, first_study_index + STUDY_COUNT))
            .analyze_studies()
            .tests
        )
    )
    return duration_s / STUDY_COUNT, tests


def run_scenario_benchmark(job, source):
    """Time a study of 12 participants of the scenario `source`."""
    scenario = sim.load(source, set={"cohort.n": 12})
    trial_count = len(sim.run(scenario).trials[["participant", "onset_s"]].drop_duplicates())
    product_s = float(
        np.median(
            [measure_study_s(scenario, round_index * STUDY_COUNT)[0] for round_index in range(ROUND_COUNT)]
        )
    )
    return build_row(
        job, product_s, note=f"{trial_count:,} trials, at {product_s / trial_count * 1e9:.0f} ns each"
    )


def run_ernst_benchmark():
    """Time ernst_2007 against the independent script, and compare their effects."""
    scenario, rng = sim.load("ernst_2007"), np.random.default_rng(0)
    simulate_batch(scenario, range(1)).analyze_studies()
    ernst_baseline.simulate_study(rng)
    product_durations, baseline_durations, product_effects, baseline_effects = [], [], [], []
    for round_index in range(ROUND_COUNT):  # in turns, so that both meet the same load
        product_s, tests = measure_study_s(scenario, round_index * STUDY_COUNT)
        baseline_s, effects = measure_call(lambda: [ernst_baseline.simulate_study(rng)[0] for _ in range(3)])
        product_durations.append(product_s)
        baseline_durations.append(baseline_s / len(effects))
        baseline_effects.extend(effects)
        product_effects.extend(tests["coupling:phase:direction"].effect)
    standard_error = np.std(baseline_effects, ddof=1) / np.sqrt(len(baseline_effects))
    product_mean, baseline_mean = np.mean(product_effects), np.mean(baseline_effects)
    note = f"mean interaction {product_mean:.3f}, the script's {baseline_mean:.3f} ± {standard_error:.3f}"
    return build_row(
        "ernst_2007",
        np.median(product_durations),
        "numpy, scipy and statsmodels script",
        np.median(baseline_durations),
        note,
    )


@threadpool_limits.wrap(limits=1)  # idle BLAS threads spin, which would count against the baseline
def run_benchmarks():
    custom_rows = [
        run_scenario_benchmark("a 2IFC design of one's own", CUSTOM_SCENARIO),
        run_scenario_benchmark("the example observer", "examples/wary.yaml"),
    ]
    custom_rows.append(
        run_scenario_benchmark("the example protocol, one person at a time", "examples/vigilance.yaml")
    )
    return [
        run_ernst_benchmark(),
        *(run_scenario_benchmark(name, name) for name in BUILTIN_SCENARIOS),
        *custom_rows,
    ]
