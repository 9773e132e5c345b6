"""Checking and solving the mixtures that users bring.

Each of `estimates`, `se`, `df` and `weights` holds `count` values for every mixture in turn, or
just `count` that all share. An empty `df` stands for the normal distribution.
"""

import math

from .arrays import Cube, Vector, VectorOut
from .bootstrap import bootstrap_interval
from .compiler import driver, inline_routine
from .lanes import WIDTH, absolute, everywhere, from_lane, load, load_first, pick, spread, total
from .mata import Mixture, mata_limits
from .memory import empty
from .sets import in_groups
from .student import critical_values, normal_quantile
from .vectors import dot, fill, set_multiple
from .wald import wald_spreads

VALID, BAD_ESTIMATE, BAD_SE, BAD_DF, BAD_WEIGHTS, BAD_THETA = range(6)
WEIGHT_SUM_TOLERANCE = 1e-6
# Past these a limit could overflow.
LARGEST, LEAST_DF = 1e300, 0.1


@inline_routine
def own_values(values: Vector, r: int, count: int) -> int:
    """Return where the values of mixture r start."""
    return r * count if values.size > count else 0


@inline_routine
def _own(values: Vector, first: int, last: int, count: int) -> slice:
    return slice(own_values(values, first, count), own_values(values, last - 1, count) + count)


@inline_routine
def _mixtures(pieces: Mixture, first: int, last: int, count: int) -> Mixture:
    estimates, se, df, weights = pieces
    return (
        estimates[_own(estimates, first, last, count)],
        se[_own(se, first, last, count)],
        df[_own(df, first, last, count)],
        weights[_own(weights, first, last, count)],
    )


@inline_routine
def _within(values: Vector, least: float, most: float) -> bool:
    valid, whole = from_lane(0), values.size & -WIDTH
    for i in range(0, whole, WIDTH):
        valid = valid & (load(values, i) >= least) & (load(values, i) <= most)
    if whole < values.size:
        rest = load_first(values, whole, values.size - whole)
        valid = valid & ((rest >= least) & (rest <= most) | from_lane(values.size - whole))
    return bool(everywhere(valid))


@inline_routine
def fault_of(pieces: Mixture) -> int:
    """Check all but the weights' sums."""
    estimates, se, df, weights = pieces
    if not _within(weights, 0.0, 2.0):
        return BAD_WEIGHTS
    if not _within(df, LEAST_DF, math.inf):
        return BAD_DF
    if not _within(se, 0.0, LARGEST):
        return BAD_SE
    return VALID if _within(estimates, -LARGEST, LARGEST) else BAD_ESTIMATE


@inline_routine
def _share_out(weights: Vector, shares: VectorOut) -> bool:
    """Scale weights to sum to 1 exactly, and return whether they nearly did."""
    sums = spread(0.0)
    for m in range(0, weights.size, WIDTH):
        sums += load_first(weights, m, weights.size - m)
    set_multiple(1.0 / total(sums), weights, shares)
    return bool(abs(total(sums) - 1.0) <= WEIGHT_SUM_TOLERANCE)


@driver
def solve_mata_pieces(
    first: int,
    last: int,
    count: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    level: float,
    out: VectorOut,
) -> int:
    """Store each mixture's lower limit, upper limit and mean in turn; return any fault."""
    shares, normal_df, tail = empty(count), empty(0 if df.size else count), 0.5 * (1.0 - level)
    fill(normal_df, math.inf)
    pieces = estimates, se, df if df.size else normal_df, weights
    fault = fault_of(_mixtures(pieces, first, last, count))
    if fault:
        return fault
    normal = normal_quantile(tail)
    for r in range(first, last):
        centres, errors, freedom, own = _mixtures(pieces, r, r + 1, count)
        if not _share_out(own, shares):
            return BAD_WEIGHTS
        out[3 * r], out[3 * r + 1] = mata_limits((centres, errors, freedom, shares), tail, normal)
        out[3 * r + 2] = dot(shares, centres)
    return VALID


@inline_routine
def _store_wald(
    pieces: Mixture, r: int, count: int, across: bool, tail: float, normal: float, out: VectorOut
) -> bool:
    """Solve mixture r, or WIDTH from it on; return whether their weights sum to 1."""
    taken = WIDTH if across else 1
    own = _mixtures(pieces, r, r + taken, count)
    centre, half, whole = wald_spreads(own, count, across, tail, normal, True)
    for lane in range(taken):
        at, middle, reach = 3 * (r + lane), pick(centre, lane), pick(half, lane)
        out[at], out[at + 1], out[at + 2] = middle - reach, middle + reach, middle
    return bool(everywhere(absolute(whole - 1.0) <= WEIGHT_SUM_TOLERANCE))


@driver
def solve_wald_pieces(
    first: int,
    last: int,
    count: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    level: float,
    out: VectorOut,
) -> int:
    """Do the same for Wald limits."""
    estimates, se, df, weights = _mixtures((estimates, se, df, weights), first, last, count)
    fault = fault_of((estimates, se, df, weights))
    if fault:
        return fault
    tail, critical = 0.5 * (1.0 - level), empty(df.size)
    normal = normal_quantile(tail)
    critical_values(level, df, critical)
    mixtures, own = (estimates, se, critical, weights), out[3 * first :]
    grouped, valid = in_groups(count, last - first), True
    for r in range(0, grouped, WIDTH):
        valid &= _store_wald(mixtures, r, count, True, tail, normal, own)
    for r in range(grouped, last - first):
        valid &= _store_wald(mixtures, r, count, False, tail, normal, own)
    return VALID if valid else BAD_WEIGHTS


@driver
def summarise_replicates(
    first: int, last: int, replicates: Cube, weights: Vector, level: float, out: VectorOut
) -> int:
    """Do as `solve_mata_pieces` does, for mixtures of bootstrap replicates."""
    count, draws = replicates.shape[1], replicates.shape[2]
    shares, means, ones = empty(count), empty(count), empty(max(count, draws))
    fill(ones, 1.0)
    for r in range(first, last):
        for m in range(count):
            means[m] = dot(replicates[r, m], ones) / draws
        own = weights[_own(weights, r, r + 1, count)]
        fault = fault_of((means, ones, ones, own))
        if fault:
            return fault
        if not _share_out(own, shares):
            return BAD_WEIGHTS
        out[3 * r], out[3 * r + 1] = bootstrap_interval(replicates[r], shares, level)
        out[3 * r + 2] = dot(shares, means)
    return VALID
