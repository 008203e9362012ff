"""Infer the unit of a derived measure from its formula, and whether it is a logarithm."""

import ast
import math
from collections.abc import Callable
from typing import NamedTuple

from sim.protocols.analysis.measure_formula import MeasureFormula, evaluate_constant, parse_term
from sim.protocols.analysis.selection import Selection

# A constant factor outside this range may convert the unit, as in `1000 * rt_s`.
UNIT_PRESERVING_FACTOR_RANGE = (0.1, 10.0)


class _Dimension(NamedTuple):
    """A power of one unit. `exponent` is 0 for a pure number, and NaN if the dimension is unknown."""

    unit: str
    exponent: float


_PURE_NUMBER = _Dimension("", 0)
_UNKNOWN = _Dimension("", math.nan)


def infer_unit(formula: MeasureFormula, get_term_unit: Callable[[Selection], str]) -> str:
    """Return the unit of `formula`, or "" if it has none or it is unknown.

    `get_term_unit` returns the unit of a measure that the formula names, or "".
    """

    def infer_dimension(node: ast.expr) -> _Dimension:
        """Return the dimension of `node`, in which a constant has whichever dimension a sum requires."""
        if term := parse_term(node):
            unit = get_term_unit(term)
            return _Dimension(unit, 1) if unit else _UNKNOWN
        if (constant := evaluate_constant(node)) is not None:
            low, high = UNIT_PRESERVING_FACTOR_RANGE
            return _PURE_NUMBER if low < abs(constant) < high else _UNKNOWN
        match node:
            case ast.UnaryOp(_, operand) | ast.Call(ast.Name("abs"), [operand]):
                return infer_dimension(operand)
            case ast.Call(ast.Name("sqrt"), [operand]):
                return _raise_dimension(infer_dimension(operand), 0.5)
            case ast.Call(ast.Name("log" | "exp")):
                return _UNKNOWN  # exp(log(x)) has the unit of x
            case ast.BinOp(left, ast.Pow(), right):
                exponent = evaluate_constant(right)
                return _UNKNOWN if exponent is None else _raise_dimension(infer_dimension(left), exponent)
            case ast.BinOp(left, ast.Mult(), right):
                return _multiply_dimensions(infer_dimension(left), infer_dimension(right))
            case ast.BinOp(left, ast.Div(), right):
                return _multiply_dimensions(
                    infer_dimension(left), _raise_dimension(infer_dimension(right), -1)
                )
        dimensions = {
            infer_dimension(operand) for operand in _list_operands(node) if evaluate_constant(operand) is None
        }
        return dimensions.pop() if len(dimensions) == 1 else _UNKNOWN

    unit, exponent = infer_dimension(formula.tree)
    if exponent == 2 and unit.isalpha():
        return f"{unit}²"
    return unit if exponent == 1 else ""


def is_logarithm(formula: MeasureFormula, is_term_logarithm: Callable[[Selection], bool]) -> bool:
    """Return whether `formula` is a natural logarithm, or a sum, difference, mean or extreme of them.

    `is_term_logarithm` answers the same for a measure that the formula names.
    """

    def is_node_logarithm(node: ast.expr) -> bool:
        """Return whether the subexpression `node` is one."""
        if term := parse_term(node):
            return is_term_logarithm(term)
        match node:
            case ast.Call(ast.Name("log")):
                return True
            case ast.UnaryOp(_, operand):
                return is_node_logarithm(operand)
            case ast.BinOp(left, ast.Div(), ast.Constant(divisor)):  # a mean, written as (a + b) / 2
                return divisor == _count_summands(left) and is_node_logarithm(left)
        operands = _list_operands(node)
        return bool(operands) and all(map(is_node_logarithm, operands))

    return is_node_logarithm(formula.tree)


def _list_operands(node: ast.expr) -> list[ast.expr]:
    """Return the operands of a sum, difference, mean, minimum or maximum, or [] for any other `node`."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return [left, right]
        case ast.Call(ast.Name("min" | "max" | "mean"), arguments):
            return arguments
    return []


def _count_summands(node: ast.expr) -> int:
    """Return the number of operands that `node` adds up, which is 1 unless it is a sum."""
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _count_summands(left) + _count_summands(right)
    return 1


def _raise_dimension(dimension: _Dimension, exponent: float) -> _Dimension:
    """Return `dimension` to the power `exponent`."""
    return _Dimension(dimension.unit, dimension.exponent * exponent)


def _multiply_dimensions(left: _Dimension, right: _Dimension) -> _Dimension:
    """Return the dimension of a product, which is unknown if it has two different units."""
    if left.unit and right.unit and left.unit != right.unit:
        return _UNKNOWN
    exponent = left.exponent + right.exponent
    return _Dimension(left.unit or right.unit, exponent) if exponent else _PURE_NUMBER
