"""Cholesky's factor of the unit cross products, its inverse, and the responses' coordinates."""

import math

from .arrays import Matrix, MatrixOut, VectorOut
from .compiler import routine
from .lanes import WIDTH, entry, from_lane, load, store, store_first, where
from .lapack import LEFT, NO, TRANSPOSE, UPPER, dpotrf, dtrsm, dtrtri
from .layout import GRAM_LIMIT
from .memory import empty
from .products import multiply_rows
from .vectors import clear, set_multiple, transpose

# Up to this many columns, LAPACK's calls cost more than the arithmetic.
SMALL = 40
# Up to this many responses are carried through the elimination.
CARRIED = 8


@routine
def _eliminate(
    cross: Matrix,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    table: MatrixOut,
    pivots: VectorOut,
) -> bool:
    """Reduce the rows [G, g, I] to [R, z, R′⁻¹] in one sweep."""
    p, known, width = factor.shape[0], factor.shape[0] + z.shape[0], table.shape[1]
    clear(table)
    for i in range(p):
        table[i, i] = table[i, known + i] = 1.0
        for j in range(i + 1, known):
            table[i, j] = cross[1 + j, 1 + i]
    for i in range(p):
        for at in range(i & -WIDTH, known + i, WIDTH):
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
        set_multiple(root, table[i, known : known + p], inverse[i])
        for k in range(z.shape[0]):
            z[k, i] = root * table[i, p + k]
    return True


@routine
def project_products(cross: Matrix, inverse: Matrix, z: MatrixOut) -> None:
    """Compute the responses' coordinates from their products with the unit columns."""
    p = len(inverse)
    moments = empty(len(z), p)
    for k in range(len(z)):
        set_multiple(1.0, cross[1 + p + k, 1 : 1 + p], moments[k])
    multiply_rows(moments, inverse, z)


@routine
def invert(factor: Matrix, inverse: MatrixOut) -> bool:
    """Set inverse = R′⁻¹, and return whether R has no zero on its diagonal."""
    transpose(factor, inverse)
    return bool(dtrtri(UPPER, NO, len(factor), inverse, len(factor)) == 0)


@routine
def cholesky(
    cross: Matrix,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    table: MatrixOut,
    pivots: VectorOut,
) -> bool:
    """Factor the products that `survey` leaves; return False if they are too near singular.

    A constant column passes as one that is orthogonal to the rest.
    """
    p = factor.shape[0]
    if p <= SMALL:
        carried = z[: len(z) if len(z) <= CARRIED else 0]
        found = _eliminate(cross, factor, inverse, carried, table, pivots)
        if found and len(z) > CARRIED:
            project_products(cross, inverse, z)
        return found
    clear(inverse)
    for j in range(p):
        set_multiple(1.0, cross[1 + j, 1 : 1 + j], inverse[j])
        inverse[j, j] = 1.0
    for k in range(z.shape[0]):
        set_multiple(1.0, cross[1 + p + k, 1 : 1 + p], z[k])
    if dpotrf(UPPER, p, inverse, p) != 0:
        return False
    for j in range(p):
        if inverse[j, j] ** 2 * GRAM_LIMIT < 1.0:  # the rest would be wasted
            return False
    dtrsm(LEFT, UPPER, TRANSPOSE, NO, p, z.shape[0], 1.0, inverse, p, z, p)
    transpose(inverse, factor)
    return bool(dtrtri(UPPER, NO, p, inverse, p) == 0)
