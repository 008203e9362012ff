"""Null: with the effect removed, no test rejects more often than alpha."""

from dataclasses import replace

import pandas as pd
from scipy.stats import binom
from statsmodels.stats.multitest import multipletests

import sim

ALPHA = 0.05


def count_null_rejections(case, study_count):
    """Return a row for each test of the case without its effect: `rejections` among `studies`.

    The protocol's default tests are counted, and the design's own tests with a factor that names the stimuli.
    """
    design = case.generate(effect_size=0)
    scenarios = {"default": design.get_default_scenario()}
    if "analysis" in design.scenario:
        presentation = replace(design.presentation, has_naming_factor=case.seed % 2 == 1)
        scenarios["listed"] = case.generate(effect_size=0, presentation=presentation).scenario
    rows = []
    for analysis, scenario in scenarios.items():
        if len(sim.run(scenario, workers=1).tests):
            table = sim.power(scenario, reps=study_count, alpha=ALPHA, workers=1).table
            rows += [
                {
                    "case": str(case),
                    "generator": case.name,
                    "analysis": analysis,
                    "test": row.test,
                    "studies": study_count - row.failed,
                    "rejections": round(row.power * study_count),
                }
                for row in table.itertuples()
                if design.is_null(row.test) and row.failed < study_count
            ]
    return rows


def find_excess_rejections(rows):
    """Return the rates above alpha by a one-sided binomial test at .05, with Holm's correction.

    Each test of each case is one hypothesis, and so is each test's rate pooled over its generator's cases.
    """
    counts = pd.DataFrame(rows)
    pooled = counts.groupby(["generator", "analysis", "test"], as_index=False)[
        ["studies", "rejections"]
    ].sum()
    counts = pd.concat([counts, pooled.assign(case="all")], ignore_index=True)
    counts["p"] = binom.sf(counts["rejections"] - 1, counts["studies"], ALPHA)
    is_rejected = multipletests(counts["p"], alpha=0.05, method="holm")[0]
    return counts[is_rejected]
