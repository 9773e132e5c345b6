"""Householder's reduction of a symmetric matrix to a tridiagonal one, and the way back.

Reflection k is I − uu′, where u has length √2 or 0, and is zero up to entry k. A *table* has rows
of whole lanes, and SPARE_ROWS more of them than the matrix. Its row 1 + k receives that u.
"""

import math

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import inline_routine, routine
from .lanes import WIDTH, from_lane, fused, load, spread, store, total, where
from .lapack import LOWER, NO, RIGHT, TRANSPOSE, UNIT, UPPER, dgemm, dsytrd, dtrsm
from .memory import empty
from .vectors import clear, dot, fill, set_multiple, subtract_multiple, transpose

SPARE_ROWS = 5
# Up to this side the matrix stays in the cache, and one sweep a step beats LAPACK's threads.
_SWEPT = 768
_PANEL = 48


@inline_routine
def _sweep_pair(a: MatrixOut, i: int, v: Vector, w: Vector, u: Vector, image: VectorOut) -> None:
    """Take vw′ + wv′ from rows i and i + 1, and add their part of a·u to `image`."""
    upper, lower, first = a[i], a[i + 1], i & -WIDTH
    v0, v1, w0, w1, u0, u1 = -v[i], -v[i + 1], -w[i], -w[i + 1], u[i], u[i + 1]
    above = below = spread(0.0)
    for j in range(first, u.size, WIDTH):
        x = fused(load(w, j), v0, fused(load(v, j), w0, load(upper, j)))
        y = fused(load(w, j), v1, fused(load(v, j), w1, load(lower, j)))
        store(upper, j, x)
        store(lower, j, y)
        store(image, j, fused(y, u1, fused(x, u0, load(image, j))))
        if j > first:  # these entries stand for their mirror images too
            above, below = fused(x, load(u, j), above), fused(y, load(u, j), below)
    image[i] += total(above)
    image[i + 1] += total(below)


@inline_routine
def _reduce(table: MatrixOut, diagonal: VectorOut, beside: VectorOut) -> None:
    """Apply each reflection in the same sweep that prepares the next."""
    h = diagonal.size
    a, w, image = table[2:], table[h + 3], table[h + 4]
    for k in range(h):
        v, u, row, squares = table[k], table[k + 1], a[k], spread(0.0)
        diagonal[k] = row[k] - 2.0 * v[k] * w[k]
        head = beside[k] = row[k + 1] - v[k] * w[k + 1] - w[k] * v[k + 1] if k + 1 < h else 0.0
        for j in range(0, u.size, WIDTH):
            tail = load(row, j) - v[k] * load(w, j) - w[k] * load(v, j)
            tail = where(from_lane(k + 2 - j), tail, 0.0)
            store(u, j, tail)
            store(image, j, 0.0)
            squares += tail * tail
        if total(squares) > 1e-200:
            length = math.copysign(math.sqrt(head * head + total(squares)), head)
            beside[k], scale = -length, 1.0 / math.sqrt(length * (length + head))
            for j in range((k + 1) & -WIDTH, u.size, WIDTH):
                lead = where(from_lane(k + 1 - j), length + head, 0.0)
                store(u, j, where(from_lane(k + 2 - j), load(u, j), lead) * scale)
        first, last = (k + 1) & -2, (h - 1) & -2
        for i in range(first, h, 2):  # turning back at each end reuses the cache
            _sweep_pair(a, i if k & 1 else first + last - i, v, w, u, image)
        subtract_multiple(image, 0.5 * dot(u, image), u, w)


@routine
def tridiagonalise(
    matrix: Matrix, diagonal: VectorOut, beside: VectorOut, table: MatrixOut
) -> None:
    """Reduce a matrix of entries near 1, from its lower triangle. `beside` ends with a zero."""
    h, a = diagonal.size, table[2:]
    clear(table)
    transpose(matrix[:h, :h], a)
    if h <= _SWEPT:
        for i in range(h):
            for j in range(i & -WIDTH, i):
                a[i, j] = a[j, i]
        _reduce(table, diagonal, beside)
        return
    work = empty(65 * h)
    dsytrd(LOWER, h, a, a.shape[1], diagonal, beside, work, work[h:], work.size - h)
    beside[h - 1] = 0.0
    for k in range(h - 1):
        fill(a[k, : k + 1], 0.0)
        a[k, k + 1] = 1.0
        set_multiple(math.sqrt(work[k]), a[k], table[k + 1])


@inline_routine
def count_above(floor: float, diagonal: Vector, beside: Vector) -> int:
    """Count the eigenvalues above a floor, by the signs of Sturm's pivots."""
    count, pivot = 0, 1.0
    for i in range(diagonal.size):
        pivot = diagonal[i] - floor - (beside[i - 1] ** 2 / pivot if i else 0.0)
        count += not pivot < 0.0
    return count


@inline_routine
def reflect_back(table: MatrixOut, rows: MatrixOut) -> None:
    """Carry rows from the tridiagonal matrix's basis to the first, using up the table."""
    h, width = len(rows), table.shape[1]
    work, images = empty(_PANEL, _PANEL), empty(_PANEL, h)
    for k in range((h - 2) // _PANEL * _PANEL, -1, -_PANEL):
        # A panel U of reflections makes I − U′S⁻¹U, where S is the unit triangle of UU′.
        panel, part, count, n = table[1 + k, k:], rows[0, k:], min(_PANEL, h - 1 - k), h - k
        dgemm(TRANSPOSE, NO, count, count, n, 1.0, panel, width, panel, width, 0.0, work, count)
        dgemm(TRANSPOSE, NO, h, count, n, 1.0, part, h, panel, width, 0.0, images, h)
        dtrsm(RIGHT, UPPER, NO, UNIT, n, count, 1.0, work, count, panel, width)
        dgemm(NO, TRANSPOSE, n, h, count, -1.0, panel, width, images, h, 1.0, part, h)
