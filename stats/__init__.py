"""Tests and fits as functions on arrays, with a leading axis of studies.

A mask is True for the participants to use. A study that cannot be tested gets NaN, and the reason in
`undefined`; the other studies are not affected. `sim.anova`, `sim.ttest` and related commands take tables.
"""

from sim.stats.alternatives import Alternative
from sim.stats.hypothesis_tests.bayes import bayes_factor
from sim.stats.hypothesis_tests.factorial_anova import Effect, anova, pooled_anova
from sim.stats.hypothesis_tests.multiplicity import holm
from sim.stats.hypothesis_tests.outliers import Outlier, Removals, grubbs, grubbs_iterated
from sim.stats.hypothesis_tests.ranks import RankTest, SignTest, rank_sum, sign_test, signed_rank
from sim.stats.hypothesis_tests.sequential import Spending, boundaries, nominal_alphas
from sim.stats.hypothesis_tests.t_tests import Equivalence, TTest, tost, ttest
from sim.stats.psychometric.curves import check_task, psychometric_curve
from sim.stats.psychometric.deviance import goodness_of_fit
from sim.stats.psychometric.fit import PsychometricFit, fit_psychometric
from sim.stats.psychometric.intervals import psychometric_intervals
from sim.stats.psychometric.layout import Flag

__all__ = [
    "Alternative",
    "Effect",
    "Equivalence",
    "Flag",
    "Outlier",
    "PsychometricFit",
    "RankTest",
    "Removals",
    "SignTest",
    "Spending",
    "TTest",
    "anova",
    "bayes_factor",
    "boundaries",
    "check_task",
    "fit_psychometric",
    "goodness_of_fit",
    "grubbs",
    "grubbs_iterated",
    "holm",
    "nominal_alphas",
    "pooled_anova",
    "psychometric_curve",
    "psychometric_intervals",
    "rank_sum",
    "sign_test",
    "signed_rank",
    "tost",
    "ttest",
]
