"""The report section of a plug-in protocol."""

import subprocess
import sys
from pathlib import Path

import pytest

import sim
from sim.report.pages.study import build_report_study

CHART_SOURCE = 'Chart("custom", "", lambda axes: axes.plot([best]))'
VALID_SECTION = 'Section([f"Best: {best:.3f}."], [' + CHART_SOURCE + '], [Table("Top", top)])'


def add_report_method(toy, section):
    plugin = toy.with_suffix(".py")
    plugin.write_text(f"""{plugin.read_text()}
    def report(self, study):
        from sim.protocols.report import Chart, Section, Table
        top = study.measure("score").nlargest(1, "value")
        best = top["value"].item()
        return {section}
""")
    return toy


def test_plugin_section_leads_the_terminal_output_and_the_page(toy, cli, tmp_path):
    stdout = cli("run", add_report_method(toy, VALID_SECTION), "--out", "out").stdout
    lead = f"Best: {sim.run(toy).measures['value'].max():.3f}."
    assert stdout.splitlines()[2] == lead and "Top\n" in stdout and "Mean score" not in stdout
    assert lead in (tmp_path / "out/report.html").read_text("utf-8")
    assert (tmp_path / "out/figures/custom.svg").exists() and sim.check(toy, workers=1)["holds"].all()


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ('["A sentence."]', "must return a sim.protocols.report.Section"),
        ('Section("A sentence.")', "list of sentences"),
        ("Section(means=[top])", "list of Table"),
        ('Section(charts=[Chart("custom", "", lambda axes: 1 / 0)])', "division by zero (toy.py, line"),
    ],
)
def test_invalid_section_fails_check_but_the_run_is_saved(toy, tmp_path, caplog, section, cause):
    assert cause in sim.check(add_report_method(toy, section), workers=1)["mistake"].iloc[-1]
    sim.run(toy, out=tmp_path / "out")
    assert cause in (tmp_path / "out/report.html").read_text("utf-8")
    caplog.clear()


def test_loading_a_protocol_imports_no_plotting_library():
    code = "import sys, sim.protocols.report, sim.protocols.battery; sim.load('battery'); print(*sys.modules)"
    module_names = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[3], text=True
    )
    assert not {"matplotlib", "pandas"} & set(module_names.split())


def test_table_of_means_names_a_single_cue_once(cli, tmp_path):
    (tmp_path / "side.yaml").write_text("""
cohort: {n: 2}
participant: {cues: {sound: {noise: 4}}}
protocol:
  kind: questions
  cues: {sound: {modality: auditory, values: [-9, -3, 3, 9]}}
  trial_types: {heard: {ask: left_right}}
  repetitions: 30
""")
    assert "Mean threshold: sound\n" in cli("run", "side.yaml").stdout


def test_rerun_returns_the_plugins_own_model():
    result = sim.run(Path(__file__).parents[3] / "examples/fading.yaml", set={"cohort.n": 1}, workers=1)
    model = build_report_study(result).simulation.rerun("P01")
    assert type(model).__name__ == "Fading"
    assert model.noise == result.participants["parameters.noise"].item()
