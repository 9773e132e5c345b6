"""Any library's column as a pandas series of its own type, with positions for an index."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..frames import as_series, check_aligned, pandas_indexes, refuse_repeats, table_labels
from ..numbers import FLOAT, as_floats
from .scope import lacking

# Past this, float64 cannot tell neighbouring whole numbers apart.
_EXACT = 2**53


def is_long(values: Any) -> bool:
    """Return whether some whole numbers would lose digits as floats."""
    return bool((values > _EXACT).any() or (values < -_EXACT).any())


def is_text(values: Any) -> bool:
    """Return whether a series holds strings, or a mixture of objects."""
    return isinstance(values.dtype, pd.StringDtype) or values.dtype == object


def factorised(series: Any) -> tuple[Any, Any]:
    """Return each row's code, or −1 for a gap, and what the codes stand for."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.array.codes, series.array.categories
    codes, found = series.array.factorize()
    return codes, found


def _from_codes(codes: Any, places: Any, dtype: Any) -> Any:
    """Return categories, given the place among them of what each code stands for."""
    codes = np.append(places, -1).astype(np.min_scalar_type(-1 - len(dtype.categories)))[codes]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype, validate=False), copy=False)


def categorised(series: Any) -> Any:
    """Return a series as categories, which are sorted unless it has its own."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series
    if not isinstance(series.dtype, pd.StringDtype):
        return series.astype("category")
    codes, found = factorised(series)  # pandas would spend longer on an index of the few levels
    levels, places = np.unique(np.asarray(found, object), return_inverse=True)
    return _from_codes(codes, places, pd.CategoricalDtype(pd.Index(levels, dtype=object)))


def _text_from_polars(series: Any) -> Any:
    """Pass text through Arrow if pandas uses it, which spares an object for each row."""
    if pd.StringDtype().storage == "pyarrow" and series.null_count() < len(series):
        return series.cast(nw.String).to_pandas()
    return pd.Series(series.to_numpy())


def _from_narwhals(series: Any) -> Any:
    dtype = series.dtype
    if series.implementation.is_pyarrow():
        native = series.to_native()
        is_exact = dtype.is_integer() or dtype == nw.Boolean
        return native.to_pandas(types_mapper=pd.ArrowDtype if is_exact else None)
    # polars' own to_pandas needs pyarrow.
    if dtype == nw.Enum:
        known = pd.CategoricalDtype(dtype.categories, ordered=True)
        return as_categories(_text_from_polars(series), known, series.name)
    if dtype == nw.Categorical:
        return categorised(_text_from_polars(series))
    if dtype == nw.String:
        return _text_from_polars(series)
    if dtype == nw.Int128 or (dtype.is_integer() and series.null_count()):
        return pd.Series(series.to_list(), dtype=object)
    values = pd.Series(series.to_numpy(), copy=False)
    if dtype == nw.Datetime and dtype.time_zone:
        return values.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return values


def _from_arrow_backed(series: Any) -> Any:
    plain = pd.Series(series.array.__arrow_array__().to_pandas())
    if isinstance(plain.dtype, pd.CategoricalDtype) and not plain.cat.ordered:
        return plain.cat.reorder_categories(plain.cat.categories.sort_values())
    return plain


def _from_whole_numbers(series: Any, label: str) -> Any:
    whole = pd.Series([None if pd.isna(value) else int(value) for value in series], dtype=object)
    present = whole.dropna()
    for dtype, limits in ("Int64", np.iinfo(np.int64)), ("UInt64", np.iinfo(np.uint64)):
        if limits.min <= present.min() and present.max() <= limits.max:
            return pd.Series(pd.array(whole.tolist(), dtype))
    floats = pd.Series(as_floats(whole, label))
    return floats if floats.nunique() == present.nunique() else whole


def _from_objects(series: Any, label: str) -> Any:
    kind = pd.api.types.infer_dtype(series)
    if kind in ("decimal", "floating", "mixed-integer-float", "integer-na", "complex", "empty"):
        floats = pd.Series(as_floats(series, label))
        if not (kind in ("decimal", "integer-na") and is_long(floats)):
            return floats
        kind = "integer"
    if kind == "integer":
        return _from_whole_numbers(series, label)
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(series)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(series)
    if kind == "boolean":
        return series.astype("boolean")
    return series if series.notna().any() else series.map(lambda _: np.nan).astype(FLOAT)


def settled(series: Any) -> Any:
    """Return nullable numbers in NumPy's types, unless that would lose a gap or a digit."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) or dtype.kind not in "iubf":
        return series
    if dtype.kind == "f":
        return pd.Series(series.to_numpy(FLOAT, na_value=np.nan))
    plain = {"b": bool, "i": np.int64, "u": np.uint64}[dtype.kind]
    return series if series.hasnans else series.astype(plain)


