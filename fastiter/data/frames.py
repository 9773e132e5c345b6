"""Telling tables and series from arrays, and finding their names and indexes."""

import sys
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
lazy import narwhals as nw

from ..support.options import listing

# "indexed" things are pandas', whose rows have labels. A "columnar" one is any other with columns.
Form = Literal["frame", "indexed frame", "series", "indexed series", "columnar", "array"]

# Asking narwhals outlasts a small fit, and plain data should not even import it.
_FORMS: dict[type, Form] = dict.fromkeys(
    (np.ndarray, list, tuple, dict, range, float, int, str, type(None)), "array"
)
_DTYPES: dict[tuple[type, Any], Any] = {}


def _find_form(value: Any) -> Form:
    if nw.dependencies.is_into_dataframe(value):
        is_own = isinstance(value, nw.DataFrame)
        return (
            "indexed frame"
            if not is_own and nw.dependencies.is_pandas_like_dataframe(value)
            else "frame"
        )
    if nw.dependencies.is_into_series(value):
        is_own = isinstance(value, nw.Series)
        return (
            "indexed series"
            if not is_own and nw.dependencies.is_pandas_like_series(value)
            else "series"
        )
    return "columnar" if hasattr(type(value), "columns") else "array"


def form(value: Any) -> Form:
    """Return what sort of container a value is."""
    if (kind := type(value)) not in _FORMS:
        _FORMS[kind] = _find_form(value)
    return _FORMS[kind]


def is_sparse(X: object) -> bool:
    """Return whether X is a SciPy sparse matrix or array, without importing that module."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(X))


def is_table(value: Any) -> bool:
    """Return whether a value has named columns: a frame, a mapping or a structured array."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    if isinstance(value, Mapping):
        return not is_sparse(value)  # a DOK matrix is a dict
    return form(value) in ("frame", "indexed frame", "columnar")


def table_labels(table: Any) -> list[Any]:
    """Return the labels of a table's columns, or refuse a table whose rows are not at hand."""
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray):
        return list(table.dtype.names or ())
    if form(table) == "indexed frame":
        return list(table.columns.tolist())
    if hasattr(type(table), "column_names"):  # Arrow allows repeats, which narwhals refuses
        return list(table.column_names)
    if form(table) == "frame":
        return list(table.columns)
    kind = type(table)
    raise TypeError(
        f"a {kind.__module__.partition('.')[0]} {kind.__name__} is not a frame in memory: "
        "call its collect() or compute() first, or convert it to pandas, polars or Arrow"
    )


def as_series(values: Any) -> Any:
    """Return a polars or Arrow column as a narwhals series, and None for anything else."""
    if form(values) == "series":
        return nw.from_native(values, series_only=True)
    if hasattr(type(values), "__arrow_c_array__") and (arrow := nw.dependencies.get_pyarrow()):
        return nw.from_native(arrow.chunked_array([values]), series_only=True)
    return None


def narwhals_dtype(series: Any) -> Any:
    """Return a polars or Arrow series' type, as narwhals names it."""
    key = type(series), series.dtype if hasattr(series, "dtype") else series.type
    if key not in _DTYPES:
        dtype = nw.from_native(series, series_only=True).dtype
        if not dtype.is_numeric():  # there is no end of enums and structs
            return dtype
        _DTYPES[key] = dtype
    return _DTYPES[key]


def series_name(value: Any) -> Any:
    """Return the name of a series, or None if it has none or is not a series."""
    name = getattr(value, "name", None) if form(value) in ("series", "indexed series") else None
    return None if name in (None, "") else name


def pandas_indexes(value: Any, label: str) -> list[tuple[str, Any]]:
    """Return the pandas indexes that a value carries, each with a label for messages."""
    if isinstance(value, Mapping) and is_table(value):
        return [
            pair for name in value for pair in pandas_indexes(value[name], f"{label}[{name!r}]")
        ]
    return [(label, value.index)] if form(value) in ("indexed frame", "indexed series") else []


def check_aligned(indexes: Sequence[tuple[str, Any]]) -> None:
    """Refuse to pair by position rows that pandas would pair otherwise."""
    for label, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]} and {label} have different indexes; align them, or pass "
                f"{label}.to_numpy() to pair the rows by position"
            )


def refuse_repeats(names: Iterable[str], wanted: Container[str], complaint: str) -> None:
    """Refuse names that are `wanted` and come more than once."""
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name in wanted]:
        raise ValueError(f"{complaint} named {listing(repeated)}")


def series_to_mapping(series: Any, label: str, wanted: Container[str]) -> Any:
    """Return a pandas series by its labels, of which those `wanted` must not repeat."""
    refuse_repeats(map(str, series.index), wanted, f"{label} has more than one entry")
    return series.to_dict()


def named_column(table: Any, name: str, option: str) -> Any:
    """Return the column that an option names."""
    if not is_table(table):
        raise TypeError(f"{option}={name!r} names a column, but the data have no named columns")
    labels = table_labels(table)
    refuse_repeats(map(str, labels), [name], "the data have more than one column")
    by_name = {str(label): label for label in labels}
    if name not in by_name:
        raise ValueError(f"{option} names {name!r}, but the columns are {listing(by_name)}")
    return table[by_name[name]]
