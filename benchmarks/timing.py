"""The timers and the table row that every benchmark uses."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np
import psutil

PROJECT = Path(__file__).parent.parent


def measure_call(function, *args, repeats=1, **options):
    """Call `function` `repeats` times, and return the minimum CPU time in seconds and the last result."""
    durations = []
    for _ in range(repeats):
        start_time = time.process_time()
        result = function(*args, **options)
        durations.append(time.process_time() - start_time)
    return min(durations), result


def measure_cpu_s(function, *args, **options):
    """Return the CPU time of `measure_call`, without the result."""
    return measure_call(function, *args, **options)[0]


class ProcessUsage(NamedTuple):
    seconds: float  # wall time
    megabytes: int  # the peak resident memory of the process and its workers together
    output: str


def measure_process(arguments, working_directory, **variables):
    """Run `python ARGUMENTS` with the additional environment `variables`, and return its usage."""
    environment = {**os.environ, "PYTHONPATH": str(PROJECT), **variables}
    output_path = working_directory / "output.txt"
    peak_bytes = 0
    start_time = time.perf_counter()
    with output_path.open("w") as file:
        command = [sys.executable, *arguments]
        process = psutil.Popen(command, cwd=working_directory, env=environment, stdout=file, stderr=file)
        while process.poll() is None:
            with suppress(psutil.Error):
                process_tree = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
                process.wait(0.1)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed:\n{output_path.read_text()}")
    return ProcessUsage(time.perf_counter() - start_time, round(peak_bytes / 1e6), output_path.read_text())


def run_peer(python_variable, script, array):
    """Run `script` on the saved `array`, in the Python that an environment variable names, or this one.

    Return the JSON on its last line of output, or None if it fails, as when the peer is not installed.
    """
    with TemporaryDirectory() as directory:
        array_path = Path(directory, "input.npy")
        np.save(array_path, array)
        command = [os.environ.get(python_variable, sys.executable), "-c", script, array_path]
        process = subprocess.run(command, capture_output=True, text=True)
    return None if process.returncode else json.loads(process.stdout.splitlines()[-1])


def create_empty_caches(directory):
    """Return the environment variables of a first run, which compiles kernels and generates objects."""
    return {"NUMBA_CACHE_DIR": mkdtemp(dir=directory), "VPSIM_CACHE": mkdtemp(dir=directory)}


def build_row(job, product_s, baseline="", baseline_s=None, note=""):
    """Return a table row with the durations of the product and of the named `baseline`."""
    return {"job": job, "ours_s": product_s, "baseline": baseline, "baseline_s": baseline_s, "note": note}
