"""Linear combinations of the parameters, and their variances, in unit columns and in the basis."""

import math

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, inline_routine
from .lanes import (
    WIDTH,
    absolute,
    load,
    load_first,
    pick,
    spread,
    sqrt,
    store,
    store_first,
    total,
    where,
)
from .lapack import NO, TRANSPOSE, dgemm
from .layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT
from .memory import empty
from .products import gram_of_columns, mirror, multiply, multiply_columns
from .vectors import dot, fill, padded, prefetch_later, set_multiple


@inline_routine
def _centre(
    lead: float, contrast: Vector, columns: Matrix, root_weight: float, unit: VectorOut
) -> float:
    """Express a contrast in the unit columns, intercept first; return the unit that it is in."""
    unit[0] = lead / root_weight
    p, sizes = contrast.size, spread(abs(unit[0]))
    for j in range(0, p, WIDTH):
        values = load_first(contrast, j, p - j) - lead * load_first(columns[ORIGIN], j, p - j)
        values -= lead * load_first(columns[OFFSET], j, p - j)
        values *= load_first(columns[SCALE], j, p - j)
        store_first(unit, 1 + j, p - j, values)
        sizes = where(absolute(values) > sizes, absolute(values), sizes)
    size = total(sizes * (1.0 / WIDTH))
    if 1e-30 < size < 1e30:
        return 1.0
    for j in range(unit.size if size else 0):
        unit[j] /= size
    return float(size)


@driver
def express_contrasts(
    contrasts: Cube,
    leads: Matrix,
    directions: Cube,
    columns: Cube,
    facts: Matrix,
    response: int,
    unit: CubeOut,
    coordinates: CubeOut,
    squares: MatrixOut,
    base: MatrixOut,
    size: MatrixOut,
) -> None:
    """Convert contrasts, with `leads` as their weights on the intercept, for each design.

    `unit` and `coordinates` receive them for the unit columns and for the basis, the intercept's
    entry first, and `squares` the squared lengths of the latter. A value v of these is
    base + size · v to the user, for the replications from number `response` of the first design on.
    """
    n, h, p = unit.shape[1], directions.shape[1], directions.shape[2]
    each = len(base) // len(unit)
    for d in range(len(unit)):
        prefetch_later(directions[d])
        prefetch_later(columns[d])
        root_weight = math.sqrt(facts[d, WEIGHT])
        own, own_leads = contrasts[d % len(contrasts)], leads[d % len(leads)]
        for i in range(n):
            largest = _centre(own_leads[i], own[i], columns[d], root_weight, unit[d, i])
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
        for i in range(n):
            squares[d, i] = dot(coordinates[d, i], coordinates[d, i])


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
    loadings, unit, d, holder = empty(h + 1, n), empty(p + 1), 0, -1
    units, deviations, scales = empty(padded(n)), empty(padded(n)), empty(padded(n))
    weighted, zeros = empty(h + 1, n) if omega.size else loadings, empty(p)
    fill(zeros, 0.0)
    for r in range(first, last):
        if r > holder:
            # The last replication to share these products holds them, and scales them in place.
            d = r // responses
            holder = r if len(fitted) > 1 or omega.size else min(last, (d + 1) * responses) - 1
            fill(loadings[0], 0.0)
            set_multiple(1.0, columns[d, SCALE, :p], units[lead:])
            if lead:
                units[0] = _centre(1.0, zeros, columns[d], math.sqrt(facts[d, WEIGHT]), unit)
                loadings[0, 0] = unit[0]
            for i in range(h):
                share = fitted[r if len(fitted) > 1 else 0, i]
                set_multiple(share, directions[d, i], loadings[1 + i, lead:])
                if lead:
                    loadings[1 + i, 0] = share * dot(directions[d, i], unit[1:])
            if omega.size:
                multiply(omega[r], loadings, weighted)
            for j in range(0, n, WIDTH):
                sums, own = spread(0.0), load_first(units, j, n - j)
                for i in range(h + 1):
                    sums += load_first(loadings[i], j, n - j) * load_first(weighted[i], j, n - j)
                store(deviations, j, sqrt(absolute(sums)))
                store(units, j, where(own == 0.0, math.nan, own))
            if cov.size and omega.size:
                multiply_columns(loadings, weighted, cov[holder])
            elif cov.size:
                gram_of_columns(loadings, False, cov[holder])
                mirror(cov[holder])
        factor = columns[d, NORM, p + r - d * responses]
        factor *= 1.0 if omega.size else math.sqrt(sigma2[r])
        for j in range(0, n, WIDTH):
            store(scales, j, load(units, j) * factor)
            store_first(se[r], j, n - j, load(deviations, j) * load(scales, j))
        for i in range(n if cov.size else 0):
            source, target, row_scale = cov[holder, i], cov[r, i], spread(scales[i])
            for j in range(0, n & -WIDTH, WIDTH):
                store(target, j, load(source, j) * (load(scales, j) * row_scale))
            for j in range(n & -WIDTH, n):
                target[j] = pick(spread(source[j]) * (scales[j] * row_scale), 0)
