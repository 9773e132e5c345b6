"""Reading the rows that a fit is asked to predict at."""

from typing import Any

import numpy as np

from ..support.options import listing
from .frames import form, is_sparse, is_table, pandas_indexes, series_name, series_to_mapping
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


def read_new_rows(X: Any, schema: Schema, replications: int) -> Any:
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
