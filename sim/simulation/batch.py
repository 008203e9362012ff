"""Simulate many studies of one scenario at once, reduced to their measures."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError
from sim.protocols.analysis.cohort import Cohort, ParticipantRecord
from sim.protocols.analysis.lazy_results import LazyTestResults
from sim.protocols.analysis.screening import Screening, screen_cohort
from sim.protocols.log import Log, Measures
from sim.scenario.schema import CohortSize, Scenario
from sim.simulation.failures import SimulationError
from sim.simulation.participants import ParticipantId, simulate_participants
from sim.simulation.study import build_cohort, recruit_studies, reduce_trials, validate_trial_count

# How many participants are simulated at a time if a test needs their trials, unless one study has more.
MAX_PARTICIPANTS_WITH_TRIALS = 256
GC_THRESHOLD = 50_000  # new objects between two garbage collections

ScenarioSampler = Callable[[Scenario, int], Scenario]
"""Draws the variant of a scenario that is used for the study with the given index."""


class BatchAnalysis(NamedTuple):
    """The exclusions and tests of a batch at one cohort size. Each array has studies on its first axis."""

    cohort: Cohort
    screening: Screening
    tests: LazyTestResults
    has_failed: BoolArray  # a participant raised an exception, so the study has no results
    hours: FloatArray  # in the lab, summed over the recruited participants


@dataclass(frozen=True)
class StudyBatch:
    """The simulated participants of several studies, before exclusions and tests."""

    scenario: Scenario
    study_indices: range
    cohort: Cohort
    hours: FloatArray  # [study, group, participant]; NaN for a participant who raised an exception
    errors: list[str]  # the messages of those exceptions, by study
    _test_results: list[LazyTestResults] = field(default_factory=list)  # of each analysis so far

    def analyze_studies(self, size: CohortSize = None) -> BatchAnalysis:
        """Apply the scenario's exclusions and tests to the first `size` participants of each group.

        A `size` of None stands for the scenario's own group sizes.
        """
        scenario = self.scenario
        group_sizes = scenario.resolve_sizes(size)
        screening = screen_cohort(self.cohort, scenario.analysis_steps, group_sizes, scenario.cohort.replace)
        study_hours = np.where(screening.recruited, self.hours, 0).sum(axis=(1, 2))
        test_results = LazyTestResults(
            self.cohort, scenario.analysis_steps, screening.included, screening.recruited
        )
        self._test_results.append(test_results)
        return BatchAnalysis(
            self.cohort, screening, test_results, has_failed=np.isnan(study_hours), hours=study_hours
        )

    @property
    def error(self) -> str:
        """The error of the first participant who failed, or else of the tests computed so far, or ""."""
        if self.errors:
            return self.errors[0]
        for test_results in self._test_results:
            for test_name, result in test_results.computed_results.items():
                for study_index, message in zip(self.study_indices, result.errors, strict=False):
                    if message:
                        return f"study {study_index + 1}, test {test_name}: {message}"
        return ""


@contextmanager
def _raise_gc_threshold() -> Iterator[None]:
    """Collect garbage less often: participants are many small objects without reference cycles."""
    previous_threshold = gc.get_threshold()[0]
    if not 0 < previous_threshold < GC_THRESHOLD:
        yield
        return
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(previous_threshold)


@_raise_gc_threshold()
def simulate_batch(
    scenario: Scenario,
    study_indices: range,
    cohort_sizes: Sequence[CohortSize] = (),
    redraw: ScenarioSampler | None = None,
) -> StudyBatch:
    """Simulate independent studies, with enough participants to be analysed at each of `cohort_sizes`.

    Empty `cohort_sizes` stand for the scenario's own size. `redraw`, if given, draws each study's variant of
    `scenario`.
    """
    study_scenarios = {index: redraw(scenario, index) if redraw else scenario for index in study_indices}
    hours_by_id: dict[ParticipantId, float] = {}
    errors_by_id: dict[ParticipantId, str] = {}
    needs_logs = scenario.requires_trials or any(step.reads_trials for step in scenario.analysis_steps)

    def simulate_records(participant_ids: list[ParticipantId]) -> Iterator[ParticipantRecord]:
        """Simulate `participant_ids`, and yield each one's measures, with the trials if a test needs them.

        Store the hours in `hours_by_id` and any error in `errors_by_id`. A participant who fails is excluded.
        """
        scenario_id_pairs = [
            (study_scenarios[participant_id.study_index], participant_id)
            for participant_id in participant_ids
        ]
        simulations = simulate_participants(scenario_id_pairs, needs_logs)
        for participant_id, simulation in zip(participant_ids, simulations, strict=True):
            hours_by_id[participant_id] = simulation.hours
            if scenario.requires_trials:
                validate_trial_count(len(simulation.log) * count_study_participants(scenario, cohort_sizes))
            name = participant_id.format_name(scenario)
            record = ParticipantRecord(name, simulation.log, simulation.measures)
            try:
                if simulation.error:
                    raise SimulationError(simulation.error)
                if needs_logs:
                    record = reduce_trials(scenario, participant_id.group_index, record)
            except InputError as error:
                hours_by_id[participant_id] = np.nan
                errors_by_id[participant_id] = f"study {participant_id.study_index + 1}, {error}"
                record = ParticipantRecord(name, Log(), Measures().exclude("failed"))
            yield record

    cohort = build_cohort(scenario, recruit_studies(scenario, study_indices, cohort_sizes, simulate_records))
    hours = _build_hours_array(hours_by_id, study_indices, cohort.is_present.shape)
    failed_ids = sorted(errors_by_id, key=lambda participant_id: participant_id.study_index)
    errors = [errors_by_id[participant_id] for participant_id in failed_ids]
    return StudyBatch(scenario, study_indices, cohort, hours, errors)


def _build_hours_array(
    hours_by_id: Mapping[ParticipantId, float], study_indices: range, shape: tuple[int, ...]
) -> FloatArray:
    """Arrange `hours_by_id` as [study, group, participant], with 0 where nobody was recruited."""
    # Each id is a tuple of a group index, a study index and a participant index.
    group_indices, absolute_study_indices, participant_indices = map(np.array, zip(*hours_by_id, strict=True))
    batch_rows = (absolute_study_indices - study_indices.start) // study_indices.step
    hours = np.zeros(shape)
    hours[batch_rows, group_indices, participant_indices] = list(hours_by_id.values())
    return hours


def simulate_and_reduce(
    scenario: Scenario,
    study_indices: range,
    reduce_batch: Callable[[StudyBatch], FloatArray],
    cohort_sizes: Sequence[CohortSize] = (),
    redraw: ScenarioSampler | None = None,
) -> tuple[FloatArray, str]:
    """Return the values [study, ...] that `reduce_batch` computes, and the first error message or "".

    If a test needs trials, only a few studies are in memory at a time. `cohort_sizes` are the participants
    per group to analyse (if empty, the scenario's own), and `redraw`, if given, draws each study's variant of
    `scenario`.
    """
    studies_per_batch = len(study_indices)
    if scenario.requires_trials:
        participants_per_study = count_study_participants(scenario, cohort_sizes)
        studies_per_batch = max(MAX_PARTICIPANTS_WITH_TRIALS // participants_per_study, 1)
    reduced_batches = []
    first_error = ""
    for start in range(0, len(study_indices), studies_per_batch):
        batch_study_indices = study_indices[start : start + studies_per_batch]
        batch = simulate_batch(scenario, batch_study_indices, cohort_sizes, redraw)
        reduced_batches.append(reduce_batch(batch))
        first_error = first_error or batch.error
    return np.concatenate(reduced_batches), first_error


def count_study_participants(scenario: Scenario, cohort_sizes: Sequence[CohortSize]) -> int:
    """Return the number of participants in all groups of a study, without replacements.

    Each group has its largest size in `cohort_sizes`, or the scenario's own size if that is empty.
    """
    return sum(scenario.get_max_sizes(cohort_sizes))
