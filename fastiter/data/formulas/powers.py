"""Which terms are powers of others."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .evaluation import Expression
from .scope import Scope
from .steps import name_of, syntax_of


def _constant(node: ast.expr, scope: Scope) -> Any:
    """Return the number that a node stands for, or None."""
    match node:
        case ast.Constant(value):
            return value if isinstance(value, int | float) else None
        case ast.UnaryOp(ast.USub(), operand):
            return (value := _constant(operand, scope)) and -value
        case ast.Name() if not scope.is_column(name := name_of(node) or ""):
            value = scope.find(name, is_called=False)
            return value if isinstance(value, int | float | np.number) else None
        case ast.Call(ast.Attribute(_, "mean" | "median" | "std" | "min" | "max")):
            return np.nan
    return None


def _as_power(node: ast.expr, scope: Scope) -> tuple[str, int]:
    """Return a base and a whole exponent, looking through changes of origin and unit."""
    match node:
        case ast.Call(ast.Name("I" | "center" | "scale" | "standardize"), [inner, *_]):
            return _as_power(inner, scope)
        case ast.Call(ast.Name("square") | ast.Attribute(_, "square"), [inner]):
            base, power = _as_power(inner, scope)
            return base, 2 * power
        case (
            ast.BinOp(inner, ast.Pow(), exponent)
            | ast.Call(
                ast.Name("pow" | "power") | ast.Attribute(_, "pow" | "power"), [inner, exponent]
            )
            | ast.Call(ast.Attribute(inner, "pow"), [exponent])
        ) if (times := _constant(exponent, scope)) and times >= 1 and times % 1 == 0:
            base, power = _as_power(inner, scope)
            return base, int(times) * power
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
            if _constant(right, scope) is not None:
                return _as_power(left, scope)
            if _constant(left, scope) is not None and not isinstance(operator, ast.Div):
                return _as_power(right, scope)
            (base, power), (other, more) = _as_power(left, scope), _as_power(right, scope)
            if base == other and isinstance(operator, ast.Mult):
                return base, power + more
    return name_of(node) or ast.unparse(node), 1


def lower_powers(
    factors: Sequence[frozenset[str]], expressions: Mapping[str, Expression], scope: Scope
) -> tuple[tuple[int, int], ...]:
    """Return the pairs (i, j) where term j holds a power, and term i divides it."""
    powers = {
        name: _as_power(syntax_of(name), scope)
        if expression.last.source
        else (expression.last.text, 1)
        for name, expression in expressions.items()
    }
    if all(power == 1 for _, power in powers.values()):
        return ()
    products = [
        sum((Counter(dict([powers[f]])) for f in term if f in powers), Counter[str]())
        for term in factors
    ]
    return tuple(
        (i, j)
        for j, whole in enumerate(products)
        if max(whole.values()) > 1
        for i, part in enumerate(products)
        if part < whole
    )
