"""Finding a value that is not finite, and saying where it is."""

from typing import Any

import numpy as np

from .rows import Rows
from .schema import Schema


def rows_of_entries(X: Any, entries: Any) -> Any:
    """Return the rows in which some stored entries of a CSR matrix lie."""
    return np.searchsorted(X.indptr, entries, side="right") - 1


def first_bad_entry(X: Any) -> tuple[int, int, int, float] | None:
    """Return the design, row, column and value of the first entry that is not finite."""
    if not isinstance(X, np.ndarray):
        bad = np.flatnonzero(~np.isfinite(X.data))
        if not bad.size:
            return None
        return 0, int(rows_of_entries(X, bad[0])), int(X.indices[bad[0]]), float(X.data[bad[0]])
    bad_rows = np.argwhere(~(np.isfinite(X.min(axis=2)) & np.isfinite(X.max(axis=2))))
    if not bad_rows.size:
        return None
    design, row = bad_rows[0].tolist()
    column = int(np.argmin(np.isfinite(X[design, row])))
    return design, row, column, float(X[design, row, column])


def _complaint(label: str, value: float, where: str) -> str:
    what = "a missing value (NaN)" if np.isnan(value) else f"an infinite value ({value})"
    return f"{label} has {what} in {where}; every value must be finite"


def not_finite_error(rows: Rows) -> ValueError:
    """Return the error that names the first entry of the data that is not finite."""
    schema = rows.schema
    for label, values in (("X", rows.X), ("y", rows.Y)):
        if found := first_bad_entry(values):
            design, row, column, value = found
            where = f"row {rows.position(row)}"
            if label == "X":
                where += f", {schema.describe_column(column)}"
            elif schema.layout == "shared":
                where += f", column {column}"
            if schema.layout == "separate":
                where += f" of replication {design}"
            message = _complaint(label, value, where)
            if np.isnan(value) and schema.layout == "single":
                message += ', or pass missing="drop" to leave such rows out'
            return ValueError(message)
    return ValueError("X or y has values too large to subtract from one another; rescale them")


def check_new_rows(X: Any, schema: Schema) -> None:
    """Name the first entry of the new rows that is not finite, if there is one."""
    if found := first_bad_entry(X):
        _, row, column, value = found
        raise ValueError(_complaint("X", value, f"row {row}, {schema.describe_column(column)}"))


def incomplete_rows(X: Any, schema: Schema) -> Any:
    """Return a mask of the new rows that have NaN, if there are any and the fit allows them."""
    if not schema.drops_missing:
        return None
    if isinstance(X, np.ndarray):
        incomplete = np.isnan(X[0]).any(axis=1)
    else:
        incomplete = np.zeros(X.shape[0], bool)
        incomplete[rows_of_entries(X, np.flatnonzero(np.isnan(X.data)))] = True
    if not incomplete.any():
        return None
    if found := first_bad_entry(without_rows(X, incomplete)):  # infinity is still an error
        row = np.flatnonzero(~incomplete)[found[1]]
        where = f"row {row}, {schema.describe_column(found[2])}"
        raise ValueError(_complaint("X", found[3], where))
    return incomplete


def without_rows(X: Any, mask: Any) -> Any:
    """Return new rows less those that a mask marks."""
    return X[:, ~mask] if isinstance(X, np.ndarray) else X[~mask]


def with_nan_rows(values: Any, mask: Any) -> Any:
    """Put NaN, along the last axis, where `without_rows` took rows out."""
    whole = np.full((*values.shape[:-1], mask.size), np.nan)
    whole[..., ~mask] = values
    return whole
