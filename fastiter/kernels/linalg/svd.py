"""The singular value decomposition of an h × p matrix, h ≤ p.

Its Gram matrix gives the singular values that keep ten digits there, and LAPACK the rest.
"""

import math
from typing import NamedTuple

from ..arrays import Matrix, MatrixOut, VectorOut
from ..constants import EPS, GRAM_LIMIT
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.lapack import GENERAL, SLIM, UPPER, VECTORS, dgesdd, dgesvj
from ..jit.memory import empty
from .eigen import eigen
from .products import multiply, multiply_columns, multiply_rows
from .vectors import add_multiple, copy, fill, rescale, set_multiple, transpose


class Svd(NamedTuple):
    """The singular values, largest first, and the left vectors, as rows.

    The rows of `rotation` combine the matrix's rows into the right vectors, each divided by its
    singular value.
    """

    singular: VectorOut
    left: MatrixOut
    rotation: MatrixOut


@allocating_routine
def allocate_svd(h: int) -> Svd:
    """Allocate for matrices of h rows."""
    return Svd(empty(h), empty(h, h), empty(h, h))


@routine
def decompose_gram(gram: Matrix, rank: int, svd: Svd) -> int:
    """Fill in `svd` from the lower triangle of the rows' Gram matrix.

    Returns how many singular values keep ten digits, up to `rank`.
    """
    singular, left, rotation = svd
    kept, found = 0, eigen(gram, singular, left)
    floor = singular[0] / GRAM_LIMIT
    while found and kept < rank and singular[kept] > floor:
        set_multiple(1.0 / singular[kept], left[kept], rotation[kept])
        singular[kept] = math.sqrt(singular[kept])
        kept += 1
    return kept


@inline_routine
def gram_accuracy(kept: int, svd: Svd) -> float:
    """Return how far from orthonormal the right vectors that `decompose_gram` kept may be."""
    return float(EPS * (svd.singular[0] / svd.singular[kept - 1]) ** 2)


@allocating_routine
def decompose_matrix(
    matrix: Matrix, graded: bool, singular: VectorOut, left: MatrixOut, right: MatrixOut
) -> bool:
    """Decompose by LAPACK, with the vectors as rows; return whether that converged.

    Only Jacobi's method keeps the digits of `graded` columns, and it needs a square matrix.
    """
    h, p = matrix.shape
    room = 4 * h * h + 72 * h + p + 8
    columns, transposed, work, integers = empty(p, h), empty(p, h), empty(room), empty(4 * h)
    transpose(matrix, columns)
    if graded and h == p:
        info = dgesvj(GENERAL, UPPER, VECTORS, h, p, columns, h, singular, 0, right, p, work, room)
        rescale(singular, work[0])
        for i in range(h):
            copy(columns[i], left[i])
        return bool(info >= 0)
    info = dgesdd(SLIM, h, p, columns, h, singular, left, h, transposed, h, work, room, integers)
    transpose(transposed, right)
    return bool(info == 0)


@allocating_routine
def decompose_rest(matrix: Matrix, kept: int, right: MatrixOut, svd: Svd) -> bool:
    """Find the singular triples past those that `decompose_gram` kept; return if that worked.

    LAPACK sees only the part of the matrix that holds them, which for wide data with a repeated row
    is six times as fast. right[kept:] receives their right vectors.
    """
    (h, p), count = matrix.shape, len(matrix) - kept
    sound, rough, rest = svd.left[:kept], svd.left[kept:], right[kept:]
    small, mixture = empty(count, h), empty(count, count)
    angles, spill, turn = empty(count, kept), empty(count, p), empty(kept, h)
    # The Gram matrix's vectors are off by angles under 1e-10, so a first-order turn corrects them.
    multiply(rough, matrix, rest)
    multiply_rows(rest, matrix, small)
    multiply_rows(small, svd.rotation[:kept], angles)
    multiply(angles, sound, small)
    multiply(small, matrix, spill)
    multiply_columns(angles, rough, turn)
    for i in range(count):
        add_multiple(-1.0, spill[i], rest[i])
        rescale(small[i], -1.0)
        add_multiple(1.0, rough[i], small[i])
    for i in range(kept):
        add_multiple(1.0, turn[i], sound[i])
    found = decompose_matrix(rest, False, svd.singular[kept:], mixture, rest)
    multiply(mixture, small, rough)
    return found


@routine
def drop_directions(rank: int, directions: MatrixOut, svd: Svd) -> None:
    """Zero the singular triples past the rank."""
    for i in range(rank, svd.singular.size):
        svd.singular[i] = 0.0
        fill(svd.left[i], 0.0)
        fill(directions[i], 0.0)
