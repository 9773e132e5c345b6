"""Information criteria, and the weights that follow from them."""

import math

from ..arrays import AnyVector, Matrix, MatrixOut
from ..jit.compiler import kernel
from ..jit.elementary import exp
from ..jit.lanes import WIDTH, load_first, store_first
from ..linalg.vectors import rescale

AIC, AICC, BIC = 0, 1, 2


@kernel
def information_values(
    criterion: int, k: Matrix, further: int, counts: AnyVector, values: MatrixOut
) -> None:
    """Turn each log L into −2 log L plus 2K, 2KT / (T − K − 1) or K log T, for K parameters.

    K is k + `further`. A value is infinite where that is undefined, or k is NaN.
    """
    for r in range(len(values)):
        own, count, out = k[r % len(k)], counts[r % counts.size], values[r]
        price = math.log(count) if criterion == BIC else 2.0
        for m in range(out.size):
            spare = count - own[m] - further - 1.0 if criterion == AICC else count
            penalty = price * (own[m] + further) * (count / spare)
            out[m] = penalty - 2.0 * out[m] if (own[m] >= 0.0) & (spare > 0.0) else math.inf


@kernel
def akaike_weights(values: Matrix, weights: MatrixOut) -> bool:
    """Set each row's weights ∝ exp(−values / 2); return whether none had to be NaN."""
    count, valid = values.shape[1], True
    for r in range(len(values)):
        own, out, least, whole = values[r], weights[r], math.inf, 0.0
        for m in range(count):
            least = min(least, own[m])
        for m in range(0, count, WIDTH):
            store_first(out, m, count - m, exp(0.5 * least - 0.5 * load_first(own, m, count - m)))
        for m in range(count):
            whole += out[m]
        rescale(out, 1.0 / whole)
        valid &= whole > 0.0
    return valid
