"""The published intervals for many of an average's mixtures at once.

Replication r owns entries starts[r] to starts[r + 1] of `df` and `weights`, and those columns of
`estimates` and `se`, which have a row for each of its contrasts. `limits` has shape (2, R, rows),
and is NaN for a replication that owns none.
"""

import numpy as np

from .arrays import CubeOut, Indices, Matrix, Vector
from .bootstrap_sampling import bootstrap_limits
from .compiler import counting_kernel, driver
from .mata import mata_limits
from .memory import empty
from .student import critical_values, normal_quantile
from .wald import wald_limits


@driver
def solve_mixtures(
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
    normal, critical = normal_quantile(tail), empty(df.size * wald)
    if wald:
        critical_values(level, df, critical)
    for r in range(starts.size - 1):
        own = slice(starts[r], starts[r + 1])
        for i in range(len(estimates)):
            centres, errors = estimates[i, own], se[i, own]
            if wald:
                mixture = centres, errors, critical[own], weights[own]
                lower, upper = wald_limits(mixture, tail, normal, True)
            else:
                lower, upper = mata_limits((centres, errors, df[own], weights[own]), tail, normal)
            limits[0, r, i], limits[1, r, i] = lower, upper


@counting_kernel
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
    work = empty(6, weights.size)
    for r in range(starts.size - 1):
        own = slice(starts[r], starts[r + 1])
        for i in range(len(estimates)):
            limits[0, r, i], limits[1, r, i] = bootstrap_limits(
                rng, draws, estimates[i, own], se[i, own], df[own], weights[own], level, work
            )
