"""Which products of factors make up each term, so that no two terms span the same columns."""

import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser.types import Factor, Term


class Part(NamedTuple):
    """A factor's columns. If `reduced`, they leave out the constant that they would span."""

    name: str
    reduced: bool


class Product(NamedTuple):
    """Every product of one column from each part, with the first part's changing fastest."""

    parts: tuple[Part, ...]
    scale: float


def spanning_factors(values: Mapping[str, Any]) -> frozenset[str]:
    """Return the names of the factors whose columns, in full, add up to a constant."""
    return frozenset(
        name
        for name, value in values.items()
        if isinstance(value, FactorValues) and value.__formulaic_metadata__.spans_intercept
    )


@functools.lru_cache(maxsize=64)
def _ask_formulaic(
    terms: tuple[tuple[tuple[str, bool], ...], ...], spanning: frozenset[str]
) -> tuple[tuple[Product, ...], ...]:
    """Lay out terms whose factors are (text, is a number). One row of zeros stands for the data."""
    formula = SimpleFormula(
        Term(Factor(text, eval_method="literal" if literal else "lookup") for text, literal in term)
        for term in terms
    )
    context = {
        text: FactorValues(np.zeros(1), kind="numerical", spans_intercept=text in spanning)
        for text, _ in itertools.chain(*terms)
    }
    spec = ModelSpec(formula, output="numpy", na_action="ignore")
    try:
        matrix = spec.get_model_matrix(pd.DataFrame(index=range(1)), context=context)
    except FormulaicError as error:
        raise ValueError(f"the formula cannot be evaluated: {error}") from None
    return tuple(
        tuple(
            Product(tuple(Part(f.factor.expr, f.reduced) for f in scoped.factors), scoped.scale)
            for scoped in coded.scoped_terms
        )
        for coded in matrix.model_spec.structure
    )


def lay_out(
    terms: Sequence[Any], spanning: frozenset[str], beside: Mapping[Any, Collection[Any]]
) -> dict[Any, tuple[Product, ...]]:
    """Return the products of each term but the intercept.

    A term in `beside` is laid out as if only those others came.
    """

    def among(some: Sequence[Any]) -> dict[Any, tuple[Product, ...]]:
        # Terms themselves make no key: a:b equals b:a.
        key = tuple(
            tuple((f.expr, f.eval_method.value == "literal") for f in term.factors) for term in some
        )
        return dict(zip(some, _ask_formulaic(key, spanning), strict=True))

    layout = among(terms)
    for term, others in beside.items():
        layout[term] = among([t for t in terms if not t.degree or t in others or t == term])[term]
    return {term: products for term, products in layout.items() if term.degree}


def reliances(
    factors: Sequence[frozenset[str]], spanning: frozenset[str], intercept: bool
) -> tuple[tuple[int, int], ...]:
    """Return the pairs (i, j) where term j lacks columns because term i, no margin, spans them.

    A term spans its own product, and each product that leaves out some of its categorical factors.
    The first term to span one gets the columns for it.
    """
    first: dict[frozenset[str], int] = {}
    pairs = set()
    for j, term in enumerate(factors):
        optional = term & spanning
        for size in range(1, len(optional) + 1):
            for left_out in itertools.combinations(optional, size):
                if (product := term.difference(left_out)) or not intercept:
                    i = first.setdefault(product, j)
                    pairs |= set() if factors[i] <= term else {(i, j)}
        first.setdefault(term, j)
    return tuple(sorted(pairs))
