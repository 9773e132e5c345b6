"""Formulas, through formulaic, without its silent dropping of rows and categories."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.arrays import Bools, Floats
from ..support.extras import require
from ..support.options import listing
from .numbers import as_floats, check_aligned, is_table, library, pandas_indexes, table_labels


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a formula turns a frame into columns, with the state that it learnt in training."""

    spec: Any
    response: str
    variables: tuple[str, ...]
    intercept: bool
    names: tuple[str, ...]
    terms: tuple[str, ...]
    factors: tuple[frozenset[str], ...]
    starts: tuple[int, ...]

    @property
    def state(self) -> str:
        """The response, categories and transforms' parameters, for comparing two encodings."""
        states = self.spec.encoder_state, self.spec.transform_state
        return repr([self.response, *(sorted(state.items()) for state in states)])

    @property
    def leading_factor(self) -> int | None:
        """The term whose columns stand in for a missing intercept, if other factors rely on it."""
        kinds = {name: kind.value for name, (kind, _) in self.spec.encoder_state.items()}
        pure = [
            i
            for i, factors in enumerate(self.factors)
            if all(kinds.get(f) == "categorical" for f in factors)
        ]
        return pure[0] if len(pure) > 1 and not self.intercept else None

    def apply(self, table: Any) -> Floats:
        """Encode new rows."""
        frame = _plain_frame(table, self.variables)
        _refuse_missing(frame, "")
        for name, (kind, _) in self.spec.encoder_state.items():
            if name in frame and kind.value == "numerical":
                frame[name] = as_floats(frame[name], f"column {name!r}")
            elif name in frame:
                frame[name] = frame[name].astype("category")
        _drop_unused_categories(frame)
        return _slopes(_evaluate(self.spec, frame), self.intercept)


def _plain_column(values: Any, name: str, is_group: bool) -> Any:
    """Return a column as one of the two kinds that formulaic codes: numbers or a categorical."""
    pandas = require("pandas", "a formula")
    if library(values) == "polars":
        if type(values.dtype).__name__ == "Enum":
            return pandas.Categorical(values.to_list(), values.dtype.categories.to_list())
        values = values.to_numpy()
    elif library(values) == "pyarrow":
        values = values.to_pandas()
    series = pandas.Series(values)
    if isinstance(series.dtype, pandas.CategoricalDtype):
        return series.array
    kind = pandas.api.types.infer_dtype(series)
    if kind in ("string", "bytes", "categorical") or "dictionary" in str(series.dtype):
        return pandas.Categorical(series.astype(object))
    if is_group and series.dtype.kind in "iu" and not series.hasnans:
        return series.to_numpy(np.int64)  # so that C(cyl) names its levels 4, 6, 8
    return as_floats(series, f"column {name!r}")


def _plain_frame(table: Any, variables: Collection[str], groups: Collection[str] = ()) -> Any:
    """Return some columns. Whole numbers become floats, which cannot overflow, unless `groups`."""
    labels = {str(label): label for label in table_labels(table)}
    if absent := [name for name in variables if name not in labels]:
        raise ValueError(f"the formula uses the column {listing(absent)}, which the data lack")
    columns = {name: table[labels[name]] for name in variables}
    check_aligned(pandas_indexes(columns, "data"))
    for name, values in columns.items():
        if is_table(values):
            raise ValueError(f"the data have more than one column named {name!r}")
    plain = {name: _plain_column(values, name, name in groups) for name, values in columns.items()}
    return require("pandas", "a formula").DataFrame(plain)


def _drop_unused_categories(frame: Any) -> None:
    for name, dtype in frame.dtypes.items():
        if hasattr(dtype, "categories"):
            frame[name] = frame[name].cat.remove_unused_categories()


def _refuse_missing(frame: Any, hint: str) -> None:
    holes = np.argwhere(frame.isna().to_numpy())
    if holes.size:
        row, column = frame.index[holes[0, 0]], frame.columns[holes[0, 1]]
        raise ValueError(f"column {column!r} has a missing value (NaN) in row {row}{hint}")


def _evaluate(spec: Any, frame: Any) -> Any:
    """Build the matrices, leaving any NaN that a transform makes for the caller to report."""
    formulaic = require("formulaic", "a formula")
    unseen = formulaic.errors.DataMismatchWarning
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", unseen)
            return formulaic.model_matrix(
                spec, frame, context={}, output="numpy", na_action="ignore"
            )
    except unseen as warning:
        raise ValueError(_describe_unseen(spec, frame) or str(warning)) from None
    except formulaic.errors.FormulaicError as error:
        raise ValueError(f"the formula cannot be evaluated: {error}") from None


