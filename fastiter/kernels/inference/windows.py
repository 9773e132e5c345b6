"""The sums over moving windows of rows behind Newey and West's covariance."""

from ..arrays import Cube, CubesOut, Vector, VectorOut
from ..compression.blocks import block_length
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.products import add_cross_products
from ..linalg.vectors import aligned_empty, clear, dot, set_product


@routine
def _slide(q: Vector, e: Vector, start: int, lags: int, total: float, out: VectorOut) -> float:
    """Turn zeros into the sums of q e over windows that end from `start` on, after `total`."""
    set_product(q[start : start + out.size], e[start:], out)
    oldest = max(start - lags - 1, 0)
    old_q, old_e, later = q[oldest:], e[oldest:], out[oldest + lags + 1 - start :]
    for t in range(later.size):
        later[t] -= old_q[t] * old_e[t]
    for t in range(out.size):
        total += out[t]
        out[t] = total
    return total


@driver
def add_windows(Q: Cube, e: Cube, lags: int, first: int, last: int, omega: CubesOut) -> None:
    """Add Σ w w′ to omega, (D, K, k, k), over the windows that end in rows `first` to `last`.

    w is the sum of q e over lags + 1 rows. Q is (D, k, T) and e is (D, K, T), and both count as 0
    outside those T rows. `first` is at most `lags`.
    """
    k, side, n = Q.shape[1], (Q.shape[1] + 3) // 4 * 4, block_length(last - first)
    windows, cross, totals = aligned_empty(side, n), empty(side, side), empty(k)
    for d in range(len(Q)):
        for r in range(e.shape[1]):
            clear(cross)
            for i in range(k):
                totals[i] = dot(Q[d, i, :first], e[d, r])
            for start in range(first, last, n):
                clear(windows)
                for i in range(k):
                    out = windows[i, : last - start]
                    totals[i] = _slide(Q[d, i], e[d, r], start, lags, totals[i], out)
                add_cross_products(windows, cross[:k])
            for i in range(k):
                for j in range(i + 1):
                    omega[d, r, i, j] = omega[d, r, j, i] = omega[d, r, i, j] + cross[i, j]
