"""The base class of the protocols that are declared in YAML as cues, conditions, factors and phases."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, override

from pydantic import model_validator

from sim.core.errors import InputError, suggest_name
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.protocol import LockStep
from sim.protocols.scheduling.design import MAX_TRIALS, CueDesign, Phase
from sim.protocols.scheduling.factors import FactorLevels


class FactorialProtocol[PhaseT: Phase](LockStep):
    """A protocol that runs phases of blocks, whose trials are conditions crossed with factors.

    A subclass declares the fields `cues`, `factors`, `phases` and `repetitions`, in its own order.
    """

    if TYPE_CHECKING:  # at run time, these would shadow the subclass's fields

        @property
        def cues(self) -> Mapping[str, CueDesign]: ...
        @property
        def factors(self) -> Mapping[str, FactorLevels]: ...
        @property
        def phases(self) -> Sequence[PhaseT]: ...
        @property
        def repetitions(self) -> int: ...

    @abstractmethod
    def count_block_trials(self, phase: PhaseT) -> int:
        """Return the number of trials that one participant gets in one block of `phase`."""

    @abstractmethod
    def _present_block(self, lab: Lab, phase: PhaseT, /, **present_options: Any) -> ProtocolProcess:
        """Present one block of `phase`, passing `present_options` to `Lab.present`."""

    @abstractmethod
    def _list_cue_selections(self) -> list[list[str] | None]:
        """Return the `cues` key of each condition or trial type."""

    @abstractmethod
    def _validate_design(self) -> None:
        """Raise `InputError` if the subclass's keys describe a design that cannot be run."""

    @override
    def process(self, lab: Lab) -> ProtocolProcess:
        """Present the blocks of each phase in order, each after its break."""
        for phase in self.phases:
            if phase.new_day:
                yield from lab.next_day()
            for block_number in range(1, phase.blocks + 1):
                yield from lab.rest(phase.break_s if block_number == 1 else phase.block_break_s)
                yield from self._present_block(
                    lab, phase, phase=phase.name, block=block_number, feedback=phase.feedback
                )

    @property
    @override
    def longest_run(self) -> int:
        return max(self.count_block_trials(phase) for phase in self.phases)

    @override
    def list_presented_cue_names(self) -> list[str]:
        """Return the cues that any condition or trial type presents. One that lists no cues presents all."""
        cue_names: list[str] = []
        for cue_selection in self._list_cue_selections():
            cue_names += cue_selection or self.cues
        return list(dict.fromkeys(cue_names))

    @override
    def list_factor_names(self) -> list[str]:
        return list(self.factors)

    def get_repetitions(self, phase: PhaseT) -> int:
        """Return the `repetitions` of `phase`, or else of the protocol."""
        return phase.repetitions or self.repetitions

    def select_cue_names(self, cue_selection: Collection[str] | None) -> tuple[str, ...]:
        """Return the cues in a condition's `cues` key, in the protocol's order. None selects all."""
        return tuple(name for name in self.cues if not cue_selection or name in cue_selection)

    def validate_cue_names(
        self, key_path: str, presented_cues: Collection[str], configured_cues: Iterable[str]
    ) -> None:
        """Require `presented_cues` to be declared, and `configured_cues` to be among them.

        `configured_cues` are those for which a condition has a setting, such as noise. `key_path` is the
        condition's location in the scenario, for the error message.
        """
        for name in (*presented_cues, *configured_cues):
            valid_names = self.cues if name in presented_cues else presented_cues
            if name not in valid_names:
                raise InputError(f"{key_path} has no cue {name!r}; {suggest_name(name, valid_names)}")

    @model_validator(mode="after")
    def _validate_protocol(self) -> Self:
        """Validate the design, and require distinct phase names and at most `MAX_TRIALS` trials."""
        self._validate_design()
        phase_names = [phase.name for phase in self.phases]
        for name in phase_names:
            if phase_names.count(name) > 1:
                raise InputError(f"phases: two are named {name!r}")
        trial_count = sum(phase.blocks * self.count_block_trials(phase) for phase in self.phases)
        if trial_count > MAX_TRIALS:
            raise InputError(f"{trial_count:,} trials per participant exceed the limit of {MAX_TRIALS:,}")
        return self
