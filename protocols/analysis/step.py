"""The base classes of the entries of an `analysis:` list."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, override

from pydantic import Field

from sim.core.arrays import BoolArray, FloatArray
from sim.core.formatting import format_number
from sim.core.settings import Settings
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.context import AnalysisContext, Derivation
from sim.protocols.analysis.hypothesis import Hypothesis, HypothesisTestResult
from sim.protocols.analysis.measure_difference import EffectScale, EffectSize
from sim.protocols.analysis.phrases import MethodsSentence
from sim.protocols.analysis.selection import Where
from sim.protocols.log import Log, Measures


class Step(Settings):
    """One entry of an analysis. A subclass overrides the hooks of the stages that it takes part in.

    The stages are: trim trials, add measures, derive measures, exclude participants, run tests.
    """

    where: Where = Field({}, description="Only these levels of its factors or of `group`, in this order.")

    reads_trials: ClassVar[bool] = False  # if False, `trim_trials` and `add_measures` are not called

    def trim_trials(self, log: Log) -> Log:
        """Return one participant's trials to measure and test. The measure `trimmed` counts the others."""
        return log

    def add_measures(self, log: Log, measures: Measures) -> None:
        """Add values computed from one participant's trials to their `measures`."""

    def derive_measures(self, cohort: Cohort) -> Cohort:
        """Return `cohort` with any measures that are computed from its other measures."""
        return cohort

    def select_scores(self, cohort: Cohort) -> list[Scores]:
        """Return the scores that the step uses. Raise `InputError` for an absent measure, factor or level."""
        return []

    def requires_scores(self) -> bool:
        """Return whether a missing score omits a participant from the test, or excludes them by the rule."""
        return True

    def find_exclusions(self, scores: Scores) -> Iterable[tuple[BoolArray, str]]:
        """Yield masks [study, group, participant] of individually excluded participants, with the reason."""
        return ()

    def find_outliers(self, scores: Scores, candidates: BoolArray) -> Iterable[tuple[BoolArray, str]]:
        """Yield masks [study, group, participant] of the outliers among `candidates`, with the reason."""
        return ()

    def list_test_names(self, groups: Sequence[str]) -> list[str]:
        """Return the names of the step's tests, in a scenario with these `groups`."""
        return []

    def get_derived_measure(self) -> str:
        """Return the name of the measure that the step derives, or "" if it derives none."""
        return ""

    def register_derivation(self, derivations: dict[str, Derivation]) -> None:
        """Add the measure that the step derives, if any, to the `derivations` of the earlier steps."""

    def list_used_measures(self) -> list[str]:
        """Return the measures that the step's keys name."""
        return []

    def validate_cohort(self, cohort: Cohort) -> None:
        """Raise `InputError` if the step cannot run on `cohort`, a dry run with a participant per group."""
        self.select_scores(cohort)

    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        """Return the step's sentence for the Methods section."""
        raise NotImplementedError(f"{type(self).__name__} must define format_methods(self, context)")


class Test(Step):
    """A step that computes p values."""

    name: str = Field(description="The test's name, or the start of it.")
    include_excluded: bool = Field(False, description="Also use people whom an exclusion rule removed.")
    test: str = ""  # the type of test, or `FILE.py:NAME`; each subclass restricts it

    # "measures", or "trials" if a study's trials must stay in memory until it is tested.
    required_data: ClassVar[str] = "measures"

    @property
    def sides(self) -> int:
        """The number of tails of the p value, for interim looks. If it is unknown, 2 is the safe value."""
        return 2

    def get_hypothesis(self) -> Hypothesis:
        """Return the form of the hypothesis, for power analyses and their reports."""
        return Hypothesis()

    def get_fit_tolerance(self) -> float:
        """Return how far two converged runs of the test's optimiser can differ, in standard errors."""
        return 0.0

    @override
    def requires_scores(self) -> bool:
        return not self.include_excluded

    @override
    def list_test_names(self, groups: Sequence[str]) -> list[str]:
        return [self.name]

    def run_tests(self, cohort: Cohort, included: BoolArray) -> Iterable[HypothesisTestResult]:
        """Test the `included` [study, group, participant], yielding a result for each of `list_test_names`.

        An `InputError` makes the tests undefined. Any other exception propagates.
        """
        raise NotImplementedError(f"{type(self).__name__} must define run_tests(self, cohort, included)")

    def has_log_scale(self, context: AnalysisContext) -> bool:
        """Return whether the tested values are natural logarithms, so that a difference gives a ratio."""
        return False

    def get_effect_scale(self, context: AnalysisContext, test_name: str) -> EffectScale:
        """Return the noun and the unit of one study's effect in the test `test_name`."""
        return EffectScale("effect")

    def select_contrast(
        self,
        context: AnalysisContext,
        test_name: str,
        pairwise_contrasts: FloatArray,
        differences: FloatArray,
    ) -> tuple[float, str]:
        """Return the largest contrast of an effect without a direction, and the text that names its levels.

        The arrays are the means over studies of the result's `pairwise_contrasts` and `level_differences`.
        """
        raise NotImplementedError(
            f"{type(self).__name__} records contrasts, so it must define select_contrast"
        )

    def format_test(self, context: AnalysisContext, test_name: str) -> str:
        """Return a short noun phrase for `test_name`, which is one of `list_test_names`."""
        return f"the test “{context.labels.format_name(test_name)}”"

    def format_test_details(self) -> str:
        """Return what to append to `format_test` if another test has the same phrase."""
        return " including the excluded participants" if self.include_excluded else ""

    def format_effect(self, context: AnalysisContext, test_name: str, size: EffectSize) -> str:
        """Return a clause on the `size` and direction of the effect of `test_name`."""
        return f"the value that our function returns as the effect was {format_number(size.effect)}"

    def _build_methods_sentence(self, context: AnalysisContext, clause: str, method: str) -> MethodsSentence:
        """Return the sentence of `clause` and `method`, with `include_excluded` and the step's label."""
        if self.include_excluded:
            method += " that included the excluded participants"
        label = context.labels.format_name(self.name)
        if context.labels.has_label(self.name) and label not in clause:
            method += f" ({label})"
        return MethodsSentence(clause, f"by {method}")
