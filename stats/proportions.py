"""The Monte Carlo error of a proportion of studies."""

from math import sqrt
from statistics import NormalDist

_Z_95 = NormalDist().inv_cdf(0.975)


def compute_wilson_interval(success_count: int, study_count: int) -> tuple[float, float]:
    """Return Wilson's 95% confidence interval of the proportion `success_count` / `study_count`.

    statsmodels implements it, but its import would take a fifth of a short command's time.
    """
    failure_count = study_count - success_count
    centre = success_count + _Z_95**2 / 2
    half_width = _Z_95 * sqrt(success_count * failure_count / study_count + _Z_95**2 / 4)
    denominator = study_count + _Z_95**2
    lower = float((centre - half_width) / denominator) if success_count else 0.0
    upper = float((centre + half_width) / denominator) if failure_count > 0 else 1.0
    return lower, upper
