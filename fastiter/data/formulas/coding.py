"""From the factors' values to the design's columns, through formulaic's contrasts."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser.types import Factor, Term

from ...kernels.arrays import Floats
from ..numbers import as_floats
from .columns import as_categories, is_text, read_column
from .evaluation import Expression, has_rows, unwrapped


def is_categorical(value: Any) -> bool:
    """Return whether a value from `prepared` is coded as categories."""
    return (
        isinstance(value, FactorValues) and value.__formulaic_metadata__.kind.value == "categorical"
    )


def prepared(expression: Expression, value: Any, count: int) -> Any:
    """Return a factor's value as floats, or as a series that is marked as categorical."""
    name, inner = expression.name, unwrapped(value)
    if not has_rows(inner, count):
        raise ValueError(f"the term {name} must have one value for each row")
    if isinstance(inner, dict) or np.ndim(inner) > 1:
        return value
    if getattr(inner, "dtype", None) == np.float64 and not is_categorical(value):
        return np.asarray(inner)
    series = read_column(inner, name)
    if is_categorical(value):
        return FactorValues(series, value.__formulaic_metadata__)
    if series.dtype.kind in "Mm":
        example = f"({name} - {name}.min())" if series.dtype.kind == "M" else name
        raise TypeError(
            f"column {name!r} holds {series.dtype} values, not numbers; "
            f"write C({name}) for categories, or a number such as I({example}.dt.days)"
        )
    if is_text(series) or isinstance(series.dtype, pd.CategoricalDtype):
        return FactorValues(series, kind="categorical", spans_intercept=True)
    return as_floats(series, f"column {name!r}")


def _with_categories(value: Any, series: Any) -> Any:
    return FactorValues(series, value.__formulaic_metadata__)


def _matrix(spec: Any, values: Mapping[str, Any], count: int) -> Any:
    try:
        with np.errstate(all="ignore"):
            return spec.get_model_matrix(pd.DataFrame(index=range(count)), context=values)
    except FormulaicError as error:
        raise ValueError(f"the formula cannot be evaluated: {error}") from None


def _new_spec(terms: Sequence[Any]) -> Any:
    """Return a spec that looks each factor's value up by its name."""
    looked_up = [
        Term(f if f.eval_method.value == "literal" else Factor(f.expr) for f in term.factors)
        for term in terms
    ]
    return ModelSpec(SimpleFormula(looked_up), output="numpy", na_action="ignore")


def learn(
    terms: Sequence[Any],
    values: Mapping[str, Any],
    count: int,
    beside: Mapping[Any, Collection[Any]],
) -> tuple[Floats, Any]:
    """Return the matrix and its spec. A term in `beside` is coded as if only those others came."""
    values = {
        name: _with_categories(value, _used_categories(value.__wrapped__))
        if is_categorical(value)
        else value
        for name, value in values.items()
    }
    matrix = _matrix(_new_spec(terms), values, count)
    if beside:
        structure = list(matrix.model_spec.structure)
        for term, others in beside.items():
            own = [t for t in terms if not t.degree or t in others or t == term]
            coded = _matrix(_new_spec(own), values, count).model_spec.structure
            structure[terms.index(term)] = coded[own.index(term)]
        matrix = _matrix(matrix.model_spec.update(structure=structure), values, count)
    return np.asarray(matrix, dtype=np.float64), matrix.model_spec


def _used_categories(series: Any) -> Any:
    series = series.astype("category")
    is_used = np.bincount(series.cat.codes, minlength=len(series.cat.categories)) > 0
    return series if is_used.all() else series.cat.remove_unused_categories()


def repeat(spec: Any, values: Mapping[Expression, Any], count: int) -> Floats:
    """Code new rows as the training rows were."""
    named = {}
    for expression, value in values.items():
        kind, state = spec.encoder_state.get(expression.name, (None, {}))
        if kind and (kind.value == "categorical") != is_categorical(value):
            raise TypeError(f"{expression.subject} must be {kind.value}, as it was in the fit")
        if "categories" in state:  # formulaic would only warn, and take a new one for the baseline
            known = pd.CategoricalDtype(state["categories"])
            series = as_categories(value.__wrapped__, known, expression.subject)
            value = _with_categories(value, series)
        named[expression.name] = value
    return np.asarray(_matrix(spec, named, count), dtype=np.float64)


def reliances(
    factors: Sequence[frozenset[str]], values: Mapping[str, Any], intercept: bool
) -> tuple[tuple[int, int], ...]:
    """Return the pairs (i, j) where term j lacks columns because term i, no margin, spans them.

    A term spans its own product, and each product that leaves out some of its categorical factors.
    The first term to span one gets the columns for it.
    """
    spanning = {
        name
        for name, value in values.items()
        if isinstance(value, FactorValues) and value.__formulaic_metadata__.spans_intercept
    }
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
