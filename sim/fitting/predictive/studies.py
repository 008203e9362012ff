"""The pilot, and studies of its size from a fitted scenario, under the scenario's analysis."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import batched, product
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray
from sim.core.errors import InputError
from sim.fitting.predictive.replay import can_replay_trials, concatenate_logs, replay_trials
from sim.fitting.predictive.trial_scaling import scale_trial_counts
from sim.fitting.study_data import StudyLogs, measure_participants
from sim.introspection.usage import is_key_used
from sim.protocols.analysis.cohort import Cohort, ParticipantRecord
from sim.protocols.analysis.hypothesis import HypothesisTestResult
from sim.protocols.analysis.lazy_results import LazyTestResults
from sim.protocols.analysis.screening import Screening, screen_cohort
from sim.protocols.log import MeasureKey
from sim.scenario.schema import Scenario
from sim.simulation.participants import (
    ParticipantId,
    SimulatedParticipant,
    simulate_in_lock_step,
    simulate_participants,
)
from sim.simulation.study import (
    StudyRecords,
    build_cohort,
    build_single_study_cohort,
    reduce_trials,
    screen_recorded_study,
)

FIRST_STUDY_INDEX = 10**9  # beyond those of any other command, so no simulated pilot is among the studies
MIN_STUDY_COUNT = 15
MAX_STUDY_COUNT = 60
# The cost of a simulation is counted in trials, so that the number of studies depends on no timer.
COST_BUDGET = 1_000_000
PARTICIPANT_COST = 500
CELL_COST = 100  # of one participant's measure at one combination of factor levels
LOG_COST = 5000  # of one participant, if the analysis reads single trials
MAX_BATCH_TRIALS = 1_000_000  # that are replayed at once
MAX_TRIAL_TEST_TRIALS = 50_000  # of a pilot whose tests on single trials are checked
MIN_DEFINED_FRACTION = 0.5  # of the simulated studies, for a test to be checked


class AnalysedStudies(NamedTuple):
    """The measures, exclusions and tests of one or more studies."""

    cohort: Cohort
    included: BoolArray  # [study, group, participant]
    tests: LazyTestResults


class ResultPair(NamedTuple):
    """One test's results in the simulated studies, and in the pilot."""

    predicted: HypothesisTestResult
    pilot: HypothesisTestResult


