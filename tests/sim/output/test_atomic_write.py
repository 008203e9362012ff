import os
import subprocess
import sys
from pathlib import Path

import pytest

from sim.output import write_directory_atomically, write_file_atomically

ROOT = Path(__file__).parents[3]
JOB_SCRIPT = """
import sys
from pathlib import Path
from sim.output import write_directory_atomically, write_file_atomically
out = sys.argv[1]
with write_directory_atomically(out) as directory, write_file_atomically(Path(out + ".csv")) as file:
    file.write_text("rows")
    (directory / "trials.csv").write_text("rows")
    print(flush=True)
    input()
"""


def write_result(output_directory):
    with write_directory_atomically(output_directory) as temporary_path:
        for name in ("measures.csv", "trials.csv"):
            (temporary_path / name).write_text(name)


def raise_permission_error(*_, **__):
    raise PermissionError(13, "Access is denied")


@pytest.mark.parametrize("can_copy", [True, False])
@pytest.mark.parametrize("directory_exists", [True, False])
def test_result_is_preserved_if_renaming_fails(tmp_path, monkeypatch, directory_exists, can_copy):
    if directory_exists:
        (tmp_path / "out").mkdir()
    original_rename = Path.rename
    remaining_renames = 1 if directory_exists else 0  # an existing directory is filled file by file

    def rename_or_fail(*arguments):
        nonlocal remaining_renames
        if not remaining_renames:
            raise_permission_error()
        remaining_renames -= 1
        return original_rename(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "rename", rename_or_fail)
        if not can_copy:
            patched.setattr("shutil.copytree", raise_permission_error)
        with pytest.raises(OSError, match="Access is denied; these results are in") as error:
            write_result(tmp_path / "out")
    monkeypatch.setattr("sim.output.atomic_write.is_running", lambda pid: False)
    write_result(tmp_path / "out")  # must not delete the saved result as abandoned
    saved_directory = Path(str(error.value).partition(" are in ")[2])
    assert {file.read_text() for file in saved_directory.glob("*.csv")} == {"measures.csv", "trials.csv"}


def test_locked_file_preserves_both_versions(tmp_path, monkeypatch):
    (table_path := tmp_path / "power.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with (
        pytest.raises(OSError, match="the new one is") as error,
        write_file_atomically(table_path) as temporary_path,
    ):
        temporary_path.write_text("new")
    fallback_path = Path(str(error.value).partition("one is ")[2])
    assert table_path.read_text() == "old"
    assert fallback_path.read_text() == "new"


def test_later_job_deletes_only_abandoned_temporaries(tmp_path):
    def start_job(name):
        command = [sys.executable, "-c", JOB_SCRIPT, tmp_path / name]
        job = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        job.stdout.readline()
        return job

    with start_job("live") as running_job, start_job("killed") as killed_job:
        killed_job.kill()
        killed_job.wait()
        names = [f"0000abcd-{killed_job.pid}-12345678", "notes", f"0000abcd-{killed_job.pid}-87654321"]
        other_host_path, unrelated_path, expired_path = (tmp_path / f".unfinished-{name}" for name in names)
        for directory in (other_host_path, unrelated_path, expired_path):
            directory.mkdir()
        for directory in (unrelated_path, expired_path):
            os.utime(directory, (0, 0))
        assert len(list(tmp_path.glob(".unfinished-*"))) == 7
        write_result(tmp_path / "later")
        running_job.communicate(b"\n")
    assert (tmp_path / "live" / "trials.csv").exists() and (tmp_path / "live.csv").exists()
    assert set(tmp_path.glob(".unfinished-*")) == {other_host_path, unrelated_path}
