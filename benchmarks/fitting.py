"""Fits of a pilot and of a calibration. `python -m benchmarks.fitting` checks their accuracy instead."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize, minimize_scalar
from scipy.special import ndtr

import sim
from benchmarks.timing import build_row, measure_call, measure_process
from sim.fitting.calibration.estimator import list_calibrated_claims
from sim.fitting.hierarchical.posterior_summary import iterate_quantities
from sim.fitting.hierarchical.threshold_scale import NOMINAL_THRESHOLD_RATIOS, make_observer_curve
from sim.simulation.claims import simulate_claims
from sim.stats.psychometric.hierarchical import sample_hierarchical_posterior
from tests.sim.fitting.pilots import BETWEEN, COLUMNS, ODDITY, PilotGenerator

RATE_KEY = "participant.coupling.learning_rate.median"
RESAMPLE_COUNT = 200


def fit_participant(levels, hits, trials):
    """Fit one participant's two curves and lapse rate with scipy."""

    def compute_loss(theta):
        p = theta[4] / 2 + (1 - theta[4]) * ndtr((levels - theta[2:4, None]) / np.exp(theta[:2, None]))
        return -(hits * np.log(p) + (trials - hits) * np.log1p(-p)).sum()

    return minimize(compute_loss, [1, 1, 8, 8, 0.02], bounds=[(-2, 4)] * 2 + [(0, 17)] * 2 + [(1e-6, 0.3)]).x


def run_pilot_benchmark(participant_count):
    """Time a hierarchical fit against bootstrapped scipy fits of each participant."""
    generator, rng = PilotGenerator(), np.random.default_rng(5)
    table = generator.simulate_table(participant_count, seed=5)
    product_s, _ = measure_call(lambda: sim.fit(table, task="2ifc", **COLUMNS))
    proportions, levels = (
        table["yes"].to_numpy().reshape(participant_count, 2, -1) / 40,
        np.array(generator.levels),
    )
    resampled_hits = [
        rng.binomial(40, proportions[index % participant_count]) for index in range(RESAMPLE_COUNT)
    ]
    participant_s, _ = measure_call(lambda: [fit_participant(levels, hits, 40) for hits in resampled_hits])
    return build_row(
        f"population of a pilot of {participant_count}, 560 trials each",
        product_s,
        f"scipy fits of each person and {RESAMPLE_COUNT} resamples, for their measurement error",
        participant_s * participant_count,
        f"the baseline is scaled from {RESAMPLE_COUNT} fits",
    )


def run_calibration_benchmark():
    """Time a calibration against Brent's method on simulated studies."""
    product_s, result = measure_call(lambda: sim.fit(scenario="ernst_2007", workers=1))
    claims, study_count = list_calibrated_claims(result.scenario), 200
    published = np.array([claim.published for claim in claims])

    def compute_loss(log_rate):
        scenario = sim.load("ernst_2007", set={RATE_KEY: float(np.exp(log_rate))})
        values, _ = simulate_claims(scenario, claims, study_count, 1)
        return (((np.nanmedian(values, axis=0) - published) / np.nanstd(values, axis=0)) ** 2).sum()

    bounds = np.log(result.scenario.uncertainty.estimates[RATE_KEY].within)
    baseline_s, optimum = measure_call(
        lambda: minimize_scalar(compute_loss, bounds=bounds, options={"xatol": 0.02})
    )
    note = (
        f"rates {result.parameters['estimate'][0]:.4f} and {np.exp(optimum.x):.4f}; only ours has an interval"
    )
    return build_row(
        "calibrate ernst_2007",
        product_s,
        f"Brent's method on {study_count} studies a point",
        baseline_s,
        note,
    )


def run_fit_and_power_benchmark():
    """Measure the wall time, with the processes' start, every core and both reports."""
    columns = " ".join(f"--{name} {column}" for name, column in COLUMNS.items())
    with tempfile.TemporaryDirectory() as directory:
        pilot_path, fit_directory, power_directory = (
            f"{directory}/{name}" for name in ("pilot.csv", "fitted", "power")
        )
        PilotGenerator().simulate_table(9).to_csv(pilot_path, index=False)
        grid = "--n 6,9,12,16,24 --vary protocol.repetitions=20,40"
        commands = (
            ["fit", pilot_path, "--task", "2ifc", *columns.split(), "--out", fit_directory],
            ["power", f"{fit_directory}/scenario.yaml", *grid.split(), "--out", power_directory],
        )
        wall_s = sum(
            measure_process(["-m", "sim", *arguments], Path(directory)).seconds for arguments in commands
        )
    return build_row("fit, then power and assurance", wall_s, note=f"a pilot of 9; {grid}")


