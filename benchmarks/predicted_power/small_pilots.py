"""The real power of studies that are planned from a pilot of a few participants."""

import numpy as np
import pandas as pd

from benchmarks.predicted_power.contrasts import compute_effect_sizes, compute_power
from benchmarks.predicted_power.data_sets import DATA_SETS
from benchmarks.predicted_power.scoring import TRIAL_COUNTS, Split, simulate_contrasts
from sim.scenario.variants import draw_posterior_scenario

# The other data sets have 5 and 9 participants, so a pilot would be most of the population.
PILOT_SIZES = {
    "acerbi": (6,),
    "hellmann": (5, 6, 7, 8) * 2,
    "chen1": (5, 6, 7, 8),
    "chen2": (5, 6, 7, 8),
}
STUDY_SIZES = np.arange(4, 41)
TARGET = 0.8
MIN_REAL_POWER = 0.7
FITTED_COHORT_SIZE = 500
DRAW_COUNT = 40
DRAW_COHORT_SIZE = 80  # its sampling error widens the posterior of an effect by a few percent


def split_participants(name, pilot_size, seed):
    """Put all trials of `pilot_size` random participants of the data set `name` into the pilot."""
    data_set = DATA_SETS[name]
    trials = data_set.read_trials()
    pilot_ids = trials["participant"].drop_duplicates().sample(pilot_size, random_state=seed)
    is_in_pilot = trials["participant"].isin(pilot_ids)
    return Split(data_set, trials[is_in_pilot], trials[~is_in_pilot])


def compute_power_curves(contrasts, directions, trial_count):
    """Return the power [contrast, study size] of `contrasts` in `directions`, in the latter's order."""
    effect_sizes = compute_effect_sizes(contrasts, trial_count).reindex(directions.index) * directions
    return compute_power(effect_sizes.to_numpy()[:, None], STUDY_SIZES)


def build_plans(split):
    """Return a row for each contrast, trial count and criterion for which a study size reaches TARGET.

    The criterion is the assurance or the power. A plan at the least of STUDY_SIZES is omitted, since it may
    exceed TARGET by any amount. The real power is computed from `all` participants, and from the `others`,
    who are not in the pilot.
    """
    scenario = split.fit_pilot()
    fitted_contrasts = simulate_contrasts(scenario, split, FITTED_COHORT_SIZE)
    drawn_contrasts = [
        simulate_contrasts(draw_posterior_scenario(scenario, index), split, DRAW_COHORT_SIZE, seed=index)
        for index in range(DRAW_COUNT)
    ]
    real_contrasts = {
        "all": split.summarize_trials(split.all_trials),
        "others": split.summarize_trials(split.held_out),
    }
    directions = np.sign(fitted_contrasts["difference"])
    tables = []
    for trial_count in TRIAL_COUNTS:
        real_curves = {
            name: compute_power_curves(contrasts, directions, trial_count)
            for name, contrasts in real_contrasts.items()
        }
        for criterion, populations in (("assurance", drawn_contrasts), ("power", [fitted_contrasts])):
            curves = [compute_power_curves(contrasts, directions, trial_count) for contrasts in populations]
            size_indices = (np.mean(curves, axis=0) >= TARGET).argmax(axis=1)  # 0 if no size suffices
            rows = np.flatnonzero(size_indices)
            real_powers = {name: powers[rows, size_indices[rows]] for name, powers in real_curves.items()}
            plans = {"criterion": criterion, "trial_count": trial_count, "n": STUDY_SIZES[size_indices[rows]]}
            tables.append(pd.DataFrame(plans | real_powers, directions.index[rows]))
    return pd.concat(tables).reset_index().assign(corrected=scenario.discrepancy is not None)


def summarize_plans(plans):
    """Return the mean real power of `plans`, and the fraction with MIN_REAL_POWER, for each data set."""
    plans = plans.assign(
        all_sufficient=plans["all"] >= MIN_REAL_POWER, others_sufficient=plans["others"] >= MIN_REAL_POWER
    )
    grouped_plans = plans.groupby(["criterion", "data_set"])
    summary = grouped_plans[["corrected", "all", "others", "all_sufficient", "others_sufficient"]].mean()
    for criterion in summary.index.unique("criterion"):
        summary.loc[(criterion, "mean"), :] = summary.loc[criterion].mean()
    return summary.assign(plans=grouped_plans.size()).sort_index()


def evaluate_plans():
    """Plan studies from a random pilot of each of PILOT_SIZES, and summarise their real power."""
    tables = [
        build_plans(split_participants(name, pilot_size, seed)).assign(data_set=name)
        for name, pilot_sizes in PILOT_SIZES.items()
        for seed, pilot_size in enumerate(pilot_sizes)
    ]
    return summarize_plans(pd.concat(tables))
