"""The parameters and model choices that a scenario's runs read, with the origins of their leaves."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sim.core.key_paths import get_value
from sim.introspection.usage import get_used_participant_keys, is_key_used
from sim.participants.distributions import Distribution
from sim.participants.population import Population
from sim.protocols.capabilities import SupportsResponseDeadline
from sim.protocols.protocol import Protocol
from sim.scenario.leaves import Leaf, list_leaves, list_scenario_leaves
from sim.scenario.origin_record import resolve_effective_origins
from sim.scenario.origins import ASSUMED, Origin
from sim.scenario.schema import Scenario

# The keys under `participant` that select a model.
CHOICE_KEYS = ("model", "shapes.learner", "observer", "causal.strategy", "timing.model")


class ModelParameter(NamedTuple):
    """A trait, a correlation, a choice of model, or a number of the protocol that was estimated."""

    key: str  # dotted; under `participant.groups.NAME` if the groups differ in it
    name: str  # the key without a group
    value: Any  # plain data
    leaves: list[tuple[Leaf, Origin]]

    @property
    def is_choice(self) -> bool:
        """Whether it selects a model."""
        return self.name.removeprefix("participant.") in CHOICE_KEYS

    @property
    def is_correlation(self) -> bool:
        """Whether it is the correlation of two traits."""
        return self.name.startswith("participant.correlations.")

    def is_spread(self, leaf: Leaf) -> bool:
        """Return whether `leaf`, one of its own, is the SD of its distribution across participants."""
        return leaf.key in (f"{self.key}.sd", f"{self.key}.log_sd")


def list_model_parameters(scenario: Scenario) -> list[ModelParameter]:
    """Return what defines the simulated population, and the protocol's numbers that stand for a trait."""
    origins = resolve_effective_origins(scenario)
    parameters_by_name: dict[str, list[ModelParameter]] = {}
    for group, population in zip(scenario.groups, scenario.populations, strict=True):
        for parameter in _iterate_group_parameters(scenario, group, population, origins):
            parameters_by_name.setdefault(parameter.name, []).append(parameter)
    parameters = []
    for group_parameters in parameters_by_name.values():
        parameters += _merge_equal_groups(group_parameters, len(scenario.groups))
    for leaf in list_scenario_leaves(scenario):
        origin = origins[leaf.key]
        # The procedure already states the assumed ones.
        if (
            leaf.key.startswith("protocol.")
            and origin != ASSUMED
            and _is_population_setting(leaf.key, origin)
        ):
            parameters.append(ModelParameter(leaf.key, leaf.key, leaf.value, [(leaf, origin)]))
    return parameters


def _iterate_group_parameters(
    scenario: Scenario, group: str, population: Population, origins: Mapping[str, Origin]
) -> Iterator[ModelParameter]:
    """Yield the parameters that a run reads from the `population` of `group`. `origins` is by leaf key."""
    section = f"participant.groups.{group}"
    data = population.model_dump(mode="json")
    keys = _list_choice_keys(scenario, population, origins[f"{section}.observer"])
    keys += [key for key in population.declared_parameters if is_key_used(scenario, f"participant.{key}")]
    for key in keys:
        value = population.declared_parameters[key][0] if key not in CHOICE_KEYS else get_value(data, key)
        if isinstance(value, Distribution):
            value = value.model_dump()
        leaves = [
            (leaf, origins[leaf.key])
            for leaf in list_leaves({f"{section}.{key}": value})
            if leaf.key in origins
        ]
        yield ModelParameter(f"{section}.{key}", f"participant.{key}", value, leaves)
    for leaf in list_leaves({f"{section}.correlations": data["correlations"]}):
        if leaf.correlated_traits and set(leaf.correlated_traits) <= set(keys):
            name = f"participant{leaf.key.removeprefix(section)}"
            yield ModelParameter(leaf.key, name, leaf.value, [(leaf, origins[leaf.key])])


def _list_choice_keys(scenario: Scenario, population: Population, observer_origin: Origin) -> list[str]:
    """Return those of `CHOICE_KEYS` that apply to `population` in the experiment of `scenario`.

    An observer that a fit has chosen, as `observer_origin` tells, counts even if others would respond alike.
    """
    if population.model:
        return ["model"]
    keys = set(get_used_participant_keys(scenario))
    if observer_origin.kind == "fitted":
        keys.add("observer")
    if "observer" not in keys or population.observer != "causal_inference":
        keys.discard("causal.strategy")
    if not any(map(_has_redundant_signals, scenario.protocol.group_protocols.values())):
        keys.discard("timing.model")
    return [key for key in CHOICE_KEYS if key in keys]


def _has_redundant_signals(protocol: Protocol) -> bool:
    """Return whether `protocol`, or one of its tasks, has simple reactions and more than one cue."""
    return any(
        isinstance(task, SupportsResponseDeadline) and task.is_simple_reaction() and len(task.get_cues()) > 1
        for task in protocol.get_subprotocols().values()
    )


def _is_population_setting(key: str, origin: Origin) -> bool:
    """Return whether the protocol's leaf at the dotted `key`, with `origin`, stands for a trait.

    That is so for a number that a fit estimated, and for a display noise, which is an assumed effect.
    """
    return origin.kind in ("fitted", "calibrated") or key.split(".")[-2:-1] == ["noise"]


def _merge_equal_groups(parameters: list[ModelParameter], group_count: int) -> list[ModelParameter]:
    """Return one parameter without a group if all `group_count` groups share it, or else `parameters`."""
    first = parameters[0]
    contents = [[(leaf[1:], origin) for leaf, origin in parameter.leaves] for parameter in parameters]
    if len(parameters) < group_count or any(content != contents[0] for content in contents):
        return parameters
    leaves = [
        (leaf._replace(key=first.name + leaf.key.removeprefix(first.key)), origin)
        for leaf, origin in first.leaves
    ]
    return [first._replace(key=first.name, leaves=leaves)]
