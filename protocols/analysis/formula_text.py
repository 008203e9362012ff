"""Write a derived measure's formula for a reader, from its syntax tree."""

import ast
from enum import IntEnum

from sim.core.formatting import format_constant, join_with_and
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.measure_formula import MeasureFormula, evaluate_constant, parse_term
from sim.protocols.analysis.phrases import build_level_phrase, format_level_name, is_numeric_level
from sim.protocols.analysis.selection import Selection

SUPERSCRIPTS = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
OPERATOR_CHARACTERS = frozenset("+-−*×/^|,()")
SELF_EXPLANATORY_FACTORS = ("condition", "shown", "modality")  # their levels need no factor's name


class _Precedence(IntEnum):
    """How tightly an expression binds. An operand that binds less than its operator needs parentheses."""

    SUM = 1
    PRODUCT = 2
    PHRASE = 3  # a measure in several words, or a power
    ATOM = 4


def format_formula(context: AnalysisContext, formula: MeasureFormula) -> str:
    """Format `formula` as in "ln(threshold for seen / threshold for both)"."""
    return _format_operand(context, formula.tree)


def format_log_quotient(context: AnalysisContext, measure: str) -> tuple[str, str] | None:
    """Format a and b if `measure` is derived as log(a / b) or as log(a) - log(b), or else return None."""
    formula, _ = context.derivations[measure]
    match formula.tree:
        case ast.Call(ast.Name("log"), [ast.BinOp(numerator, ast.Div(), denominator)]) | ast.BinOp(
            ast.Call(ast.Name("log"), [numerator]), ast.Sub(), ast.Call(ast.Name("log"), [denominator])
        ):
            numerator_text, denominator_text = (
                _format_quotient_operand(context, node) for node in (numerator, denominator)
            )
            return numerator_text, denominator_text
    return None


def _format_quotient_operand(context: AnalysisContext, node: ast.expr) -> str:
    """Format `node` as a noun phrase of a sentence."""
    text = _format_operand(context, node)
    if parse_term(node):
        return f"the {text}"
    return f"({text})" if isinstance(node, ast.BinOp) else text


def _format_operand(
    context: AnalysisContext, operand: ast.expr, min_precedence: _Precedence = _Precedence.SUM
) -> str:
    """Format `operand`, in parentheses if it binds less tightly than `min_precedence`."""
    text, precedence = _format_node(context, operand)
    return text if precedence >= min_precedence else f"({text})"


def _format_power(context: AnalysisContext, base: ast.expr, exponent: ast.expr) -> tuple[str, _Precedence]:
    """Format a power as a root or with a superscript if possible, and return its precedence."""
    base_text = _format_operand(context, base, _Precedence.ATOM)
    value = evaluate_constant(exponent)
    if value == 0.5:
        return f"√{base_text}", _Precedence.PHRASE
    if value == -0.5:
        return f"1 / √{base_text}", _Precedence.PRODUCT
    if value is not None and value.is_integer() and abs(value) < 100:
        return base_text + format_constant(value).translate(SUPERSCRIPTS), _Precedence.PHRASE
    return f"{base_text}^{_format_operand(context, exponent, _Precedence.ATOM)}", _Precedence.PHRASE


def _format_node(context: AnalysisContext, node: ast.expr) -> tuple[str, _Precedence]:
    """Return the text and the precedence of `node`."""
    if term := parse_term(node):
        text = format_term(context, term)
        return text, _Precedence.PHRASE if " " in text else _Precedence.ATOM
    match node:
        case ast.UnaryOp(ast.UAdd(), operand):
            return _format_node(context, operand)
        case ast.UnaryOp(_, operand):
            return f"−{_format_operand(context, operand, _Precedence.PHRASE)}", _Precedence.SUM
        case ast.BinOp(left, ast.Pow(), right):
            return _format_power(context, left, right)
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            symbol = "+" if isinstance(operator, ast.Add) else "−"
            right_text = _format_operand(context, right, _Precedence.PRODUCT)
            return f"{_format_operand(context, left)} {symbol} {right_text}", _Precedence.SUM
        case ast.BinOp(left, operator, right):
            symbol = "×" if isinstance(operator, ast.Mult) else "/"
            left_text = _format_operand(context, left, _Precedence.PRODUCT)
            return (
                f"{left_text} {symbol} {_format_operand(context, right, _Precedence.PHRASE)}",
                _Precedence.PRODUCT,
            )
        case ast.Call(ast.Name("sqrt"), [argument]):
            return _format_power(context, argument, ast.Constant(0.5))
        case ast.Call(ast.Name("abs"), [argument]):
            return f"|{_format_operand(context, argument)}|", _Precedence.ATOM
        case ast.Call(ast.Name(function), arguments):
            argument_text = ", ".join(_format_operand(context, argument) for argument in arguments)
            return f"{'ln' if function == 'log' else function}({argument_text})", _Precedence.ATOM
    return format_constant(float(ast.unparse(node))), _Precedence.ATOM


def format_term(context: AnalysisContext, term: Selection) -> str:
    """Format a measure that a formula names, as in "threshold for heard"."""
    text = _quote_operators(context.format_measure(term.measure))
    for factor, levels in term.where.items():
        if factor in SELF_EXPLANATORY_FACTORS and not any(map(is_numeric_level, levels)):
            level_texts = [_quote_operators(format_level_name(context.labels, level)) for level in levels]
            text += f" for {join_with_and(level_texts)}"
        else:
            text += f" {build_level_phrase(context.labels, factor, levels)}"
    is_mean = any(len(levels) > 1 for levels in term.where.values())
    return f"mean {text}" if is_mean else text


def _quote_operators(text: str) -> str:
    """Put `text` in quotation marks if a character of it could be read as part of the formula."""
    return f"“{text}”" if OPERATOR_CHARACTERS.intersection(text) else text
