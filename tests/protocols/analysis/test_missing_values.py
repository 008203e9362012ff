"""A missing value affects only the tests that read it, and a protocol's exclusion keys always apply."""

import numpy as np
import pytest
import scipy.stats

import sim
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.contrast import Contrast
from sim.protocols.analysis.exclusions import Grubbs, Limits
from sim.protocols.analysis.lazy_results import LazyTestResults
from sim.protocols.analysis.screening import screen_cohort
from sim.protocols.log import Measures

STEPS = [Contrast(name="first", measure="a"), Contrast(name="second", measure="b")]
A_VALUES = [1.0, 2.0, 4.0, np.nan, 3.0, 2.5, 1.5, 2.2]
B_VALUES = [2.0, np.nan, 1.0, np.nan, 5.0, 3.0, 2.5, 1.2]
CUSTOM_ANALYSIS = [{"name": "learning", "test": "t", "measure": "interaction"}]


def build_cohort(a_values=A_VALUES, b_values=B_VALUES):
    measures = [Measures().add("a", a).add("b", b) for a, b in zip(a_values, b_values, strict=True)]
    return Cohort.from_measures(["all"], [[measures]])


def test_participant_is_omitted_only_from_tests_that_lack_a_value():
    cohort = build_cohort()
    screening = screen_cohort(cohort, STEPS)
    results = LazyTestResults(cohort, STEPS, screening.included, screening.recruited)
    for name, values in (("first", A_VALUES), ("second", B_VALUES)):
        assert results[name].p[0] == pytest.approx(
            scipy.stats.ttest_1samp(values, 0, nan_policy="omit").pvalue
        )
    assert np.flatnonzero(screening.excluded).tolist() == [3]
    assert screening.reasons[0, 0, 1] == "omitted from the test second, as b could not be estimated"
    assert [screening.count_excluded(name)[0] for name in ("first", "second")] == [1, 2]


def test_value_missing_for_exclusion_rule_excludes_participant():
    screening = screen_cohort(build_cohort(), [Limits(measure="b", high=10), STEPS[0]])
    assert np.flatnonzero(screening.excluded).tolist() == [1, 3]


def test_omitted_participant_is_replaced():
    screening = screen_cohort(build_cohort(), STEPS, 4, replace=True)
    assert (screening.recruited.sum(), screening.included.sum()) == (6, 5)


def test_replacement_finds_outliers_among_complete_participants():
    cohort = build_cohort([1, 60, 1.1, 0.9, 50, 1, 1, 1], [1, np.nan, *[1] * 6])
    screening = screen_cohort(cohort, [Grubbs(measure="a"), *STEPS], 5, replace=True)
    assert screening.recruited.sum() == 7


def test_asymmetry_rule_applies_per_group_with_custom_analysis():
    overrides = {"analysis": CUSTOM_ANALYSIS, "expect": [], "cohort.n": 6, "protocol.train.trials": 10}
    overrides["protocol.groups"] = {"strict": {"asymmetry_alpha": 0.6}, "lenient": {"asymmetry_alpha": 0}}
    results = sim.run(sim.load("ernst_2007", set=overrides), workers=1)
    rows = results.measures.query("measure == 'asymmetry_p' and value < 0.6")
    assert set(rows["group"]) == {"strict", "lenient"}
    excluded = results.participants.query("reason == 'significant pretest asymmetry'")
    assert excluded["participant"].tolist() == rows.query("group == 'strict'")["participant"].tolist()


@pytest.mark.parametrize(("kind", "key"), [("ernst", "asymmetry_alpha"), ("categories", "outlier_alpha")])
@pytest.mark.parametrize(("version", "expected"), [("0.2.0", 0), ("0.3.0", 0.05)])
def test_stored_scenario_retains_exclusion_rule_of_its_release(kind, key, version, expected):
    protocol = {"kind": "battery", "tasks": {"task": {"kind": kind, key: 0.05}}}
    versions = {"virtual-participants": version}
    scenario = sim.load({"protocol": protocol, "analysis": CUSTOM_ANALYSIS, "versions": versions})
    assert getattr(scenario.protocol.tasks["task"], key) == expected
    assert len(scenario.analysis_steps) == 1 + bool(expected)
