"""The traits that are drawn from a population."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sim.participants import Population, Streams


def draw_trait_table(participant_count=1500, **section):
    population = Population.model_validate(section)
    return pd.DataFrame(
        [population.draw_traits(Streams(3, (0, 0, index))) for index in range(participant_count)]
    )


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ({"dist": "normal", "mean": 0.1, "sd": 0.2}, stats.truncnorm(-0.5, 4.5, 0.1, 0.2)),
        ({"dist": "lognormal", "median": 0.02, "log_sd": 0.4}, stats.lognorm(0.4, scale=0.02)),
        ({"dist": "uniform", "low": 0.1, "high": 0.3}, stats.uniform(0.1, 0.2)),
        ({"dist": "beta", "a": 2, "b": 30}, stats.beta(2, 30)),
    ],
)
def test_traits_follow_distribution_truncated_to_range(declaration, expected):
    assert stats.kstest(draw_trait_table(lapse=declaration)["lapse"], expected.cdf).pvalue > 0.001


def test_repeated_choice_value_has_more_weight():
    lapses = draw_trait_table(lapse={"dist": "choice", "values": [0.5, 0, 0]})["lapse"]
    assert set(lapses) == {0, 0.5} and (lapses == 0).mean() == pytest.approx(2 / 3, abs=0.04)


def test_only_named_traits_are_correlated():
    acuity = {"acuity": {"dist": "lognormal", "median": 1, "log_sd": 0.3}}
    traits = draw_trait_table(
        vision=acuity, touch=acuity, lapse={"dist": "beta", "a": 2, "b": 30},
        correlations=[{"between": ["vision.acuity", "touch.acuity"], "r": -0.6}],
    )  # fmt: skip
    log_traits = np.log(traits[["vision.acuity", "touch.acuity", "lapse"]])
    assert list(log_traits.corr()["vision.acuity"]) == pytest.approx([1, -0.6, 0], abs=0.07)
    assert list(log_traits.std())[:2] == pytest.approx([0.3, 0.3], abs=0.02)


def test_changing_one_distribution_preserves_other_traits():
    lapse = {"dist": "beta", "a": 2, "b": 30}
    acuity = {"dist": "uniform", "low": 1, "high": 2}
    assert draw_trait_table(20, lapse=lapse)["lapse"].equals(
        draw_trait_table(20, lapse=lapse, vision={"acuity": acuity})["lapse"]
    )


def test_inconsistent_correlations_are_rejected():
    pairs = [
        ("lapse", "vision.acuity", 0.9),
        ("lapse", "touch.acuity", 0.9),
        ("vision.acuity", "touch.acuity", -0.9),
    ]
    with pytest.raises(ValueError, match="no population"):
        Population.model_validate({"correlations": [{"between": keys, "r": r} for *keys, r in pairs]})
