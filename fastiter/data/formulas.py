"""Formulas, through formulaic, without its silent dropping of rows and categories."""

import warnings
from collections.abc import Collection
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
    variables: tuple[str, ...]
    intercept: bool
    names: tuple[str, ...]
    terms: tuple[str, ...]
    factors: tuple[frozenset[str], ...]
    starts: tuple[int, ...]

    @property
    def state(self) -> str:
        """The categories and the transforms' parameters, for comparing two encodings."""
        return repr(
            [
                sorted(state.items())
                for state in (self.spec.encoder_state, self.spec.transform_state)
            ]
        )

    def apply(self, table: Any) -> Floats:
        """Encode new rows."""
        frame = _plain_frame(table, self.variables)
        _refuse_missing(frame, "")
        for name, (kind, _) in self.spec.encoder_state.items():
            if kind.value == "numerical" and name in frame:
                frame[name] = as_floats(frame[name], f"column {name!r}")
        return _slopes(_evaluate(self.spec, frame), self.intercept)


def _plain_column(values: Any, name: str) -> Any:
    """Return a column as NumPy numbers or as a pandas categorical, the two kinds formulaic codes."""
    pandas = require("pandas", "a formula")
    if library(values) == "polars":
        if type(values.dtype).__name__ == "Enum":
            return pandas.Categorical(values.to_list(), values.dtype.categories.to_list())
        values = values.to_numpy()
    series = pandas.Series(values)
    if isinstance(series.dtype, pandas.CategoricalDtype):
        return series.array
    kind = pandas.api.types.infer_dtype(series)
    if kind in ("string", "bytes", "categorical") or "dictionary" in str(series.dtype):
        return pandas.Categorical(series.astype(object))
    if series.dtype.kind in "iu" and not series.hasnans:
        return series.to_numpy(np.int64)  # so that C(cyl) names its levels 4, 6, 8
    return as_floats(series, f"column {name!r}")


def _plain_frame(table: Any, variables: Collection[str]) -> Any:
    labels = {str(label): label for label in table_labels(table)}
    if absent := [name for name in variables if name not in labels]:
        raise ValueError(f"the formula uses the column {listing(absent)}, which the data lack")
    columns = {name: table[labels[name]] for name in variables}
    check_aligned(pandas_indexes(columns, "data"))
    for name, values in columns.items():
        if is_table(values):
            raise ValueError(f"the data have more than one column named {name!r}")
    plain = {name: _plain_column(values, name) for name, values in columns.items()}
    return require("pandas", "a formula").DataFrame(plain)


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


def _variables(formula: Any, columns: Collection[str]) -> tuple[str, ...]:
    """Return the columns that one side of a formula uses, in the data's order."""
    used = set(formula.required_variables)
    # formulaic leaves out those that appear only inside a stateful transform.
    tools = (
        require("formulaic.utils.code", "a formula"),
        require("formulaic.utils.variables", "a formula"),
    )
    for factor in (factor for term in formula for factor in term.factors):
        if factor.eval_method.value == "python":
            aliases: dict[str, str] = {}
            code = tools[0].sanitize_variable_names(factor.expr, {}, aliases)
            found = tools[1].get_expression_variables(code, {}, aliases)
            used |= {v.root for v in found if v.Role.VALUE in v.roles and v.root in columns}
    return (*(name for name in columns if name in used), *sorted(used - set(columns)))


def encode(
    text: str, table: Any, intercept: bool, drop: bool, wanted: Bools | None
) -> tuple[Floats, Floats, Encoding, Bools]:
    """Return X, y, the encoding and a mask of the rows used, out of those `wanted`."""
    formulaic = require("formulaic", "a formula")
    columns = [str(label) for label in table_labels(table)]
    try:
        context = {"__formulaic_variables_available__": columns}
        formula = formulaic.Formula(text if intercept else f"{text} + 0", _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"the formula cannot be read: {error}") from None
    if not all(
        isinstance(getattr(formula, side, None), formulaic.formula.SimpleFormula)
        for side in ("lhs", "rhs")
    ):
        raise ValueError(f'a formula must have the form "y ~ terms", not {text!r}')
    predictors = _variables(formula.rhs, columns)
    frame = _plain_frame(table, dict.fromkeys(_variables(formula.lhs, columns) + predictors))

    # Rows leave first, so that categories and stateful transforms never see them.
    used = np.ones(len(frame), bool) if wanted is None else wanted.copy()
    if drop:
        used &= frame.notna().all(axis=1).to_numpy()
    if not used.any():
        raise ValueError("the data have no rows" + " without missing values" * drop)
    frame = frame if used.all() else frame[used].copy()
    _refuse_missing(frame, '; pass missing="drop" to leave such rows out')
    for name in frame:
        if hasattr(frame[name], "cat"):
            frame[name] = frame[name].cat.remove_unused_categories()

    matrices = _evaluate(formula, frame)
    if any(
        kind.value == "categorical" for kind, _ in matrices.lhs.model_spec.encoder_state.values()
    ):
        raise TypeError(f"the response in {text!r} holds categories, not numbers")
    spec = matrices.rhs.model_spec
    intercept = any(term.degree == 0 for term in spec.terms)
    spans = {term: found for term, found in spec.term_indices.items() if term.degree and found}
    if not spans:
        raise ValueError(f"the formula {text!r} has no predictors")
    names = tuple(spec.column_names[intercept:])
    encoding = Encoding(
        spec,
        predictors,
        intercept,
        names,
        tuple(map(str, spans)),
        tuple(frozenset(factor.expr for factor in term.factors) for term in spans),
        (*(found[0] - intercept for found in spans.values()), len(names)),
    )
    return _slopes(matrices.rhs, intercept), _slopes(matrices.lhs, False), encoding, used
