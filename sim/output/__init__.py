"""Output: result directories and files, warnings, progress and terminal text."""

from sim.output.atomic_write import (
    DirectoryPath,
    delete_abandoned_temporaries,
    is_available_directory,
    make_default_directory_path,
    write_directory_atomically,
    write_file_atomically,
)
from sim.output.provenance import RESULTS_FORMAT, get_versions
from sim.output.spreadsheets import write_csv

__all__ = [
    "RESULTS_FORMAT",
    "DirectoryPath",
    "delete_abandoned_temporaries",
    "get_versions",
    "is_available_directory",
    "make_default_directory_path",
    "write_csv",
    "write_directory_atomically",
    "write_file_atomically",
]
