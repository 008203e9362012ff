"""The names that users import."""

import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

ROOT = Path(__file__).parents[2]


def test_documented_names_are_importable():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    names = set(re.findall(r"(?<![\w/.])sim(?:\.\w+)+", text))
    for module, imported_names in re.findall(r"from (sim[\w.]*) import (\w+(?:, \w+)*)", text):
        names |= {f"{module}.{name}" for name in imported_names.split(", ")}
    assert {"sim.power", "sim.course.prior_course", "sim.protocols.Protocol"} <= names
    for name in names:
        resolve_name(name)


def test_importing_sim_loads_no_command_or_library():
    code = "import sys, sim; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert not {"sim.commands", "numpy"} & set(output.split())
