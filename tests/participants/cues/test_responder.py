"""Responses to 2IFC and oddity trials, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import norm

from sim import stats
from sim.core.errors import InputError
from sim.course import get_prior_covariance
from sim.participants import Cue, CueTrials, Participant, Population, Streams
from sim.participants.cues.noise import draw_standard_normals
from sim.participants.observers import OBSERVERS

UNITLESS_CUES = (Cue("a", "visual"), Cue("b", "haptic"))
SIZE_CUES = (Cue("a", "visual", "mm"), Cue("b", "haptic", "mm"))


def create_participant(noise_sds=(1, 1), bias=0, **settings):
    cue_settings = {"a": {"noise": noise_sds[0], "bias": bias}, "b": {"noise": noise_sds[1]}}
    population = Population(cues=cue_settings, **settings)
    return Participant(population, population.draw_traits(Streams(7)), Streams(7))


def build_trials(values, cues=UNITLESS_CUES, start_s=0.0, trial_s=1.0, feedback=False, **trial_options):
    trials = CueTrials.of(cues, values, **trial_options)
    trials.onset_s = start_s + trial_s * np.arange(len(values))
    trials.feedback = feedback
    return trials


def build_oddity_trials(differences):
    """Return oddity trials whose first interval differs from the others by `differences` [trial, cue]."""
    return build_trials(np.stack([differences, 0 * differences, 0 * differences], axis=1))


def measure_threshold(participant, direction, max_level):
    """Return the oddity threshold along `direction` in the cue space, from five levels."""
    levels = np.arange(1, 6) / 5 * max_level
    trials_per_level = 20_000
    trials = build_oddity_trials(np.outer(np.repeat(levels, trials_per_level), direction))
    is_correct = participant.respond(trials).response == 0
    hits = is_correct.reshape(1, 1, 5, trials_per_level).sum(axis=3)
    return stats.fit_psychometric("oddity", levels, hits, trials_per_level, 0).threshold[0, 0]


def measure_second_choice_rate(participant, second_values, **trial_options):
    """Return how often an interval with `second_values` is judged greater than a first one with zeros."""
    values = np.tile([[0.0, 0.0], second_values], (40_000, 1, 1))
    return participant.respond(build_trials(values, SIZE_CUES, **trial_options)).response.mean()


def test_single_cue_jnd_is_2_06_noise_sds():
    participant = create_participant(noise_sds=(0.5, 1))
    assert measure_threshold(participant, [1, np.nan], 2.5) == pytest.approx(1.03, rel=0.015)


@pytest.mark.parametrize(
    ("across_variance", "congruent_threshold", "incongruent_threshold"),
    [(1e6, 0.757, 0.757), (10, 0.745, 0.771), (5, 0.737, 0.785), (3, 0.729, 0.811), (2, 0.724, 0.846),
     (1, 0.718, 0.972), (0.5, 0.714, 1.27), (0.1, 0.712, 3.5)],
)  # fmt: skip
def test_thresholds_depend_on_fixed_prior(across_variance, congruent_threshold, incongruent_threshold):
    participant = create_participant(coupling={"variance": 1e6, "correlation": 1 - across_variance / 1e6})
    assert measure_threshold(participant, [2.06, 2.06], 2.5) == pytest.approx(congruent_threshold, rel=0.015)
    assert measure_threshold(participant, [2.06, -2.06], 2.5) == pytest.approx(
        incongruent_threshold, rel=0.025
    )


def test_responses_and_learning_match_equation_4():
    rng = np.random.default_rng(0)
    noise_sds = np.array([0.5, 2.0])
    learning_rate = 0.01
    values = rng.normal(size=(400, 3, 1)) * noise_sds * 2
    display_sds = rng.random((400, 2))
    participant = create_participant(
        noise_sds, coupling={"variance": 4, "correlation": -0.3, "learning_rate": learning_rate}
    )
    responses = participant.respond(build_trials(values, feedback=True, noise=display_sds)).response

    sensory_columns = draw_standard_normals([Streams(7)["cue noise"]], [400], 7)[:, 1:7]
    deviates = sensory_columns.reshape(400, 2, 3).transpose(0, 2, 1)  # [trial, interval, cue]
    prior = 4 * np.array([[1, -0.3], [-0.3, 1]])
    expected = []
    for trial_values, trial_display_sds, trial_deviates in zip(values, display_sds, deviates, strict=True):
        relative_sds = np.hypot(noise_sds, trial_display_sds) / noise_sds
        precision = np.diag(relative_sds**-2)
        covariance = np.linalg.inv(precision + np.linalg.inv(prior))
        measurements = trial_values / noise_sds + relative_sds * trial_deviates
        estimates = (covariance @ precision @ measurements.T).T
        expected.append(np.linalg.norm(estimates - estimates.mean(axis=0), axis=1).argmax())
        residual = sum(np.outer(estimate, estimate) + covariance - prior for estimate in estimates)
        prior = prior + learning_rate * residual
    assert responses.tolist() == expected
    assert get_prior_covariance(participant, UNITLESS_CUES) == pytest.approx(prior)
    assert prior[0, 1] > 2  # the positive correlation is learned from the measurements alone


@given(st.sampled_from(list(OBSERVERS)), st.sampled_from([2, 3]), st.integers(1, 59), st.booleans())
def test_splitting_run_preserves_responses(observer, interval_count, split_index, feedback):
    rng = np.random.default_rng(split_index)
    values = rng.normal(size=(60, interval_count, 2))
    values[::5, :, 0] = values[1::5, :, 1] = np.nan
    settings = {
        "observer": observer,
        "lapse": 0.2,
        "fatigue_per_hour": 1,
        "recalibration": {"rate": 0.1 * (split_index % 2)},
        "coupling": {"learning_rate": 0.1, "forgetting_per_day": 20},
    }
    trials = build_trials(values, trial_s=100, feedback=feedback, noise=rng.random((60, 2)), asynchrony_s=0.1)
    participant = create_participant(**settings)
    split_responses = [
        participant.respond(run).response for run in (trials[:split_index], trials[split_index:])
    ]
    expected = create_participant(**settings).respond(trials).response
    assert np.concatenate(split_responses).tolist() == expected.tolist()


@pytest.mark.parametrize(("observer", "weight"), [("independent", 1), ("best_cue", 0), ("full_fusion", 0.2)])
def test_linear_observers_weight_conflict_by_closed_form(observer, weight):
    difference_sd = np.sqrt(2 * (weight**2 * 4 + (1 - weight) ** 2))
    choice_rate = measure_second_choice_rate(create_participant((2, 1), observer=observer), [2, -1])
    assert choice_rate == pytest.approx(ndtr((2 * weight - (1 - weight)) / difference_sd), abs=0.008)


def test_causal_inference_averages_structures_by_posterior():
    values = np.array([[0, 1], [0, -2]])  # [cue, interval]
    visual, haptic = np.random.default_rng(1).normal(size=(2, 2, 200_000)) + values[..., None]
    one_cause_joint = 0.6 * norm.pdf(visual - haptic, 0, np.sqrt(2))
    two_cause_joint = 0.4 * norm.pdf(visual - haptic, 0, np.sqrt(2 + 2 * 5**2))
    estimates = visual + one_cause_joint / (one_cause_joint + two_cause_joint) * (haptic - visual) / 2
    participant = create_participant(observer="causal_inference", causal={"common": 0.6, "spread": 5})
    expected = (estimates[1] > estimates[0]).mean()
    assert measure_second_choice_rate(participant, [1, -2]) == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize("observer", ["coupling_prior", "causal_inference"])
def test_asynchrony_prevents_fusion(observer):
    settings = {
        "observer": observer,
        "coupling": {"variance": 1e4, "correlation": 1 - 1e-6},
        "causal": {"common": 0.99},
    }
    synchronous_rate = measure_second_choice_rate(create_participant(**settings), [1, -1])
    asynchronous_rate = measure_second_choice_rate(create_participant(**settings), [1, -1], asynchrony_s=5)
    assert synchronous_rate == pytest.approx(0.5, abs=0.02)
    assert asynchronous_rate == pytest.approx(0.76, abs=0.01)


def test_bias_shifts_pse():
    assert measure_second_choice_rate(create_participant(bias=0.7), [0.7, 0]) == pytest.approx(0.5, abs=0.008)


def test_acuity_divides_noise():
    participant = create_participant(observer="independent", vision={"acuity": 2})
    assert measure_second_choice_rate(participant, [0.5, 0]) == pytest.approx(ndtr(0.5**0.5), abs=0.008)


def test_lapses_are_uniform_guesses():
    responses = (
        create_participant(lapse=0.3).respond(build_oddity_trials(np.full((60_000, 2), 50.0))).response
    )
    assert np.bincount(responses) / 60_000 == pytest.approx([0.8, 0.1, 0.1], abs=0.006)


def test_fatigue_increases_with_time_and_resets_after_rest():
    participant = create_participant(observer="independent", fatigue_per_hour=1)
    for start_s in range(0, 3600, 600):
        participant.respond(build_trials(np.zeros((1, 2, 2)), SIZE_CUES, start_s=start_s))
    fatigued_rate = measure_second_choice_rate(participant, [2, 0], start_s=3600, trial_s=0)
    rested_rate = measure_second_choice_rate(participant, [2, 0], start_s=7200, trial_s=0)
    assert [fatigued_rate, rested_rate] == pytest.approx(ndtr(np.array([1, 2]) / np.sqrt(2)), abs=0.008)


@pytest.mark.parametrize(("forgetting_per_day", "retention"), [(0, 1), (0.5, np.exp(-1))])
def test_learned_prior_decays_at_forgetting_rate(forgetting_per_day, retention):
    participant = create_participant(
        coupling={"learning_rate": 0.01, "rate_without_feedback": 0, "forgetting_per_day": forgetting_per_day}
    )
    initial_prior = 10 * np.eye(2)
    correlated_values = np.linspace(-9, 9, 300).reshape(100, 3, 1) * [1, 1]
    participant.respond(build_trials(correlated_values, trial_s=0, feedback=True))
    learned_change = get_prior_covariance(participant, UNITLESS_CUES) - initial_prior
    participant.respond(build_trials(np.zeros((1, 3, 2)), start_s=2 * 86_400))
    retained_change = get_prior_covariance(participant, UNITLESS_CUES) - initial_prior
    assert learned_change[0, 1] > 5
    assert retained_change == pytest.approx(retention * learned_change)


def test_trials_without_onsets_are_rejected():
    with pytest.raises(InputError, match="differ in size"):
        create_participant().respond(CueTrials.of(UNITLESS_CUES, np.zeros((4, 3, 2))))


def test_cue_without_noise_is_rejected():
    with pytest.raises(InputError, match=r"participant\.cues\.c\.noise"):
        create_participant().respond(build_trials(np.zeros((1, 2, 1)), [Cue("c", "visual")]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": [[[0, 0], [1, 1]], [[0, 0]]]}, "values must be an array of numbers"),
        ({"noise": [1, 2, 3]}, r"noise has shape \(3,\)"),
        ({"asynchrony_s": [1, 2, 3]}, r"asynchrony_s has shape \(3,\)"),
    ],
)
def test_trial_arguments_of_invalid_shape_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        CueTrials.of(UNITLESS_CUES, **{"values": np.zeros((4, 2, 2))} | arguments)
