"""After-effects: the shift of a measure from the first phase to the last."""

from collections.abc import Mapping

import numpy as np

from sim.core.arrays import FloatArray
from sim.protocols.log import Label, MeasureKey
from sim.protocols.questions.block import TrialBlock
from sim.protocols.questions.response_table import ResponseTable
from sim.protocols.questions.stimuli import QuestionItem

# The direction in which a positive conflict shifts each measure. A cue that is recalibrated to the right is
# perceived further right, so its PSE moves to the left.
SHIFT_SIGNS = {"error": 1, "pse": -1, "pss": 1, "order_pss": 1}
CONFLICT_TOLERANCE = 1e-9


def compute_aftereffects(
    table: Mapping[MeasureKey, FloatArray],
    responses_by_phase: Mapping[str, ResponseTable],
    blocks: Mapping[str, TrialBlock],
) -> dict[MeasureKey, FloatArray]:
    """Return each measure's shift [participant] from the first phase to the last, by measure key.

    A shift is positive in the direction of the cue conflict in the exposure phases between them; with fewer
    than three phases there is none. `table` maps (measure name, pairs of factor and level) to values
    [participant], and the first factor is `phase`. `blocks` holds each phase's planned trials.
    """
    if len(blocks) < 3:
        return {}
    first_phase, *exposure_phases, last_phase = blocks
    aftereffects: dict[MeasureKey, FloatArray] = {}
    for (measure_name, cell_key), first_values in table.items():
        (_, phase), *other_levels = cell_key
        last_values = table.get((measure_name, (("phase", last_phase), *other_levels)))
        if measure_name not in SHIFT_SIGNS or phase != first_phase or last_values is None:
            continue
        cue = dict(other_levels).get("cue")
        conflict = sum(
            _compute_mean_conflict(responses_by_phase[name], blocks[name], cue) for name in exposure_phases
        )
        signs = np.where(conflict < -CONFLICT_TOLERANCE, -1, 1) * SHIFT_SIGNS[measure_name]
        aftereffect_name = "order_aftereffect" if measure_name == "order_pss" else "aftereffect"
        aftereffects[aftereffect_name, tuple(other_levels)] = signs * (last_values - first_values)
    return aftereffects


def _compute_mean_conflict(responses: ResponseTable, block: TrialBlock, cue: Label | None) -> FloatArray:
    """Return the mean conflict [participant] in the logged trials, since labs counterbalance it.

    A participant without trials gets the planned mean of `block`.

    The conflict is the other cues' summed distance from `cue`, or the lag between two signals if `cue` is
    None. An item is one pair of question and stimulus.
    """
    trial_counts = responses.sum_by_item()  # [participant, item]
    conflicts = np.array([_compute_conflict(item, cue) for item in responses.items])
    observed_means = trial_counts @ conflicts / trial_counts.sum(axis=1).clip(1)
    planned_mean = np.mean([_compute_conflict(item, cue) for item in block.items])
    return np.where(trial_counts.any(axis=1), observed_means, planned_mean)


def _compute_conflict(item: QuestionItem, cue: Label | None) -> float:
    """Return the summed distance from `cue` to the other cues, or without a `cue` the item's lag."""
    if cue is None:
        return item.value
    values = item.stimulus.values
    if cue not in values:
        return 0.0
    return sum(value - values[str(cue)] for value in values.values())
