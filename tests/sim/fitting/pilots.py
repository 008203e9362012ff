"""Pilots with known parameters, and their true power. This module imports nothing from the product."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr

COLUMNS = {"level": "x", "response": "yes", "total": "n", "subject": "id", "condition": "cond"}
GRID_LAPSES = (1e-6, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class PilotGenerator:
    """A population in two conditions, a and b. `noise` is the SD of one observation, as in a scenario."""

    task: str = "2ifc"
    noise: tuple = (2.5, 2.8)
    log_sd: float = 0.3
    r: float = 0.8  # between the conditions' log noise
    pse: tuple = (8.5, 8.8)
    pse_sd: float = 0.6
    lapse: float = 0.02  # the mean of a beta distribution
    levels: tuple = (1, 3.5, 6, 8.5, 11, 13.5, 16)
    repetitions: int = 40
    within: bool = True

    def simulate_hits(self, participant_count, rng):
        """Return hits [participant, condition, level]. Unless `within`, a row holds two participants."""
        levels = np.array(self.levels, float)
        noise_z_scores = self._draw_z_scores(participant_count, self.r, rng)
        noise = np.array(self.noise)[:, None] * np.exp(self.log_sd * noise_z_scores)
        lapse_shape = (participant_count, 1 if self.within else 2, 1)
        lapse = rng.beta(2, 2 / self.lapse - 2, lapse_shape) if self.lapse else 0
        if self.task == "2ifc":
            pse = np.array(self.pse)[:, None] + self.pse_sd * self._draw_z_scores(participant_count, 0.5, rng)
            hit_rates = lapse / 2 + (1 - lapse) * ndtr((levels - pse) / noise / 2**0.5)
            return rng.binomial(self.repetitions, hit_rates)
        trial_shape = (self.repetitions, participant_count, 2, len(levels))
        comparison, first_standard, second_standard = rng.standard_normal((3, *trial_shape))
        comparison += levels / noise
        comparison_distance = np.minimum(abs(comparison - first_standard), abs(comparison - second_standard))
        is_correct = abs(first_standard - second_standard) < comparison_distance
        is_lapse = rng.random(trial_shape) < lapse
        return np.where(is_lapse, rng.random(trial_shape) < 1 / 3, is_correct).sum(axis=0)

    def simulate_table(self, participant_count, seed=0):
        """Return a table of counts with the columns of `COLUMNS`."""
        hits = self.simulate_hits(participant_count, np.random.default_rng(seed))
        rows = []
        for (row_index, condition_index, level_index), hit_count in np.ndenumerate(hits):
            participant_index = row_index if self.within else row_index + condition_index * participant_count
            condition, level = "ab"[condition_index], self.levels[level_index]
            rows.append((f"s{participant_index}", condition, level, hit_count, self.repetitions))
        return pd.DataFrame(rows, columns=["id", "cond", "x", "yes", "n"])

    def compute_power(self, participant_count, study_count=1000, seed=0):
        """Return the power of a t test on the log thresholds."""
        rng = np.random.default_rng(seed)
        log_thresholds = np.array(
            [self._fit_log_thresholds(self.simulate_hits(participant_count, rng)) for _ in range(study_count)]
        )
        t_test = stats.ttest_rel if self.within else stats.ttest_ind
        return (t_test(log_thresholds[..., 0], log_thresholds[..., 1], axis=1).pvalue < 0.05).mean()

    def _draw_z_scores(self, participant_count, correlation, rng):
        """Return normal deviates [participant, condition, 1], with `correlation` if `within`."""
        if not self.within:
            correlation = 0
        common_part = correlation**0.5 * rng.standard_normal((participant_count, 1, 1))
        return common_part + (1 - correlation) ** 0.5 * rng.standard_normal((participant_count, 2, 1))

    def _fit_log_thresholds(self, hits):
        """Return log thresholds [participant, condition] from a grid, with one lapse rate a participant."""
        grid_log_thresholds, log_probabilities = _build_grid(self)
        hits_and_misses = np.concatenate([hits, self.repetitions - hits], axis=2).astype(np.float32)
        grid_shape = (len(hits), 2, len(GRID_LAPSES), len(grid_log_thresholds), -1)
        # [participant, condition, lapse, threshold], maximized over the PSE
        log_likelihoods = (hits_and_misses @ log_probabilities).reshape(grid_shape).max(axis=4)
        lapse_profiles = log_likelihoods.max(axis=3)
        if self.within:
            lapse_profiles = lapse_profiles + lapse_profiles[:, ::-1]
        lapse_indices = lapse_profiles.argmax(axis=2)
        threshold_profiles = np.take_along_axis(log_likelihoods, lapse_indices[..., None, None], 2)[:, :, 0]
        return grid_log_thresholds[threshold_profiles.argmax(axis=2)]


@cache
def _build_grid(generator):
    """Return the grid's log thresholds, and the log probabilities [hit or miss at a level, grid point]."""
    log_thresholds = np.log(generator.noise[0]) + np.linspace(-1, 2.2, 81)
    lapse = np.array(GRID_LAPSES)[:, None, None, None]
    pses = generator.pse[0] + np.linspace(-3, 3, 21) if generator.task == "2ifc" else np.zeros(1)
    z_scores = (np.array(generator.levels) - pses[:, None]) / np.exp(log_thresholds)[:, None, None]
    if generator.task == "2ifc":
        hit_rates = lapse / 2 + (1 - lapse) * ndtr(z_scores)
    else:
        hit_rates = 1 - 2 / 3 * (lapse + (1 - lapse) * np.exp(-(z_scores**2) / 2))
    log_probabilities = np.log(np.concatenate([hit_rates, 1 - hit_rates], axis=3))
    return log_thresholds, log_probabilities.reshape(-1, 2 * len(generator.levels)).T.astype(np.float32)


ODDITY = PilotGenerator(
    "oddity", noise=(1.0, 1.12), levels=(-6, -4, -3, -2, -1, 1, 2, 3, 4, 6), repetitions=25
)
BETWEEN = PilotGenerator(noise=(2.5, 3.2), within=False)
