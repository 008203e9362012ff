"""The interface between the lab and a participant: trials, responses and feedback.

Correct responses, condition labels and object names stay in the lab.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self, override

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
lazy from sim.participants.shapes.shape import Shape
lazy from sim.participants.tasks import Task
lazy from sim.participants.tasks.intervals import COMPARISONS

Modality = Literal["visual", "haptic", "both"]
# Unlike a dataclass field's annotation, an alias does not trigger the lazy import.
type ShapeList = list[Shape]
type TaskTuple = tuple[Task, ...]

NOISE_SD = "noise_sd"  # the pseudo-unit of cues in different units: each is sensed in SDs of its noise
SECONDS_PER_DAY = 86_400.0
MAX_SIMULTANEOUS_CUES = 6  # causal inference evaluates every partition of the cues, and 6 have 203


def get_sensed_unit(cues: Iterable[Cue]) -> str:
    """Return the unit that all `cues` have, or else `NOISE_SD`. A cue without a unit has a distinct one."""
    units = {cue.unit or cue.name for cue in cues}
    return units.pop() if len(units) == 1 else NOISE_SD


def find_participant_offsets(participant_indices: IntArray, participant_count: int) -> IntArray:
    """Return the index of each participant's first trial, followed by the number of trials.

    `participant_indices` [trial] must be sorted.
    """
    return participant_indices.searchsorted(np.arange(participant_count + 1))


@dataclass(kw_only=True)
class Trials:
    """A run of consecutive trials. Every array or list in it has one entry per trial.

    The lab sets `onset_s`, `feedback` and `person` when it presents the run. A slice gives a shorter run.

    Parameters
    ----------
    choices : int
        The number of response alternatives, or 0 if the response is continuous.
    onset_s : ndarray [trial]
        The time of each trial on the lab's clock, in seconds.
    feedback : bool
        Whether the participant is told the outcome of each trial.
    person : ndarray [trial]
        The index of each trial's participant, in ascending order, where several run in lock-step.
    """

    choices: int
    onset_s: FloatArray = field(default_factory=lambda: np.empty(0))
    feedback: bool = False
    person: IntArray = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.onset_s)

    @property
    def size(self) -> int:
        """The number of trials, which unlike `len` is also valid before the lab has set `onset_s`."""
        return max(map(len, self._get_trial_fields().values()), default=0)

    def __getitem__(self, trial_slice: slice | IntArray) -> Self:
        sliced_trials = copy(self)
        for name, values in self._get_trial_fields().items():
            setattr(sliced_trials, name, values[trial_slice])
        return sliced_trials

    def _get_trial_fields(self) -> dict[str, Any]:
        """Return the fields that have one entry per trial, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, (np.ndarray, list))}

    @property
    def response_labels(self) -> Sequence[int] | None:
        """The log's labels for the responses 0, 1, ...; None if responses are logged unchanged."""
        # `choices` is the number of response alternatives.
        return range(1, self.choices + 1)

    def compute_wait_s(self, rt_s: FloatArray) -> FloatArray:
        """Return how long the lab waits for each response. A NaN in `rt_s` is a missed response."""
        return np.nan_to_num(rt_s)

    def expand_to_responses(self, values: NDArray[Any]) -> NDArray[Any]:
        """Convert `values` [trial] to [response], repeating each for every question of its trial."""
        return values

    def describe_invalid_responses(self, responses: NDArray[Any]) -> str:
        """Return a message about the first of `responses` that is out of range, or "" if all are valid."""
        # `choices` is the number of response alternatives.
        invalid_responses = responses[~np.isin(responses, range(self.choices))]
        if not len(invalid_responses):
            return ""
        return _format_range_error(invalid_responses[0], describe_choice_scale(self.choices))


@dataclass(kw_only=True)
class ObjectTrials(Trials):
    """Trials that ask which of `choices` categories each object belongs to.

    Parameters
    ----------
    choices, onset_s, feedback, person
        As in `Trials`.
    objects : list of Shape
        The object of each trial.
    modality : {"visual", "haptic", "both"}
        The sense through which the objects are presented.
    exposure_s : float
        The duration of each presentation, in seconds.

    Examples
    --------
    >>> import sim
    >>> from sim.participants import ObjectTrials
    >>> shapes = list(sim.stimuli("v_h").shapes[:2])  # doctest: +SKIP
    >>> ObjectTrials(choices=4, objects=shapes, modality="visual", exposure_s=8).size  # doctest: +SKIP
    2
    """

    objects: ShapeList
    modality: Modality
    exposure_s: float


class Cue(NamedTuple):
    """A property of the stimulus that one sense measures.

    Parameters
    ----------
    name : str
        The key under `participant.cues` that has its noise.
    modality : str
        The sense. The noise of "visual" and "haptic" cues is divided by that sense's acuity.
    unit : str, optional
        Cues with the same unit measure one quantity. Cues without a unit have no common scale.
    qualities : tuple of str, optional
        The qualities of its display, such as "high" and "low". Each has a separate noise level.
    is_lag : bool, optional
        Whether its value is the time between two signals.

    Examples
    --------
    >>> from sim.participants import Cue
    >>> Cue("felt", "haptic", "mm").unit
    'mm'
    """

    name: str
    modality: str
    unit: str = ""
    qualities: tuple[str, ...] = ()
    is_lag: bool = False


