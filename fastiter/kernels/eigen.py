"""The eigenvectors of a symmetric matrix that has been made tridiagonal.

Eigenvalues are found to rounding error in the largest. They come largest first, and their vectors
as rows.
"""

import math

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import inline_routine, routine
from .lanes import WIDTH, load, store
from .lapack import IDENTITY, dstedc
from .layout import EPS
from .memory import empty
from .tridiagonal import reflect_back
from .vectors import clear, dot, set_multiple

# Up to this side, QL steps on whole rows in lanes are quicker than LAPACK.
SMALL_SIDE = 32 * WIDTH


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
def small_eigen(
    diagonal: VectorOut,
    beside: VectorOut,
    table: Matrix,
    values: VectorOut,
    vectors: MatrixOut,
    rows: MatrixOut,
) -> bool:
    """Take implicit QL steps; return whether they converged. `rows` is a square of whole lanes."""
    h = values.size
    clear(rows)
    for k in range(h - 1, -1, -1):
        u, rows[k, k] = table[1 + k, (k + 1) & -WIDTH :], 1.0
        for i in range(k + 1, h):
            row = rows[i, (k + 1) & -WIDTH :]
            amount = dot(u, row)
            for j in range(0, u.size, WIDTH):
                store(row, j, load(row, j) - amount * load(u, j))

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


@routine
def large_eigen(
    diagonal: Vector, beside: VectorOut, table: MatrixOut, values: VectorOut, vectors: MatrixOut
) -> bool:
    """Divide and conquer by LAPACK; return whether that converged."""
    h = values.size
    work, integers = empty(h * h + 4 * h + 1), empty(3 * h + 2)
    set_multiple(-1.0, diagonal, values)  # the sign puts the largest eigenvalue first
    set_multiple(-1.0, beside, beside)
    info = dstedc(IDENTITY, h, values, beside, vectors, h, work, work.size, integers, 5 * h + 3)
    set_multiple(-1.0, values, values)
    reflect_back(table, vectors)
    return bool(info == 0)
