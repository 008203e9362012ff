"""Tell a failure that the scenario causes from a programming error in this package."""

import numpy as np

from sim.core.errors import InputError
from sim.scenario.schema import Scenario

# Valid but extreme parameter values can cause these. A warning is raised if the user's filter says so.
NUMERICAL_ERRORS = (ArithmeticError, MemoryError, RuntimeWarning, np.linalg.LinAlgError)


class SimulationError(InputError):
    """A participant or protocol raised an exception because of the scenario's values or plug-ins."""


def is_caused_by_scenario(error: Exception, scenario: Scenario) -> bool:
    """Return whether the values or plug-ins of `scenario` can explain `error`.

    A plug-in can cause any exception, also in this package's code by returning an invalid value.
    """
    return isinstance(error, (InputError, *NUMERICAL_ERRORS)) or _has_plugin(scenario)


def _has_plugin(scenario: Scenario) -> bool:
    """Return whether simulating `scenario` executes a user's code."""
    if not type(scenario.protocol).__module__.startswith("sim."):
        return True
    return any(file.suffix == ".py" for file in scenario.list_input_files())
