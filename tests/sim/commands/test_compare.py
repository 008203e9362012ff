import json

import numpy as np
import pytest
from scipy.stats import norm
from statsmodels.stats.power import TTestPower

import sim


def compare_claims(toy, *claims, reps=200, **overrides):
    expect = [{"claim": f"claim {index}", **claim} for index, claim in enumerate(claims)]
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return sim.compare(toy, reps=reps, set={"expect": expect, **overrides}, workers=1)


def test_value_is_judged_against_the_sampling_distribution(toy):
    table = compare_claims(
        toy, *({"measure": "score", "published": published} for published in (1.0, 1.3, -0.3)), reps=600
    ).table
    assert list(table["holds"]) == [True, False, False]
    expected = norm.ppf([0.025, 0.5, 0.975], 0.5, 10**-0.5)
    assert list(table.loc[0, ["low", "median", "high"]]) == pytest.approx(expected, abs=0.1)


def test_interval_covers_95_percent_of_new_studies(toy, caplog):
    """The range of 39 studies excludes 2 of the 40 equally likely ranks of the next."""
    result = compare_claims(toy, {"measure": "score", "published": 0.5}, reps=39)
    assert result.table.loc[0, ["low", "high"]].tolist() == pytest.approx(
        result.values[0].agg(["min", "max"]).tolist()
    )
    assert not caplog.text
    compare_claims(toy, {"measure": "score", "published": 0.5}, reps=19)
    assert "only a 90% interval" in caplog.text


def test_value_with_tolerance_is_judged_against_the_median(toy):
    claims = ({"measure": "score", "published": published, "tolerance": 0.1} for published in (0.5, 0.75))
    assert list(compare_claims(toy, *claims).table["holds"]) == [True, False]


def test_conclusions_hold_with_an_effect_and_fail_without(toy):
    claims = [{"test": "mean", "significant": True}, {"measure": "score", "above": 0}]
    claims += [{"measure": "score", "below": 0}, {"test": "mean", "significant": False}]
    assert list(compare_claims(toy, *claims, protocol__effect=1.5).table["holds"]) == [
        True,
        True,
        False,
        False,
    ]
    assert list(compare_claims(toy, *claims, protocol__effect=0).table["holds"]) == [
        False,
        False,
        False,
        True,
    ]


def test_replication_rate_equals_the_power(toy):
    result = compare_claims(
        toy, {"test": "mean", "significant": True, "headline": True}, reps=500, protocol__effect=0.8
    )
    assert result.replication[0] == pytest.approx(TTestPower().power(0.8, 10, 0.05), abs=0.07)


def test_summaries_exclusions_and_overrides_have_expected_medians(toy):
    rules = [{"exclude": "outside", "measure": "score", "high": 0.5}]
    half_normal = np.sqrt(2 / np.pi)
    expected = [
        ({"excluded": True}, 50),
        ({"measure": "score"}, 0.5 - half_normal),
        ({"measure": "score", "among": "excluded"}, 0.5 + half_normal),
        ({"measure": "score", "among": "all", "summary": "sd"}, 1),
        ({"measure": "score", "among": "all", "summary": "rms"}, np.sqrt(1.25)),
        ({"measure": "score", "summary": "max"}, 0.5),
        ({"measure": "score", "set": {"protocol.effect": -9}}, -9),
    ]
    claims = (claim | {"published": value} for claim, value in expected)
    table = compare_claims(toy, *claims, reps=20, analysis=rules, cohort__n=100).table
    assert list(table["median"]) == pytest.approx([value for _, value in expected], rel=0.06, abs=0.06)


def test_undefined_test_supports_no_claim(toy):
    claims = [{"test": "mean", "significant": False}, {"test": "mean", "published": 0}]
    table = compare_claims(toy, *claims, reps=5, cohort__n=1).table
    assert not table["holds"].any() and list(table["failed"]) == [5, 5]


def test_only_headline_claims_decide_the_exit_status(toy, cli):
    for headline, status in (("false", 0), ("true", 1)):
        claim = f"expect=[{{claim: Far off, measure: score, published: 9, headline: {headline}}}]"
        process = cli("compare", toy, "--reps", 10, "--set", claim, "--json")
        assert process.returncode == status and "Far off" in process.stderr
        assert [row["holds"] for row in json.loads(process.stdout)] == [False]


def test_assert_holds_can_fail(toy):
    compare_claims(toy, {"measure": "score", "published": 0.5, "headline": True}, reps=20).assert_holds()
    with pytest.raises(AssertionError, match="claim 0"):
        compare_claims(toy, {"measure": "score", "published": 9, "headline": True}, reps=20).assert_holds()
    with pytest.raises(AssertionError, match="nothing could fail"):
        compare_claims(toy, {"measure": "score", "published": 0.5}, reps=20).assert_holds()


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"test": "maen", "significant": True}, "choose from mean"),
        ({"measure": "score", "above": {"measure": "scor"}}, "did you mean 'score'"),
        ({"measure": "score", "published": 1, "set": {"protocol.efect": 1}}, "did you mean 'effect'"),
        ({"measure": "score"}, "give `published`"),
    ],
)
def test_invalid_claim_is_rejected_with_its_cause(toy, claim, cause):
    with pytest.raises(sim.InputError, match=f"expect.*{cause}"):
        compare_claims(toy, claim)


def test_unpublished_bound_is_labelled_and_cannot_be_a_headline(toy, cli):
    with pytest.raises(sim.InputError, match="`ours` cannot be a `headline`"):
        compare_claims(toy, {"measure": "score", "above": 0, "ours": True, "headline": True})
    claim = "expect=[{claim: Positive, measure: score, above: -9, ours: true}]"
    stdout = cli("compare", toy, "--reps", 10, "--set", claim).stdout
    assert "ours" in stdout and "our own bounds: 1 of 1 hold" in stdout


def test_degrees_of_freedom_are_counted_only_if_they_fail(toy):
    claims = [{"test": "mean", "value": "df1", "published": df, "tolerance": 0.1} for df in (9, 5)]
    result = compare_claims(toy, *claims, {"measure": "score", "above": -9}, reps=10)
    assert list(result.table["holds"]) == [True, False, True]
    assert "1 of all 2." in result.conclusions()[0] and "leaves out 1" in result.conclusions()[1]
