import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The directory of third-party data, which is not distributed with the project."""
    directory = Path(os.environ.get("REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no reference data at {directory}")
    return directory


@pytest.fixture
def toy(tmp_path):
    """A scenario whose power has a closed form: a one-sample t test on scores from N(effect, 1)."""
    directory = tmp_path / "lab"
    directory.mkdir()
    for name in ("toy.py", "toy.yaml"):
        shutil.copy(ROOT / "tests" / "sim" / name, directory)
    return directory / "toy.yaml"


@pytest.fixture
def shell(tmp_path):
    """A function that runs `python -m sim ...` in a new process, in an empty directory."""

    def run_command(*args, **env):
        return subprocess.run(
            [sys.executable, "-m", "sim", *map(str, args)],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT), **env},
            capture_output=True,
            text=True,
        )

    return run_command


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Like `shell`, but in this process, which saves a second per call."""
    from sim.cli import main

    monkeypatch.chdir(tmp_path)

    def run_command(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(arg) for arg in args])
        return subprocess.CompletedProcess(args, exit_info.value.code or 0, *capsys.readouterr())

    return run_command
