"""Validate a scenario by simulating one participant of each group."""

import weakref
from collections.abc import Sequence

from sim.core.errors import InputError
from sim.introspection.probe import MAX_DRY_RUN_ATTEMPTS
from sim.introspection.unit_validation import validate_units
from sim.protocols.analysis.cohort import Cohort, ParticipantRecord
from sim.protocols.analysis.selection import Selection
from sim.scenario.claims import Claim, Quantity
from sim.scenario.schema import Scenario
from sim.simulation.claims import load_claim_scenario, split_claims_by_overrides
from sim.simulation.failures import SimulationError
from sim.simulation.participants import ParticipantId, SimulatedParticipant, simulate_participant
from sim.simulation.study import build_single_study_cohort

# The cohort of each live scenario's dry run, by the scenario's `id`, since a scenario is not hashable.
_dry_run_cohorts: dict[int, Cohort | None] = {}


def prepare_scenario(scenario: Scenario) -> None:
    """Raise an `InputError` if a group's protocol cannot be run with its population."""
    protocols = scenario.protocol.group_protocols.values()
    for protocol, population in zip(protocols, scenario.populations, strict=True):
        protocol.prepare_simulation(population)
    validate_units(scenario)


def simulate_dry_run(scenario: Scenario) -> dict[ParticipantId, SimulatedParticipant]:
    """Simulate a participant of each group in this process, and validate the analysis on them.

    This reports invalid input before a long job starts, and fills the kernel cache.
    """
    prepare_scenario(scenario)
    simulations: dict[ParticipantId, SimulatedParticipant] = {}
    for group_index in range(len(scenario.groups)):
        simulations |= _simulate_until_completion(scenario, group_index)
    if cohort := get_completed_cohort(scenario, simulations):
        for step_index, step in enumerate(scenario.analysis or ()):
            try:
                step.validate_cohort(cohort)
            except InputError as error:
                raise InputError(f"analysis.{step_index}: {error}") from None
    _store_cohort(scenario, cohort)
    return simulations


def get_dry_run_cohort(scenario: Scenario) -> Cohort | None:
    """Return the cohort of the dry run, which is cached, or None if nobody in a group completed it."""
    if id(scenario) not in _dry_run_cohorts:
        try:
            simulate_dry_run(scenario)
        except InputError:
            _store_cohort(scenario, None)
    return _dry_run_cohorts[id(scenario)]


def _store_cohort(scenario: Scenario, cohort: Cohort | None) -> None:
    """Store the dry run's `cohort` until `scenario` is garbage collected."""
    if id(scenario) not in _dry_run_cohorts:
        weakref.finalize(scenario, _dry_run_cohorts.pop, id(scenario))
    _dry_run_cohorts[id(scenario)] = cohort


def _simulate_until_completion(
    scenario: Scenario, group_index: int
) -> dict[ParticipantId, SimulatedParticipant]:
    """Simulate participants of a group until one completes the protocol without being excluded.

    An occasional failure is ignored, since the full job counts it. If every attempt fails, raise the first.
    """
    simulations = {}
    errors = []
    for participant_index in range(MAX_DRY_RUN_ATTEMPTS):
        participant_id = ParticipantId(group_index, study_index=0, participant_index=participant_index)
        try:
            simulations[participant_id] = simulate_participant(scenario, participant_id)
        except SimulationError as error:
            errors.append(error)
            continue
        if not simulations[participant_id].measures.exclusion_reason:
            break
    if not simulations:
        raise errors[0]
    return simulations


def get_completed_cohort(
    scenario: Scenario, dry_run_results: dict[ParticipantId, SimulatedParticipant]
) -> Cohort | None:
    """Return the cohort of the participants who completed the dry run, or None if a group has none.

    It has every measure, so the names in an analysis or a claim can be validated against it.
    """
    records_by_group = [
        [ParticipantRecord(participant_id.format_name(scenario), simulation.log, simulation.measures)]
        for participant_id, simulation in dry_run_results.items()
        if not simulation.measures.exclusion_reason
    ]
    if len(records_by_group) != len(scenario.groups):
        return None
    return build_single_study_cohort(scenario, records_by_group)


def validate_claims(scenario: Scenario, claims: Sequence[Claim]) -> None:
    """Raise an `InputError` if a claim has an invalid `set`, or names an unknown test or measure.

    A claim is a result that the scenario expects, and its `set` holds overrides by scenario key.
    """
    for claim_indices in split_claims_by_overrides(claims):
        claim = claims[claim_indices[0]]
        try:
            claim_scenario = load_claim_scenario(scenario, claim)
            cohort = get_completed_cohort(claim_scenario, simulate_dry_run(claim_scenario))
            for claim_index in claim_indices:
                claim = claims[claim_index]
                _validate_quantities(claim, claim_scenario, cohort)
        except InputError as error:
            raise InputError(f"expect, {claim.claim!r}: {error}") from error


def _validate_quantities(claim: Claim, scenario: Scenario, cohort: Cohort | None) -> None:
    """Raise an `InputError` if `claim` or one of its bounds names an unknown test or measure."""
    for quantity in (claim, claim.above, claim.below):
        if not isinstance(quantity, Quantity):
            continue
        if quantity.test is not None:
            validate_test_name(scenario, quantity.test)
        if quantity.measure is not None and cohort:
            cohort.select_scores(Selection(measure=quantity.measure, where=quantity.where))


def validate_test_name(scenario: Scenario, test_name: str) -> None:
    """Raise an `InputError` unless `scenario` has a test called `test_name`."""
    if test_name not in scenario.tests:
        hint = f"choose from {', '.join(scenario.tests)}" if scenario.tests else "it has no `analysis`"
        raise InputError(f"the scenario has no test {test_name!r}; {hint}")
