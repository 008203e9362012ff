"""Infer `origins` for a file without that section, from what `fit` wrote in releases 0.1 and 0.2."""

import math
from itertools import combinations
from statistics import geometric_mean
from typing import Any

from pydantic import ValidationError

from sim.core.key_paths import get_value
from sim.scenario.raw_data import ScenarioData, get_section
from sim.scenario.uncertainty import PilotSample, Uncertainty

TITLE_PREFIX = "Fitted to "  # of a scenario that was inferred from a table; the files' names follow
ROUNDING_TOLERANCE = 2e-3  # relative; a fit stores four significant digits
# With fewer traits, a complete set of correlations may be the user's own and not an observer fit's.
MIN_CORRELATED_TRAITS = 3


def infer_origins(data: ScenarioData, merged_data: ScenarioData, is_old_release: bool) -> list[ScenarioData]:
    """Return the entries of `origins` that one file's `calibrate` and `uncertainty` sections imply.

    `data` has the file's own keys, and `merged_data` also the inherited ones. A key under `calibrate` without
    an estimate may be yet to be fitted. It counts only if `is_old_release`, since 0.1 stored no estimates.
    """
    try:
        uncertainty = Uncertainty.model_validate(data.get("uncertainty"))
    except ValidationError:  # `load` reports it, with its location
        return []
    estimates: dict[str, Any] = {key: estimate.value for key, estimate in uncertainty.estimates.items()}
    estimates |= {key: draws[0] for key, draws in uncertainty.choices.items()}
    if is_old_release:
        estimates = {key: get_value(merged_data, key) for key in get_section(data, "calibrate")} | estimates
    calibrated_keys = get_section(merged_data, "calibrate").keys() | get_section(data, "calibrate").keys()
    calibrated_values = {key: value for key, value in estimates.items() if key in calibrated_keys}
    fitted_values = {key: value for key, value in estimates.items() if key not in calibrated_keys}
    entries = [
        {"origin": "calibrated", "values": calibrated_values},
        {"origin": "fitted", "values": fitted_values | _find_observer_fit_values(data, list(fitted_values))},
    ]
    if uncertainty.samples:
        entries += _infer_table_fit_entries(data, uncertainty.samples)
    return [entry for entry in entries if entry["values"]]


def _find_observer_fit_values(data: ScenarioData, estimated_keys: list[str]) -> dict[str, Any]:
    """Return, by dotted key, the values in `data` that a fit of observers wrote without an estimate.

    They are the correlations and, with groups, the pooled population. Such a fit has an SD among
    `estimated_keys` for each of its traits, and a correlation for each pair of them.
    """
    group_sections = [f"participant.groups.{name}" for name in get_section(data, "participant", "groups")]
    values: dict[str, Any] = {}
    for section in ("participant", *group_sections):
        traits = [
            key.removeprefix(f"{section}.").rpartition(".")[0]
            for key in estimated_keys
            if key.startswith(f"{section}.") and key.endswith((".log_sd", ".sd"))
        ]
        correlations = _select_correlations(data, section, traits)
        if len(traits) < MIN_CORRELATED_TRAITS or len(correlations) < math.comb(len(traits), 2):
            continue
        values[f"{section}.correlations"] = correlations
        if section != "participant":
            values["participant.correlations"] = _select_correlations(data, "participant", traits)
            values |= {f"participant.{trait}": get_value(data, f"participant.{trait}") for trait in traits}
    return values


def _select_correlations(data: ScenarioData, section: str, traits: list[str]) -> list[Any]:
    """Return the entries of `correlations`, under the dotted key `section`, that join two of `traits`."""
    correlations = get_value(data, f"{section}.correlations")
    if not isinstance(correlations, list):
        return []
    pairs = [[first, second] for first, second in combinations(traits, 2)]
    pairs += [pair[::-1] for pair in pairs]
    return [correlation for correlation in correlations if get_value(correlation, "between") in pairs]


def _infer_table_fit_entries(data: ScenarioData, samples: list[PilotSample]) -> list[ScenarioData]:
    """Return the entries of a scenario that was inferred from a table, with the pilot's `samples`.

    The file has no second copy of its estimates, so its distributions are taken to be the fitted ones. The
    exception is the median noises, which are all changed if they contradict the null hypothesis.
    """
    traits = [trait for sample in samples for trait in sample.errors]
    values: dict[str, Any] = {}
    for trait in ("lapse", *traits):
        distribution = get_value(data, f"participant.{trait}")
        if get_value(distribution, "dist") == ("normal" if trait.endswith(".bias") else "lognormal"):
            values |= {f"participant.{trait}.{name}": value for name, value in distribution.items()}
    if correlations := _select_correlations(data, "participant", traits):
        values["participant.correlations"] = correlations
    medians = {key: value for key, value in values.items() if key.endswith(".noise.median")}
    changed_medians = medians if _is_inconsistent_with_null(data, medians) else {}

    title = str(data.get("title"))
    # Each group of participants has one sample of noises.
    noise_samples = [sample for sample in samples if any(key.endswith(".noise") for key in sample.errors)]
    fitted_entry = {
        "origin": "fitted",
        "source": title.removeprefix(TITLE_PREFIX) if title.startswith(TITLE_PREFIX) else "",
        "participants": sum(sample.people for sample in noise_samples) or None,
        "values": {key: value for key, value in values.items() if key not in changed_medians},
    }
    return [fitted_entry, {"origin": "changed", "values": changed_medians}]


def _is_inconsistent_with_null(data: ScenarioData, medians: dict[str, Any]) -> bool:
    """Return whether `medians`, by dotted key, lack the geometric mean that the fit wrote into the null."""
    null_values = [get_section(data, "null_hypothesis").get(key) for key in medians]
    numbers = [*null_values, *medians.values()]
    if not medians or not all(isinstance(number, int | float) and number > 0 for number in numbers):
        return False
    return not math.isclose(geometric_mean(medians.values()), null_values[0] or 0, rel_tol=ROUNDING_TOLERANCE)
