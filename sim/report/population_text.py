"""Sentences on the simulated population: its model, and the values and origins of its parameters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sim.core.formatting import format_count, join_with_and
from sim.core.key_paths import get_value, is_within_key
from sim.participants.cues.parameters import CueSense, PositionPrior
from sim.participants.population import Population
from sim.results.model_parameters import ModelParameter
from sim.results.setting_text import format_setting, format_value
from sim.scenario.origins import ASSUMED, CHANGED, Origin
from sim.scenario.schema import Scenario

ORIGIN_ORDER = ("fitted", "calibrated", "paper", "changed", "assumed")  # of the sentences
MAX_NAMED_CORRELATIONS = 2
MIN_NAMED_VALUES = 4  # of one origin, whatever the budget
SPREAD_RANK = 4  # after every result of `_get_rank`
FACTOR_SECTIONS = ("noise_at", "bound_with")  # their entries are multipliers, so 1 has no effect
MVH_CITATION = "multisensory-visual-haptic; Yildirim and Jacobs, 2013"


class _Statement(NamedTuple):
    """The value of a parameter, or of those fields of its distribution that share an origin."""

    parameter: ModelParameter
    clause: str
    rank: int  # 0 is the most important


def format_population_models(scenario: Scenario, parameters: Sequence[ModelParameter]) -> str:
    """Return a noun phrase for the models that the participants follow, from the scenario's `parameters`."""
    phrases = [_format_model(scenario, parameter) for parameter in parameters if parameter.is_choice]
    names = [parameter.name for parameter in parameters]
    has_cues = any(name.startswith("participant.cues.") for name in names)
    if "participant.timing.bound" in names:
        phrases.insert(0, "a diffusion model of decisions")
    elif has_cues and {"participant.observer", "participant.model"}.isdisjoint(names):
        phrases.insert(0, "a signal detection model with Gaussian sensory noise")
    return join_with_and(phrases or ["the default model"])


def _format_model(scenario: Scenario, choice: ModelParameter) -> str:
    """Return a noun phrase for the model that the parameter `choice` selects."""
    phrase = format_value(scenario, choice.key, choice.value)
    match choice.name.removeprefix("participant."):
        case "observer":
            phrase = f"{phrase} of cue combination"
        case "causal.strategy":
            phrase = f"the strategy of {phrase}"
        case "timing.model":
            phrase = f"{phrase} of the two signals"
        case "shapes.learner" if choice.value != "exemplar":
            phrase = f"{phrase} ({MVH_CITATION})"
    if choice.key == choice.name:
        return phrase
    group = choice.key.removeprefix("participant.groups.").removesuffix(
        choice.name.removeprefix("participant")
    )
    return f"{phrase} in the group {scenario.display_labels.format_name(group)}"


def format_origin(origin: Origin) -> str:
    """Return the participle phrase that states `origin`, such as "fitted to the data of 6 participants"."""
    match origin.kind:
        case "fitted":
            data = "the data" if origin.source else "earlier data"
            if origin.participant_count:
                data = f"the data of {format_count(origin.participant_count, 'participant')}"
            return f"fitted to {data} in {origin.source}" if origin.source else f"fitted to {data}"
        case "calibrated":
            results = f"the results of {origin.source}" if origin.source else "published results"
            return f"calibrated to {results}"
        case "paper":
            return f"taken from {origin.source or 'the literature'}"
        case "changed":
            return "set by us"
    return f"assumed ({origin.source})" if origin.source else "assumed"


