"""The published intervals for many mixtures at once.

Replication r owns entries starts[r] to starts[r + 1] of `df` and `weights`, and those columns of
`estimates` and `se`, which have a row for each of its contrasts. `limits` has shape (2, R, rows).
"""

import math

import numpy as np

from .arrays import Cube, CubeOut, Indices, Matrix, MatrixOut, Vector, VectorOut
from .bootstrap import MAX_ROWS, bootstrap_draws, bootstrap_interval
from .compiler import driver, kernel
from .mata import mata_limits
from .student import normal_quantile
from .wald import wald_limits

VALID, BAD_ESTIMATE, BAD_SE, BAD_DF, BAD_WEIGHTS = range(5)
WEIGHT_SUM_TOLERANCE = 1e-6


@kernel
def solve_mixtures(
    first: int,
    last: int,
    wald: bool,
    starts: Indices,
    estimates: Matrix,
    se: Matrix,
    df: Vector,
    weights: Vector,
    level: float,
    limits: CubeOut,
) -> None:
    """Compute MATA or Wald limits."""
    tail = 0.5 * (1.0 - level)
    normal = normal_quantile(tail)
    for r in range(first, last):
        own = slice(starts[r], starts[r + 1])
        for i in range(len(estimates)):
            if starts[r] == starts[r + 1]:
                pair = math.nan, math.nan
            elif wald:
                pair = wald_limits(
                    estimates[i, own], se[i, own], df[own], weights[own], tail, normal
                )
            else:
                pair = mata_limits(
                    estimates[i, own], se[i, own], df[own], weights[own], tail, normal
                )
            limits[0, r, i], limits[1, r, i] = pair


@driver
def bootstrap_mixtures(
    rng: np.random.Generator,
    draws: int,
    starts: Indices,
    estimates: Matrix,
    se: Matrix,
    df: Vector,
    weights: Vector,
    level: float,
    limits: CubeOut,
) -> None:
    """Compute bootstrap limits, with fresh draws for each."""
    rows = min(weights.size, MAX_ROWS)
    replicates, row_weights = np.empty((rows, draws)), np.empty(rows)
    for r in range(starts.size - 1):
        own = slice(starts[r], starts[r + 1])
        for i in range(len(estimates)):
            bootstrap_draws(
                rng, estimates[i, own], se[i, own], df[own], weights[own], replicates, row_weights
            )
            limits[0, r, i], limits[1, r, i] = bootstrap_interval(replicates, row_weights, level)


@kernel
def quantiles_of_replicates(
    first: int, last: int, replicates: Cube, weights: Matrix, level: float, limits: MatrixOut
) -> None:
    """Compute bootstrap limits from the user's own replicates."""
    for r in range(first, last):
        limits[0, r], limits[1, r] = bootstrap_interval(replicates[r], weights[r], level)


@kernel
def check_mixtures(
    count: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    normalised: VectorOut,
    means: VectorOut,
) -> int:
    """Check mixtures of `count` candidates laid end to end, and compute exact weights and means."""
    for r in range(means.size):
        total = mean = 0.0
        for m in range(r * count, (r + 1) * count):
            if not abs(estimates[m]) < math.inf:
                return BAD_ESTIMATE
            if not 0.0 <= se[m] < math.inf:
                return BAD_SE
            if not df[m] > 0.0:
                return BAD_DF
            if not weights[m] >= 0.0:
                return BAD_WEIGHTS
            total, mean = total + weights[m], mean + weights[m] * estimates[m]
        if not abs(total - 1.0) <= WEIGHT_SUM_TOLERANCE:
            return BAD_WEIGHTS
        means[r] = mean / total
        for m in range(r * count, (r + 1) * count):
            normalised[m] = weights[m] / total
    return VALID
