import numpy as np
import pytest
import scipy.stats

from sim import stats
from sim.core.errors import InputError
from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.contrast import Contrast
from sim.protocols.analysis.exclusions import Grubbs, Limits
from sim.protocols.analysis.lazy_results import LazyTestResults
from sim.protocols.analysis.screening import screen_cohort
from sim.protocols.log import Measures

VALUES = np.random.default_rng(1).lognormal(size=(4, 2, 6, 2, 3))  # [study, group, participant, phase, block]
PRE, POST = {"phase": "pre"}, {"phase": "post"}


def build_measures(values):
    measures = Measures()
    for (phase, block), value in np.ndenumerate(values):
        measures.add("y", value, phase=("pre", "post")[phase], block=block + 1)
    return measures


def build_cohort(values):
    return Cohort.from_measures(
        ["A", "B"], [[list(map(build_measures, group)) for group in study] for study in values]
    )


def build_one_group_cohort(*studies):
    return Cohort.from_measures(
        ["A"], [[[Measures().add("y", value) for value in study]] for study in studies]
    )


def run_steps(cohort, *steps):
    screening = screen_cohort(cohort, steps)
    return LazyTestResults(cohort, steps, screening.included, screening.recruited)


def test_anova_averages_other_factors_and_uses_corrected_p():
    results = run_steps(
        build_cohort(VALUES), Anova(name="a", measure="y", log=True, between="group", within="block")
    )
    expected = stats.anova(
        np.log(VALUES).mean(3).reshape(4, 12, 3), {"group": np.repeat([0, 1], 6)}, ["block"]
    )
    assert list(results) == ["a:group", "a:block", "a:group:block"]
    assert np.allclose(results["a:group:block"].p, expected["group:block"].p_gg)
    assert np.allclose(results["a:block"].df1, 2 * expected["block"].eps_gg)


def test_two_level_effect_follows_order_of_where():
    step = Anova(name="a", measure="y", where={"phase": ["post", "pre"]}, between="group", within="phase")
    results = run_steps(build_cohort(VALUES), step)
    gain = (VALUES[..., 1, :] - VALUES[..., 0, :]).mean((2, 3))
    assert np.allclose(results["a:phase"].effect, gain.mean(1))
    assert np.allclose(results["a:group:phase"].effect, gain[:, 0] - gain[:, 1])


def test_contrast_is_paired_only_within_participants():
    results = run_steps(
        build_cohort(VALUES),
        Contrast(name="gain", measure="y", first=POST, second=PRE, each_group=True),
        Contrast(name="groups", measure="y", where={"block": 2}, first={"group": "A"}, second={"group": "B"}),
        Contrast(name="level", measure="y", second=1),
    )
    by_phase, second_block = VALUES.mean(4), VALUES[..., 1].mean(3)
    assert np.allclose(results["gain:B"].p, scipy.stats.ttest_rel(*by_phase[:, 1].T).pvalue)
    assert np.allclose(
        results["groups"].p, scipy.stats.ttest_ind(*second_block.transpose(1, 2, 0), equal_var=False).pvalue
    )
    assert np.allclose(
        results["level"].p, scipy.stats.ttest_1samp(VALUES.mean((3, 4)).reshape(4, 12).T, 1).pvalue
    )
    assert [results[name].n[0] for name in ("gain:B", "groups")] == [6, 12]


def test_conditions_with_extra_factors_are_included():
    def build_condition_measures(heard_value, *seen_values):
        measures = Measures().add("y", heard_value, condition="heard")
        for blur, value in enumerate(seen_values):
            measures.add("y", value, condition="seen", blur=blur)
        return measures

    values = VALUES[0, 0, :, 0]
    cohort = Cohort.from_measures(["A"], [[[build_condition_measures(*row) for row in values]]])
    result = run_steps(cohort, Anova(name="a", measure="y", within="condition"))["a:condition"]
    assert result.p[0] == pytest.approx(scipy.stats.ttest_rel(values[:, 0], values[:, 1:].mean(1)).pvalue)


