"""Diffusion trials beside ssm-simulators, and a diffusion fit beside PyDDM.

ssm-simulators has no build for this Python, so it runs in the one that SSM_PYTHON names.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pyddm

import sim
from benchmarks.timing import build_row, measure_call, run_peer
from sim.fitting.individual.likelihood.trial_likelihood import TrialLikelihood
from sim.fitting.individual.model.construction import build_observer_models
from sim.fitting.individual.participant_data import collect_participant_answers
from sim.fitting.individual.search.participant_fit import fit_participant
from sim.fitting.study_data import simulate_study_logs
from sim.participants.diffusion import two_bounds

DEADLINE_S, STRAY_RATE = 3.0, 0.02
FREE_KEYS = ["participant.cues.motion.noise", "participant.timing.bound", "participant.timing.non_decision_s"]
COHERENCES = [sign * level for level in (0.032, 0.064, 0.128, 0.256, 0.512) for sign in (-1, 1)]
MOTION_SCENARIO = {
    "format": 2,
    "cohort": {"n": 1},
    "participant": {
        "observer": "full_fusion",
        "cues": {"motion": {"noise": 0.1}},
        "timing": {"bound": 0.7, "non_decision_s": 0.3, "stray": STRAY_RATE},
    },
    "protocol": {
        "kind": "questions",
        "deadline_s": DEADLINE_S,
        "cues": {"motion": {"values": COHERENCES}},
        "trial_types": {"dots": {"ask": "left_right"}},
        "repetitions": 260,
    },
}
START_VALUES = dict(zip(FREE_KEYS, (0.3, 1.2, 0.15), strict=True))  # where our search starts
SSM_SCRIPT = """
import json, sys, time
import numpy as np
from ssms.basic_simulators.simulator import simulator

theta, durations = np.load(sys.argv[1]), []
for _ in range(2):
    start = time.process_time()
    trials = simulator(theta=theta, model="ddm", n_samples=1, random_state=1)
    durations.append(time.process_time() - start)
print(json.dumps([min(durations), float(trials["rts"].mean())]))
"""


def run_sampling_benchmark(trial_count=100_000):
    """Time the sampling of diffusion trials against ssm-simulators."""
    rng = np.random.default_rng(1)
    drift = rng.normal(1, 1, trial_count)

    def sample_trials():
        choice_quantiles, time_quantiles = rng.random((2, trial_count))
        return choice_quantiles < two_bounds.compute_upper_probability(
            drift, 1.0
        ), 0.3 + two_bounds.compute_passage_quantiles(drift, 1.0, time_quantiles)

    theta = np.column_stack([drift, np.tile([1.0, 0.5, 0.3], (trial_count, 1))])
    product_s, (_, rt_s) = measure_call(sample_trials, repeats=3)
    baseline_s, peer_mean_s = run_peer("SSM_PYTHON", SSM_SCRIPT, theta) or (None, None)
    exact_mean_s = 0.3 + np.mean(np.tanh(drift) / drift)
    note = f"mean time less the exact one: ours {1000 * (rt_s.mean() - exact_mean_s):+.0f} ms"
    if peer_mean_s is not None:
        note += f", theirs {1000 * (peer_mean_s - exact_mean_s):+.0f} ms"
    note += " (standard error 2 ms)"
    return build_row(
        f"{trial_count:,} trials, each with its own drift", product_s, "ssm-simulators", baseline_s, note
    )


class StrayResponseOverlay(pyddm.Overlay):
    """The product's stray responses: PyDDM's own mixture would also make their choices random."""

    name, required_parameters = "stray", ()

    def apply(self, solution):
        densities = (solution.choice_upper, solution.choice_lower)
        mixed_densities = [(1 - STRAY_RATE) * density + STRAY_RATE * density.mean() for density in densities]
        return pyddm.Solution(*mixed_densities, solution.model, solution.conditions, solution.undec)


def fit_with_pyddm(trials):
    """Return the noise, bound and delay. Coding by accuracy halves the conditions that PyDDM solves."""
    accuracy_coded_trials = trials[["rt_s", "correct"]].assign(motion=trials["motion"].abs())
    sample = pyddm.Sample.from_pandas_dataframe(accuracy_coded_trials, "rt_s", "correct")
    model = pyddm.gddm(
        drift=lambda motion, k: k * motion, bound="bound", nondecision="delay", mixture_coef=0,
        parameters={"k": (0, 30), "bound": (0.1, 2), "delay": (0, 0.6)},
        conditions=["motion"], T_dur=DEADLINE_S,
    )  # fmt: skip
    overlay = pyddm.OverlayChain(overlays=[model.get_dependence("overlay"), StrayResponseOverlay()])
    dependences = {name: model.get_dependence(name) for name in ("drift", "noise", "bound", "IC")}
    model = pyddm.Model(**dependences, overlay=overlay, dt=model.dt, dx=model.dx, T_dur=DEADLINE_S)
    pyddm.fit_adjust_model(sample, model, fitparams={"seed": 1}, verbose=False)
    k, bound, delay = map(float, model.get_model_parameters())
    return 1 / k, bound, delay


def run_fit_benchmark():
    """Yield the rows for the search alone and for `sim.fit`."""
    true_scenario, start_scenario = sim.load(MOTION_SCENARIO), sim.load(MOTION_SCENARIO, set=START_VALUES)
    trials = sim.run(true_scenario, workers=1).trials.dropna(subset="response")
    (participant,) = collect_participant_answers(true_scenario, simulate_study_logs(true_scenario, 0))

    def fit_parameters():
        model = build_observer_models(
            {"full_fusion": start_scenario}, [participant], dict.fromkeys(FREE_KEYS), ()
        )["full_fusion"]
        return fit_participant(model, 0, participant.answers)

    product_s, participant_fit = measure_call(fit_parameters, repeats=3)
    baseline_s, peer_estimates = measure_call(lambda: fit_with_pyddm(trials))
    likelihood = TrialLikelihood(true_scenario.participant, participant.answers)
    traits = {
        key.removeprefix("participant."): value for key, value in zip(FREE_KEYS, peer_estimates, strict=True)
    }
    peer_log_likelihood = (
        likelihood(true_scenario.participant.compute_quantile_traits(0) | traits, 0) @ likelihood.row_counts
    )
    note = (
        f"exact log likelihood {participant_fit.log_likelihood:.2f} at our estimates, "
        f"{peer_log_likelihood:.2f} at PyDDM's"
    )
    yield build_row(
        f"Three parameters fitted to {len(trials):,} trials", product_s, "PyDDM", baseline_s, note
    )

    with tempfile.TemporaryDirectory() as directory:
        trials_path = Path(directory) / "trials.csv"
        trials[["participant", "motion", "response", "rt_s"]].to_csv(trials_path, index=False)
        command_s, _ = measure_call(
            lambda: sim.fit(
                trials_path, scenario=start_scenario, observer="full_fusion", free=FREE_KEYS, workers=1
            ),
            repeats=2,
        )
    yield build_row(
        "The same by `sim.fit`, with reading the file and checking the fit", command_s, "PyDDM", baseline_s
    )


def run_benchmarks():
    logging.disable(logging.WARNING)
    return [run_sampling_benchmark(), *run_fit_benchmark()]
