"""A fit must not turn an effect that only varies between participants into a mean effect."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import sim
from sim.fitting.effects.heterogeneity import is_variance_excessive

LEVELS = [-8, -4, -2, 2, 4, 8]
REPETITIONS = 50
VARYING_LOG_RATIOS = [-0.7, 0.9, -0.5, 0.8, 0.1, 0.7, -0.4, -0.1]


def simulate_pilot(log_ratios, pse_shift=0.0):
    """Return trials in which each participant's noise differs between two rooms by one of `log_ratios`."""
    rng = np.random.default_rng(3)
    levels = np.repeat(LEVELS, REPETITIONS)
    cells = []
    for participant, log_ratio in enumerate(log_ratios):
        sd = rng.lognormal(np.log(4), 0.2)
        for factor_level, sign, pse in (("quiet", -1, 0), ("noisy", 1, pse_shift)):
            response = rng.random(len(levels)) < ndtr((levels - pse) / (sd * np.exp(sign * log_ratio / 2)))
            columns = {"participant": f"p{participant}", "room": factor_level, "sound": levels}
            cells.append(pd.DataFrame(columns | {"response": response.astype(int)}))
    return pd.concat(cells, ignore_index=True)


def fit_pilot(trials, measure="threshold", **options):
    """Fit a scenario with a display noise by room and an ANOVA of `measure`."""
    scenario = {
        "cohort": {"n": 8},
        "participant": {"cues": {"sound": {"noise": {"dist": "lognormal", "median": 4, "log_sd": 0.3}}}},
        "protocol": {
            "kind": "questions",
            "cues": {"sound": {"modality": "auditory", "unit": "deg", "values": LEVELS}},
            "trial_types": {"heard": {"ask": "left_right"}},
            "factors": {"room": {"quiet": {}, "noisy": {"noise": {"sound": 3}}}},
            "repetitions": REPETITIONS,
        },
        "analysis": [
            {"name": "a", "test": "anova", "measure": measure, "log": measure != "pse", "within": ["room"]}
        ],
    }
    return sim.fit(trials, scenario=scenario, workers=1, **options)


@pytest.mark.slow
def test_heterogeneous_effect_is_fitted_as_quality(caplog):
    fit = fit_pilot(simulate_pilot(VARYING_LOG_RATIOS))
    assert "fitted again" in caplog.text
    assert fit.scenario.protocol.cues["sound"].quality == "room"
    assert sim.power(fit.scenario, test="a:room", reps=48, workers=1).table["assurance"].iloc[0] < 0.3


def test_constant_effect_remains_display_noise(caplog):
    fit = fit_pilot(simulate_pilot([0.4] * 6))
    assert not fit.scenario.protocol.cues["sound"].quality
    assert "varies between" not in caplog.text


def test_observer_fit_warns_of_unmodelled_effect(caplog):
    fit_pilot(simulate_pilot([0] * 6, pse_shift=2.5), "pse")
    assert "no fitted key expresses" in caplog.text


@pytest.mark.parametrize("degrees_of_freedom", [2, 9, 39])
def test_variance_check_has_low_false_positive_rate(degrees_of_freedom):
    variances = np.random.default_rng(degrees_of_freedom).chisquare(degrees_of_freedom, (3000, 21))
    assert np.mean([is_variance_excessive(row[0], degrees_of_freedom, row[1:]) for row in variances]) < 0.003
