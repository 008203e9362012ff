"""The pages' text and the figures' data, checked against the results' tables."""

import re
from html import unescape
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
import trimesh

import sim
from sim.protocols.categories import rasterizer
from sim.protocols.report import Chart
from sim.report.registry import build_page
from sim.report.rendering import MAX_TABLE_ROWS

TOY = Path(__file__).parent.parent / "toy.yaml"


def get_page_text(result):
    return unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", result._repr_html_(), flags=re.S))


def get_plotted_values(figure, marker="o"):
    """Return the y values of each line with `marker`. The lines of means come last."""
    return [line.get_ydata() for line in figure.axes[0].lines if line.get_marker() == marker]


def select_included_measures(result):
    included_names = result.participants.query("excluded == 0")["participant"]
    return result.measures[result.measures["participant"].isin(included_names)]


def test_category_report_plots_the_runs_values():
    result = sim.run("yildirim_jacobs_2013", set={"cohort.n": 3}, workers=1)
    figures = result.figures()
    page = build_page(result)
    assert list(figures) == [
        "learning_curves", "final_block_and_test", "familiar_and_novel", "objects_and_prototypes", "hand",
        "haptic_pca",
    ]  # fmt: skip
    included_names = result.participants.query("excluded == 0 and group == 'Vs-H'")["participant"]
    trials = result.trials[result.trials["participant"].isin(included_names)]
    learning_curve = trials.query("phase == 'training'").groupby("block")["correct"].mean()
    test_accuracy = trials.query("phase == 'test'").groupby("participant")["correct"].mean()
    assert get_plotted_values(figures["learning_curves"], "s")[0] == pytest.approx(learning_curve.to_numpy())
    individual_values, means = get_plotted_values(figures["final_block_and_test"], "s")
    assert individual_values[1::3] == pytest.approx(test_accuracy.to_numpy()) and means == pytest.approx(
        [learning_curve[7], test_accuracy.mean()]
    )
    assert re.findall(r"\d+%", page.answer[1])[:3] == [
        f"{accuracy:.0%}" for accuracy in (learning_curve[1], learning_curve[7], test_accuracy.mean())
    ]
    assert re.search("In the group “Vs-H”, participants learnt [^.]* for 3 s each", page.methods[0])
    assert len(get_plotted_values(figures["haptic_pca"], "*")) == 4
    for figure in figures.values():
        bounds = figure.get_tightbbox()
        assert min(bounds.min) >= 0 and (bounds.max <= figure.get_size_inches()).all()


def test_ernst_report_omits_excluded_participants_from_means_and_lists_them():
    result = sim.run("ernst_2007", set={"protocol.asymmetry_alpha": 0.4})
    figures = result.figures()
    page_text = get_page_text(result)
    assert list(figures) == [
        "thresholds", "interaction", "psychometric_pretest", "psychometric_posttest", "discrimination_maps",
        "prior_course",
    ]  # fmt: skip
    means = (
        select_included_measures(result).query("direction == 'incongruent'").groupby("phase")["value"].mean()
    )
    assert get_plotted_values(figures["thresholds"], "s")[-1] == pytest.approx(
        [means["pretest"], means["posttest"]]
    )
    excluded = result.participants.query("excluded == 1")
    assert len(excluded) == len(get_plotted_values(figures["interaction"])[1]) > 0
    assert all(
        name in page_text for name in [*excluded["participant"], *excluded["reason"], *result.tests["apa"]]
    )

    trials = result.trials[result.trials["participant"].isin(select_included_measures(result)["participant"])]
    rates = trials.query("phase == 'posttest' and kind == 'test' and direction == 'congruent'")
    points = dict(figures["psychometric_posttest"].axes[0].collections[0].get_offsets().tolist())
    assert points == pytest.approx(rates.groupby("level")["correct"].mean().to_dict())


def test_power_curves_match_the_table_after_resuming(tmp_path):
    sim.power(TOY, [5, 20], vary={"protocol.effect": [0.3, 0.8]}, reps=10, null=True, out=tmp_path)
    result = sim.power(TOY, [5, 20], vary={"protocol.effect": [0.3, 0.8]}, reps=30, null=True, out=tmp_path)
    rows = result.table[result.table["protocol.effect"] == 0.8]
    figure = result.figures()["power_mean"]
    interval_vertices = figure.axes[0].collections[1].get_paths()[0].vertices[:, 1]
    assert list(get_plotted_values(figure, "s")[0]) == rows["power"].tolist()
    assert set(interval_vertices) == {*rows["low"], *rows["high"]}
    assert "30 simulated studies" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_analysis_report_has_no_simulation_text_or_model_figures():
    result = sim.analyze("ernst_2007", sim.run("ernst_2007").trials, reps=10)
    figures = result.figures()
    page_text = get_page_text(result)
    assert (
        "We simulated" not in page_text
        and "virtual participant" not in page_text
        and "prior_course" not in figures
    )
    names = [label.get_text() for label in figures["observed_against_model"].axes[0].texts]
    assert "threshold (JND), pretest, congruent" in names


def test_failed_claim_is_marked_in_text_and_figure():
    claims = [{"claim": name, "measure": "score", "published": x} for name, x in (("Near", 0.5), ("Far", 9))]
    result = sim.compare(TOY, reps=20, set={"expect": claims})
    assert "Misses: Far" in get_page_text(result)
    assert [list(rows) for rows in get_plotted_values(result.figures()["published_and_simulated"], "X")] == [
        [1]
    ]


