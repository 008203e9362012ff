"""Calibrate the shape learner, for v_h.yaml: python -m scripts.calibrate_shapes

This is the search of `vpsim fit --scenario yildirim_jacobs_2013`, but the studies meet different sets of
Fribbles, so that the values suit no one set, and their intervals allow for the paper's objects being others.
"""

import logging
from collections.abc import Sequence

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.calibration.estimator import build_calibration_update
from sim.fitting.parameter_space import ParameterSpace
from sim.fitting.synthetic.search import Summarizer, SummarySimulator, search_parameters
from sim.scenario.loading import load
from sim.scenario.yaml_io import dump_yaml
from sim.simulation.batch import StudyBatch

STUDY_COUNT = 240
STIMULUS_SEEDS = range(1, 41)
PUBLISHED_F = {"group": 44, "block": 70, "group:block": 4}
MEAN_SQUARE_OF_BLOCK = 0.74  # with its F it gives the one error term, and so the other mean squares
COMPLETE_TRANSFER = {"V-H": 0.0, "H-V": 0.0}  # p = .93 and .90
PAPER_SCENARIO = load("yildirim_jacobs_2013")


class StimulusSamplingSimulator(SummarySimulator):
    """The stimulus seed is one more key that differs between studies, but is not fitted."""

    def simulate_summaries(self, value_sets: Sequence[FloatArray], round_index: int) -> FloatArray:
        seeds = np.resize(np.random.default_rng(round_index).permutation(STIMULUS_SEEDS), len(value_sets[0]))
        return super().simulate_summaries(
            [np.column_stack([values, seeds]) for values in value_sets], round_index
        )

    def map_key_columns(self, summarizer: Summarizer) -> dict[str, int]:
        return super().map_key_columns(summarizer) | {"protocol.stimuli.seed": -1}


def compute_summaries(batch: StudyBatch) -> FloatArray:
    """Return the log ANOVA statistics and the transfer effects, with axes [study, summary]."""
    tests = batch.analyze_studies().tests
    anova_statistics = [tests[f"pooled_as_published:{effect}"].statistic for effect in PUBLISHED_F]
    anova_statistics.append(tests["pooled_as_published:block"].mean_square)
    return np.column_stack(
        [*np.log(anova_statistics), *(tests[f"transfer:{group}"].effect for group in COMPLETE_TRANSFER)]
    )


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    space = ParameterSpace.from_scenario(PAPER_SCENARIO)
    observed = np.array([*np.log([*PUBLISHED_F.values(), MEAN_SQUARE_OF_BLOCK]), *COMPLETE_TRANSFER.values()])
    _, estimate = search_parameters(
        StimulusSamplingSimulator(PAPER_SCENARIO, space, [Summarizer(compute_summaries, {})], worker_count=1),
        observed,
        STUDY_COUNT,
    )
    calibrated_scenario = build_calibration_update(PAPER_SCENARIO, space, estimate).to_scenario()
    print(dump_yaml({"uncertainty": calibrated_scenario.to_dict()["uncertainty"]}))
