"""How the responses to each question follow its stimuli, under any observer."""

from collections.abc import Iterator

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.tasks.questions import QUESTIONS, Detect, Question
from sim.participants.tasks.timed import React
from sim.protocols.log import Log
from sim.protocols.questions.plan import TrialPlan
from sim.protocols.questions.stimuli import CATCH_LABEL
from sim.protocols.response_trends import ResponseTrend

ROUNDING_TOLERANCE = 1e-9


def build_question_trends(plan: TrialPlan, log: Log) -> Iterator[ResponseTrend]:
    """Yield a trend for each question that one participant answered in `log`.

    A trend pairs the responses with a centered predictor that they cannot fall with, unless they are
    miscoded.
    """
    responses = log.get_numbers("response")
    is_answered = np.isfinite(responses)
    if plan.is_simple_reaction:
        if is_answered.any():
            # The code is -1 for every modality other than that of catch trials.
            has_signal = log.encode_column("modality", [CATCH_LABEL])[is_answered] < 0
            yield ResponseTrend(React.name, has_signal - has_signal.mean(), responses[is_answered])
        return
    cue_names = [cue.name for cue in plan.cues]
    values = np.column_stack([log.get_numbers(name) for name in cue_names])
    is_presented = np.isfinite(values)
    cue_indices = log.encode_column("cue", cue_names)
    # The target is the cue that the question is about, or else the first presented cue.
    cue_indices = np.where(cue_indices < 0, is_presented.argmax(axis=1), cue_indices)
    presented_bitmasks = is_presented @ 2 ** np.arange(len(cue_names))
    # A stratum is a set of presented cues together with the target cue, encoded as one integer.
    strata = presented_bitmasks * len(cue_names) + cue_indices
    question_indices = log.encode_column("question", plan.question_names)
    for index, name in enumerate(plan.question_names):
        is_included = is_answered & ((question_indices == index) | (len(plan.question_names) == 1))
        predictor = np.zeros(len(responses))
        for stratum in np.unique(strata[is_included]):
            rows = np.flatnonzero(is_included & (strata == stratum))
            presented_values = values[rows][:, is_presented[rows[0]]]
            target_values = values[rows, cue_indices[rows[0]]]
            predictor[rows] = _compute_predictor(QUESTIONS[name], target_values, presented_values)
        if is_included.any():
            yield ResponseTrend(name, predictor[is_included], responses[is_included])


def _compute_predictor(question: type[Question], target_values: FloatArray, values: FloatArray) -> FloatArray:
    """Return a centered quantity [trial] that the responses to `question` must rise with.

    The trials have the same cues: `values` is [trial, presented cue], and `target_values` [trial] are those
    of the cue that is asked about. A judgement of one cue may follow the other cues instead, so their
    disparities are regressed out. Residuals within rounding error become 0.
    """
    covariates = np.ones((len(values), 1))
    if question.is_about_causes:
        # One cause is reported more often the smaller the lag, or the range of the cues' values, is.
        predictor = -np.abs(target_values) if question.is_about_lag else -np.ptp(values, axis=1)
    else:  # a judgement of the target cue's value, or in detection of its magnitude
        if issubclass(question, Detect):
            target_values, values = np.abs(target_values), np.abs(values)
        predictor = target_values
        covariates = np.column_stack([covariates, values - target_values[:, None]])
    residuals = predictor - covariates @ np.linalg.lstsq(covariates, predictor, rcond=ROUNDING_TOLERANCE)[0]
    return np.where(np.abs(residuals) > ROUNDING_TOLERANCE * np.abs(values).max(), residuals, 0.0)
