"""Test whether a user's observer, participant, protocol or test keeps its contract.

Each check returns a description of the likely error, or "" if it passes.
"""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from inspect import signature
from random import Random, random
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import IntArray
from sim.core.plugins import describe_exception
from sim.introspection.dry_run import get_completed_cohort, simulate_dry_run
from sim.participants.interface import Outcome, Responder, Responses, Trials
from sim.participants.streams import Streams
from sim.protocols.log import Log, Measures, TrialRun
from sim.protocols.trials_table import build_trials_table
from sim.scenario.schema import Scenario
from sim.simulation.batch import simulate_batch
from sim.simulation.executors import map_parallel
from sim.simulation.participants import (
    ParticipantId,
    create_participant,
    get_group_protocol,
    run_protocol,
    simulate_participant,
    simulate_participants,
)

CHECKED_PARTICIPANT_COUNT = 3  # of each group, since an error may not change every participant's responses
RANDOMNESS_REMEDY = "draw every random number from {}[name], and keep no state on the class or in the module"
RESPONSE_COLUMNS = frozenset({*Responses._fields, "correct", "onset_s"})  # the others are set by the protocol


def run_contract_checks(scenario: Scenario, worker_count: int | None) -> dict[str, str]:
    """Return each check's error message, or "" if it passes, by the check's name.

    The checks test that a scenario's plug-ins behave as required. After a prerequisite fails, the others are
    skipped.
    """
    participant_ids = []
    for group_index in range(len(scenario.groups)):
        participant_ids += [
            ParticipantId(group_index, study_index=0, participant_index=index)
            for index in range(CHECKED_PARTICIPANT_COUNT)
        ]

    errors_by_check = {}
    for check_name, check in PARTICIPANT_CHECKS.items():
        bound_checks = [partial(check, scenario, participant_id) for participant_id in participant_ids]
        messages = list(map_parallel(partial(run_check, scenario), bound_checks, worker_count))
        errors_by_check[check_name] = next(filter(None, messages), "")
        if errors_by_check[check_name] and check in PREREQUISITE_CHECKS:
            return errors_by_check
    errors_by_check["analysis finds its measures"] = run_check(scenario, partial(_check_analysis, scenario))
    if scenario.requires_trials:
        message = run_check(scenario, partial(_check_trial_tests, scenario))
        errors_by_check["tests on trials give a p value"] = message
    return errors_by_check


def run_check(scenario: Scenario, check: Callable[[], str]) -> str:
    """Return the result of `check`, or a description of the exception that it raises."""
    try:
        return check()
    except Exception as error:  # reporting any exception of the checked code is the purpose of a check
        return describe_exception(error) + _format_trait_hint(scenario, error)


def _format_trait_hint(scenario: Scenario, error: Exception) -> str:
    """Return a hint with a trait's full name if `error` is a `KeyError` for its last part, or else "".

    A trait is a participant's parameter, with a dotted name such as `parameters.gain`.
    """
    if not (isinstance(error, KeyError) and error.args):
        return ""
    matching_names = [
        trait_name
        for trait_name in scenario.participant.declared_parameters
        if trait_name.endswith(f".{error.args[0]}")
    ]
    # Prefer a plug-in's own traits, which are under `parameters`.
    matching_names.sort(key=lambda trait_name: not trait_name.startswith("parameters."))
    return f"; did you mean {matching_names[0]!r}?" if matching_names else ""


class _MonitoredResponder:
    """A responder that records the inputs of another, and which of them it modifies in place."""

    def __init__(self, responder: Responder, split_runs: bool) -> None:
        self._responder = responder
        self._split_runs = split_runs  # whether trials are passed on one at a time
        self.presented_fields: list[dict[str, Any]] = []  # a copy of the fields of each `Trials`
        self.modified_inputs: set[str] = set()

    def respond(self, trials: Trials) -> Responses | IntArray:
        """Return the monitored responder's responses to `trials`, and record which fields it modified.

        With `_split_runs`, the trials are passed on one at a time.
        """
        if self._split_runs and len(trials) > 1:
            trial_responses = [self.respond(trials[index : index + 1]) for index in range(len(trials))]
            return Responses.concatenate_runs(trial_responses)
        original_fields = _copy_fields(vars(trials))
        self.presented_fields.append(original_fields)
        responses = self._responder.respond(trials)
        for name in _find_changed_fields(original_fields, vars(trials)):
            self.modified_inputs.add(f"trials.{name}")
        return responses

    def feedback(self, outcome: Outcome) -> None:
        """Pass `outcome` to the monitored responder, and record which of its fields that modified."""
        original_fields = _copy_fields(outcome._asdict())
        self._responder.feedback(outcome)
        for name in _find_changed_fields(original_fields, outcome._asdict()):
            self.modified_inputs.add(f"outcome.{name}")

    def needs_feedback(self, trials: Trials) -> bool:
        """Return whether the lab must give feedback between `trials`."""
        return self._split_runs or self._responder.needs_feedback(trials)


