"""Validation of a `discrimination` protocol. Each error names the key at fault."""

from sim.core.errors import InputError, suggest_name
from sim.participants.interface import MAX_SIMULTANEOUS_CUES
from sim.protocols.discrimination.design import Condition, DiscriminationPhase
from sim.protocols.scheduling.factors import MAX_CELLS, TWO_CUE_KEYS, validate_factors
lazy from sim.protocols.discrimination.protocol import Discrimination


def validate_design(protocol: Discrimination) -> None:
    """Raise `InputError` if `protocol` cannot be run."""
    _validate_factors(protocol)
    if protocol.is_adaptive:
        _validate_adaptive_method(protocol)
    if protocol.design == "between":
        has_phase_conditions = any(phase.conditions or phase.training for phase in protocol.phases)
        if protocol.groups or has_phase_conditions:
            raise InputError(
                "`design: between` creates a group per condition, so it allows no `groups`, and no "
                "`conditions` or `training` in a phase"
            )
    for cell, condition in protocol.cells:
        _validate_condition(protocol, f"conditions.{cell.name}", condition)
    for phase in protocol.phases:
        _validate_phase(protocol, phase)


def _validate_factors(protocol: Discrimination) -> None:
    """Validate the factors' names and levels, and the number of cells."""
    validate_factors(protocol.factors, ("condition",))
    for name, levels in protocol.factors.items():
        if isinstance(levels, list) and name not in TWO_CUE_KEYS:
            raise InputError(
                f"factors.{name}: only `conflict` and `asynchrony_s` can be lists; give each level "
                "the keys that it changes, as in {sharp: {}, blurred: {noise: {size: 2}}}"
            )
    if len(protocol.cells) > MAX_CELLS:
        raise InputError(f"factors: {len(protocol.cells):,} cells exceed the limit of {MAX_CELLS:,}")


def _validate_adaptive_method(protocol: Discrimination) -> None:
    """Validate `staircase` and `quest` against the other keys."""
    if protocol.staircase and protocol.quest:
        raise InputError("set `staircase` or `quest`, not both")
    if protocol.catch:
        raise InputError("`catch` trials require constant stimuli, not `staircase` or `quest`")
    if not protocol.quest:
        return
    conditions = protocol.list_cell_conditions()
    max_level_count = max(len(protocol.get_levels(condition)) for condition in conditions)
    protocol.quest.validate_design(protocol.task, max_level_count)
    has_conflict = any(condition.conflict for condition in conditions)
    if has_conflict and protocol.task == "2ifc" and not protocol.quest.pse_within:
        raise InputError("a `conflict` shifts the PSE: set quest.pse_within to the largest possible shift")


def _validate_condition(protocol: Discrimination, key_path: str, condition: Condition) -> None:
    """Validate the cues, noise and levels of one cell's `condition`."""
    presented_cues = condition.cues or list(protocol.cues)
    protocol.validate_cue_names(key_path, presented_cues, (*condition.noise, *condition.direction))
    if len(presented_cues) > MAX_SIMULTANEOUS_CUES:
        raise InputError(f"{key_path}: list the `cues` that it presents, at most {MAX_SIMULTANEOUS_CUES}")
    if len(set(presented_cues)) == 1 and (condition.conflict or condition.asynchrony_s):
        raise InputError(f"{key_path}: conflict and asynchrony need two cues")
    if min(condition.noise.values(), default=0) < 0:
        raise InputError(f"{key_path}.noise: an SD cannot be negative")
    if not protocol.staircase and len(set(protocol.get_levels(condition))) < 2:
        raise InputError(f"{key_path} needs at least two `levels`, in the condition or in the protocol")


def _validate_phase(protocol: Discrimination, phase: DiscriminationPhase) -> None:
    """Validate the blocks, conditions and training of `phase`."""
    if phase.blocks > 1 and protocol.is_adaptive:
        raise InputError(
            f"phase {phase.name}: `blocks` require constant stimuli; use several phases for adaptive tracks"
        )
    tested_names = protocol.list_tested_conditions(phase)
    if len(set(tested_names)) < len(tested_names):
        raise InputError(f"phase {phase.name} names a condition twice")
    referenced_names = [*tested_names, phase.training.condition] if phase.training else tested_names
    if not referenced_names:
        raise InputError(f"phase {phase.name} has neither conditions nor training")
    for name in referenced_names:
        if name not in protocol.conditions:
            hint = suggest_name(name, protocol.conditions)
            raise InputError(f"phase {phase.name}: no condition {name!r}; {hint}")
    if phase.training and len(protocol.list_cell_indices([phase.training.condition])) > 1:
        raise InputError(f"phase {phase.name}: training needs a condition that crosses no factor (`by: []`)")
