"""From a filter to the parameters and their covariance, in the user's units."""

import math

from ..arrays import Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from ..compression.layout import (
    FIXED,
    NORM,
    RANK,
    RSS,
    SCALE,
    Coordinates,
    designs_in,
    replications_of,
    to_unit_columns,
    to_user_units,
)
from ..jit.compiler import allocating_routine, driver, routine, strict_routine
from ..jit.memory import empty
from ..linalg.products import multiply, multiply_columns
from ..linalg.vectors import combine_rows, copy, dot, fill, set_multiple, set_product
from .filters import GRID, Filters, searched_grid, set_shares
from .guard import allocate_guard, plausible_length, tabulate_guard

# The rows of `totals`: each replication's m, its unit RSS, and its effective degrees of freedom.
TUNING, FIT_RSS, EDF = 0, 1, 2
# So many responses on one design share a pass over its loadings.
_GROUP = 64


@routine
def _combine(amounts: Matrix, rows: Matrix, out: MatrixOut) -> None:
    if len(amounts) == 1:
        combine_rows(amounts[0], rows, out[0])
    else:
        multiply(amounts, rows, out)


@allocating_routine
def _assemble(first: int, last: int, fitted: Matrix, data: Coordinates, params: MatrixOut) -> None:
    (_, responses, h), p = data.z.shape, data.loadings.shape[2]
    group = min(responses, last - first, _GROUP)
    amounts, rotated, beta = empty(group, h), empty(group, h), empty(group, p)
    while first < last:
        d, k = divmod(first, responses)
        count = min(group, responses - k, last - first)
        for i in range(count):
            set_product(fitted[(first + i) % len(fitted)], data.z[d, k + i], amounts[i])
        if data.rotation is None:
            _combine(amounts[:count], data.loadings[d], beta)
        else:
            _combine(amounts[:count], data.rotation[d], rotated)
            _combine(rotated[:count], data.loadings[d], beta)
        for i in range(count):
            to_user_units(beta[i], data.columns[d], k + i, params[first + i])
        first += count


@driver
def assemble_filters(
    first: int, last: int, fitted: Matrix, data: Coordinates, params: MatrixOut
) -> float:
    """Compute the parameters that keep the share `fitted` of each coordinate.

    Returns about the worst condition number of these designs, or infinity if one lacks full rank.
    """
    _assemble(first, last, fitted, data, params)
    (_, h, p), worst = data.loadings.shape, 1.0
    for d in designs_in(first, last, data.z.shape[1]):
        trace, varying = 0.0, 0
        for i in range(h):
            trace += dot(data.loadings[d, i], data.loadings[d, i])
        for j in range(p):
            varying += data.columns[d, NORM, j] > 0.0
        worst = max(worst, math.sqrt(trace) if data.facts[d, RANK] == varying else math.inf)
    return worst


@routine
def _lowest(scores: Vector) -> int:
    """Return where the lowest score is. A gain at rounding level is a tie, which the first wins."""
    best, bar = 0, math.inf
    for g in range(scores.size):
        if scores[g] < bar:
            best, bar = g, scores[g] * (1.0 - 1e-13)
    return best


@routine
def _summarise(shares: Matrix, data: Coordinates, r: int, totals: MatrixOut) -> None:
    """Store the RSS and edf of the filter whose f and q are the rows of `shares`."""
    d, k = divmod(r, data.z.shape[1])
    rss, edf, z = data.columns[d, RSS, data.loadings.shape[2] + k], 0.0, data.z[d, k]
    for i in range(z.size):
        edf, rss = edf + shares[0, i], rss + (shares[1, i] * z[i]) ** 2
    totals[FIT_RSS, r], totals[EDF, r] = rss, data.facts[d, FIXED] + edf


