"""A population's mean response to one type of stimulus, before and after the correction."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from sim.core.errors import InputError
from sim.core.settings import Settings
from sim.participants.tasks.intervals import COMPARISONS
from sim.participants.tasks.questions import QUESTIONS, Localise

MAX_AXIS_NODES = 200
MAX_FACTOR_SCORE = 3**0.5  # a participant's score is uniform with mean 0 and SD 1

Outcome = Literal["response", "rt_s"]


class DiscrepancyCurve(Settings):
    """The mean `outcome` of one task on one display, on a grid of stimuli.

    A mean response is the proportion of 1s for a question with two answers, of second intervals in 2IFC, and
    of odd intervals in oddity. For `localise`, it is the error.
    """

    group: str = Field(description="The group of participants.")
    task: str = Field(description="The question, `2ifc` or `oddity`.")
    cue: str = Field("", description="The cue that is asked about, if several are shown.")
    shown: dict[str, str] = Field(
        min_length=1, description="The presented cues, each with its quality or ''."
    )
    outcome: Outcome = Field("response", description="What is corrected.")
    levels: list[float] = Field(
        min_length=1,
        max_length=MAX_AXIS_NODES,
        description="The cues' mean value, ascending. With intervals: its difference from the standard.",
    )
    disparities: list[float] = Field(
        [0.0],
        min_length=1,
        max_length=MAX_AXIS_NODES,
        description="The later cues' mean value minus the first cue's, ascending.",
    )
    model: list[list[float]] = Field(description="The model's mean, for each disparity and then each level.")
    corrected: list[list[float]] = Field(description="The mean after the correction, in the same order.")
    spread: list[list[float]] | None = Field(
        None,
        description="Added to `corrected` for each participant, times their random score with an SD of 1.",
    )

    @model_validator(mode="after")
    def _validate_grid(self) -> Self:
        """Require a known task, ascending axes, a mean at each node, and proportions from 0 to 1."""
        if self.task not in QUESTIONS | COMPARISONS:
            raise InputError(f"`task` must be one of {', '.join(QUESTIONS | COMPARISONS)}, not {self.task!r}")
        for name, axis in (("levels", self.levels), ("disparities", self.disparities)):
            if any(first >= second for first, second in pairwise(axis)):
                raise InputError(f"`{name}` must ascend")
        for name, rows in (("model", self.model), ("corrected", self.corrected), ("spread", self.spread)):
            if rows is not None and [len(row) for row in rows] != [len(self.levels)] * len(self.disparities):
                raise InputError(f"`{name}` needs a list for each disparity, with a value for each level")
        if self.is_proportion and not all(
            min(row) > 0 and max(row) < 1 for row in self.model + self.corrected
        ):
            raise InputError("`model` and `corrected` hold proportions, which must lie between 0 and 1")
        return self

    @property
    def is_proportion(self) -> bool:
        """Whether the means are proportions, as opposed to positions or times."""
        return is_proportion(self.task, self.outcome)

    @property
    def shown_text(self) -> str:
        """The presented cues for a table's cell, such as "vestibular, visual (high)"."""
        return ", ".join(f"{cue} ({quality})" if quality else cue for cue, quality in self.shown.items())


def is_proportion(task_name: str, outcome: Outcome) -> bool:
    """Return whether the mean of `outcome` in the task `task_name` is a proportion."""
    return outcome == "response" and task_name != Localise.name
