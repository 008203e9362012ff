"""List a participant's trials by recording the lab, which works for any protocol.

The same participant's experiment is replayed with several sources of responses. A block that is the same in
each replay does not depend on the responses, and can be listed.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, override

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.arrays import Categorical
from sim.participants.interface import CueTrials, Responder, Responses, Trials
from sim.participants.streams import Streams
from sim.protocols.lab import Feedback, Lab, ProtocolProcess
from sim.protocols.log import Column, Log, TrialRun
from sim.protocols.protocol import Protocol
from sim.protocols.trials_table import build_trials_table
from sim.scenario.schema import Scenario
from sim.simulation.failures import SimulationError
from sim.simulation.participants import (
    ParticipantId,
    create_participant,
    get_group_protocol,
    wrap_simulation_errors,
)

CORRECT_RESPONSE_COLUMN = "right_answer"
SCRIPTED_ACCURACIES = (1.0, 0.75, 0.0)  # of the replays that need no model
MAX_MODEL_REPLAYS = 3  # with a virtual participant's responses, if the scripted replays disagree
RESPONSE_DEPENDENT_COLUMNS = ("response", "correct", "rt_s", "confidence", "onset_s")
NON_STIMULUS_FIELDS = ("choices", "onset_s", "feedback", "person")  # of `Trials`


class BlockKey(NamedTuple):
    """Identifies a block of trials. A field is "" if the log has no such column."""

    task: str
    phase: str
    number: Any


class TrialList(NamedTuple):
    """One participant's trials, as far as they can be listed."""

    trials: pd.DataFrame
    omitted_blocks: list[BlockKey]  # their trials depend on the responses
    conditional_blocks: list[BlockKey]  # listed, but whether they are run depends on the responses


BlockRuns = dict[int, TrialRun]
"""A block's runs by their index among all runs, since blocks may be interleaved."""
Replay = dict[BlockKey, BlockRuns]
"""The blocks of one pass through the protocol."""


class _RecordingLab(Lab):
    """A lab that records the stimuli of each run.

    With an `accuracy`, it generates responses with that probability of being correct, and uses no responder.
    """

    def __init__(
        self, scenario: Scenario, participant_id: ParticipantId, responder: Responder, accuracy: float | None
    ) -> None:
        """Create the lab of one participant, which records the trials that it presents.

        With an `accuracy`, responses are correct with that probability. With None, they come from
        `responder`.
        """
        lab_streams = Streams(scenario.seed, participant_id, "lab")
        super().__init__(responder, [lab_streams], [participant_id.participant_index])
        self.recorded_runs: list[TrialRun] = []
        self._protocol = get_group_protocol(scenario, participant_id)
        self._accuracy = accuracy
        self._day_number = 1
        self._pending_break_s = 0.0  # since the last run
        self._response_rng = np.random.default_rng(0)

    @override
    def present(self, trials: Trials, **options: Any) -> Any:
        """Present `trials`, and append each run that this logs to `recorded_runs`.

        A recorded run omits the columns that depend on responses, and adds those that an experiment script
        needs.
        """
        previous_run_count = len(self.log.runs)
        process = super().present(trials, **options)
        for run in self.log.runs[previous_run_count:]:
            columns = {
                name: column for name, column in run.columns.items() if name not in RESPONSE_DEPENDENT_COLUMNS
            }
            for name, column in self._build_script_columns(trials, run.trial_count, options).items():
                columns.setdefault(name, column)
            self.recorded_runs.append(TrialRun(run.trial_count, columns))
            self._pending_break_s = 0.0
        return process

    def _build_script_columns(
        self, trials: Trials, row_count: int, options: dict[str, Any]
    ) -> dict[str, Column]:
        """Return the timing, stimuli and correct responses of `trials`, with one row per response.

        These are the columns that an experiment script needs. `options` are the keyword arguments of
        `Lab.present`, where `key` has the correct responses and `answers` their labels.
        """
        columns: dict[str, Column] = {
            "day": self._day_number,
            "break_s": np.r_[self._pending_break_s, np.zeros(row_count - 1)],
            "trial_s": float(options["trial_s"]),
        }
        task_name = str(self.constant_columns.get("task"))
        task_protocol = self._protocol.get_subprotocols().get(task_name, self._protocol)
        for name, stimuli in _iterate_stimulus_columns(trials, task_protocol):
            is_per_trial = isinstance(stimuli, np.ndarray)
            columns[name] = trials.expand_to_responses(stimuli) if is_per_trial else stimuli
        if isinstance(trials, CueTrials) and trials.asked is not None and row_count > len(trials):
            # A stimulus with several questions has several rows. The column is 1 in the first, and else 0.
            stimulus_indices = trials.expand_to_responses(np.arange(len(trials)))
            columns["new_stimulus"] = np.diff(stimulus_indices, prepend=-1)
        if options.get("key") is not None:
            correct_responses = np.array(options["key"])
            if labels := options.get("answers") or trials.response_labels:
                columns[CORRECT_RESPONSE_COLUMN] = Categorical(correct_responses.astype(np.int64), labels)
            else:
                columns[CORRECT_RESPONSE_COLUMN] = correct_responses
        return columns

    @override
    def rest(self, seconds: float) -> ProtocolProcess:
        """Rest, and add `seconds` to the break that is recorded before the next trial."""
        self._pending_break_s += seconds
        return super().rest(seconds)

    @override
    def next_day(self) -> ProtocolProcess:
        """Start the next day, and discard the break since the last trial."""
        self._day_number += 1
        self._pending_break_s = 0.0
        return super().next_day()

    @override
    def _collect_responses(self, trials: Trials, key: NDArray[Any] | None, feedback: Feedback) -> Responses:
        """Return responses that are correct with probability `_accuracy`, or if that is None the responder's.

        `key` has the correct responses; without it, choice 0 counts as correct. An error is the next choice,
        cyclically.
        """
        if self._accuracy is None:
            return super()._collect_responses(trials, key, feedback)
        response_count = len(trials.expand_to_responses(trials.person))
        if key is None:
            correct_responses = np.zeros(response_count, np.int64)
        else:
            correct_responses = np.nan_to_num(key).astype(np.int64)
        is_error = self._response_rng.random(response_count) >= self._accuracy
        return Responses((correct_responses + is_error) % max(trials.choices, 2))


