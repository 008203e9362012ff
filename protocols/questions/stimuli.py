"""The distinct stimuli of a design, as records and as arrays for the lab."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import nan
from typing import NamedTuple

import numpy as np

from sim.core.arrays import IntArray
from sim.participants.diffusion.parameters import MULTIPLE_CUES_KEY
from sim.participants.interface import Cue, CueTrials
from sim.participants.tasks.questions import Question
from sim.protocols.log import Label
from sim.protocols.questions.design import QuestionsCue, TrialType

CATCH_LABEL = "catch"


class CueStimulus(NamedTuple):
    """What one trial presents."""

    values: dict[str, float]  # by presented cue, in the protocol's order
    levels: dict[str, Label]  # by applicable factor
    noise: Mapping[str, float]  # the SD of the display noise, by cue
    asynchrony_s: float


@dataclass(frozen=True)
class QuestionItem:
    """One question about one stimulus, which is one distinct type of row in the log."""

    question: Question
    stimulus: CueStimulus

    @cached_property
    def cue(self) -> str:
        """The cue that the question is about, or else the first presented cue."""
        return self.question.cue or next(iter(self.stimulus.values))

    @cached_property
    def value(self) -> float:
        """The value of `cue`."""
        return self.stimulus.values[self.cue]

    @cached_property
    def cues_label(self) -> str:
        """The names of the presented cues, which is the level of the factor `shown`."""
        return " and ".join(self.stimulus.values)

    @cached_property
    def is_multi_cue(self) -> bool:
        """Whether the stimulus has several cues."""
        return len(self.stimulus.values) > 1

    @cached_property
    def signal_label(self) -> str:
        """The `modality` of a simple reaction: the only cue that is not 0, `both`, or `catch` if none."""
        signal_cues = [cue for cue, value in self.stimulus.values.items() if value]
        if len(signal_cues) > 1:
            return MULTIPLE_CUES_KEY
        return signal_cues[0] if signal_cues else CATCH_LABEL

    @cached_property
    def disparity(self) -> float:
        """The mean of the other cues' values minus `value`."""
        other_values = [value for cue, value in self.stimulus.values.items() if cue != self.cue]
        disparity = sum(other_value - self.value for other_value in other_values) / max(len(other_values), 1)
        # A disparity below 1e-9 of the values' range is floating-point error.
        return _round_difference(disparity) if abs(disparity) > 1e-9 * self.value_range else 0.0

    @cached_property
    def value_range(self) -> float:
        """The largest of the cues' values minus the smallest."""
        return _round_difference(max(self.stimulus.values.values()) - min(self.stimulus.values.values()))


def _round_difference(difference: float) -> float:
    """Round to nine significant digits, so that 0.3 - 0.1 and 0.2 are one level, and turn -0.0 into 0.0."""
    return float(f"{difference:.9g}") + 0.0


def iterate_cue_values(trial_type: TrialType, cues: Mapping[str, QuestionsCue]) -> Iterator[dict[str, float]]:
    """Yield the values, by cue, of each stimulus of a `trial_type` that presents `cues`.

    Without `trial_type.disparity`, the cues' values are crossed. With it, each value of the first cue is a
    centre: that cue lies half of the disparity below it, and the others half above.
    """
    value_lists = [trial_type.values.get(name, cue.values) for name, cue in cues.items()]
    if trial_type.disparity is None:
        for values in product(*value_lists):
            yield dict(zip(cues, values, strict=True))
        return
    first_name = next(iter(cues))
    for centre, disparity in product(value_lists[0], trial_type.disparity):
        yield {name: centre + disparity * (-0.5 if name == first_name else 0.5) for name in cues}


class StimulusArrays:
    """Stimuli as arrays, from which runs of trials are built.

    `quality_factors` has, for each of `cues`, the factor whose levels are its display qualities, or None.
    """

    def __init__(
        self, stimuli: Sequence[CueStimulus], cues: tuple[Cue, ...], quality_factors: Mapping[str, str | None]
    ) -> None:
        """Tabulate the values, display noise, qualities and asynchrony of `stimuli`.

        `quality_factors` maps each cue's name to the factor whose levels are its display qualities, or to
        None. An absent cue has the value NaN, and a cue without a quality has the quality index -1.
        """
        self._cues = cues
        self._values = np.empty((len(stimuli), 1, len(cues)))  # [stimulus, interval, cue]
        self._noise = np.empty((len(stimuli), len(cues)))
        self._quality_indices = np.empty((len(stimuli), len(cues)), np.int64)
        self._asynchrony_s = np.array([stimulus.asynchrony_s for stimulus in stimuli], float)
        for cue_index, cue in enumerate(cues):
            self._values[:, 0, cue_index] = [stimulus.values.get(cue.name, nan) for stimulus in stimuli]
            self._noise[:, cue_index] = [stimulus.noise.get(cue.name, 0) for stimulus in stimuli]
            index_by_quality = {quality: index for index, quality in enumerate(cue.qualities)}
            quality_factor = quality_factors[cue.name] or ""
            qualities = [str(stimulus.levels.get(quality_factor)) for stimulus in stimuli]
            self._quality_indices[:, cue_index] = [index_by_quality.get(quality, -1) for quality in qualities]

    def build_trials(self, stimulus_indices: IntArray, questions: tuple[Question, ...]) -> CueTrials:
        """Return one trial for each of `stimulus_indices`, with `questions` as the tasks."""
        has_qualities = any(cue.qualities for cue in self._cues)
        return CueTrials(
            choices=min(question.choices for question in questions),
            cues=self._cues,
            tasks=questions,
            values=self._values.take(stimulus_indices, 0),
            noise=self._noise.take(stimulus_indices, 0),
            asynchrony_s=self._asynchrony_s.take(stimulus_indices),
            quality=self._quality_indices.take(stimulus_indices, 0) if has_qualities else None,
        )
