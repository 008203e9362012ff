"""Every contrast between two conditions, and the power of its paired t test.

A moment table has a row for each participant and condition. Its columns are the `mean` score, the
`variance` of one trial's score, and the `sampling_variance` of that mean.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.predicted_power.data_sets import CONDITION_COLUMNS, STIMULUS_COLUMNS

ALPHA = 0.05
CONTRAST_COLUMNS = ["task", "first_display", "first_level", "second_display", "second_level"]


def compute_moments(scores):
    """Return the moment table of the score table `scores`."""
    grouped_scores = scores.groupby(["participant", *CONDITION_COLUMNS])["score"]
    moments = grouped_scores.agg(mean="mean", variance="var")
    return moments.assign(sampling_variance=moments["variance"] / grouped_scores.count())


def compute_weighted_moments(scores, stimulus_counts):
    """Return the moment table of `scores`, with each stimulus weighted by `stimulus_counts`."""
    stimulus_columns = [*CONDITION_COLUMNS, *STIMULUS_COLUMNS]
    participant_columns = ["participant", *CONDITION_COLUMNS]
    cells = scores.groupby(["participant", *stimulus_columns])["score"].agg(["mean", "var", "count"])
    cells = cells.dropna().join(stimulus_counts.rename("frequency"), on=stimulus_columns, how="inner")
    weights = cells["frequency"] / cells.groupby(participant_columns)["frequency"].transform("sum")
    terms = {
        "mean": weights * cells["mean"],
        "mean_square": weights * (cells["mean"] ** 2 + cells["var"] * (1 - 1 / cells["count"])),
        "sampling_variance": weights**2 * cells["var"] / cells["count"],
    }
    moments = pd.DataFrame(terms).groupby(participant_columns).sum()
    # The square of a sample mean exceeds that of the true mean by its sampling variance, on average.
    variances = moments.pop("mean_square") - moments["mean"] ** 2 + moments["sampling_variance"]
    return moments.assign(variance=variances)


def summarize_contrasts(moments):
    """Return a row for each pair of conditions of one task that differ in the display or in the level.

    `difference` is the mean over participants of the first's score minus the second's, `between_variance`
    its true variance between them, and `trial_variance` the sum of the two conditions' trial variances.
    """
    means = moments["mean"].unstack(CONDITION_COLUMNS).sort_index(axis=1)
    average_moments = moments.groupby(CONDITION_COLUMNS).mean().loc[means.columns]
    trial_variances = average_moments["variance"].to_numpy()
    sampling_variances = average_moments["sampling_variance"].to_numpy()
    conditions, mean_values = list(means.columns), means.to_numpy()
    rows = []
    for first, second in combinations(range(len(conditions)), 2):
        task, first_display, first_level = conditions[first]
        second_task, second_display, second_level = conditions[second]
        if task != second_task or (first_display != second_display and first_level != second_level):
            continue
        differences = mean_values[:, first] - mean_values[:, second]
        between_variance = np.nanvar(differences, ddof=1) - sampling_variances[[first, second]].sum()
        trial_variance = trial_variances[[first, second]].sum()
        contrast = (task, first_display, first_level, second_display, second_level)
        rows.append((*contrast, np.nanmean(differences), max(between_variance, 0), trial_variance))
    columns = [*CONTRAST_COLUMNS, "difference", "between_variance", "trial_variance"]
    return pd.DataFrame(rows, columns=columns).set_index(CONTRAST_COLUMNS)


def compute_effect_sizes(contrasts, trial_count):
    """Return the d_z of each of `contrasts` in a study with `trial_count` trials in each condition."""
    variances = contrasts["between_variance"] + contrasts["trial_variance"] / trial_count
    return contrasts["difference"] / np.sqrt(variances.clip(lower=1e-12))


def compute_power(effect_sizes, participant_count):
    """Return the probability that a two-sided paired t test is significant with a positive mean."""
    degrees_of_freedom = participant_count - 1
    critical_t = stats.t.isf(ALPHA / 2, degrees_of_freedom)
    noncentralities = np.clip(effect_sizes * np.sqrt(participant_count), -5, 30)  # avoids underflow
    return stats.nct.sf(critical_t, degrees_of_freedom, noncentralities)
