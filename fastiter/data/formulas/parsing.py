"""From a formula's text to its terms, refusing any part that would be ignored."""

import functools
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Token

from ...support.options import listing
from . import quoting
from .steps import names_in

_PARSER = DefaultFormulaParser()


class Sides(NamedTuple):
    """A formula's responses, as formulaic's factors, and its terms in the design's order."""

    responses: tuple[Any, ...]
    terms: tuple[Any, ...]


def _symbol(node: Any) -> str:
    return str(node.operator.symbol) if isinstance(node, ASTNode) else ""


def _operations(node: Any) -> list[Any]:
    """Return the operations, innermost first; a long sum is too deep for recursion."""
    found, waiting = [], [node]
    while waiting:
        if isinstance(node := waiting.pop(), ASTNode):
            found.append(node)
            waiting.extend(node.args)
    return found[::-1]


def _as_python(node: Any) -> str:
    """Write part of a formula as the arithmetic that it looks like."""
    if not isinstance(node, ASTNode):
        return f"`{node}`" if node.kind is Token.Kind.NAME and " " in node.token else str(node)
    parts = [
        f"({_as_python(part)})"
        if _symbol(part) and part.args and part.operator.precedence < node.operator.precedence
        else _as_python(part)
        for part in node.args
    ]
    symbol = {"^": "**", ":": "*"}.get(_symbol(node), _symbol(node))
    if len(parts) < 2:
        return symbol + "".join(parts)
    return (symbol if symbol == "**" else f" {symbol} ").join(parts)


def _is_number(node: Any) -> bool:
    return isinstance(node, Token) and node.kind is Token.Kind.VALUE


def _read_responses(side: Any) -> tuple[Any, ...]:
    operations = _operations(side)
    tokens = [part for node in operations for part in node.args if isinstance(part, Token)]
    if any(_symbol(node) != "+" for node in operations) or any(map(_is_number, [side, *tokens])):
        raise ValueError(
            f"a formula does no arithmetic on its response; write I({_as_python(side)}) ~ ..."
        )
    return tuple(term.factors[0] for term in side.to_terms())


def _check_removal(node: Any, context: dict[str, Any], spare: set[str]) -> None:
    *left, right = node.args
    if _is_number(right):  # the intercept
        return
    there = list(left[0].to_terms(context=context)) if left else []
    for term in right.to_terms(context=context):
        if term not in there and term.degree and str(term) not in spare:
            names = [str(other) for other in there if other.degree]
            meant = f"{names[-1]} - {_as_python(right)}" if names else f"-{_as_python(right)}"
            raise ValueError(
                f"the formula removes {str(term)!r}, which is not among the terms before it "
                f"({listing(names) or 'none'}); to subtract, write I({meant})"
            )


def _is_arithmetic(node: Any, context: dict[str, Any]) -> bool:
    """Return whether a power, product or quotient has no meaning as a set of terms."""
    left, right = (list(part.to_terms(context=context)) for part in node.args)
    if _symbol(node) in ("**", "^"):
        return len(left) < 2 and _symbol(node.args[0]) != "."
    has_number = _symbol(node) != ":" and any(map(_is_number, node.args))
    return has_number or not (left and right) or (len(left) == 1 and left == right)


def _check_terms(side: Any, context: dict[str, Any], spare: set[str]) -> None:
    for node in _operations(side):
        if _symbol(node) == "-":
            _check_removal(node, context, spare)
        elif _symbol(node) in ("**", "^", "*", "/", ":") and _is_arithmetic(node, context):
            raise ValueError(
                f"in a formula {_symbol(node)} combines terms, and does no arithmetic; "
                f"write I({_as_python(node)})"
            )


def _tree(text: str) -> Any:
    tokens = list(_PARSER.get_tokens(quoting.hide(text)))
    for token in tokens:
        if token.kind is Token.Kind.NAME:
            token.token = quoting.as_factor(quoting.reveal(token.token, ""))
        else:
            token.token = quoting.reveal(token.token)
    return _PARSER.get_ast_from_tokens(tokens, context={})


@functools.lru_cache(maxsize=64)
def parse(text: str, intercept: bool, columns: tuple[str, ...], reserved: tuple[str, ...]) -> Sides:
    """Read a formula, in which `.` is every column but the `reserved` and the response's."""
    try:
        tree = _tree(text if intercept else f"{text} + 0")
        if _symbol(tree) != "~" or len(tree.args) != 2 or "|" in map(_symbol, tree.args):
            raise ValueError(f'a formula must have the form "y ~ terms", not {text!r}')
        left, right = tree.args
        responses = _read_responses(left)
        spare = {name for factor in responses for name in names_in(factor, columns)}
        spare |= set(reserved)
        spare = set(map(quoting.as_factor, spare))
        context = {
            "__formulaic_variables_available__": list(map(quoting.as_factor, columns)),
            "__formulaic_variables_used_lhs__": spare,
        }
        has_dot = "." in map(_symbol, _operations(right))
        _check_terms(right, context, spare if has_dot else set())
        terms = _PARSER.get_terms_from_ast(right, context=context).root
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"the formula cannot be read: {quoting.reveal(str(error))}") from None
    return Sides(responses, tuple(SimpleFormula(terms)))
