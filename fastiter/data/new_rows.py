"""Reading the rows that a fit is asked to predict at."""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Bools, Ints
from ..support.options import listing
from .bad_values import check_new_rows, incomplete_rows, without_rows
from .effects import Effects, Placed
from .frames import (
    check_aligned,
    form,
    is_sparse,
    is_table,
    named_column,
    pandas_indexes,
    series_name,
    series_to_mapping,
)
from .labels import factor_columns, known_codes
from .numbers import FLOAT, as_csr, as_floats, table_to_matrix
from .schema import Schema


def _name_series(X: Any, schema: Schema) -> Any:
    """Return a series as the only column or as one row of a frame, if its labels say which."""
    if not schema.given_names or form(X) not in ("series", "indexed series"):
        return X
    wanted = schema.encoding.variables if schema.encoding else schema.names
    name = series_name(X)
    if len(wanted) == 1 and str(name) == wanted[0]:
        return {name: X}
    # Whole numbers in an index label the rows of a column, unless the fit has several columns.
    if form(X) == "indexed series" and (
        len(wanted) > 1 or (X.index.dtype.kind == "O" and wanted[0] in X.index)
    ):
        return series_to_mapping(X, "X", wanted)
    return {name: X} if len(wanted) == 1 and name is not None else X


def _convert(X: Any, schema: Schema) -> Any:
    """Return new rows as a float64 array or a CSR matrix, matching names if it can."""
    X, encoding = _name_series(X, schema), schema.encoding
    if is_table(X):
        if encoding:
            return encoding.apply(X, schema.drops_missing)
        return as_floats(table_to_matrix(X, "X", schema.given_names)[0], "X")
    if encoding and not encoding.takes_arrays:
        raise TypeError(
            "this fit's formula transforms or codes its variables, so new rows need named columns: "
            f"pass a frame or a mapping with {listing(encoding.variables)}"
        )
    return as_csr(X) if is_sparse(X) else as_floats(X, "X")


def row_labels(X: Any, schema: Schema) -> Any:
    """Return the pandas index of new rows, or None if they have none."""
    if type(X) is np.ndarray:
        return None
    indexes = pandas_indexes(_name_series(X, schema), "X")
    return indexes[0][1] if indexes else None


def _read_columns(X: Any, schema: Schema, replications: int) -> Any:
    """Return rows to predict at as (1 or R, rows, p) in float64, or as a CSR matrix."""
    p = schema.p
    if type(X) is not np.ndarray or X.dtype is not FLOAT or schema.encoding:
        X = _convert(X, schema)
    if X.ndim < 2:
        X = X.reshape(-1, 1) if p == 1 else X.reshape(1, -1)
    separate = schema.layout == "separate"
    if X.shape[-1] != p or not (X.ndim == 2 or (separate and X.shape[:-2] == (replications,))):
        allowed = f"(rows, {p})" + (f" or ({replications}, rows, {p})" if separate else "")
        raise ValueError(f"X has shape {X.shape}, but this fit needs new rows of shape {allowed}")
    return X[None] if isinstance(X, np.ndarray) and X.ndim == 2 else X


def _read_levels(X: Any, absorb: Any, count: int, schema: Schema, effects: Effects) -> Ints:
    """Return the new rows' codes in each absorbed factor, (factors, rows); −1 is missing."""
    factors = schema.absorbed
    if absorb is not None:
        columns = [values for _, values in factor_columns(absorb, X, count)]
    elif is_table(X):
        columns = [named_column(X, f.name, "absorb") for f in factors if f.name is not None]
    else:
        columns = []
    if len(columns) != len(factors):
        raise ValueError(
            f"this fit absorbed {len(factors)} factor{'s' * (len(factors) > 1)}, so new rows need "
            "their labels in each: pass them as absorb="
        )
    codes = []
    for factor, values, totals in zip(factors, columns, effects.span.totals, strict=True):
        check_aligned(pandas_indexes(X, "X") + pandas_indexes(values, factor.title))
        codes.append(known_codes(factor, totals > 0, values, count))
        if not schema.drops_missing and (codes[-1] < 0).any():
            raise ValueError(f"{factor.title} has a missing label in row {codes[-1].argmin()}")
    return np.array(codes)


class NewRows(NamedTuple):
    """The complete rows to predict at, free of any absorbed effects."""

    values: Any  # (1 or R, rows, p) in float64, or a CSR matrix
    incomplete: Bools | None  # a mask of any that were left out
    placed: Placed | None


def read_new_rows(
    X: Any, absorb: Any, schema: Schema, effects: Effects | None, replications: int
) -> NewRows:
    """Read the rows that a fit is asked to predict at, with their labels if it absorbed any."""
    rows = _read_columns(X, schema, replications)
    incomplete = incomplete_rows(rows, schema)
    if effects is None:
        if absorb is not None:
            raise ValueError("absorb= gives the labels of absorbed factors, but this fit has none")
        return NewRows(
            rows if incomplete is None else without_rows(rows, incomplete), incomplete, None
        )
    rows = rows if isinstance(rows, np.ndarray) else rows.toarray()[None]
    levels = _read_levels(X, absorb, rows.shape[1], schema, effects)
    gaps = np.any(levels < 0, axis=0) | (incomplete is not None and incomplete)
    rows, levels = without_rows(rows, gaps), np.ascontiguousarray(levels[:, ~gaps])
    if rows.size:
        check_new_rows(rows, schema)
    if (unlinked := effects.span.unlinked(levels)).any():
        raise ValueError(
            f"row {np.flatnonzero(~gaps)[unlinked.argmax()]} combines levels of the absorbed "
            "factors that nothing in the data links, so their joint effect is unknown"
        )
    moved = effects.in_x.apply(rows, effects.span, levels)
    return NewRows(moved, gaps if gaps.any() else None, effects.place(levels))
