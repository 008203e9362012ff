"""Real processes: joblib's workers, a killed job, and a Dask cluster on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
import trimesh

import sim
from sim.simulation.executors import count_available_cpus

ROOT = Path(sim.__file__).parent.parent
# The sleep makes a job of some seconds that leaves the processor free.
JOB_OPTIONS = ["--n", "3,6", "--reps", "160", "--set", "protocol.sleep_s=0.004", "--out", "job"]


@pytest.fixture
def start_module(tmp_path):
    with ExitStack() as stack:
        # A background job ignores SIGINT, and its children would inherit that.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

        def start_process(*args, cwd=tmp_path, stderr=subprocess.DEVNULL):
            command = [sys.executable, "-m", *map(str, args)]
            env = {**os.environ, "PYTHONPATH": str(ROOT)}
            process = subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL, stderr=stderr)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_process


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


def list_chunk_files(tmp_path):
    return list(tmp_path.glob("job/chunks/[!.]*"))


def assert_matches_single_worker(toy, tmp_path):
    expected = sim.power(toy, [3, 6], reps=160, workers=1).table
    assert (tmp_path / "job" / "power.csv").read_text().split() == expected.to_csv(index=False).split()


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize(("signal_name", "workers"), [("SIGKILL", 2), ("SIGINT", 1)])
def test_interrupted_job_resumes(toy, tmp_path, start_module, cli, signal_name, workers):
    job = start_module("sim", "power", toy, *JOB_OPTIONS, "--workers", workers, stderr=subprocess.PIPE)
    wait_until(lambda: list_chunk_files(tmp_path), job)
    job.send_signal(getattr(signal, signal_name))
    stderr_text = job.communicate(timeout=60)[1].decode()  # which waits for the workers, too
    assert not (tmp_path / "job" / "power.csv").exists()
    if signal_name == "SIGINT":
        assert job.returncode == 130 and "--out job" in stderr_text and "Traceback" not in stderr_text
    resumed_job = cli("power", toy, *JOB_OPTIONS, "--workers", 1)
    assert resumed_job.returncode == 0 and "Continuing" in resumed_job.stderr
    assert_matches_single_worker(toy, tmp_path)


def test_worker_count_does_not_change_run():
    serial_result, parallel_result = (
        sim.run("v_h", set={"cohort.n": 4}, workers=workers) for workers in (1, 2)
    )
    pd.testing.assert_frame_equal(serial_result.trials, parallel_result.trials, check_exact=True)


@pytest.mark.slow
def test_cluster_receives_user_files_and_survives_killed_worker(toy, tmp_path, start_module):
    distributed = pytest.importorskip("distributed")
    cluster_directory = tmp_path / "cluster"
    scheduler_file = tmp_path / "scheduler.json"
    cluster_directory.mkdir()
    loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = start_module(
        "dask",
        "scheduler",
        *loopback_options,
        "--port",
        0,
        "--scheduler-file",
        scheduler_file,
        cwd=cluster_directory,
    )
    wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"), scheduler)
    address = json.loads(scheduler_file.read_text())["address"]
    options = [
        address,
        *loopback_options,
        "--no-nanny",
        "--nthreads",
        1,
        "--local-directory",
        cluster_directory,
    ]
    first_worker = start_module("dask", "worker", *options, cwd=cluster_directory)
    toy_copy = shutil.copytree(toy.parent, tmp_path / "original") / toy.name

    job = start_module("sim", "power", toy, *JOB_OPTIONS, "--scheduler", address)
    wait_until(lambda: list_chunk_files(tmp_path), job)
    first_worker.kill()
    toy.with_suffix(".py").unlink()  # the next worker has only the copy that the client sent
    assert not (tmp_path / "job" / "power.csv").exists()
    start_module("dask", "worker", *options, cwd=cluster_directory)
    assert job.wait(timeout=180) == 0
    assert_matches_single_worker(toy_copy, tmp_path)

    for category, create_mesh in (("box", trimesh.creation.box), ("ball", trimesh.creation.icosphere)):
        (tmp_path / "meshes" / category).mkdir(parents=True)
        for index in range(3):
            create_mesh().apply_scale([1, 1 + index / 9, 1]).export(
                tmp_path / "meshes" / category / f"{index}.stl"
            )
    stimuli = {"folder": str(tmp_path / "meshes"), "units": "cm", "trained": 2}
    small_job = {"n": 3, "reps": 2, "set": {"protocol.stimuli": stimuli, "protocol.train.blocks": 2}}
    cluster_result = sim.power("v_h", **small_job, scheduler=address)
    local_result = sim.power("v_h", **small_job, workers=1)
    pd.testing.assert_frame_equal(cluster_result.table, local_result.table, check_exact=True)
    assert len(list(cluster_directory.rglob("*.stl"))) == 6
    with distributed.Client(address) as client:
        assert len(client.nthreads()) == 1


def test_worker_exits_with_parent_when_parent_pid_is_constant():
    """As on Windows, whose `getppid` goes on naming a parent that has died."""
    worker_code = (
        "import os, sys, time; from sim.simulation.executors import _initialize_worker; "
        "parent_pid = int(sys.argv[1]); os.getppid = lambda: parent_pid; "
        "_initialize_worker(parent_pid, 700); os.write(1, b'\\n'); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        command = [sys.executable, "-c", worker_code, str(parent.pid)]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as worker:
            assert worker.stdout.readline() and worker.poll() is None
            parent.kill()
            assert worker.wait() == 1


def test_cpu_count_respects_slurm_allocation(monkeypatch):
    monkeypatch.setattr("sim.simulation.executors.cpu_count", lambda: 64)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    assert count_available_cpus() == 64
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert count_available_cpus() == 4