def read_column(values: Any, name: str) -> Any:
    """Return float64, 64-bit whole numbers, booleans, dates, categories or text."""
    label = f"column {name!r}"
    if type(values) is pd.Series:
        series = values.reset_index(drop=True)
    elif (foreign := as_series(values)) is not None:
        series = _from_narwhals(foreign)
    elif np.ndim(values) > 1:
        raise ValueError(f"{label} must be a vector, but has shape {np.shape(values)}")
    else:  # pandas would turn a list of whole numbers with a gap into floats
        has_gap = isinstance(values, list | tuple) and any(value is None for value in values)
        series = pd.Series(values, dtype=object if has_gap else None)
        series.index = pd.RangeIndex(len(series))
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind not in "iubf":
        series = _from_arrow_backed(series)
    if series.dtype.kind == "S" or series.dtype == object:
        series = _from_objects(series.astype(object), label)
    kind = series.dtype.kind
    if kind in "fc":
        return series if series.dtype == FLOAT else pd.Series(as_floats(series, label))
    if kind not in "iub" or series.dtype in (np.int64, bool):
        return series
    # Small types wrap round, and so does a difference without a sign.
    if kind == "u" and not (series := series.astype("UInt64")).ge(2**63).any():
        kind = "i"
    return settled(series.astype({"i": "Int64", "u": "UInt64", "b": "boolean"}[kind]))


def read_columns(table: Any, names: Collection[str], borrowed: dict[str, Any]) -> dict[str, Any]:
    """Return some columns of a table, or of those `borrowed` from the caller."""
    labels = table_labels(table)
    by_name = {str(label): label for label in labels}
    if len(by_name) < len(labels):
        refuse_repeats(map(str, labels), names, "the data have more than one column")
    if absent := [name for name in names if name not in by_name and name not in borrowed]:
        raise lacking(absent)
    given = {name: table[by_name[name]] for name in names if name in by_name}
    indexes = pandas_indexes(given, "data")
    check_aligned(
        indexes + [pair for item in borrowed.items() for pair in pandas_indexes(*item[::-1])]
    )
    columns = {name: read_column(values, name) for name, values in (given | borrowed).items()}
    first, *others = columns
    for name in others:
        if len(columns[name]) != len(columns[first]):
            raise ValueError(
                f"column {name!r} has {len(columns[name]):,} values, "
                f"but column {first!r} has {len(columns[first]):,}"
            )
    return columns


def unseen(what: str, value: Any, known: Any) -> ValueError:
    """Return the error for a category that the fit does not have."""
    value, *known = (
        v.item() if isinstance(v, np.number | np.bool_) else v for v in (value, *known)
    )
    shown = known if len(known) <= 20 else f"{len(known):,} others"
    return ValueError(f"{what} has the category {value!r}, but the fit knows only {shown}")


def as_categories(values: Any, dtype: Any, what: str) -> Any:
    """Match values to known categories, by value however they are stored."""
    if values.dtype is dtype:
        return values
    codes, found = factorised(values)
    places = dtype.categories.get_indexer(found)
    if (places < 0).any() and (new := np.append(places < 0, False)[codes]).any():
        raise unseen(what, values.iloc[new.argmax()], dtype.categories)
    return _from_codes(codes, places, dtype)


def as_trained(values: Any, dtype: Any, name: str, is_label: bool) -> Any:
    """Give a new column the type that it had in training. A label is only ever a category."""
    label = f"column {name!r}"
    if isinstance(dtype, pd.CategoricalDtype):
        is_flag = dtype.categories.dtype.kind == "b"
        flags = as_trained(values, dtype.categories.dtype, name, True) if is_flag else values
        return as_categories(flags, dtype, label)
    if values.dtype == dtype:
        return values
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = read_column(values.astype(object), name)
    if dtype.kind in "Mm":
        return _as_trained_time(values, dtype, label)
    if dtype.kind not in "fiub" or (is_label and values.dtype.kind not in "fiub"):
        return values
    if dtype.kind != "f" and values.dtype.kind in ("b" if dtype.kind == "b" else "iu"):
        return values
    floats = pd.Series(as_floats(values, label))
    present = floats.dropna()
    if dtype.kind == "b" and present.isin([0, 1]).all():
        return settled(floats.astype("boolean"))
    if dtype.kind in "iu" and not is_long(present) and (present % 1 == 0).all():
        return settled(floats.astype("Int64"))
    return floats


def _as_trained_time(values: Any, dtype: Any, label: str) -> Any:
    if values.dtype.kind in "fiub" and values.notna().any():
        raise TypeError(f"{label} holds numbers, but held {dtype} values in the fit")
    try:
        times = pd.to_datetime(values) if dtype.kind == "M" else pd.to_timedelta(values)
        return times.astype(dtype)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{label} must hold {dtype} values, as in the fit: {error}") from None
