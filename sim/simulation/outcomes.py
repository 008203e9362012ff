"""The fields that `power` and `design` keep of each study.

They are computed here, outside sim.planning, so that a worker never imports pandas.
"""

from collections.abc import Sequence

import numpy as np

from sim.core.arrays import FloatArray
from sim.protocols.analysis.level_contrasts import MAX_RECORDED_LEVELS
from sim.scenario.schema import CohortSize
from sim.simulation.batch import BatchAnalysis, StudyBatch

# Indices on the field axis. All fields are NaN for a study that failed, and these six for an undefined test.
SIGNIFICANT = 0  # 1 or 0
P_VALUE = 1
EFFECT = 2
SIGN = 3  # NaN for an effect without a direction
LOG_BF10 = 4  # of t tests only
SINGULAR = 5  # of mixed models only
TEST_FIELDS = slice(SIGNIFICANT, SINGULAR + 1)
# Totals over all groups.
ANALYSED_COUNT = 6
EXCLUDED_COUNT = 7
HOURS = 8
RECRUITED_COUNT = 9
PAIRWISE_CONTRASTS = slice(10, 13)  # between the levels of an ANOVA's effect that has no direction
EFFECT_VARIANCE = 13  # of such an effect, as an unbiased estimate
ERROR_VARIANCE = 14  # of its error term
LEVEL_DIFFERENCES = slice(15, 15 + MAX_RECORDED_LEVELS - 1)  # of such an effect, if it is a main effect
EFFECT_FIELDS = [EFFECT, *range(PAIRWISE_CONTRASTS.start, LEVEL_DIFFERENCES.stop)]
STANDARD_ERROR = LEVEL_DIFFERENCES.stop  # of an equivalence test's effect
DEGREES_OF_FREEDOM = STANDARD_ERROR + 1  # of that standard error
FIELD_COUNT = DEGREES_OF_FREEDOM + 1


def compute_outcomes(
    test_names: list[str], sizes: Sequence[CohortSize], alpha: float, batch: StudyBatch
) -> FloatArray:
    """Return the outcomes [study, size, test, field] of the studies in `batch`, in single precision."""
    outcomes: FloatArray = np.empty((len(batch.hours), len(sizes), len(test_names), FIELD_COUNT), np.float32)
    for size_index, size in enumerate(sizes):
        analysis = batch.analyze_studies(size)
        outcomes[:, size_index, :, HOURS] = analysis.hours[:, None]
        outcomes[:, size_index, :, RECRUITED_COUNT] = analysis.screening.recruited.sum(axis=(1, 2))[:, None]
        for test_index, test_name in enumerate(test_names):
            _fill_test_fields(outcomes[:, size_index, test_index], analysis, test_name, alpha)
        outcomes[analysis.has_failed, size_index] = np.nan
    return outcomes


def _fill_test_fields(outcomes: FloatArray, analysis: BatchAnalysis, test_name: str, alpha: float) -> None:
    """Write the fields that depend on the test into `outcomes` [study, field].

    They come from the test `test_name` in `analysis`, at the significance level `alpha`. The upper-case
    constants are indices on the field axis.
    """
    result = analysis.tests[test_name]
    outcomes[:, SIGNIFICANT] = result.p < alpha
    outcomes[:, P_VALUE] = result.p
    outcomes[:, EFFECT] = result.effect
    outcomes[:, SIGN] = np.sign(result.effect) if result.is_signed else np.nan
    outcomes[:, LOG_BF10] = result.ln_bf10() if result.ln_bf10 else np.nan
    outcomes[:, SINGULAR] = np.nan if result.singular is None else result.singular
    outcomes[:, PAIRWISE_CONTRASTS] = result.pairwise_contrasts() if result.pairwise_contrasts else np.nan
    outcomes[:, LEVEL_DIFFERENCES] = result.level_differences() if result.level_differences else np.nan
    variance_components = result.variance_components() if result.variance_components else np.nan
    outcomes[:, [EFFECT_VARIANCE, ERROR_VARIANCE]] = variance_components
    outcomes[:, STANDARD_ERROR] = np.nan if result.standard_error is None else result.standard_error
    outcomes[:, DEGREES_OF_FREEDOM] = result.df1
    outcomes[:, ANALYSED_COUNT] = result.n
    outcomes[:, EXCLUDED_COUNT] = analysis.screening.count_excluded(test_name)
    outcomes[np.isnan(result.p), TEST_FIELDS] = np.nan
