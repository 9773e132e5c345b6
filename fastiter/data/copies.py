"""Finding rows that were entered more than once.

Such a row predicts its own copy, so every score favours interpolation. Where rows of X repeat, and
only ever with the same y, they are copies and not replicates. So are rows with the same y that lie
far closer together than any two with different y. They matter only while the distinct rows are few.
"""

from typing import Any

import numpy as np

from ..kernels.arrays import Floats, Ints
from ..kernels.compression.copies import NEAR, mark_ties, screen_copies
from ..kernels.compression.layout import Columns
from ..support.workers import in_blocks
from .rows import Rows

# Copies are looked for while there are at most so many distinct rows for each column.
ROWS_PER_COLUMN = 10
# A y with no more values than this is a label or a score, which distinct rows share as a rule.
_FEW_VALUES = 10


def _exact_originals(X: Any, y: Floats, most: int) -> Ints | None:
    """Return the first row that equals each, or None if there are replicates or too many rows."""
    if len(y) > 4 * most and _exact_originals(X[: 4 * most], y[: 4 * most], most) is None:
        return None  # the usual answer, without sorting all the rows
    rows = np.add(X, 0.0, dtype=np.float64, order="C")  # −0 becomes 0
    _, first, group = np.unique(
        rows.view(f"V{rows.strides[0]}")[:, 0], return_index=True, return_inverse=True
    )
    return first[group] if first.size <= most and (y == y[first[group]]).all() else None


def _near_originals(X: Floats, y: Floats) -> Ints:
    """Return, for each of some distinct rows, the first with the same y that it all but equals."""
    order = np.argsort(y, kind="stable")
    steps = np.linalg.norm(np.diff(X[order], axis=0), axis=1)
    parted = np.diff(y[order]) > 0
    reach, originals = NEAR * steps[parted].min(), np.arange(len(y))
    for tied in np.split(order, np.flatnonzero(parted) + 1):
        for i, row in enumerate(tied[1:], 1):
            close = np.linalg.norm(X[tied[: i + 1]] - X[row], axis=1) <= reach
            originals[row] = originals[tied[close.argmax()]]
    return originals


def _merged_roots(X: Any, y: Floats, roots: Floats, scales: Floats | None, most: int) -> Floats:
    """Move each copy's weight to its original. Near copies are found only given `scales`."""
    live = np.flatnonzero(roots)
    X, y = (X, y) if live.size == roots.size else (X[live], y[live])
    values = np.unique(y).size
    if (values if values > _FEW_VALUES else y.size) > most or values == y.size:
        return roots
    if (originals := _exact_originals(X, y, most)) is None:
        return roots
    if scales is not None and values > _FEW_VALUES:
        first, group = np.unique(originals, return_inverse=True)
        originals = first[_near_originals(X[first] * scales, y[first])][group]
    return np.sqrt(np.bincount(live[originals], roots[live] ** 2, roots.size))


def _suspects(rows: Rows, columns: Floats, workers: int) -> Any:
    """Return the replications in which the screen finds something."""
    most = ROWS_PER_COLUMN * rows.schema.p + 1
    if not rows.is_one_chunk:
        live = np.arange(most) if rows.roots is None else np.flatnonzero(rows.roots[0])
        rows = rows.take(live[:most])
    designs, count, responses = rows.Y.shape
    marks, looked = np.empty(designs * responses, bool), count if count < most else most
    cost = 50 + 4 * looked
    if not in_blocks(mark_ties, marks.size, cost, workers, rows.Y, rows.roots, looked, marks):
        return ()
    in_blocks(screen_copies, marks.size, cost, workers, rows.whole(), columns, looked, marks)
    return np.flatnonzero(marks)


def without_copies(rows: Rows, columns: Floats | None, workers: int) -> Rows | None:
    """Return the rows with each copy's weight moved to its original, or None if there are none.

    `columns` are those of their compression. Without them, and in a large sparse X, only exact
    copies are found. Responses that differ in their copies become separate problems.
    """
    (designs, count, responses), p = rows.Y.shape, rows.schema.p
    if columns is None or (rows.sparse and not rows.is_one_chunk):
        suspects, scales = range(designs * responses), [None] * designs
        X = (
            (rows.X @ np.random.default_rng(0).standard_normal((p, 2)))[None]
            if rows.sparse
            else rows.X
        )
    else:
        if not len(suspects := _suspects(rows, columns, workers)):
            return None
        X, scales = (
            rows.whole().X if rows.sparse else rows.X,
            list(Columns.of(columns).scale[:, :p]),
        )
    given = np.broadcast_to(rows.all_roots, (designs, count))
    merged = {}
    for r in suspects:
        d, k = divmod(r, responses)
        own = _merged_roots(X[d], rows.Y[d, :, k], given[d], scales[d], ROWS_PER_COLUMN * p)
        if np.count_nonzero(own) < np.count_nonzero(given[d]):
            merged[r] = own
    if not merged:
        return None
    roots = np.repeat(given, responses, axis=0)
    roots[list(merged)] = list(merged.values())
    if responses == 1 or (roots == roots[0]).all():
        return rows._replace(roots=roots[:designs]).take(np.flatnonzero(roots.any(axis=0)))
    X = np.broadcast_to(rows.whole().X, (responses, count, p))
    return Rows(X, rows.Y.transpose(2, 1, 0), roots, rows.schema, rows.kept, rows.grouping)
