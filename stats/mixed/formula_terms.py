"""The right side of an R formula as fixed and random terms. Variables are named by aliases: v0_, v1_, ..."""

import ast
import re
from itertools import product
from typing import NamedTuple

from sim.core.errors import InputError

MAX_COEFFICIENTS = 100
MAX_POWER = 9
ALIAS_PATTERN = r"v\d+_"

FormulaTerm = tuple[str, ...]
"""The variables of a main effect or an interaction."""


class TermList(NamedTuple):
    """Terms in R's order: main effects, then interactions of two variables, and so on."""

    terms: list[FormulaTerm]
    intercept: bool

    def split_terms(self) -> list[TermList]:
        """Return the intercept and each term as separate lists: `||` in lme4 makes them uncorrelated."""
        intercept = [TermList([], True)] if self.intercept else []
        return intercept + [TermList([term], False) for term in self.terms]


def parse_terms(text: str) -> tuple[TermList, list[tuple[TermList, FormulaTerm]]]:
    """Return the fixed effects of `text`, and each random term's effects with its grouping.

    Raise SyntaxError if `text` is malformed, and InputError if it is well formed but breaks a rule. `text` is
    the right side of an R formula, without whitespace, and with aliases (v0_, v1_, ...) for variables.
    """
    # Python's grammar has R's precedence once a:b is written a**b, (a + b)^2 is (a + b)[2], and || is &.
    has_valid_tokens = re.fullmatch(rf"(?:{ALIAS_PATTERN}(?!\w)|\d+(?!\w)|[-+*/:^()|])*", text)
    if not has_valid_tokens or re.search(r"\*\*|\^\d+\^", text):
        raise SyntaxError(text)
    source = re.sub(r"\^(\d+)", r"[\1]", text).replace(":", "**").replace("||", "&")
    root = ast.parse(source, mode="eval").body
    if _is_random_term(root) and root.col_offset == 0:
        raise InputError("a random term needs parentheses, as in (1 | subject)")
    fixed_node, random_nodes = _split_random_terms(root)
    random_terms = []
    for node in random_nodes:
        effects = _build_term_list(node.left)
        independent_blocks = effects.split_terms() if isinstance(node.op, ast.BitAnd) else [effects]
        for grouping in _build_groupings(node.right):
            random_terms += [(block, grouping) for block in independent_blocks]
    fixed_terms = _build_term_list(fixed_node) if fixed_node else TermList([], intercept=True)
    return fixed_terms, random_terms


def _is_random_term(node: ast.expr) -> bool:
    """Return whether `node` is `effects | grouping` or `effects || grouping`."""
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | ast.BitAnd)


def _split_random_terms(node: ast.expr) -> tuple[ast.expr | None, list[ast.BinOp]]:
    """Split `node` into its fixed part (None if it has none) and the random terms that are added to it."""
    match node:
        case ast.BinOp() if _is_random_term(node):
            return None, [node]
        case ast.UnaryOp(ast.UAdd(), operand):
            return _split_random_terms(operand)
        case ast.BinOp(left, ast.Add(), right):
            left_fixed, left_random = _split_random_terms(left)
            right_fixed, right_random = _split_random_terms(right)
            if left_fixed and right_fixed:
                return ast.BinOp(left_fixed, ast.Add(), right_fixed), left_random + right_random
            return left_fixed or right_fixed, left_random + right_random
        case ast.BinOp(left, ast.Sub(), right):
            left_fixed, left_random = _split_random_terms(left)
            if left_fixed is None:  # lme4 drops the minus sign here
                raise InputError(
                    "a term cannot be subtracted from a random term; write the fixed terms first"
                )
            return ast.BinOp(left_fixed, ast.Sub(), right), left_random
    return node, []


def _build_term_list(node: ast.expr) -> TermList:
    """Expand `node` to its intercept and terms, in R's order."""
    aliases = re.findall(ALIAS_PATTERN, ast.unparse(node))
    terms = [tuple(sorted(term, key=aliases.index)) for term in _expand_terms(node)]
    intercept = _resolve_intercept(node, intercept=True, is_subtracted=False)
    if not (terms or intercept):
        raise InputError("the fixed part, and each random term, needs an intercept or a term")
    return TermList(sorted(terms, key=len), intercept)


