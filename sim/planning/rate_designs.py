"""Specify and simulate the studies from which power, assurance and false-positive rates are estimated."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Literal

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.planning.grid import select_tests
from sim.scenario.loading import load
from sim.scenario.schema import CohortSize, Scenario
from sim.scenario.variants import draw_posterior_scenario, list_uncertain_keys
from sim.simulation.checkpoints import CheckpointDirectory, compute_design_digest
from sim.simulation.chunks import SweepDesign
from sim.simulation.outcomes import compute_outcomes
from sim.simulation.sweep import run_sweep

RateName = Literal["power", "assurance", "false_positives", "reference", "null"]
"""A set of studies. The first three are columns of a power table. Those of "reference" come from
`find_reference_scenario`, and those of "null" from `add_least_favourable_outcomes`."""
RateDesigns = dict[RateName, SweepDesign]
RateOutcomes = dict[RateName, FloatArray]
"""Each array is [study, size, test, field], with the fields of `sim.simulation.outcomes`."""


def build_rate_designs(
    scenario: Scenario,
    test_names: list[str],
    sizes: Sequence[CohortSize],
    alpha: float,
    include_null: bool = False,
    fixed_keys: Collection[str] = (),
) -> RateDesigns:
    """Return what to simulate for power, for any assurance and, with `include_null`, for false positives.

    For assurance, each study redraws the scenario's uncertain parameters, except at the scenario keys in
    `fixed_keys`, which the user chose. `sizes` are the cohort sizes, and `alpha` is the significance level.
    """
    power_design = SweepDesign(scenario, partial(compute_outcomes, test_names, sizes, alpha), sizes)
    designs: RateDesigns = {"power": power_design}
    if scenario.uncertainty:
        designs["assurance"] = power_design
        uncertain_keys = list_uncertain_keys(scenario, fixed_keys)
        if uncertain_keys or scenario.uncertainty.samples:
            draw_scenario = partial(draw_posterior_scenario, keys=uncertain_keys)
            designs["assurance"] = power_design._replace(redraw=draw_scenario)
    if include_null:
        designs["false_positives"] = power_design._replace(scenario=load_null_scenario(scenario, test_names))
    return designs


def load_null_scenario(scenario: Scenario, test_names: Sequence[str] = ()) -> Scenario:
    """Return `scenario` with its `null_hypothesis` applied, which must preserve `test_names`.

    `null_hypothesis` holds the overrides, by scenario key, that remove the effect under study.
    """
    if not scenario.null_hypothesis:
        raise InputError(
            f"{format_option('null', True)} needs `null_hypothesis:` in the scenario: "
            "the keys that remove the effect"
        )
    try:
        null_scenario = load(scenario, set=scenario.null_hypothesis, option="key")
        select_tests(null_scenario, test_names)
    except InputError as error:
        raise InputError(f"null_hypothesis: {error}") from None
    return null_scenario


def simulate_designs(
    designs_by_variant: Sequence[RateDesigns],
    study_count: int,
    worker_count: int | None = None,
    scheduler: Any = None,
    checkpoints: CheckpointDirectory | None = None,
) -> list[RateOutcomes]:
    """Return each variant's outcomes in studies 0 to `study_count` - 1. Equal designs are simulated once.

    A variant is one combination of the varied values. It has a design for each rate, such as power or
    assurance, and gets an array [study, size, test, field] for each. `scheduler` is Dask's, if any.
    """
    designs_by_digest: dict[str, SweepDesign] = {}
    digests_by_variant = []
    for designs in designs_by_variant:
        digests = {rate: compute_design_digest(design) for rate, design in designs.items()}
        designs_by_digest |= zip(digests.values(), designs.values(), strict=True)
        digests_by_variant.append(digests)

    outcomes = run_sweep(list(designs_by_digest.values()), study_count, worker_count, scheduler, checkpoints)
    outcomes_by_digest = dict(zip(designs_by_digest, outcomes, strict=True))
    return [
        {rate: outcomes_by_digest[digest] for rate, digest in digests.items()}
        for digests in digests_by_variant
    ]
