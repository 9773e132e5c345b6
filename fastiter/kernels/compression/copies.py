"""A quick screen for rows that were entered twice; `data.copies` defines them."""

import math

from ..arrays import (
    AnyMatrix,
    BoolsOut,
    Cube,
    IndexMatrixOut,
    Indices,
    IndicesOut,
    Vector,
    VectorOut,
)
from ..jit.compiler import driver, routine
from ..jit.memory import empty, empty_indices
from .layout import ORIGIN, SCALE, RowBatch

# A near copy's distance, as a share of the least between rows that are neighbours in y's order.
NEAR = 0.25


@routine
def _has_tie(y: Vector, origin: float, scale: float, table: IndicesOut) -> bool:
    """Look each value up in a hash table, whose length is a power of two."""
    for slot in range(table.size):
        table[slot] = -1
    for i in range(y.size):
        slot = int(min(abs(y[i] - origin) * scale, 1e3) * 1e15) & (table.size - 1)
        while table[slot] >= 0:
            if y[table[slot]] == y[i]:
                return True
            slot = (slot + 1) & (table.size - 1)
        table[slot] = i
    return False


@routine
def _square(X: AnyMatrix, a: int, b: int, scales: Vector, enough: float) -> float:
    """Return the squared distance between two rows, or a number past `enough`."""
    square = 0.0
    for j in range(X.shape[1]):
        square += ((X[a, j] - X[b, j]) * scales[j]) ** 2
        if square > enough:
            break
    return square


@routine
def _looks_copied(
    X: AnyMatrix, y: Vector, live: Indices, scales: Vector, order: IndexMatrixOut
) -> bool:
    """Return whether two rows with one y lie close, and no row stands again with another y."""
    ranks, rows, least, close = order[0], order[1], math.inf, False
    for i in range(y.size):
        rank = 0
        for j in range(y.size):
            rank += (y[j] < y[i]) | ((y[j] == y[i]) & (j < i))
        ranks[rank], rows[rank] = i, live[i]
    for i in range(1, y.size):
        if y[ranks[i]] != y[ranks[i - 1]]:
            least = min(least, _square(X, rows[i], rows[i - 1], scales, least))
    reach = NEAR * NEAR * least
    for i in range(y.size):
        j = i - 1
        while not close and j >= 0 and y[ranks[j]] == y[ranks[i]]:
            close, j = _square(X, rows[i], rows[j], scales, reach) <= reach, j - 1
    for i in range(y.size if close else 0):
        for j in range(i):
            if y[i] != y[j] and _square(X, live[i], live[j], scales, 0.0) == 0.0:
                return False
    return close


@routine
def _screen(
    rows: RowBatch, columns: Cube, r: int, y: VectorOut, indices: IndexMatrixOut, table: IndicesOut
) -> bool:
    (d, k), live, count = divmod(r, rows.Y.shape[2]), indices[2], 0
    given, j = rows.Y[d, :, k], rows.X.shape[2] + k
    for t in range(given.size):
        if count == y.size:
            break
        if rows.roots is None or rows.roots[d % len(rows.roots), t] > 0.0:
            y[count], live[count], count = given[t], t, count + 1
    if not _has_tie(y[:count], columns[d, ORIGIN, j], columns[d, SCALE, j], table):
        return False
    return _looks_copied(rows.X[d], y[:count], live, columns[d, SCALE], indices)


@driver
def screen_copies(
    first: int, last: int, rows: RowBatch, columns: Cube, most: int, suspects: BoolsOut
) -> bool:
    """Mark the replications that may have copies among their first `most` rows of some weight."""
    y, indices, slots, found = empty(most), empty_indices(3, most), 16, False
    while slots < 6 * most:
        slots *= 2
    table = empty_indices(slots)
    for r in range(first, last):
        suspects[r] = _screen(rows, columns, r, y, indices, table)
        found |= suspects[r]
    return found
