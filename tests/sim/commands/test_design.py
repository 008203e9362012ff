import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sim
from sim.core.errors import InputError
from sim.planning.design_search import DesignSearch
from sim.simulation import chunks

QUICK_OPTIONS = {"studies": 300, "workers": 1, "set": {"protocol.effect": 1.5}}


def compute_exact_power(n, effect):
    return stats.nct.sf(stats.t.isf(0.025, n - 1), n - 1, effect * n**0.5)


def test_command_confirms_design_on_new_studies_and_resumes(cli, toy, tmp_path, monkeypatch):
    simulated_ranges = []
    simulate_and_reduce = chunks.simulate_and_reduce

    def record_and_simulate(scenario, study_indices, *other_args):
        simulated_ranges.append(study_indices)
        return simulate_and_reduce(scenario, study_indices, *other_args)

    monkeypatch.setattr(chunks, "simulate_and_reduce", record_and_simulate)
    args = ["design", toy, "--n", "3:9", "--vary", "protocol.minutes=30,60"]
    args += ["--person-hours", 2, "--studies", 400]
    args += ["--set", "protocol.effect=1.5", "--workers", 1, "--out", "job", "--json"]
    process = cli(*args)
    recommended_row = json.loads(process.stdout)[0]
    assert compute_exact_power(recommended_row["n"], 1.5) == pytest.approx(0.8, abs=0.12)
    assert recommended_row["protocol.minutes"] == 30
    assert recommended_row["lab_hours"] == recommended_row["n"] / 2
    assert recommended_row["cost_hours"] == 2.5 * recommended_row["n"]
    assert sum(map(len, simulated_ranges)) == recommended_row["studies"] <= 400
    distinct_indices = set().union(*simulated_ranges)
    assert len(distinct_indices) == recommended_row["studies"] - 20  # the null's 20 studies reuse indices
    assert sim.load(tmp_path / "job" / "scenario.yaml").sizes == (recommended_row["n"],)
    test_rows = pd.read_csv(tmp_path / "job" / "tests.csv")
    assert test_rows[["n", "power"]].to_numpy().tolist() == [[recommended_row["n"], recommended_row["power"]]]
    report_html = (tmp_path / "job" / "report.html").read_text("utf-8")
    assert re.search("false-positive rate of [^.]* was 0", report_html) and "leaves out" not in report_html
    next((tmp_path / "job" / "chunks").iterdir()).unlink()
    assert cli(*args).stdout == process.stdout


def test_several_tests_must_succeed_in_same_study(toy):
    tests = [
        {"name": "above", "test": "t", "measure": "score", "alternative": "greater"},
        {"name": "below", "test": "t", "measure": "score", "alternative": "less"},
    ]
    overrides = {"protocol.effect": 3, "analysis": tests}
    result = sim.design(toy, (3, 4), test=["above", "below"], studies=200, workers=1, set=overrides)
    assert result.recommended_row["power"] == 0 and result.tests["power"].max() > 0.8
    assert "No design in these ranges reaches" in repr(result)


def test_uncertain_effect_uses_directional_assurance(toy):
    estimate = {"value": 2.0, "low": -6.0, "high": 10.0, "within": [-20, 20]}
    toy.write_text(
        toy.read_text().replace('Toy"}', 'Toy", effect: 2}')
        + f"uncertainty: {json.dumps({'estimates': {'protocol.effect': estimate}})}\n"
    )
    result = sim.design(toy, [5, 6], studies=300, workers=1)
    assert result.recommended_row["power"] > 0.7
    assert result.recommended_row["assurance"] == pytest.approx(0.57, abs=0.17)
    assert not result.is_recommended and "(the assurance, from 60 studies) was" in result.justification()


def test_budget_includes_recruit_overhead(toy):
    result = sim.design(toy, (3, 6), budget_hours=10, person_hours=2, **QUICK_OPTIONS)
    assert (result.recommended_row["n"], result.recommended_row["cost_hours"]) == (4, 10)
    with pytest.raises(InputError, match=r"the cheapest takes 7\.5 hours"):
        sim.design(toy, (3, 6), budget_hours=5, person_hours=2, **QUICK_OPTIONS)


def test_optimum_at_range_bound_is_reported(toy):
    result = sim.design(toy, (8, 10), **QUICK_OPTIONS)
    assert "n is at the lower end of its range (8)" in repr(result)
    assert result.describe_selection() == (
        "Of the designs that we searched (8 to 10 participants), this one was the cheapest that reached a "
        "power of 0.8."
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": (9, 3)}, "from a low number to a high one"),
        ({"target": 0.8, "budget_hours": 9}, "not both"),
        ({"target": 80}, "`target` must be"),
        ({"person_hours": -1}, "`person_hours`"),
        ({"vary": {"participant.lapse": (0, 0.1)}}, "not the participants' parameters"),
        ({"vary": {"protocol.repetitions": (0, 9)}}, "protocol.repetitions"),
        ({"vary": {"protocol.repetitions": (5, 9)}}, "because of protocol.staircase"),
        ({"vary": {"protocol.catch": (0, 0.1)}, "set": {"protocol.catch": 0}}, "both set and searched"),
    ],
)
def test_invalid_input_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        sim.design("staircase", **({"n": (4, 9)} | options))


def test_justification_has_facts_and_no_keys():
    vary = {"protocol.train.trials": [100, 500]}
    result = sim.power(
        "ernst_2007", 6, vary=vary, test="coupling:phase:direction", reps=8, null=True, workers=1
    )
    text = result.justification()
    row = result.recommendations[0].selected_design.joint_row
    for fact in (
        "with 6 participants",
        f"{row['protocol.train.trials']} training trials",
        "phase × direction interaction",
        "calibrated to the results of Ernst (2007): the median learning rate",
        f"power was {row['power']:.2f} (95% interval {row['low']:.2f} to {row['high']:.2f})",
        "In 8 simulated studies",
        f"assurance) was {row['assurance']:.2f}",
        f"false-positive rate of the test was {row['false_positives']:.3f}",
        "excluded if their p value of the pretest asymmetry",
    ):
        assert fact in text
    assert not re.search(r"[a-z]\.[a-z]|[a-z]:[a-z]|\w=|[_{}\[\]]", text)
    assert np.isfinite(row["effect"]) and f"{row['effect']:.3g}".replace("-", "−") in text


def test_refuted_design_falls_back_to_larger_size(monkeypatch):
    monkeypatch.setattr(DesignSearch, "select_design", lambda _: (0,))
    monkeypatch.setattr(DesignSearch, "is_target_reached", lambda *_: True)
    result = sim.design("detection", [3, 14], test="d_prime:condition", studies=200, workers=1)
    assert result.recommended_row["n"] == 14 == result.scenario.sizes[0]
    assert result.recommended_row["power"] > 0.75
