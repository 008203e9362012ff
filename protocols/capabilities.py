"""Optional interfaces of a protocol, which commands detect with `isinstance`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy from sim.core.arrays import IntArray
lazy from sim.core.settings import Settings
lazy from sim.participants.interface import CueTrials, Responses
lazy from sim.participants.population import Population
lazy from sim.participants.tasks import Task
lazy from sim.protocols.lab import Lab, ProtocolProcess
lazy from sim.protocols.log import Label, Log
lazy from sim.protocols.protocol import Protocol
lazy from sim.protocols.psychometric import PsychometricModel
lazy from sim.protocols.scheduling.factors import DesignCell
lazy from sim.protocols.stimuli import Stimuli


class SupportsIntervalComparison(ABC):
    """A protocol of 2IFC or oddity trials, in which a comparison varies along one curve per condition."""

    @abstractmethod
    def get_task_name(self) -> str:
        """Return `2ifc` or `oddity`."""

    @abstractmethod
    def get_interval_order(self) -> str:
        """Return the order of the standard and the comparison: `random` or `standard_first`."""

    @abstractmethod
    def list_cell_conditions(self) -> Sequence[Settings]:
        """Return the stimulus settings of each psychometric curve of the design."""

    @abstractmethod
    def get_psychometric_model(self) -> PsychometricModel | None:
        """Return the model of the counts and exact hit rates for `fit`, or None if they are unknown."""


class SupportsTrialLikelihood(ABC):
    """A protocol whose logged trials can be presented to an observer model, to compute their likelihood."""

    @abstractmethod
    def extract_question_trials(self, log: Log) -> Iterable[tuple[Task, CueTrials, Responses]]:
        """Return each question with one participant's trials of it and their responses."""

    @abstractmethod
    def list_design_cells(self) -> list[DesignCell]:
        """Return each trial type at each combination of the levels of the factors that it crosses."""

    @abstractmethod
    def list_display_noise_sds(self, cue_name: str) -> list[float]:
        """Return the SD of the display noise of a cue in each design cell that presents it."""


class SupportsReplay(ABC):
    """A protocol that can present recorded trials to simulated participants."""

    @abstractmethod
    def can_replay_trials(self, log: Log) -> bool:
        """Return whether `log` has all stimuli of its trials, and none depends on an earlier response."""

    @abstractmethod
    def replay_trials(
        self, lab: Lab, log: Log, row_indices: IntArray, participant_indices: IntArray, **present_options: Any
    ) -> ProtocolProcess:
        """Present each of `row_indices` of `log` to its entry in the ascending `participant_indices`.

        `present_options` go to `Lab.present`.
        """


class SupportsResponseDeadline(ABC):
    """A protocol whose responses can be timed."""

    @abstractmethod
    def get_deadline_s(self) -> float | None:
        """Return the response deadline in seconds, or None if responses are not timed."""

    @abstractmethod
    def is_simple_reaction(self) -> bool:
        """Return whether the trials ask for a simple reaction, which has a time but no choice."""


class SupportsSingleTrials(ABC):
    """A protocol that builds a trial outside its schedule, for `StandIn`."""

    @abstractmethod
    def build_single_trial(
        self, ask: Sequence[str], values: Mapping[str, float], levels: Mapping[str, Label]
    ) -> CueTrials:
        """Return one trial with the questions in `ask`, the cues' `values` and the factors' `levels`."""


class SupportsObjectStimuli(ABC):
    """A protocol that presents 3-D objects."""

    @abstractmethod
    def get_stimuli(self) -> Stimuli:
        """Return the settings that define the objects."""

    @abstractmethod
    def compute_separability(self, population: Population) -> list[dict[str, str | float]]:
        """Return the rows of `describe`'s table of how well `population` can separate the categories."""


def has_response_deadline(protocol: Protocol) -> bool:
    """Return whether the responses in `protocol` are timed."""
    return isinstance(protocol, SupportsResponseDeadline) and protocol.get_deadline_s() is not None
