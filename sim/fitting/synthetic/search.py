"""Fitting by simulation: rounds of simulated studies in a shrinking box around the estimate."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.fitting.estimate import NormalizedEstimate
from sim.fitting.parameter_space import ParameterSpace
from sim.fitting.synthetic.surrogate import QuadraticSurrogate, generate_antithetic_points
from sim.introspection.usage import is_key_used
from sim.output.progress import track_stage
from sim.scenario.loading import load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.scenario.variants import build_variant
from sim.simulation.batch import StudyBatch
from sim.simulation.chunks import SweepDesign
from sim.simulation.sweep import run_sweep

MIN_SIMULATION_COUNT = 40
MAX_SIMULATION_COUNT = 100_000
# Each round's fraction of the studies, and the fraction of the surrogate's box in which they lie.
ROUNDS = ((0.25, 1.0), (0.25, 1.0), (0.2, 0.6), (0.15, 0.2), (0.15, 0.1))
HALF_WIDTH_IN_SDS = 3.5  # of the surrogate's box, in posterior SDs
MAX_HALF_WIDTH = 0.7

logger = logging.getLogger(__name__)


class Summarizer(NamedTuple):
    """Computes summaries of the scenario under `overrides`, which take precedence over the fitted keys."""

    summarize_batch: Callable[[StudyBatch], FloatArray]  # returns [study, summary]
    overrides: Overrides


class SummarySimulator:
    """Simulates studies of `base` at points of `space`, and joins the summaries of all `summarizers`."""

    def __init__(
        self,
        base: Scenario,
        space: ParameterSpace,
        summarizers: Sequence[Summarizer],
        worker_count: int | None,
    ) -> None:
        """Prepare a copy of the scenario `base` for each of `summarizers`, with that one's overrides.

        A summarizer computes summary statistics of simulated studies. `space` has the free parameters and
        their search ranges. The published results (`expect`) and any previous fit's `uncertainty` are
        dropped.
        """
        self.space = space
        self.summarizers = summarizers
        self.worker_count = worker_count
        self.seed = base.seed
        base = base.model_copy(update={"expect": [], "uncertainty": None})
        self.scenarios = [load(base, set=summarizer.overrides) for summarizer in summarizers]

    def simulate_box(
        self, centre: FloatArray, half_widths: FloatArray, study_count: int, round_index: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return points [study, coordinate] in a box, and the summaries [study, summary] of a study at each.

        The second half of the points are reflections of the first, with the same random numbers.
        """
        pair_count = max(study_count // 2, 1)
        point_sets = generate_antithetic_points(pair_count, centre, half_widths, self.seed + round_index)
        value_sets = [self.space.to_values(points) for points in point_sets]
        return np.concatenate(point_sets), self.simulate_summaries(value_sets, round_index)

    def simulate_summaries(self, value_sets: Sequence[FloatArray], round_index: int) -> FloatArray:
        """Simulate a study for each row of each of `value_sets`, and return their summaries [study, summary].

        Each set has the free parameters' values [study, parameter], and the sets' results are stacked in
        order. Each `round_index` has its own random numbers, which all sets share. `redraw` builds the
        scenario of one study from its row.
        """
        seed = self.seed + (round_index + 1) * 2**32  # a distinct seed for each round, 2**32 apart
        designs = []
        for parameter_values in value_sets:
            for scenario, summarizer in zip(self.scenarios, self.summarizers, strict=True):
                redraw = partial(_build_study_scenario, self.map_key_columns(summarizer), parameter_values)
                round_scenario = scenario.model_copy(update={"seed": seed})
                designs.append(SweepDesign(round_scenario, summarizer.summarize_batch, redraw=redraw))
        summaries_by_design = run_sweep(designs, len(value_sets[0]), self.worker_count)
        # There is a design for each set and summarizer. The summarizers of one set supply adjacent columns.
        summaries_by_set = batched(summaries_by_design, len(self.summarizers), strict=True)
        return np.vstack([np.hstack(summaries) for summaries in summaries_by_set])

    def map_key_columns(self, summarizer: Summarizer) -> dict[str, int]:
        """Return the index in `space.keys` of each scenario key that `summarizer` does not override.

        Keys are dotted paths, and an override also covers the keys below it.
        """
        overridden_prefixes = tuple(f"{key}." for key in summarizer.overrides)
        return {
            key: column
            for column, key in enumerate(self.space.keys)
            if not f"{key}.".startswith(overridden_prefixes)
        }


def _build_study_scenario(
    key_columns: dict[str, int], parameter_values: FloatArray, scenario: Scenario, study_index: int
) -> Scenario:
    """Return `scenario` with its free parameters at row `study_index` of `parameter_values`.

    `parameter_values` is [study, parameter], and `key_columns` maps each scenario key (dotted path) to set to
    its column.
    """
    study_values = {
        scenario_key: float(parameter_values[study_index, column])
        for scenario_key, column in key_columns.items()
    }
    return build_variant(scenario, study_values)


def is_simulation_expensive(scenario: Scenario) -> bool:
    """Return whether the stimuli are shapes, which take a hundred times as long to simulate as cues."""
    return is_key_used(scenario, "participant.shapes")


def get_default_simulation_count(scenario: Scenario, space: ParameterSpace) -> int:
    """Return the number of studies that one fit simulates, which grows with the free parameters in `space`.

    A scenario that is fast to simulate gets five times as many as a slow one.
    """
    dimension = len(space.start_point)
    minimal_count = 100 + 20 * dimension  # a fixed base, and 20 studies for each fitted coordinate
    return minimal_count if is_simulation_expensive(scenario) else 5 * minimal_count


@track_stage("Studies")
def search_parameters(
    simulator: SummarySimulator, observed: FloatArray, simulation_count: int
) -> tuple[QuadraticSurrogate, NormalizedEstimate]:
    """Fit the summary statistics `observed` with `simulation_count` simulated studies in all.

    Each round simulates studies in a box of the unit cube, refits the surrogate (a regression of the
    summaries on the coordinates) to all studies so far, and centres the box on the new estimate. Return the
    last surrogate, which is valid near the estimate, and that estimate.
    """
    if not MIN_SIMULATION_COUNT <= simulation_count <= MAX_SIMULATION_COUNT:
        raise InputError(
            f"{format_option('reps')} must be from {MIN_SIMULATION_COUNT} to {MAX_SIMULATION_COUNT:,}, "
            f"not {simulation_count:,}"
        )
    start_point = simulator.space.start_point
    # The first box is the whole unit cube.
    centre = np.full(len(start_point), 0.5)
    half_widths = np.full(len(start_point), 0.5)
    points_by_round, summaries_by_round, study_ids_by_round = [], [], []
    for round_index, (study_fraction, width_fraction) in enumerate(ROUNDS):
        remaining_fraction = sum(fraction for fraction, _ in ROUNDS[round_index:])
        with track_stage("Studies", study_fraction / remaining_fraction):
            points, summaries = simulator.simulate_box(
                centre, width_fraction * half_widths, int(study_fraction * simulation_count), round_index
            )
        points_by_round.append(points)
        summaries_by_round.append(summaries)
        # A point and its reflection, in the second half, share their random numbers and thus their id.
        study_ids_by_round.append(round_index + np.tile(np.arange(len(points) // 2), 2))
        surrogate = QuadraticSurrogate.from_simulations(
            np.concatenate(points_by_round),
            np.concatenate(summaries_by_round),
            np.concatenate(study_ids_by_round),
            centre,
            half_widths,
        )
        estimate = surrogate.build_likelihood(observed).estimate_keys(start_point)
        centre = estimate.point
        posterior_sds = np.sqrt(np.diag(estimate.covariance))
        # The box shrinks by at most a factor of 4 in one round.
        half_widths = np.clip(HALF_WIDTH_IN_SDS * posterior_sds, half_widths / 4, MAX_HALF_WIDTH)
        if is_simulation_expensive(simulator.scenarios[0]):
            formatted_values = ", ".join(f"{value:.3g}" for value in simulator.space.to_values(centre))
            logger.info("Round %d of %d: %s", round_index + 1, len(ROUNDS), formatted_values)
    return surrogate, estimate
