"""A scenario's `discrepancy` section moves the mean responses to its curves, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import sim
from sim.core.errors import InputError
from sim.simulation.participants import ParticipantId, simulate_participant, simulate_participants

NOISE = 2.0
LEVELS = [-2.0, 0.0, 2.0]
MODEL_RATES = ndtr(np.array(LEVELS) / (NOISE * np.sqrt(2))).tolist()
CORRECTED_RATES = [0.1, 0.6, 0.7]


def build_comparison_scenario(task="2ifc", levels=LEVELS, **curve_keys):
    """Return a scenario of two cues, of which only `size` is corrected."""
    curve = {"group": "all", "task": task, "shown": {"size": ""}, "levels": LEVELS}
    curve |= {"model": [MODEL_RATES], "corrected": [CORRECTED_RATES]} | curve_keys
    protocol = {"kind": "discrimination", "task": task, "levels": levels, "repetitions": 1000}
    protocol |= {
        "cues": {"other": {}, "size": {}},
        "conditions": {cue: {"cues": cue} for cue in ("other", "size")},
    }
    return {
        "cohort": {"n": 20},
        "participant": {"cues": {"size": {"noise": NOISE}, "other": {"noise": NOISE}}},
        "protocol": protocol | ({"order": "standard_first"} if task == "2ifc" else {}),
        "null_hypothesis": {"participant.cues.size.noise": NOISE},
        "discrepancy": {"observer": "coupling_prior", "curves": [curve]},
    }


def simulate_trials(scenario, **overrides):
    return sim.run(sim.load(scenario, set=overrides), workers=1).trials


def compute_second_interval_rates(trials, condition="size"):
    rows = trials[trials["condition"] == condition]
    return (rows["response"] == 2).groupby(rows["level"]).mean()


def test_rates_follow_the_curve_between_its_nodes_and_fade_outside_them():
    levels = [-3.0, -2.0, 0.0, 1.0, 2.0, 2.4]
    trials = simulate_trials(build_comparison_scenario(levels=levels))
    model_rates = ndtr(np.array(levels) / (NOISE * np.sqrt(2)))
    # The fade ends a fifth of the range, 0.8, beyond the nodes. At 1, the model's mean is interpolated.
    change_at_one = np.mean(np.subtract(CORRECTED_RATES, MODEL_RATES)[1:]) / (1 - np.mean(MODEL_RATES[1:]))
    expected_rates = [
        model_rates[0],
        0.1,
        0.6,
        model_rates[3] + change_at_one * (1 - model_rates[3]),
        0.7,
        model_rates[5] * (1 + (0.7 / MODEL_RATES[2] - 1) / 2),
    ]
    np.testing.assert_allclose(compute_second_interval_rates(trials), expected_rates, atol=0.011)


def test_other_displays_keep_every_response():
    corrected = simulate_trials(build_comparison_scenario(), **{"cohort.n": 2})
    model = simulate_trials(build_comparison_scenario(), **{"cohort.n": 2, "discrepancy": None})
    is_changed = corrected["response"] != model["response"]
    assert is_changed.groupby(model["condition"]).any().to_dict() == {"other": False, "size": True}


def test_correction_does_not_cancel_a_changed_parameter():
    trials = simulate_trials(build_comparison_scenario(), **{"participant.cues.size.noise": 1})
    expected_rate = ndtr(2 / np.sqrt(2)) * 0.7 / MODEL_RATES[2]
    assert compute_second_interval_rates(trials)[2.0] == pytest.approx(expected_rate, abs=0.011)


def test_spread_adds_variation_between_participants_and_keeps_the_mean():
    scenario = build_comparison_scenario(spread=[[0, 0.1, 0]])
    rows = simulate_trials(scenario, **{"cohort.n": 300, "protocol.repetitions": 100})
    rows = rows.query("condition == 'size' and level == 0")
    rates = (rows["response"] == 2).groupby(rows["participant"]).mean()
    assert rates.mean() == pytest.approx(0.6, abs=0.02)
    assert rates.std() == pytest.approx(np.sqrt(0.1**2 + 0.23 / 100), rel=0.1)


def test_oddity_errors_are_shared_equally_between_the_other_intervals():
    scenario = build_comparison_scenario(
        "oddity", levels=[30.0, 40.0, 50.0], model=[[0.9999]], corrected=[[0.6]]
    )
    scenario["discrepancy"]["curves"][0]["levels"] = [40.0]
    rows = simulate_trials(scenario).query("condition == 'size' and level == 40")
    proportions = pd.crosstab(
        rows["odd_interval"].astype(int), rows["response"].astype(int), normalize="index"
    )
    np.testing.assert_allclose(proportions, 0.2 + 0.4 * np.eye(3), atol=0.02)


def test_oddity_stays_at_chance_for_a_participant_who_guesses():
    scenario = build_comparison_scenario("oddity", levels=[0.01, 0.5, 9.0])
    scenario["discrepancy"]["curves"][0] |= {
        "levels": [0.5, 9],
        "model": [[0.4, 0.9]],
        "corrected": [[0.6, 0.6]],
    }
    rows = simulate_trials(scenario, **{"participant.lapse": 1}).query("condition == 'size' and level != 0.5")
    np.testing.assert_allclose(rows.groupby("level")["correct"].mean().astype(float), 1 / 3, atol=0.015)


def test_responses_do_not_depend_on_the_batch():
    scenario = sim.load(build_comparison_scenario(spread=[[0, 0.1, 0]]), set={"protocol.repetitions": 30})
    specs = [(scenario, ParticipantId(participant_index=index)) for index in range(3)]
    for spec, simulation in zip(specs, simulate_participants(specs, keep_logs=True), strict=True):
        np.testing.assert_array_equal(simulation.log["response"], simulate_participant(*spec).log["response"])


@pytest.mark.parametrize("scale", [{"low": -30, "high": 30}, {"positions": list(range(-30, 31, 5))}])
def test_positions_shift_with_the_disparity_from_the_curves_first_cue(scale):
    curve = {"group": "all", "task": "localise", "cue": "sound", "shown": {"sound": "", "light": ""}}
    curve |= {"levels": [-5, 5], "disparities": [-10, 10], "model": [[0, 0], [0, 0]]}
    curve["corrected"] = [[-1, -1], [2, 2]]
    cues = {"light": {"unit": "deg", "values": [-10, 10]}, "sound": {"unit": "deg", "values": [0]}}
    scenario = {
        "cohort": {"n": 4},
        "participant": {"observer": "independent", "cues": {"sound": {"noise": 2}, "light": {"noise": 1}}},
        "protocol": {
            "kind": "questions",
            "cues": cues,  # in the other order than the curve's
            "scale": scale,
            "repetitions": 1000,
            "trial_types": {"both": {"ask": ["localise sound", "localise light"]}},
        },
        "discrepancy": {"observer": "independent", "curves": [curve]},
    }
    means = simulate_trials(scenario).groupby(["cue", "light"], observed=True)["response"].mean()
    np.testing.assert_allclose(means["sound"], [-1, 2], atol=0.15)
    np.testing.assert_allclose(means["light"], [-10, 10], atol=0.1)


def test_reaction_times_shift_and_stay_within_the_deadline():
    curve = {"group": "all", "task": "left_right", "shown": {"vestibular": ""}, "outcome": "rt_s"}
    curve |= {"levels": [-20, 20], "model": [[0.7, 0.7]], "corrected": [[0.8, 0.8]]}
    overrides = {"cohort.n": 1, "protocol.repetitions": 4}
    model = simulate_trials("drugowitsch_2014", **overrides)
    corrected = simulate_trials(
        "drugowitsch_2014", **overrides, discrepancy={"observer": "full_fusion", "curves": [curve]}
    )
    deadline_s = sim.load("drugowitsch_2014").protocol.deadline_s
    expected_rt_s = (model["rt_s"] + 0.1 * model["visual"].isna()).clip(upper=deadline_s)
    np.testing.assert_allclose(corrected["rt_s"], expected_rt_s, atol=1e-3)


def test_null_hypothesis_and_another_observer_remove_the_correction():
    scenario = sim.load(build_comparison_scenario())
    assert scenario.discrepancy is not None
    assert sim.load(scenario, set=scenario.null_hypothesis).discrepancy is None
    assert sim.load(scenario, set={"participant.observer": "best_cue"}).discrepancy is None
    own_null = sim.load(scenario, set={"null_hypothesis": {"participant.lapse": 1}}).null_hypothesis
    assert own_null == {"participant.lapse": 1, "discrepancy": None}


@pytest.mark.parametrize(
    ("curve_keys", "message"),
    [
        ({"levels": [0, 0, 2]}, "`levels` must ascend"),
        ({"model": [[0.5]]}, "`model` needs a list for each disparity"),
        ({"corrected": [[0.1, 0.5, 1.2]]}, "between 0 and 1"),
        ({"shown": {"typo": ""}}, "participant.cues does not have typo"),
        ({"group": "typo"}, "no curve is of one of the groups"),
        ({"task": "3ifc"}, "`task` must be one of"),
    ],
)
def test_invalid_curve_is_rejected(curve_keys, message):
    scenario = build_comparison_scenario()
    scenario["discrepancy"]["curves"][0] |= curve_keys
    with pytest.raises(InputError, match=message):
        sim.load(scenario)
