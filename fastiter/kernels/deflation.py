"""The singular vectors that the Gram matrix cannot resolve, from the matrix itself.

Collinear data usually have a few small singular values among many sound ones. LAPACK, which is
three times as slow as the Gram matrix's route, then needs to see only the part that holds the few.
"""

import math

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import inline_routine, routine
from .lapack import GENERAL, SLIM, UPPER, VECTORS, dgesdd, dgesvj
from .memory import empty
from .products import multiply, multiply_columns, multiply_rows
from .svd import Svd
from .vectors import add_multiple, set_multiple, subtract_multiple, transpose


@inline_routine
def worth_keeping(rank: int) -> int:
    """Return how many sound singular values repay the work of finding their vectors first."""
    return rank - rank // 3


@inline_routine
def is_graded(widths: Vector) -> bool:
    """Return whether columns differ so in length that only Jacobi's method keeps their digits."""
    widest, narrowest = 0.0, math.inf
    for j in range(widths.size):
        widest, narrowest = max(widest, widths[j]), min(narrowest, widths[j] or math.inf)
    return widest > 1e6 * narrowest


@routine
def _by_lapack(
    matrix: Matrix, graded: bool, singular: VectorOut, left: MatrixOut, right: MatrixOut
) -> bool:
    h, p = matrix.shape
    room = 4 * h * h + 72 * h + p + 8
    columns, transposed, work, integers = empty(p, h), empty(p, h), empty(room), empty(4 * h)
    transpose(matrix, columns)
    if graded and h == p:
        info = dgesvj(GENERAL, UPPER, VECTORS, h, p, columns, h, singular, 0, right, p, work, room)
        for i in range(h):
            singular[i] *= work[0]
            set_multiple(1.0, columns[i], left[i])
        return bool(info >= 0)
    info = dgesdd(SLIM, h, p, columns, h, singular, left, h, transposed, h, work, room, integers)
    transpose(transposed, right)
    return bool(info == 0)


@inline_routine
def _split_off(matrix: Matrix, small: MatrixOut, rest: MatrixOut, svd: Svd) -> None:
    """Find left vectors `small`, and rest = small · matrix, free of the sound right vectors.

    The Gram matrix's vectors are off by angles under 1e-10, so a first-order turn corrects them.
    """
    (h, p), count = matrix.shape, len(small)
    sound, rough = svd.left[: h - count], svd.left[h - count :]
    angles, spill, turn = empty(count, len(sound)), empty(count, p), empty(len(sound), h)
    multiply(rough, matrix, rest)
    multiply_rows(rest, matrix, small)
    multiply_rows(small, svd.square[: len(sound)], angles)
    multiply(angles, sound, small)
    multiply(small, matrix, spill)
    multiply_columns(angles, rough, turn)
    for i in range(count):
        add_multiple(-1.0, spill[i], rest[i])
        subtract_multiple(rough[i], 1.0, small[i], small[i])
    for i in range(len(sound)):
        add_multiple(1.0, turn[i], sound[i])


@routine
def decompose_rest(matrix: Matrix, kept: int, graded: bool, right: MatrixOut, svd: Svd) -> bool:
    """Find the singular triples past those that `decompose_square` kept; return if that worked.

    right[kept:] receives their right vectors, as rows. A square matrix that is `graded` goes to
    Jacobi's method.
    """
    if kept == 0:
        return _by_lapack(matrix, graded, svd.singular, svd.left, right)
    count = len(matrix) - kept
    small, mixture = empty(count, len(matrix)), empty(count, count)
    _split_off(matrix, small, right[kept:], svd)
    found = _by_lapack(right[kept:], False, svd.singular[kept:], mixture, right[kept:])
    multiply(mixture, small, svd.left[kept:])
    return found
