"""The lab, which presents trials, scores the responses, and holds the clock and the log."""

from collections.abc import Generator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import simpy
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator

from sim.core.arrays import BoolArray, Categorical, FloatArray, IntArray
from sim.core.errors import InputError
from sim.participants.interface import Outcome, Responder, Responses, Trials, find_participant_offsets
from sim.participants.streams import Streams
from sim.protocols.log import Column, Label, Log, Measures, TrialRun

HOUR_MS = 3_600_000
DAY_MS = 86_400_000
_SEQUENCE_TYPES = (np.ndarray, list)
_FEEDBACK_MODES = ("correctness", "label", "none")
_LAB_COLUMNS = frozenset(("participant", "group", "trial", "onset_s", "response", "correct"))


def _normalize_feedback(value: Any) -> Any:
    """Map the spellings of false to `none` and those of true to `correctness`; return others unchanged."""
    lowercase_value = str(value).lower()
    if lowercase_value in ("none", "no", "off", "false"):
        return "none"
    return "correctness" if lowercase_value in ("yes", "on", "true") else value


Feedback = Annotated[Literal["correctness", "label", "none"], BeforeValidator(_normalize_feedback)]
ProtocolProcess = Generator[simpy.Event]


class Lab:
    """The environment that `Protocol.process` gets: it presents trials, logs them and advances the clock.

    It holds one participant, or several in lock-step, each with a separate elapsed time.

    Parameters
    ----------
    participant : Responder
        Responds to the trials of all participants.
    everyone : sequence of Streams
        The random streams of each participant's schedule.
    indices_in_group : sequence of int
        Each participant's index in their group, for counterbalancing.

    Attributes
    ----------
    log : Log
        The trials so far.
    people : ndarray of int
        The indices of the participants who are still present. A `LockStep` protocol may remove some.
    everyone : sequence of Streams
        The random streams, by participant index.

    Examples
    --------
    >>> from sim.participants import Cue, CueTrials, Streams
    >>> from sim.protocols import Lab
    >>> class ChoosesGreater:
    ...     def respond(self, trials):
    ...         return trials.values[:, :, 0].argmax(axis=1)
    >>> def process(lab):
    ...     trials = CueTrials.of([Cue("size", "visual")], [[[0], [1]], [[1], [0]]])
    ...     yield from lab.present(trials, key=[1, 0], trial_s=3, phase="test", modality="visual")
    >>> lab = Lab(ChoosesGreater(), [Streams(1)], [0])
    >>> lab.run_process(process(lab))
    >>> lab.log["correct"].tolist(), lab.log["onset_s"].tolist()
    ([True, True], [0.0, 3.0])
    """

    def __init__(
        self, participant: Responder, everyone: Sequence[Streams], indices_in_group: Sequence[int]
    ) -> None:
        participant_count = len(indices_in_group)
        self.participant = participant
        self.everyone = everyone
        self.indices_in_group = np.array(indices_in_group)
        self.people = np.arange(participant_count)
        self.log = Log(participant_count=participant_count)
        self.probe_measures = Measures()  # from a model's state, not its trials, so humans have none
        self.constant_columns: dict[str, Column] = {}  # added to every run
        self.protocol_variants: Sequence[Any] = ()  # each participant's protocol, if they differ
        self.clock = simpy.Environment()  # in whole milliseconds; it follows the slowest participant
        self._clock_lag_ms = np.zeros(participant_count)  # the clock minus each participant's time
        self._overnight_ms = np.zeros(participant_count)
        self._pending_method_name = ""  # of a call whose generator has not been started

    @property
    def streams(self) -> Streams:
        """The random streams of the schedule, by name, in a protocol that takes one participant at a time."""
        (streams,) = self.everyone
        return streams

    @property
    def index(self) -> int:
        """The participant's index in their group, in a protocol that takes one participant at a time."""
        return int(self.indices_in_group.item())

    @property
    def hours(self) -> FloatArray:
        """Each participant's time in the lab so far, including breaks and excluding nights."""
        return np.asarray((self.clock.now - self._clock_lag_ms - self._overnight_ms) / HOUR_MS)

    def run_process(self, process: ProtocolProcess) -> None:
        """Run the generator that `Protocol.process` returned, to its end."""
        if not isinstance(process, Generator):
            self._validate_no_pending_call()
            raise InputError("`process` must be a generator, with `yield from lab.present(...)` in it")
        try:
            self.clock.run(self.clock.process(process))
        except Exception as error:
            if isinstance(error, RuntimeError):  # SimPy raises it for `yield` in place of `yield from`
                self._validate_no_pending_call()
            # SimPy rebuilds an exception from its arguments, which corrupts it. The original is its cause.
            raise (error.__cause__ or error) from None
        self._validate_no_pending_call()

    def present(
        self,
        trials: Trials,
        *,
        key: ArrayLike | None = None,
        trial_s: float,
        phase: str,
        modality: Column,
        block: int = 1,
        feedback: Feedback = "none",
        answers: Sequence[Label] | None = None,
        **columns: Column,
    ) -> Generator[simpy.Event, None, NDArray[Any]]:
        """Present a run of trials and log the responses. Call it with ``yield from``.

        Parameters
        ----------
        trials : CueTrials or ObjectTrials
            The stimuli.
        key : array_like, optional
            The correct response to each trial, counted from 0.
        trial_s : float
            The duration of a trial in seconds. A reaction time is added to it.
        phase : str
            The label in the column `phase`.
        modality : str or array_like
            The column `modality`.
        block : int, default 1
            The label in the column `block`.
        feedback : {"none", "correctness", "label"}, default "none"
            What the participant is told after each response. Feedback requires `key`.
        answers : sequence, optional
            The labels of the choices in the log. By default 1, 2, ...
        **columns
            More columns of the log, each one label or one value per trial.

        Returns
        -------
        ndarray
            The value of ``yield from``: whether each response matches `key`, or without one the responses.

        Examples
        --------
        >>> from sim.participants import Cue, CueTrials
        >>> def process(self, lab):
        ...     trials = CueTrials.of([Cue("size", "visual")], [[[0], [1]]])
        ...     correct = yield from lab.present(trials, key=[1], trial_s=3, phase="test", modality="visual")
        """
        trial_count = trials.size
        if not trial_count:
            return self._start_delay("present", 0, np.empty(0, bool))
        if feedback not in _FEEDBACK_MODES:
            feedback = _parse_feedback(feedback)
        if len(self.everyone) == 1:
            trials.person = np.zeros(trial_count, np.int64)
        trials.feedback = feedback != "none"
        participant_offsets = find_participant_offsets(trials.person, len(self.everyone))
        # [trial + 1]: the cumulative duration of the trials, each of which lasts at least 1 ms.
        elapsed_ms = np.arange(trial_count + 1.0) * max(1, round(trial_s * 1000))
        trials.onset_s = self._compute_onsets_s(elapsed_ms, participant_offsets)

        # The log has one row per response, and a trial with several questions has several responses.
        participant_indices = trials.expand_to_responses(trials.person)
        response_count = len(participant_indices)
        columns = _copy_sequences(columns)
        _validate_columns(trials, columns, response_count)
        if key is not None:
            key = np.asarray(key)
            _validate_key(key, trials, response_count)
        elif trials.feedback:
            raise InputError(f"feedback={feedback!r} requires a `key` of correct responses")

        responses, rt_s, confidence = self._collect_responses(trials, key, feedback)
        # The waits for timed responses delay all later trials.
        if rt_s is not None:
            trial_indices = trials.expand_to_responses(np.arange(trial_count))
            wait_s = np.bincount(trial_indices, trials.compute_wait_s(rt_s), trial_count)
            elapsed_ms[1:] += np.rint(wait_s * 1000).cumsum()
            trials.onset_s = self._compute_onsets_s(elapsed_ms, participant_offsets)

        response_labels = answers or trials.response_labels
        correct = None if key is None else _score_responses(responses, key)
        run_columns = {
            **self.constant_columns,
            "phase": phase,
            "block": block,
            "onset_s": trials.expand_to_responses(trials.onset_s),
            "modality": modality,
            **columns,
            "response": Categorical(responses, response_labels) if response_labels else responses,
            "correct": correct,
            "rt_s": rt_s,
            "confidence": confidence,
            "feedback": trials.feedback,
        }
        run_columns |= columns  # a protocol's `rt_s` or `confidence` takes precedence
        defined_columns = {name: column for name, column in run_columns.items() if column is not None}
        self.log.runs.append(TrialRun(response_count, defined_columns, participant_indices))
        durations_ms = np.diff(elapsed_ms[participant_offsets])
        return self._start_delay("present", durations_ms, responses if correct is None else correct)

    def rest(self, seconds: float) -> ProtocolProcess:
        """Take a break, which counts as time in the lab. Call it with ``yield from``.

        Parameters
        ----------
        seconds : float
            The duration of the break.

        Returns
        -------
        generator
            The SimPy events of the break.

        Examples
        --------
        >>> def process(self, lab):
        ...     yield from lab.rest(60)
        """
        return self._start_delay("rest", self._broadcast_to_active(round(seconds * 1000)), None)

    def next_day(self) -> ProtocolProcess:
        """Wait until the next day starts, which does not count as time in the lab. Use ``yield from``.

        Returns
        -------
        generator
            The SimPy events of the night.

        Examples
        --------
        >>> def process(self, lab):
        ...     yield from lab.next_day()
        """
        time_of_day_ms = (self.clock.now - self._clock_lag_ms) % DAY_MS
        overnight_ms = self._broadcast_to_active(DAY_MS - time_of_day_ms)
        self._overnight_ms += overnight_ms
        return self._start_delay("next_day", overnight_ms, None)

    def _broadcast_to_active(self, durations_ms: FloatArray | int) -> FloatArray:
        """Return `durations_ms` as an array [participant], with 0 for those who are not in `people`."""
        active_mask = np.zeros(len(self.everyone))
        active_mask[self.people] = 1
        return active_mask * durations_ms

    def _compute_onsets_s(self, elapsed_ms: FloatArray, participant_offsets: IntArray) -> FloatArray:
        """Return each trial's onset [trial], in seconds since its participant started.

        The run holds one participant's trials after another's. `participant_offsets` [participant + 1] are
        the indices of their first trials, and then the trial count. `elapsed_ms` [trial + 1] is the
        cumulative duration of the run's trials, starting at 0.
        """
        # Each participant's current time, minus the duration of the trials before theirs in the run.
        shifts_ms = self.clock.now - self._clock_lag_ms - elapsed_ms[participant_offsets[:-1]]
        trial_counts = participant_offsets[1:] - participant_offsets[:-1]
        return np.asarray((elapsed_ms[:-1] + shifts_ms.repeat(trial_counts)) / 1000)

    def _start_delay[T](
        self, method_name: str, durations_ms: FloatArray | int, result: T
    ) -> Generator[simpy.Event, None, T]:
        """Return a generator that waits for the longest of `durations_ms` and then returns `result`.

        `durations_ms` is [participant] or a scalar. Whoever finishes earlier lags behind the shared clock by
        the difference. `method_name` is the calling method, which an error names if the generator is never
        started.
        """
        self._validate_no_pending_call()
        self._pending_method_name = method_name
        max_duration_ms = int(np.max(durations_ms))
        self._clock_lag_ms += max_duration_ms - durations_ms
        return self._advance_clock(max_duration_ms, result)

    def _advance_clock[T](self, duration_ms: int, result: T) -> Generator[simpy.Event, None, T]:
        """Wait for `duration_ms`, and return `result`."""
        # The generator has started, so the protocol did not omit `yield from`.
        self._pending_method_name = ""
        yield self.clock.timeout(duration_ms)
        return result

    def _validate_no_pending_call(self) -> None:
        """Raise an error if the protocol called a method of the lab without `yield from`."""
        if method_name := self._pending_method_name:
            self._pending_method_name = ""
            raise InputError(
                f"write `yield from lab.{method_name}(...)`: without `yield from`, the clock does not advance"
            )

    def _collect_responses(self, trials: Trials, key: NDArray[Any] | None, feedback: Feedback) -> Responses:
        """Collect the responses and give feedback, one trial at a time if the participant learns from it.

        `key` holds the correct responses, or is None if there are none.
        """
        if key is None or feedback == "none":
            return Responses.from_array_like(self.participant.respond(trials))
        if len(trials) > 1 and self.participant.needs_feedback(trials):
            # The trial of each response: a trial with several questions has several responses.
            trial_indices = trials.expand_to_responses(np.arange(len(trials)))
            correct_responses_by_trial = np.split(key, trial_indices.searchsorted(range(1, len(trials))))
            responses_by_trial = [
                self._collect_responses(trials[index : index + 1], correct_responses, feedback)
                for index, correct_responses in enumerate(correct_responses_by_trial)
            ]
            return Responses.concatenate_runs(responses_by_trial)
        responses = Responses.from_array_like(self.participant.respond(trials))
        announced_labels = key.copy() if feedback == "label" else None
        self.participant.feedback(Outcome(responses.response == key, announced_labels))
        return responses


