"""The intervals in which the model predicts the mean measures of a study of the observed size."""

import math
from functools import partial

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.log import MeasureKey
from sim.scenario.schema import Scenario
from sim.simulation.batch import StudyBatch
from sim.simulation.chunks import SweepDesign
from sim.simulation.sweep import run_sweep

INTERVAL_QUANTILES = (0.025, 0.5, 0.975)
RESAMPLE_COUNT = 4000
# By default, enough studies are simulated to reach both of these.
MIN_PARTICIPANTS_PER_GROUP = 60
MIN_STUDY_COUNT = 3
INTERVAL_COLUMNS = [
    "measure",
    "n",
    "observed",
    "low",
    "median",
    "high",
    "inside",
    "person_low",
    "person_high",
    "simulated",
]


def compute_prediction_intervals(
    scenario: Scenario,
    cohort: Cohort,
    is_included: BoolArray,
    study_count: int | None = None,
    worker_count: int | None = None,
) -> pd.DataFrame:
    """Compare each group's mean of each measure with the central 95% of means of as many simulated values.

    `cohort` holds the one observed study, and `is_included` is [1, group, participant]. A cell is a measure
    at one combination of factor levels. The table has a row for each group and cell, from `study_count`
    simulated studies. If `study_count` is None, enough are simulated for `MIN_PARTICIPANTS_PER_GROUP`.
    """
    group_size = cohort.is_present.shape[2]
    resized_scenario = Scenario.model_validate(scenario.to_dict() | {"cohort": {"n": group_size}})
    study_count = study_count or max(math.ceil(MIN_PARTICIPANTS_PER_GROUP / group_size), MIN_STUDY_COUNT)
    design = SweepDesign(resized_scenario, partial(_extract_included_values, cohort.cells))
    (simulated_measures,) = run_sweep([design], study_count, worker_count)

    label_rows = []
    interval_rows = []
    for group_index, cell_index in np.argwhere(cohort.group_has_cell).tolist():
        observed_values = _select_finite(
            cohort.values[0, group_index, is_included[0, group_index], cell_index]
        )
        simulated_values = _select_finite(simulated_measures[:, group_index, :, cell_index])
        if len(observed_values) and len(simulated_values):
            measure_name, factor_levels = cohort.cells[cell_index]
            label_rows.append({"group": scenario.groups[group_index], **dict(factor_levels)})
            interval_row = _build_interval_row(observed_values, simulated_values, scenario.seed)
            interval_rows.append({"measure": measure_name} | interval_row)
    labels = pd.DataFrame(label_rows, dtype=object).convert_dtypes()
    return labels.join(pd.DataFrame(interval_rows, columns=INTERVAL_COLUMNS))


def _extract_included_values(cells: list[MeasureKey], batch: StudyBatch) -> FloatArray:
    """Return the measures [study, group, participant, cell], with NaN for excluded participants.

    Each of `cells` is a measure's name with its factor levels. One that `batch` does not have is NaN too.
    """
    cohort = batch.cohort
    is_included = batch.analyze_studies().screening.included
    measure_values = np.full((*is_included.shape, len(cells)), np.nan)
    for cell_index, cell in enumerate(cells):
        if cell in cohort.cells:
            cell_values = cohort.values[..., cohort.cells.index(cell)]
            measure_values[..., cell_index] = np.where(is_included, cell_values, np.nan)
    return measure_values


def _select_finite(values: FloatArray) -> FloatArray:
    """Return the finite entries of `values`, flattened."""
    return values[np.isfinite(values)]


def _build_interval_row(
    observed_values: FloatArray, simulated_values: FloatArray, seed: int
) -> dict[str, float]:
    """Return the observed mean of one measure, and its predicted intervals for a mean and an individual.

    `observed_values` and `simulated_values` have that measure's value for each participant.
    """
    observed_mean = observed_values.mean()
    rng = np.random.default_rng(seed)
    low, median, high = _resample_mean_quantiles(simulated_values, len(observed_values), rng)
    individual_low, _median, individual_high = np.quantile(
        simulated_values, INTERVAL_QUANTILES, method="weibull"
    )
    return {
        "n": len(observed_values),
        "observed": observed_mean,
        "low": low,
        "median": median,
        "high": high,
        "inside": int(low <= observed_mean <= high or math.isclose(observed_mean, median)),
        "person_low": individual_low,
        "person_high": individual_high,
        "simulated": len(simulated_values),
    }


def _resample_mean_quantiles(
    simulated_values: FloatArray, sample_size: int, rng: np.random.Generator
) -> FloatArray:
    """Return the `INTERVAL_QUANTILES` of the mean of `sample_size` draws from `simulated_values`.

    They are widened by the standard error of the mean of `simulated_values`, which is itself a sample.
    """
    sample_means = sum(rng.choice(simulated_values, RESAMPLE_COUNT) for _ in range(sample_size)) / sample_size
    widening_factor = math.sqrt(1 + sample_size / len(simulated_values))
    widened_means = simulated_values.mean() + (sample_means - simulated_values.mean()) * widening_factor
    quantiles = np.quantile(widened_means, INTERVAL_QUANTILES)
    return np.asarray(quantiles.clip(simulated_values.min(), simulated_values.max()))
