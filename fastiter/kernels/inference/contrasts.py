"""Linear combinations of the parameters, in unit columns and in the basis."""

import math
from typing import NamedTuple

from ..arrays import Cube, CubeOut, Matrix, MatrixOut
from ..compression.layout import NORM, OFFSET, ORIGIN, Coordinates, to_unit_columns
from ..jit.compiler import kernel
from ..jit.lapack import NO, TRANSPOSE, dgemm
from ..linalg.vectors import dot, prefetch_later


class Expressed(NamedTuple):
    """n contrasts for some replications. A value v of one is base + size · v to the user."""

    unit: CubeOut  # (designs, n, 1 + p), on the intercept's and the unit columns
    coordinates: CubeOut  # (designs, n, 1 + h), on the basis
    squares: MatrixOut  # (designs, n), the squared lengths of the coordinates
    base: MatrixOut  # (replications, n)
    size: MatrixOut  # (replications, n); NaN for a contrast of constant columns alone


@kernel
def express_contrasts(
    slopes: Cube, leads: Matrix, data: Coordinates, first: int, out: Expressed
) -> None:
    """Convert contrasts for the replications from `first` on, given the inverse as loadings.

    `slopes` and `leads` are their weights on the coefficients and on the intercept.
    """
    unit, coordinates, squares, base, size = out
    n, (_, h, p), each = unit.shape[1], data.loadings.shape, len(base) // len(unit)
    start, response = divmod(first, data.z.shape[1])
    for e in range(len(unit)):
        inverse, columns = data.loadings[start + e], data.columns[start + e]
        prefetch_later(inverse)
        prefetch_later(columns)
        own, own_leads, facts = (
            slopes[e % len(slopes)],
            leads[e % len(leads)],
            data.facts[start + e],
        )
        for i in range(n):
            largest = to_unit_columns(own_leads[i], own[i], columns, facts, unit[e, i])
            for j in range(0 if largest else p):
                largest = math.nan if own[i, j] else largest
            coordinates[e, i, 0] = unit[e, i, 0]
            for k in range(each):
                j = p + response + k
                base[e * each + k, i] = own_leads[i] * (columns[ORIGIN, j] + columns[OFFSET, j])
                size[e * each + k, i] = largest * columns[NORM, j]
        given, found = unit[e, 0, 1:], coordinates[e, 0, 1:]
        if n == 1:  # in a batch, a call to BLAS would cost more than the arithmetic
            for i in range(h):
                found[i] = dot(inverse[i], given)
        else:
            dgemm(TRANSPOSE, NO, h, n, p, 1.0, inverse, p, given, p + 1, 0.0, found, h + 1)
        for i in range(n):
            squares[e, i] = dot(coordinates[e, i], coordinates[e, i])
