"""Draw participants from a population, run them through the protocol and measure them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from sim.core.plugins import describe_exception
from sim.participants.adapters import PluginAdapter, SequentialResponder
from sim.participants.interface import Responder
from sim.participants.participant import Participant
from sim.participants.population import Traits
from sim.participants.recorded_traits import RecordedTraits
from sim.participants.streams import Streams
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.log import Log, Measures
from sim.protocols.protocol import DEFAULT_GROUP_NAME, Protocol
from sim.scenario.schema import Scenario
from sim.simulation.failures import SimulationError, is_caused_by_scenario
lazy from sim.participants.cues.responder import CueResponder
lazy from sim.participants.discrepancy.correction import ResponseCorrection


class ParticipantId(NamedTuple):
    """The indices that, with the seed, determine a participant's random streams. `run` simulates study 0."""

    group_index: int = 0
    study_index: int = 0
    participant_index: int = 0

    def format_name(self, scenario: Scenario) -> str:
        """Return the participant's name in tables, such as "P01" or "adults-01"."""
        group_name = scenario.groups[self.group_index]
        prefix = "P" if group_name == DEFAULT_GROUP_NAME else f"{group_name}-"
        return f"{prefix}{self.participant_index + 1:02}"


ParticipantSpecs = Sequence[tuple[Scenario, ParticipantId]]
"""The participants to simulate, each with the scenario to draw it from."""

LabProcess = Callable[[Lab], ProtocolProcess]
"""Presents trials in a lab, as `Protocol.process` does."""


class SimulatedParticipant(NamedTuple):
    """The result of running one participant through the protocol."""

    measures: Measures
    hours: float  # spent in the lab
    traits: Traits
    log: Log
    error: str = ""  # why the simulation failed; `hours` is then NaN


def create_participant(scenario: Scenario, participant_id: ParticipantId) -> tuple[Responder, Traits]:
    """Draw the traits (parameter values) of `participant_id`, and return its response model and the traits.

    The traits record which of them are read.
    """
    streams = Streams(scenario.seed, participant_id)
    population = scenario.populations[participant_id.group_index]
    traits = RecordedTraits(population.draw_traits(streams))
    if scenario.participant_class:
        return PluginAdapter(scenario.participant_class(traits.copy(), streams)), traits
    return Participant(population, traits, streams, _get_correction(scenario, participant_id)), traits


def _get_correction(scenario: Scenario, participant_id: ParticipantId) -> ResponseCorrection | None:
    """Return the model discrepancy of the participant's group, if the scenario has one."""
    if scenario.discrepancy is None:
        return None
    return scenario.discrepancy.get_correction(scenario.groups[participant_id.group_index])


def get_group_protocol(scenario: Scenario, participant_id: ParticipantId) -> Protocol:
    """Return the protocol of the participant's group."""
    return scenario.protocol.group_protocols[scenario.groups[participant_id.group_index]]


def run_protocol(scenario: Scenario, participant_id: ParticipantId, responder: Responder) -> Lab:
    """Run `responder` through the protocol of `participant_id`, and return the lab, which holds the log."""
    return _run_protocol_in_lock_step([(scenario, participant_id)], responder)


@contextmanager
def wrap_simulation_errors(scenario: Scenario, participant_id: ParticipantId) -> Iterator[None]:
    """Convert an exception that `scenario` causes into a `SimulationError` that names the participant."""
    try:
        yield
    except Exception as error:
        if not is_caused_by_scenario(error, scenario):
            raise
        name = participant_id.format_name(scenario)
        raise SimulationError(f"participant {name} failed: {describe_exception(error)}") from error


def simulate_participant(scenario: Scenario, participant_id: ParticipantId) -> SimulatedParticipant:
    """Simulate one participant and keep the log. Raise a `SimulationError` if that fails."""
    with wrap_simulation_errors(scenario, participant_id):
        return simulate_in_lock_step([(scenario, participant_id)], keep_logs=True)[0]


def simulate_participants(specs: ParticipantSpecs, keep_logs: bool = False) -> Iterator[SimulatedParticipant]:
    """Yield the result of each of `specs`, in order. A participant who failed has an `error`.

    Each spec is a scenario and a participant id. Consecutive participants whose scenarios differ only in the
    population's numbers are simulated together, in one pass through the protocol.
    """
    for _batch_key, compatible_specs in groupby(specs, lambda spec: _get_batch_key(*spec)):
        for batch_specs in _split_into_batches(list(compatible_specs)):
            try:
                simulations = simulate_in_lock_step(batch_specs, keep_logs)
            except Exception as error:
                first_scenario, _first_id = batch_specs[0]
                if not is_caused_by_scenario(error, first_scenario):
                    raise
                # Simulate them separately to find which participants fail.
                simulations = [_simulate_or_record_error(*spec, keep_logs) for spec in batch_specs]
            yield from simulations


