"""Pooled fits of observers, for many participants with few trials each."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import sim
from sim.core.errors import InputError
from sim.report.registry import build_page

NOISE_SD = 10
FREE_KEYS = ["participant.cues.auditory.noise", "participant.cues.auditory.offset"]
BIAS_TEST = {"name": "ventriloquism", "test": "t", "measure": "bias"}


def build_scenario(**sections):
    """Return a scenario in which a sound at 0 is localised 24 times, with a light 15 to 60 cm away."""
    protocol = {
        "kind": "questions",
        "cues": {
            "auditory": {"modality": "auditory", "unit": "cm", "values": [0]},
            "visual": {"modality": "visual", "unit": "cm", "values": [15, 24, 33, 42, 51, 60]},
        },
        "trial_types": {"both": {"ask": "localise auditory"}},
        "scale": {"low": -150, "high": 150},
        "repetitions": 4,
        "phases": [{"name": "test", "blocks": 1}],
    }
    cues = {"auditory": {"noise": 15}, "visual": {"noise": 3}}
    participant = {"observer": "causal_inference", "cues": cues}
    return sim.load({"format": 2, "participant": participant, "protocol": protocol, **sections})


def build_trials(participants, disparities, responses):
    """Return a table of localisations of a sound at 0, with the light at `disparities`."""
    trials = pd.DataFrame({"participant": participants, "visual": disparities, "response": responses})
    return trials.assign(question="localise", cue="auditory", auditory=0)


def simulate_offset_trials(participant_count, trial_count=6):
    """Return trials that follow a one-way random-effects model with a mean of 5 and an SD of 6."""
    rng = np.random.default_rng(1)
    offsets = rng.normal(5, 6, participant_count).repeat(trial_count)
    names = [f"p{index}" for index in range(participant_count)]
    disparities = rng.choice([15, 33, 60], len(offsets))
    return build_trials(np.repeat(names, trial_count), disparities, rng.normal(offsets, NOISE_SD))


def fit_offsets(trials, observer="independent"):
    """Fit the noise and the offset of the sound in this process."""
    scenario = build_scenario(null_hypothesis={"participant.cues.auditory.offset": 0})
    return sim.fit(trials, scenario=scenario, observer=observer, free=FREE_KEYS, workers=1)


def test_pooled_fit_matches_random_effects_anova():
    trials = simulate_offset_trials(12)
    fit = fit_offsets(trials)
    assert "The fit was pooled" in fit.method

    responses = trials.groupby("participant", sort=False)["response"]
    means = responses.mean()
    within_variance = responses.var().mean()
    between_variance = means.var() - within_variance / 6
    cue = fit.scenario.participant.cues["auditory"]
    assert cue.offset.mean == pytest.approx(means.mean(), abs=0.5)
    assert cue.offset.sd == pytest.approx(np.sqrt(between_variance), rel=0.25)
    assert cue.noise.median == pytest.approx(np.sqrt(within_variance), rel=0.1)
    shrinkage = between_variance / means.var()
    expected_offsets = means.mean() + shrinkage * (means - means.mean())
    assert fit.participants["cues.auditory.offset"].tolist() == pytest.approx(
        expected_offsets.tolist(), abs=2
    )

    # Cross-validation costs about one unit of log likelihood for each of the population's parameters.
    distribution = multivariate_normal([means.mean()] * 6, between_variance + within_variance * np.eye(6))
    max_log_likelihood = distribution.logpdf(trials["response"].to_numpy().reshape(-1, 6)).sum()
    assert max_log_likelihood - 8 < fit.models["log_evidence"][0] < max_log_likelihood


def test_too_few_trials_in_total_raise_input_error():
    with pytest.raises(InputError, match=r"too few trials.* 20 responses in total"):
        fit_offsets(simulate_offset_trials(3))


@pytest.mark.slow
def test_pooled_fit_keeps_unequal_participants_in_any_order():
    long_trials = simulate_offset_trials(2, trial_count=300).replace({"p0": "long0", "p1": "long1"})
    trials = pd.concat([long_trials, simulate_offset_trials(4)])
    fit = fit_offsets(trials, "independent,full_fusion")
    assert fit.models["best"].tolist() == [1, 0]
    offsets = fit.participants.set_index("participant")["cues.auditory.offset"]
    long_means = long_trials.groupby("participant")["response"].mean()
    assert offsets.notna().sum() == 6
    assert offsets[long_means.index].tolist() == pytest.approx(long_means.tolist(), abs=0.5)
    reversed_fit = fit_offsets(trials.iloc[::-1], "independent,full_fusion")
    pd.testing.assert_frame_equal(reversed_fit.parameters, fit.parameters)


@pytest.mark.slow
def test_recovery_of_design_with_few_trials_is_pooled():
    overrides = {
        "seed": 7,
        "cohort.n": 20,
        "protocol.repetitions": 1,
        "participant.observer": "independent",
        "participant.cues.auditory.offset": {"dist": "normal", "mean": 5, "sd": 8},
    }
    recovery = sim.recover(
        build_scenario(), observer="full_fusion", free=FREE_KEYS, reps=20, set=overrides, workers=1
    )
    assert "The fit was pooled" in recovery.method
    assert recovery.table["coverage"].mean() > 0.85


@pytest.mark.slow
def test_pooled_fit_reproduces_bias_of_mroz_2026(reference):
    data = pd.read_csv(reference / "people/mroz2026_vr/trials.csv")
    trials = build_trials(data["participant"], data["disparity_cm"], data["signed_error_cm"])
    scenario = build_scenario(analysis=[BIAS_TEST], null_hypothesis={"participant.observer": "independent"})
    fit = sim.fit(trials, scenario=scenario, observer="causal_inference,independent", workers=1)
    assert "744 responses of 31 participants" in fit.method
    assert fit.models["tied"].tolist() == [1, 0]
    assert "cross-validated" in build_page(fit).methods[0]

    # The tolerances are 1 to 1.5 standard errors of the data's values. Its power is that of resampling.
    simulated = sim.run(fit.scenario, set={"cohort.n": 1000}, workers=1).trials
    biases = (simulated["response"] / simulated["visual"]).groupby(simulated["participant"]).mean()
    assert simulated["response"].mean() == pytest.approx(13.67, abs=1.3)
    assert (biases.mean(), biases.std()) == pytest.approx((0.359, 0.196), abs=0.035)
    table = sim.power(fit.scenario, [3, 4, 6], test="ventriloquism", reps=400, workers=1).table
    assert table["power"].tolist() == pytest.approx([0.38, 0.63, 0.96], abs=0.15)
    assert table["assurance"].notna().all()
