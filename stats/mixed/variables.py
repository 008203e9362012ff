"""The variables of a formula: columns, and the functions and operations that may be applied to them."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.arrays import Categorical, FloatArray
from sim.core.errors import InputError
from sim.stats.levels import sort_levels

COLUMN_NAME_PATTERN = r"`[^`]+`|[^\W\d][\w.]*"
_OPERAND_PATTERN = rf"{COLUMN_NAME_PATTERN}|-?[\d.]+(?:e-?\d+)?"
_ARGUMENT_REGEX = re.compile(
    rf"\s*({COLUMN_NAME_PATTERN})\s*(?:([-+*/^]|[<>]=?|[=!]=)\s*({_OPERAND_PATTERN})\s*)?"
)

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "==": np.equal,
    "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.asarray, "factor": np.asarray, "as.factor": np.asarray, "abs": np.abs, "exp": np.exp,
    "log": np.log, "log2": np.log2, "log10": np.log10, "sqrt": np.sqrt,
    "scale": lambda values: (values - values.mean()) / values.std(ddof=1),
}  # fmt: skip
_FACTOR_FUNCTIONS = ("factor", "as.factor")

ModelFrame = pd.DataFrame | Mapping[str, Any]
"""The table that a formula is evaluated on. Each column is an array or a `Categorical`."""


def encode_factor(values: Any) -> Categorical[str]:
    """Encode `values`. A pandas Categorical keeps its order, and text has that of `sort_levels`."""
    # The dtype kinds "biuf" are Booleans, integers and floats.
    if values.dtype.kind not in "biuf" and not isinstance(values.dtype, pd.CategoricalDtype):
        values = pd.Categorical(values, sort_levels(pd.unique(values)))
    codes, levels = pd.factorize(values, sort=True)
    return Categorical(codes, [_format_level(level) for level in levels.tolist()])


def _format_level(level: Any) -> str:
    """Format a factor's `level` as R does in the names of coefficients."""
    if isinstance(level, bool):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


class FormulaVariable(NamedTuple):
    """A column, or a function of one column or of one operation on it, such as `abs(level - 55)`."""

    label: str  # as R prints it
    column: str
    function: str = ""
    operator: str = ""
    operand: str | float = 0.0  # a column name or a number
    scaling: tuple[float, float] | None = None  # the mean and SD for scale(), if not those of the fitted rows

    @classmethod
    def parse_call(cls, argument: str, function: str = "") -> FormulaVariable:
        """Parse `function`(`argument`), or `argument` alone if `function` is empty."""
        if function and function not in _FUNCTIONS:
            raise InputError(f"a formula has no function {function}(); there are {', '.join(_FUNCTIONS)}")
        if re.search(r"<-[\d.]", argument):
            raise InputError(f"in {argument!r}, <- is R's assignment; write < - with a space to compare")
        match = _ARGUMENT_REGEX.fullmatch(argument)
        if not match:
            raise InputError(f"{argument!r} must be a column, or one operation such as level - 55")
        column, operator, operand = match.groups("")
        label = f"{column} {operator} {operand}".strip().replace(" ^ ", "^").replace(" / ", "/")
        if function:
            label = f"{function}({label})"
        return cls(label, column.strip("`"), function, operator, _parse_operand(operand))

    @property
    def columns(self) -> list[str]:
        """The names of the one or two columns that the variable reads."""
        return [self.column, self.operand] if isinstance(self.operand, str) else [self.column]

    @property
    def needs_numbers(self) -> bool:
        """Whether the variable applies arithmetic or a comparison to its columns."""
        return bool(self.operator) or self.function not in ("", *_FACTOR_FUNCTIONS)

    def evaluate_rows(self, frame: ModelFrame) -> Categorical[str] | FloatArray:
        """Return the variable's values in `frame`: a factor for labels and comparisons, or finite numbers."""
        column = frame[self.column]
        if not self.needs_numbers and isinstance(column, Categorical):
            return column
        if not self.needs_numbers and (self.function or column.dtype.kind not in "iuf"):
            return encode_factor(column)
        values = self._evaluate_argument(frame)
        with np.errstate(all="ignore"):
            if self.scaling:
                mean, sd = self.scaling
                values = (values - mean) / sd
            elif self.function not in ("", "I", *_FACTOR_FUNCTIONS):
                values = _FUNCTIONS[self.function](values.astype(float))
        if values.dtype == bool:
            return Categorical(values.astype(np.int64), ["FALSE", "TRUE"])
        if not np.isfinite(values).all():
            raise InputError(f"{self.label} is not a finite number in {np.sum(~np.isfinite(values))} rows")
        return encode_factor(values) if self.function in _FACTOR_FUNCTIONS else np.asarray(values)

    def bind_scaling(self, read_column: Callable[[str], FloatArray]) -> FormulaVariable:
        """Return a scale() variable with the mean and SD of its non-missing rows, and any other unchanged.

        `read_column` returns the whole column of a given name, with NaN where a value is missing.
        """
        if self.function != "scale":
            return self
        frame = {name: read_column(name) for name in self.columns}
        is_present = np.all([~np.isnan(column) for column in frame.values()], axis=0)
        values = self._evaluate_argument(frame)[is_present].astype(float)
        if len(values) < 2:
            return self
        with np.errstate(all="ignore"):
            return self._replace(scaling=(float(values.mean()), float(values.std(ddof=1))))

    def _evaluate_argument(self, frame: ModelFrame) -> NDArray[Any]:
        """Return the column, or the result of the operation on it, before `function` is applied."""
        for name in self.columns:
            if isinstance(frame[name], Categorical) or frame[name].dtype.kind not in "biuf":
                raise InputError(f"{self.label} needs numbers, but {name} holds labels")
        values = np.asarray(frame[self.column], float)
        if not self.operator:
            return values
        operand = frame[self.operand] if isinstance(self.operand, str) else self.operand
        with np.errstate(all="ignore"):
            return np.asarray(_OPERATORS[self.operator](values, np.asarray(operand, float)))


def _parse_operand(text: str) -> str | float:
    """Return the column name or the number in `text`, or 0 if it is empty."""
    if re.fullmatch(COLUMN_NAME_PATTERN, text):
        return text.strip("`")
    try:
        return float(text or 0)
    except ValueError:
        raise InputError(f"the operand {text!r} in the formula is neither a number nor a column") from None
