"""A quick screen for rows that were entered twice; `data.copies` defines them."""

import math

from ..arrays import AnyMatrix, BoolsOut, Cube, IndexMatrixOut, Indices, MatrixOut, Vector
from ..jit.compiler import driver, routine
from ..jit.memory import empty, empty_indices
from .layout import SCALE, RowBatch

# A near copy's distance, as a share of the least between rows that are neighbours in y's order.
NEAR = 0.25


@routine
def _has_tie(y: Vector) -> bool:
    ties = 0
    for i in range(y.size):
        for j in range(y.size):
            ties += y[j] == y[i]
        if ties > i + 1:
            return True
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
    rows: RowBatch, columns: Cube, r: int, values: MatrixOut, indices: IndexMatrixOut
) -> bool:
    (d, k), y, live, count = divmod(r, rows.Y.shape[2]), values[0], indices[2], 0
    for t in range(rows.Y.shape[1]):
        if count < y.size and (rows.roots is None or rows.roots[d % len(rows.roots), t] > 0.0):
            y[count], live[count], count = rows.Y[d, t, k], t, count + 1
    return _has_tie(y[:count]) and _looks_copied(
        rows.X[d], y[:count], live, columns[d, SCALE], indices
    )


@driver
def screen_copies(
    first: int, last: int, rows: RowBatch, columns: Cube, most: int, suspects: BoolsOut
) -> bool:
    """Mark the replications that may have copies among their first `most` rows of some weight."""
    values, indices, found = empty(1, most), empty_indices(3, most), False
    for r in range(first, last):
        suspects[r] = _screen(rows, columns, r, values, indices)
        found |= suspects[r]
    return found
