"""The singular value decomposition of an h × p matrix, h ≤ p, by the quickest safe route."""

import math
from typing import NamedTuple

from .arrays import CubeOut, Matrix, MatrixOut, VectorOut
from .compiler import counting_routine, inline_routine, routine
from .eigen import SMALL_SIDE, large_eigen, small_eigen
from .lapack import GENERAL, SLIM, UPPER, VECTORS, dgesdd, dgesvj, dsterf, dsytrd
from .layout import GRAM_LIMIT
from .memory import empty
from .products import multiply
from .tridiagonal import SPARE_ROWS, count_above, tridiagonalise
from .vectors import aligned_empty, dot, fill, set_multiple, transpose


class Svd(NamedTuple):
    """The singular values, largest first; the left vectors, as rows; and workspace."""

    singular: VectorOut
    left: MatrixOut
    square: MatrixOut
    right: MatrixOut
    work: VectorOut
    integers: VectorOut
    table: MatrixOut


@counting_routine
def allocate_svd(h: int, p: int) -> Svd:
    """Allocate for matrices of one shape. Pages that a route does not use are never touched."""
    work = empty(4 * h * h + 72 * h + p + 8)
    left, square = empty(h, h), empty(h, h)
    table = aligned_empty(h + SPARE_ROWS + (h if h <= SMALL_SIDE else 0), h)
    return Svd(empty(h), left, square, empty(p, h), work, empty(8 * h + 4), table)


@routine
def decompose_square(gram: Matrix, rank: int, svd: Svd) -> bool:
    """Find the singular values and left vectors from the lower triangle of the rows' Gram matrix.

    Returns False if that would keep under ten digits. svd.square receives the combinations of the
    rows that make the right vectors, each divided by its singular value.
    """
    singular, left, square, _, work, integers, table = svd
    h, least_top = singular.size, 0.0
    diagonal, beside, rest, rows = work[:h], work[h : 2 * h], work[2 * h :], table[h + SPARE_ROWS :]
    tridiagonalise(gram, diagonal, beside, table[: h + SPARE_ROWS], rest)
    for i in range(h):
        least_top = max(least_top, diagonal[i])
    if count_above(least_top / GRAM_LIMIT, diagonal, beside) < rank:  # the rest would be wasted
        return False
    if h <= SMALL_SIDE:
        found = small_eigen(diagonal, beside, table, singular, left, rows)
    else:
        found = large_eigen(diagonal, beside, table, singular, left, rest, integers)
    if not (found and singular[rank - 1] * GRAM_LIMIT > singular[0]):
        return False
    for i in range(h):
        set_multiple(1.0 / singular[i] if i < rank else 0.0, left[i], square[i])
        singular[i] = math.sqrt(singular[i]) if i < rank else 0.0
    return True


@routine
def decompose(columns: MatrixOut, graded: bool, right: MatrixOut, svd: Svd) -> bool:
    """Decompose the matrix whose transpose is `columns`, overwriting it; return whether it worked.

    `right` receives the right vectors, as rows. A square matrix with columns of very different
    lengths is `graded`: Jacobi's method keeps the digits of its small singular values.
    """
    singular, left, _, transposed, work, integers, _ = svd
    h, p = right.shape
    ld = columns.shape[1]
    if graded and h == p:
        info = dgesvj(
            GENERAL, UPPER, VECTORS, h, p, columns, ld, singular, 0, right, p, work, work.size
        )
        for i in range(h):
            singular[i] *= work[0]
            set_multiple(1.0, columns[i, :h], left[i])
        return bool(info >= 0)
    info = dgesdd(
        SLIM, h, p, columns, ld, singular, left, h, transposed, h, work, work.size, integers
    )
    transpose(transposed, right)
    return bool(info == 0)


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


@inline_routine
def _largest_by_squaring(gram: Matrix, power: MatrixOut, square: MatrixOut) -> float:
    """Square the matrix until only λ₁'s direction is left, or until rounding cannot tell."""
    source, trace = gram, 0.0
    for i in range(len(gram)):
        trace += gram[i, i]
    if not trace > 0.0:
        return trace
    for _ in range(60):
        multiply(source, source, square)
        before, trace = trace, 0.0
        for i in range(len(gram)):
            trace += square[i, i]
        for i in range(len(gram)):
            set_multiple(1.0 / trace, square[i], power[i])
        if trace > before * before * (1.0 - 1e-9):
            break
        source, trace = power, 1.0
    largest = 0.0
    for i in range(len(gram)):
        largest += dot(power[i], gram[i])
    return largest


@routine
def largest_eigenvalue(gram: Matrix, squares: CubeOut, work: VectorOut) -> float:
    """Return λ₁ of a Gram matrix of side h; `squares` is (2, h, h), and `work` holds 40h."""
    h = len(gram)
    if h <= 8:  # LAPACK's calls would cost more than the arithmetic
        return _largest_by_squaring(gram, squares[0], squares[1])
    for i in range(h):
        set_multiple(1.0, gram[i], squares[0, i])
    dsytrd(UPPER, h, squares, h, work, work[h:], work[2 * h :], work[3 * h :], work.size - 3 * h)
    return float(work[h - 1]) if dsterf(h, work, work[h:]) == 0 else math.nan
