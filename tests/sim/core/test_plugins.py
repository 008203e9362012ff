"""Loading plug-in files."""

import sys

import pytest

from sim.core.errors import InputError
from sim.core.plugins import find_plugin_files, load_plugin


def test_plugin_imports_sibling_modules_and_reloads_after_edit(tmp_path):
    model_path = tmp_path / "model.py"
    helper_path = tmp_path / "stats.py"
    constants_path = tmp_path / "constants.py"
    model_path.write_text("import math, stats\nclass Model:\n    noise = stats.NOISE\n")
    helper_path.write_text("from constants import NOISE\n")
    original_sys_path = list(sys.path)
    for noise in (1, 22):
        constants_path.write_text(f"NOISE = {noise}\n")
        assert load_plugin(f"{model_path}:Model").noise == noise
    assert find_plugin_files(f"{model_path}:Model", "ernst") == [model_path, helper_path, constants_path]
    assert sys.path == original_sys_path
    assert "constants" not in sys.modules


def test_plugin_imports_sibling_module_lazily(tmp_path):
    (tmp_path / "helper.py").write_text("NOISE = 3\n")
    (tmp_path / "model.py").write_text("lazy from helper import NOISE\ndef get_noise():\n    return NOISE\n")
    assert load_plugin(f"{tmp_path / 'model.py'}:get_noise")() == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_plugin_with_crlf_and_bom_loads(tmp_path, encoding):
    file = tmp_path / "my model.py"
    file.write_bytes("class Model:\r\n    unit = 'µm'\r\n".encode(encoding))
    assert load_plugin(f"{file}:Model").unit == "µm"


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("class Model: pass", "Modle", "no class or function 'Modle'; did you mean 'Model'"),
        ("class Model pass", "Model", r"failed to load: SyntaxError.*line 1"),
        ("\nimport not_there", "Model", r"No module named 'not_there' \(model.py, line 2\)"),
        ("raise SystemExit(3)", "Model", "failed to load: SystemExit"),
        (None, "Model", "there is no plug-in file"),
    ],
)
def test_load_failure_names_cause(tmp_path, source, name, message):
    if source:
        (tmp_path / "model.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_plugin(f"{tmp_path / 'model.py'}:{name}")
