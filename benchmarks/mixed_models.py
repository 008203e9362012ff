"""A mixed model's power beside lme4 on the same counts, and its false positives in small cohorts."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

import sim
from benchmarks.timing import build_row, measure_cpu_s
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.inference import fit_mixed_model

STUDY_COUNT, R_STUDY_COUNT, NULL_STUDY_COUNT = 1000, 100, 2000
TERMS = "level * condition + (1 + level | participant)"
SCENARIO = {
    "format": 2,
    "title": "Does noise in the display flatten the psychometric function?",
    "cohort": {"n": 10},
    "participant": {"cues": {"size": {"noise": {"dist": "lognormal", "median": 0.7, "log_sd": 0.25}}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"size": {"modality": "visual"}},
        "standard": 0,
        "levels": [-1.5, -1, -0.5, 0, 0.5, 1, 1.5],
        "repetitions": 20,
        "conditions": {"clear": {}, "noisy": {"noise": {"size": 0.4}}},
    },
    "analysis": [
        {
            "name": "model",
            "test": "glmm",
            "link": "probit",
            "formula": f"I(response == comparison_interval) ~ {TERMS}",
        }
    ],
}
LME4_SCRIPT = f"""
suppressMessages(library(lme4))
studies <- split(rows <- read.csv(commandArgs(TRUE)), rows$study)
fit <- function(study) summary(glmer(cbind(k, n - k) ~ {TERMS}, study, binomial("probit")))
invisible(fit(studies[[1]]))
cat(system.time(lapply(studies, fit))[["user.self"]] / length(studies))
"""


def simulate_scenario_counts(seed):
    """Simulate SCENARIO, and count the responses by participant, condition and level."""
    trials = sim.run(SCENARIO, seed=seed, workers=1).trials
    chose_comparison = trials["response"] == trials["comparison_interval"]
    cells = chose_comparison.groupby([trials[name] for name in ("participant", "condition", "level")])
    return cells.agg(k="sum", n="size").reset_index().assign(study=seed)


def measure_lme4_s(studies):
    """Return lme4's CPU time per study, or None if R is not installed."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as directory:
        pd.concat(studies).to_csv(counts_path := Path(directory, "counts.csv"))
        (script_path := Path(directory, "fit.R")).write_text(LME4_SCRIPT)
        return float(
            subprocess.run(["Rscript", script_path, counts_path], capture_output=True, check=True).stdout
        )


def sample_varied_counts(seed, participant_count=10):
    """Sample participants whose biases and slopes both vary, so that the fit is seldom singular."""
    rng = np.random.default_rng(seed)
    participant, condition, level = (axis.ravel() for axis in np.mgrid[:participant_count, :2, -1.5:1.6:0.5])
    bias, slope = rng.normal([0, 1], [0.3, 0.25], (participant_count, 2))[participant.astype(int)].T
    hits = rng.binomial(20, ndtr(bias + (slope - 0.2 * condition) * level))
    return pd.DataFrame(
        {
            "participant": participant,
            "condition": condition,
            "level": level,
            "k": hits,
            "n": 20,
            "study": seed,
        }
    )


def run_fits_benchmark(job, sample_counts):
    """Time the mixed model against lme4, on studies from `sample_counts(seed)`."""
    studies, model = (
        [sample_counts(seed) for seed in range(R_STUDY_COUNT)],
        MixedFormula.parse(f"cbind(k, n - k) ~ {TERMS}"),
    )

    def fit_studies(selected_studies):
        return [
            fit_mixed_model(study, model, "binomial", "probit").coefficients for study in selected_studies
        ]

    fit_studies(studies[:1])  # compiles
    product_s, lme4_s = measure_cpu_s(fit_studies, studies) / len(studies), measure_lme4_s(studies)
    baseline = "lme4's glmer on the same counts" if lme4_s else "none: Rscript is not installed"
    return build_row(job, product_s, baseline, lme4_s)


def run_speed_benchmark():
    """Yield the rows for single fits and for a scenario's power."""
    yield run_fits_benchmark(
        "A probit model with random slopes, on the counts of 10 people", sample_varied_counts
    )
    yield (
        fit_row := run_fits_benchmark(
            "The same for a 2IFC scenario, whose fits are singular", simulate_scenario_counts
        )
    )
    yield fit_row | {
        "job": f"That scenario's power: simulating and fitting {STUDY_COUNT:,} studies of 2,800 trials",
        "ours_s": measure_cpu_s(sim.power, SCENARIO, n=[10], reps=STUDY_COUNT, workers=1),
        "baseline_s": fit_row["baseline_s"] and fit_row["baseline_s"] * STUDY_COUNT,
        "note": f"lme4's time is for fitting alone, scaled from {R_STUDY_COUNT} studies",
    }


def measure_false_positives(participant_count):
    """Slopes differ between people (SD 0.25) and, within each, between the conditions (SD 0.15)."""
    rng = np.random.default_rng(participant_count)
    participant, condition, level = (axis.ravel() for axis in np.mgrid[:participant_count, :2, -1.5:1.6:0.5])
    rows = pd.DataFrame(
        {"who": participant, "on": condition, "level": level, "group": participant % 2, "n": 20}
    )
    model = MixedFormula.parse("cbind(k, n - k) ~ level * on * group + (level * on | who)")
    fits = []
    for _ in range(NULL_STUDY_COUNT):
        coefficients = rng.normal([0, 1, 0, 0], [0.3, 0.25, 0.15, 0.15], (participant_count, 4))[
            participant.astype(int)
        ].T
        hits = rng.binomial(
            20,
            ndtr(
                coefficients[0]
                + coefficients[1] * level
                + condition * (coefficients[2] + coefficients[3] * level)
            ),
        )
        with suppress(ValueError):
            fits.append(fit_mixed_model(rows.assign(k=hits), model, "binomial", "probit"))
    adjusted_fits = [replace(fit, adjusted=True) for fit in fits]
    rates = [
        f"{label} {np.mean([fit.terms[term].p < 0.05 for fit in adjusted_fits]):.3f} adjusted "
        f"and {np.mean([fit.terms[term].p < 0.05 for fit in fits]):.3f} by lme4's z"
        for label, term in (("within people", "level:on"), ("between groups", "level:group"))
    ]
    return {
        "job": f"False positives among {NULL_STUDY_COUNT:,} studies of {participant_count} people",
        "note": f"{', '.join(rates)}; {sum(fit.singular for fit in fits)} singular, "
        f"{NULL_STUDY_COUNT - len(fits)} failed",
    }


def run_benchmarks():
    return [*run_speed_benchmark(), *map(measure_false_positives, (6, 10, 20))]
