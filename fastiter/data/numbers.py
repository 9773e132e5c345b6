"""Turning arrays, series and frames into numbers, or saying why they are not."""

import decimal
import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

from ..kernels.arrays import Floats
from ..support import options
from ..support.options import listing
from .frames import (
    as_series,
    check_aligned,
    form,
    is_table,
    narwhals_dtype,
    pandas_indexes,
    refuse_repeats,
    table_labels,
)

FLOAT = np.dtype(np.float64)

_KINDS = {
    "U": "text",
    "S": "text",
    "T": "text",
    "c": "complex numbers",
    "M": "dates",
    "m": "durations",
}
_REAL = (numbers.Real, decimal.Decimal, np.bool_)
_USE_A_FORMULA = '; convert it to numbers, or use a formula such as "y ~ x + C(group)"'


def _from_pandas(values: Any, label: str, hint: str) -> Any:
    dtype = values.dtype
    if dtype.kind in "fiub":
        return values.to_numpy(dtype=FLOAT, na_value=np.nan)
    if str(dtype).startswith(("object", "decimal")):
        return values.to_numpy(dtype=object, na_value=None)
    raise TypeError(f"{label} holds {dtype} values, not numbers{hint}")


def _from_narwhals(series: Any, label: str, hint: str) -> Any:
    dtype = series.dtype
    if dtype.is_numeric() and series.implementation.is_pyarrow():  # it refuses a cast that rounds
        return series.to_numpy()
    if dtype.is_numeric() or dtype == nw.Boolean or series.null_count() == len(series):
        return series.cast(nw.Float64).to_numpy()
    raise TypeError(f"{label} holds {dtype} values, not numbers{hint}")


def _from_objects(array: NDArray[Any], label: str, hint: str) -> Floats:
    out = np.empty(array.shape)
    for position, value in np.ndenumerate(array):
        if isinstance(value, _REAL):
            # A Python int can be too large for a float.
            may_overflow = isinstance(value, int) and not isinstance(value, bool)
            out[position] = options.real(value) if may_overflow else value
        elif value is None or value is np.ma.masked or type(value).__name__ == "NAType":
            out[position] = np.nan
        elif not position:
            raise TypeError(f"{label} must be an array of numbers, not {type(value).__name__}")
        else:
            where = ", ".join(
                f"{axis} {i}" for axis, i in zip(("row", "column"), position, strict=False)
            )
            raise TypeError(f"{label} holds {value!r} in {where}, which is not a number{hint}")
    return out


def as_numbers(values: Any, label: str, hint: str = "") -> NDArray[Any]:
    """Return a real array of any dtype, uncopied if possible, with NaN for missing entries."""
    if type(values) is not np.ndarray:
        if is_table(values):
            return table_to_matrix(values, label)[0]
        if form(values) == "indexed series" or hasattr(type(values), "isna"):
            values = _from_pandas(values, label, hint)
        elif form(values) == "series" and narwhals_dtype(values) in (nw.Float64, nw.Int64):
            values = values.to_numpy()
        elif (series := as_series(values)) is not None:
            values = _from_narwhals(series, label, hint)
        elif np.ma.is_masked(values):
            return np.where(values.mask, np.nan, as_numbers(values.data, label, hint))
        try:
            values = np.asarray(values)
        except ValueError:
            raise ValueError(
                f"{label} must be rectangular, but its rows differ in length"
            ) from None
    array: NDArray[Any] = values
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, label, hint)
    raise TypeError(
        f"{label} holds {_KINDS.get(array.dtype.kind, array.dtype)}, not real numbers{hint}"
    )


def as_floats(values: Any, label: str) -> Floats:
    """Return a float64 array, uncopied if possible."""
    if type(values) is np.ndarray and values.dtype is FLOAT:
        return values
    if type(values) is float:
        return np.array(values)
    return as_numbers(values, label).astype(FLOAT, copy=False)


def as_finite(values: Any, label: str) -> Floats:
    """Return a float64 array that has no missing or infinite entry."""
    array = as_floats(values, label)
    if not np.isfinite(array).all():
        position = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{label} must be finite, but holds {array[position]} at {position}")
    return array


def _is_all_floats(table: Any) -> bool:
    if form(table) == "indexed frame":
        return all(dtype == FLOAT for dtype in set(table.dtypes))
    if form(table) != "frame" or len(set(getattr(table, "dtypes", ()))) != 1:
        return False
    return bool(narwhals_dtype(table[table.columns[0]]) == nw.Float64)


def table_to_matrix(
    table: Any, label: str, wanted: Sequence[str] | None = None
) -> tuple[NDArray[Any], tuple[str, ...]]:
    """Return a table's columns, or those `wanted` in that order, and their names."""
    labels = table_labels(table)
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        refuse_repeats(names, wanted or names, f"{label} has more than one column")
    if wanted is not None and names != tuple(wanted):
        by_name = dict(zip(names, labels, strict=True))
        if absent := [name for name in wanted if name not in by_name]:
            raise ValueError(f"{label} lacks the column {listing(absent)}, which the fit used")
        labels = [by_name[name] for name in wanted]
        names = tuple(wanted)
    elif names and _is_all_floats(table):
        return table.to_numpy(), names  # often the frame's own memory
    if isinstance(table, Mapping):
        check_aligned(pandas_indexes({key: table[key] for key in labels}, label))
    columns = [
        np.atleast_1d(as_numbers(table[key], f"column {name!r} of {label}", _USE_A_FORMULA))
        for key, name in zip(labels, names, strict=True)
    ]
    matrix = np.empty((len(columns[0]) if columns else 0, len(columns)), order="F")
    for j, column in enumerate(columns):
        if column.shape != matrix.shape[:1]:
            raise ValueError(
                f"column {names[j]!r} of {label} has shape {column.shape}, but each column must "
                f"be a vector of {len(matrix)} values, like the first"
            )
        matrix[:, j] = column
    return matrix, names


def as_csr(X: Any) -> Any:
    """Return a sparse X as a canonical float64 CSR array."""
    as_numbers(np.empty(0, X.dtype), "X")  # refuses a dtype that is not real
    X = sys.modules["scipy.sparse"].csr_array(X.reshape(-1, 1) if X.ndim == 1 else X, dtype=FLOAT)
    X.check_format()  # kernels trust the indices
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