def _copy_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a shallow copy of each value in `fields`."""
    return {name: copy(value) for name, value in fields.items()}


def _find_changed_fields(original_fields: Mapping[str, Any], current_fields: Mapping[str, Any]) -> list[str]:
    """Return the names in `original_fields` that have another value in `current_fields`."""
    return [name for name, value in original_fields.items() if not _is_equal(value, current_fields.get(name))]


def _is_equal(first: Any, second: Any) -> bool:
    """Return whether two values or arrays are equal, counting NaN as equal to NaN in arrays."""
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")
    return bool(first == second)


def _run_monitored(
    scenario: Scenario, participant_id: ParticipantId, split_runs: bool = False
) -> tuple[Log, _MonitoredResponder]:
    """Run a new instance of a participant through the protocol, and return the log and its monitor.

    The monitor records the participant's inputs. With `split_runs`, it presents the trials one at a time.
    """
    responder, _traits = create_participant(scenario, participant_id)
    monitor = _MonitoredResponder(responder, split_runs)
    return run_protocol(scenario, participant_id, monitor).log, monitor


def _run_other_participant(scenario: Scenario, participant_id: ParticipantId) -> None:
    """Run a participant of another study, to change any state that a plug-in shares between instances."""
    _run_monitored(scenario, participant_id._replace(study_index=1))


class _LogDifference(NamedTuple):
    """The first trial in which two logs differ."""

    trial_number: int  # from 1
    column_names: list[str]


def _find_first_difference(first_log: Log, second_log: Log) -> _LogDifference | None:
    """Return where two logs first differ, or None if they are equal."""
    # Tabulate each log as text, with an empty participant name and group.
    first_table, second_table = (
        build_trials_table([("", "", log)]).astype(str).fillna("") for log in (first_log, second_log)
    )
    first_table, second_table = first_table.align(second_table)
    is_different = first_table.ne(second_table)
    if not is_different.to_numpy().any():
        return None
    row_index = int(is_different.any(axis=1).to_numpy().argmax())
    return _LogDifference(row_index + 1, list(is_different.columns[is_different.iloc[row_index]]))


def _check_execution(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that the participant can be constructed, run and measured.

    Return a description of the error, or "" if the check passes.
    """
    if scenario.participant_class:
        try:
            signature(scenario.participant_class).bind("traits", "streams")
        except TypeError:
            return f"the constructor of {scenario.participant_class.__name__} must take (traits, streams)"
    log, _monitor = _run_monitored(scenario, participant_id)
    if not len(log):
        return "`process` presented no trial"
    if not isinstance(get_group_protocol(scenario, participant_id).measure(log), Measures):
        return "`measure` must return a sim.protocols.Measures"
    return ""


