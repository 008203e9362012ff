"""The origin of a stimulus scale: the value about which a cue's gain and noise growth act."""

from collections.abc import Iterator, Sequence

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.likelihood.answered_trials import (
    AnsweredTrials,
    collect_asked_tasks,
    concatenate_stimuli,
)
from sim.fitting.ranges import StimulusScale
from sim.participants.population import Population
from sim.participants.tasks import Task
from sim.participants.tasks.questions import Localise, Unity
from sim.scenario.population_values import replace_population_values

MIN_TREND_Z = 4.0
MIN_REGRESSION_ROWS = 10
NEUTRAL_VALUES = {"origin": 0.0, "gain": 1.0, "noise_growth": 0.0}


def is_about_disparity(task: Task) -> bool:
    """Return whether the response to `task` depends only on the difference between the cues."""
    return isinstance(task, Unity) and not task.is_about_lag


def set_origins(populations: Sequence[Population], all_answers: Sequence[AnsweredTrials]) -> list[Population]:
    """Return `populations` with each cue's `origin` set from the stimuli of `all_answers` [participant].

    The origin is the stimulus value about which a cue's gain and noise growth act. It stays unchanged if a
    question refers to 0, as `left_right` does, or if a cue declares an origin, a gain or noise growth.
    """
    cue_names = list(dict.fromkeys(cue.name for answers in all_answers for cue in answers.trials.cues))
    is_shift_invariant = all(
        isinstance(task, Localise) or is_about_disparity(task) for task in collect_asked_tasks(all_answers)
    )
    if not is_shift_invariant or any(_uses_origin(population, cue_names) for population in populations):
        return list(populations)
    origins = dict.fromkeys((f"cues.{name}.origin" for name in cue_names), _choose_origin(all_answers))
    return [replace_population_values(population, origins) for population in populations]


def _uses_origin(population: Population, cue_names: Sequence[str]) -> bool:
    """Return whether `population` declares an origin, a gain or noise growth for one of the cues."""
    for cue_name in cue_names:
        for trait, neutral_value in NEUTRAL_VALUES.items():
            declared_value, _limits = population.declared_parameters[f"cues.{cue_name}.{trait}"]
            if declared_value != neutral_value:
                return True
    return False


def _choose_origin(all_answers: Sequence[AnsweredTrials]) -> float:
    """Return the extreme stimulus where responses vary least, or the centre if there is no such trend.

    The result is the origin: the stimulus value from which sensory noise grows. `trend_z` is positive if
    responses vary more at higher stimuli.
    """
    stimuli = concatenate_stimuli(all_answers)
    trend_z = _compute_variability_trend(all_answers)
    if abs(trend_z) < MIN_TREND_Z:
        return StimulusScale.from_values(stimuli).centre
    return float(stimuli.min() if trend_z > 0 else stimuli.max())


def _compute_variability_trend(all_answers: Sequence[AnsweredTrials]) -> float:
    """Return the z score of the association between the stimulus and a localisation's absolute residual.

    Residuals are those of a linear regression of the responses on the cues' values. The score is positive if
    responses vary more at higher stimuli, and 0 if no regression leaves a residual.
    """
    covariance_terms = [np.zeros(1)]
    for answers in all_answers:
        for stimuli, responses in _iterate_centred_localisations(answers):
            residuals = abs(responses - stimuli @ np.linalg.lstsq(stimuli, responses)[0])
            # Cap the largest 10%, because lapses would dominate otherwise.
            residuals = np.minimum(residuals, np.quantile(residuals, 0.9))
            if residuals.std() > 1e-9 * responses.std():  # more than rounding error
                standardized_residuals = (residuals - residuals.mean()) / residuals.std()
                covariance_terms.append(standardized_residuals * stimuli.mean(axis=1))
    terms = np.concatenate(covariance_terms)
    return float(terms.sum() / np.linalg.norm(terms)) if terms.any() else 0.0


def _iterate_centred_localisations(answers: AnsweredTrials) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield centred stimuli [trial, cue] and responses [trial] for each localisation task and set of cues."""
    trials = answers.trials
    responses = answers.responses.response
    cue_values = trials.values[:, 0]  # [trial, cue], in the first interval; NaN for an absent cue
    is_presented = np.isfinite(cue_values)
    trial_types = np.column_stack([trials.response_task_indices, is_presented])
    for trial_type in np.unique(trial_types, axis=0):
        task_index, presented_cues = trial_type[0], trial_type[1:]
        rows = np.flatnonzero((trial_types == trial_type).all(axis=1) & np.isfinite(responses))
        if isinstance(trials.tasks[task_index], Localise) and len(rows) >= MIN_REGRESSION_ROWS:
            stimuli = cue_values[rows][:, np.flatnonzero(presented_cues)]
            yield stimuli - stimuli.mean(axis=0), responses[rows] - responses[rows].mean()
