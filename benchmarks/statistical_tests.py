"""The ANOVA beside pingouin, and psychometric fits beside scipy and psignifit."""

import warnings

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtri, xlogy
from threadpoolctl import threadpool_limits

import sim
from benchmarks.timing import build_row, measure_call
from sim import stats

LEVELS = {"2ifc": np.linspace(-3, 3, 7), "oddity": np.array([step / 2 for step in range(-5, 6) if step])}


def run_anova_benchmark(rng):
    """Time a mixed ANOVA against pingouin, in a batch and one study at a time."""
    import pingouin

    y, group = rng.normal(size=(10_000, 24, 7)).cumsum(2), np.repeat([0, 1, 2], 8)
    product_s, effects = measure_call(lambda: stats.anova(y, {"group": group}, ["block"]), repeats=3)
    participant, block = np.indices((24, 7)).reshape(2, -1)
    frames = [
        pd.DataFrame(
            {"id": participant, "group": group[participant], "block": block, "y": study_values.ravel()}
        )
        for study_values in y[:30]
    ]
    design = {"dv": "y", "subject": "id", "between": "group", "within": "block"}
    baseline_s, pingouin_tables = measure_call(
        lambda: [pingouin.mixed_anova(frame, **design, correction=True) for frame in frames], repeats=3
    )
    max_difference = np.abs(
        np.array([frame["F"] for frame in pingouin_tables])
        - np.array([effect.F[:30] for effect in effects.values()]).T
    ).max()
    single_s, _ = measure_call(lambda: [sim.anova(frame, **design) for frame in frames], repeats=3)
    return [
        build_row("3 x 8 x 7 ANOVA with sphericity, per study of 10,000", product_s / len(y),
            "pingouin", baseline_s / 30, f"F differs by {max_difference:.0e}"),
        build_row("The same, one DataFrame at a time", single_s / 30, "pingouin", baseline_s / 30),
    ]  # fmt: skip


def simulate_hits(rng, task, participant_count, trial_count):
    """Return the hits [participant, 1, level] of random observers."""
    threshold, lapse = (
        rng.lognormal(0, 0.25, (participant_count, 1, 1)),
        rng.uniform(0, 0.06, (participant_count, 1, 1)),
    )
    pse = rng.normal(0, 0.3, (participant_count, 1, 1)) * (task == "2ifc")
    return rng.binomial(trial_count, stats.psychometric_curve(task, LEVELS[task], threshold, pse, lapse))


def run_optimizer_benchmark(rng, task, trial_count=25):
    """Time psychometric fits against scipy's L-BFGS-B, and compare their likelihoods."""
    x, hits = LEVELS[task], simulate_hits(rng, task, 200, trial_count)

    def fit_with_scipy(curve_hits):
        def compute_negative_log_likelihood(theta):
            p = stats.psychometric_curve(task, x, np.exp(theta[0]), *theta[2:], lapse=theta[1]).clip(
                1e-12, 1 - 1e-12
            )
            return -(xlogy(curve_hits, p) + xlogy(trial_count - curve_hits, 1 - p)).sum()

        parameter_count = 3 if task == "2ifc" else 2
        return -minimize(
            compute_negative_log_likelihood,
            [0, 0.02, 0][:parameter_count],
            bounds=[(-3, 4), (0, 0.3), (-9, 9)][:parameter_count],
        ).fun

    product_s, log_likelihoods = measure_call(
        lambda: [
            stats.fit_psychometric(task, x, curve_hits[None], trial_count).loglik[0] for curve_hits in hits
        ],
        repeats=3,
    )
    batch_s, _ = measure_call(lambda: stats.fit_psychometric(task, x, hits, trial_count), repeats=3)
    baseline_s, scipy_log_likelihoods = measure_call(
        lambda: [fit_with_scipy(curve_hits[0]) for curve_hits in hits]
    )
    gain = np.subtract(log_likelihoods, scipy_log_likelihoods)
    note = f"likelihood higher in {(gain > 1e-4).sum()} and lower in {(gain < -1e-4).sum()} of {len(hits)}"
    return [
        build_row(
            f"{task} fit with a free lapse, {mode}",
            duration_s / len(hits),
            "scipy's L-BFGS-B",
            baseline_s / len(hits),
            note,
        )
        for mode, duration_s in (("one a call", product_s), ("in a batch", batch_s))
    ]


def run_intervals_benchmark(rng, participant_count=20, trial_count=40):
    """Time fits with 95% intervals against psignifit, and count the estimates that agree."""
    import psignifit

    x, hits = LEVELS["2ifc"], simulate_hits(rng, "2ifc", participant_count, trial_count)

    def fit_with_intervals():
        fit = stats.fit_psychometric("2ifc", x, hits, trial_count)
        return fit, stats.psychometric_intervals(fit)

    def fit_with_psignifit(curve_hits):
        return psignifit.psignifit(
            np.c_[x, curve_hits, np.full(len(x), trial_count)], experiment_type="equal asymptote"
        )

    product_s, (fit, limits) = measure_call(fit_with_intervals, repeats=3)
    with warnings.catch_warnings(action="ignore"):
        baseline_s, psignifit_results = measure_call(
            lambda: [fit_with_psignifit(curve_hits[0]) for curve_hits in hits]
        )
    agreement_count = 0
    for index, result in enumerate(psignifit_results):  # its threshold is our PSE; its width spans 5% to 95%
        for parameter, psignifit_parameter, scale in (
            ("pse", "threshold", 1),
            ("threshold", "width", 2 * ndtri(0.95)),
        ):
            low, high = np.divide(result.confidence_intervals[psignifit_parameter]["0.95"], scale)
            product_low, product_high = getattr(limits, parameter)[:, index, 0]
            estimate = result.parameter_estimate[psignifit_parameter] / scale
            agreement_count += (
                low <= getattr(fit, parameter)[index, 0] <= high and product_low <= estimate <= product_high
            )
    note = (
        f"it computes a full posterior; {agreement_count} of {2 * participant_count} SDs and PSEs "
        "lie in each other's intervals"
    )
    return build_row(
        "2ifc fit with 95% intervals",
        product_s / participant_count,
        "psignifit",
        baseline_s / participant_count,
        note,
    )


@threadpool_limits.wrap(1)  # idle BLAS threads spin, which would be charged to the baselines
def run_benchmarks():
    rng = np.random.default_rng(311)
    fits = [
        *run_optimizer_benchmark(rng, "2ifc"),
        *run_optimizer_benchmark(rng, "oddity"),
        run_intervals_benchmark(rng),
    ]
    return [*run_anova_benchmark(rng), *fits]
