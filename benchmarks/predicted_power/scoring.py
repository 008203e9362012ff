"""Split a data set into a pilot and held-out trials, and score predictions of power against the latter."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

import sim
from benchmarks.predicted_power.contrasts import (
    compute_effect_sizes,
    compute_moments,
    compute_power,
    compute_weighted_moments,
    summarize_contrasts,
)
from benchmarks.predicted_power.data_sets import (
    CONDITION_COLUMNS,
    DATA_SETS,
    STIMULUS_COLUMNS,
    TIME_TASK,
    ObserverDataSet,
    TableDataSet,
)

TRIAL_COUNTS = (4, 8, 16)
PARTICIPANT_COUNTS = (6, 10, 16, 24, 40)
REAL_POWER_RANGE = (0.2, 0.95)  # of the designs that count
BATCH_SIZE = 250  # virtual participants in one call of `sim.run`, which bounds the memory
PREDICTORS = ["resampling", "model", "fit"]


@dataclass(frozen=True)
class Split:
    """The trials of `data_set` that are fitted, and those that give the real power."""

    data_set: TableDataSet | ObserverDataSet
    pilot: pd.DataFrame
    held_out: pd.DataFrame

    @cached_property
    def all_trials(self):
        """The pilot's trials and the held-out ones."""
        return pd.concat([self.pilot, self.held_out])

    @cached_property
    def stimulus_counts(self):
        """The number of scored trials of each stimulus in each condition."""
        scores = self.data_set.score_trials(self.all_trials).dropna(subset="score")
        return scores.groupby([*CONDITION_COLUMNS, *STIMULUS_COLUMNS]).size()

    def fit_pilot(self):
        """Return the scenario that `sim.fit` writes for the pilot."""
        return self.data_set.fit_trials(self.pilot).scenario

    def summarize_trials(self, trials):
        """Return the contrasts of the real `trials`."""
        return summarize_contrasts(compute_moments(self.data_set.score_trials(trials)))


def split_trials(name, fraction, seed, omitted_level=None):
    """Put a random `fraction` of each participant's trials in each condition into the pilot.

    `name` is a key of DATA_SETS. Trials that are drawn at `omitted_level` are discarded.
    """
    data_set = DATA_SETS[name]
    trials = data_set.read_trials()
    scores = data_set.score_trials(trials).query("task != @TIME_TASK")
    sampled = scores.groupby(["participant", *CONDITION_COLUMNS]).sample(frac=fraction, random_state=seed)
    pilot_index = sampled.index[sampled["level"] != omitted_level].sort_values()
    return Split(data_set, trials.loc[pilot_index], trials.drop(sampled.index))


def simulate_contrasts(scenario, split, cohort_size=None, seed=0):
    """Return the contrasts of a virtual cohort of `scenario`, in the stimuli of the data set of `split`."""
    data_set = split.data_set
    cohort_size = cohort_size or data_set.cohort_size
    overrides = data_set.build_design_overrides(split.all_trials) | {"cohort.n": min(cohort_size, BATCH_SIZE)}
    batch_scenario = sim.load(scenario, set=overrides)
    batches = []
    for first_index in range(0, cohort_size, BATCH_SIZE):
        trials = sim.run(batch_scenario, seed=seed * cohort_size + first_index, workers=1).trials
        trials["participant"] = pd.factorize(trials["participant"])[0] + first_index
        scores = data_set.score_simulated_trials(trials)
        batches.append(compute_weighted_moments(scores, split.stimulus_counts))
    return summarize_contrasts(pd.concat(batches))


def tabulate_power(real_contrasts, predicted_contrasts):
    """Return a row for each design whose `real` power is in REAL_POWER_RANGE.

    `predicted_contrasts` has a table of contrasts for each further column, which is that predictor's power in
    the real direction. It is missing for a contrast that the predictor lacks.
    """
    directions = np.sign(real_contrasts["difference"])
    tables = []
    for trial_count, participant_count in product(TRIAL_COUNTS, PARTICIPANT_COUNTS):
        table = pd.DataFrame({"trial_count": trial_count, "n": participant_count}, real_contrasts.index)
        for name, contrasts in ({"real": real_contrasts} | predicted_contrasts).items():
            effect_sizes = compute_effect_sizes(contrasts, trial_count).reindex(real_contrasts.index)
            table[name] = compute_power(effect_sizes * directions, participant_count)
        tables.append(table[table["real"].between(*REAL_POWER_RANGE)])
    return pd.concat(tables).reset_index()


def score_scenario(scenario, split, cohort_size=None):
    """Return the designs of `split` with their `real` power and that of each of PREDICTORS.

    `fit` is `scenario` as it is, and `model` is `scenario` without its discrepancy.
    """
    fit_contrasts = model_contrasts = simulate_contrasts(scenario, split, cohort_size)
    if scenario.discrepancy is not None:
        model_scenario = sim.load(scenario, set={"discrepancy": None})
        model_contrasts = simulate_contrasts(model_scenario, split, cohort_size)
    predicted_contrasts = {
        "resampling": split.summarize_trials(split.pilot),
        "model": model_contrasts,
        "fit": fit_contrasts,
    }
    return tabulate_power(split.summarize_trials(split.held_out), predicted_contrasts)


def summarize_errors(designs):
    """Return each predictor's mean error and mean absolute error in `designs`, for responses and times."""
    outcomes = np.where(designs["task"] == TIME_TASK, "times", "responses")
    errors = designs[PREDICTORS].sub(designs["real"], axis=0)
    columns = [
        errors.groupby(outcomes).size().rename("designs"),
        errors.groupby(outcomes).mean().add_suffix("_error"),
        errors.abs().groupby(outcomes).mean().add_suffix("_mae"),
    ]
    return pd.concat(columns, axis=1).rename_axis("outcome")
