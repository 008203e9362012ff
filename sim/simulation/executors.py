"""Apply a function to many items, in this process or in worker processes."""

import gc
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from threading import Thread
lazy from concurrent.futures import BrokenExecutor

lazy from joblib import Parallel, cpu_count, delayed

from sim.core.errors import InputError, format_option
from sim.output.processes import is_running
from sim.output.progress import disable_progress
from sim.output.terminal import PrintableStream

MIN_PARALLEL_DURATION_S = 4.0  # starting the workers takes over a second
MIN_TIMING_SAMPLE_S = 0.2  # of work, before the remaining time is estimated
PARENT_POLL_INTERVAL_S = 0.5


def map_parallel[T, R](
    function: Callable[[T], R], items: Sequence[T], worker_count: int | None
) -> Generator[R]:
    """Yield `function(item)` for each of `items`, in order.

    If `worker_count` is None, run in this process until the estimated remaining time exceeds
    `MIN_PARALLEL_DURATION_S`, then use one process per CPU.
    """
    if worker_count is not None and worker_count < 1:
        raise InputError(f"{format_option('workers')} must be at least 1, not {worker_count}")
    elapsed_s = 0.0
    for index, item in enumerate(items):
        if worker_count is None:
            use_workers = _is_remaining_work_long(elapsed_s, index, len(items))
        else:
            use_workers = worker_count > 1
        if use_workers:
            yield from _map_in_processes(function, items[index:], worker_count)
            return
        start_time = time.perf_counter()
        result = function(item)
        elapsed_s += time.perf_counter() - start_time
        yield result


def count_available_cpus() -> int:
    """Return the number of CPUs that this job may use. SLURM does not always enforce its allocation."""
    return int(min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or cpu_count())))


def _is_remaining_work_long(elapsed_s: float, completed_count: int, total_count: int) -> bool:
    """Return whether the remaining items would take long enough to justify starting workers."""
    if elapsed_s <= MIN_TIMING_SAMPLE_S:
        return False
    return elapsed_s / completed_count * (total_count - completed_count) > MIN_PARALLEL_DURATION_S


def _map_in_processes[T, R](
    function: Callable[[T], R], items: Sequence[T], worker_count: int | None
) -> Generator[R]:
    """Yield `function(item)` for each of `items`, in order, computed in joblib's worker processes.

    A `worker_count` of None means one process per available CPU.
    """
    process_count = min(worker_count or count_available_cpus(), len(items))
    pool = Parallel(
        process_count,
        return_as="generator",
        initializer=_initialize_worker,
        initargs=(os.getpid(), gc.get_threshold()[0]),
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # joblib, on Ctrl-C
            yield from pool(delayed(function)(item) for item in items)
    except BrokenExecutor as error:
        raise OSError(
            f"a worker process died, perhaps for lack of memory; try {format_option('workers', 1)}"
        ) from error


def _initialize_worker(parent_pid: int, gc_threshold: int) -> None:
    """Make this worker ignore Ctrl-C, which its parent handles, and exit when the parent does."""
    sys.stdout = sys.stderr = PrintableStream(sys.stderr)  # for what a plug-in prints
    disable_progress()
    gc.set_threshold(gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_wait_for_parent_and_exit, args=(parent_pid,), daemon=True).start()


def _wait_for_parent_and_exit(parent_pid: int) -> None:
    """Terminate this process once the process `parent_pid` has ended."""
    while is_running(parent_pid):
        time.sleep(PARENT_POLL_INTERVAL_S)
    os._exit(1)
