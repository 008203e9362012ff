"""Group-sequential studies, which stop at the first interim look that is significant at its nominal level."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import get_args

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError, format_option
from sim.planning.grid import parse_cohort_sizes
from sim.planning.joint_rates import build_joint_columns
from sim.planning.power_table import Row, build_power_rows, compute_finite_mean, round_to_digits
from sim.planning.rate_designs import RateOutcomes
from sim.scenario.schema import Scenario
from sim.simulation.outcomes import EFFECT_FIELDS, HOURS, LOG_BF10, P_VALUE, SIGNIFICANT
from sim.stats.hypothesis_tests.sequential import Spending, boundaries, nominal_alphas


def parse_look_sizes(looks: Sequence[int], alpha: float, spending: Spending) -> list[int]:
    """Return the cumulative number of participants per group at each of `looks`, after validating them.

    A look is an interim analysis. The significance level `alpha` and the alpha-spending function `spending`
    are validated with them.
    """
    sizes = parse_cohort_sizes(looks, "looks")
    if len(sizes) < 2 or any(earlier >= later for earlier, later in pairwise(looks)):
        raise InputError(
            f"{format_option('looks')}: give two or more increasing totals of participants, "
            f"as in 12,24,36, not {looks}"
        )
    if spending not in get_args(Spending):
        raise InputError(
            f"{format_option('spending')} must be {' or '.join(get_args(Spending))}, not {spending!r}"
        )
    try:
        boundaries(sizes, alpha, spending)
    except InputError as error:
        raise InputError(f"{format_option('looks')}: {error}") from None
    return sizes


class SequentialTest:
    """The stopping rule of one test, applied to outcomes [study, look, field]."""

    def __init__(
        self, scenario: Scenario, test_name: str, look_sizes: list[int], alpha: float, spending: Spending
    ) -> None:
        """Compute the critical z and the nominal significance level of each interim look.

        `look_sizes` are the cumulative participants per group, and `spending` divides `alpha` among the
        looks.
        """
        self._scenario = scenario
        self._test_name = test_name
        self.look_sizes = look_sizes
        sides = scenario.get_test_step(test_name).sides
        self._critical_z_values = boundaries(look_sizes, alpha, spending, sides=sides)
        self._nominal_alphas = nominal_alphas(look_sizes, alpha, spending, sides=sides)

    def build_power_row(self, outcomes: RateOutcomes) -> Row:
        """Return the test's row of the power table. Its `n` is the size at the last look.

        `outcomes` has an array [study, look, field] by rate name. The column `null_leaves` is set if the null
        scenario leaves the test a true effect.
        """
        final_outcomes = {  # [study, size, test, field]
            rate: self.select_final_outcomes(look_outcomes)[:, None, None]
            for rate, look_outcomes in outcomes.items()
        }
        (row,) = build_power_rows(self._scenario, [self._test_name], self.look_sizes[-1:], final_outcomes)
        row = {"test": row["test"], "n": row["n"], "mean_n": self._compute_mean_size(outcomes["power"])} | row
        full_cohort_hours = outcomes["power"][:, -1, HOURS].astype(float)
        row["max_lab_hours"] = round_to_digits(np.fmax.reduce(full_cohort_hours))
        if "false_positives" in outcomes and not row["null_leaves"]:
            row["null_mean_n"] = self._compute_mean_size(outcomes["false_positives"])
        return row

    def build_look_rows(self, outcomes: RateOutcomes) -> Iterator[Row]:
        """Yield a row for each look, whose rates are the proportions of studies that have stopped by then.

        `outcomes` has an array [study, look, field] by rate name. False-positive rates are NaN if the null
        scenario leaves the test a true effect (`null_leaves`).
        """
        cumulative_rates = {"power": self._compute_cumulative_rates(outcomes["power"])}
        if "false_positives" in outcomes:
            cumulative_rates["false_positives"] = self._compute_cumulative_rates(outcomes["false_positives"])
            if self.build_power_row(outcomes)["null_leaves"]:
                cumulative_rates["false_positives"][:] = np.nan
        for look_index, size in enumerate(self.look_sizes):
            yield {
                "test": self._test_name,
                "look": look_index + 1,
                "n": size,
                "p_below": self._nominal_alphas[look_index],
                "z": self._critical_z_values[look_index],
                **{rate: look_rates[look_index] for rate, look_rates in cumulative_rates.items()},
                "lab_hours": compute_finite_mean(outcomes["power"][:, look_index, HOURS].astype(float)),
            }

    def _compute_cumulative_rates(self, outcomes: FloatArray) -> FloatArray:
        """Return, for each look, the proportion of studies that are significant at or before it.

        `outcomes` is [study, look, field], where a look is an interim analysis with its own significance
        level.
        """
        has_stopped = np.logical_or.accumulate(outcomes[..., P_VALUE] < self._nominal_alphas, axis=1)
        return np.asarray(has_stopped.mean(axis=0))

    def _compute_mean_size(self, outcomes: FloatArray) -> float:
        """Return the mean number of participants per group with which the studies stop.

        `outcomes` is [study, look, field], where a look is an interim analysis at which a study may stop.
        """
        return float(np.take(self.look_sizes, self.find_stopping_looks(outcomes)).mean())

    def find_stopping_looks(self, outcomes: FloatArray) -> IntArray:
        """Return the index of each study's first significant look, or else of the last look.

        `outcomes` is [study, look, field], where a look is an interim analysis with its own significance
        level.
        """
        is_significant = outcomes[..., P_VALUE] < self._nominal_alphas
        last_index = len(self.look_sizes) - 1
        return np.asarray(np.where(is_significant.any(axis=1), is_significant.argmax(axis=1), last_index))

    def select_final_outcomes(self, outcomes: FloatArray) -> FloatArray:
        """Reduce `outcomes` [study, look, field] to [study, field], at the look where each study stops.

        Significance is judged at that look's nominal level. The effect is that of the full cohort, since
        stopping early inflates it, and the Bayes factor is omitted.
        """
        stopping_looks = self.find_stopping_looks(outcomes)
        final_outcomes = outcomes[np.arange(len(outcomes)), stopping_looks]
        p_values = final_outcomes[:, P_VALUE]
        is_significant = p_values < self._nominal_alphas[stopping_looks]
        final_outcomes[:, SIGNIFICANT] = np.where(np.isnan(p_values), np.nan, is_significant)
        final_outcomes[:, EFFECT_FIELDS] = outcomes[:, -1, EFFECT_FIELDS]
        final_outcomes[:, LOG_BF10] = np.nan
        return final_outcomes


def build_sequential_joint_columns(tests: Sequence[SequentialTest], outcomes: RateOutcomes) -> Row:
    """Return the rates, mean size and hours of a study that goes on until all `tests` have been significant.

    `outcomes` has an array [study, look, test, field] by rate name. A test that has crossed its boundary is
    not repeated at later looks.
    """
    final_outcomes: RateOutcomes = {}
    for rate, rate_outcomes in outcomes.items():
        by_test = [test.select_final_outcomes(rate_outcomes[:, :, index]) for index, test in enumerate(tests)]
        final_outcomes[rate] = np.stack(by_test, axis=1)[:, None]  # [study, 1 size, test, field]
    power_outcomes = outcomes["power"]
    looks_by_test = [
        test.find_stopping_looks(power_outcomes[:, :, index]) for index, test in enumerate(tests)
    ]
    stopping_looks = np.max(looks_by_test, axis=0)  # [study]
    hours = power_outcomes[np.arange(len(power_outcomes)), stopping_looks, 0, HOURS].astype(float)
    return build_joint_columns(final_outcomes, size_index=0) | {
        "mean_n": float(np.take(tests[0].look_sizes, stopping_looks).mean()),
        "lab_hours": compute_finite_mean(hours),
    }
