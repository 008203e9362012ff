"""Arithmetic on a participant's measures. Python's parser reads a formula, but it is never executed."""

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.protocols.analysis.selection import Selection

type TermLookup = Callable[[Selection], FloatArray]

MAX_CHARACTER_COUNT = 1000
MAX_NODE_COUNT = 300  # of the syntax tree, which bounds the depth of recursion
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
UNARY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "abs": np.abs,
}
VARIADIC_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "mean": lambda *values: sum(values) / len(values),
}
SYNTAX_HINT = (
    f"a formula has numbers, + - * / **, the functions {', '.join(UNARY_FUNCTIONS | VARIADIC_FUNCTIONS)}, "
    "and measures such as threshold(condition=felt)"
)


class MeasureFormula:
    """A parsed formula, such as `min(threshold(condition=seen), threshold(condition=felt))`.

    `terms` lists its references to measures.
    """

    def __init__(self, text: str) -> None:
        """Parse the formula `text`, and collect its references to measures in `terms`."""
        self.tree = _parse_expression(text)
        self.terms: list[Selection] = []
        self.evaluate_terms(self._record_term)  # also rejects unsupported syntax
        if not self.terms:
            raise InputError("the formula names no measure")

    def evaluate_terms(self, get_term_values: TermLookup) -> FloatArray:
        """Evaluate the formula elementwise, with NaN wherever the result is not finite.

        `get_term_values` returns the values of a measure that the formula refers to.
        """
        with np.errstate(all="ignore"):
            values = _evaluate_node(self.tree, get_term_values)
        return np.where(np.isfinite(values), values, np.nan)

    def _record_term(self, term: Selection) -> FloatArray:
        """Append `term` to `terms`, and return a placeholder value."""
        self.terms.append(term)
        return np.ones(1)


def parse_term(node: ast.expr) -> Selection | None:
    """Return the measure that the expression `node` refers to, or None if it is anything else."""
    match node:
        case ast.Name(measure):
            return Selection(measure=measure)
        case ast.Call(ast.Name(measure), [], keywords) if all(keyword.arg for keyword in keywords):
            where = {str(keyword.arg): _parse_level_names(keyword.value) for keyword in keywords}
            if "group" in where or len(where) < len(keywords):
                raise InputError(f"{ast.unparse(node)}: name each factor once, and select `group` in `where`")
            return Selection(measure=measure, where=where)
    return None


def evaluate_constant(node: ast.expr) -> float | None:
    """Return the value of the expression `node`, or None if it depends on a measure."""
    with np.errstate(all="ignore"):
        value = _evaluate_node(node, lambda term: np.ones(1))
    return None if np.ndim(value) else float(value)


def _parse_expression(text: str) -> ast.expr:
    """Parse `text` as a Python expression, within the size limits."""
    if len(text) > MAX_CHARACTER_COUNT:
        raise InputError(f"a formula has at most {MAX_CHARACTER_COUNT:,} characters; derive it in steps")
    try:
        tree = ast.parse(text.replace("\n", " ").strip(), mode="eval").body
    except SyntaxError as error:
        raise InputError(f"the formula cannot be parsed ({error.msg})") from None
    except RecursionError, MemoryError:
        raise InputError("the formula cannot be parsed (nested too deeply)") from None
    if len(list(ast.walk(tree))) > MAX_NODE_COUNT:
        raise InputError(f"the formula has more than {MAX_NODE_COUNT} syntax nodes; derive it in steps")
    return tree


def _evaluate_node(node: ast.expr, get_term_values: TermLookup) -> Any:
    """Return the value of the expression `node`. Raise `InputError` for unsupported syntax.

    A bare name, or a call with only keywords such as `threshold(condition=felt)`, refers to a measure.
    `get_term_values` returns that measure's values.
    """
    match node:
        case ast.Constant(number) if type(number) in (int, float):
            return np.float64(str(number))  # via text, so that a huge integer becomes infinity
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            left_values = _evaluate_node(left, get_term_values)
            right_values = _evaluate_node(right, get_term_values)
            return OPERATORS[type(operator)](left_values, right_values)
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            return OPERATORS[type(operator)](_evaluate_node(operand, get_term_values))
        case ast.Call(ast.Name(name), [argument], []) if name in UNARY_FUNCTIONS:
            return UNARY_FUNCTIONS[name](_evaluate_node(argument, get_term_values))
        case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in VARIADIC_FUNCTIONS:
            argument_values = [_evaluate_node(argument, get_term_values) for argument in arguments]
            return VARIADIC_FUNCTIONS[name](*argument_values)
    if term := parse_term(node):
        return get_term_values(term)
    raise InputError(f"{ast.unparse(node)} cannot be used: {SYNTAX_HINT}")


def _parse_level_names(node: ast.expr) -> list[str]:
    """Return the level names in `node`, which is a name, a constant or a list of those."""
    match node:
        case ast.List([_, *_] as elements) | ast.Tuple([_, *_] as elements):
            return [name for element in elements for name in _parse_level_names(element)]
        case ast.Name(name) | ast.Constant(str(name)):
            return [name]
        case ast.Constant() | ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant()):
            return [ast.unparse(node)]
    raise InputError(f"{ast.unparse(node)} is not a level; put a name with operators or spaces in quotes")
