"""The eigenvectors of a small symmetric matrix, by Householder's reduction and implicit QL steps.

Every step works on whole rows in lanes, which at these sizes is quicker than LAPACK.
Eigenvalues are found to rounding error in the largest.
"""

import math

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import inline_routine, routine
from .lanes import WIDTH, from_lane, load, spread, store, total, where
from .layout import EPS
from .vectors import clear, dot, set_multiple

SMALL_SIDE = 32 * WIDTH
# Besides two squares, the table has a row for the diagonal, one beside it, and one to spare.
EXTRA_ROWS = 3


@inline_routine
def _reflect_both_sides(a: MatrixOut, k: int, v: Vector, w: VectorOut) -> None:
    """Apply I − vv′ to the rows and columns past k."""
    lanes, sums = range((k + 1) & -WIDTH, v.size, WIDTH), spread(0.0)
    for j in lanes:
        image = other = spread(0.0)
        for i in range(k + 1, len(a)):  # two sums in turn hide the adder's latency
            image, other = other, image + v[i] * load(a[i], j)
        store(w, j, image + other)
        sums += (image + other) * load(v, j)
    for j in lanes:
        store(w, j, load(w, j) - 0.5 * total(sums) * load(v, j))
    for i in range(k + 1, len(a)):
        along_w, along_v = v[i], w[i]
        for j in lanes:
            store(a[i], j, load(a[i], j) - along_w * load(w, j) - along_v * load(v, j))


@inline_routine
def _tridiagonalise(a: MatrixOut, diagonal: VectorOut, beside: VectorOut, spare: VectorOut) -> None:
    """Reduce the matrix, and leave in row k of it the v of reflection k, of length √2 or 0."""
    for k in range(len(a)):
        v, diagonal[k], squares = a[k], a[k, k], spread(0.0)
        head = beside[k] = v[k + 1] if k + 1 < len(a) else 0.0
        for j in range(0, v.size, WIDTH):
            tail = where(from_lane(k + 2 - j), load(v, j), 0.0)
            store(v, j, tail)
            squares += tail * tail
        if total(squares) > 1e-200:
            length = math.copysign(math.sqrt(head * head + total(squares)), head)
            beside[k], scale = -length, 1.0 / math.sqrt(length * (length + head))
            for j in range(0, v.size, WIDTH):
                lead = where(from_lane(k + 1 - j), length + head, 0.0)
                store(v, j, where(from_lane(k + 2 - j), load(v, j), lead) * scale)
            _reflect_both_sides(a, k, v, spare)


@inline_routine
def _rotate(upper: VectorOut, lower: VectorOut, cosine: float, sine: float) -> None:
    for j in range(0, upper.size, WIDTH):
        a, b = load(upper, j), load(lower, j)
        store(upper, j, cosine * a - sine * b)
        store(lower, j, sine * a + cosine * b)


@inline_routine
def _chase(first: int, last: int, diagonal: VectorOut, beside: VectorOut, rows: MatrixOut) -> None:
    """Take one QL step on a block, with Wilkinson's shift."""
    gap, corner = 0.5 * (diagonal[first + 1] - diagonal[first]), beside[first]
    reach = gap + math.copysign(math.sqrt(gap * gap + corner * corner), gap)
    pivot = diagonal[last] - (diagonal[first] - corner * corner / reach)
    cosine, sine, moved = 1.0, 1.0, 0.0
    for i in range(last - 1, first - 1, -1):
        bulge, kept = sine * beside[i], cosine * beside[i]
        square = bulge * bulge + pivot * pivot
        beside[i + 1] = math.sqrt(square)
        inverse = beside[i + 1] * (1.0 / square)  # the division starts early
        cosine, sine, lower = pivot * inverse, bulge * inverse, diagonal[i + 1] - moved
        turn = (diagonal[i] - lower) * sine + 2.0 * cosine * kept
        moved, pivot = sine * turn, cosine * turn - kept
        diagonal[i + 1] = lower + moved
        _rotate(rows[i], rows[i + 1], cosine, sine)
    diagonal[first], beside[first], beside[last] = diagonal[first] - moved, pivot, 0.0


@routine
def eigen(matrix: Matrix, values: VectorOut, vectors: MatrixOut, table: MatrixOut) -> bool:
    """Decompose a matrix of entries near 1 from its lower triangle; return whether that worked.

    The values come largest first, and their vectors as rows.
    """
    h = values.size
    a, rows, diagonal, beside = table[:h], table[h : 2 * h], table[2 * h], table[2 * h + 1]
    clear(table)
    for i in range(h):
        rows[i, i] = 1.0
        for j in range(i + 1):
            a[i, j] = a[j, i] = matrix[i, j]
    _tridiagonalise(a, diagonal, beside, table[2 * h + 2])
    for k in range(h - 3, -1, -1):
        v = a[k, (k + 1) & -WIDTH :]
        for i in range(k + 1, h):
            row = rows[i, (k + 1) & -WIDTH :]
            amount = dot(v, row)
            for j in range(0, v.size, WIDTH):
                store(row, j, load(row, j) - amount * load(v, j))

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
    for i in range(h):
        largest = 0
        for j in range(h):
            if math.isnan(diagonal[j]):
                return False
            largest = j if diagonal[j] > diagonal[largest] else largest
        values[i], diagonal[largest] = diagonal[largest], -math.inf
        set_multiple(1.0, rows[largest, :h], vectors[i])
    return first == h
