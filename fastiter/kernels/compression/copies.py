"""A quick screen for rows that were entered twice; `data.copies` defines them."""

import math

import numpy as np

from ..arrays import (
    AnyCube,
    AnyMatrix,
    BoolsOut,
    Cube,
    IndexMatrixOut,
    Indices,
    IndicesOut,
    Matrix,
    Vector,
    VectorOut,
)
from ..jit.compiler import driver, routine
from ..jit.memory import empty, empty_indices
from .layout import SCALE, RowBatch

# A near copy's distance, as a share of the least between rows that are neighbours in y's order.
NEAR = 0.25
# A product with 2⁶⁴ over the golden ratio mixes all of a number's bits into the upper ones.
_MIXER, _UPPER = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@routine
def _gather(Y: AnyCube, roots: Matrix | None, r: int, y: VectorOut, live: IndicesOut) -> int:
    """List the first rows that have weight, and their responses; return how many there are."""
    (d, k), count = divmod(r, Y.shape[2]), 0
    for t in range(Y.shape[1]):
        if count == y.size:
            break
        if roots is None or roots[d % len(roots), t] > 0.0:
            y[count], live[count], count = Y[d, t, k], t, count + 1
    return count


@routine
def _has_tie(y: Vector, table: IndicesOut) -> bool:
    """Look each value up in a hash table, which must be longer than y."""
    for slot in range(table.size):
        table[slot] = -1
    for i in range(y.size):
        bits = np.float64(y[i] + 0.0).view(np.uint64)  # −0 becomes 0
        slot = int(np.int64(bits * _MIXER >> _UPPER)) * table.size >> 32
        while table[slot] >= 0:
            if y[table[slot]] == y[i]:
                return True
            slot -= 1  # past the first, it goes on from the end
        table[slot] = i
    return False


@driver
def mark_ties(
    first: int, last: int, Y: AnyCube, roots: Matrix | None, most: int, marks: BoolsOut
) -> bool:
    """Mark the replications in which two of the first `most` rows of some weight share their y."""
    y, live, table, found = empty(most), empty_indices(most), empty_indices(8 * most), False
    for r in range(first, last):
        marks[r] = _has_tie(y[: _gather(Y, roots, r, y, live)], table)
        found |= marks[r]
    return found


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


@driver
def screen_copies(
    first: int, last: int, rows: RowBatch, columns: Cube, most: int, marks: BoolsOut
) -> None:
    """Keep the marks of `mark_ties` only where those rows may be copies."""
    y, live, order = empty(most), empty_indices(most), empty_indices(2, most)
    for r in range(first, last):
        if marks[r]:
            d, count = r // rows.Y.shape[2], _gather(rows.Y, rows.roots, r, y, live)
            marks[r] = _looks_copied(rows.X[d], y[:count], live, columns[d, SCALE], order)
