"""The parametric bootstrap, with no refits: in a normal linear model their law is known."""

import math

import numpy as np

from .arrays import Matrix, MatrixOut, Vector
from .compiler import counting_kernel, kernel, routine
from .lanes import WIDTH, from_lane, load_first, pick, spread, total, where


@routine
def limit_share(level: float, side: float) -> float:
    """Return the share of the draws that lies at or below a limit."""
    # The margin keeps 25 of 1,000 a share of 0.025, however the level was rounded.
    return 0.5 + 0.5 * side * level - 1e-13


@counting_kernel
def bootstrap_draws(
    rng: np.random.Generator, estimates: Vector, se: Vector, df: Vector, replicates: MatrixOut
) -> None:
    """Draw each candidate's bootstrap estimates.

    Parameters
    ----------
    rng : numpy.random.Generator
        Never share one between threads.
    estimates, se, df : ndarray of shape (M,)
        Infinite `df` draws estimate + se · N(0, 1), the percentile bootstrap; finite `df` draws
        the studentized estimate − se · t*.
    replicates : ndarray of shape (M, draws)
        Receives the draws.
    """
    for m in range(len(replicates)):
        for i in range(replicates.shape[1]):
            noise = rng.standard_normal() if df[m] == math.inf else -rng.standard_t(df[m])
            replicates[m, i] = estimates[m] + se[m] * noise


@routine
def _split(x: float, replicates: Matrix, weights: Vector) -> tuple[float, float, float]:
    """Return the mixture's mass at or below x, and the nearest replicates on each side of x."""
    draws, mass, below, above = replicates.shape[1], 0.0, spread(-math.inf), spread(math.inf)
    for row in range(weights.size):
        count = spread(0.0)
        for i in range(0, draws if weights[row] > 0.0 else 0, WIDTH):
            values = where(
                from_lane(draws - i), math.nan, load_first(replicates[row], i, draws - i)
            )
            left, right = where(values <= x, values, -math.inf), where(values > x, values, math.inf)
            below, above = where(left > below, left, below), where(right < above, right, above)
            count += where(values <= x, 1.0, 0.0)
        mass += weights[row] * total(count) / draws
    nearest_below, nearest_above = -math.inf, math.inf
    for lane in range(WIDTH):
        nearest_below = max(nearest_below, pick(below, lane))
        nearest_above = min(nearest_above, pick(above, lane))
    return mass, nearest_below, nearest_above


@kernel
def bootstrap_interval(replicates: Matrix, weights: Vector, level: float) -> tuple[float, float]:
    """Find the (1 ∓ level) / 2 quantiles of a weighted mixture of empirical distributions.

    Parameters
    ----------
    replicates : ndarray of shape (M, draws)
        Finite bootstrap estimates. They are neither sorted nor copied.
    weights : ndarray of shape (M,)
        The weight of each row.
    level : float
        The confidence level, in (0, 1).

    Returns
    -------
    lower, upper : float
        The smallest replicates at which the mixture's distribution function reaches each share.
    """
    whole, largest, _ = _split(math.inf, replicates, weights)
    if not whole > 0.0:
        return math.nan, math.nan
    lower = low = _split(-math.inf, replicates, weights)[2]
    for side in (-1.0, 1.0):
        share, high, lower = whole * limit_share(level, side), largest, low
        while low < high:
            middle = 0.5 * low + 0.5 * high
            mass, below, above = _split(middle if middle < high else low, replicates, weights)
            low, high = (low, below) if mass >= share else (above, high)
    return lower, low
