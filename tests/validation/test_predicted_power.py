"""Predicted power on the real data sets that are quick to fit. The benchmark runs all of them."""

import pytest

from benchmarks.predicted_power import data_sets
from benchmarks.predicted_power.held_out import compare_fraction

TABLE_NAMES = ["hellmann", "dallmann", "chen1"]
NOISE_MARGIN = 0.02  # of a mean absolute error


@pytest.mark.slow
def test_fits_predict_held_out_power_as_well_as_resampling(reference, monkeypatch):
    monkeypatch.setattr(data_sets, "DATA_DIRECTORY", reference / "people")
    errors = compare_fraction(1 / 2, TABLE_NAMES).loc["responses"]
    assert (errors["fit_mae"] <= errors["resampling_mae"] + NOISE_MARGIN).all(), errors.to_string()
    # The Gaussian curve misses Hellmann et al.'s accuracies, so only the corrected fit meets that bound.
    hellmann_errors = errors.loc["hellmann"]
    assert hellmann_errors["model_mae"] > hellmann_errors["resampling_mae"] + NOISE_MARGIN