def test_missing_value_excludes_participant_in_its_study_only():
    values = VALUES.copy()
    step = Anova(name="a", measure="y", within="block")
    values[2, 1, 4, 0, 0] = np.nan
    reasons = screen_cohort(build_cohort(values), [step]).reasons
    assert np.argwhere(reasons != "").tolist() == [[2, 1, 4]]
    assert reasons[2, 1, 4] == "y could not be estimated"
    result = run_steps(build_cohort(values), step)["a:block"]
    complete_result = run_steps(build_cohort(VALUES), step)["a:block"]
    assert result.n.tolist() == [12, 12, 11, 12]
    assert (result.p == complete_result.p).tolist() == [True, True, False, True]


def test_include_excluded_overrides_limits():
    results = run_steps(
        build_one_group_cohort([1, 2, 3, 10, -5]),
        Limits(measure="y", low=0, high=5),
        Contrast(name="included", measure="y"),
        Contrast(name="all", measure="y", include_excluded=True),
    )
    assert (results["included"].effect[0], results["all"].effect[0]) == (2, 2.2)


def test_replacement_recruits_up_to_twice_n():
    cohort = build_one_group_cohort([1, 2, 3, 900, 2, 7, 7, 7, 7], [1, 2, 3, 4, 900], [-1] * 9, [1, 2, 3, -1])
    screening = screen_cohort(cohort, [Limits(measure="y", low=0), Grubbs(measure="y")], 4, replace=True)
    assert screening.required_counts[:, 0].tolist() == [5, 4, 8, 5]
    assert screening.included.sum(2)[:, 0].tolist() == [4, 4, 0, 3]
    assert "Grubbs" in screening.reasons[0, 0, 3]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"measure": "z"}, "nobody has the measure 'z'"),
        ({"within": "blocks"}, "did you mean 'block'"),
        ({"where": {"phase": "pots"}}, "did you mean 'post'"),
        ({"where": {"group": "C"}}, "no group 'C'"),
        ({"between": "phase"}, "belongs under `within`"),
    ],
)
def test_invalid_selection_is_reported_and_makes_test_undefined(fields, message):
    step = Anova(**{"name": "a", "measure": "y", "within": "block"} | fields)
    with pytest.raises(InputError, match=message):
        step.validate_cohort(build_cohort(VALUES))
    assert all(np.isnan(test.p).all() for test in run_steps(build_cohort(VALUES), step).values())


def test_anova_rejects_group_as_within_factor():
    with pytest.raises(ValueError, match="belongs under `between`"):
        Anova(name="a", measure="y", within="group")


def test_anova_is_undefined_for_group_without_the_measure():
    cohort = Cohort.from_measures(["A", "B"], [[list(map(build_measures, VALUES[0, 0])), [Measures()]]])
    result = run_steps(cohort, Anova(name="a", measure="y", within="block", where={"group": "B"}))["a:block"]
    assert result.format_apa(0) == "undefined: nobody in the group has y"


@pytest.mark.parametrize("group_size", [0, 1, 6])
@pytest.mark.parametrize(
    "step",
    [
        Anova(name="a", measure="y", between="group", within="phase"),
        Anova(name="a", measure="y", between="group", within="block", test="pooled_anova"),
        *(
            Contrast(name="a", measure="y", test=test, first=POST, second=PRE)
            for test in ("t", "sign", "signed_rank", "rank_sum")
        ),
    ],
)
def test_result_is_undefined_without_included_participants(step, group_size):
    results = run_steps(build_cohort(VALUES[:, :, :group_size]), Limits(measure="y", high=0), step)
    assert all(np.isnan(result.p).all() for result in results.values())


def test_programming_error_in_test_propagates(monkeypatch):
    monkeypatch.setattr(Contrast, "run_tests", lambda *_: np.ones(2) + np.ones(3))
    with pytest.raises(ValueError, match="broadcast"):
        run_steps(build_cohort(VALUES), Contrast(name="a", measure="y"))["a"]
