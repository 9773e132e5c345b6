"""Reading the labels of clusters and of absorbed factors, as whole-number codes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Bools, Floats, Ints
from ..support.options import listing
from .frames import (
    as_series,
    check_aligned,
    is_table,
    named_column,
    pandas_indexes,
    series_name,
    table_labels,
)


class Factor(NamedTuple):
    """An absorbed factor: its name, if it has one, and the label of each code."""

    name: str | None
    levels: NDArray[Any]

    @property
    def title(self) -> str:
        """How a message refers to it."""
        return "absorb" if self.name is None else f"absorb {self.name!r}"


class Labels(NamedTuple):
    """Each row's codes, with −1 for a missing label."""

    clusters: Ints | None
    levels: Ints | None  # (factors, T)
    factors: tuple[Factor, ...]
    complete: Bools


def _is_missing(label: Any) -> bool:
    if label is None or label is np.ma.masked or type(label).__name__ == "NAType":
        return True
    return bool(label != label)


def _as_array(values: Any) -> NDArray[Any]:
    """Return labels as an array, with no two of them merged by a conversion."""
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        plain = len(kinds) == 1 and kinds <= {str, float, bool}
        return np.array(values) if plain else np.fromiter(values, object, len(values))
    if (series := as_series(values)) is not None:
        exact = series.dtype.is_numeric() and not series.null_count()
        return np.asarray(series.to_numpy()) if exact else _as_array(series.to_list())
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data.astype(object))
    if hasattr(type(values), "isna") and not isinstance(values.dtype, np.dtype):
        return np.asarray(values.to_numpy(dtype=object))
    return np.asarray(values)


def _code_objects(labels: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    items = labels.tolist()
    levels = [label for label in dict.fromkeys(items) if not _is_missing(label)]
    try:
        levels = sorted(levels)
    except TypeError:  # of mixed types
        levels = sorted(levels, key=repr)
    known = {label: code for code, label in enumerate(levels)}
    codes = np.fromiter((known.get(label, -1) for label in items), np.int64, len(items))
    return codes, np.fromiter(levels, object, len(levels))


def code_labels(values: Any, title: str, count: int) -> tuple[Ints, NDArray[Any]]:
    """Return each label's code, or −1 if it is missing, and the distinct labels in order."""
    labels = np.atleast_1d(_as_array(values))
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{title} has shape {labels.shape}, but must have one label for each of {count:,} rows"
        )
    labels = labels.reshape(count)
    if labels.dtype.kind in "OT":
        return _code_objects(labels)
    if labels.dtype == np.int64 and count and int(labels.max()) - int(labels.min()) < 4 * count:
        shifted = labels - (least := labels.min())  # counting is far quicker than sorting
        present = np.bincount(shifted) > 0
        codes = shifted if present.all() else (np.cumsum(present) - 1)[shifted]
        return codes, np.flatnonzero(present) + least
    levels, codes = np.unique(labels, return_inverse=True)
    return np.where(labels == labels, codes, -1), levels[levels == levels]


def two_classes(values: Any, title: str) -> tuple[Floats, tuple[Any, Any]]:
    """Return a response of two labels as 0, 1 and NaN, and the labels for 0 and for 1.

    They are in the order of a categorical's categories, and otherwise sorted.
    """
    codes, levels = code_labels(values, title, len(values))
    found = _keys(levels)
    declared: Any = getattr(getattr(values, "dtype", None), "categories", None)
    if len(found) != 2:
        raise ValueError(
            f"{title} has the labels {listing(found)}, but a binomial response needs exactly two"
        )
    classes = sorted(found, key=declared.to_list().index) if hasattr(declared, "to_list") else found
    return np.where(codes < 0, np.nan, codes == found.index(classes[1])), (classes[0], classes[1])


def _listed(absorb: Any, count: int) -> list[Any]:
    """Return one entry for each factor. A list with a label for each of `count` rows is one."""
    if absorb is None:
        return []
    if is_table(absorb):
        return [absorb[label] for label in table_labels(absorb)]
    if not isinstance(absorb, list | tuple):
        return [absorb]
    if any(np.iterable(a) and not isinstance(a, str | bytes | tuple) for a in absorb[:16]):
        return list(absorb)
    are_factors = len(absorb) != count and all(isinstance(a, str | tuple) for a in absorb)
    return list(absorb) if are_factors else [absorb]


def column_names(sample_weight: Any, cluster: Any, absorb: Any, count: int) -> tuple[str, ...]:
    """Return the names among these options, which may each stand for a column."""
    entries = sample_weight, cluster, *_listed(absorb, count)
    return tuple(dict.fromkeys(entry for entry in entries if isinstance(entry, str)))


def factor_columns(absorb: Any, table: Any, count: int) -> list[tuple[str | None, Any]]:
    """Return the name and the labels of each factor in the option `absorb`."""
    return [
        (entry, named_column(table, entry, "absorb"))
        if isinstance(entry, str)
        else (None if (name := series_name(entry)) is None else str(name), entry)
        for entry in _listed(absorb, count)
    ]


def read_cluster_and_absorb(
    cluster: Any,
    absorb: Any,
    table: Any,
    indexes: Sequence[tuple[str, Any]],
    wanted: Bools,
    drop: bool,
) -> Labels:
    """Code the labels. Without `drop`, one that is missing from a `wanted` row is an error."""
    complete = np.ones(wanted.size, bool)

    def read(values: Any, title: str) -> tuple[Ints, NDArray[Any]]:
        check_aligned([*indexes, *pandas_indexes(values, title)])
        codes, levels = code_labels(values, title, wanted.size)
        complete[codes < 0] = False
        if not drop and (gaps := wanted & ~complete).any():
            raise ValueError(
                f"{title} has a missing label in row {gaps.argmax()}; every row needs one, or "
                'pass missing="drop" to leave such rows out'
            )
        return codes, levels

    if isinstance(cluster, str):
        cluster = named_column(table, cluster, "cluster")
    clusters = None if cluster is None else read(cluster, "cluster")[0]
    coded, factors = [], []
    for name, values in factor_columns(absorb, table, wanted.size):
        codes, levels = read(values, Factor(name, np.empty(0)).title)
        coded.append(codes)
        factors.append(Factor(name, levels))
    return Labels(clusters, np.array(coded) if coded else None, tuple(factors), complete)


def known_codes(factor: Factor, seen: Bools, values: Any, count: int) -> Ints:
    """Return the codes that new rows' labels had in the fit, with −1 for a missing label."""
    codes, levels = code_labels(values, factor.title, count)
    known = dict(zip(_keys(factor.levels[seen]), np.flatnonzero(seen).tolist(), strict=True))
    found = np.array([*(known.get(key, -2) for key in _keys(levels)), -1])[codes]
    if (found == -2).any():
        row = int((found == -2).argmax())
        raise ValueError(
            f"{factor.title} has the label {_keys(levels)[codes[row]]!r} in row {row}, which the "
            "fit never saw, so that group's effect is unknown"
        )
    return np.asarray(found, np.int64)


def _keys(levels: NDArray[Any]) -> list[Any]:
    """Return labels as Python's objects, which compare equal across containers."""
    return list((levels.astype("M8[us]") if levels.dtype.kind == "M" else levels).tolist())
