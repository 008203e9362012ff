"""Run the tests of an analysis on demand, on all studies of a cohort at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import override

from sim.core.arrays import BoolArray
from sim.core.errors import InputError
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.hypothesis import HypothesisTestResult
from sim.protocols.analysis.step import Step, Test


class LazyTestResults(Mapping[str, HypothesisTestResult]):
    """Results by test name. A step runs when one of its tests is first looked up.

    `included` and `recruited` are the masks [study, group, participant] of a `Screening`.
    """

    def __init__(
        self, cohort: Cohort, steps: Sequence[Step], included: BoolArray, recruited: BoolArray
    ) -> None:
        """Index the test `steps` by test name, without running any.

        `recruited` and `included` mask the participants [study, group, participant] before and after
        exclusions.
        """
        self._cohort = cohort
        self._included = included
        self._recruited = recruited
        self._steps_by_name: dict[str, Test] = {}
        for step in steps:
            if isinstance(step, Test):
                self._steps_by_name |= dict.fromkeys(step.list_test_names(cohort.groups), step)
        self.computed_results: dict[str, HypothesisTestResult] = {}

    @override
    def __getitem__(self, name: str) -> HypothesisTestResult:
        if name not in self.computed_results:
            self.computed_results |= self._run_step(self._steps_by_name[name])
        return self.computed_results[name]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._steps_by_name)

    @override
    def __len__(self) -> int:
        return len(self._steps_by_name)

    def _run_step(self, step: Test) -> dict[str, HypothesisTestResult]:
        """Return the results of `step` by name. They are undefined if the data do not permit the test."""
        names = step.list_test_names(self._cohort.groups)
        mask = self._recruited if step.include_excluded else self._included
        try:
            results = list(step.run_tests(self._cohort, mask))
        except InputError as error:
            return dict.fromkeys(names, HypothesisTestResult.create_undefined(len(mask), str(error)))
        return dict(zip(names, results, strict=True))
