"""Fits of observers. `python -m benchmarks.observers [published ranking recovery]` checks them instead.

The peer is BCI Toolbox, in the Python that BCI_PYTHON names or else in this one. Checks on Acerbi et al.
(2018) read their trials from REFERENCE_DATA.
"""

import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sim
from benchmarks.timing import build_row, measure_call, run_peer
from tests.sim.fitting.reference_observer import (
    PUBLISHED_UNITY_OPTIONS,
    ReferenceObserver,
    build_trial_design,
    simulate_trial_table,
)

ACERBI_DIRECTORY = Path(os.environ.get("REFERENCE_DATA", "../shared/data")) / "people/acerbi2018_all"
CUES = ("vestibular", "visual")
BCI_PARAMETERS = ["cues.auditory.noise", "cues.visual.noise", "causal.common", "position.sd", "position.mean"]
BCI_SCRIPT = """
import json, sys, time, bcitoolbox, numpy
stimulus, response = numpy.load(sys.argv[1])
data = bcitoolbox.Data.from_arrays(stimulus, response, modalities=["visual", "auditory"])
start = time.process_time()
fit = bcitoolbox.Model.from_data(data).fit(data)
print(json.dumps([time.process_time() - start, fit.log_likelihood, fit.values]))
"""


def fit_observers(trials, scenario, observer="causal_inference", **options):
    return sim.fit(trials, scenario=scenario, observer=observer, workers=1, **options)


def run_bci_toolbox(trials):
    """Return BCI Toolbox's time, log likelihood and parameters, or None if it is not installed."""
    cues = np.array(["visual", "auditory"])
    response = np.where(trials[["cue"]].to_numpy() == cues, trials[["response"]].to_numpy(), np.nan)
    return run_peer("BCI_PYTHON", BCI_SCRIPT, [trials[cues].to_numpy(), response])


def run_bci_benchmark():
    trials = simulate_trial_table(
        [ReferenceObserver(visual_sds=(2, 3, 6), lapse=0)], build_trial_design(15, ["localise"], ["high"])
    )
    scenario, bci_result = sim.load("ventriloquism", set={"participant.lapse": 0}), run_bci_toolbox(trials)
    fit_observers(trials, scenario)  # loads the kernels
    for job, free in (
        ("its 5 parameters", [f"participant.{key}" for key in BCI_PARAMETERS]),
        ("our default parameters", None),
    ):
        product_s, result = measure_call(fit_observers, trials, scenario, free=free, repeats=3)
        parameter_count, log_likelihood = result.models.loc[0, ["parameters", "log_likelihood"]]
        note = f"log likelihood {log_likelihood:.1f} with {parameter_count:.0f} parameters" + (
            f", its own {bci_result[1]:.1f}" if bci_result else ""
        )
        yield build_row(
            f"900 localisations, {job}", product_s, "BCI Toolbox 0.3", bci_result and bci_result[0], note
        )


def run_benchmarks():
    logging.disable(logging.WARNING)
    rows = list(run_bci_benchmark())
    heading_trials = sim.run("acerbi_2018", set={"cohort.n": 1}, workers=1).trials
    rng = np.random.default_rng(0)
    jittered_design = build_trial_design(16).assign(
        visual=lambda trials: trials["visual"] + rng.uniform(-2.5, 2.5, len(trials))
    )
    jobs = {
        "left_right and unity": (heading_trials, "acerbi_2018"),
        "localise and unity, no two alike": (
            simulate_trial_table([ReferenceObserver(gain=1.2, noise_growth=0.03)], jittered_design),
            "ventriloquism",
        ),
        "localise and unity": (
            simulate_trial_table([ReferenceObserver()], build_trial_design(160)),
            "ventriloquism",
        ),
    }
    for job, (trials, scenario) in jobs.items():
        product_s, result = measure_call(fit_observers, trials, scenario)
        note = f"causal inference with {result.models['parameters'][0]} parameters"
        rows.append(build_row(f"one person's {len(trials):,} answers: {job}", product_s, note=note))
    return rows


def compare_published_likelihoods():
    """Fit the fixed criterion to the unity judgements alone, beside the published likelihoods."""
    result = fit_observers(
        ACERBI_DIRECTORY / "trials.csv", "acerbi_2018", **PUBLISHED_UNITY_OPTIONS
    ).individuals
    published_fits = pd.read_csv(ACERBI_DIRECTORY / "unity_fixed_criterion_fits.csv")
    return published_fits[["participant", "published_loglik", "loglik"]].assign(ours=result["log_likelihood"])