def _build_groupings(node: ast.expr) -> list[FormulaTerm]:
    """Expand the right side of a random term: id/block gives id and id:block."""
    if any(isinstance(part, ast.Constant | ast.Sub) for part in ast.walk(node)):
        raise InputError("a grouping after | is made of columns, as in id, id:block or id/block")
    return _build_term_list(node).terms


def _resolve_intercept(node: ast.expr, intercept: bool, is_subtracted: bool) -> bool:
    """Return `intercept` after applying `node`. The last 0 or 1 decides, and each subtraction inverts it.

    `node` is part of an R formula, in which 1 adds the intercept and 0 removes it. `intercept` is whether the
    model has one before `node`, and `is_subtracted` whether an odd number of minus signs applies to `node`.
    """
    match node:
        case ast.Constant(value):
            return (value == 1) != is_subtracted
        case ast.UnaryOp(operator, operand):
            return _resolve_intercept(operand, intercept, is_subtracted != isinstance(operator, ast.USub))
        case ast.Subscript(base):
            return _resolve_intercept(base, intercept, is_subtracted)
        case ast.BinOp(left, operator, right):
            intercept = _resolve_intercept(left, intercept, is_subtracted)
            return _resolve_intercept(right, intercept, is_subtracted != isinstance(operator, ast.Sub))
    return intercept


def _expand_terms(node: ast.expr) -> list[frozenset[str]]:
    """Return the distinct terms of `node`, without the intercept.

    `node` is part of an R formula in Python's syntax: R's a:b is a**b, and (a + b)^2 is (a + b)[2]. A term is
    the set of the variables that interact in it.
    """
    match node:
        case ast.Name(alias):
            terms = [frozenset([alias])]
        case ast.Constant(0 | 1) | ast.UnaryOp(ast.USub(), ast.Constant(0 | 1)):
            terms = []
        case ast.UnaryOp(ast.UAdd(), operand):
            terms = _expand_terms(operand)
        case ast.Subscript(base, ast.Constant(int(power))) if 1 < power <= MAX_POWER:
            terms = base_terms = _expand_operand(base)
            for _ in range(power - 1):
                terms = _deduplicate_terms(_cross_terms(base_terms, terms))
        case ast.BinOp(left, ast.Add(), right):
            terms = _expand_terms(left) + _expand_terms(right)
        case ast.BinOp(left, ast.Sub(), right):
            removed_terms = _expand_terms(right)
            terms = [term for term in _expand_terms(left) if term not in removed_terms]
        case ast.BinOp(left, ast.Pow() | ast.Mult() as operator, right):
            left_terms = _expand_operand(left)
            right_terms = _expand_operand(right)
            interactions = _cross_terms(left_terms, right_terms)
            terms = interactions if isinstance(operator, ast.Pow) else left_terms + right_terms + interactions
        case ast.BinOp(left, ast.Div(), right):
            left_terms = _expand_operand(left)
            terms = left_terms + [term.union(*left_terms) for term in _expand_operand(right)]
        case _ if _is_random_term(node):
            raise InputError("a random term such as (1 | subject) can only be added to the others, with +")
        case _:
            raise SyntaxError(ast.unparse(node))
    return _deduplicate_terms(terms)


def _cross_terms(left_terms: list[frozenset[str]], right_terms: list[frozenset[str]]) -> list[frozenset[str]]:
    """Return the interaction of each of `left_terms` with each of `right_terms`."""
    return [left | right for left, right in product(left_terms, right_terms)]


def _expand_operand(node: ast.expr) -> list[frozenset[str]]:
    """Return the terms of an operand of :, *, / or ^, which must have at least one."""
    if not (terms := _expand_terms(node)):
        raise InputError(
            "each operand of :, *, / and ^ needs a variable; 0 and 1 are only added or subtracted"
        )
    return terms


def _deduplicate_terms(terms: list[frozenset[str]]) -> list[frozenset[str]]:
    """Return the distinct `terms` in order, and raise if they exceed MAX_COEFFICIENTS."""
    distinct_terms = list(dict.fromkeys(terms))
    if len(distinct_terms) > MAX_COEFFICIENTS:
        raise InputError(f"the formula is over the limit of {MAX_COEFFICIENTS} coefficients")
    return distinct_terms
