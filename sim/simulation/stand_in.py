"""A virtual participant who answers one trial at a time, in place of a human in a lab's own script."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from sim.core.errors import InputError, suggest_name, validate_index
from sim.participants.interface import CueTrials, Modality, ObjectTrials, Outcome, Responses, Trials
from sim.protocols.capabilities import SupportsSingleTrials
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.simulation.participants import ParticipantId, create_participant, get_group_protocol
lazy from sim.participants.shapes.shape import Shape
lazy from sim.protocols.log import Label


class StandInAnswer(NamedTuple):
    """The answer to one question, coded as in trials.csv.

    Attributes
    ----------
    response : float
        The chosen option or the reported value.
    rt_s : float or None
        The response time in seconds, or None if the question is not timed.
    confidence : float or None
        The confidence rating, or None if none is requested.
    """

    response: float
    rt_s: float | None
    confidence: float | None


class StandIn:
    """One participant of a scenario's first group, who answers one trial at a time.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    place : int, default 0
        The participant's index in the group, from 0. `run` has the same participant at that index.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"participant.lapse": 0}``.
    trial_s : float, default 4
        The seconds that pass with each trial, for fatigue and forgetting.

    Attributes
    ----------
    traits : dict of str to float
        The participant's parameters.

    Examples
    --------
    >>> import sim
    >>> participant = sim.StandIn("staircase", set={"participant.lapse": 0})
    >>> participant.judge({"size": [0, 50]})
    1
    """

    def __init__(
        self,
        scenario: ScenarioSource,
        place: int = 0,
        *,
        seed: int | None = None,
        set: Overrides | None = None,
        trial_s: float = 4.0,
    ) -> None:
        """Create the first group's participant with the index `place`. A trial lasts `trial_s` seconds."""
        validate_index("place", place)
        if not _is_duration(trial_s) or trial_s == 0:
            raise InputError(f"`trial_s` must be a finite number above 0, not {trial_s!r}")
        scenario = load(scenario, seed=seed, set=set)
        participant_id = ParticipantId(participant_index=place)
        self.participant, self.traits = create_participant(scenario, participant_id)
        self._protocol = get_group_protocol(scenario, participant_id)
        self._cues = self._protocol.get_cues()
        self._cue_names = [cue.name for cue in self._cues]
        self._trial_duration_s = trial_s
        self._elapsed_s = 0.0

    def judge(
        self,
        cues: Mapping[str, Sequence[float]],
        *,
        noise: Mapping[str, float] | None = None,
        asynchrony_s: float = 0.0,
        feedback: bool = False,
    ) -> int:
        """Choose the greater of two intervals, or the odd one of three.

        Parameters
        ----------
        cues : dict of str to sequence of float
            For each presented cue, its value in each interval, measured from the standard.
        noise : dict of str to float, optional
            The external noise of each cue, as under a condition's `noise`. The default is 0.
        asynchrony_s : float, default 0
            The delay between the cues, in seconds.
        feedback : bool, default False
            Whether a call of `feedback` will follow.

        Returns
        -------
        int
            The index of the chosen interval, from 0.

        Examples
        --------
        >>> import sim
        >>> participant = sim.StandIn("staircase", set={"participant.lapse": 0})
        >>> participant.judge({"size": [50, 0]}, noise={"size": 2})
        0
        """
        noise = noise or {}
        if not self._cue_names:
            raise InputError("the scenario's protocol names no cues; use one of `kind: discrimination`")
        has_interval_values = isinstance(cues, Mapping) and all(map(_is_number_sequence, cues.values()))
        if not (has_interval_values and isinstance(noise, Mapping)):
            raise InputError(
                "`cues` must map each cue to a value per interval, as in "
                f"judge({{{self._cue_names[0]!r}: [0, 2]}}), and `noise` must map each cue to a number"
            )
        self._validate_cue_names([*cues, *noise])
        interval_counts = {len(interval_values) for interval_values in cues.values()}
        if len(interval_counts) != 1:
            raise InputError("`cues` must have one or more cues, each with a value for every interval")

        absent_values = [np.nan] * interval_counts.pop()
        values_by_cue = [cues.get(name, absent_values) for name in self._cue_names]
        stimulus_values = np.transpose(values_by_cue)[None]  # [trial, interval, cue]
        noise_levels = [noise.get(name, 0) for name in self._cue_names]
        trial = CueTrials.of(self._cues, stimulus_values, noise_levels, asynchrony_s)
        return int(self._present_trial(trial, feedback).response[0])

    def answer(self, question: str, cues: Mapping[str, float], /, **levels: Label) -> StandInAnswer:
        """Answer one question about one stimulus.

        Parameters
        ----------
        question : str
            The question, written as under the protocol's `ask`.
        cues : dict of str to float
            The value of each presented cue.
        **levels
            The level of each factor that affects the stimulus.

        Returns
        -------
        StandInAnswer
            The `response`, `rt_s` and `confidence`.

        Examples
        --------
        >>> import sim
        >>> sim.StandIn("detection").answer("detect", {"present": 9}, condition="alone").response
        1.0
        """
        answers = self.answers([question], cues, **levels)
        if len(answers) > 1:
            raise InputError(f"`question` must say which cue is meant, as in '{question} {next(iter(cues))}'")
        return answers[0]

    def answers(
        self, questions: Sequence[str], cues: Mapping[str, float], /, **levels: Label
    ) -> list[StandInAnswer]:
        """Answer several questions about one presentation of a stimulus.

        Parameters
        ----------
        questions : list of str
            The questions, written as under the protocol's `ask`.
        cues : dict of str to float
            The value of each presented cue.
        **levels
            The level of each factor that affects the stimulus.

        Returns
        -------
        list of StandInAnswer
            The answers, in order. All are based on the same sensory measurements.

        Examples
        --------
        >>> import sim
        >>> participant = sim.StandIn("ventriloquism")
        >>> cues = {"visual": 10, "auditory": 0}
        >>> len(participant.answers(["localise auditory", "unity"], cues, reliability="low"))
        2
        """
        if isinstance(questions, str) or not questions:
            raise InputError(f"`questions` must be a list of questions, not {questions!r}")
        if not (isinstance(cues, Mapping) and all(map(_is_finite_scalar, cues.values()))):
            raise InputError("`cues` must have a number for each cue that is presented, as in {'sound': 5}")
        self._validate_cue_names(cues)
        if not isinstance(self._protocol, SupportsSingleTrials):
            raise InputError("the scenario's protocol asks no questions; use one of `kind: questions`")
        trial = self._protocol.build_single_trial(questions, cues, levels)
        responses = self._present_trial(trial, feedback=False)

        missing_column = np.full(len(trial.tasks), np.nan)
        # The fields of `responses` are the response, time and confidence. The last two may be None.
        columns = [missing_column if column is None else column for column in responses]
        return [
            StandInAnswer(response, _convert_nan_to_none(rt_s), _convert_nan_to_none(confidence))
            for response, rt_s, confidence in np.transpose(columns).tolist()
        ]

    def categorize(
        self, shape: Shape, categories: int, modality: Modality, exposure_s: float, *, feedback: bool = False
    ) -> int:
        """Assign an object to a category.

        Parameters
        ----------
        shape : Shape
            The object, such as one of ``sim.stimuli(scenario).shapes``.
        categories : int
            The number of categories.
        modality : {"visual", "haptic"}
            The sense with which the object is explored.
        exposure_s : float
            The duration of the exploration, in seconds.
        feedback : bool, default False
            Whether a call of `feedback` will follow.

        Returns
        -------
        int
            The index of the chosen category, from 0.

        Examples
        --------
        >>> import sim
        >>> shape = sim.stimuli("v_h").shapes[0]  # doctest: +SKIP
        >>> category = sim.StandIn("v_h").categorize(shape, 4, "visual", 8)  # doctest: +SKIP
        """
        trial = ObjectTrials(choices=categories, objects=[shape], modality=modality, exposure_s=exposure_s)
        return int(self._present_trial(trial, feedback).response[0])

    def feedback(self, correct: bool, label: int | None = None) -> None:
        """Give feedback on the last answer, which should have been requested with ``feedback=True``.

        Parameters
        ----------
        correct : bool
            Whether the answer was correct.
        label : int, optional
            The index of the correct answer, if the participant is told it.

        Examples
        --------
        >>> import sim
        >>> participant = sim.StandIn("staircase")
        >>> interval = participant.judge({"size": [0, 2]}, feedback=True)
        >>> participant.feedback(interval == 1)
        """
        labels = None if label is None else np.array([label])
        self.participant.feedback(Outcome(np.array([bool(correct)]), labels))

    def rest(self, seconds: float) -> None:
        """Let time pass without a trial, for fatigue and forgetting.

        Parameters
        ----------
        seconds : float
            The duration of the break.

        Examples
        --------
        >>> import sim
        >>> sim.StandIn("staircase").rest(300)
        """
        if not _is_duration(seconds):
            raise InputError(f"`seconds` must be a finite number of at least 0, not {seconds!r}")
        self._elapsed_s += seconds

    def _validate_cue_names(self, names: Iterable[str]) -> None:
        """Raise an `InputError` if one of `names` is not a cue of the protocol."""
        for name in names:
            if name not in self._cue_names:
                raise InputError(f"the scenario has no cue {name!r}; {suggest_name(name, self._cue_names)}")

    def _present_trial(self, trial: Trials, feedback: bool) -> Responses:
        """Return the participant's responses to `trial` at the current time, and advance the clock."""
        trial.onset_s = np.array([self._elapsed_s])
        trial.feedback = feedback
        self._elapsed_s += self._trial_duration_s
        return Responses.from_array_like(self.participant.respond(trial))


def _is_duration(value: object) -> bool:
    """Return whether `value` is a finite, non-negative real number, and not a Boolean."""
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


def _is_number_sequence(values: Sequence[float]) -> bool:
    """Return whether `values` can be converted to a one-dimensional array of floats."""
    try:
        return np.asarray(values, float).ndim == 1
    except TypeError, ValueError:
        return False


def _is_finite_scalar(value: float) -> bool:
    """Return whether `value` is a single finite number."""
    return np.ndim(value) == 0 and bool(np.isfinite(value))


def _convert_nan_to_none(value: float) -> float | None:
    """Return None for NaN, and any other `value` unchanged."""
    return None if np.isnan(value) else value