@driver
def apply_filters(
    first: int,
    last: int,
    filters: Filters,
    data: Coordinates,
    scores: Matrix | None,
    guarded: bool,
    totals: MatrixOut,
    fitted: MatrixOut,
    params: MatrixOut,
) -> None:
    """Fit each replication at its lowest score or, with no scores, at totals[TUNING].

    If `guarded`, only the m that are plausible compete. Where all replications have one filter,
    `fitted` needs only one row.
    """
    (_, responses, h), points = data.z.shape, 1 if scores is None else scores.shape[1]
    shares, tabulated = empty(points, 2, h), empty(points)  # responses often choose alike
    guard = allocate_guard(h if guarded else 0, points)
    for d in designs_in(first, last, responses):
        step, ratios = filters.steps[d % filters.steps.size], filters.ratios[d]
        length, end = (1, 0.0) if scores is None else searched_grid(filters, d, data.facts[d])
        unshrunk = tabulate_guard(ratios, step, length, guard) if guarded else 0
        fill(tabulated, math.nan)
        for r in replications_of(d, first, last, responses):
            slot, m = 0, totals[TUNING, r]
            if scores is not None:
                allowed = plausible_length(data, r, length, unshrunk, guard) if guarded else length
                slot = _lowest(scores[r, :allowed])
                m = end if slot == length - 1 else GRID[slot]
                totals[TUNING, r] = m = math.nan if math.isnan(scores[r, slot]) else m
            own = shares[slot]
            if math.isnan(m + step):
                fill(own[0], math.nan)
                fill(own[1], math.nan)
            elif m != tabulated[slot]:
                set_shares(ratios, step, m, filters.ridge, own[0], own[1])
            tabulated[slot] = m
            _summarise(own, data, r, totals)
            copy(own[0], fitted[r % len(fitted)])
    _assemble(first, last, fitted, data, params)


@routine
def _load_parameters(
    fitted: Vector, data: Coordinates, d: int, spare: MatrixOut, units: VectorOut, out: MatrixOut
) -> None:
    """Set out[i, j] to what coordinate i adds to parameter j, in its unit; i = 0 is the mean."""
    inverse, columns, zeros, unit = data.loadings[d], data.columns[d], spare[0], spare[1]
    p = inverse.shape[1]
    lead = units.size - p
    fill(out[0], 0.0)
    for j in range(p):
        units[lead + j], zeros[j] = columns[SCALE, j] or math.nan, 0.0
    if lead:
        units[0] = to_unit_columns(1.0, zeros[:p], columns, data.facts[d], unit)
        out[0, 0] = unit[0]
    for i in range(len(inverse)):
        set_multiple(fitted[i], inverse[i], out[1 + i, lead:])
        if lead:
            out[1 + i, 0] = fitted[i] * dot(inverse[i], unit[1:])


@driver
def filter_covariances(
    first: int,
    last: int,
    fitted: Matrix,
    data: Coordinates,
    sigma2: Vector,
    omega: Cube | None,
    se: MatrixOut,
    cov: CubeOut | None,
) -> None:
    """Compute each filter's standard errors and any `cov`, given the inverse as loadings.

    The covariance of z is `omega`, or else sigma2 · I, which gives the σ² X_{n,α} X′_{n,α} of
    Neblik (2008, "Erwartungswert, Varianz, etc.").
    """
    (_, h, p), n, responses = data.loadings.shape, se.shape[1], data.z.shape[1]
    loadings, spare, units, variances = empty(h + 1, n), empty(2, p + 1), empty(n), empty(n)
    weighted = loadings if omega is None else empty(h + 1, n)
    products, scales = empty(0 if cov is None else n, n), empty(n)
    for r in range(first, last):
        d, k = divmod(r, responses)
        if r == first or k == 0 or len(fitted) > 1 or omega is not None:  # else as for the last
            _load_parameters(fitted[r % len(fitted)], data, d, spare, units, loadings)
            if omega is not None:
                multiply(omega[r], loadings, weighted)
            fill(variances, 0.0)
            for i in range(h + 1):
                for j in range(n):
                    variances[j] += loadings[i, j] * weighted[i, j]
            if cov is not None:
                multiply_columns(loadings, weighted, products)
        deviation = math.sqrt(sigma2[r]) if omega is None else 1.0
        set_multiple(data.columns[d, NORM, p + k] * deviation, units, scales)
        for j in range(n):
            se[r, j] = math.sqrt(abs(variances[j])) * scales[j]
        if cov is not None:
            _scale_symmetric(products, scales, cov[r])


@strict_routine
def _scale_symmetric(products: Matrix, scales: Vector, out: MatrixOut) -> None:
    for i in range(scales.size):
        for j in range(scales.size):
            out[i, j] = products[i, j] * (scales[i] * scales[j])