def _check_repeatability(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that the same participant gets the same trials and gives the same responses twice.

    Return a description of the error, or "" if the check passes.
    """
    first_log, first_monitor = _run_monitored(scenario, participant_id)
    _run_other_participant(scenario, participant_id)
    second_log, second_monitor = _run_monitored(scenario, participant_id)

    difference = _find_first_difference(first_log, second_log)
    has_other_schedule = difference is not None and not RESPONSE_COLUMNS.issuperset(difference.column_names)
    changed_fields = _find_changed_fields(
        first_monitor.presented_fields[0], second_monitor.presented_fields[0]
    )
    if has_other_schedule or changed_fields:
        remedy = RANDOMNESS_REMEDY.format("lab.streams")
        return f"the same person got other trials the second time: {remedy}"
    if difference:
        remedy = RANDOMNESS_REMEDY.format("streams")
        return f"the same person answered trial {difference.trial_number} in two ways: {remedy}"
    return ""


def _check_independent_noise(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that two instances of a plug-in model with different random streams share no generator state.

    This covers the generators in a model's attributes, and the global ones, which its constructor may seed.
    Return a description of the error, or "" if the check passes.
    """
    if not scenario.participant_class:
        return ""
    _responder, traits = create_participant(scenario, participant_id)
    states_by_instance = []
    for instance_index in range(2):
        streams = Streams(scenario.seed, (*participant_id, instance_index))
        model = scenario.participant_class(dict(traits), streams)
        global_draws = {np.random.random(), random()}  # noqa: NPY002
        attribute_states = {_get_generator_state(value) for value in getattr(model, "__dict__", {}).values()}
        states_by_instance.append(global_draws | (attribute_states - {None}))
    if states_by_instance[0] & states_by_instance[1]:
        return "every person gets the same noise, as from a fixed seed: draw from streams[name]"
    return ""


def _get_generator_state(value: Any) -> str | None:
    """Return the state of `value` as text if it is a random generator, and otherwise None."""
    if isinstance(value, np.random.Generator):
        return str(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return str(value.get_state())
    if isinstance(value, Random):
        return str(value.getstate())
    return None


def _check_split_invariance(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that the responses are the same when each run is presented one trial at a time.

    A run is a sequence of trials that the protocol presents in one call. Return a description of the error,
    or "" if the check passes.
    """
    unsplit_log, _monitor = _run_monitored(scenario, participant_id)
    split_log, _monitor = _run_monitored(scenario, participant_id, split_runs=True)
    difference = _find_first_difference(unsplit_log, split_log)
    if not difference:
        return ""
    return (
        f"trial {difference.trial_number} differs when a run is split: draw arrays with trials on the first "
        "axis and one distribution per stream, make generators in __init__, use nothing from later trials of "
        "the run, and let needs_feedback return True if feedback changes the answers"
    )


def _check_batch_invariance(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that participants respond the same when simulated in one batch as when simulated separately.

    Only a group's first participant (index 0) triggers the check. Return a description of the error, or "" if
    the check passes.
    """
    if (
        get_group_protocol(scenario, participant_id).max_batch_size == 1
        or participant_id.participant_index != 0
    ):
        return ""
    scenario_id_pairs = [
        (scenario, participant_id._replace(study_index=index)) for index in range(CHECKED_PARTICIPANT_COUNT)
    ]
    batched_simulations = simulate_participants(scenario_id_pairs, keep_logs=True)
    for scenario_and_id, batched_simulation in zip(scenario_id_pairs, batched_simulations, strict=True):
        separate_log = simulate_participant(*scenario_and_id).log
        if difference := _find_first_difference(separate_log, batched_simulation.log):
            return (
                f"trial {difference.trial_number} differs when other people are run at the same time: keep "
                "what an observer learns in arrays by `sensed.person`, set `learns = True`, and take no mean "
                "over trials"
            )
    return ""


def _check_inputs_unmodified(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that the participant modifies neither the trials nor the outcomes.

    Return a description of the error, or "" if the check passes.
    """
    _log, monitor = _run_monitored(scenario, participant_id)
    if not monitor.modified_inputs:
        return ""
    input_names = ", ".join(sorted(monitor.modified_inputs))
    return f"the participant changed {input_names} in place: write `x = x + y`, not `x += y`, or copy first"


def _check_measures_use_only_log(scenario: Scenario, participant_id: ParticipantId) -> str:
    """Check that a copy of the log gives the same measures after another participant has been run.

    Return a description of the error, or "" if the check passes.
    """
    protocol = get_group_protocol(scenario, participant_id)
    log, _monitor = _run_monitored(scenario, participant_id)
    original_measures = protocol.measure(log).values
    _run_other_participant(scenario, participant_id)
    repeated_measures = protocol.measure(Log(map(_copy_run, log.runs))).values
    if list(original_measures) == list(repeated_measures) and np.allclose(
        list(original_measures.values()), list(repeated_measures.values()), rtol=1e-9, atol=0, equal_nan=True
    ):
        return ""
    return (
        "the same trials gave other measures: `measure` must use the log alone, as it will for people's data"
    )


def _copy_run(run: TrialRun) -> TrialRun:
    """Return `run` with each column as a new array."""
    return TrialRun(run.trial_count, {name: run.get_values(name).copy() for name in run.columns})


def _check_analysis(scenario: Scenario) -> str:
    """Check that each analysis step finds its measures, and that they are defined.

    Return a description of the error, or "" if the check passes.
    """
    dry_run_results = simulate_dry_run(scenario)
    cohort = get_completed_cohort(scenario, dry_run_results)
    if not cohort:
        reasons = {simulation.measures.exclusion_reason for simulation in dry_run_results.values()} - {""}
        return f"every simulated participant of a group was excluded: {'; '.join(sorted(reasons))}"
    for step in scenario.analysis_steps:
        for scores in step.select_scores(cohort):
            if np.isnan(scores.values).all():
                return (
                    f"{scores.measure} was NaN throughout: are the answers reversed, all right or at chance, "
                    "or does `log.where(...)` name a label that was not logged?"
                )
    return ""


def _check_trial_tests(scenario: Scenario) -> str:
    """Check that the tests run on one study, and give the same p values twice.

    Return a description of the error, or "" if the check passes.
    """
    batch = simulate_batch(scenario, range(1))
    first_results = dict(batch.analyze_studies().tests)
    second_results = dict(batch.analyze_studies().tests)
    if batch.error:
        return batch.error
    for name, result in first_results.items():
        if not np.array_equal(result.p, second_results[name].p, equal_nan=True):
            return f"{name} gave two p values for the same trials: give its random generator a fixed seed"
    return ""


PARTICIPANT_CHECKS = {
    "runs, with responses in range": _check_execution,
    "repeatable": _check_repeatability,
    "own random numbers for each person": _check_independent_noise,
    "whole and split runs agree": _check_split_invariance,
    "alone and in company agree": _check_batch_invariance,
    "inputs untouched": _check_inputs_unmodified,
    "measures come from the log": _check_measures_use_only_log,
}
PREREQUISITE_CHECKS = (_check_execution, _check_repeatability)  # the later checks fail if one of these does
