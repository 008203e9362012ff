"""The versions that a result depends on."""

import platform

from sim import __version__
from sim.core.versioning import get_library_versions

RESULTS_FORMAT = 1


def get_versions(command: str = "run") -> dict[str, str]:
    """Return the `versions` section of the scenario that `command` saves."""
    return {
        "results_format": str(RESULTS_FORMAT),
        "command": command,
        "virtual-participants": __version__,
        "python": platform.python_version(),
        **get_library_versions(),
    }
