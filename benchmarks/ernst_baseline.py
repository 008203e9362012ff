"""A study of Ernst (2007) as a careful script would do it, with numpy, scipy and statsmodels.

It shares no code with the product. It is vectorised over trials, and over observers where learning
makes the trials depend on each other. It keeps no log, clock or record of the stimuli.
"""

import numpy as np
import pandas as pd
from scipy import optimize, stats
from statsmodels.stats.anova import AnovaRM

OBSERVER_COUNT, REPETITIONS, TRAINING_TRIALS, LEARNING_RATE = 12, 25, 500, 0.002
MAX_LOG_RATIOS = np.log([58 / 13, 0.65 / 0.15])
UNIMODAL_LEVELS = np.delete(np.arange(-6, 7), 6) / 6
BIMODAL_LEVELS = np.delete(np.arange(-5, 6), 5) / 2


def fit_thresholds(levels, hits):
    """Return the thresholds of `hits` [curve, level], with one lapse rate, and the log likelihood."""
    trials_per_level = REPETITIONS * len(levels) // hits.shape[1]
    levels = levels[: hits.shape[1]]

    def compute_negative_log_likelihood(theta):
        error = 2 / 3 * (theta[-1] + (1 - theta[-1]) * np.exp(-0.5 * (levels / theta[:-1, None]) ** 2))
        return -(hits * np.log1p(-error) + (trials_per_level - hits) * np.log(error)).sum()

    max_level = levels.max()
    bounds = [(max_level / 50, max_level * 5)] * len(hits) + [(1e-6, 0.3)]
    optimum = optimize.minimize(
        compute_negative_log_likelihood,
        [max_level / 4] * len(hits) + [0.02],
        method="L-BFGS-B",
        bounds=bounds,
    )
    return optimum.x[:-1], -optimum.fun


def sample_measurements(rng, repeated_stimulus, odd_stimulus):
    """Return [trial, observer, interval, cue] in units of the noise, with the odd interval first."""
    is_swapped = rng.random(repeated_stimulus.shape[:2])[..., None] < 0.5
    repeated_stimulus, odd_stimulus = (
        np.where(is_swapped, odd_stimulus, repeated_stimulus),
        np.where(is_swapped, repeated_stimulus, odd_stimulus),
    )
    stimuli = np.stack([odd_stimulus, repeated_stimulus, repeated_stimulus], axis=2)
    return stimuli + rng.standard_normal(stimuli.shape)


def simulate_accuracy(rng, estimates, lapse):
    """Return [trial, observer]: whether the estimate farthest from the mean, or a lapse, is the first."""
    distance = ((estimates - estimates.mean(axis=2, keepdims=True)) ** 2).sum(axis=3)
    uniform_samples = rng.random(distance.shape[:2])
    return np.where(uniform_samples < lapse, uniform_samples < lapse / 3, distance.argmax(axis=2) == 0)


def measure_jnds(rng, noise, lapse):
    """Simulate and fit the single-cue sessions, and return the JNDs [observer, cue]."""
    jnds = np.empty((OBSERVER_COUNT, 2))
    for cue in range(2):
        levels = UNIMODAL_LEVELS * MAX_LOG_RATIOS[cue]
        comparison = (np.repeat(levels, REPETITIONS)[:, None] / noise[:, cue])[..., None]
        is_correct = simulate_accuracy(
            rng, sample_measurements(rng, np.zeros_like(comparison), comparison), lapse
        )
        hits = is_correct.reshape(len(levels), REPETITIONS, OBSERVER_COUNT).sum(axis=1).T
        jnds[:, cue] = [fit_thresholds(levels, observer_hits[None])[0][0] for observer_hits in hits]
    return jnds


def simulate_learning(measured, prior, rate):
    """Return MAP estimates under `prior` [observer, 2, 2], which is updated in place by online EM."""
    estimates, identity, rate = np.empty_like(measured), np.eye(2), rate[:, None, None]
    for trial_index, trial in enumerate(measured):
        gain = identity - np.linalg.inv(prior + identity)
        estimates[trial_index] = trial_estimates = trial @ gain
        prior += rate * (trial_estimates.transpose(0, 2, 1) @ trial_estimates + 3 * (gain - prior))
    return estimates


