"""Information-criterion weights, and packing any weights by their support."""

import math

from .arrays import IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import inline_routine, kernel
from .elementary import exp, log
from .lanes import WIDTH, everywhere, load_first, spread, store_first, where
from .sets import in_groups, least_of, padded_with, read, sum_of, write

AIC, AICC, BIC = 0, 1, 2


@kernel
def information_values(
    criterion: int, rss: Matrix, priced: Matrix, counts: Vector, values: MatrixOut
) -> None:
    """Compute T log RSS plus the penalty, which counts σ; it is infinite where undefined."""
    size = rss.shape[1]
    for r in range(len(rss)):
        own, count = priced[r % len(priced)], counts[r % counts.size]
        for m in range(0, size, WIDTH):
            k, square = load_first(own, m, size - m) + 1.0, load_first(rss[r], m, size - m)
            penalty = k * (math.log(count) if criterion == BIC else 2.0)
            if criterion == AICC:
                penalty = where(k + 1.0 < count, penalty * count / (count - k - 1.0), math.inf)
            value = count * log(where(square > 1e-300, square, 1e-300)) + penalty
            store_first(values[r], m, size - m, where(k > 0.0, value, math.inf))


@inline_routine
def _weigh(values: Vector, count: int, across: bool, weights: VectorOut) -> bool:
    lowest, sums, steps = spread(math.inf), spread(0.0), range(0, count, 1 if across else WIDTH)
    for m in steps:
        own = padded_with(math.inf, read(values, m, count, across), m, count, across)
        lowest = where(own < lowest, own, lowest)
    least = least_of(lowest, across)
    for m in steps:
        own = exp(0.5 * least - 0.5 * read(values, m, count, across))
        write(weights, m, count, across, own)
        sums += padded_with(0.0, own, m, count, across)
    whole = sum_of(sums, across)
    inverse = 1.0 / whole
    for m in steps:
        write(weights, m, count, across, read(weights, m, count, across) * inverse)
    return bool(everywhere(whole > 0.0))


@kernel
def akaike_weights(values: Vector, count: int, weights: VectorOut) -> bool:
    """Set weights ∝ exp(−values / 2) in sets of `count`; return whether none had to be NaN."""
    grouped, valid = count * in_groups(count, values.size // count), True
    for at in range(0, grouped, WIDTH * count):
        valid &= _weigh(values[at:], count, True, weights[at:])
    for at in range(grouped, values.size, count):
        valid &= _weigh(values[at:], count, False, weights[at:])
    return valid


@kernel
def pack_weights(
    weights: Matrix, starts: IndicesOut, candidates: IndicesOut, packed: VectorOut
) -> int:
    """List each row's positive weights, and return their number."""
    count = starts[0] = 0
    for r in range(len(weights)):
        for m in range(weights.shape[1]):
            candidates[count], packed[count] = m, weights[r, m]
            count += weights[r, m] > 0.0
        starts[r + 1] = count
    return count
