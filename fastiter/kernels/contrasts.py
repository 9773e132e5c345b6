"""Linear combinations of the parameters, and their variances, in unit columns and in the basis."""

import math

import numpy as np

from .arrays import AnyCube, AnyVector, Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, strict_routine
from .lapack import NO, TRANSPOSE, dgemm
from .layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT
from .products import multiply, multiply_columns
from .vectors import add_product, dot, fill, prefetch_later, set_multiple


@strict_routine
def _centre(
    lead: float, contrast: AnyVector, columns: Matrix, root_weight: float, unit: VectorOut
) -> float:
    """Express a contrast in the unit columns, intercept first; return the unit that it is in."""
    unit[0] = lead / root_weight
    size = abs(unit[0])
    for j in range(contrast.size):
        centred = (contrast[j] - lead * columns[ORIGIN, j]) - lead * columns[OFFSET, j]
        unit[1 + j] = value = centred * columns[SCALE, j]
        size = abs(value) if abs(value) > size else size
    if 1e-30 < size < 1e30:
        return 1.0
    for j in range(unit.size if size else 0):
        unit[j] /= size
    return float(size)


@driver
def express_contrasts(
    contrasts: AnyCube,
    leads: Matrix,
    directions: Cube,
    columns: Cube,
    facts: Matrix,
    response: int,
    unit: CubeOut,
    coordinates: CubeOut,
    base: MatrixOut,
    size: MatrixOut,
) -> None:
    """Convert contrasts, with `leads` as their weights on the intercept, for each design.

    `unit` and `coordinates` receive them for the unit columns and for the basis, the intercept's
    entry first. A value v of these is base + size · v to the user, for the replications from
    number `response` of the first design on.
    """
    n, h, p = unit.shape[1], directions.shape[1], directions.shape[2]
    each = len(base) // len(unit)
    for d in range(len(unit)):
        prefetch_later(directions[d])
        prefetch_later(columns[d])
        own, own_leads = contrasts[d % len(contrasts)], leads[d % len(leads)]
        for i in range(n):
            largest = _centre(
                own_leads[i], own[i], columns[d], math.sqrt(facts[d, WEIGHT]), unit[d, i]
            )
            for j in range(0 if largest else p):
                largest = math.nan if own[i, j] else largest
            coordinates[d, i, 0] = unit[d, i, 0]
            for k in range(each):
                j = p + response + k
                base[d * each + k, i] = own_leads[i] * (
                    columns[d, ORIGIN, j] + columns[d, OFFSET, j]
                )
                size[d * each + k, i] = largest * columns[d, NORM, j]
        if n == 1:
            for i in range(h):
                coordinates[d, 0, 1 + i] = dot(directions[d, i], unit[d, 0, 1:])
        else:
            slopes, out = unit[d, 0, 1:], coordinates[d, 0, 1:]
            dgemm(TRANSPOSE, NO, h, n, p, 1.0, directions[d], p, slopes, p + 1, 0.0, out, h + 1)


@driver
def filter_covariances(
    first: int,
    last: int,
    fitted: Matrix,
    directions: Cube,
    columns: Cube,
    facts: Matrix,
    sigma2: Vector,
    omega: Cube,
    se: MatrixOut,
    cov: CubeOut,
) -> None:
    """Compute each filter's standard errors and, unless `cov` is empty, its covariance matrix.

    The covariance of z is `omega` or, if that is empty, sigma2 · I.
    """
    h, p, n = directions.shape[1], directions.shape[2], se.shape[1]
    lead, responses = n - p, columns.shape[2] - p
    loadings, units, unit = np.empty((h + 1, n)), np.empty(n), np.empty(p + 1)
    spread, zeros = np.empty((h + 1, n)) if omega.size else loadings, np.zeros(p)
    for r in range(first, last):
        d, k = divmod(r, responses)
        fill(loadings[0], 0.0)
        if lead:
            units[0] = _centre(1.0, zeros, columns[d], math.sqrt(facts[d, WEIGHT]), unit)
            loadings[0, 0] = unit[0]
        for i in range(h):
            share = fitted[r % len(fitted), i]
            set_multiple(share, directions[d, i], loadings[1 + i, lead:])
            if lead:
                loadings[1 + i, 0] = share * dot(directions[d, i], unit[1:])
        if omega.size:
            multiply(omega[r], loadings, spread)
        factor = columns[d, NORM, p + k] * (1.0 if omega.size else math.sqrt(sigma2[r]))
        for j in range(n):
            own = units[0] if j < lead else columns[d, SCALE, j - lead]
            units[j] = own * factor if own else math.nan
        fill(se[r], 0.0)
        for i in range(h + 1):
            add_product(loadings[i], spread[i], se[r])
        for j in range(n):
            se[r, j] = math.sqrt(abs(se[r, j])) * units[j]
        if cov.size:
            multiply_columns(loadings, spread, cov[r])
            for i in range(n):
                for j in range(n):
                    cov[r, i, j] *= units[i] * units[j]
