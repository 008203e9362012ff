"""The state of other processes, on any operating system."""

lazy import psutil


def is_running(pid: int) -> bool:
    """Return whether the process `pid` exists and is not a zombie."""
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