def simulate_session(rng, diagonals, span, training_count, has_test_trials, prior, rate, lapse):
    """Return the hits [observer, diagonal, level] of a session of test, catch and training trials."""
    level = np.tile(np.repeat(BIMODAL_LEVELS, REPETITIONS), 2)[
        : 2 * len(BIMODAL_LEVELS) * REPETITIONS * has_test_trials
    ]
    test_count, catch_count = len(level), round(len(level) / 9)
    diagonal = np.concatenate(
        [
            np.arange(test_count) * 2 >= test_count,
            rng.integers(0, 2, catch_count),
            np.zeros(training_count, int),
        ]
    )
    endpoints = np.concatenate(
        [
            np.broadcast_to(np.stack([0 * level, level])[..., None], (2, test_count, OBSERVER_COUNT)),
            rng.choice(BIMODAL_LEVELS, (2, catch_count, OBSERVER_COUNT)),
            rng.uniform(-span, span, (2, training_count, OBSERVER_COUNT)),
        ],
        axis=1,
    )
    order = rng.permutation(len(diagonal))
    measured = sample_measurements(rng, *(endpoints[..., None] * diagonals[diagonal])[:, order])
    is_correct = simulate_accuracy(rng, simulate_learning(measured, prior, rate), lapse)[order.argsort()]
    return (
        is_correct[:test_count]
        .reshape(2, len(BIMODAL_LEVELS), REPETITIONS * has_test_trials, OBSERVER_COUNT)
        .sum(axis=2)
        .transpose(2, 0, 1)
    )


def run_anova(values, within):
    """Return the repeated-measures ANOVA of `values` [observer, *within]."""
    cells = pd.MultiIndex.from_product([range(size) for size in values.shape], names=["observer", *within])
    table = pd.DataFrame({"y": values.ravel()}, cells).reset_index()
    return AnovaRM(table, "y", "observer", within).fit().anova_table


def simulate_study(rng):
    """Return the included observers' mean interaction, and the p values of the paper's tests."""
    lapse, noise = rng.beta(2, 98, OBSERVER_COUNT), 0.15 / rng.lognormal(0, 0.2, (OBSERVER_COUNT, 2))
    rate, prior_correlation = (
        LEARNING_RATE * rng.lognormal(0, 0.3, OBSERVER_COUNT),
        rng.uniform(-0.9, 0.9, OBSERVER_COUNT),
    )
    prior = 10 * (np.eye(2) + prior_correlation[:, None, None] * (1 - np.eye(2)))

    pretest_jnds = measure_jnds(rng, noise, lapse)
    congruent = (
        pretest_jnds / noise * np.stack([np.ones(OBSERVER_COUNT), (-1) ** np.arange(OBSERVER_COUNT)], axis=1)
    )
    diagonals, span = np.stack([congruent, congruent * [1, -1]]), (MAX_LOG_RATIOS / pretest_jnds).min(axis=1)
    pretest_hits = simulate_session(rng, diagonals, span, 0, True, prior, rate / 10, lapse)
    simulate_session(rng, diagonals, span, TRAINING_TRIALS, False, prior, rate, lapse)
    posttest_hits = simulate_session(
        rng, diagonals, span, TRAINING_TRIALS // 2, True, prior, rate / 10, lapse
    )
    posttest_jnds = measure_jnds(rng, noise, lapse)

    fits = [
        (fit_thresholds(BIMODAL_LEVELS, pretest), fit_thresholds(BIMODAL_LEVELS, posttest))
        for pretest, posttest in zip(pretest_hits, posttest_hits, strict=True)
    ]
    thresholds = np.array([[pretest[0], posttest[0]] for pretest, posttest in fits])
    pooled_log_likelihoods = [
        fit_thresholds(np.tile(BIMODAL_LEVELS, 2), observer_hits.sum(axis=0)[None])[1]
        for observer_hits in pretest_hits
    ]
    log_likelihood_gain = np.array([pretest[1] for pretest, _ in fits]) - pooled_log_likelihoods
    is_included = (stats.chi2.sf(2 * log_likelihood_gain, 1) >= 0.05) & (span >= 2.5)

    interaction = np.diff(np.diff(thresholds[is_included], axis=2), axis=1).ravel()
    tables = [run_anova(thresholds[is_included], ["phase", "direction"])]
    tables += [
        run_anova(np.stack([pretest_jnds, posttest_jnds], axis=1)[is_included, :, cue], ["phase"])
        for cue in range(2)
    ]
    sign_test_p = stats.binomtest(int((interaction > 0).sum()), len(interaction)).pvalue
    return interaction.mean(), [*pd.concat(tables)["Pr > F"], sign_test_p]
