"""Reading a formula and its frame for a fit."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...kernels.arrays import Bools, Floats
from ...support.tables import free_name
from ..frames import table_labels
from ..labels import two_classes
from ..numbers import as_floats
from ..predictors import Predictor, from_series
from . import coding, text
from .columns import categorised, is_text, read_columns
from .companions import examine
from .encoding import Encoding, evaluate
from .evaluation import Evaluation, Expression, is_shift, positions, take, unwrapped
from .layout import lay_out, reliances, spanning_factors
from .parsing import parse
from .powers import lower_powers
from .scope import Scope
from .steps import Step, cut

_NO_SHIFT = re.compile(r"[(=\s]0\)$")


def _of_the_same_row(step: Step, expression: Expression) -> Iterator[str]:
    """Yield the columns that a step reads in its own row, and not only in another."""
    if is_shift(step):
        is_moved = step.action in ("lag", "shift") and not _NO_SHIFT.search(step.text)
    else:  # a function of the caller's that acts as a shift
        is_moved = step in expression.ordered and step.source.startswith("_call(_object0,")
    if not step.source:
        yield step.text
    elif not is_moved:
        for part in step.parts:
            yield from _of_the_same_row(part, expression)


def _refuse_the_response(responses: Sequence[Expression], others: Sequence[Expression]) -> None:
    """Refuse terms that hold a whole response. I(after - before) ~ before holds only part."""
    given = {name for other in others for name in _of_the_same_row(other.last, other)}
    steps = {other.last.text for other in others}
    for response in responses:
        own = set(_of_the_same_row(response.last, response))
        if (own and own <= given) or response.last.text in steps:
            raise ValueError(
                f"the response {response.name!r} is also among the predictors; "
                "leave it out, or use its lag"
            )


def _check_text(columns: dict[str, Any], expressions: Sequence[Expression]) -> None:
    """Refuse numbers held as text, and turn text that nothing computes with into categories."""
    texts = [name for name, values in columns.items() if is_text(values)]
    if not texts:
        return
    computed = {name for e in expressions if e.last.source for name in e.last.columns}
    undeclared = {name for e in expressions for name in text.taken_as_they_are(e.last)}
    for name in texts:
        if name not in computed:  # every later pass is quicker on the codes
            columns[name] = categorised(columns[name])
        if name in undeclared:
            text.refuse_numbers(columns[name], name)


def _response_matrix(
    values: Mapping[Expression, Any], formula: str, generalized: bool
) -> tuple[Floats, tuple[Any, Any] | None]:
    """Return the responses, and the two labels of one that has them."""
    if any(map(coding.is_categorical, values.values())):
        if not generalized or len(values) > 1:
            advice = "" if len(values) > 1 else '; for two of them, use family="binomial"'
            raise TypeError(f"the response in {formula!r} holds categories, not numbers{advice}")
        ((response, value),) = values.items()
        y, classes = two_classes(unwrapped(value), f"the response {response.name}")
        return y[:, None], classes
    parts = [as_floats(unwrapped(value), f"the response {e.name}") for e, value in values.items()]
    return np.column_stack(parts), None


def _split_offsets(
    terms: Sequence[Any], expressions: Mapping[str, Expression], generalized: bool
) -> tuple[list[Any], tuple[Expression, ...]]:
    """Return the terms that have coefficients, and the offsets."""
    offsets = {name: e for name, e in expressions.items() if e.last.action == "offset"}
    if offsets and not generalized:
        raise ValueError(
            f"{next(iter(offsets))} is for glm and average; here, subtract it from the response, "
            "as in I(y - z) ~ x"
        )
    for term in terms if offsets else ():
        if len(term.factors) > 1 and any(factor.expr in offsets for factor in term.factors):
            raise ValueError(f"an offset has no coefficient, so it cannot be part of {str(term)!r}")
    return [term for term in terms if term.factors[0].expr not in offsets], tuple(offsets.values())


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Mark repeated names, which two terms that are each coded in full can give."""
    found: dict[str, None] = {}
    for name in names:
        found[free_name(name, found)] = None
    return tuple(found)