EXCLUDE_ALL = [{"exclude": "outside", "measure": "score", "low": 99}, {"name": "mean", "measure": "score"}]
HIGH_LUMINANCE_NOISE = {"participant.cues.luminance.noise": 9}
GROUPS = {f"a group with a long name, number {number}": None for number in range(8)}
EDGE_CASES = {
    "plug-in": (TOY, {}, "Mean score was", ["score"]),
    "one participant": (TOY, {"cohort.n": 1}, "undefined", ["score"]),
    "no test": (TOY, {"analysis": []}, "no statistical test", ["score"]),
    "all excluded": (TOY, {"analysis": EXCLUDE_ALL}, "Every participant was excluded", []),
    "many groups": (TOY, {"protocol.groups": GROUPS}, "Mean score ranged from", ["score"]),
    "all excluded by the protocol": (
        "ernst_2007",
        HIGH_LUMINANCE_NOISE,
        "Every participant was excluded",
        [],
    ),
    "one observer": ("ernst_2007", {"cohort.n": 1, "participant.observer": "independent"}, "undefined", None),
    "many observers": ("ernst_2007", {"cohort.n": 60}, "From pretest", None),
    "no prototypes": (
        "v_h",
        {"cohort.n": 1, "protocol.train.feedback": "none"},
        "Accuracy in training",
        None,
    ),
    "batch": ("mvh_simulation", {"cohort.n": 1}, "silhouettes overlapped", None),
    "battery": (
        "battery",
        {"cohort.n": 1, "protocol.tasks.ernst.asymmetry_alpha": 0},
        "cue learning: From pretest",
        None,
    ),
    "staircase": ("staircase", {"cohort.n": 2}, "Mean threshold", ["threshold", "tracks", "accuracy"]),
    "quest": ("metamers", {"protocol.quest": {"trials": 20, "threshold": [1, 9]}}, "Mean threshold", None),
    "between": ("metamers", {"protocol.design": "between", "analysis": None}, "Mean threshold", None),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_run_has_a_complete_page(case):
    scenario, overrides, expected_text, figures = EDGE_CASES[case]
    result = sim.run(scenario, set=overrides)
    page_text = get_page_text(result)
    assert expected_text in page_text and not re.search(r"\bnan\b|<NA>|\bNone\b", page_text)
    assert figures is None or [chart.name for chart in build_page(result).charts] == figures


def test_page_size_is_bounded_for_a_large_cohort():
    rule = [{"exclude": "outside", "measure": "score", "low": 0}]
    page = sim.run(TOY, set={"cohort.n": 2000, "analysis": rule}, workers=1)._repr_html_()
    assert len(page) < 100_000 and f"The first {MAX_TABLE_ROWS} of " in page


def test_failed_figure_is_skipped_with_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(
        "sim.protocols.report.measures.build_measure_charts",
        lambda task: [Chart("bad", "", lambda axes: 1 / 0)],
    )
    sim.run(TOY, out=tmp_path)
    assert (tmp_path / "trials.csv").exists() and "Mean score" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    assert "leaves out the figure bad" in caplog.text
    caplog.clear()


def test_page_is_independent_of_matplotlib_settings():
    default_html = sim.run(TOY)._repr_html_()
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        assert sim.run(TOY)._repr_html_() == default_html and mpl.rcParams["font.size"] == 30


def test_rasterizer_shows_the_nearer_of_two_solids():
    def build_box(extents, colour):
        return np.array(trimesh.creation.box(extents).triangles), colour

    scene = [
        build_box([20, 30, 100], "red"),
        build_box([100, 20, 20], "blue"),
    ]  # from the front, the red one is the deeper
    for order in (scene, scene[::-1]):
        image = rasterizer.render_grid([[order]], rasterizer.build_view_matrix(0, 0), 50)[..., :3].astype(int)
        assert [image[pixel].argmax() for pixel in ((25, 25), (5, 25), (25, 5))] == [0, 0, 2]
        assert image[5, 5].tolist() == [255] * 3


def test_page_hides_the_users_directories(toy, tmp_path):
    (toy.parent / "models").mkdir()
    toy.with_suffix(".py").rename(toy.parent / "models" / "toy.py")
    toy.write_text(toy.read_text().replace("toy.py", "models/toy.py"))
    simulated = sim.run(toy, out=tmp_path / "run")
    analysis = sim.analyze(toy, tmp_path / "run" / "trials.csv", reps=0)
    assert f"{Path('models/toy.py')}:" in get_page_text(simulated) and "from trials.csv" in get_page_text(
        analysis
    )
    assert tmp_path.name not in get_page_text(simulated) + get_page_text(analysis)


def test_psychometric_functions_are_not_pooled_over_crossed_factors():
    conditions = {"both": {"cues": ["seen", "felt"]}, "alone": {"cues": ["felt"], "by": []}}
    protocol = {
        "kind": "discrimination",
        "cues": {"seen": {"modality": "visual"}, "felt": {"modality": "haptic"}},
        "task": "2ifc",
        "levels": [-4, -2, 0, 2, 4],
        "factors": {"conflict": [-2, 2]},
        "conditions": conditions,
    }
    population = {"cues": {"seen": {"noise": 1}, "felt": {"noise": 2}}, "observer": "full_fusion"}
    result = sim.run({"cohort": {"n": 2}, "participant": population, "protocol": protocol})
    axes = result.figures()["psychometric_test"].axes[0]
    trials = result.trials[result.trials["participant"].isin(select_included_measures(result)["participant"])]
    rates = trials.query("conflict == 2").eval("hit = response == comparison_interval")
    assert len(axes.get_legend().texts) == 3
    assert rates.groupby("level")["hit"].mean().to_dict() in [
        pytest.approx(dict(points.get_offsets().tolist())) for points in axes.collections
    ]
