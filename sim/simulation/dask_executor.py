"""Simulate chunks on a Dask cluster, whose workers need no access to the user's files."""

import logging
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

from sim.core.cache import compute_digest
from sim.core.errors import InputError, format_option
from sim.core.versioning import LIBRARIES, get_code_version
from sim.scenario.raw_data import map_paths
from sim.scenario.schema import Scenario
from sim.simulation.chunks import ChunkResult, StudyChunk, SweepDesign, simulate_chunk

try:
    import cloudpickle
    import distributed
except ImportError:
    raise InputError(
        f"{format_option('scheduler')} needs Dask: pip install 'virtual-participants[cluster]'"
    ) from None

CONNECTION_TIMEOUT_S = 10

logger = logging.getLogger(__name__)
_simulation_lock = Lock()  # a worker may have threads, but the grasp engine and the caches are per process
_designs_by_id: dict[str, SweepDesign] = {}  # those that this worker has deserialized


class SerializedDesign(NamedTuple):
    """A design as plain data, since its plug-ins can be loaded only after their files have been written."""

    design_id: str
    code_version: str
    scenario_data: dict[str, Any]
    file_contents: dict[str, bytes]  # by path on the client
    other_fields: tuple[Any, ...]  # of `SweepDesign`, after `scenario`


def run_on_cluster(
    address: Any, designs: Sequence[SweepDesign], chunks: list[StudyChunk]
) -> Generator[ChunkResult]:
    """Yield the results of `chunks` as they finish.

    `address` is that of a scheduler, or a cluster object, which also supplies its TLS keys.
    """
    try:
        client = distributed.Client(address, timeout=CONNECTION_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            logger.info("Waiting for workers to join %s.", address)
        # A task survives the loss of every worker that held its result, which scattered data does not.
        design_futures = [
            client.submit(bytes, cloudpickle.dumps(_serialize_design(design)), pure=False)
            for design in designs
        ]
        chunk_futures = client.map(
            _simulate_chunk_on_worker,
            [design_futures[chunk.design_index] for chunk in chunks],
            [chunk.design_index for chunk in chunks],
            [chunk.study_indices.start for chunk in chunks],
            [chunk.study_indices.stop for chunk in chunks],
            pure=False,
        )
        for future in distributed.as_completed(chunk_futures, loop=client.loop):
            try:
                yield future.result()
            except Exception as error:  # raised by Dask or on a remote machine
                raise OSError(f"the cluster at {address} could not finish a chunk: {error}") from error


def _serialize_design(design: SweepDesign) -> SerializedDesign:
    """Convert `design` to plain data that includes the contents of the user's files.

    A design is a scenario, its cohort sizes, and the functions that redraw and reduce its studies.
    """
    scenario = design.scenario
    file_contents = {str(path): path.read_bytes() for path in scenario.list_input_files()}
    return SerializedDesign(
        design_id=uuid4().hex,
        code_version=get_code_version(),
        scenario_data=scenario.to_dict(),
        file_contents=file_contents,
        other_fields=design[1:],  # every field but `scenario`, which is the first
    )


def _simulate_chunk_on_worker(pickled_design: bytes, design_index: int, start: int, stop: int) -> ChunkResult:
    """Simulate studies `start` to `stop` - 1 of a design, which is deserialized once per process."""
    serialized_design: SerializedDesign = cloudpickle.loads(pickled_design)
    design_id = serialized_design.design_id
    with _simulation_lock:
        if design_id not in _designs_by_id:
            _designs_by_id[design_id] = _deserialize_design(serialized_design)
        return simulate_chunk(_designs_by_id[design_id], StudyChunk(design_index, range(start, stop)))


def _deserialize_design(serialized_design: SerializedDesign) -> SweepDesign:
    """Write the design's files to the worker's directory, and return a design that refers to them."""
    if serialized_design.code_version != get_code_version():
        raise InputError(f"a worker has another version of virtual-participants or of {', '.join(LIBRARIES)}")
    file_contents = serialized_design.file_contents
    files_digest = compute_digest(*file_contents, *file_contents.values())
    root_directory = Path(distributed.get_worker().local_directory, f"vpsim-{files_digest}")
    for client_path, content in file_contents.items():
        worker_path = Path(_to_worker_path(root_directory, client_path))
        worker_path.parent.mkdir(parents=True, exist_ok=True)
        worker_path.write_bytes(content)
    scenario_data = map_paths(serialized_design.scenario_data, partial(_to_worker_path, root_directory))
    return SweepDesign(Scenario.model_validate(scenario_data), *serialized_design.other_fields)


def _to_worker_path(root_directory: Path, client_path: str) -> str:
    """Map the POSIX or Windows `client_path` to a path under `root_directory`."""
    components = client_path.replace("\\", "/").replace(":", "").split("/")
    return str(root_directory.joinpath(*components))