def _parse_feedback(value: Any) -> Any:
    """Return the feedback mode that `value` spells."""
    mode = _normalize_feedback(value)
    if mode not in _FEEDBACK_MODES:
        raise InputError(f"feedback must be one of {', '.join(_FEEDBACK_MODES)}, not {mode!r}")
    return mode


def _copy_sequences(columns: dict[str, Column]) -> dict[str, Column]:
    """Copy each list or array in `columns` to a new array, since the protocol may modify it later."""
    return {
        name: np.array(column) if isinstance(column, _SEQUENCE_TYPES) else column
        for name, column in columns.items()
    }


def _validate_columns(trials: Trials, columns: dict[str, Column], response_count: int) -> None:
    """Reject a column with a reserved name, and any array in `trials` or `columns` of the wrong length."""
    if not _LAB_COLUMNS.isdisjoint(columns):
        reserved_name = min(_LAB_COLUMNS & set(columns))
        raise InputError(f"the lab logs `{reserved_name}` itself; use another column name")
    for values_by_name, expected_length in ((vars(trials), len(trials)), (columns, response_count)):
        for name, values in values_by_name.items():
            if isinstance(values, _SEQUENCE_TYPES) and len(values) != expected_length:
                raise InputError(f"`{name}` has {len(values)} trials, and the run has {expected_length}")


