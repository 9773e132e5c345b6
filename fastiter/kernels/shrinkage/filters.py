"""The iteration estimator and ridge as filters on one spectrum, and the grid that rules search.

Both are tuned by one number m, which shrinks less as it grows. With rate a = step · λ / λ₁, the
share of a coordinate that is left unfitted is q = (1 − a)^m for the iteration, where m = n + 1 and
step = αλ₁, and q = 1 / (1 + a m) for ridge, where the penalty is λ₁ / (step · m).
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import AnyVector, CubesOut, Matrix, MatrixOut, Vector, VectorOut
from ..compression.layout import COUNT, FIXED, RANK
from ..jit.compiler import kernel, routine
from ..jit.elementary import exp, expm1, log1p
from ..jit.lanes import WIDTH, Lanes, absolute, anywhere, load_first, store_first, where

RIDGE_STEP = 0.01
_CONVERGED, _RIDGE_CONVERGED = 40.0, 1000.0
# A smaller q counts as 0, to keep subnormal numbers, which are slow, out of later products.
_TINY = 1e-130


def _geometric_grid() -> Vector:
    points = [1.0]
    while points[-1] < 1e300:
        points.append(max(points[-1] + 1.0, float(math.floor(points[-1] * math.sqrt(2.0)))))
    return np.array(points)


GRID = _geometric_grid()


class Filters(NamedTuple):
    """One method's filters on each design's spectrum."""

    ratios: Matrix  # (D, h): λ / λ₁, and infinite for a coordinate that is never shrunk
    steps: Vector  # (1 or D,)
    ridge: bool


@kernel
def grid_length(rate: float, ridge: bool) -> int:
    """Return how many points of GRID it takes for a filter to converge at its smallest rate."""
    length = 1
    while length < GRID.size and 0.0 < rate * GRID[length - 1] < (
        _RIDGE_CONVERGED if ridge else _CONVERGED
    ):
        length += 1
    return length


@kernel
def doubling_count(rate: float) -> int:
    """Return how many of m = 1, 2, 4, … it takes for the iteration to converge at this rate."""
    count = 1
    while 0.0 < rate < _CONVERGED:
        count, rate = count + 1, 2.0 * rate
    return count


@routine
def searched_grid(filters: Filters, d: int, facts: Vector) -> tuple[int, float]:
    """Return the length of a design's grid, and m at its end, which may be least squares itself."""
    rank, step = int(facts[RANK]), filters.steps[d % filters.steps.size]
    length = grid_length(step * filters.ratios[d, max(rank - 1, 0)], filters.ridge)
    to_limit = filters.ridge and facts[COUNT] > rank + facts[FIXED]
    return length, math.inf if to_limit else float(GRID[length - 1])


@routine
def decay_of(rates: Lanes) -> Lanes:
    """Return log |1 − rate|."""
    return where(rates == 1.0, -1e3, log1p(where(rates < 1.0, -rates, rates - 2.0)))


@routine
def shares_of(rates: Lanes, decay: Lanes, m: float, ridge: bool) -> tuple[Lanes, Lanes]:
    """Return the fitted and unfitted shares f and q = 1 − f, each to full relative accuracy.

    The iteration estimator α Σᵢ₌₀ⁿ (I − αX′X)ⁱ X′y (Neblik 2008, "Definition des
    Iterationsschätzers") sums to V diag(f / λ) V′X′y, with f = 1 − (1 − αλ)ⁿ⁺¹.
    """
    if ridge:
        fitted, unfitted = 1.0 / (1.0 + 1.0 / (rates * m)), 1.0 / (1.0 + rates * m)
    else:
        unfitted = exp(m * decay)
        fitted = -expm1(m * decay, unfitted)
        if anywhere(rates > 1.0):  # the step overshoots, so q changes sign each time
            sign = -1.0 if m - 2.0 * np.floor(0.5 * m) == 1.0 else 1.0
            unfitted = where(rates > 1.0, sign * unfitted, unfitted)
            fitted = where(rates > 1.0, 1.0 - unfitted, fitted)
    fitted, unfitted = (
        where(rates == math.inf, 1.0, fitted),
        where(rates == math.inf, 0.0, unfitted),
    )
    return where(rates == 0.0, 0.0, fitted), where(rates == 0.0, 1.0, unfitted)


@routine
def set_shares(
    ratios: Vector, step: float, m: float, ridge: bool, fitted: VectorOut, unfitted: VectorOut
) -> None:
    """Compute f and q at one m."""
    for j in range(0, ratios.size, WIDTH):
        rates = step * load_first(ratios, j, ratios.size - j)
        f, q = shares_of(rates, rates if ridge else decay_of(rates), m, ridge)
        store_first(unfitted, j, ratios.size - j, q)
        store_first(fitted, j, ratios.size - j, f)


@routine
def unfitted_on_grid(filters: Filters, d: int, end: float, unfitted: MatrixOut) -> None:
    """Set unfitted[g, j] to q at grid point g, the last of which is m = `end`."""
    (length, width), ratios = unfitted.shape, filters.ratios[d]
    for j in range(0, ratios.size, WIDTH):
        rates = filters.steps[d % filters.steps.size] * load_first(ratios, j, ratios.size - j)
        decay = decay_of(rates)
        for g in range(length):
            _, q = shares_of(rates, decay, end if g == length - 1 else GRID[g], filters.ridge)
            store_first(
                unfitted, g * width + j, ratios.size - j, where(absolute(q) < _TINY, 0.0, q)
            )


@kernel
def spectral_filter(eigenvalues: AnyVector, alpha: float, n: float, out: VectorOut) -> None:
    """Compute the iteration estimator's filter f = 1 − (1 − αλ)^(n + 1).

    The estimate is V diag(f / λ) V′X′y, and its degrees of freedom are the sum of f.

    Parameters
    ----------
    eigenvalues : ndarray of shape (p,)
        The eigenvalues λ of X′X.
    alpha : float
        The step, in (0, 2 / λ₁).
    n : float
        The number of iterations.
    out : ndarray of shape (p,)
        Receives f.
    """
    for j in range(eigenvalues.size):
        out[j] = eigenvalues[j]
    set_shares(out, alpha, n + 1.0, False, out, out)  # f is written last


@kernel
def tabulate_shares(rates: Matrix, m: Vector, out: CubesOut) -> None:
    """Set out[:, d, g, j] to the iteration's f and q for the rate rates[d, j] at m[g]."""
    for d in range(rates.shape[0]):
        for g in range(m.size):
            set_shares(rates[d], 1.0, m[g], False, out[0, d, g], out[1, d, g])


@kernel
def doubling_iterates(filters: Filters, facts: Matrix, out: CubesOut, df: MatrixOut) -> None:
    """Tabulate f and q at m = 1, 2, 4, …; `df` is NaN past a design's last such iterate."""
    ratios, steps, _ = filters
    for d in range(len(ratios)):
        step = steps[d % steps.size]
        count = doubling_count(step * ratios[d, max(int(facts[d, RANK]) - 1, 0)])
        for g in range(df.shape[1]):
            df[d, g] = facts[d, FIXED] if g < count else math.nan
            fitted, unfitted = out[0, d, g], out[1, d, g]
            set_shares(ratios[d], step, math.ldexp(1.0, g), False, fitted, unfitted)
            for j in range(fitted.size):
                unfitted[j] = 0.0 if abs(unfitted[j]) < _TINY else unfitted[j]
                df[d, g] += fitted[j]
