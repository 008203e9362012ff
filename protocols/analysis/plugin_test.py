"""The step `test: FILE.py:FUNCTION`, which calls a user's function on each study's trials."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, override

import numpy as np
from pydantic import Field
lazy import pandas as pd

from sim.core.errors import InputError
from sim.core.plugins import describe_exception, load_plugin
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.phrases import MethodsSentence, format_levels_suffix
from sim.protocols.analysis.trial_test import StudyTestResult, TrialTest

OPTIONAL_RESULT_KEYS = ("effect", "statistic", "df1", "df2")


class PluginTest(TrialTest):
    """A user's function, which takes one study's trials and returns a mapping with `p`."""

    test: str = Field(description="`FILE.py:FUNCTION`, which takes a study's trials and returns its `p`.")

    @cached_property
    def _function(self) -> Any:
        """The function that `test` names."""
        return load_plugin(self.test)

    @override
    def run_on_dataframe(self, trials: pd.DataFrame) -> Sequence[StudyTestResult]:
        """Call the user's function on one study's `trials`, and convert any failure to `InputError`."""
        try:
            return [_parse_return_value(self._function(trials))]
        except (Exception, SystemExit) as error:  # raised by the user's function, or by what it returned
            raise InputError(describe_exception(error)) from error

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        file, _, function_name = self.test.rpartition(":")
        clause = f"We tested the trials{format_levels_suffix(context.labels, self.where)}"
        method = f"a function of our own ({function_name} in {Path(file).name})"
        return self._build_methods_sentence(context, clause, method)


def _parse_return_value(return_value: Any) -> StudyTestResult:
    """Validate what the user's function returned: a dictionary, a Series or any other mapping."""
    if not hasattr(return_value, "keys") or "p" not in return_value:
        raise InputError(f'it must return a mapping such as {{"p": 0.03}}, not {return_value!r:.60}')
    optional_keys = [key for key in OPTIONAL_RESULT_KEYS if return_value.get(key) is not None]
    numbers: dict[str, Any] = {key: _parse_number(key, return_value[key]) for key in ("p", *optional_keys)}
    result = StudyTestResult(**numbers)
    if not 0 <= result.p <= 1:
        raise InputError(f"it returned p = {result.p:g}, which is not from 0 to 1")
    return result


def _parse_number(key: str, value: Any) -> float:
    """Return `value`, a number or an array of one number, as a float. NaN is allowed.

    `key` is its name in the mapping that the user's test function returned, for the error message.
    """
    array = np.asarray(value)
    # "iuf" are the dtype kinds of signed integers, unsigned integers and floats.
    if array.size != 1 or array.dtype.kind not in "iuf" or np.isinf(array).any():
        raise InputError(f"its `{key}` must be one finite number, not {value!r:.60}")
    return float(array.item())