class PredictiveStudies:
    """Analyses a pilot and simulates studies of its size, each on first use.

    Simulated participants get the trials of the pilot's participants if those can be replayed, and otherwise
    the scenario's own design with about as many trials.
    """

    def __init__(self, scenario: Scenario, pilot_logs: StudyLogs) -> None:
        self.scenario = scenario
        self._pilot_records = pilot_logs
        self._logs_by_group = [[record.log for record in records] for records in pilot_logs]
        self._trial_count = sum(len(log) for logs in self._logs_by_group for log in logs)

    @cached_property
    def pilot(self) -> AnalysedStudies:
        """The pilot, as `analyze` measures, screens and tests it."""
        scenario = self.scenario
        cohort = build_single_study_cohort(scenario, measure_participants(scenario, self._pilot_records))
        return self._run_tests(cohort, screen_recorded_study(scenario, cohort))

    @cached_property
    def simulated(self) -> AnalysedStudies:
        """All simulated studies."""
        return self._analyse_studies(self._simulated_records)

    @property
    def trial_ratio(self) -> float:
        """The pilot's trial count per participant over that of the simulated studies."""
        return 1.0 if self._is_replayed else self._scaled_design[1]

    @property
    def results(self) -> dict[str, ResultPair]:
        """The results of each test that can be checked, by name."""
        return {name: outcome for name, outcome in self._outcomes.items() if not isinstance(outcome, str)}

    @property
    def unchecked_tests(self) -> dict[str, list[str]]:
        """The names of the other tests, by the reason why they cannot be checked."""
        names_by_reason: dict[str, list[str]] = {}
        for name, outcome in self._outcomes.items():
            if isinstance(outcome, str):
                names_by_reason.setdefault(outcome, []).append(name)
        return names_by_reason

    @cached_property
    def _outcomes(self) -> dict[str, ResultPair | str]:
        """Each test's results, or the reason why it cannot be checked, by name."""
        outcomes: dict[str, ResultPair | str] = {}
        for test_name in self.scenario.tests:
            try:
                outcomes[test_name] = self._compute_results(test_name)
            except InputError as error:
                outcomes[test_name] = str(error)
        return outcomes

    def _compute_results(self, test_name: str) -> ResultPair:
        """Return the results of one test, or raise `InputError` if they cannot be compared."""
        requires_trials = self.scenario.get_test_step(test_name).required_data == "trials"
        if requires_trials and self._trial_count > MAX_TRIAL_TEST_TRIALS:
            raise InputError(
                f"a test on more than {MAX_TRIAL_TEST_TRIALS:,} single trials is too slow to repeat"
            )
        pilot = self.pilot.tests[test_name]
        if not np.isfinite(pilot.effect[0]):
            if np.isfinite(pilot.p[0]):
                raise InputError("the test reports no effect size")
            _prefix, _separator, cause = pilot.format_apa(0).rpartition("undefined: ")
            raise InputError(f"the result is undefined in the pilot ({cause})")
        predicted = (self._first_simulated if requires_trials else self.simulated).tests[test_name]
        if np.isfinite(predicted.effect).mean() < MIN_DEFINED_FRACTION:
            raise InputError("the result is undefined in most simulated studies of the pilot's size")
        if predicted.is_signed != pilot.is_signed:
            raise InputError("a factor has other levels in the pilot than in the scenario")
        return ResultPair(predicted, pilot)

    @cached_property
    def _first_simulated(self) -> AnalysedStudies:
        """The first `MIN_STUDY_COUNT` simulated studies, for tests that run study by study."""
        return self._analyse_studies(self._simulated_records[:MIN_STUDY_COUNT])

    @cached_property
    def _is_replayed(self) -> bool:
        """Whether the simulated participants get the pilot's own trials."""
        return can_replay_trials(self.scenario, self._logs_by_group)

    @cached_property
    def _scaled_design(self) -> tuple[Scenario, float]:
        """The scenario with about the pilot's trial count, and the `trial_ratio` that remains."""
        return scale_trial_counts(self.scenario, self._logs_by_group)

    @cached_property
    def _keeps_logs(self) -> bool:
        """Whether the analysis reads single trials."""
        return self.scenario.requires_trials or any(
            step.reads_trials for step in self.scenario.analysis_steps
        )

    @cached_property
    def _simulated_records(self) -> list[StudyRecords]:
        """The simulated participants [study][group][participant], with only the cells that the pilot has."""
        scenario = self.scenario
        pilot_cohort = self.pilot.cohort
        study_indices = range(FIRST_STUDY_INDEX, FIRST_STUDY_INDEX + self._count_studies())
        studies: list[StudyRecords] = [[[] for _ in scenario.groups] for _ in study_indices]
        for group_index, records in enumerate(self._pilot_records):
            cell_indices = np.flatnonzero(pilot_cohort.group_has_cell[group_index])
            cells = [pilot_cohort.cells[index] for index in cell_indices]
            simulations = self._simulate_group(group_index, study_indices) if records else ()
            for (study, pilot_record), simulation in zip(product(studies, records), simulations, strict=True):
                record = ParticipantRecord(pilot_record.name, simulation.log, simulation.measures)
                if self._keeps_logs and not simulation.error:
                    record = reduce_trials(scenario, group_index, record)
                _filter_measures(record, cells)
                study[group_index].append(record)
        return studies

    def _count_studies(self) -> int:
        """Return the number of studies that `COST_BUDGET` allows, within the limits."""
        if is_key_used(self.scenario, "participant.shapes"):
            return MIN_STUDY_COUNT
        participant_cost = PARTICIPANT_COST + CELL_COST * len(self.pilot.cohort.cells)
        if self._keeps_logs:
            participant_cost += LOG_COST
        study_cost = self._trial_count + participant_cost * sum(map(len, self._pilot_records))
        return min(max(COST_BUDGET // study_cost, MIN_STUDY_COUNT), MAX_STUDY_COUNT)

    def _simulate_group(self, group_index: int, study_indices: range) -> Iterator[SimulatedParticipant]:
        """Yield the participants of one group, study by study."""
        scenario = self.scenario if self._is_replayed else self._scaled_design[0]
        logs = self._logs_by_group[group_index]
        protocol = scenario.protocol.group_protocols[scenario.groups[group_index]]
        studies_per_batch = max(MAX_BATCH_TRIALS // self._trial_count, 1)
        for batch_indices in batched(study_indices, studies_per_batch, strict=False):
            specs = [
                (scenario, ParticipantId(group_index, study_index, participant_index))
                for study_index, participant_index in product(batch_indices, range(len(logs)))
            ]
            if self._is_replayed:
                process = partial(replay_trials, protocol, concatenate_logs(logs))
                yield from simulate_in_lock_step(specs, self._keeps_logs, process)
            else:
                yield from simulate_participants(specs, self._keeps_logs)

    def _analyse_studies(self, studies: list[StudyRecords]) -> AnalysedStudies:
        """Screen and test simulated `studies`. Nobody is replaced: the pilot's size includes replacements."""
        cohort = build_cohort(self.scenario, studies)
        return self._run_tests(cohort, screen_cohort(cohort, self.scenario.analysis_steps))

    def _run_tests(self, cohort: Cohort, screening: Screening) -> AnalysedStudies:
        """Return `cohort` with the tests of the participants that `screening` includes."""
        steps = self.scenario.analysis_steps
        tests = LazyTestResults(cohort, steps, screening.included, screening.recruited)
        return AnalysedStudies(cohort, screening.included, tests)


def _filter_measures(record: ParticipantRecord, cells: list[MeasureKey]) -> None:
    """Keep only the measures of `record` in `cells`, in that order, which gives an effect its sign."""
    values = record.measures.values
    record.measures.values = {cell: values[cell] for cell in cells if cell in values}
