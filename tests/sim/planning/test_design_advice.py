"""The sentences of a design search, checked against random tables."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from sim.planning.design_search import OptimumBounds
from sim.results.design_advice import DesignAdvice
from sim.stats.proportions import compute_wilson_interval

TARGET = 0.8
BUDGET = 10.0


def build_advice(rows, study_count, budget=None, bounds=None, criterion="power"):
    """Return the advice on `rows` of (rate, cost), of which the first is from `study_count` studies."""
    table = pd.DataFrame(rows, columns=[criterion, "cost_hours"])
    low, high = compute_wilson_interval(round(rows[0][0] * study_count), study_count)
    prefix = "assurance_" if criterion == "assurance" else ""
    table = table.assign(**{f"{prefix}low": low, f"{prefix}high": high, f"{prefix}failed": 0})
    return DesignAdvice(table, TARGET, budget, bounds or OptimumBounds(rows[0][1], 0))


def draw_advice(rng):
    study_count = int(rng.choice([40, 400, 1600]))
    rate = rng.binomial(study_count, rng.choice([0.6, 0.79, 0.8, 0.81, 0.9])) / study_count
    rows = [(rate, rng.choice([9.5, 10, 10.1]))]
    rows += [(rng.normal(0.81, 0.03), rng.normal(10, 0.7)) for _ in range(rng.integers(4))]
    bounds = OptimumBounds(rng.choice([7, 9.6, 10, np.inf]), rng.choice([0, 0.01, 0.1]))
    budget = BUDGET if rng.random() < 0.35 else None
    return build_advice(rows, study_count, budget, bounds, str(rng.choice(["power", "assurance"])))


def parse_row_indices(text, predicate):
    match = re.search(rf"rows? ([\d, and]+) {predicate}", text)
    return [int(number) - 1 for number in re.findall(r"\d+", match[1])] if match else []


def test_every_claim_follows_from_the_table():
    rng = np.random.default_rng(7)
    claim_counts = Counter()
    for _ in range(120):
        advice = draw_advice(rng)
        rates, costs, lows, highs = advice.table.to_numpy()[:, :4].T
        is_sufficient = rates >= TARGET
        is_affordable = costs <= BUDGET
        alternatives = advice.describe_alternatives()
        # What the table must satisfy if a text matches the pattern.
        conditions = {
            "cheapest": is_sufficient[0] and costs[0] == costs[is_sufficient].min(),
            "nearly the lowest cost": (costs[is_sufficient] >= 0.9 * costs[0]).all(),
            "(that|which|this one) reache[sd]": is_sufficient[0] and lows[0] > TARGET - 0.06,
            "within simulation error": TARGET - 0.02 <= rates[0] < TARGET <= highs[0] < lows[0] + 0.1,
            "No design|none reached": highs[0] < TARGET and not is_sufficient.any(),
            "(with|had) the most": (rates[is_affordable] <= rates[0]).all(),
            "nearly the most": (rates[is_affordable] <= rates[0] + 0.03).all(),
            "within 10 hours": is_affordable[0],
            "too small": "`studies=8000`" in " ".join(advice.iterate_caveats(200)),
        }
        for text in (advice.describe_design("n = 5"), advice.describe_selection("4 to 9 participants")):
            for pattern, holds in conditions.items():
                if re.search(pattern, text):
                    claim_counts[pattern] += 1
                    assert holds, (text, advice)
            if advice.budget is None and lows[0] < TARGET - 0.03 and highs[0] > TARGET + 0.08:
                assert "too small" in text
        for index in parse_row_indices(alternatives, "(is|are) nearly as good"):
            claim_counts["nearly as good"] += 1
            assert rates[index] >= rates[0] - 0.02
            assert is_affordable[index] if advice.budget else costs[index] <= 1.05 * costs[0]
        for index in parse_row_indices(alternatives, "may reach the target for less"):
            claim_counts["for less"] += 1
            assert is_sufficient[index] and costs[index] < costs[0]
        for index in parse_row_indices(alternatives, "may have more"):
            claim_counts["more"] += 1
            assert is_affordable[index] and rates[index] > rates[0]
        if advice.budget is None and advice.meets_goal:
            assert rates[0] >= TARGET - 0.02 and highs[0] >= TARGET
    assert len(claim_counts) == len(conditions) + 3


def test_much_weaker_row_is_not_nearly_as_good():
    advice = build_advice([(0.88, 10), (0.76, 9.9), (0.87, 9.8)], 50, BUDGET, criterion="assurance")
    assert advice.describe_alternatives().endswith(" row 3 is nearly as good.")


@pytest.mark.parametrize(
    ("min_cost_hours", "expected_start"), [(9.8, "The cheapest design"), (7, "This search is too small")]
)
def test_unlisted_cheaper_design_makes_search_undecided(min_cost_hours, expected_start):
    advice = build_advice([(0.95, 10)], 100, bounds=OptimumBounds(min_cost_hours, 0))
    assert advice.describe_design("n = 5").startswith(expected_start)