def run_benchmarks():
    logging.disable(logging.WARNING)
    sim.fit(PilotGenerator().simulate_table(3), task="2ifc", **COLUMNS)  # loads the kernels
    sim.compare("ernst_2007", reps=1, workers=1)
    return [
        run_pilot_benchmark(9),
        run_pilot_benchmark(90),
        run_calibration_benchmark(),
        run_fit_and_power_benchmark(),
    ]


def measure_coverage(name, generator, participant_count, pilot_count=300):
    """Return the coverage of the threshold's parameters, in pilots from the independent simulator."""
    rng = np.random.default_rng(11)
    hits = np.array([generator.simulate_hits(participant_count, rng) for _ in range(pilot_count)], float)
    totals = np.full(hits.shape, float(generator.repetitions))
    if not generator.within:
        hits, totals = (
            np.concatenate([counts * [[1], [0]], counts * [[0], [1]]], axis=1) for counts in (hits, totals)
        )
    psychometric_function = make_observer_curve(generator.task)
    draws = sample_hierarchical_posterior(
        generator.task, psychometric_function, hits * 0 + generator.levels, hits, totals, chain_count=2
    )["threshold"]
    covariance = generator.log_sd**2 * np.array([[1, generator.r], [generator.r, 1]])
    groups = [0, int(not generator.within)]
    true_quantities = iterate_quantities(
        "threshold",
        np.log(generator.noise) + np.log(NOMINAL_THRESHOLD_RATIOS[generator.task]),
        covariance,
        "ab",
        groups,
    )
    posterior_quantities, table_row = (
        iterate_quantities("threshold", draws.mean, draws.covariance, "ab", groups),
        {"pilot": name},
    )
    for (parameter, condition, value), (_, _, posterior_draws) in zip(
        true_quantities, posterior_quantities, strict=True
    ):
        low, estimate, high = np.quantile(posterior_draws, [0.025, 0.5, 0.975], axis=(0, 1))
        if condition != "b":
            table_row[parameter] = (
                f"{value:.2f}, {estimate.mean():.2f}, {np.mean((low < value) & (value < high)):.0%}"
            )
    return table_row


def compare_predicted_power(name, generator, participant_count, pilot_count, sizes=(12, 24)):
    """Return the true power at each of `sizes`, beside the power predicted from fitted pilots."""
    seeds = range(20, 20 + pilot_count)
    fits = (
        sim.fit(generator.simulate_table(participant_count, seed), task=generator.task, **COLUMNS, seed=seed)
        for seed in seeds
    )
    powers = [
        sim.power(result.scenario, sizes, set={"uncertainty": None}, reps=500, workers=1) for result in fits
    ]
    predicted = np.array([result.table["power"] for result in powers]).T
    table_row = {"pilot": f"{name}, {participant_count}"}
    for size, predictions in zip(sizes, predicted, strict=True):
        summary = f"{predictions.mean():.2f} ({predictions.min():.2f} to {predictions.max():.2f})"
        table_row[f"n = {size}"] = f"{generator.compute_power(size, 2000):.2f}, {summary}"
    return table_row


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    generators = {"2IFC": PilotGenerator(), "2IFC, between": BETWEEN, "oddity": ODDITY}
    rows = [measure_coverage(f"{name}, 9", generator, 9) for name, generator in generators.items()]
    rows.append(measure_coverage("2IFC, 20, 10 a level", replace(PilotGenerator(), repetitions=10), 20))
    print(
        "True value, mean estimate, coverage", pd.DataFrame(rows).to_string(index=False), sep="\n", flush=True
    )
    rows = [
        compare_predicted_power(name, generator, *size)
        for size in ((300, 4), (2000, 1))
        for name, generator in generators.items()
    ]
    print("True power, mean prediction and its range", pd.DataFrame(rows).to_string(index=False), sep="\n")