def _iterate_stimulus_columns(trials: Trials, protocol: Protocol) -> Iterator[tuple[str, Any]]:
    """Yield the name and values of each column that a script needs to present `trials`."""
    if isinstance(trials, CueTrials):
        for cue_index, cue in enumerate(trials.cues):
            # `trials.values` is [trial, interval, cue].
            for interval_number, cue_values in enumerate(trials.values[:, :, cue_index].T, 1):
                yield f"{cue.name}_{interval_number}", protocol.physical(cue, cue_values.copy())
            yield f"{cue.name}_noise", trials.noise[:, cue_index].copy()
        yield "asynchrony_s", trials.asynchrony_s.copy()
        return
    for name, value in vars(trials).items():
        if name in NON_STIMULUS_FIELDS:
            continue
        if isinstance(value, str | int | float):
            yield name, value
        elif isinstance(value, np.ndarray | list) and np.asarray(value[:1]).dtype.kind in "biufU":
            # An array of Booleans, numbers or text gives one column for each of its values per trial.
            columns = np.array(value).reshape(len(trials), -1).T
            for column_number, column in enumerate(columns, 1):
                yield (f"{name}_{column_number}" if len(columns) > 1 else name), column


def build_trial_list(scenario: Scenario, participant_id: ParticipantId, use_model: bool) -> TrialList:
    """Return the trials that `run` would present to `participant_id`, and the blocks that responses affect.

    The protocol is replayed with different responses, and a block is listed if it is the same in all replays
    that have it. A replay with a virtual participant is slow. Without `use_model`, it is made only if the
    scripted replays disagree.
    """
    replays = _collect_replays(scenario, participant_id, use_model)
    longest_replay = max(reversed(replays), key=len)  # in a tie the last, since the models' replays come last
    block_keys = dict.fromkeys(longest_replay)
    for replay in replays:
        block_keys |= dict.fromkeys(replay)

    listed_runs: BlockRuns = {}
    omitted_blocks = []
    conditional_blocks = []
    for block_key in block_keys:
        block_versions = [replay[block_key] for replay in replays if block_key in replay]
        is_invariant = len(block_versions) > 1 and all(
            _is_same_block(block_versions[0], version) for version in block_versions[1:]
        )
        if not (is_invariant and block_key in longest_replay):
            omitted_blocks.append(block_key)
            continue
        listed_runs |= longest_replay[block_key]
        if len(block_versions) < len(replays):
            conditional_blocks.append(block_key)

    log = Log(listed_runs[run_index] for run_index in sorted(listed_runs))
    group_name = scenario.groups[participant_id.group_index]
    trials = build_trials_table([(participant_id.format_name(scenario), group_name, log)])
    return TrialList(_normalize_numbers(trials), omitted_blocks, conditional_blocks)


