"""False positives of studies with interim looks, where no condition differs from another."""

import tempfile
from itertools import product

import sim

STUDY_COUNT, LOOKS = 20_000, [12, 24, 36]
CONTRAST = {"measure": "d_prime", "first": {"condition": "a"}, "second": {"condition": "b"}}
NULL_SCENARIO = {
    "extends": "detection",
    "protocol": {"factors": {"condition": {"a": {}, "b": {}, "c": {}}}, "repetitions": 12, "confidence": 0},
    "analysis": [
        {"exclude": "grubbs", "measure": "d_prime"},
        {"name": "t", "test": "t", **CONTRAST},
        {"name": "one-sided t", "test": "t", "alternative": "greater", **CONTRAST},
        {"name": "signed-rank", "test": "signed_rank", **CONTRAST},
        {"name": "three-level ANOVA", "test": "anova", "measure": "d_prime", "within": "condition"},
    ],
}


def run_benchmarks():
    rows = {}
    with tempfile.TemporaryDirectory() as directory:  # the second function is applied to the same studies
        for seed, spending in product((1966, 2), ("obrien_fleming", "pocock")):
            result = sim.power(
                NULL_SCENARIO, looks=LOOKS, spending=spending, reps=STUDY_COUNT, seed=seed, workers=1,
                out=f"{directory}/{seed}", set={"protocol.phases": [{"name": "test"}]},
            )  # fmt: skip
            for test_row in result.table.itertuples():
                rate = f"{test_row.power:.4f} ({test_row.low:.4f} to {test_row.high:.4f})"
                rows.setdefault((test_row.test, seed), {"test": test_row.test, "seed": seed})[spending] = rate
    return list(rows.values())
