"""Turning arrays, series and frames into numbers, or saying why they are not."""

import decimal
import functools
import numbers
import sys
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Floats
from ..support import options
from ..support.options import listing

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


@functools.lru_cache(maxsize=64)
def _library_of(kind: type) -> str:
    roots = {parent.__module__.partition(".")[0] for parent in kind.__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow") if name in roots), "")


def library(value: object) -> str:
    """Return "pandas", "polars" or "pyarrow" for their objects, without importing any."""
    kind: type = type(value)
    return _library_of(kind)


def series_name(value: object) -> Any:
    """Return the name of a series, or None if it has none or is not a series."""
    name = getattr(value, "name", None) if library(value) else None
    return None if name in (None, "") else name


def _from_series(values: Any, source: str, label: str, hint: str) -> Any:
    dtype = values.dtype
    if source == "polars":
        if dtype.is_numeric() or str(dtype) in ("Boolean", "Null"):
            return values.cast(float).to_numpy()
    elif dtype.kind in "fiub":
        return values.to_numpy(dtype=FLOAT, na_value=np.nan)
    elif str(dtype).startswith(("object", "decimal")):
        return values.to_numpy(dtype=object, na_value=None)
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
        if (source := library(values)) and hasattr(values, "dtype"):
            values = _from_series(values, source, label, hint)
        elif source == "pyarrow" and str(getattr(values, "type", "")).startswith("dictionary"):
            raise TypeError(f"{label} holds categories, not numbers{hint}")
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


def is_table(value: Any) -> bool:
    """Return whether a value is a frame, a mapping of columns or a structured array."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    if isinstance(value, Mapping):
        return not is_sparse(value)  # a DOK matrix is a dict
    return hasattr(type(value), "columns") and bool(library(value))


def table_labels(table: Any) -> list[Any]:
    """Return the labels of a table's columns."""
    if isinstance(table, Mapping):
        return list(table)
    if type(table).__name__ == "LazyFrame":
        raise TypeError("a polars LazyFrame holds no data yet: call collect() on it first")
    if library(table) == "pyarrow":
        return list(table.column_names)
    labels = table.dtype.names if isinstance(table, np.ndarray) else table.columns
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def pandas_indexes(value: Any, label: str) -> list[tuple[str, Any]]:
    """Return the pandas indexes that a value carries, each with a label for messages."""
    if isinstance(value, Mapping) and is_table(value):
        return [
            pair for name in value for pair in pandas_indexes(value[name], f"{label}[{name!r}]")
        ]
    return [(label, value.index)] if library(value) == "pandas" and hasattr(value, "index") else []


def check_aligned(indexes: Sequence[tuple[str, Any]]) -> None:
    """Refuse to pair by position rows that pandas would pair otherwise."""
    for label, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]} and {label} have different indexes; align them, or pass "
                f"{label}.to_numpy() to pair the rows by position"
            )


def _refuse_repeats(names: Iterable[str], wanted: Container[str], complaint: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name in wanted]:
        raise ValueError(f"{complaint} named {listing(repeated)}")


def series_to_mapping(series: Any, label: str, wanted: Container[str]) -> Any:
    """Return a pandas series by its labels, of which those `wanted` must not repeat."""
    _refuse_repeats(map(str, series.index), wanted, f"{label} has more than one entry")
    return series.to_dict()


def table_to_matrix(
    table: Any, label: str, wanted: Sequence[str] | None = None
) -> tuple[NDArray[Any], tuple[str, ...]]:
    """Return a table's columns, or those `wanted` in that order, and their names."""
    labels = table_labels(table)
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        _refuse_repeats(names, wanted or names, f"{label} has more than one column")
    if wanted is not None and names != tuple(wanted):
        by_name = dict(zip(names, labels, strict=True))
        if absent := [name for name in wanted if name not in by_name]:
            raise ValueError(f"{label} lacks the column {listing(absent)}, which the fit used")
        labels = [by_name[name] for name in wanted]
        names = tuple(wanted)
    elif (source := library(table)) in ("pandas", "polars") and names:
        plain = FLOAT if source == "pandas" else sys.modules["polars"].Float64
        if all(dtype == plain for dtype in set(table.dtypes)):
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


def is_sparse(X: object) -> bool:
    """Return whether X is a SciPy sparse matrix or array, without importing that module."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(X))


def as_csr(X: Any) -> Any:
    """Return a sparse X as a canonical float64 CSR array."""
    as_numbers(np.empty(0, X.dtype), "X")  # refuses a dtype that is not real
    X = sys.modules["scipy.sparse"].csr_array(X.reshape(-1, 1) if X.ndim == 1 else X, dtype=FLOAT)
    X.check_format()  # kernels trust the indices
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
