"""The parametric bootstrap: drawing each candidate's replicates, and their mixture's quantiles."""

import math

import numpy as np

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, finite_routine, kernel

# With more weighted candidates than this, they share this many rows of draws by weight.
MAX_ROWS = 32


@driver  # a Generator is reference-counted, though nothing is allocated
def bootstrap_draws(
    rng: np.random.Generator,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    replicates: MatrixOut,
    row_weights: VectorOut,
) -> int:
    """Draw bootstrap estimates without refitting: in a normal linear model their law is known.

    Each weighted candidate fills one row. If there are too few rows for that, all the rows are
    shared out in proportion to weight, so that the cost does not grow with the candidates.

    Parameters
    ----------
    rng : numpy.random.Generator
        Never share one between threads.
    estimates, se, df, weights : ndarray of shape (M,)
        Infinite `df` draws estimate + se · N(0, 1), the percentile bootstrap; finite `df` draws
        the studentized estimate − se · t*.
    replicates : ndarray of shape (rows, draws)
        Receives the draws.
    row_weights : ndarray of shape (rows,)
        Receives the weight of each row, 0 for those not used.

    Returns
    -------
    int
        The number of rows used.
    """
    rows, draws = replicates.shape
    support, total = 0, 0.0
    for m in range(weights.size):
        support, total = support + (weights[m] > 0.0), total + weights[m]
    shared = support > rows
    for row in range(rows):
        row_weights[row] = 1.0 / rows if shared else 0.0
    filled, seen, claimed = 0, 0, rng.random() if shared else 0.0
    for m in range(weights.size):
        if not weights[m] > 0.0:
            continue
        seen, claimed = seen + 1, claimed + weights[m] / total * replicates.size
        if shared:
            end = replicates.size if seen == support else min(int(claimed), replicates.size)
        else:
            row_weights[seen - 1], end = weights[m], filled + draws
        estimate, error, freedom = estimates[m], se[m], df[m]
        for i in range(filled, end):
            if error == 0.0:
                replicates.flat[i] = estimate
            elif freedom == math.inf:
                replicates.flat[i] = estimate + error * rng.standard_normal()
            else:
                replicates.flat[i] = estimate - error * rng.standard_t(freedom)
        filled = end
    return min(support, rows)


@finite_routine
def _split(x: float, replicates: Matrix, weights: Vector) -> tuple[float, float, float]:
    """Return the mixture's mass at or below x, and the nearest replicates on each side of x."""
    mass, below, above = 0.0, -1.79e308, 1.79e308
    for row in range(weights.size):
        if weights[row] > 0.0:
            count, values = 0, replicates[row]
            for i in range(values.size):
                inside = values[i] <= x
                count += inside
                left, right = values[i] if inside else -1.79e308, 1.79e308 if inside else values[i]
                below, above = left if left > below else below, right if right < above else above
            mass += weights[row] * count / values.size
    return mass, below, above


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
    total, largest, _ = _split(1.79e308, replicates, weights)
    if not total > 0.0:
        return math.nan, math.nan
    lower = low = _split(-1.79e308, replicates, weights)[2]
    for side in (-1.0, 1.0):
        # The margin keeps 25 of 1,000 a share of 0.025, however the level was rounded.
        share, high, lower = total * (0.5 + 0.5 * side * level - 1e-13), largest, low
        while low < high:
            middle = 0.5 * low + 0.5 * high
            mass, below, above = _split(middle if middle < high else low, replicates, weights)
            low, high = (low, below) if mass >= share else (above, high)
    return lower, low