def _describe_unseen(spec: Any, frame: Any) -> str | None:
    for factor, variables in getattr(spec, "factor_variables", {}).items():
        known = spec.encoder_state.get(factor.expr, (None, {}))[1].get("categories")
        for name in sorted(variables & set(frame)) if known else ():
            if new := [value for value in frame[name].unique().tolist() if value not in known]:
                return (
                    f"column {name!r} has the category {new[0]!r}, but the fit knows only {known}"
                )
    return None


def _slopes(matrix: Any, intercept: bool) -> Floats:
    return np.asarray(matrix, dtype=np.float64)[:, int(intercept) :]


def _variables(factors: Iterable[Any], columns: Collection[str]) -> tuple[str, ...]:
    """Return the columns that some factors use, in the data's order, and then any it lacks."""
    formulaic = require("formulaic", "a formula")
    used = set()
    for factor in factors:
        used |= set(factor.required_variables)
        # formulaic leaves out those inside a stateful transform, and those named like a transform.
        if factor.eval_method.value == "lookup":
            used.add(factor.expr)
        elif factor.eval_method.value == "python":
            aliases: dict[str, str] = {}
            code = formulaic.utils.code.sanitize_variable_names(factor.expr, {}, aliases)
            found = formulaic.utils.variables.get_expression_variables(code, {}, aliases)
            used |= {v.root for v in found if v.Role.VALUE in v.roles and v.root in columns}
    return (*(name for name in columns if name in used), *sorted(used - set(columns)))


def _parse(text: str, columns: list[str], intercept: bool) -> Any:
    """Return a formula that has one response side and one side of terms."""
    formulaic = require("formulaic", "a formula")
    try:
        context = {"__formulaic_variables_available__": columns}
        formula = formulaic.Formula(text if intercept else f"{text} + 0", _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"the formula cannot be read: {error}") from None
    for side in ("lhs", "rhs"):
        if not isinstance(getattr(formula, side, None), formulaic.formula.SimpleFormula):
            raise ValueError(f'a formula must have the form "y ~ terms", not {text!r}')
    return formula


def encode(
    text: str, table: Any, intercept: bool, drop: bool, wanted: Bools | None
) -> tuple[Floats, Floats, Encoding, Bools]:
    """Return X, y, the encoding and a mask of the rows used, out of those `wanted`."""
    columns = [str(label) for label in table_labels(table)]
    formula = _parse(text, columns, intercept)
    left = [factor for term in formula.lhs for factor in term.factors]
    right = [factor for term in formula.rhs for factor in term.factors]
    predictors = _variables(right, columns)
    numbers = _variables((f for f in left + right if not f.expr.startswith("C(")), columns)
    variables = dict.fromkeys(numbers + predictors + _variables(left, columns))
    frame = _plain_frame(table, variables, groups=set(predictors) - set(numbers))

    # Rows leave first, so that categories and stateful transforms never see them.
    used = np.ones(len(frame), bool) if wanted is None else wanted.copy()
    if drop:
        used &= frame.notna().all(axis=1).to_numpy()
    if not used.any():
        wanting = "rows without missing values" if drop else "rows"
        raise ValueError(f"the data have no {wanting}")
    frame = frame if used.all() else frame[used].copy()
    _refuse_missing(frame, '; pass missing="drop" to leave such rows out')
    _drop_unused_categories(frame)

    matrices = _evaluate(formula, frame)
    responses = matrices.lhs.model_spec.encoder_state.values()
    if any(kind.value == "categorical" for kind, _ in responses):
        raise TypeError(f"the response in {text!r} holds categories, not numbers")
    spec = matrices.rhs.model_spec
    intercept = any(term.degree == 0 for term in spec.terms)
    spans = {term: found for term, found in spec.term_indices.items() if term.degree and found}
    if not spans:
        raise ValueError(f"the formula {text!r} has no predictors")
    names = tuple(spec.column_names[intercept:])
    encoding = Encoding(
        spec=spec,
        response=str(formula.lhs),
        variables=predictors,
        intercept=intercept,
        names=names,
        terms=tuple(map(str, spans)),
        factors=tuple(frozenset(factor.expr for factor in term.factors) for term in spans),
        starts=(*(found[0] - intercept for found in spans.values()), len(names)),
    )
    return _slopes(matrices.rhs, intercept), _slopes(matrices.lhs, False), encoding, used