def _get_batch_key(scenario: Scenario, participant_id: ParticipantId) -> tuple[object, ...]:
    """Return a grouping key that is equal for participants who can be simulated in one batch."""
    population = scenario.populations[participant_id.group_index]
    model_choices = (
        population.observer,
        population.causal.strategy,
        population.timing.model,
        scenario.discrepancy,
    )
    return get_group_protocol(scenario, participant_id).batch_key, participant_id.group_index, model_choices


def _split_into_batches(specs: ParticipantSpecs) -> list[ParticipantSpecs]:
    """Split `specs` evenly into the fewest batches that the protocol's `max_batch_size` allows.

    Each spec is a scenario and a participant id.
    """
    batch_count = math.ceil(len(specs) / get_group_protocol(*specs[0]).max_batch_size)
    boundaries = [batch_index * len(specs) // batch_count for batch_index in range(batch_count + 1)]
    return [specs[start:stop] for start, stop in pairwise(boundaries)]


def _simulate_or_record_error(
    scenario: Scenario, participant_id: ParticipantId, keep_log: bool
) -> SimulatedParticipant:
    """Simulate one participant. If that fails, return an excluded participant with the error message."""
    try:
        simulation = simulate_participant(scenario, participant_id)
    except SimulationError as error:
        return SimulatedParticipant(Measures().exclude("failed"), np.nan, {}, Log(), str(error))
    return simulation if keep_log else simulation._replace(log=Log())


def simulate_in_lock_step(
    specs: ParticipantSpecs, keep_logs: bool, process: LabProcess | None = None
) -> list[SimulatedParticipant]:
    """Create, run and measure one batch of participants, in a single pass through the protocol.

    Each of `specs` is a scenario and a participant id. Without `keep_logs`, the results have empty logs.
    `process`, if given, presents the trials in place of the protocol.
    """
    responder, traits = _create_batch_responder(specs)
    lab = _run_protocol_in_lock_step(specs, responder, process)
    measures = get_group_protocol(*specs[0]).measure_each(lab.log)
    # Measures that the protocol recorded on the lab, outside the log, go to the first participant.
    measures[0].values.update(lab.probe_measures.values)
    logs = lab.log.split_by_participant() if keep_logs else [Log()] * len(specs)
    return list(map(SimulatedParticipant, measures, lab.hours.tolist(), traits, logs, strict=True))


def _create_batch_responder(specs: ParticipantSpecs) -> tuple[Responder, list[Traits]]:
    """Return one responder for all of `specs`, and each participant's traits.

    Each spec is a scenario and a participant id. Plug-in models respond one after another, and the built-in
    model responds for the whole batch at once.
    """
    first_scenario, first_id = specs[0]
    if len(specs) == 1:
        responder, traits = create_participant(first_scenario, first_id)
        return responder, [traits]
    if first_scenario.participant_class:
        responders, plugin_traits = zip(*(create_participant(*spec) for spec in specs), strict=True)
        return SequentialResponder(responders), list(plugin_traits)

    group_index = first_id.group_index
    streams = [Streams(scenario.seed, participant_id) for scenario, participant_id in specs]
    batch_traits = [
        scenario.populations[group_index].draw_traits(participant_streams)
        for (scenario, _participant_id), participant_streams in zip(specs, streams, strict=True)
    ]
    correction = _get_correction(first_scenario, first_id)
    return CueResponder(
        first_scenario.populations[group_index], batch_traits, streams, correction
    ), batch_traits


def _run_protocol_in_lock_step(
    specs: ParticipantSpecs, responder: Responder, process: LabProcess | None = None
) -> Lab:
    """Run the protocol once for all of `specs`, with `responder` answering for each, and return the lab.

    Each spec is a scenario and a participant id. The lab presents the trials, and holds their log.
    """
    lab_streams = [Streams(scenario.seed, participant_id, "lab") for scenario, participant_id in specs]
    participant_indices = [participant_id.participant_index for _scenario, participant_id in specs]
    lab = Lab(responder, lab_streams, participant_indices)
    protocols = [get_group_protocol(*spec) for spec in specs]
    if any(protocol is not protocols[0] for protocol in protocols):
        lab.protocol_variants = protocols
    lab.run_process(process(lab) if process else protocols[0].process(lab))
    return lab