def _collect_replays(scenario: Scenario, participant_id: ParticipantId, use_model: bool) -> list[Replay]:
    """Replay the protocol with scripted responses, and with virtual participants where needed.

    A replay holds the trials of one pass, by block. Virtual participants are added while the replays disagree
    or are too few. With `use_model`, at least one is.
    """
    replays = []
    for accuracy in SCRIPTED_ACCURACIES:
        with suppress(SimulationError):  # a protocol may fail on such responses
            replays.append(_record_replay(scenario, participant_id, study_index=0, accuracy=accuracy))
    for study_index in range(MAX_MODEL_REPLAYS):
        is_consistent = len(replays) >= len(SCRIPTED_ACCURACIES) and all(
            _is_same_replay(replays[0], replay) for replay in replays
        )
        if not is_consistent or (use_model and study_index == 0):
            replays.append(_record_replay(scenario, participant_id, study_index, accuracy=None))
    return replays


def _record_replay(
    scenario: Scenario, participant_id: ParticipantId, study_index: int, accuracy: float | None
) -> Replay:
    """Run the protocol of `participant_id`, and return its runs by block.

    The responses have the scripted `accuracy`, or if that is None come from the model in study `study_index`.
    """
    with wrap_simulation_errors(scenario, participant_id):
        responder: Any = None
        if accuracy is None:
            model_id = participant_id._replace(study_index=study_index)
            responder, _traits = create_participant(scenario, model_id)
        lab = _RecordingLab(scenario, participant_id, responder, accuracy)
        lab.run_process(get_group_protocol(scenario, participant_id).process(lab))
    replay: Replay = {}
    for run_index, run in enumerate(lab.recorded_runs):
        block_key = BlockKey(*(_get_run_label(run, name) for name in ("task", "phase", "block")))
        replay.setdefault(block_key, {})[run_index] = run
    return replay


def _get_run_label(run: TrialRun, column_name: str) -> Any:
    """Return the first value of a column of `run`, or "" if it has no such column."""
    return run.get_values(column_name)[0].item() if column_name in run.columns else ""


def _is_same_replay(first: Replay, second: Replay) -> bool:
    """Return whether two replays have the same blocks, in the same order.

    A replay holds the trials of one pass through the protocol, by block.
    """
    return list(first) == list(second) and all(
        _is_same_block(first[block_key], second[block_key]) for block_key in first
    )


def _is_same_block(first: BlockRuns, second: BlockRuns) -> bool:
    """Return whether two versions of a block have the same runs."""
    return len(first) == len(second) and all(map(_is_same_run, first.values(), second.values(), strict=True))


def _is_same_run(first: TrialRun, second: TrialRun) -> bool:
    """Return whether two runs have equal columns.

    The day is ignored, since a participant who is excluded from one task starts a battery's next task sooner.
    """
    return first.columns.keys() == second.columns.keys() and all(
        _is_equal(first.get_values(name), second.get_values(name)) for name in first.columns if name != "day"
    )


def _is_equal(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Return whether two arrays of any dtype are equal, counting NaN as equal to NaN."""
    if first.shape != second.shape:
        return False
    is_nan_in_both = (first != first) & (second != second)
    return bool(((first == second) | is_nan_in_both).all())


def _normalize_numbers(trials: pd.DataFrame) -> pd.DataFrame:
    """Round floats to 12 significant digits, and store whole correct responses as integers, in place."""
    for name in trials.select_dtypes(float):
        codes, distinct_values = pd.factorize(trials[name])
        rounded_values = [float(f"{value:.12g}") for value in distinct_values]
        trials[name] = np.array([*rounded_values, np.nan])[codes]  # the code of NaN is -1
    if CORRECT_RESPONSE_COLUMN in trials:
        trials[CORRECT_RESPONSE_COLUMN] = trials[CORRECT_RESPONSE_COLUMN].convert_dtypes()
    return trials