def describe_parameters(
    scenario: Scenario, parameters: Sequence[ModelParameter], value_budget: int | None = None
) -> list[str]:
    """Return a sentence for each origin, with the values of those of `parameters` that have it.

    The sentences share a `value_budget`, if any: each gives its most important values and counts the others.
    Assumed defaults and assumed choices of model are not listed.
    """
    statements_by_origin: dict[Origin, list[_Statement]] = {}
    has_defaults = False
    for parameter in parameters:
        if all(origin == ASSUMED for _, origin in parameter.leaves) and is_default(parameter):
            has_defaults |= not parameter.is_choice
            continue
        for origin, statement in _iterate_statements(scenario, parameter):
            statements_by_origin.setdefault(origin, []).append(statement)

    sentences = []
    for origin in sorted(statements_by_origin, key=lambda origin: ORIGIN_ORDER.index(origin.kind)):
        statements = sorted(statements_by_origin[origin], key=lambda statement: statement.rank)
        max_count = value_budget and max(value_budget // len(statements_by_origin), MIN_NAMED_VALUES)
        sentences.append(_build_sentence(origin, statements, max_count))
    if has_defaults:
        subject = "Other parameters" if sentences else "All parameters"
        sentences.append(f"{subject} were assumed, at the software's defaults.")
    return sentences


def _get_rank(scenario: Scenario, parameter: ModelParameter) -> int:
    """Return the rank of `parameter`: 0 for a noise, then an effect's key, then the lapse rate."""
    if parameter.is_choice or parameter.name.startswith("protocol.") or parameter.name.endswith(".noise"):
        return 0
    is_in_null = any(is_within_key(key, parameter.name) for key in scenario.null_hypothesis)
    if is_in_null or parameter.key != parameter.name:
        return 1
    return 2 if parameter.name == "participant.lapse" else 3


def is_default(parameter: ModelParameter) -> bool:
    """Return whether `parameter` is a choice of model, or has the value that needs no key."""
    if parameter.is_choice:
        return True
    *section_names, name = parameter.name.split(".")
    if not set(FACTOR_SECTIONS).isdisjoint(section_names):
        default = 1
    elif parameter.name.startswith("participant.cues."):
        default = CueSense.model_fields[name].default
    elif section_names[-1] == "position":
        default = PositionPrior.model_fields[name].default
    else:
        default = get_value({"participant": Population().model_dump()}, parameter.name)
    return bool(parameter.value == default)


def _iterate_statements(scenario: Scenario, parameter: ModelParameter) -> Iterator[tuple[Origin, _Statement]]:
    """Yield one statement of `parameter` with its origin, or one for each leaf if their origins differ."""
    rank = _get_rank(scenario, parameter)
    leaves = [(leaf, CHANGED if origin.kind == "changed" else origin) for leaf, origin in parameter.leaves]
    origins = {origin for _, origin in leaves}
    if len(origins) == 1:
        clause = format_setting(scenario, parameter.key, parameter.value)
        yield origins.pop(), _Statement(parameter, clause, rank)
        return
    for leaf, origin in leaves:
        clause = format_setting(scenario, leaf.key, leaf.value)
        yield origin, _Statement(parameter, clause, SPREAD_RANK if parameter.is_spread(leaf) else rank)


def _build_sentence(origin: Origin, statements: Sequence[_Statement], max_count: int | None) -> str:
    """Return the sentence that gives `origin` to `statements`, of which it words at most `max_count`."""
    clauses = [statement.clause for statement in statements if not statement.parameter.is_correlation]
    correlations = [statement.clause for statement in statements if statement.parameter.is_correlation]
    if len(correlations) <= MAX_NAMED_CORRELATIONS and (max_count is None or not clauses):
        clauses, correlations = clauses + correlations, []
    if max_count and len(clauses) == max_count + 1:  # a count of one would be no shorter
        max_count += 1
    named_clauses = clauses[:max_count]
    counts = []
    if len(clauses) > len(named_clauses):
        counts.append(f"{len(clauses) - len(named_clauses)} further parameters")
    if correlations:
        counts.append(f"{format_count(len(correlations), 'correlation')} between parameters")
    if not named_clauses:
        return f"In addition, {counts[0]} were {format_origin(origin)}."
    subject = "The following value was" if len(named_clauses) == 1 else "The following values were"
    remainder = f", along with {join_with_and(counts)}" if counts else ""
    return f"{subject} {format_origin(origin)}{remainder}: {'; '.join(named_clauses)}."
