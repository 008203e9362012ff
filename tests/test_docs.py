"""The manual's commands and examples run, and what is generated is current."""

import json
import re
import shlex

import jsonschema
import pytest
from ruamel.yaml import YAML

from scripts.picture import GALLERY_FIGURES
from scripts.reference import DOCS, build_generated_files
from sim.scenario.discovery import BUILTIN_SCENARIOS

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [path for path in PAGES if CODE_BLOCK_PATTERN.search(path.read_text("utf-8"))],
    ids=lambda path: path.name,
)
def test_page_examples_run(page, cli, tmp_path):
    namespace = {"__name__": "example"}
    for language, code in CODE_BLOCK_PATTERN.findall(page.read_text("utf-8")):
        if file_name := re.match(r"# file: (\S+)", code):
            (tmp_path / file_name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file_name[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in re.findall(r"^vpsim (.*)", code.replace("\\\n", " "), re.MULTILINE):
                process = cli(*shlex.split(line, comments=True))
                assert process.returncode == 0, f"vpsim {line}\n{process.stdout}{process.stderr}"
    for name, example in namespace.items():
        if name.startswith("test_"):
            example()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_have_targets(page):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file_name if file_name else page
        assert target.exists(), file_name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_index_lists_every_page_and_gallery_every_scenario():
    index, gallery = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/gallery.md"))
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in index] == []
    gallery_names = re.findall(r"`vpsim run (\w+)`[^#]*\(gallery/\1\.png\)", gallery)
    assert sorted(gallery_names) == sorted(BUILTIN_SCENARIOS) == sorted(GALLERY_FIGURES)


def test_key_reference_is_current():
    for path, text in build_generated_files().items():
        assert path.read_text("utf-8") == text, "run python -m scripts.reference"


def test_json_schema_accepts_builtin_scenarios_and_rejects_misspellings():
    validator = jsonschema.Draft202012Validator(json.loads((DOCS / "scenario.schema.json").read_bytes()))
    for path in BUILTIN_SCENARIOS.values():
        validator.validate(YAML(typ="safe").load(path))
    assert not validator.is_valid({"protocol": {"kind": "ernst", "repetition": 3}})
    assert not validator.is_valid({"participant": {"lapse": {"dist": "beta", "mean": 3}}})
