"""Information-criterion weights, and packing any weights by their support."""

import math

from .arrays import IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import kernel
from .elementary import exp, log
from .lanes import WIDTH, from_lane, load_first, pick, spread, store_first, total, where
from .vectors import set_multiple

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


@kernel
def akaike_weights(values: Matrix, weights: MatrixOut) -> bool:
    """Set weights ∝ exp(−values / 2), or NaN for a row with no such weights; return if none is."""
    size, valid = values.shape[1], True
    for r in range(len(values)):
        lowest, sums, least = spread(math.inf), spread(0.0), math.inf
        for m in range(0, size, WIDTH):
            own = where(from_lane(size - m), math.inf, load_first(values[r], m, size - m))
            lowest = where(own < lowest, own, lowest)
        for lane in range(WIDTH):
            least = min(least, pick(lowest, lane))
        for m in range(0, size, WIDTH):
            own = where(
                from_lane(size - m),
                0.0,
                exp(0.5 * least - 0.5 * load_first(values[r], m, size - m)),
            )
            store_first(weights[r], m, size - m, own)
            sums += own
        set_multiple(1.0 / total(sums), weights[r], weights[r])
        valid &= total(sums) > 0.0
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
