"""Simulate the studies of several designs in chunks: in this process, in workers or on a cluster."""

import logging
import math
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from numbers import Integral
from operator import call
from typing import Any

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, format_option
from sim.output.progress import show_progress
from sim.scenario.schema import Scenario
from sim.simulation.batch import count_study_participants, simulate_batch
from sim.simulation.chunks import ChunkResult, StudyChunk, SweepDesign, simulate_chunk
from sim.simulation.executors import map_parallel
lazy from sim.simulation.checkpoints import CheckpointDirectory
lazy from sim.simulation.dask_executor import run_on_cluster

MAX_REPS = 10_000_000
# Long compared with a chunk's statistics, but short enough that little is lost if the job is killed, and
# that no worker is idle for long at its end.
TARGET_CHUNK_DURATION_S = 0.7
MAX_CHUNK_COUNT = 2000
MAX_PARTICIPANTS_PER_CHUNK = 20_000  # in a chunk of several studies, which bounds a worker's memory
TIMING_COHORT_SIZE = 12  # of the study that measures the cost of a participant in a batch
FAST_PARTICIPANT_DURATION_S = 0.01  # below it, the overhead of a study distorts the timing of one participant

logger = logging.getLogger(__name__)


class _SweepResults:
    """The values of each design, assembled from chunks that arrive in any order."""

    def __init__(self, design_count: int, study_count: int) -> None:
        self.values_by_design: dict[int, FloatArray] = {}
        self.is_missing = np.ones((design_count, study_count), bool)  # [design, study]
        self._study_count = study_count
        self._has_logged_error = False

    def add_chunk(self, design_index: int, result: ChunkResult) -> None:
        """Store the per-study values of `result` for design `design_index`, and log the first error.

        A saved chunk may extend beyond the requested number of studies. That part is ignored.
        """
        start = result.chunk.study_indices.start
        stop = result.chunk.study_indices.stop
        if result.error and not self._has_logged_error and start < self._study_count:
            self._has_logged_error = True
            logger.warning("Counted as failed: %s", result.error)
        if design_index not in self.values_by_design:
            shape = (self._study_count, *result.values.shape[1:])
            self.values_by_design[design_index] = np.empty(shape, result.values.dtype)
        self.values_by_design[design_index][start:stop] = result.values[: max(self._study_count - start, 0)]
        self.is_missing[design_index, start:stop] = False


def run_sweep(
    designs: Sequence[SweepDesign],
    study_count: int,
    worker_count: int | None = None,
    scheduler: Any = None,
    checkpoints: CheckpointDirectory | None = None,
    log_saved_count: bool = True,
) -> list[FloatArray]:
    """Return the values [study, ...] of each of `designs`, for studies 0 to `study_count` - 1.

    A design is a scenario with a function that reduces each simulated study to those values. Studies that
    `checkpoints` holds are not simulated again, and new ones are saved there. The caller validates each
    design's scenario first, with a dry run. `scheduler` is Dask's, or None to run locally. A job of
    several sweeps turns off `log_saved_count`, the message on how many studies were saved.
    """
    validate_reps(study_count)
    results = _SweepResults(len(designs), study_count)
    design_checkpoints = [checkpoints.open_design(design) for design in designs] if checkpoints else []
    for design_index, saved_chunks in enumerate(design_checkpoints):
        for chunk_result in saved_chunks:
            results.add_chunk(design_index, chunk_result)
    saved_count = (~results.is_missing).sum()
    if saved_count and log_saved_count:
        logger.info("Continuing: %d of %d studies are already saved.", saved_count, results.is_missing.size)

    chunks = _split_into_chunks(designs, results.is_missing)
    with closing(_execute_chunks(designs, chunks, worker_count, scheduler)) as chunk_results:
        saved_fraction = saved_count / results.is_missing.size
        for chunk_result in show_progress(chunk_results, len(chunks), "Studies", saved_fraction):
            design_index = chunk_result.chunk.design_index
            if checkpoints:
                design_checkpoints[design_index].save_chunk(chunk_result)
            results.add_chunk(design_index, chunk_result)
    return [results.values_by_design[design_index] for design_index in range(len(designs))]


