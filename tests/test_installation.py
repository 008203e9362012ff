"""The set-up script, and the package as a wheel, as an sdist and from a git URL."""

import os
import shutil
import site
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest

import sim

ROOT = Path(__file__).parents[1]
GENERATED = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.egg-info", "build", "dist")
needs_shell = pytest.mark.skipif(os.name == "nt", reason="the scripts need a POSIX shell")


def run_command(*arguments, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    return subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)


def check_command(*arguments, cwd):
    process = run_command(*arguments, cwd=cwd)
    assert process.returncode == 0, process.stdout + process.stderr
    return process


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def outdated_checkout(tmp_path):
    """A checkout whose .venv is up to date with pyproject.toml, but has a Python that is too old."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    write_script(tmp_path / ".venv/bin/python", "exit 1")
    (tmp_path / "pyproject.toml").write_text("")
    (tmp_path / ".venv/installed").write_text(f"{tmp_path}\n")
    return tmp_path


@needs_shell
def test_setup_rebuilds_an_outdated_environment_once(outdated_checkout):
    fake_python = outdated_checkout / "new python"
    write_script(
        fake_python,
        'echo "$@"; [ "$2" != venv ] || { rm -r "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; }',
    )
    first, second = (
        run_command("sh", "scripts/sim", "run", cwd=outdated_checkout, PYTHON=str(fake_python)) for _ in "12"
    )
    assert "Rebuilding" in first.stderr and "pip install" in first.stderr
    assert (second.stderr, second.stdout.splitlines()[-1]) == ("", "-m sim run")


@needs_shell
def test_setup_keeps_the_environment_if_no_python_is_new_enough(outdated_checkout):
    process = run_command("sh", "scripts/sim", cwd=outdated_checkout, PYTHON="false")
    assert process.returncode == 1 and "Python 3.15 or later is required" in process.stderr
    assert (outdated_checkout / ".venv/installed").exists()


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """What pip can install, built from a copy of the source tree."""
    directory = tmp_path_factory.mktemp("distributions")
    source = shutil.copytree(ROOT, directory / "source", symlinks=True, ignore=GENERATED)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Add the source"]):
        check_command("git", *arguments, cwd=source)
    check_command(sys.executable, "-m", "build", "--sdist", "--wheel", "--outdir", directory, cwd=source)
    (wheel,), (sdist,) = directory.glob("*.whl"), directory.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{source.as_uri()}"}


@pytest.mark.slow
@needs_shell
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installation_runs_the_main_job(distributions, kind, tmp_path):
    """The new environment sees this one's libraries, but not the editable installation of the project."""
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    check_command(*pip, "install", "--no-deps", distributions[kind], cwd=tmp_path)
    (site_packages,) = tmp_path.glob("env/lib/*/site-packages")
    (site_packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    assert (site_packages / "sim/participants/__init__.py").is_file()

    process = check_command(python, "-m", "sim", "run", "scenarios/v_h.yaml", "--out", "out", cwd=tmp_path)
    assert "Warning" not in process.stderr and "Traceback" not in process.stderr
    sim.verify(tmp_path / "out").assert_holds()


@pytest.mark.slow
def test_the_sdist_has_every_file_that_the_tests_need(distributions, tmp_path):
    with tarfile.open(distributions["sdist"]) as archive:
        archive.extractall(tmp_path)
    (source,) = tmp_path.iterdir()
    for name in ("benchmarks", "docs", "examples", "scenarios", "scripts", "tests"):
        files = [
            path for path in (ROOT / name).rglob("*") if path.is_file() and "__pycache__" not in path.parts
        ]
        assert [path for path in files if not (source / path.relative_to(ROOT)).is_file()] == []
    selection = "links_have_targets or key_reference or (stored_run_verifies and detection)"
    check_command(sys.executable, "-m", "pytest", "-k", selection, cwd=source)
