"""The real data sets: how each is read and fitted, and how its real and simulated trials are scored.

A score table has a row for each trial and task, with the index of the trials. Its columns are
`participant`, CONDITION_COLUMNS, STIMULUS_COLUMNS and `score`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import sim

DATA_DIRECTORY = Path(os.environ.get("REFERENCE_DATA", "../shared/data")) / "people"
CONDITION_COLUMNS = ["task", "display", "level"]
STIMULUS_COLUMNS = ["vestibular", "visual"]  # the headings within a condition, or 0 if it has one stimulus
TIME_TASK = "time"


@dataclass(frozen=True)
class TableDataSet:
    """Trials that are fitted without a scenario. The score is the response."""

    name: str
    path: str
    columns: dict[str, str]  # the file's names of `participant`, `level`, `response` and perhaps `condition`
    is_unsigned: bool = False  # whether `level` is a distance from the standard, and `response` 1 if correct
    other_response_column: str | None = None  # set if the file has counts of the two responses
    cohort_size = 2000

    def read_trials(self):
        """Return a row for each trial, with the keys of `columns` as its columns."""
        table = pd.read_csv(DATA_DIRECTORY / self.path)
        trials = pd.DataFrame({name: table[column] for name, column in self.columns.items()})
        if self.other_response_column is None:
            return trials
        ones = trials.loc[trials.index.repeat(trials["response"])].assign(response=1)
        zeros = trials.loc[trials.index.repeat(table[self.other_response_column])].assign(response=0)
        return pd.concat([ones, zeros], ignore_index=True)

    def fit_trials(self, trials):
        """Return the result of `sim.fit` for `trials`."""
        return sim.fit(
            trials,
            task="2ifc",
            level="level",
            response="response",
            subject="participant",
            condition="condition" if "condition" in self.columns else None,
            standard=0 if self.is_unsigned else None,
            workers=1,
        )

    def score_trials(self, trials):
        """Return the score table of `trials`."""
        return pd.DataFrame(
            {
                "participant": trials["participant"],
                "task": "2ifc",
                "display": trials["condition"].astype(str) if "condition" in self.columns else "all",
                "level": trials["level"].abs().astype(float),
                **dict.fromkeys(STIMULUS_COLUMNS, 0.0),
                "score": trials["response"].astype(float),
            }
        )

    def score_simulated_trials(self, trials):
        """Return the score table of the `trials` of `sim.run`."""
        chose_comparison = trials["response"] == trials["comparison_interval"]
        responses = trials["correct"] if self.is_unsigned else chose_comparison
        return self.score_trials(trials.assign(response=responses))

    def build_design_overrides(self, trials):
        """Return the overrides with which a fitted scenario presents every stimulus of `trials`."""
        levels = set(trials["level"].astype(float))
        if self.is_unsigned:
            levels |= {-level for level in levels}
        return {"protocol.levels": sorted(levels), "protocol.repetitions": 24}


@dataclass(frozen=True)
class ObserverDataSet:
    """Heading judgements that are fitted with a shipped scenario and its observer."""

    name: str
    path: str
    scenario: str
    observer: str
    score_trials: Callable[[pd.DataFrame], pd.DataFrame]
    build_design_overrides: Callable[[pd.DataFrame], dict]
    cohort_size = 750

    def read_trials(self):
        """Return a row for each trial, in the columns of trials.csv."""
        return pd.read_csv(DATA_DIRECTORY / self.path)

    def fit_trials(self, trials):
        """Return the result of `sim.fit` for `trials`."""
        return sim.fit(trials, scenario=self.scenario, observer=self.observer, workers=1)

    def score_simulated_trials(self, trials):
        """Return the score table of the `trials` of `sim.run`."""
        return self.score_trials(trials)


def score_heading_trials(trials):
    """Return a score table without `task` and `level`, and with the cues that are `shown`.

    The score of `left_right` is 1 if correct, and missing at a heading of 0. That of `unity` is the response.
    """
    headings = trials["vestibular"].fillna(trials["visual"])
    accuracies = (1 - (trials["response"] - (headings > 0)).abs()).where(headings != 0)
    shown_codes = trials["vestibular"].notna() + 2 * trials["visual"].notna()
    return pd.DataFrame(
        {
            "participant": trials["participant"],
            "shown": shown_codes.map({1: "vestibular", 2: "visual", 3: "both"}),
            "display": trials["reliability"].astype(str).where(trials["visual"].notna(), "none"),
            **{cue: trials[cue].fillna(0.0) for cue in STIMULUS_COLUMNS},
            "score": accuracies.where(trials["question"] == "left_right", trials["response"]),
        }
    )


def score_conflict_trials(trials):
    """Return the score table of `trials`, whose conditions are task × reliability × |disparity|."""
    scores = score_heading_trials(trials)
    scores["task"] = trials["question"].astype(str) + ", " + scores.pop("shown")
    scores["level"] = (trials["visual"] - trials["vestibular"]).abs().fillna(0.0)
    return scores


def score_timed_trials(trials):
    """Return the accuracies and the times of `trials`, whose conditions are display × |heading|."""
    scores = score_heading_trials(trials)
    scores["display"] = scores.pop("shown") + ", " + scores["display"]
    scores["level"] = trials["vestibular"].fillna(trials["visual"]).abs()
    return pd.concat([scores.assign(task="left_right"), scores.assign(task=TIME_TASK, score=trials["rt_s"])])


def build_conflict_overrides(trials):
    """Return the overrides with which `acerbi_2018` presents the single-cue headings of `trials` too."""
    overrides = {"protocol.repetitions": 3, "protocol.trial_types.heading.times": 1}
    for trial_type, cue, other_cue in (("motion", *STIMULUS_COLUMNS), ("sight", *STIMULUS_COLUMNS[::-1])):
        headings = np.unique(trials.loc[trials[other_cue].isna(), cue]).tolist()
        overrides[f"protocol.trial_types.{trial_type}.values"] = {cue: headings}
        overrides[f"protocol.trial_types.{trial_type}.times"] = 1
    return overrides


def build_timed_overrides(_trials):
    """Return the overrides that shorten `drugowitsch_2014`, which has the real stimuli already."""
    return {"protocol.repetitions": 3}


CHEN_COLUMNS = {
    "participant": "participant",
    "level": "isi_ms",
    "response": "group_motion",
    "condition": "auditory_ms",
}
DATA_SETS = {
    data_set.name: data_set
    for data_set in (
        ObserverDataSet(
            "acerbi",
            "acerbi2018_all/trials.csv",
            "acerbi_2018",
            "fixed_criterion",
            score_conflict_trials,
            build_conflict_overrides,
        ),
        ObserverDataSet(
            "drugowitsch",
            "drugowitsch2014_rt/trials.csv",
            "drugowitsch_2014",
            "full_fusion",
            score_timed_trials,
            build_timed_overrides,
        ),
        TableDataSet(
            "hellmann",
            "hellmann2023_confidence/trials.csv",
            {"participant": "participant", "level": "diffCond", "response": "correct"},
            is_unsigned=True,
        ),
        TableDataSet(
            "dallmann",
            "dallmann2015_tactile/vibro_exp3.csv",
            {"participant": "subject", "level": "speed", "response": "faster", "condition": "vibration"},
            other_response_column="slower",
        ),
        TableDataSet("chen1", "chen2018_ternus/experiment1.csv", CHEN_COLUMNS),
        TableDataSet("chen2", "chen2018_ternus/experiment2.csv", CHEN_COLUMNS),
    )
}
