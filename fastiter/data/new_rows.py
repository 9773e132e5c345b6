"""Reading the rows that a fit is asked to predict at."""

from typing import Any

import numpy as np

from .numbers import FLOAT, as_csr, as_floats, is_sparse, is_table, library, table_to_matrix
from .rows import describe_bad_value, first_bad_entry
from .schema import Schema


def read_new_rows(X: Any, schema: Schema, replications: int) -> Any:
    """Return rows to predict at as (1 or R, rows, p) in float64, or as a CSR matrix."""
    p = schema.p
    if type(X) is not np.ndarray or X.dtype is not FLOAT:
        if p > 1 and schema.given_names and library(X) == "pandas" and X.ndim == 1:
            X = X.to_dict()  # one row of a frame
        elif (
            p == 1
            and schema.given_names
            and library(X)
            and getattr(X, "name", None) not in (None, "")
            and not is_table(X)
        ):
            X = {X.name: X}
        if is_sparse(X):
            X = as_csr(X)
        elif not is_table(X):
            X = as_floats(X, "X")
        elif schema.encoding:
            X = schema.encoding.apply(X)
        else:
            X = as_floats(table_to_matrix(X, "X", schema.given_names)[0], "X")
    if X.ndim < 2:
        X = X.reshape(-1, 1) if p == 1 else X.reshape(1, -1)
    separate = schema.layout == "separate"
    if X.shape[-1] != p or not (X.ndim == 2 or (separate and X.shape[:-2] == (replications,))):
        allowed = f"(rows, {p})" + (f" or ({replications}, rows, {p})" if separate else "")
        raise ValueError(f"X has shape {X.shape}, but this fit needs new rows of shape {allowed}")
    return X[None] if isinstance(X, np.ndarray) and X.ndim == 2 else X


def check_new_rows(X: Any, schema: Schema) -> None:
    """Name the first entry of the new rows that is not finite, if there is one."""
    if found := first_bad_entry(X):
        _, row, column, value = found
        name = repr(schema.names[column]) if schema.given_names else column
        raise ValueError(
            f"X has {describe_bad_value(value)} in row {row}, column {name}; every value must be finite"
        )
