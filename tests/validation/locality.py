"""Locality: damage to one participant's trials changes nobody else's measures, and excludes nobody else."""

import numpy as np
import pandas as pd

import sim
from tests.validation.comparison import compare_measures, normalize_measures


def drop_later_trials(trials, design, rng):
    return trials[: len(trials) // 2]


def drop_one_level(trials, design, rng):
    column = next(iter(design.labels), "phase")
    return trials[trials[column] != trials[column].iloc[0]]


def move_one_stimulus(trials, design, rng):
    for column in design.stimulus_columns[-1:]:
        trials.loc[trials[column].first_valid_index(), column] += 0.1 * design.presentation.scale
    return trials


def jitter_stimuli(trials, design, rng):
    for column in design.stimulus_columns:
        trials[column] += rng.uniform(-0.1, 0.1, len(trials)) * design.presentation.scale
    return trials


def change_unit(trials, design, rng):
    for column in (*design.stimulus_columns, *trials.columns.intersection(["rt_s"])):
        trials[column] *= 1000
    return trials


def shuffle_responses(trials, design, rng):
    columns = trials.columns.intersection(["response", "correct"])
    for _, rows in trials.groupby(list(trials.columns.intersection(["phase", "question"])), dropna=False):
        trials.loc[rows.index, columns] = rows[columns].iloc[rng.permutation(len(rows))].set_axis(rows.index)
    return trials


def blank_responses(trials, design, rng):
    is_answered = rng.random(len(trials)) > 0.3
    columns = trials.columns.intersection(["response", "correct"])
    return trials.assign(**{column: trials[column].where(is_answered) for column in columns})


DAMAGES = [
    drop_later_trials,
    drop_one_level,
    move_one_stimulus,
    jitter_stimuli,
    change_unit,
    shuffle_responses,
    blank_responses,
]


def find_outliers(results):
    """Return who is excluded by a rule that compares participants, and so depends on the others' data."""
    return results.participants["reason"].fillna("").str.contains("Grubbs|outlier")


def summarize_others(results, participant, design):
    """Return the measures of everyone but `participant`, and the names of those whom their data exclude."""
    measures = results.measures[results.measures["participant"] != participant]
    participants = results.participants
    excluded = set(participants.loc[(participants["excluded"] == 1) & ~find_outliers(results), "participant"])
    return normalize_measures(measures, design.presentation), excluded - {participant}


def check_locality(case):
    """Yield a message for each damage that reaches another participant.

    A refusal changes nobody's measures, and passes if it names the participant or a row.
    """
    design = case.generate()
    rng = np.random.default_rng(case.seed)
    trials = sim.run(design.scenario, workers=1).trials
    participant = rng.choice(trials["participant"].unique().tolist())
    is_damaged = trials["participant"] == participant
    intact = sim.analyze(design.scenario, trials, reps=0)
    expected_measures, expected_excluded = summarize_others(intact, participant, design)
    for damage in DAMAGES:
        damaged_rows = damage(trials[is_damaged].copy(), design, rng)
        damaged_trials = pd.concat([trials[~is_damaged], damaged_rows]).sort_index()
        try:
            results = sim.analyze(design.scenario, damaged_trials, reps=0)
        except ValueError as error:
            if participant not in str(error) and " row " not in str(error):
                yield f"{damage.__name__}: refused without naming {participant}: {error}"
            continue
        measures, excluded = summarize_others(results, participant, design)
        for message in compare_measures(measures, expected_measures):
            yield f"{damage.__name__}: {message}"
        if excluded != expected_excluded:
            yield f"{damage.__name__}: {sorted(excluded)} are excluded, expected {sorted(expected_excluded)}"
        if (results.tests["n"] < intact.tests["n"] - 1 - find_outliers(results).sum()).any():
            yield f"{damage.__name__}: the tests have n = {results.tests['n'].tolist()}"
