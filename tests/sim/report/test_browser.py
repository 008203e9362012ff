"""Each command's page in a real browser, with labels that contain markup."""

from xml.etree import ElementTree

import pytest
from PIL import Image

import sim

TITLE = "<script>alert(1)</script>"
MATH_LABEL, HTML_LABEL = "$1 or $\\x{", "<img src=x onerror=alert(2)> & co"
CLAIM = {
    "claim": TITLE,
    "measure": "threshold",
    "where": {"condition": MATH_LABEL},
    "published": 3,
    "above": 1,
}
SCENARIO = {
    "title": TITLE,
    "cohort": {"n": 6},
    "participant": {"cues": {"size": {"noise": {"dist": "lognormal", "median": 2, "log_sd": 0.2}}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"size": {"modality": "visual", "unit": "$"}},
        "levels": [-6, -3, -1, 1, 3, 6],
        "conditions": {MATH_LABEL: {}, HTML_LABEL: {"noise": {"size": 2}}},
    },
    "expect": [CLAIM],
}
CURVE_OPTIONS = {"task": "2ifc", "level": "level", "response": "greater", "subject": "participant"}


def fit_pilot(out):
    trials = sim.run(SCENARIO).trials
    trials["greater"] = (trials["response"] == trials["comparison_interval"]).astype(int)
    table = trials[["participant", "condition", "level", "greater"]]
    return sim.fit(table, **CURVE_OPTIONS, condition="condition", set={"title": TITLE}, out=out)


COMMANDS = {
    "run": lambda out: sim.run(SCENARIO, out=out),
    "run with objects": lambda out: sim.run("v_h", set={"title": TITLE, "cohort.n": 2}, out=out),
    "analyze": lambda out: sim.analyze(SCENARIO, sim.run(SCENARIO).trials, reps=20, out=out),
    "power": lambda out: sim.power(
        SCENARIO, [4, 8], vary={"protocol.repetitions": [5, 10]}, reps=10, out=out
    ),
    "compare": lambda out: sim.compare(SCENARIO, reps=10, out=out),
    "fit": fit_pilot,
    "recover": lambda out: sim.recover(
        SCENARIO, free=["participant.cues.size.noise.median"], reps=3, out=out
    ),
}
INSPECTION_SCRIPT = """
const all = selector => [...document.querySelectorAll(selector)];
return {
    title: [document.title, all("h1")[0].innerText],
    scripts: all("script, [onerror]").length,
    fetched: performance.getEntriesByType("resource").length,
    overflow: document.documentElement.scrollWidth - innerWidth,
    width: innerWidth,
    answer: [all(".answer")[0].innerText, all(".answer")[0].getBoundingClientRect().top],
    images: all("img").map(image => image.naturalWidth && image.width / image.naturalWidth),
    footer: all("footer")[0].innerText,
};
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_page_opens_offline_and_fits_laptop_and_phone_screens(command, browser, tmp_path):
    result = COMMANDS[command](out := tmp_path / "out")
    standalone_page = (out / "report.html").rename(tmp_path / "alone.html")
    for width in (1366, 360):
        screen = {"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(standalone_page.as_uri())
        page = browser.execute_script(INSPECTION_SCRIPT)  # an open alert would raise here
        assert browser.get_log("browser") == []
        assert page["title"] == [TITLE, TITLE]
        assert (page["scripts"], page["fetched"], page["width"]) == (0, 0, width) and page["overflow"] <= 0
        assert page["answer"][0].strip() and page["answer"][1] < 250
        assert min(page["images"]) > 0.8  # so 8 pt text is at least 8.5 px high
        assert f"Seed {result.scenario.seed}." in page["footer"] and sim.__version__ in page["footer"]

    svg_paths = sorted(out.glob("figures/*.svg"))
    assert len(svg_paths) == len(page["images"])
    assert all(
        Image.open(path.with_suffix(".png")).info["dpi"][0] == pytest.approx(300, abs=0.1)
        for path in svg_paths
    )
    svg_texts = {text for path in svg_paths for text in ElementTree.parse(path).getroot().itertext()}
    assert {
        "run": {MATH_LABEL, HTML_LABEL},
        "fit": {MATH_LABEL, HTML_LABEL},
        "compare": {f"{TITLE} (predicted)"},
    }.get(command, set()) <= svg_texts


def test_notebook_output_does_not_change_the_notebooks_styles(browser, tmp_path):
    cell_html = sim.run(SCENARIO)._repr_html_()
    styles = []
    for index, output in enumerate(("", cell_html)):
        page = tmp_path / f"{index}.html"
        page.write_text(f"<!doctype html><meta charset=utf-8><h1>Notes</h1>{output}", encoding="utf-8")
        browser.get(page.as_uri())
        styles.append(browser.execute_script("return getComputedStyle(document.querySelector('h1')).font"))
    assert styles[0] == styles[1]
    assert browser.execute_script("return document.querySelector('.vpsim img').naturalWidth") > 0
