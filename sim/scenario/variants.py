"""Build variants of a scenario with other values of its keys, fast enough to do so for every study."""

from collections.abc import Collection, Mapping

from sim.core.key_paths import get_value
from sim.participants.streams import Streams
from sim.scenario.loading import derive_scenario
from sim.scenario.population_values import replace_population_values
from sim.scenario.schema import Scenario


def build_variant(scenario: Scenario, values: Mapping[str, float | str]) -> Scenario:
    """Set `values` by dotted key, as `load` does, but reuse the protocol if only `participant` changes."""
    if not all(key.startswith("participant.") for key in values):
        return derive_scenario(scenario, values)
    population_values = {key.removeprefix("participant."): value for key, value in values.items()}
    population = replace_population_values(scenario.participant, population_values)
    return scenario.model_copy(update={"participant": population})


def list_uncertain_keys(scenario: Scenario, fixed_keys: Collection[str] = ()) -> list[str]:
    """Return the fitted keys that still have their fitted value, and are not in or under `fixed_keys`.

    The keys are dotted paths of scenario settings. A numeric one is under `uncertainty.estimates`; a
    categorical one is under `uncertainty.choices`, where the first posterior draw is the fitted value.
    """
    uncertainty = scenario.uncertainty
    if uncertainty is None:
        return []
    fitted_values: dict[str, float | str] = {
        key: estimate.value for key, estimate in uncertainty.estimates.items()
    }
    fitted_values |= {key: draws[0] for key, draws in uncertainty.choices.items()}
    data = scenario.to_dict()
    fixed_prefixes = tuple(f"{key}." for key in fixed_keys)
    return [
        key
        for key, value in fitted_values.items()
        if get_value(data, key) == value and not f"{key}.".startswith(fixed_prefixes)
    ]


def draw_posterior_scenario(
    scenario: Scenario, study_index: int, keys: Collection[str] | None = None
) -> Scenario:
    """Return the scenario of study `study_index`, with parameters drawn from `scenario.uncertainty`.

    The population is redrawn if there are pilot `samples`. Of the fitted settings, only the dotted `keys` are
    drawn: by default, those of `list_uncertain_keys`. A setting takes a stored posterior draw if it has any,
    and otherwise a quantile of its interval at a correlated standard normal deviate.
    """
    uncertainty = scenario.uncertainty
    if uncertainty is None:
        return scenario
    if keys is None:
        keys = list_uncertain_keys(scenario)
    rng = Streams(scenario.seed, (study_index,), "pilot")["uncertainty"]
    population = (
        uncertainty.draw_population(scenario.participant, rng)
        if uncertainty.samples
        else scenario.participant
    )
    drawn_scenario = scenario.model_copy(update={"participant": population, "uncertainty": None})
    if not keys:
        return drawn_scenario

    deviates = uncertainty.cholesky_factor @ rng.standard_normal(len(uncertainty.estimates))
    values: dict[str, float | str] = {}
    for (key, estimate), deviate in zip(uncertainty.estimates.items(), deviates.tolist(), strict=True):
        if key not in keys:
            continue
        if estimate.draws:
            values[key] = estimate.draws[study_index % len(estimate.draws)]
        else:
            values[key] = estimate.compute_quantile(deviate)
    for key, draws in uncertainty.choices.items():
        if key in keys:
            values[key] = draws[study_index % len(draws)]
    return build_variant(drawn_scenario, values)
