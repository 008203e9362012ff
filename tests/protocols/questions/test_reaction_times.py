import logging

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sim
from sim.core.errors import InputError
from sim.fitting.registry import select_estimator
from sim.fitting.request import DataKind, FitRequest
from sim.participants.cues.responder import CueResponder
from sim.participants.cues.senses import Senses, find_displays
from sim.participants.streams import Streams

HEADINGS = [-4, -1, 1, 4]
AUDITORY_NOISE = 0.4
VISUAL_NOISE = 0.25


def build_choice_scenario(timing=(), observer="full_fusion", deadline_s=30, repetitions=1500, **participant):
    cue = {"unit": "deg", "values": HEADINGS}
    return {
        "format": 2,
        "cohort": {"n": 1},
        "participant": {
            "observer": observer,
            "cues": {"felt": {"noise": 3}, "seen": {"noise": 2}},
            "timing": {"bound": 0.8, "non_decision_s": 0.3, **dict(timing)},
            **participant,
        },
        "protocol": {
            "kind": "questions",
            "deadline_s": deadline_s,
            "cues": {"felt": cue, "seen": cue},
            "trial_types": {
                "felt": {"ask": "left_right", "cues": "felt"},
                "both": {"ask": "left_right", "disparity": 0},
            },
            "repetitions": repetitions,
        },
    }


def run_reactions(**overrides):
    base_settings = {
        "participant.lapse": 0,
        "participant.cues": {"auditory": {"noise": AUDITORY_NOISE}, "visual": {"noise": VISUAL_NOISE}},
        "participant.timing": {"bound": 0.6, "non_decision_s": 0.2, "delay_s": {"visual": 0.05}},
        "protocol.deadline_s": 30,
        "protocol.repetitions": 1000,
        "cohort.n": 1,
        "uncertainty": None,
        "calibrate": {},
    }
    scenario = sim.load("redundant_signals").to_dict()
    for key, value in base_settings.items():
        *path, name = key.split(".")
        (scenario[path[0]] if path else scenario)[name] = value
    return sim.run(sim.load(scenario, set=overrides), workers=1)


def build_passage_time_distribution(drift, bound=0.6):
    return stats.invgauss(1 / (drift * bound), scale=bound**2)


def select_values(results, name, **levels):
    rows = results.measures[results.measures["measure"] == name]
    for factor, level in levels.items():
        rows = rows[rows[factor] == level]
    return rows["value"].to_numpy()


@pytest.mark.parametrize(
    ("observer", "mixture"),
    [
        ("full_fusion", {np.hypot(1 / 3, 1 / 2): 1}),
        ("best_cue", {1 / 2: 1}),
        ("cue_switching", {1 / 3: 4 / 13, 1 / 2: 9 / 13}),
    ],
)
def test_choices_and_times_match_the_closed_forms(observer, mixture):
    trials = sim.run(
        build_choice_scenario({"bound_with": {"both": 0.75}, "delay_s": {"both": 0.1}}, observer), workers=1
    ).trials
    for (is_bimodal, heading), cell_trials in trials.groupby([trials["seen"].notna(), trials["felt"].abs()]):
        bound, non_decision_s = (0.6, 0.4) if is_bimodal else (0.8, 0.3)
        weight_by_sensitivity = mixture if is_bimodal else {1 / 3: 1}
        weights = list(weight_by_sensitivity.values())
        scaled_drifts = np.array(list(weight_by_sensitivity)) * heading * bound
        expected_accuracy = weights @ (1 / (1 + np.exp(-2 * scaled_drifts)))
        expected_rt_s = non_decision_s + weights @ (bound**2 * np.tanh(scaled_drifts) / scaled_drifts)
        assert abs(cell_trials["correct"].mean() - expected_accuracy) < 3.5 * cell_trials["correct"].sem()
        assert abs(cell_trials["rt_s"].mean() - expected_rt_s) < 3.5 * cell_trials["rt_s"].sem()


