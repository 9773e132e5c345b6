"""Cholesky's factor R of a matrix of correlations, and its inverse."""

import math

from ..arrays import AnyMatrix, Matrix, MatrixOut, VectorOut
from ..jit.compiler import allocating_routine, routine
from ..jit.lanes import WIDTH, entry, from_lane, load, load_first, store, store_first, where
from ..jit.lapack import NO, UPPER, dpotrf, dtrtri
from .vectors import aligned_empty, clear, transpose

# Up to this many columns, LAPACK's calls cost more than the arithmetic.
_SMALL = 40


@allocating_routine
def allocate_table(p: int) -> MatrixOut:
    """Allocate the workspace of `cholesky`."""
    return aligned_empty(min(p, _SMALL), 2 * p)


@routine
def _eliminate(
    gram: AnyMatrix, factor: MatrixOut, inverse: MatrixOut, table: MatrixOut, pivots: VectorOut
) -> bool:
    """Reduce the rows [G, I] to [R, R′⁻¹] in one sweep."""
    p, width = table.shape
    clear(table)
    for i in range(p):
        table[i, i] = table[i, p + i] = 1.0
        for j in range(i + 1, p):
            table[i, j] = gram[j, i]
    for i in range(p):
        for at in range(i & -WIDTH, p + i, WIDTH):
            values = load(table, i * width + at)
            for j in range(i):
                values -= (entry(table, j * width + i) * pivots[j]) * load(table, j * width + at)
            store(table, i * width + at, values)
        if not table[i, i] > 0.0:
            return False
        pivots[i] = 1.0 / table[i, i]
    for i in range(p):
        root = math.sqrt(pivots[i])
        for at in range(0, p, WIDTH):
            upper = where(from_lane(i - at), root * load(table, i * width + at), 0.0)
            store_first(factor, i * p + at, p - at, upper)
            lower = root * load_first(table, i * width + p + at, p - at)
            store_first(inverse, i * p + at, p - at, lower)
    return True


@routine
def invert(factor: Matrix, inverse: MatrixOut) -> bool:
    """Set inverse = R′⁻¹, and return whether R has no zero on its diagonal."""
    transpose(factor, inverse)
    return bool(dtrtri(UPPER, NO, len(factor), inverse, len(factor)) == 0)


@routine
def cholesky(
    gram: AnyMatrix, factor: MatrixOut, inverse: MatrixOut, table: MatrixOut, pivots: VectorOut
) -> bool:
    """Find R and R′⁻¹ from the entries below a unit diagonal; return whether R exists."""
    p = len(factor)
    if p <= _SMALL:
        return _eliminate(gram, factor, inverse, table, pivots)
    for i in range(p):
        for j in range(p):
            inverse[i, j] = gram[i, j] if j < i else 1.0 * (i == j)
    if dpotrf(UPPER, p, inverse, p) != 0:
        return False
    transpose(inverse, factor)
    return invert(factor, inverse)
