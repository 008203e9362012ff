"""Reading and writing a scenario's values by dotted key, including keys that it leaves implicit."""

from collections.abc import Iterable, Mapping
from typing import Any

from sim.core.errors import InputError
from sim.core.key_paths import get_value
from sim.participants.distributions import Beta, Lognormal, Normal
from sim.participants.population import Population
from sim.scenario.loading import derive_scenario, load
from sim.scenario.schema import Scenario

CENTRE_SUFFIXES = {float: "", Normal: ".mean", Lognormal: ".median", Beta: ".a"}


def is_set_by_null(scenario: Scenario, scenario_key: str) -> bool:
    """Return whether `null_hypothesis` names `scenario_key`, or the centre of the distribution there.

    `scenario_key` is a dotted path such as `participant.lapse`; a centre's key adds a suffix such as
    `.median`.
    """
    return any(scenario_key + suffix in scenario.null_hypothesis for suffix in CENTRE_SUFFIXES.values())


def load_null_scenario_if_valid(scenario: Scenario) -> Scenario:
    """Return `scenario` with its `null_hypothesis` applied, or `scenario` itself if the result is invalid.

    The `power` command reports an invalid null hypothesis.
    """
    try:
        return load(scenario, set=scenario.null_hypothesis)
    except InputError:
        return scenario


def get_centre_suffix(population: Population, trait: str) -> str:
    """Return what follows `trait` in the scenario key that shifts its distribution, such as `.median`."""
    declared_value, _limits = population.declared_parameters[trait]
    value_type = type(declared_value)
    if value_type not in CENTRE_SUFFIXES:
        raise InputError(
            f"participant.{trait} carries an effect, which cannot be estimated for a "
            f"{value_type.__name__.lower()} distribution; give it a number, or a normal, lognormal or beta "
            "distribution"
        )
    return CENTRE_SUFFIXES[value_type]


def get_effective_value(scenario: Scenario, scenario_key: str) -> Any:
    """Return the value at `scenario_key`, a dotted path such as `participant.lapse`.

    If the value is not written, a group inherits the shared one. An unwritten display noise, whose key is
    `protocol.<...>.noise.<cue>`, is 0, and any other unwritten value is None.
    """
    for group_name, population in zip(scenario.groups, scenario.populations, strict=True):
        prefix = f"participant.groups.{group_name}."
        if scenario_key.startswith(prefix):
            return get_value(population.model_dump(), scenario_key.removeprefix(prefix))
    value = get_value(scenario.to_dict(), scenario_key)
    for group_name, protocol in scenario.protocol.group_protocols.items():
        prefix = f"protocol.groups.{group_name}."
        if scenario_key.startswith(prefix):
            value = get_value(protocol.model_dump(mode="json"), scenario_key.removeprefix(prefix))
    is_display_noise = scenario_key.startswith("protocol.") and ".noise." in scenario_key
    return 0.0 if value is None and is_display_noise else value


def write_keys(scenario: Scenario, scenario_keys: Iterable[str]) -> Scenario:
    """Return an equivalent scenario that has an explicit float at each of the dotted `scenario_keys`."""
    return write_values(scenario, {key: float(get_effective_value(scenario, key)) for key in scenario_keys})


def write_values(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """Return `scenario` with `values` written, adding the groups, cues and levels that their keys name.

    `values` is by scenario key, a dotted path such as `participant.lapse`.
    """
    scenario_data = scenario.to_dict()
    for scenario_key, value in values.items():
        scenario_data = _write_value(scenario_data, scenario_key.split("."), value)
    return derive_scenario(scenario, {name: scenario_data[name] for name in ("participant", "protocol")})


def _write_value(section: Any, path: list[str], value: Any) -> Any:
    """Return a copy of `section` with `value` at `path`, creating missing sections on the way."""
    if not path:
        return value
    name, *remaining_path = path
    if isinstance(section, list) and all(isinstance(level, str) for level in section):
        section = dict.fromkeys(section)  # a factor that only lists its levels
    if isinstance(section, list):
        index = int(name)
        return [*section[:index], _write_value(section[index], remaining_path, value), *section[index + 1 :]]
    section = section or {}
    return section | {name: _write_value(section.get(name), remaining_path, value)}
