"""Find which keys of a scenario have an effect, by simulating a few of its participants.

A key of the protocol has an effect if the run or the analysis uses its value at all, since a limit may bind
only rarely. A key of the participant has an effect if some value of it changes a response.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal, get_args, get_origin

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from sim.core.errors import InputError
from sim.core.key_paths import get_value, is_within_key
from sim.introspection.sentinel import UsageSentinel, insert_sentinel
from sim.participants.observers import OBSERVERS
from sim.participants.recorded_traits import get_accessed_keys
from sim.scenario.schema import Scenario
from sim.scenario.variants import build_variant
from sim.simulation.failures import SimulationError
from sim.simulation.participants import ParticipantId, SimulatedParticipant, simulate_participant

PROBED_SECTIONS = ("participant", "protocol")
GROUP_PREFIX_PATTERN = re.compile(r"^groups\.[^.]+\.")
MAX_DRY_RUN_ATTEMPTS = 5  # participants of a group that are simulated to find one who is not excluded
# Extreme values of a parameter reveal even a rare effect. The fixed values are for a parameter that is zero,
# or that the factors take out of its range.
PROBE_FACTORS = (0.1, 10, 0.001, 1000)
PROBE_VALUES = (0.25, 0.95, 10)
# A choice of model is in use if parameters of its section are read. These choices govern another section.
GOVERNED_SECTIONS = {"observer": "cues", "hand.engine": "shapes"}


class ScenarioProbe:
    """Tests the keys of `scenario` on `participant_count` participants of each group.

    Each is simulated when first needed, unless it is in `dry_run_results`.
    """

    def __init__(
        self,
        scenario: Scenario,
        participant_count: int = 1,
        dry_run_results: Mapping[ParticipantId, SimulatedParticipant] | None = None,
    ) -> None:
        self.scenario = scenario
        self._participant_count = participant_count
        self._baselines = dict(dry_run_results or {})  # simulations of the unchanged scenario

    def has_effect(self, scenario_key: str) -> bool:
        """Return whether the value at `scenario_key` can change the trials, measures, hours or analysis.

        A scenario key is a dotted path, such as `participant.lapse`. If it cannot be tested, return True.
        """
        section, _, inner_key = scenario_key.partition(".")
        if section not in PROBED_SECTIONS or not inner_key or self._is_named_in_plugin(scenario_key):
            return True
        try:
            if section == "protocol":
                return self._is_protocol_key_used(inner_key)
            return self._has_effect_on_responses(inner_key)
        except SimulationError:  # the command's own run will report it
            return True

    def differs_from(self, variant: Scenario) -> bool:
        """Return whether the same participants give other results in `variant`, or fail in either."""
        try:
            if (
                variant.groups != self.scenario.groups
                or variant.analysis_steps != self.scenario.analysis_steps
            ):
                return True
            return not all(
                _is_reproduced(baseline, variant, participant_id)
                for participant_id, baseline in self._iterate_baselines()
            )
        except InputError:
            return True

    @cached_property
    def accessed_keys(self) -> set[str]:
        """The dotted paths under `participant` of the parameters that are read, and their model choices."""
        trait_keys: set[str] = set()
        for _, baseline in self._iterate_baselines():
            trait_keys |= get_accessed_keys(baseline.traits)
        accessed_sections = {key.partition(".")[0] for key in trait_keys}
        choice_keys = {
            key for key in self.model_alternatives if _get_governed_section(key) in accessed_sections
        }
        return trait_keys | choice_keys

    @cached_property
    def model_alternatives(self) -> dict[str, list[str]]:
        """For each choice of model, by its dotted path under `participant`, the options not in use."""
        population = self.scenario.participant
        options_by_key = {"observer": tuple(OBSERVERS), **dict(_iterate_literal_fields(population))}
        population_data = population.model_dump()
        alternatives = {}
        for choice_key, options in options_by_key.items():
            current_option = get_value(population_data, choice_key)
            alternatives[choice_key] = [option for option in options if option != current_option]
        return alternatives

    def is_protocol_option(self, scenario_key: str) -> bool:
        """Return whether `scenario_key`, a dotted path, selects among a built-in protocol's options.

        If such a choice has any effect, every participant shows it.
        """
        option_keys = dict(_iterate_literal_fields(self.scenario.protocol, "protocol."))
        return scenario_key in option_keys and not self._is_named_in_plugin(scenario_key)

    def override_participant_key(self, participant_key: str, value: Any) -> Scenario:
        """Return the scenario with `value` at `participant_key`, a dotted path under `participant`."""
        return build_variant(self.scenario, {f"participant.{participant_key}": value})

    def iterate_valid_variants(self, participant_key: str, values: Iterable[Any]) -> Iterator[Scenario]:
        """Yield the scenario with each valid one of `values` at `participant.<participant_key>`."""
        for value in values:
            try:
                variant = self.override_participant_key(participant_key, value)
            except InputError:
                continue
            yield variant

    def _iterate_baselines(self) -> Iterator[tuple[ParticipantId, SimulatedParticipant]]:
        """Yield the id and the cached simulation of participants of the unchanged scenario.

        Each group continues until `_participant_count` of its participants were not excluded, with at most
        `MAX_DRY_RUN_ATTEMPTS` - 1 extra attempts.
        """
        completed_counts = [0] * len(self.scenario.groups)
        for participant_index in range(self._participant_count + MAX_DRY_RUN_ATTEMPTS - 1):
            for group_index, completed_count in enumerate(completed_counts):
                if completed_count >= self._participant_count:
                    continue
                participant_id = ParticipantId(group_index, 0, participant_index)
                if participant_id not in self._baselines:
                    self._baselines[participant_id] = simulate_participant(self.scenario, participant_id)
                baseline = self._baselines[participant_id]
                if not baseline.measures.exclusion_reason:
                    completed_counts[group_index] += 1
                yield participant_id, baseline

    def _is_named_in_plugin(self, scenario_key: str) -> bool:
        """Return whether a plug-in's source code names the last field of the dotted `scenario_key`.

        The plug-in may then use it in a branch that few participants reach.
        """
        dotted_name = self._find_trait(scenario_key.removeprefix("participant.")) or scenario_key
        field_name = next(name for name in reversed(dotted_name.split(".")) if not name.isdigit())
        pattern = rf"""[."']{re.escape(field_name)}\b""".encode()  # an attribute or a string key
        return any(re.search(pattern, source) for source in self._plugin_sources)

    @cached_property
    def _plugin_sources(self) -> list[bytes]:
        """The contents of the scenario's Python files."""
        return [path.read_bytes() for path in self.scenario.list_input_files() if path.suffix == ".py"]

    def _find_trait(self, participant_key: str) -> str | None:
        """Return the name of the trait whose value or distribution `participant_key` sets, or None.

        A trait is a participant's parameter, and `participant_key` is a dotted path under `participant`.
        """
        ungrouped_key = GROUP_PREFIX_PATTERN.sub("", participant_key)
        for population in self.scenario.populations:
            for trait in population.declared_parameters:
                if is_within_key(ungrouped_key, trait):
                    return trait
        return None

    def _has_effect_on_responses(self, participant_key: str) -> bool:
        """Return whether another value at `participant_key` changes a participant's results.

        `participant_key` is a dotted path under `participant`, which may start with `groups.NAME.`. It
        chooses a model or sets a trait (a participant's parameter), which is tested at extreme values. If it
        cannot be tested, an effect is assumed.
        """
        ungrouped_key = GROUP_PREFIX_PATTERN.sub("", participant_key)
        group_prefix = participant_key.removesuffix(ungrouped_key)
        if ungrouped_key in self.model_alternatives:
            return self._has_model_choice_effect(participant_key, ungrouped_key)
        trait = self._find_trait(participant_key)
        if trait is None:
            return True
        for participant_id, baseline in self._iterate_baselines():
            if trait not in get_accessed_keys(baseline.traits):
                continue
            probe_values = _list_probe_values(baseline.traits[trait])
            variants = list(self.iterate_valid_variants(group_prefix + trait, probe_values))
            if not variants:
                return True
            if not all(_is_reproduced(baseline, variant, participant_id) for variant in variants):
                return True
        return False

    def _has_model_choice_effect(self, participant_key: str, ungrouped_key: str) -> bool:
        """Return whether another option of the model choice `participant_key` changes any results.

        `participant_key` is a dotted path under `participant`, and `ungrouped_key` is the same without any
        `groups.NAME.` prefix.
        """
        if ungrouped_key not in self.accessed_keys:
            return False
        if _get_governed_section(ungrouped_key) == "shapes":  # these are slow, and always differ
            return True
        try:
            return any(
                self.differs_from(self.override_participant_key(participant_key, option))
                for option in self.model_alternatives[ungrouped_key]
            )
        except InputError:  # the choice decides whether the scenario is valid
            return True

    def _is_protocol_key_used(self, protocol_key: str) -> bool:
        """Return whether the run or the analysis uses the value at `protocol.<protocol_key>`.

        The value is replaced with a sentinel that raises when it is used. A key that cannot be replaced, such
        as `kind` or one under `groups`, counts as used.
        """
        if not {"kind", "groups"}.isdisjoint(protocol_key.split(".")):
            return True
        sentinel_scenario = insert_sentinel(self.scenario, protocol_key)
        if sentinel_scenario is None:
            return True
        try:
            with warnings.catch_warnings(action="ignore"):
                # For most keys this fails at once, so that no baseline has to be simulated.
                simulate_participant(sentinel_scenario, ParticipantId())
                return self.differs_from(sentinel_scenario)
        except Exception as error:  # a library that is passed the sentinel can raise anything
            if UsageSentinel.__name__ not in str(error):
                next(self._iterate_baselines())  # raises if the failure also occurs without the sentinel
            return True


def _get_governed_section(choice_key: str) -> str:
    """Return the section of `participant` whose parameters the model chosen by `choice_key` reads."""
    return GOVERNED_SECTIONS.get(choice_key, choice_key.partition(".")[0])


def _list_probe_values(current_value: float) -> list[float]:
    """Return distinct values that are far from a parameter's `current_value`."""
    scaled_values = [current_value * factor for factor in PROBE_FACTORS] if current_value else []
    return list(dict.fromkeys([*scaled_values, *PROBE_VALUES]))


def _iterate_literal_fields(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the dotted key and the options of each `Literal` field in `section`, except distributions."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield from _iterate_literal_fields(value, f"{prefix}{name}.")
        elif get_origin(field.annotation) is Literal and name != "dist":
            yield prefix + name, get_args(field.annotation)


def _is_reproduced(baseline: SimulatedParticipant, variant: Scenario, participant_id: ParticipantId) -> bool:
    """Return whether `participant_id` has the hours, trials and measures of `baseline` in `variant`."""
    try:
        simulation = simulate_participant(variant, participant_id)
    except ValueError:  # also a library's: the baseline succeeded, so the changed value is the cause
        return False
    if simulation.hours != baseline.hours:
        return False
    if simulation.measures.exclusion_reason != baseline.measures.exclusion_reason:
        return False
    expected_arrays = _collect_result_arrays(baseline)
    actual_arrays = _collect_result_arrays(simulation)
    return expected_arrays.keys() == actual_arrays.keys() and all(
        _is_close(expected_arrays[name], actual_arrays[name]) for name in expected_arrays
    )


def _collect_result_arrays(simulation: SimulatedParticipant) -> dict[Any, NDArray[Any]]:
    """Return each column of the trial log by its name, and each measure by its name and factor levels."""
    run_values_by_column: dict[str, list[NDArray[Any]]] = {}
    for run in simulation.log.runs:
        for name in run.columns:
            run_values_by_column.setdefault(name, []).append(run.get_values(name))
    columns = {name: np.concatenate(run_values) for name, run_values in run_values_by_column.items()}
    measures = {measure_key: np.array(value) for measure_key, value in simulation.measures.values.items()}
    return {**columns, **measures}


def _is_close(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Return whether two arrays are equal, apart from rounding errors in floats."""
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return bool(np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True))
    return bool(np.array_equal(first, second))