def _predictors(
    columns: Mapping[str, Any], expressions: Collection[Expression], used: Bools
) -> dict[str, Predictor]:
    """Describe, in the rows used, each column that the terms read."""
    labels = {part.text for e in expressions if e.is_label for part in e.last.parts}
    names, rows = dict.fromkeys(n for e in expressions for n in e.last.columns), positions(used)
    own = {name: take(columns[name], rows) for name in names}
    own |= {name: categorised(own[name]) for name in labels & own.keys() if is_text(own[name])}
    return {name: from_series(values, name in labels) for name, values in own.items()}


class Encoded(NamedTuple):
    """A frame as a formula's columns."""

    X: Floats
    y: Floats
    offset: Floats | None  # (1, T)
    encoding: Encoding
    used: Bools


def encode(
    formula: str,
    table: Any,
    intercept: bool,
    drop: bool,
    wanted: Bools,
    reserved: tuple[str, ...],
    beside: Mapping[str, Collection[str]],
    generalized: bool,
) -> Encoded:
    """Encode the complete rows among those `wanted`.

    `reserved` names the columns of weights and labels. A term in `beside` is coded as if the
    formula had only that term and those listed for it. A `generalized` model may have offsets, and
    labels for its response.
    """
    available = tuple(map(str, table_labels(table)))
    sides = parse(formula, intercept, available, reserved)
    scope = Scope(set(available), wanted.size)
    factors = [f for term in sides.terms for f in term.factors if f.eval_method.value != "literal"]
    responses = [Expression(f.expr, cut(f, scope)) for f in sides.responses]
    others = {f.expr: Expression(f.expr, cut(f, scope)) for f in dict.fromkeys(factors)}
    model, offsets = _split_offsets(sides.terms, others, generalized)
    sides = sides._replace(terms=tuple(model))
    expressions = [*responses, *others.values()]
    names = dict.fromkeys(name for e in expressions for name in e.last.columns)
    columns = read_columns(table, names, scope.borrowed)
    if (count := len(columns[responses[0].last.columns[0]])) != wanted.size:
        raise ValueError(f"the data's columns differ in length: {wanted.size:,} and {count:,}")
    _check_text(columns, expressions)

    evaluations = [Evaluation(expression, columns, learning=True) for expression in expressions]
    for evaluation in evaluations:
        examine(evaluation, wanted)
    _refuse_the_response(responses, [e for e in others.values() if e not in offsets])
    values, used = evaluate(
        evaluations, wanted, drop, '; pass missing="drop" to leave such rows out'
    )
    if not used.any():
        raise ValueError(f"the data have no rows{' without missing values' if drop else ''}")
    y, classes = _response_matrix({own: values[own] for own in responses}, formula, generalized)

    by_name = {name: values[expression] for name, expression in others.items()}
    recoded = {
        term: [other for other in sides.terms if str(other) in beside[str(term)]]
        for term in sides.terms
        if beside and str(term) in beside
    }
    spanning = spanning_factors(by_name)
    layout = lay_out(sides.terms, spanning, recoded)
    X, design = coding.learn(tuple(itertools.chain(*layout.values())), by_name, len(y))
    intercept = len(layout) < len(sides.terms)
    named = {
        term: [name for product in products for name in design.column_names(product)]
        for term, products in layout.items()
    }
    widths = {term: len(own) for term, own in named.items() if own}
    if not widths:
        raise ValueError(f"the formula {formula!r} has no predictors")
    term_factors = tuple(frozenset(factor.expr for factor in term.factors) for term in widths)
    terms = tuple(map(str, widths))
    relying = reliances(term_factors, spanning, intercept)
    encoding = Encoding(
        formula=formula,
        design=design,
        responses=tuple(responses),
        expressions=tuple(others.values()),
        dtypes={name: columns[name].dtype for e in others.values() for name in e.last.columns},
        predictors=_predictors(columns, others.values(), used),
        rows=len(y),
        intercept=intercept,
        names=_distinct(itertools.chain(*named.values())),
        terms=terms,
        factors=term_factors,
        starts=(0, *np.cumsum(list(widths.values())).tolist()),
        powers=lower_powers(term_factors, others, scope),
        reliances=tuple((i, j) for i, j in relying if terms[j] not in beside),
        beside=beside,
        offsets=offsets,
        classes=classes,
    )
    offset = np.sum([values[own] for own in offsets], axis=0)[None] if offsets else None
    return Encoded(X, y, offset, encoding, used)