def validate_reps(reps: int, max_reps: int = MAX_REPS, min_reps: int = 1) -> None:
    """Raise an `InputError` unless the option `reps` is an integer from `min_reps` to `max_reps`."""
    if not (isinstance(reps, Integral) and min_reps <= reps <= max_reps):
        raise InputError(
            f"{format_option('reps')} must be a whole number from {min_reps} to {max_reps:,}, not {reps!r}"
        )


def _execute_chunks(
    designs: Sequence[SweepDesign], chunks: list[StudyChunk], worker_count: int | None, scheduler: Any
) -> Generator[ChunkResult]:
    """Yield the results of `chunks`, computed on the Dask `scheduler` if there is one and else locally.

    A chunk is a range of studies of one of `designs`. A `worker_count` of None is chosen automatically.
    """
    if scheduler and chunks:
        return run_on_cluster(scheduler, designs, chunks)
    tasks = [partial(simulate_chunk, designs[chunk.design_index], chunk) for chunk in chunks]
    return map_parallel(call, tasks, worker_count)


def _split_into_chunks(designs: Sequence[SweepDesign], is_missing: BoolArray) -> list[StudyChunk]:
    """Split the studies where `is_missing` [design, study] into chunks of about equal duration."""
    participant_counts = [count_study_participants(design.scenario, design.sizes) for design in designs]
    study_durations_s = {
        index: participant_counts[index] * _measure_participant_duration(design.scenario)
        for index, design in enumerate(designs)
        if is_missing[index].any()
    }
    total_duration_s = sum(
        duration_s * is_missing[index].sum() for index, duration_s in study_durations_s.items()
    )
    chunk_duration_s = max(TARGET_CHUNK_DURATION_S, total_duration_s / MAX_CHUNK_COUNT)

    chunks = []
    for design_index, study_duration_s in study_durations_s.items():
        max_study_count = MAX_PARTICIPANTS_PER_CHUNK / participant_counts[design_index]
        chunk_size = math.ceil(min(chunk_duration_s / study_duration_s, max_study_count))
        # Each run of missing studies starts at an even entry of `edges`, and stops at the next entry.
        edges = np.flatnonzero(np.diff(is_missing[design_index], prepend=False, append=False)).tolist()
        for run_start, run_stop in zip(edges[::2], edges[1::2], strict=True):
            for start in range(run_start, run_stop, chunk_size):
                chunks.append(StudyChunk(design_index, range(start, min(start + chunk_size, run_stop))))
    return chunks


def _measure_participant_duration(scenario: Scenario) -> float:
    """Return the seconds that simulating a participant takes. This also compiles kernels for the workers."""
    # Take the faster of two runs, since the first may include compilation.
    single_duration_s = min(_measure_duration_at_size(scenario, 1) for _ in range(2))
    # A participant costs less in a batch.
    is_batched = all(protocol.max_batch_size > 1 for protocol in scenario.protocol.group_protocols.values())
    if single_duration_s < FAST_PARTICIPANT_DURATION_S or is_batched or scenario.requires_trials:
        return _measure_duration_at_size(scenario, TIMING_COHORT_SIZE)
    return single_duration_s


def _measure_duration_at_size(scenario: Scenario, size: int) -> float:
    """Simulate one study with `size` participants per group, and return the seconds per participant."""
    start_time = time.perf_counter()
    batch = simulate_batch(scenario, range(1), [size])
    if scenario.requires_trials and size > 1:  # a test on trials can cost more than simulating them
        dict(batch.analyze_studies(size).tests)
    return (time.perf_counter() - start_time) / int(batch.cohort.is_present.sum())
