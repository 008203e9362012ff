import numpy as np
import pytest

import sim
from sim.course import get_prior_covariance
from sim.participants import Responses
from sim.protocols.ernst.design import CUES
from sim.simulation.batch import simulate_batch
from sim.simulation.participants import ParticipantId, create_participant, run_protocol

INTERACTION = "coupling:phase:direction"


def simulate_studies(study_count, **overrides):
    return simulate_batch(sim.load("ernst_2007", set=overrides), range(study_count)).analyze_studies()


def get_included_values(analysis, measure, **levels):
    """Return a measure as [study, participant], with NaN for the excluded participants."""
    cell_index = analysis.cohort.cells.index((measure, tuple(levels.items())))
    return np.where(analysis.screening.included, analysis.cohort.values[..., cell_index], np.nan)[:, 0]


@pytest.fixture(scope="module")
def default_studies():
    return simulate_studies(150)


@pytest.fixture(scope="module")
def trials():
    return sim.run("ernst_2007", set={"cohort.n": 4}).trials


def test_sessions_match_the_paper(trials):
    participant_trials = trials[trials["participant"] == "P01"]
    assert participant_trials.groupby(["day", "phase", "kind"], sort=False).size().to_dict() == {
        (1, "normalization", "test"): 600, (1, "normalization", "catch"): 66,
        (2, "pretest", "test"): 500, (2, "pretest", "catch"): 56,
        (3, "training", "training"): 500,
        (3, "posttest", "test"): 500, (3, "posttest", "catch"): 56, (3, "posttest", "training"): 250,
        (4, "control", "test"): 600, (4, "control", "catch"): 66,
    }  # fmt: skip
    assert (participant_trials["onset_s"] // 86_400 + 1 == participant_trials["day"]).all()
    assert (participant_trials["feedback"] == (participant_trials["phase"] == "training")).all()
    assert set(participant_trials.loc[participant_trials["kind"] == "training", "direction"]) == {"congruent"}
    trial_counts = participant_trials.query("phase == 'posttest' and kind == 'test'").value_counts(
        ["direction", "level"]
    )
    assert set(trial_counts) == {25}
    assert set(trial_counts.index.get_level_values("level")) == {step / 2 for step in range(-5, 6) if step}
    assert (
        participant_trials["correct"]
        == (participant_trials["response"] == participant_trials["odd_interval"])
    ).all()


def test_trained_diagonal_and_cue_order_are_crossed(trials):
    assignments = trials.groupby("participant")[["trained", "modality"]].first()
    assert len(assignments.drop_duplicates()) == 4


class RecordingResponder:
    def __init__(self, participant):
        self.participant = participant
        self.runs = []

    def respond(self, trials):
        self.runs.append(trials.values)
        return self.participant.respond(trials)

    def feedback(self, outcome):
        pass

    def needs_feedback(self, trials):
        return False


def test_stimuli_are_scaled_by_jnds_and_within_the_device_range():
    scenario = sim.load("ernst_2007")
    participant_id = ParticipantId(0, 0, 1)
    recorder = RecordingResponder(create_participant(scenario, participant_id)[0])
    log = run_protocol(scenario, participant_id, recorder).log
    luminance_jnd, stiffness_jnd = list(scenario.protocol.measure(log).values.values())[:2]
    pretest = log.where(phase="pretest")
    values = recorder.runs[2]
    is_test = pretest["kind"] == "test"
    sign = np.where(pretest["direction"] == "congruent", -1, 1)
    steps = np.take_along_axis(values, np.abs(values).argmax(axis=1)[:, None], axis=1)[:, 0]
    assert steps[is_test, 0] == pytest.approx(pretest["level"][is_test] * luminance_jnd, abs=0.006)
    assert steps[is_test, 1] == pytest.approx((pretest["level"] * sign)[is_test] * stiffness_jnd)
    assert (np.abs(values[is_test, :, 1]) > 0).sum(axis=1).mean() == pytest.approx(
        1.5, abs=0.07
    )  # either stimulus may be odd
    luminance, stiffness = np.exp(recorder.runs[3]).T * np.array([13, 0.15])[:, None, None]
    assert luminance * 1023 / 58 == pytest.approx(np.rint(luminance * 1023 / 58))
    assert max(luminance.max() / 58, stiffness.max() / 0.65) == pytest.approx(1)
    assert np.corrcoef(np.log(luminance.ravel()), np.log(stiffness.ravel()))[0, 1] < -0.999


def test_median_study_matches_the_paper(default_studies):
    assert 0.12 < np.median(default_studies.tests[INTERACTION].effect) < 0.17
    pretest_means = [
        np.nanmean(get_included_values(default_studies, "threshold", phase="pretest", direction=direction))
        for direction in ("congruent", "incongruent")
    ]
    assert 0.73 < pretest_means[0] < 0.8
    assert pretest_means[0] == pytest.approx(pretest_means[1], abs=0.008)
    posttest_mean = np.nanmean(
        get_included_values(default_studies, "threshold", phase="posttest", direction="congruent")
    )
    assert posttest_mean == pytest.approx(0.5**0.5, abs=0.02)
    for modality in ("visual", "haptic"):
        assert np.mean(default_studies.tests[f"{modality}:phase"].effect) == pytest.approx(0, abs=0.003)
    interaction = get_included_values(default_studies, "interaction")
    assert np.nanmean(interaction[:, ::2]) == pytest.approx(np.nanmean(interaction[:, 1::2]), abs=0.02)


@pytest.mark.slow
def test_false_positive_rate_is_nominal_without_learning():
    p_values = simulate_studies(600, **{"participant.coupling.learning_rate": 0}).tests[INTERACTION].p
    assert (p_values < 0.05).mean() == pytest.approx(0.05, abs=0.025)


def test_effect_requires_the_training_session(default_studies):
    untrained_effects = simulate_studies(50, **{"protocol.train.trials": 0}).tests[INTERACTION].effect
    assert untrained_effects.mean() < 0.25 * default_studies.tests[INTERACTION].effect.mean()


def test_asymmetry_exclusion_rate_is_nominal_only_without_prior_correlation(default_studies):
    uncorrelated = simulate_studies(150, **{"participant.coupling.correlation": 0})
    exclusion_rates = [
        (analysis.screening.reasons == "significant pretest asymmetry").mean()
        for analysis in (uncorrelated, default_studies)
    ]
    assert exclusion_rates[0] == pytest.approx(0.05, abs=0.02)
    assert exclusion_rates[1] > exclusion_rates[0] + 0.02


@pytest.mark.parametrize(
    ("noise", "reason"),
    [(0.38, "2.5 haptic JNDs do not fit the device's range"), (0.001, "the haptic JND could not be fitted")],
)
def test_participant_with_unusable_jnds_is_dismissed_after_day_1(noise, reason):
    overrides = {
        "participant.cues.stiffness.noise": noise,
        "participant.touch.acuity": 1,
        "participant.lapse": 0,
    }
    results = sim.run("ernst_2007", set=overrides | {"cohort.n": 8})
    dismissed_names = results.participants.query("reason == @reason")["participant"]
    assert len(dismissed_names) >= 5
    assert set(results.trials.query("participant in @dismissed_names")["phase"]) == {"normalization"}
    jnds = results.measures.query("phase == 'normalization' and modality == 'haptic'")
    assert (~(jnds["value"] * 2.5 <= np.log(0.65 / 0.15))).tolist() == jnds["participant"].isin(
        dismissed_names
    ).tolist()


def test_participants_with_a_pretest_are_analysed_without_day_1(trials):
    full_tests = sim.analyze("ernst_2007", trials, reps=0).tests.set_index("test")
    partial_tests = sim.analyze("ernst_2007", trials.query("day in (2, 3)"), reps=0).tests.set_index("test")
    assert partial_tests.loc[INTERACTION, "p"] == pytest.approx(full_tests.loc[INTERACTION, "p"])


def test_sequential_presentation_gives_the_same_responses():
    class SequentialResponder(RecordingResponder):
        def respond(self, trials):
            return Responses.concatenate_runs(
                [self.participant.respond(trials[index : index + 1]) for index in range(len(trials))]
            )

    scenario = sim.load("ernst_2007")
    batched_participant = create_participant(scenario, ParticipantId())[0]
    sequential_participant = create_participant(scenario, ParticipantId())[0]
    logs = [
        run_protocol(scenario, ParticipantId(), responder).log
        for responder in (batched_participant, SequentialResponder(sequential_participant))
    ]
    assert len(logs[0]) > 3000
    assert (logs[0]["response"] == logs[1]["response"]).all()
    assert (
        get_prior_covariance(batched_participant, CUES) == get_prior_covariance(sequential_participant, CUES)
    ).all()
