"""The unit of work of a sweep: a range of studies of one design."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sim.core.arrays import FloatArray
from sim.scenario.schema import CohortSize, Scenario
from sim.simulation.batch import ScenarioSampler, StudyBatch, simulate_and_reduce


class SweepDesign(NamedTuple):
    """What to simulate, and what to keep of each study. `reduce` and `redraw` must be picklable."""

    scenario: Scenario
    reduce: Callable[[StudyBatch], FloatArray]  # returns an array with studies on its first axis
    sizes: Sequence[CohortSize] = ()
    redraw: ScenarioSampler | None = None
    first_study_index: int = 0  # added to each study index, to obtain studies that were not used before


class StudyChunk(NamedTuple):
    """Consecutive studies of one of a sweep's designs."""

    design_index: int
    study_indices: range


class ChunkResult(NamedTuple):
    """The reduced studies of a chunk."""

    chunk: StudyChunk
    values: FloatArray  # [study, ...]
    error: str = ""  # the message of the first failure


def simulate_chunk(design: SweepDesign, chunk: StudyChunk) -> ChunkResult:
    """Simulate the studies of `chunk`, and reduce each to the values that `design.reduce` computes."""
    offset = design.first_study_index
    study_indices = range(offset + chunk.study_indices.start, offset + chunk.study_indices.stop)
    study_values, first_error = simulate_and_reduce(
        design.scenario, study_indices, design.reduce, design.sizes, design.redraw
    )
    return ChunkResult(chunk, study_values, first_error)
