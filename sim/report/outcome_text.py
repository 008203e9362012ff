"""The simulated outcomes of one design as sentences. Every estimate is a cell of its power table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

import pandas as pd

from sim.core.formatting import format_count, join_with_and
from sim.results.effect_text import format_effect, format_tests
from sim.results.null_review import Row, is_significant_under_null
from sim.results.pilot_check_text import (
    describe_mean_squared_z,
    find_unchecked_tests,
    format_prediction,
    has_unchecked_values,
)
from sim.results.rate_text import get_interval_columns
from sim.results.setting_text import format_setting
from sim.scenario.schema import Scenario

MIN_STATED_EXCLUSIONS = 0.005  # mean participants per study; fewer would be written as 0.00
NULL_RATE_DIGITS = 3


@dataclass(frozen=True)
class OutcomeText:
    """Describes a design by its `test_rows` of a power table, and by `joint_row` for those tests together.

    If there are several tests, the success criterion gives each a letter, by which the rest refers to it.
    """

    scenario: Scenario
    joint_row: Row
    test_rows: Sequence[Row]
    alpha: float
    evidence_threshold: float  # the Bayes factor that counts as compelling

    @property
    def has_several_tests(self) -> bool:
        """Whether the design has more than one test."""
        return len(self.test_rows) > 1

    @property
    def test_names(self) -> list[str]:
        """The tests that must all succeed."""
        return [row["test"] for row in self.test_rows]

    @cached_property
    def _markers(self) -> dict[str, str]:
        """The marker of each test, by name: "(a)" to "(z)", then "(aa)" and so on."""
        markers = {}
        for index, row in enumerate(self.test_rows):
            repeat_count, letter_index = divmod(index, len(ascii_lowercase))
            markers[row["test"]] = f"({ascii_lowercase[letter_index] * (repeat_count + 1)})"
        return markers

    def format_references(self, test_names: Iterable[str]) -> str:
        """Return "the test" if the design has only one, or else a phrase such as "tests (a) and (c)"."""
        if not self.has_several_tests:
            return "the test"
        markers = [self._markers[name] for name in test_names]
        return f"{'test' if len(markers) == 1 else 'tests'} {join_with_and(markers)}"

    def describe_success_criterion(self) -> str:
        """Return a sentence on which tests must be significant."""
        phrases = format_tests(self.scenario)
        if not self.has_several_tests:
            phrase = phrases[self.test_rows[0]["test"]]
            return f"The study succeeds if {phrase} is significant at α = {self.alpha:g}."
        tests = "; ".join(f"{marker} {phrases[name]}" for name, marker in self._markers.items())
        return f"The study succeeds if each of these is significant at α = {self.alpha:g}: {tests}."

    def describe_pilot_checks(self) -> Iterator[str]:
        """Yield each test's effect in the pilot against its prediction, if the scenario was fitted."""
        scenario = self.scenario
        clauses = []
        for name, marker in self._markers.items():
            if prediction := scenario.get_effect_prediction(name):
                prefix = f"for {marker}, " if self.has_several_tests else ""
                verdict = "" if prediction.is_consistent else ", so the check failed"
                clauses.append(prefix + format_prediction(scenario, name, prediction) + verdict)
        if clauses:
            model = "fitted and corrected model" if scenario.discrepancy else "fitted model"
            yield f"We checked the {model} by simulating studies of the pilot's size: {'; '.join(clauses)}."
        yield from describe_mean_squared_z(scenario)
        if scenario.pilot_checks and not scenario.discrepancy:
            yield "We applied no correction for model discrepancy."
        if has_unchecked_values(scenario):
            yield "The check does not cover any value that we set after the fit."
        if unchecked_tests := find_unchecked_tests(scenario, self.test_names):
            tests = self.format_references(unchecked_tests)
            yield f"We did not check {tests} against the data to which the model was fitted."

    def describe_effects(self) -> Iterator[str]:
        """Yield a sentence with each test's effect in the simulated population, unless none has one."""
        markers_by_clause: dict[str, list[str]] = {}  # several tests may examine one effect
        for row in self.test_rows:
            if not (clause := format_effect(self.scenario, row["test"], row)):
                continue
            if row["effect_low"] <= 0 <= row["effect_high"]:
                clause = f"the simulations could not tell the effect from zero: {clause}"
            markers_by_clause.setdefault(clause, []).append(self._markers[row["test"]])
        clauses = list(markers_by_clause)
        if self.has_several_tests:
            clauses = [
                f"for {join_with_and(markers)}, {clause}" for clause, markers in markers_by_clause.items()
            ]
        if clauses:
            yield (
                "In the simulated population, as this design measures it after any exclusions, "
                f"{'; '.join(clauses)}."
            )

    def describe_power(self) -> Iterator[str]:
        """Yield the power and any assurance, and the failed and singular fits and the Bayes factors."""
        row = self.joint_row
        if pd.isna(row["power"]):
            yield "No simulated study gave a result for every test, so the power is unknown."
        else:
            studies = format_count(row["reps"], "simulated study", "simulated studies")
            qualifier = " for all tests together" if self.has_several_tests else ""
            yield (f"In {studies}, the power{qualifier} was {_format_rate(row, 'power')}.")
        if pd.notna(row.get("assurance")):
            yield (
                "Allowing for the uncertainty of the parameters, the probability of success in the expected "
                f"direction (the assurance{self._format_study_count('assurance', ', from {} studies')}) was "
                f"{_format_rate(row, 'assurance')}."
            )
        powers = [
            f"{test_row['power']:.2f} for {self._markers[test_row['test']]}"
            for test_row in self.test_rows
            if pd.notna(test_row["power"])
        ]
        if self.has_several_tests and powers:
            yield f"The power of each test alone was {join_with_and(powers)}."
        if row["failed"]:
            yield f"In {row['failed']:,} of the studies a test gave no result, and they count as failures."
        yield from self._describe_singular_fits()
        yield from self._describe_bayes_factors()

    def describe_null(self) -> Iterator[str]:
        """Yield what the null hypothesis is, and how often each test was significant under it."""
        if "null_significant" not in self.test_rows[0]:
            yield "We did not simulate the false-positive rate."
            return
        study_count_note = self._format_study_count("false_positives", " ({} studies)")
        yield f"Under the null hypothesis{study_count_note}, {format_null_hypothesis(self.scenario)}."
        for row in self.test_rows:
            yield self._describe_null_outcome(row)

    def describe_exclusions(self) -> str:
        """Return a sentence on the mean number of excluded participants, in the test that loses the most."""
        row = max(self.test_rows, key=lambda test_row: test_row["excluded"])
        if not row["excluded"] > 0:  # also NaN
            return "No simulated participant was excluded."
        if row["excluded"] < MIN_STATED_EXCLUSIONS:
            return (
                "Hardly any simulated participant was excluded, and these figures allow for those who were."
            )
        qualifier = ""
        if any(other_row["excluded"] != row["excluded"] for other_row in self.test_rows):
            qualifier = f" in {self.format_references([row['test']])}, which lost the most"
        return (
            f"On average {row['excluded']:.2f} participants of a study were excluded, by any rule above or "
            f"because a tested value could not be estimated, and {row['analysed']:.1f} were "
            f"analysed{qualifier}; these figures allow for that."
        )

    def _format_study_count(self, rate: str, template: str) -> str:
        """Fill `template` with the number of studies of `rate`, or return "" if they are the power's."""
        study_count = self.joint_row.get(f"{rate}_reps")
        return "" if study_count is None else template.format(f"{study_count:,}")

    def _describe_singular_fits(self) -> Iterator[str]:
        """Yield a sentence for each mixed model, whose terms share their count of singular fits."""
        rows_by_model: dict[str, list[Row]] = {}
        for row in self.test_rows:
            if pd.notna(row.get("singular")):
                rows_by_model.setdefault(self.scenario.get_test_step(row["test"]).name, []).append(row)
        for rows in rows_by_model.values():
            model = "The mixed model"
            if len(rows_by_model) > 1:
                model += f" of {self.format_references(row['test'] for row in rows)}"
            if singular_count := max(row["singular"] for row in rows):
                yield (
                    f"{model} had a singular fit in {singular_count:,.0f} of the studies, which we tested "
                    "all the same."
                )
            else:
                yield f"{model} had no singular fit."

    def _describe_bayes_factors(self) -> Iterator[str]:
        """Yield a sentence on how often each test's Bayes factor was compelling, if any test has one."""
        clauses = []
        for row in self.test_rows:
            if pd.isna(row.get("evidence_for")):
                continue
            clause = f"{row['evidence_for']:.2f} for an effect and {row['evidence_against']:.2f} against one"
            if self.has_several_tests:
                clause += f" in {self.format_references([row['test']])}"
            if pd.notna(row.get("evidence_omitted")):
                clause += (
                    f" (with probability {row['evidence_omitted']:.2f}, the variances were too unequal for "
                    "a Bayes factor)"
                )
            clauses.append(clause)
        if clauses:
            yield (
                f"The probability of a Bayes factor of at least {self.evidence_threshold:g} (JZS, with a "
                f"Cauchy prior of scale 0.707) was {'; '.join(clauses)}."
            )

    def _describe_null_outcome(self, row: Row) -> str:
        """Return a sentence on the rate of significant studies under the null for the test of `row`."""
        test = self.format_references([row["test"]])
        if pd.isna(row["null_significant"]):
            return f"{test.capitalize()} then gave no result in any study."
        rate = _format_rate(row, "null_significant", NULL_RATE_DIGITS)
        is_equivalence = (
            self.scenario.get_test_step(row["test"]).get_hypothesis().equivalence_bound is not None
        )
        if pd.notna(row["null_leaves"]):
            truth = "still had a true equivalence" if is_equivalence else "kept a true effect"
            sentence = f"{test.capitalize()} {truth} and was significant with probability {rate}"
            if is_significant_under_null(row, self.alpha):
                sentence += ", so its significance is no evidence against this null hypothesis"
            return sentence + "."
        if not is_equivalence:
            note = ""
            if self._is_reversed_by_null(row):
                note = "; the null reversed its effect, so its rate with no effect at all would be higher"
            return f"The false-positive rate of {test} was {rate}{note}."
        return (
            f"{test.capitalize()} was then significant with probability "
            f"{row['null_significant']:.{NULL_RATE_DIGITS}f}; its false-positive rate, with the true "
            "difference at the equivalence bound, was "
            f"{_format_rate(row, 'false_positives', NULL_RATE_DIGITS)}."
        )

    def _is_reversed_by_null(self, row: Row) -> bool:
        """Return whether the test of `row` is one-sided, and the null gives its effect the other sign."""
        alternative = self.scenario.get_test_step(row["test"]).get_hypothesis().alternative
        if alternative == "greater":
            return bool(row["null_effect_high"] < 0)
        return alternative == "less" and bool(row["null_effect_low"] > 0)


def format_null_hypothesis(scenario: Scenario) -> str:
    """Return a clause with the settings that the `null_hypothesis` of `scenario` changes."""
    clauses = [
        format_setting(scenario, key, value)
        for key, value in scenario.null_hypothesis.items()
        if key not in ("uncertainty", "discrepancy")  # sections of a fit, which its null removes
    ]
    return join_with_and(clauses or ["the population was unchanged"])


def _format_rate(row: Row, rate_column: str, digits: int = 2) -> str:
    """Format `rate_column`, such as "power", of a power table's `row`, with its interval."""
    columns = (rate_column, *get_interval_columns(rate_column))
    value, low, high = (f"{row[column]:.{digits}f}" for column in columns)
    return f"{value} (95% interval {low} to {high})"