def fit_published_model(name):
    """Return each participant's log evidence under an authors' model, without offsets or extra noise."""
    strategy, noise, prior = name.split("-")
    fixed_values = {"offset": 0, "noise_together": 1} | ({"noise_growth": 0} if noise == "C" else {})
    overrides = {
        f"participant.cues.{cue}.{key}": value for cue in CUES for key, value in fixed_values.items()
    }
    overrides |= {
        "participant.disparity": {"sd": 20} if prior == "E" else None,
        "participant.correlations": [],
    }
    scenario = sim.load("acerbi_2018", set=overrides | {"participant.position.sd": 30, "uncertainty": None})
    keys = [
        f"cues.{cue}.{key}" for cue in CUES for key in ("noise", "noise_growth") if key not in fixed_values
    ]
    keys += ["cues.visual.noise_at.medium", "cues.visual.noise_at.low", "lapse"]
    keys += ["causal.common" if strategy == "Bay" else "causal.criterion"]
    if strategy != "Fix/FFu":
        if prior == "E":
            keys += ["position.sd", "disparity.sd"]
        elif strategy == "Bay":
            keys.append("position.sd")
    observer = {"Fix": "fixed_criterion", "Bay": "causal_inference", "Fix/FFu": "full_fusion"}[strategy]
    result = fit_observers(
        ACERBI_DIRECTORY / "trials.csv", scenario, observer, free=[f"participant.{key}" for key in keys]
    )
    return result.individuals["log_evidence"]


def compare_model_ranking():
    """Compare mean differences from the authors' best model. `r` is the correlation over participants."""
    names = ["Fix-X-E", "Fix-X-I", "Fix-C-E", "Fix/FFu-X-I", "Bay-X-E", "Bay-C-E", "Bay-X-I", "Bay-C-I"]
    log_evidence = pd.DataFrame({name: fit_published_model(name) for name in names})
    log_evidence = log_evidence.sub(log_evidence[names[0]], axis=0)
    published_loo = pd.read_csv(ACERBI_DIRECTORY / "published_loo.csv").query("fit == 'joint'")
    published_loo = published_loo.pivot_table("delta_loo", "participant", "model")[names].reset_index(
        drop=True
    )
    columns = {
        "published": published_loo.mean(),
        "its se": published_loo.sem(),
        "ours": log_evidence.mean(),
        "se": log_evidence.sem(),
    }
    return pd.DataFrame(columns).assign(r=log_evidence[names[1:]].corrwith(published_loo))


def check_model_recovery(participant_count=4):
    """Fit each observer's participants, from a simulator that shares no code with the product."""
    rules = {
        "averaging": "causal_inference",
        "matching": "causal_inference:matching",
        "criterion": "fixed_criterion",
    }
    rules |= {"fusion": "full_fusion", "independent": "independent"}
    rows, rng = [], np.random.default_rng(1)
    for rule, name in rules.items():
        true_observers = [ReferenceObserver(rule).sample_participant(rng) for _ in range(participant_count)]
        result = fit_observers(
            simulate_trial_table(true_observers, build_trial_design(6)), "ventriloquism", list(rules.values())
        )
        models, individuals = (
            result.models.set_index("observer"),
            result.individuals.query("observer == @name"),
        )
        errors = {
            key: f"{np.median(abs(individuals[key].to_numpy() / values - 1)):.0%}"
            for key, values in (
                ("cues.auditory.noise", [observer.auditory_sd for observer in true_observers]),
                ("cues.visual.noise", [observer.visual_sds[0] for observer in true_observers]),
                ("position.sd", [observer.prior_sd for observer in true_observers]),
            )
        }
        log_sds = (
            result.scenario.participant.cues["auditory"].noise.log_sd,
            np.log([observer.auditory_sd for observer in true_observers]).std(ddof=1),
        )
        verdict = {
            "best": models["best"].idxmax(),
            "tied": models["tied"].sum(),
            "best for": models["best_for"][name],
        }
        rows.append(
            {"simulated": name} | verdict | errors | {"log_sd, true": "{:.2f}, {:.2f}".format(*log_sds)}
        )
    return pd.DataFrame(rows)


CHECKS = {
    "published": compare_published_likelihoods,
    "ranking": compare_model_ranking,
    "recovery": check_model_recovery,
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for check in sys.argv[1:] or CHECKS:
        print(CHECKS[check]().round(4).to_string(), end="\n\n", flush=True)
