"""A scenario under a named observer, and the conditions under which its trials have a likelihood."""

from sim.core.errors import format_option
from sim.fitting.observer_names import build_observer_overrides
from sim.participants.population import Population
from sim.protocols.capabilities import (
    SupportsIntervalComparison,
    SupportsResponseDeadline,
    SupportsTrialLikelihood,
)
from sim.scenario.loading import derive_scenario, load
from sim.scenario.schema import Scenario

# The traits that make a trial depend on earlier ones, unless they are 0.
STATEFUL_TRAITS = ("fatigue_per_hour", "recalibration.rate")
STATEFUL_TRAITS_BY_OBSERVER = {"coupling_prior": ("coupling.learning_rate",)}


def replace_observer(scenario: Scenario, observer_name: str) -> Scenario:
    """Return `scenario` with this observer in every group.

    The observer's own free parameters are set to the middle of their ranges, unless the scenario has them.
    """
    groups = {}
    for group_name, overrides in scenario.participant.groups.items():
        groups[group_name] = {
            field: value for field, value in (overrides or {}).items() if field != "observer"
        }
    observer_overrides = build_observer_overrides(observer_name) | {"participant.groups": groups}
    observer_scenario = load(scenario, set=observer_overrides, option=format_option("observer"))

    population = observer_scenario.participant
    missing_parameters = {
        trait.removeprefix("parameters."): (low + high) / 2
        for trait, (low, high) in population.observer_class.free.items()
        if trait.startswith("parameters.") and trait not in population.declared_parameters
    }
    if not missing_parameters:
        return observer_scenario
    parameters = observer_scenario.to_dict()["participant"]["parameters"] | missing_parameters
    return derive_scenario(observer_scenario, {"participant.parameters": parameters})


def get_unsupported_likelihood_reason(scenario: Scenario) -> str | None:
    """Return why no per-trial likelihood is available for `scenario`, or None if one is."""
    if scenario.participant.model:
        return "the scenario has a participant of your own (`participant.model`), which has no likelihood"
    protocols = scenario.protocol.group_protocols.values()
    if not all(isinstance(protocol, SupportsTrialLikelihood) for protocol in protocols):
        task_name = scenario.protocol.kind
        if isinstance(scenario.protocol, SupportsIntervalComparison):
            task_name = scenario.protocol.get_task_name()
        return f"it requires questions about one stimulus (`kind: questions`), not {task_name} trials"
    if any(
        isinstance(protocol, SupportsResponseDeadline) and protocol.is_simple_reaction()
        for protocol in protocols
    ):
        return "no observer takes part in a simple reaction"
    for population in scenario.populations:
        if trait := find_stateful_trait(population):
            option = format_option("set")
            return f"participant.{trait} makes each trial depend on those before; make it 0 with {option}"
        if population.observer_class.learns:
            return f"{population.observer} learns, so each trial depends on those before"
    return None


def find_stateful_trait(population: Population) -> str | None:
    """Return the first trait that makes the population's trials depend on earlier ones, if there is one."""
    upper_traits = population.compute_quantile_traits(z=1)  # one SD above the median, which may be 0
    for trait in (*STATEFUL_TRAITS, *STATEFUL_TRAITS_BY_OBSERVER.get(population.observer, ())):
        if upper_traits[trait]:
            return trait
    return None
