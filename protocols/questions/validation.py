"""Validation of a `questions` protocol. Each error names the key at fault."""

import math

from sim.core.errors import InputError
from sim.participants.diffusion.parameters import MULTIPLE_CUES_KEY
from sim.protocols.questions.plan import TRIAL_TYPE_FACTOR, TrialVariant
from sim.protocols.questions.stimuli import CATCH_LABEL, QuestionItem
from sim.protocols.scheduling.factors import MAX_CELLS, validate_column_name, validate_factors
lazy from sim.protocols.questions.protocol import Questions

MAX_STIMULI = 10 * MAX_CELLS


def validate_design(protocol: Questions) -> None:
    """Raise `InputError` if `protocol` cannot be run."""
    _validate_factors_and_cues(protocol)
    plan = protocol.plan
    for variant in plan.variants:
        _validate_variant(protocol, variant)
    stimulus_count = sum(count_stimuli(protocol, variant) for variant in plan.variants)
    if stimulus_count > MAX_STIMULI:  # checked before `plan.blocks` enumerates them
        raise InputError(f"trial_types: {stimulus_count:,} stimuli exceed the limit of {MAX_STIMULI:,}")
    _validate_timing(protocol)
    if len({item.question.is_about_lag for item in plan.items}) > 1:
        raise InputError(
            "order and simultaneity are about a lag; ask other questions in another task of a battery"
        )
    for phase in protocol.phases:
        if phase.feedback != "none" and plan.blocks[phase.name].correct_responses is None:
            raise InputError(
                f"phase {phase.name} has feedback, but none of its questions has a correct response"
            )
    _validate_catch_trials(plan.items)


def _validate_factors_and_cues(protocol: Questions) -> None:
    """Validate the names of the factors and cues, which become columns, and the cues' units and qualities."""
    if "disparity" in protocol.factors:
        raise InputError(
            "factors.disparity: list these levels under the trial type's `disparity`, which crosses them"
        )
    validate_factors(protocol.factors, (*protocol.cues, "shown", TRIAL_TYPE_FACTOR))
    for name in protocol.cues:
        validate_column_name("cues", name, (TRIAL_TYPE_FACTOR,))
    units = {cue.unit for cue in protocol.cues.values()}
    if len(units) > 1:
        raise InputError(f"cues: all must have one unit, not {' and '.join(map(repr, sorted(units)))}")
    for name, cue in protocol.cues.items():
        if cue.quality and cue.quality not in protocol.factors:
            raise InputError(f"cues.{name}.quality: list the levels of {cue.quality!r} under `factors`")


def _validate_variant(protocol: Questions, variant: TrialVariant) -> None:
    """Require `variant` to have a question, and valid cues.

    A variant is a trial type at one level of each factor that it crosses.
    """
    key_path = f"trial_types.{variant.name}"
    trial_type = variant.trial_type
    if not trial_type.ask:
        raise InputError(f"{key_path}.ask: this key is required")
    listed_cues = trial_type.cues or variant.presented_cues
    protocol.validate_cue_names(key_path, listed_cues, (*trial_type.noise, *trial_type.values))
    if len(variant.presented_cues) == 1 and (trial_type.disparity or trial_type.asynchrony_s):
        raise InputError(f"{key_path}: disparity and asynchrony need two cues")


def count_stimuli(protocol: Questions, variant: TrialVariant) -> int:
    """Return the number of stimuli of `variant`, without enumerating them."""
    trial_type = variant.trial_type
    value_counts = [
        len(trial_type.values.get(cue, protocol.cues[cue].values)) for cue in variant.presented_cues
    ]
    if trial_type.disparity is None:
        return math.prod(value_counts)
    # Disparities are crossed with the values of the first cue only.
    return value_counts[0] * len(trial_type.disparity)


def _validate_timing(protocol: Questions) -> None:
    """Validate a design with `react` or `deadline_s`."""
    plan = protocol.plan
    if plan.is_simple_reaction and (len(plan.question_names) > 1 or len(protocol.cues) > 2):
        raise InputError(
            "react allows one or two cues and no other question; ask others in another task of a battery"
        )
    if not protocol.deadline_s:
        return
    if protocol.confidence:
        raise InputError("timed responses have no rating of confidence; remove `confidence` or `deadline_s`")
    if not {MULTIPLE_CUES_KEY, CATCH_LABEL}.isdisjoint(protocol.cues):
        raise InputError(
            f"cues: the names `{MULTIPLE_CUES_KEY}` and `{CATCH_LABEL}` are reserved for types of timed trial"
        )
    for variant in plan.variants:
        asynchrony_s = variant.trial_type.asynchrony_s
        asynchrony_key = f"trial_types.{variant.name}.asynchrony_s"
        if len(variant.trial_type.ask) > 1:
            raise InputError(f"trial_types.{variant.name}.ask: a timed trial asks one question")
        if asynchrony_s and not plan.is_simple_reaction:
            raise InputError(f"{asynchrony_key}: the cues of a timed choice must be simultaneous")
        if abs(asynchrony_s) >= protocol.deadline_s:
            raise InputError(f"{asynchrony_key} must be below deadline_s: use seconds, not milliseconds")


def _validate_catch_trials(items: list[QuestionItem]) -> None:
    """Require each `detect` item to have an item with the same cues and no signal."""
    detection_items = [item for item in items if item.question.name == "detect"]
    cues_with_catch_trials = {(item.cues_label, item.cue) for item in detection_items if not item.value}
    for item in detection_items:
        if (item.cues_label, item.cue) not in cues_with_catch_trials:
            raise InputError(
                f"detect needs catch trials: also present {item.cues_label} with {item.cue} at a value of 0"
            )