def test_missed_trial_is_logged_counted_and_lasts_until_the_deadline():
    results = sim.run(build_choice_scenario(deadline_s=0.8, repetitions=50), workers=1)
    trials = results.trials
    is_missed = trials["rt_s"].isna()
    assert 0.2 < is_missed.mean() < 0.8
    assert trials.loc[is_missed, ["response", "correct"]].isna().all(axis=None)
    assert trials["rt_s"].max() <= 0.8
    assert select_values(results, "missed").mean() == pytest.approx(is_missed.mean())
    assert np.diff(trials["onset_s"]) == pytest.approx(3 + trials["rt_s"].fillna(0.8)[:-1], abs=0.001)


@pytest.mark.parametrize("observer", ["full_fusion", "cue_switching"])
@pytest.mark.parametrize("range_s", [0, 0.3])
def test_likelihood_matches_the_simulated_distribution(observer, range_s):
    timing = {"non_decision_range_s": range_s, "stray": 0.1, "build_up": 1.6, "bound_growth": 0.3}
    scenario = sim.load(build_choice_scenario(timing, observer, deadline_s=1.2, lapse=0.1))
    traits = scenario.participant.compute_quantile_traits(0)
    trial_count = 20_000
    trials = scenario.protocol.build_single_trial(["left_right"], {"felt": 1.0, "seen": 2.0}, {})
    trials.person = np.zeros(1, np.int64)
    trials.onset_s = np.zeros(1)
    trials = trials[np.zeros(trial_count, int)]
    responder = CueResponder(scenario.participant, [traits], [Streams(1)])
    response, rt_s, _ = responder.respond(trials)
    signal = Senses(traits).compute_signal(trials, *find_displays(trials))
    time_grid_s = (np.arange(trial_count) + 0.5) / trial_count * 1.2
    for side in (0, 1):
        log_densities = trials.tasks[0].compute_log_likelihood(
            responder.observer, signal, traits, np.full(trial_count, side), time_grid_s
        )
        empirical_cdf = np.sort(rt_s[response == side]).searchsorted(time_grid_s) / np.isfinite(rt_s).sum()
        assert abs(np.exp(log_densities).cumsum() * 1.2 / trial_count - empirical_cdf).max() < 0.012


def test_fit_recovers_parameters_despite_anticipations_and_misses(tmp_path):
    trials = sim.run(build_choice_scenario(deadline_s=1.5, repetitions=300), workers=1).trials
    trials.loc[trials["rt_s"].dropna().index[:10], "rt_s"] = 0.02
    trials.to_csv(tmp_path / "trials.csv", index=False)
    true_values = {"cues.felt.noise": 3, "timing.bound": 0.8, "timing.non_decision_s": 0.3}
    free = [f"participant.{key}" for key in (*true_values, "timing.stray")]
    initial_scenario = build_choice_scenario(
        {"bound": 0.4, "non_decision_s": 0.6}, deadline_s=1.5, repetitions=5
    )
    fit = sim.fit(
        tmp_path / "trials.csv", scenario=initial_scenario, observer="full_fusion", free=free, workers=1
    )
    assert fit.individuals.loc[0, list(true_values)].tolist() == pytest.approx(
        list(true_values.values()), rel=0.1
    )
    assert f"{trials['rt_s'].isna().sum()} trials without an answer" in fit.participants.loc[0, "flag"]


def test_fit_reproduces_human_mean_times_and_accuracies(reference, tmp_path):
    def compute_cell_means(trials):
        trials = trials.dropna(subset="response")
        heading = trials["vestibular"].fillna(trials["visual"])
        cell_keys = [trials["vestibular"].isna(), trials["reliability"].fillna(""), heading.abs()]
        return (
            trials.assign(is_correct=trials["response"] == (heading > 0))
            .groupby(cell_keys)[["rt_s", "is_correct"]]
            .mean()
        )

    human_trials = pd.read_csv(reference / "people/drugowitsch2014_rt/trials.csv").query("participant == 'C'")
    human_trials.to_csv(tmp_path / "trials.csv", index=False)
    fit = sim.fit(tmp_path / "trials.csv", scenario="drugowitsch_2014", observer="full_fusion", workers=1)
    errors = compute_cell_means(sim.run(fit.scenario, workers=1).trials) - compute_cell_means(human_trials)
    assert errors.notna().all(axis=None) and len(errors) == 28
    assert (((errors**2).mean() ** 0.5) < [0.06, 0.07]).all()