def _validate_key(correct_responses: NDArray[Any], trials: Trials, response_count: int) -> None:
    """Require one correct response per trial, which for a choice is a zero-based index.

    `correct_responses` is the argument `key` of `Lab.present`.
    """
    if correct_responses.shape != (response_count,):
        raise InputError(f"the run has {response_count} trials, and the key has {correct_responses.size}")
    if trials.response_labels is None:
        return  # the responses are not choices
    # On short arrays, indexing by argmin is faster than min.
    if not (
        correct_responses.dtype.kind in "biu"  # Boolean, signed or unsigned integer
        and correct_responses[correct_responses.argmin()] >= 0
        and correct_responses[correct_responses.argmax()] < trials.choices
    ):
        raise InputError(f"`key` must hold each correct response, counted from 0 to {trials.choices - 1}")


def _score_responses(responses: NDArray[Any], correct_responses: NDArray[Any]) -> NDArray[Any]:
    """Return whether `responses` match `correct_responses`.

    The result is Boolean, unless either array holds floats: then it is 1, 0, or NaN where either is NaN.
    """
    is_correct: BoolArray = responses == correct_responses
    if "f" in (correct_responses.dtype.kind, responses.dtype.kind):
        return np.where(np.isnan(correct_responses + responses), np.nan, is_correct)
    return is_correct
