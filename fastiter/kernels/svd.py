"""The singular value decomposition of an h × p matrix, h ≤ p, from its Gram matrix."""

import math
from typing import NamedTuple

from .arrays import Matrix, MatrixOut, VectorOut
from .compiler import counting_routine, inline_routine, routine
from .eigen import SMALL_SIDE, large_eigen, small_eigen
from .layout import EPS, GRAM_LIMIT
from .memory import empty
from .tridiagonal import SPARE_ROWS, count_above, tridiagonalise
from .vectors import aligned_empty, fill, set_multiple


class Svd(NamedTuple):
    """The singular values, largest first; the left vectors, as rows; and workspace."""

    singular: VectorOut
    left: MatrixOut
    square: MatrixOut
    tridiagonal: MatrixOut
    table: MatrixOut


@counting_routine
def allocate_svd(h: int) -> Svd:
    """Allocate for matrices of h rows."""
    table = aligned_empty(h + SPARE_ROWS + (h if h <= SMALL_SIDE else 0), h)
    return Svd(empty(h), empty(h, h), empty(h, h), empty(2, h), table)


@routine
def decompose_square(gram: Matrix, rank: int, wanted: int, svd: Svd) -> int:
    """Find the singular values and left vectors from the lower triangle of the rows' Gram matrix.

    Returns how many keep ten digits, up to `rank`, or 0 if fewer than `wanted` do. Their rows of
    svd.square combine the matrix's rows into the right vectors, each divided by its singular value.
    """
    singular, left, square, tridiagonal, table = svd
    diagonal, beside, h, largest = tridiagonal[0], tridiagonal[1], singular.size, 0.0
    tridiagonalise(gram, diagonal, beside, table[: h + SPARE_ROWS])
    for i in range(h):
        largest = max(largest, diagonal[i])  # λ₁ is at least this
    if count_above(largest / GRAM_LIMIT, diagonal, beside) < wanted:
        return 0
    if h <= SMALL_SIDE:
        found = small_eigen(diagonal, beside, table, singular, left, table[h + SPARE_ROWS :])
    else:
        found = large_eigen(diagonal, beside, table, singular, left)
    kept, floor = 0, singular[0] / GRAM_LIMIT
    while found and kept < rank and singular[kept] > floor:
        set_multiple(1.0 / singular[kept], left[kept], square[kept])
        singular[kept] = math.sqrt(singular[kept])
        kept += 1
    return kept if kept >= wanted else 0


@inline_routine
def gram_accuracy(kept: int, svd: Svd) -> float:
    """Return how far from orthonormal the right vectors that `decompose_square` kept may be."""
    return float(EPS * (svd.singular[0] / svd.singular[kept - 1]) ** 2)


@routine
def keep_direction(source: int, target: int, directions: MatrixOut, svd: Svd) -> None:
    """Move a singular triple up to `target`, dividing its right vector by its value."""
    set_multiple(1.0 / svd.singular[source], directions[source], directions[target])
    set_multiple(1.0, svd.left[source], svd.left[target])
    svd.singular[target] = svd.singular[source]


@routine
def drop_directions(rank: int, directions: MatrixOut, svd: Svd) -> None:
    """Zero the singular triples past the rank."""
    for i in range(rank, svd.singular.size):
        svd.singular[i] = 0.0
        fill(svd.left[i], 0.0)
        fill(directions[i], 0.0)
