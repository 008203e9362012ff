from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from sim.participants import Cue, Streams
from sim.protocols import Lab, Log
from sim.protocols.log import TrialRun
from sim.protocols.psychometric_counts import count_test_trials
from sim.protocols.scheduling.constant_stimuli import TrainingTrials, present_constant_stimuli
from sim.protocols.scheduling.curves import CurveSet

LEVELS = np.array([[8.0, 10, 13], [9, 12, np.nan]])


class NoiselessResponder:
    """Responds from the stimuli alone, without noise."""

    def respond(self, trials):
        self.trials = trials
        values = trials.values[..., 0]
        if trials.choices == 2:
            return values.argmax(axis=1)
        return abs(values - np.median(values, axis=1)[:, None]).argmax(axis=1)


def run_session(task, seed=0, repetitions=200, **options):
    curves = CurveSet(
        task=task,
        cues=(Cue("a", "visual"), Cue("b", "haptic")),
        modalities=["both", "visual"],
        directions=np.array([[1, -2], [1, np.nan]]),
        conflict=np.array([[0, 0.5], [0, 0]]),
        noise=np.array([[1.0, 2], [3, 4]]),
        asynchrony_s=np.array([0.1, 0]),
        trial_s=2.0,
        columns={"condition": ["both", "one"]},
        standard=10.0,
    )
    lab = Lab(NoiselessResponder(), [Streams(seed)], [0])
    lab.run_process(
        present_constant_stimuli(lab, lab.people, curves, LEVELS, repetitions, phase="test", **options)
    )
    return lab.log, lab.participant.trials


@pytest.mark.parametrize("task", ["2ifc", "oddity"])
def test_key_and_log_match_the_presented_stimuli(task):
    log, trials = run_session(task, catch_fraction=0.2, training=TrainingTrials(300, 1, 4.0))
    assert Counter(log["kind"].tolist()) == {"test": 1000, "catch": 250, "training": 300}
    is_test = log["kind"] == "test"
    is_bimodal = log["condition"] == "both"
    is_tie = is_test & (log["level"] == 10)
    assert log["correct"][~is_tie].all()
    assert log["correct"][is_tie].mean() == pytest.approx(1 / trials.choices, abs=0.1)
    assert not is_bimodal[log["kind"] == "training"].any()
    assert np.abs(trials.values[log["kind"] == "training", :, 0]).max() == 4
    assert (np.isnan(trials.values[..., 1]).all(axis=1) == ~is_bimodal).all()
    assert (trials.noise == np.where(is_bimodal[:, None], [1, 2], [3, 4])).all()
    assert (trials.asynchrony_s == 0.1 * is_bimodal).all()
    for level, values in zip(
        log["level"][is_test & is_bimodal], trials.values[is_test & is_bimodal], strict=True
    ):
        assert set(map(tuple, values)) == {(0, 0.5), (level - 10, -2 * (level - 10))}
    target_intervals = log["odd_interval" if task == "oddity" else "comparison_interval"]
    assert chisquare(np.bincount(target_intervals)[1:]).pvalue > 0.001


def test_trial_orders_are_equally_likely():
    order_counts = Counter(tuple(run_session("2ifc", seed, 1)[0]["level"][:2]) for seed in range(1000))
    assert len(order_counts) == 20
    assert chisquare(list(order_counts.values())).pvalue > 0.001


LEVEL = st.sampled_from([-2, -0.0, 0.0, 0.1, 2]) | st.floats(-1e3, 1e3)
TRIAL = st.tuples(st.sampled_from("abc"), st.sampled_from(["test", "test", "catch"]), LEVEL, st.booleans())


def count_by_level(trials, condition_name, unsigned):
    """Return (level, hit count, trial count) for each level of one condition's test trials."""
    outcomes_by_level = {}
    for condition, kind, level, is_hit in trials:
        if condition == condition_name and kind == "test":
            outcomes_by_level.setdefault(abs(level) if unsigned else level, []).append(is_hit)
    return [(level, sum(outcomes), len(outcomes)) for level, outcomes in sorted(outcomes_by_level.items())]


@given(st.lists(TRIAL, max_size=200), st.booleans(), st.booleans())
def test_counts_match_a_reference_implementation(trials, unsigned, one_run_per_trial):
    column_names = ("condition", "kind", "level", "correct")
    if trials and not one_run_per_trial:
        columns = map(np.array, zip(*trials, strict=True))
        log = Log([TrialRun(len(trials), dict(zip(column_names, columns, strict=True)))])
    else:
        log = Log(TrialRun(1, dict(zip(column_names, trial, strict=True))) for trial in trials)
    curve_indices = log.encode_column("condition", ["b", "a"])
    levels, hits, totals = count_test_trials(log, "oddity", curve_indices, 2, unsigned=unsigned)
    for curve_index, condition_name in enumerate("ba"):
        rows = zip(levels[0, curve_index], hits[0, curve_index], totals[0, curve_index], strict=True)
        assert [row for row in rows if row[2]] == count_by_level(trials, condition_name, unsigned)
