"""The rules for tied and for equivalent observers."""

import numpy as np
import pytest

from sim.fitting.individual.comparison import assign_common_occam_factors, mark_tied
from sim.fitting.individual.search.participant_fit import ParticipantFit, QuadraticApproximation


def make_fit(row_likelihoods, parameter_count, log_occam_factor):
    """Return a fit to 80 and 20 responses of two types, which have `row_likelihoods`."""
    row_log_likelihoods = np.log(row_likelihoods)
    row_counts = np.array([80.0, 20.0])
    log_likelihood = row_counts @ row_log_likelihoods
    optimum = QuadraticApproximation(np.zeros(parameter_count), None, None)
    return ParticipantFit(
        log_likelihood, log_likelihood + log_occam_factor, optimum, row_log_likelihoods, row_counts, []
    )


@pytest.mark.parametrize(
    ("differences", "standard_errors", "expected"),
    [
        ([[0, 0], [-170, -176], [20, -499]], [0, 6, 519], [True, False, False]),
        ([[0, 0], [-1, -478]], [0, 477], [True, False]),
        ([[0, 0], [-1, -1], [4, -10], [-9, -9]], [0, 0, 14, 0], [True, True, True, False]),
    ],
    ids=["behind a rejected observer", "favoured by no participant", "close or disputed"],
)
def test_ties_are_monotonic_in_evidence(differences, standard_errors, expected):
    assert mark_tied(np.array(differences, float), np.array(standard_errors, float)).tolist() == expected


def test_only_equivalent_fits_get_equal_occam_factors():
    fits = [
        make_fit([0.8, 0.2], 3, -6),
        make_fit([0.801, 0.199], 3, -9),  # equivalent to the first
        make_fit([0.8, 0.2], 4, -10),  # has another parameter
        make_fit([0.6, 0.4], 3, -8),  # predicts other responses
    ]
    log_occam_factors = [fit.log_evidence - fit.log_likelihood for fit in assign_common_occam_factors(fits)]
    assert log_occam_factors == pytest.approx([-6, -6, -10, -8])
