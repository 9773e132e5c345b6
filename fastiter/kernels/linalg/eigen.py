"""The eigenvalues and eigenvectors of a symmetric matrix whose entries are near 1.

A small matrix is made tridiagonal by Householder's reflections, and then takes implicit QL steps.
Reflection k is I − uu′, where u has length √2 or 0, and is zero up to entry k. They are kept in a
*table* of whole lanes, whose row 1 + k receives that u.
"""

import math

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..constants import EPS
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.lanes import WIDTH, from_lane, fused, load, spread, store, total, where
from ..jit.lapack import UPPER, VECTORS, dsyevd
from ..jit.memory import empty
from .vectors import aligned_empty, clear, copy, dot, rescale, set_multiple

# Up to this side, steps on whole rows in lanes are quicker than LAPACK.
_SMALL = 32 * WIDTH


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


@routine
def _tridiagonalise(
    matrix: Matrix, diagonal: VectorOut, beside: VectorOut, table: MatrixOut
) -> None:
    """Apply each reflection in the same sweep that prepares the next. `beside` ends with a zero."""
    h = diagonal.size
    a, w, image = table[2:], table[h + 3], table[h + 4]
    clear(table)
    for i in range(h):
        for j in range(i + 1):
            a[i, j] = a[j, i] = matrix[i, j]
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
        for i in range((k + 1) & -2, h, 2):
            _sweep_pair(a, i, v, w, u, image)
        half = 0.5 * dot(u, image)
        for j in range(0, u.size, WIDTH):
            store(w, j, load(image, j) - half * load(u, j))


@inline_routine
def _chase(first: int, last: int, diagonal: VectorOut, beside: VectorOut, rows: MatrixOut) -> None:
    """Take one QL step on a block, with Wilkinson's shift."""
    gap, corner = 0.5 * (diagonal[first + 1] - diagonal[first]), beside[first]
    reach = gap + math.copysign(math.sqrt(gap * gap + corner * corner), gap)
    pivot = diagonal[last] - (diagonal[first] - corner * corner / reach)
    cosine, sine, moved, width = 1.0, 1.0, 0.0, rows.shape[1]
    for i in range(last - 1, first - 1, -1):
        bulge, kept = sine * beside[i], cosine * beside[i]
        square = bulge * bulge + pivot * pivot
        beside[i + 1] = math.sqrt(square)
        inverse = beside[i + 1] * (1.0 / square)  # the division starts early
        cosine, sine, lower = pivot * inverse, bulge * inverse, diagonal[i + 1] - moved
        turn = (diagonal[i] - lower) * sine + 2.0 * cosine * kept
        moved, pivot = sine * turn, cosine * turn - kept
        diagonal[i + 1] = lower + moved
        for j in range(i * width, (i + 1) * width, WIDTH):
            a, b = load(rows, j), load(rows, j + width)
            store(rows, j, cosine * a - sine * b)
            store(rows, j + width, sine * a + cosine * b)
    diagonal[first], beside[first], beside[last] = diagonal[first] - moved, pivot, 0.0


@routine
def _diagonalise(diagonal: VectorOut, beside: VectorOut, table: Matrix, rows: MatrixOut) -> bool:
    """Turn the reflections into eigenvectors, in `rows`; return whether the steps converged."""
    h, width = rows.shape
    clear(rows)
    for k in range(h - 1, -1, -1):
        u, rows[k, k] = table[1 + k], 1.0
        for i in range(k + 1, h):
            sums = spread(0.0)
            for j in range((k + 1) & -WIDTH, width, WIDTH):
                sums += load(u, j) * load(rows, i * width + j)
            for j in range((k + 1) & -WIDTH, width, WIDTH):
                store(rows, i * width + j, load(rows, i * width + j) - total(sums) * load(u, j))
    first, steps, size = 0, 0, 0.0
    for i in range(h):
        size = max(size, abs(diagonal[i]) + abs(beside[i]))
    while first < h and steps < 30 * h:
        last = first
        while abs(beside[last]) > 0.5 * EPS * size:
            last += 1
        if last == first:
            first += 1
        else:
            _chase(first, last, diagonal, beside, rows)
            steps += 1
    return bool(first == h)


@allocating_routine
def eigen(matrix: Matrix, values: VectorOut, vectors: MatrixOut) -> bool:
    """Decompose a matrix from its lower triangle, and return whether that converged.

    Eigenvalues are found to rounding error in the largest. They come largest first, and their
    vectors as rows.
    """
    h = values.size
    if h > _SMALL:
        for i in range(h):  # the sign puts the largest eigenvalue first
            set_multiple(-1.0, matrix[i, : i + 1], vectors[i])
        work, integers = empty(2 * h * h + 70 * h), empty(3 * h + 2)
        info = dsyevd(VECTORS, UPPER, h, vectors, h, values, work, work.size, integers, 5 * h + 3)
        rescale(values, -1.0)
        return bool(info == 0)
    table = aligned_empty(2 * h + 7, h)
    diagonal, beside, rows = table[h + 5, :h], table[h + 6], table[h + 7 :]
    _tridiagonalise(matrix, diagonal, beside, table)
    converged = _diagonalise(diagonal, beside, table, rows)
    for i in range(h):
        largest = 0
        for j in range(h):
            converged &= not math.isnan(diagonal[j])
            largest = j if diagonal[j] > diagonal[largest] else largest
        values[i], diagonal[largest] = diagonal[largest], -math.inf
        copy(rows[largest, :h], vectors[i])
    return converged
