"""The labels, units, order and names of the figures of `run` and `analyze`."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import sim
from sim.core.labels import Labels
from sim.protocols.report import Table
from sim.protocols.report.tables import apply_labels
from sim.report.registry import build_page

LABELS = {"by_eye": "Vision $x_1$", "thin_fog": "<b>Fog</b>", "thick_fog": "<b>Fog</b>", "fog_effect": "Main"}
SCENARIO = {
    "cohort": {"n": 4},
    "labels": LABELS,
    "participant": {"observer": "full_fusion", "cues": {"by_eye": {"noise": 2}, "by_hand": {"noise": 3}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"by_eye": {"unit": "cm"}, "by_hand": {"modality": "haptic", "unit": "cm"}},
        "levels": [-9, -5, -2, 2, 5, 9],
        "repetitions": 40,
        "factors": {
            "fog_density": {"thin_fog": {}, "thick_fog": {"noise": {"by_eye": 4}}},
            "conflict": [-4, 4],
        },
        "conditions": {"eye_only": {"cues": "by_eye"}, "hand_only": {"cues": "by_hand"}, "two_cues": {}},
    },
    "analysis": [
        {"name": "fog_effect", "test": "anova", "measure": "weight", "within": "fog_density"},
        {"name": "eye", "test": "t", "measure": "threshold", "where": {"condition": "eye_only"}},
    ],
}


@pytest.fixture(scope="module")
def result():
    return sim.run(SCENARIO)


@pytest.fixture(scope="module")
def figures(result):
    return result.figures()


def list_texts(figure):
    return [text.get_text().replace("\n", " ") for text in figure.findobj(Text) if text.get_text()]


def test_first_figure_has_single_cue_combined_and_optimal_thresholds(result, figures):
    assert list(figures)[:2] == ["thresholds_and_optimum", "weight_against_optimum"]
    axes = figures["thresholds_and_optimum"].axes[0]

    def compute_means(measure, condition):
        rows = result.measures.query(f"measure == '{measure}' and condition == '{condition}'")
        return rows.groupby("fog_density", sort=False, dropna=False)["value"].mean().tolist()

    expected_curves = {
        "Vision $x_1$ alone": compute_means("threshold", "eye_only"),
        "by hand alone": 2 * compute_means("threshold", "hand_only"),
        "both cues": compute_means("threshold", "two_cues"),
        "optimal": compute_means("optimal_threshold", "two_cues"),
    }
    assert [text.get_text() for text in axes.get_legend().texts] == list(expected_curves)
    assert np.array([line.get_ydata() for line in axes.lines]) == pytest.approx(
        np.array([*expected_curves.values()])
    )
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Fog density", "Threshold (cm)")


def test_lead_sentence_gives_the_ratio_to_the_optimum(result):
    rows = result.measures.query("condition == 'two_cues'")
    means = rows.pivot_table("value", ["participant", "fog_density"], "measure")
    ratio = np.exp(np.log(means["threshold"] / means["optimal_threshold"]).mean())
    assert f"was {ratio:.2f} times the optimum" in build_page(result).answer[0]


def test_figures_have_labels_and_descriptive_names(figures):
    texts = {text for figure in figures.values() for text in list_texts(figure)}
    assert {"<b>Fog</b> (thin_fog)", "<b>Fog</b> (thick_fog)", "Weight of the Vision $x_1$ cue"} <= texts
    other_texts = [re.sub(r"\$x_1\$|\(thi\w+_fog\)", "", text) for text in texts]
    assert not [text for text in other_texts if "_" in text or text in ("all", "Group")]
    assert "threshold_by_fog_density_eye_only" in figures
    assert not [name for name in figures if re.search(r"_\d+$", name)]


def test_each_participants_points_are_joined(result, figures):
    individual_line = figures["threshold_by_fog_density_eye_only"].axes[0].lines[0]
    thresholds = result.measures.query("measure == 'threshold' and condition == 'eye_only'")["value"]
    assert individual_line.get_linewidth() > 0
    assert individual_line.get_ydata().reshape(4, 3)[:, :2].ravel() == pytest.approx(thresholds.to_numpy())


@pytest.mark.slow
def test_analysis_page_folds_figures_and_labels_its_tables(result):
    html = sim.analyze(SCENARIO, result.trials, reps=3)._repr_html_()
    assert html.partition("<details>")[0].count("<figure>") == 4 < html.count("<figure>")
    cells = {unescape(cell) for cell in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", html)}
    assert {"Fog density", "Conflict (cm)", "optimal threshold (cm)"} <= cells
    assert "Main: fog density (fog_effect:fog_density)" in cells
    assert "all" not in cells and "<b>Fog" not in html


def test_table_keeps_keys_and_headings_that_share_a_levels_name():
    rows = pd.DataFrame({"group": "all", "key": ["a.b_c"], "arm": ["low"], "low": [0.1], "x.y_z": [1]})
    displayed_rows = apply_labels(Table("", rows, name_columns=["arm"]), Labels({"low": "Low dose"}))
    assert displayed_rows.to_dict("records") == [{"Key": "a.b_c", "Arm": "Low dose", "Low": 0.1, "x.y_z": 1}]


@pytest.mark.parametrize(
    ("name", "heading"),
    [("order_pss", "Order PSS"), ("V-H", "V-H"), ("aV", "aV"), ("__", "__"), (2.0, "2"), ("d_prime", "d′")],
)
def test_default_heading(name, heading):
    assert Labels().format_heading(name) == heading
