"""Reading the rows that a fit is asked to predict at."""

from typing import Any

import numpy as np

from .numbers import (
    FLOAT,
    as_csr,
    as_floats,
    is_sparse,
    is_table,
    library,
    series_name,
    series_to_mapping,
    table_to_matrix,
)
from .schema import Schema


def _convert(X: Any, schema: Schema) -> Any:
    """Return anything but a float64 array as one, or as a CSR matrix, matching names if it can."""
    if schema.given_names and library(X) and not is_table(X):
        if schema.p > 1 and library(X) == "pandas" and X.ndim == 1:
            wanted = schema.encoding.variables if schema.encoding else schema.names
            X = series_to_mapping(X, "X", wanted)  # one row of a frame
        elif schema.p == 1 and series_name(X) is not None:
            X = {X.name: X}  # the only column
    if is_sparse(X):
        return as_csr(X)
    if not is_table(X):
        return as_floats(X, "X")
    if schema.encoding:
        return schema.encoding.apply(X)
    return as_floats(table_to_matrix(X, "X", schema.given_names)[0], "X")


def read_new_rows(X: Any, schema: Schema, replications: int) -> Any:
    """Return rows to predict at as (1 or R, rows, p) in float64, or as a CSR matrix."""
    p = schema.p
    if type(X) is not np.ndarray or X.dtype is not FLOAT:
        X = _convert(X, schema)
    if X.ndim < 2:
        X = X.reshape(-1, 1) if p == 1 else X.reshape(1, -1)
    separate = schema.layout == "separate"
    if X.shape[-1] != p or not (X.ndim == 2 or (separate and X.shape[:-2] == (replications,))):
        allowed = f"(rows, {p})" + (f" or ({replications}, rows, {p})" if separate else "")
        raise ValueError(f"X has shape {X.shape}, but this fit needs new rows of shape {allowed}")
    return X[None] if isinstance(X, np.ndarray) and X.ndim == 2 else X
