"""The distribution function and the density of the mixtures that users bring; see `pieces`."""

import math

from .arrays import Indices, MatrixOut, Vector, VectorOut
from .compiler import driver, inline_routine
from .lanes import WIDTH, load, load_first, spread, store, total, where
from .mata import Mixture
from .memory import empty
from .pieces import BAD_THETA, BAD_WEIGHTS, VALID, WEIGHT_SUM_TOLERANCE, fault_of, own_values
from .student import t_densities, t_tails
from .vectors import fill

# A table has a column for each candidate at each of some points, so that every lane has work.
_ESTIMATE, _SE, _DF, _WEIGHT, _PEAK, _POINT, _VALUE = range(7)
_COLUMNS = 512


@inline_routine
def _enter(
    pieces: Mixture, peaks: Vector, r: int, count: int, point: float, table: MatrixOut, at: int
) -> None:
    """Copy mixture r into the table from column `at` on."""
    estimates, se, df, weights = pieces
    estimate, error = own_values(estimates, r, count), own_values(se, r, count)
    freedom, weight = own_values(df, r, count), own_values(weights, r, count)
    m = 0
    while True:  # a test at the end is quicker for the usual single turn
        store(table[_ESTIMATE], at + m, load_first(estimates, estimate + m, count - m))
        store(table[_SE], at + m, load_first(se, error + m, count - m))
        store(table[_WEIGHT], at + m, load_first(weights, weight + m, count - m))
        store(table[_POINT], at + m, point)
        if df.size:
            store(table[_DF], at + m, load_first(df, freedom + m, count - m))
        if peaks.size:
            store(table[_PEAK], at + m, load_first(peaks, freedom + m, count - m))
        m += WIDTH
        if m >= count:
            return


@inline_routine
def _evaluate(table: MatrixOut, used: int, density: bool) -> None:
    for i in range(0, used, WIDTH):
        gap = load_first(table[_ESTIMATE], i, used - i) - load_first(table[_POINT], i, used - i)
        error = load_first(table[_SE], i, used - i)
        smooth = error > 1e-305
        inverse = 1.0 / error
        t, df = where(smooth, gap * inverse, 0.0), where(smooth, load(table[_DF], i), math.inf)
        if density:
            values = where(smooth, t_densities(t, df, load(table[_PEAK], i)) * inverse, 0.0)
        else:
            values = where(smooth, t_tails(t, df)[0], where(gap <= 0.0, 1.0, 0.0))
        weight = load(table[_WEIGHT], i)
        store(table[_VALUE], i, where(weight > 0.0, weight * values, 0.0))


@inline_routine
def _add_up(table: MatrixOut, at: int, count: int) -> tuple[float, float]:
    """Return the sums of a mixture's values and of its weights."""
    value = whole = 0.0
    if count < WIDTH:
        for m in range(at, at + count):
            value, whole = value + table[_VALUE, m], whole + table[_WEIGHT, m]
        return value, whole
    values = wholes = spread(0.0)
    for m in range(0, count, WIDTH):
        values += load_first(table[_VALUE], at + m, count - m)
        wholes += load_first(table[_WEIGHT], at + m, count - m)
    return total(values), total(wholes)


@driver
def evaluate_curve(
    first: int,
    last: int,
    count: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    density: bool,
    peaks: Vector,
    points: Vector,
    owners: Indices,
    out: VectorOut,
) -> int:
    """Set out[i] to the distribution function of mixture owners[i] at points[i]; return any fault.

    The `density` needs `peaks`, the t densities at 0 for each `df`. One point may serve for all,
    and with no `owners` the mixtures come in turn.
    """
    together = _COLUMNS // count + 1
    table = empty(_VALUE + 1, together * count + WIDTH)
    if not df.size:
        fill(table[_DF], math.inf)
        fill(table[_PEAK], 1.0 / math.sqrt(2.0 * math.pi))
    for start in range(first, last, together):
        stop, used = min(start + together, last), 0
        for i in range(start, stop):
            r, point = owners[i] if owners.size else i, points[i if points.size > 1 else 0]
            if math.isnan(point):
                return BAD_THETA
            _enter((estimates, se, df, weights), peaks, r, count, point, table, used)
            used += count
        shares = table[_WEIGHT, :used]
        fault = fault_of((table[_ESTIMATE, :used], table[_SE, :used], table[_DF, :used], shares))
        if fault:
            return fault
        _evaluate(table, used, density)
        for i in range(start, stop):
            value, whole = _add_up(table, (i - start) * count, count)
            if not abs(whole - 1.0) <= WEIGHT_SUM_TOLERANCE:
                return BAD_WEIGHTS
            out[i] = value / whole
    return VALID