@pytest.mark.parametrize("asynchrony_s", [0, 0.12, -0.08])
def test_race_is_the_minimum_of_two_inverse_gaussians(asynchrony_s):
    trials = run_reactions(**{"protocol.trial_types.both.asynchrony_s": asynchrony_s}).trials
    times_by_modality = dict(list(trials.groupby("modality")["rt_s"]))
    auditory_delay_s, visual_delay_s = 0.2 + max(asynchrony_s, 0), 0.25 + max(-asynchrony_s, 0)

    def compute_race_cdf(time_s):
        return 1 - build_passage_time_distribution(1 / AUDITORY_NOISE).sf(
            time_s - auditory_delay_s
        ) * build_passage_time_distribution(1 / VISUAL_NOISE).sf(time_s - visual_delay_s)

    assert (
        stats.kstest(
            times_by_modality["visual"] - 0.25, build_passage_time_distribution(1 / VISUAL_NOISE).cdf
        ).pvalue
        > 0.001
    )
    assert stats.kstest(times_by_modality["both"], compute_race_cdf).pvalue > 0.001
    assert times_by_modality["catch"].isna().all()


def test_coactivation_sums_the_drifts_of_simultaneous_signals():
    overrides = {"participant.timing.model": "coactivation", "protocol.trial_types.both.asynchrony_s": 0.05}
    redundant_times = run_reactions(**overrides).trials.query("modality == 'both'")["rt_s"]
    assert (
        stats.kstest(
            redundant_times - 0.25,
            build_passage_time_distribution(
                (1 / AUDITORY_NOISE + 1 / VISUAL_NOISE) / 2**0.5, 0.6 / 2**0.5
            ).cdf,
        ).pvalue
        > 0.001
    )


def test_each_asynchrony_has_a_separate_gain_bound_and_violation():
    overrides = {
        f"protocol.trial_types.{trial_type}.by": [] for trial_type in ("auditory", "visual", "catch")
    }
    results = run_reactions(
        **overrides, **{"protocol.factors": {"asynchrony_s": [-0.1, 0.1]}, "participant.timing.stray": 0.05}
    )
    trimmed_trials = results.trials.query("modality == 'catch' or not rt_s < 0.1")
    times_by_modality = dict(list(trimmed_trials.groupby("modality")["rt_s"]))
    assert select_values(results, "false_alarms") == pytest.approx(0.05, abs=0.012)
    assert select_values(results, "rt_quantile_s", modality="visual", quantile=0.25) == pytest.approx(
        np.nanquantile(times_by_modality["visual"], 0.25, method="hazen")
    )
    for lag_s in (-0.1, 0.1):
        redundant_times = times_by_modality["both"][trimmed_trials["asynchrony_s"] == lag_s]
        auditory_times, visual_times = (
            times_by_modality["auditory"] + max(lag_s, 0),
            times_by_modality["visual"] + max(-lag_s, 0),
        )
        gain_s = min(auditory_times.mean(), visual_times.mean()) - redundant_times.mean()
        assert select_values(results, "redundancy_gain_s", asynchrony_s=lag_s) == pytest.approx(gain_s)
        (bound_s,) = select_values(results, "bound_quantile_s", asynchrony_s=lag_s, quantile=0.45)
        assert (auditory_times <= bound_s).mean() + (visual_times <= bound_s).mean() == pytest.approx(
            0.45, abs=0.002
        )
        quantile_s = (
            pd.concat([auditory_times, visual_times, redundant_times]).fillna(np.inf).sort_values().iloc[3600]
        )  # 30% of all
        violation = (
            (redundant_times <= quantile_s).mean()
            - (auditory_times <= quantile_s).mean()
            - (visual_times <= quantile_s).mean()
        )
        assert select_values(results, "violation", asynchrony_s=lag_s, quantile=0.3) == pytest.approx(
            violation, abs=0.002
        )