@dataclass(kw_only=True)
class CueTrials(Trials):
    """Trials whose stimuli consist of cues, in one interval or several. Create them with `CueTrials.of`.

    Parameters
    ----------
    choices, onset_s, feedback, person
        As in `Trials`.
    cues : tuple of Cue
        Every cue that any of the trials presents.
    tasks : tuple of Task
        Every task that any of the trials asks, each with its `name`.
    values : ndarray [trial, interval, cue]
        The stimulus values relative to the standard; NaN where a cue is absent.
    noise : ndarray [trial, cue]
        The SD of the noise that the display adds, which the observer knows.
    asynchrony_s : ndarray [trial]
        The time between the cues, in seconds.
    quality : ndarray [trial, cue], optional
        An index into the cue's `qualities`, or -1 for none.
    asked : ndarray [trial, task], optional
        Whether each trial asks each task. None if there is one task.

    Examples
    --------
    >>> from sim.participants import Cue, CueTrials
    >>> trials = CueTrials.of([Cue("size", "visual")], [[[0], [3]], [[3], [0]]])
    >>> trials.values[:, :, 0].argmax(axis=1).tolist()
    [1, 0]
    """

    cues: tuple[Cue, ...]
    tasks: TaskTuple
    values: FloatArray
    noise: FloatArray
    asynchrony_s: FloatArray
    quality: IntArray | None = None
    asked: BoolArray | None = None

    @classmethod
    def of(
        cls,
        cues: Sequence[Cue],
        values: ArrayLike,
        noise: ArrayLike = 0,
        asynchrony_s: ArrayLike = 0,
        task: Task | None = None,
    ) -> Self:
        """Create validated trials of one task from array-likes.

        Parameters
        ----------
        cues : sequence of Cue
            The cues, in the order of the last axis of `values`.
        values : array_like [trial, interval, cue]
            The stimulus values relative to the standard; NaN where a cue is absent.
        noise : array_like, optional
            The SD of the noise that the display adds. It is broadcast to [trial, cue].
        asynchrony_s : array_like, optional
            The time between the cues, in seconds. It is broadcast to [trial].
        task : Task, optional
            By default, 2IFC for two intervals and oddity for three.

        Returns
        -------
        CueTrials
            Trials for `Lab.present`, which sets their onsets.

        Raises
        ------
        InputError
            If the shape of `values` does not match `cues` and `task`, if a trial's cues differ between its
            intervals, or if `noise` or `asynchrony_s` is not finite or cannot be broadcast.

        Examples
        --------
        >>> import numpy as np
        >>> from sim.participants import Cue, CueTrials
        >>> trials = CueTrials.of([Cue("size", "visual")], np.zeros((10, 3, 1)), noise=0.5)
        >>> trials.tasks[0].name, trials.choices, trials.noise.shape
        ('oddity', 3, (10, 1))
        """
        try:
            stimulus_values = np.array(values, float, order="C")
        except ValueError as error:
            raise InputError(f"values must be an array of numbers [trial, interval, cue]: {error}") from None
        task = _select_task(task, stimulus_values.shape, len(cues))
        is_presented = np.isfinite(stimulus_values)
        _validate_presented_cues(is_presented)
        if not (np.isfinite(noise).all() and np.isfinite(asynchrony_s).all()):
            raise InputError("noise and asynchrony_s must be finite")
        trial_count = len(stimulus_values)
        return cls(
            choices=task.choices,
            cues=tuple(cues),
            tasks=(task,),
            values=np.where(is_presented, stimulus_values, np.nan),
            noise=_broadcast_argument("noise", noise, (trial_count, len(cues))),
            asynchrony_s=_broadcast_argument("asynchrony_s", asynchrony_s, (trial_count,)),
        )

    @property
    @override
    def response_labels(self) -> Sequence[int] | None:
        """The interval numbers, from 1; None with one interval, whose responses are logged unchanged."""
        interval_count = self.values.shape[1]
        return super().response_labels if interval_count > 1 else None

    @property
    def response_indices(self) -> IntArray:
        """The flat index of each response in an array [trial, task].

        `asked` [trial, task] is whether each trial asks each task, or None if there is one task.
        """
        return np.arange(len(self.values)) if self.asked is None else np.flatnonzero(self.asked)

    @property
    def response_task_indices(self) -> IntArray:
        """The index in `tasks` of each response's task."""
        return self.response_indices % len(self.tasks)

    @override
    def compute_wait_s(self, rt_s: FloatArray) -> FloatArray:
        """Return `rt_s`, with the longest deadline of the tasks for each missed response (NaN)."""
        return np.nan_to_num(rt_s, nan=max(task.get_deadline_s() for task in self.tasks))

    @override
    def expand_to_responses(self, values: NDArray[Any]) -> NDArray[Any]:
        """Convert `values` [trial] to [response], repeating each for every task that its trial asks.

        `asked` [trial, task] is whether each trial asks each task, or None if there is one task.
        """
        # `response_indices` are flat indices into [trial, task], so the quotient is the trial.
        return values if self.asked is None else values.take(self.response_indices // len(self.tasks))

    @override
    def describe_invalid_responses(self, responses: NDArray[Any]) -> str:
        """Return a message about one of `responses` that its task does not allow, or "" if all are valid."""
        for task_index, task in enumerate(self.tasks):
            task_responses = responses[self.response_task_indices == task_index]
            invalid_responses = task_responses[~task.allows_responses(task_responses)]
            if len(invalid_responses):
                return _format_range_error(invalid_responses[0], task.scale_description)
        return ""


def _select_task(task: Task | None, values_shape: tuple[int, ...], cue_count: int) -> Task:
    """Return `task`, or else the comparison with the number of intervals in `values_shape`.

    Raise an InputError unless `values_shape` is [trial, interval, cue] for that task and `cue_count`.
    """
    candidates = list(COMPARISONS.values()) if task is None else [task]
    for candidate in candidates:
        if values_shape[1:] == (candidate.intervals, cue_count):
            return candidate
    interval_counts = " or ".join(str(candidate.intervals) for candidate in candidates)
    raise InputError(
        f"values must be [trials, {interval_counts} intervals, {cue_count} cues], not {values_shape}"
    )


def _broadcast_argument(name: str, values: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    """Return a copy of the argument `name` in `shape`, or raise an InputError if it does not broadcast."""
    try:
        return np.full(shape, values, float)
    except ValueError:
        raise InputError(f"{name} has shape {np.shape(values)}, which cannot broadcast to {shape}") from None


def _validate_presented_cues(is_presented: BoolArray) -> None:
    """Require a valid number of cues, constant within a trial, in `is_presented` [trial, interval, cue]."""
    cue_counts = is_presented.sum(axis=2)
    has_valid_counts = ((cue_counts >= 1) & (cue_counts <= MAX_SIMULTANEOUS_CUES)).all()
    if not has_valid_counts or (is_presented != is_presented[:, :1]).any():
        raise InputError(
            f"each trial must show the same 1 to {MAX_SIMULTANEOUS_CUES} cues in all its intervals"
        )


def describe_choice_scale(choice_count: int) -> str:
    """Describe the valid responses to a choice among `choice_count` alternatives, for error messages."""
    return f"whole numbers counted from 0 to {choice_count - 1}"


def _format_range_error(response: object, scale_description: str) -> str:
    """Format the part of an error message that follows the name of the method that returned `response`."""
    return f"answered {response}, which is out of range: answers are {scale_description}"


class Responses(NamedTuple):
    """A participant's responses to a run, ordered by trial and, within a trial, by task.

    Parameters
    ----------
    response : ndarray [response]
        A choice, counted from 0, or a position.
    rt_s : ndarray [response], optional
        The reaction time in seconds; NaN for a missed response.
    confidence : ndarray [response], optional
        A rating, counted from 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sim.participants import Responses
    >>> Responses(np.array([0, 1]), rt_s=np.array([0.41, 0.38])).confidence is None
    True
    """

    response: NDArray[Any]
    rt_s: FloatArray | None = None
    confidence: FloatArray | None = None

    @classmethod
    def from_array_like(cls, responses: Responses | ArrayLike) -> Responses:
        """Convert the return value of `Responder.respond`, which may be an array of choices alone."""
        return responses if isinstance(responses, Responses) else cls(np.asarray(responses))

    @classmethod
    def concatenate_runs(cls, run_responses: Sequence[Responses | ArrayLike]) -> Responses:
        """Concatenate the responses to several runs. A field that is None in the first run stays None."""
        arrays_by_field: Any = zip(*map(cls.from_array_like, run_responses), strict=True)
        return cls._make(None if arrays[0] is None else np.concatenate(arrays) for arrays in arrays_by_field)


class Outcome(NamedTuple):
    """The feedback on the trials that were just answered.

    Parameters
    ----------
    correct : ndarray of bool [response]
        Whether each response was correct.
    label : ndarray of int [response], optional
        The correct responses, if the protocol announces them.

    Examples
    --------
    >>> import numpy as np
    >>> from sim.participants import Outcome
    >>> Outcome(np.array([True, False])).label is None
    True
    """

    correct: BoolArray
    label: IntArray | None = None


class Responder(Protocol):
    """The methods through which the lab interacts with one participant, or with several in lock-step."""

    def respond(self, trials: Trials) -> Responses | IntArray:
        """Return a response to each question. A choice is counted from 0 to `trials.choices - 1`."""

    def feedback(self, outcome: Outcome) -> None:
        """Receive the `outcome` of the last call of `respond`, if the protocol gives feedback."""

    def needs_feedback(self, trials: Trials) -> bool:
        """Return whether each trial's feedback must precede the next trial. If not, the run is not split."""
