"""Save each finished chunk of a long job in its output directory, so that the job can be resumed."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.cache import compute_digest
from sim.core.errors import InputError, format_option
from sim.core.versioning import get_code_version
from sim.output import is_available_directory, write_file_atomically
from sim.scenario.schema import NON_SIMULATION_KEYS, Scenario
from sim.simulation.chunks import ChunkResult, StudyChunk, SweepDesign, simulate_chunk

CHECKPOINT_FORMAT = 2
DESIGN_DIGEST_LENGTH = 16  # characters, with which the name of a chunk's file starts
VERIFIED_STUDY_COUNT = 4  # simulated again from each of a design's first and last saved chunks
RELATIVE_TOLERANCE = 1e-4  # machines differ in the last digits of a fit
JOB_INPUTS_KEY = "scenario, seed or user's file"  # holds the scenarios' digests in job.json


def compute_scenario_digest(scenario: Scenario) -> str:
    """Return a digest that is equal for scenarios that simulate equal studies at equal cohort sizes."""
    simulation_settings = {
        section_name: section
        for section_name, section in scenario.to_dict().items()
        if section_name not in NON_SIMULATION_KEYS
    }
    return compute_digest(
        json.dumps(simulation_settings), *(file.read_bytes() for file in scenario.list_input_files())
    )


def compute_design_digest(design: SweepDesign) -> str:
    """Return a digest that is equal for equal designs. Their functions must be top-level ones or partials.

    A design is a scenario, its cohort sizes, and the functions that redraw and reduce its studies.
    """
    other_fields = design[1:]  # every field but `scenario`, which is the first
    digest = compute_digest(compute_scenario_digest(design.scenario), *map(_serialize_field, other_fields))
    return digest[:DESIGN_DIGEST_LENGTH]


def _serialize_field(value: Any) -> str:
    """Return a representation of `value` that is the same in every process, unlike a function's `repr`."""
    if isinstance(value, partial):
        return f"{_serialize_field(value.func)}{value.args}{value.keywords}"
    if callable(value):
        return f"{value.__module__}.{value.__qualname__}"
    return repr(value)


