"""Detect whether a numpy upgrade changed the random numbers that a scenario draws."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, MethodType

import numpy as np
from numpy.lib import NumpyVersion

from sim.introspection.dry_run import simulate_dry_run
from sim.scenario.schema import Scenario

STREAM_CHANGES = (
    ("dirichlet", "2.1.0"),
    ("wald", "2.3.4"),
    ("binomial", "2.5.0"),
    ("multinomial", "2.5.0"),
)
"""Each `Generator` method whose output has changed since numpy 2.0, with the release that changed it.

tests/test_numpy_streams.py fails when one that we call, or that a plug-in is likely to call, changes.
"""
_MONITORING_TOOL_ID = 4  # not reserved for debuggers, coverage tools or profilers


def find_changed_streams(scenario: Scenario, saved_version: str) -> list[str]:
    """Return the `Generator` methods that `scenario` calls and that differ in numpy `saved_version`."""
    try:
        older_version, newer_version = sorted([NumpyVersion(saved_version), NumpyVersion(np.__version__)])
    except ValueError:  # the version is missing or was edited
        return []
    changed_methods = {
        method for method, release in STREAM_CHANGES if older_version < release <= newer_version
    }
    if not changed_methods:
        return []
    with _record_generator_calls() as called_methods:
        simulate_dry_run(scenario)
    return sorted(changed_methods & called_methods)


@contextmanager
def _record_generator_calls() -> Iterator[set[str]]:
    """Yield a set that collects the name of each `Generator` method that is called, also by a plug-in."""
    called_methods: set[str] = set()
    names_by_id = {id(method): name for name, method in vars(np.random.Generator).items()}

    def record_call(code: CodeType, offset: int, function: object, first_argument: object) -> None:
        """Handle a CALL event of `sys.monitoring`."""
        if isinstance(function, MethodType):
            function = function.__func__
        if id(function) in names_by_id:
            called_methods.add(names_by_id[id(function)])

    sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, __name__)
    try:
        sys.monitoring.register_callback(_MONITORING_TOOL_ID, sys.monitoring.events.CALL, record_call)
        sys.monitoring.set_events(_MONITORING_TOOL_ID, sys.monitoring.events.CALL)
        yield called_methods
    finally:
        sys.monitoring.free_tool_id(_MONITORING_TOOL_ID)