def test_race_model_test_detects_coactivation_but_not_a_race():
    overrides = {"uncertainty": None}
    power = sim.power(
        "redundant_signals", test="race_model", reps=30, null=True, set=overrides, workers=1
    ).table
    assert power.loc[0, "power"] > 0.8
    assert power.loc[0, "false_positives"] <= 0.05


@pytest.fixture
def human_trials():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([list("abcdef"), ["auditory", "visual", "both"], range(40)])
    table = cells.to_frame(index=False, name=["participant", "modality", "rt_s"])
    return table.assign(rt_s=rng.uniform(0.25, 0.4, len(table)) - 0.06 * (table["modality"] == "both"))


def analyze_table(table, directory, **options):
    table.to_csv(directory / "trials.csv", index=False)
    return sim.analyze("redundant_signals", directory / "trials.csv", reps=0, **options)


def test_trimming_is_logged_and_misses_are_counted(human_trials, tmp_path, caplog):
    human_trials.loc[[0, 1, 2, 3, 130], "rt_s"] = 0.02, 1.4, 0.7, np.nan, 0.05
    steps = [
        {"trim": "rt_s", "below": 0.1, "above": 1, "sds": 3, "per": "modality"},
        {"name": "race", "test": "race_model"},
    ]
    with caplog.at_level(logging.WARNING):
        results = analyze_table(
            human_trials, tmp_path, set={"analysis": steps, "null_leaves": {}, "expect": []}
        )
    assert "Trimming left out 4 trials, of a (3), b (1)" in caplog.text
    assert select_values(results, "trimmed").tolist() == [3, 1, 0, 0, 0, 0]
    assert select_values(results, "rt_s", participant="a", modality="auditory") == pytest.approx(
        human_trials["rt_s"][4:40].mean()
    )
    assert select_values(results, "missed", participant="a", modality="auditory") == pytest.approx(1 / 37)
    assert results.tests.loc[0, "p"] == 1 / 2**6


def test_times_in_milliseconds_are_rejected(human_trials, tmp_path):
    with pytest.raises(InputError, match=r"rt_s .* milliseconds"):
        analyze_table(human_trials.assign(rt_s=human_trials["rt_s"] * 1000), tmp_path)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"participant.observer": "causal_inference"}, "weights do not depend"),
        ({"participant.recalibration.rate": 0.1}, "learning is not simulated"),
        ({"participant.timing.bound_with": {"sen": 2}}, "did you mean 'seen'"),
        ({"protocol.trial_types.both.ask": "unity"}, "unity cannot be timed"),
        (
            {"protocol.trial_types": {"press": {"ask": "react"}}, "protocol.deadline_s": None},
            "needs protocol.deadline_s",
        ),
        ({"protocol.trial_types.both.asynchrony_s": 0.1}, "must be simultaneous"),
        ({"protocol.trial_types": {"press": {"ask": "react", "asynchrony_s": 100}}}, "not milliseconds"),
        ({"protocol.deadline_s": 1500}, "deadline_s"),
        ({"protocol.confidence": 4}, "no rating"),
        ({"analysis": [{"trim": "rt_s", "below": 150}]}, "not milliseconds"),
        ({"analysis": [{"name": "race", "test": "race_model"}]}, "needs `react` trials"),
    ],
)
def test_invalid_timed_design_is_rejected_with_its_cause(overrides, cause):
    with pytest.raises(InputError, match=cause):
        sim.run(sim.load(build_choice_scenario(repetitions=2), set=overrides), workers=1)


def test_recovery_compares_only_timed_observers():
    estimator = select_estimator(
        FitRequest(DataKind.SIMULATED, sim.load(build_choice_scenario(repetitions=2)))
    )
    assert estimator.prepare_recovery().model_names == ["full_fusion", "best_cue", "cue_switching"]