@contextmanager
def explain_write_errors(directory: Path) -> Iterator[None]:
    """Add to an `OSError` how to resume the job in `directory`."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"cannot write to {directory}: {error.strerror or error}; once that is fixed, "
            f"the same command with {format_option('out', str(directory))} resumes the job"
        ) from None


def _build_directory_error(problem: str) -> InputError:
    """Return the error for an output directory that cannot be used because of `problem`."""
    return InputError(f"{problem}; choose another {format_option('out')}")


class CheckpointDirectory:
    """The output directory of one job: job.json, and the saved chunks of all its designs.

    `job` holds what must not change when the job is resumed. Its keys are stored, and appear in messages:
    each is a command-line flag or a description.
    """

    def __init__(self, directory: Path, job: Mapping[str, Any], command: str = "power") -> None:
        """Create `directory` with its job.json, or validate that it holds the same job, to resume it.

        `job` has the options of `command` that must not change when the job is resumed.
        """
        self._directory = directory
        self._verified_digests: set[str] = set()
        header = {
            "version of this program or its libraries": get_code_version(),
            "format": CHECKPOINT_FORMAT,
            "command": command,
        }
        job_text = json.dumps({**header, **job}, indent=1)
        if not is_available_directory(directory):
            self._validate_stored_job(json.loads(job_text))
        with explain_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
            with write_file_atomically(directory / "job.json") as temporary_path:
                temporary_path.write_text(job_text, encoding="utf-8")
            (directory / "chunks").mkdir(exist_ok=True)

    def _validate_stored_job(self, expected_job: dict[str, Any]) -> None:
        """Raise an `InputError` unless the directory's job.json agrees with `expected_job`.

        Each entry's name is a command-line flag, such as `--alpha`, or a description.
        """
        try:
            stored_job = dict(json.loads((self._directory / "job.json").read_bytes()))
        except OSError, ValueError, TypeError:
            raise _build_directory_error(
                f"{self._directory} exists and is not an output directory of `{expected_job['command']}`"
            ) from None
        for entry_name, expected_value in expected_job.items():
            if stored_job.get(entry_name) != expected_value:
                is_flag = entry_name.startswith("--")
                option_name = entry_name.removeprefix("--").replace("-", "_")
                label = format_option(option_name) if is_flag else entry_name
                raise _build_directory_error(f"{self._directory} holds a job with another {label}")

    def open_design(self, design: SweepDesign) -> DesignCheckpoints:
        """Return the saved chunks of `design`, verified the first time that they are opened."""
        design_digest = compute_design_digest(design)
        design_checkpoints = DesignCheckpoints(self._directory, design_digest)
        if design_digest not in self._verified_digests:
            design_checkpoints.verify_saved_studies(design)
            self._verified_digests.add(design_digest)
        return design_checkpoints


class DesignCheckpoints:
    """The saved chunks of one design. Iteration yields those that are intact."""

    def __init__(self, directory: Path, design_digest: str) -> None:
        self._directory = directory
        self._design_digest = design_digest

    def __iter__(self) -> Iterator[ChunkResult]:
        return _read_intact_chunks(self._list_chunk_files())

    def save_chunk(self, result: ChunkResult) -> None:
        """Write `result` to a file named after the design and its range of studies."""
        start = result.chunk.study_indices.start
        stop = result.chunk.study_indices.stop
        path = self._directory / "chunks" / f"{self._design_digest}-{start}-{stop}.npz"
        with explain_write_errors(self._directory), write_file_atomically(path) as temporary_path:
            np.savez(temporary_path, studies=[start, stop], values=result.values, error=result.error)

    def verify_saved_studies(self, design: SweepDesign) -> None:
        """Simulate some of the first and last saved studies again, to detect a change that no digest has."""
        paths = self._list_chunk_files()
        first_result = next(_read_intact_chunks(paths), None)
        last_result = next(_read_intact_chunks(reversed(paths)), None)
        results_by_chunk = {result.chunk: result for result in (first_result, last_result) if result}
        for result in results_by_chunk.values():
            repeated_chunk = StudyChunk(
                design_index=0, study_indices=result.chunk.study_indices[:VERIFIED_STUDY_COUNT]
            )
            repeated_values = simulate_chunk(design, repeated_chunk).values
            if not _is_reproduced(result.values[:VERIFIED_STUDY_COUNT], repeated_values):
                raise _build_directory_error(
                    f"{self._directory} holds studies whose results cannot be reproduced: a file or package "
                    "that they use has changed, or a plug-in draws random numbers outside its streams"
                )

    def _list_chunk_files(self) -> list[Path]:
        """Return the design's chunk files, in the order of their studies."""
        paths = (self._directory / "chunks").glob(f"{self._design_digest}-*.npz")
        # The study indices in the names are not padded with zeros, so shorter names sort first.
        return sorted(paths, key=lambda path: (len(path.name), path.name))


def _is_reproduced(saved_values: FloatArray, repeated_values: FloatArray) -> bool:
    """Return whether two arrays [study, ...] agree within `RELATIVE_TOLERANCE`.

    For values near 0 there is also an absolute tolerance, scaled by the largest magnitude over the studies.
    """
    if saved_values.shape != repeated_values.shape:
        return False
    absolute_tolerances = RELATIVE_TOLERANCE**2 * np.abs(np.nan_to_num(saved_values)).max(axis=0)
    return np.allclose(repeated_values, saved_values, RELATIVE_TOLERANCE, absolute_tolerances, equal_nan=True)


def _read_intact_chunks(paths: Iterable[Path]) -> Iterator[ChunkResult]:
    """Yield the chunk in each of `paths`, skipping damaged files, whose studies are simulated again."""
    for path in paths:
        try:
            content = BytesIO(path.read_bytes())
            if ZipFile(content).testzip():
                continue
            content.seek(0)
            with np.load(content) as arrays:
                study_indices = range(*arrays["studies"])
                study_values = arrays["values"]
                error = str(arrays["error"])
        except Exception:  # a flipped bit in a header can make zipfile raise almost anything
            continue
        # A file does not store the design's index in a sweep, so 0 is a placeholder.
        yield ChunkResult(StudyChunk(design_index=0, study_indices=study_indices), study_values, error)
