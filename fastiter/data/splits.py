"""The rows that each fold of a comparison fits, and those that it scores."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..kernels.arrays import Bools, Ints
from ..support import options
from .frames import is_table
from .reading import count_rows
from .rows import Rows

_FEWEST_TO_TUNE = 5
_ALLOWED = "a whole number, a scikit-learn splitter, or pairs of the rows to fit and to score"


class Splitter(Protocol):
    """Anything that splits rows as scikit-learn's cross-validators do."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Any, Any]]:
        """Yield the positions of the rows to fit, and of those to score."""


class Splits(NamedTuple):
    """For each fold, a mask of the rows that it fits and one of those that it scores."""

    folds: list[tuple[Bools, Bools]]
    description: str


def _dealt(rows: Rows, count: int, rng: Any) -> Splits:
    labels = rows.folds(count, options.generator(rng))[0]
    folds = [((labels >= 0) & (labels != own), labels == own) for own in range(labels.max() + 1)]
    return Splits(folds, f"{len(folds)}-fold cross-validation")


def _forward(live: Bools, count: int) -> Splits:
    """Cut the later half into blocks, each predicted from all that came before it."""
    places, total = np.cumsum(live) - 1, int(live.sum())
    scored = max(min(total // 2, total - _FEWEST_TO_TUNE), 1)
    count = min(count, scored)
    size = scored // count
    folds = [
        (live & (places < start), live & (places >= start) & (places < start + size))
        for start in range(total - count * size, total, size)
    ]
    return Splits(folds, f"Forward validation in {count} blocks from the later half")


def _pairs(splitter: Splitter, rows: Rows, table: Any, places: Ints, total: int) -> Iterable[Any]:
    """Ask a splitter about all the user's rows. One that was dropped looks like its neighbour."""
    nearest = np.searchsorted(places, np.arange(total)).clip(max=places.size - 1)
    clusters = rows.grouping.clusters
    groups = None if clusters is None else clusters[nearest]
    X = table if hasattr(table, "shape") else np.empty((total, 0))
    return splitter.split(X, rows.Y[0, nearest, 0], groups)


def _mask(positions: Any, total: int) -> Bools:
    given = np.asarray(positions)
    if given.dtype == bool and given.shape == (total,):
        return given
    mask = np.zeros(total, bool)
    if given.ndim == 1 and given.dtype.kind in "iu":
        mask[given[(given >= 0) & (given < total)]] = True
    if np.count_nonzero(mask) != given.size:
        raise options.refuse(
            "each part of folds", positions, f"distinct rows from 0 to {total - 1}"
        )
    return mask


def _given(folds: Any, rows: Rows, table: Any) -> Splits:
    total = count_rows(table) if is_table(table) else np.shape(table)[0]
    places, live = np.arange(total) if rows.kept is None else rows.kept, rows.all_roots[0] > 0
    is_splitter = hasattr(folds, "split")
    masks = []
    for pair in _pairs(folds, rows, table, places, total) if is_splitter else folds:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise options.refuse("folds", folds, _ALLOWED)
        fitted, scored = (_mask(part, total)[places] & live for part in pair)
        if (fitted & scored).any() or np.count_nonzero(fitted) < 2:
            raise ValueError("each fold must fit at least 2 rows, and score none of them")
        if scored.any():
            masks.append((fitted, scored))
    if not masks:
        raise ValueError("folds must score at least one row that has weight")
    source = f" from {type(folds).__name__}" if is_splitter else ""
    return Splits(masks, f"Validation in {len(masks)} folds{source}")


def read_splits(folds: Any, rows: Rows, table: Any, rng: Any) -> Splits:
    """Read the option `folds`, for rows that came from the user's `table` or X."""
    if isinstance(folds, str | bytes):
        raise options.refuse("folds", folds, _ALLOWED)
    if hasattr(folds, "split") or np.iterable(folds):
        return _given(folds, rows, table)
    live = rows.all_roots[0] > 0
    count = min(options.whole("folds", folds, 2), int(live.sum()))
    return _forward(live, count) if rows.grouping.in_order else _dealt(rows, count, rng)
