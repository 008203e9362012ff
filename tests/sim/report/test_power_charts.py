"""The figures of `power` and `design` over a grid of participants by trials."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

import sim
from sim.report.canvas import draw_figure
from sim.report.contour_charts import PowerSurface
from sim.report.display_text import format_models, format_parameter_names
from sim.report.registry import build_page

REPETITIONS = "protocol.repetitions"
TWO_TESTS = [
    {"name": "above_zero", "test": "t", "measure": "score", "alternative": "greater"},
    {"name": "not_zero", "test": "t", "measure": "score"},
]


def list_chart_names(result):
    return [chart.name.strip() for chart in build_page(result).charts]


def test_contours_follow_the_rates_and_the_costs():
    rows = pd.DataFrame([(n, k) for n in (5, 10, 40) for k in (10, 30, 80)], columns=["n", REPETITIONS])
    trial_counts = rows["n"] * rows[REPETITIONS]
    # Both are linear on the logarithmic axes, so the interpolation is exact.
    rows = rows.assign(power=np.log(trial_counts) / 8.5, lab_hours=trial_counts / 100, simulated=True)
    surface = PowerSurface(sim.load("detection"), rows, REPETITIONS, "power", "lab_hours", 0.8, (30, 40))
    chart = surface.build_chart("contours", "Title", "")
    axes = draw_figure(chart.draw, chart.size_inches).axes[0]

    _bands, target_line, _cost_lines = (item for item in axes.collections if isinstance(item, ContourSet))
    assert target_line.get_paths()[0].vertices.sum(axis=1) / 8.5 == pytest.approx(0.8)
    cost_labels = [text for text in axes.texts if text.get_text().endswith(" h")]
    assert len(cost_labels) >= 3
    for label in cost_labels:
        hours = float(label.get_text().removesuffix(" h"))
        assert np.exp(sum(label.get_position())) / 100 == pytest.approx(hours)
    assert np.exp(axes.lines[-1].get_xydata()[0]) == pytest.approx([30, 40])
    assert {f"{power:.2f}" for power in rows["power"]} <= {text.get_text() for text in axes.texts}
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Number of repetitions", "Participants")


def test_joint_figure_leads_and_contours_need_a_key_that_changes_the_cost(toy):
    options = {"reps": 5, "workers": 1, "set": {"analysis": TWO_TESTS}}
    result = sim.power(toy, [3, 5], vary={"protocol.minutes": [30, 60]}, **options)
    assert list_chart_names(result) == ["power contours all tests", "power all tests"]
    rows = result.table.query("`protocol.minutes` == 30 and test == 'not_zero'")
    chart = build_page(result).charts[1]
    joint_line, _, test_line = draw_figure(chart.draw, chart.size_inches).axes[0].lines[:3]
    assert list(joint_line.get_ydata()) == rows["joint_power"].tolist()
    assert list(test_line.get_ydata()) == rows["power"].tolist()
    result = sim.power(toy, [3, 5], vary={"protocol.effect": list(range(1, 8))}, **options)
    names = list_chart_names(result)
    assert names[:2] == ["power all tests from effect 1", "power all tests from effect 5"]
    assert len(set(names)) == len(names)
    assert not any(re.search(r"_|\w\.\w", chart.caption) for chart in build_page(result).charts)


def test_fitted_parameters_and_models_are_named_in_words():
    scenario = sim.load("binding_window", set={"labels": {"a_1": "Mask_on", "children": "Year 3"}})
    table = pd.DataFrame(
        [
            ("threshold log_sd", "a_1"),
            ("threshold log_sd", "no_mask"),
            ("threshold ratio", "a_1 / no_mask"),
            ("participant.groups.children.cues.soa_ms.noise.median", ""),
        ],
        columns=["parameter", "condition"],
    )
    *_, ratio_name, noise_name = format_parameter_names(scenario, table)
    assert ratio_name == "Threshold ratio, Mask_on / no mask"
    assert re.fullmatch(r"Median noise [^_.]* Year 3 \(ms\)", noise_name)
    texts = format_models(scenario, ["causal_inference:matching", "/lab/a.py:Mine", "/lab/b.py:Mine"])
    assert list(texts.values()) == [
        "causal-inference model with probability matching",
        "custom model Mine (a.py:Mine)",
        "custom model Mine (b.py:Mine)",
    ]
