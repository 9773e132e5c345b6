"""Barring the subsets that hold a column which the others explain up to rounding.

By chance such a column often gains enough to enter, and then has an enormous coefficient.
"""

import math

from ..arrays import Matrix, MatrixOut, Vector
from ..compression.layout import COUNT, Compression
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.vectors import add_multiple, fill, padded
from .model_space import Space
from .walk import (
    COLUMN,
    HEIGHT,
    Trail,
    Walk,
    add_coefficients,
    allocate_trail,
    allocate_walk,
    candidate_rss,
    project,
    reach,
    restart,
    start_trail,
)

# A column is explained up to rounding if its variance inflation factor, 1 / (1 − R²), passes this.
ROUNDED = 1e5
# It then enters only if it lowers the RSS by so many times the error variance.
DECISIVE = 16.0


@routine
def _holds_rounded_column(
    walk: Walk, fixed: int, height: int, trail: Trail, gain: float, caps: Vector, work: MatrixOut
) -> bool:
    """Judge the columns on the stack past the `fixed` ones; they must lower the RSS by `gain`."""
    bound, lowest = 1.0, ROUNDED
    for i in range(fixed, height):
        bound, lowest = bound * walk.reciprocals[i] ** 2, min(lowest, caps[walk.stack[COLUMN, i]])
    if bound <= lowest:  # no column's inflation factor can pass that bound
        return False
    amounts, column, inflation, beta = work[0], work[1], work[2], work[3]
    fill(inflation, 0.0)
    fill(beta, 0.0)
    for i in range(fixed, height):
        fill(amounts, 0.0)
        fill(column, 0.0)
        amounts[i] = 1.0
        add_coefficients(walk, i + 1, amounts, column)
        add_multiple(trail.amounts[i], column, beta)
        for j in range(column.size):
            inflation[j] += column[j] * column[j]
    for i in range(fixed, height):
        j = walk.stack[COLUMN, i]
        idle = inflation[j] > ROUNDED and beta[j] ** 2 < gain * inflation[j]
        if inflation[j] > caps[j] or (idle and not math.isnan(caps[j])):
            return True
    return False


@driver
def bar_rounded_columns(
    space: Space, data: Compression, first: int, sigma2: Vector, caps: Matrix, penalty_df: MatrixOut
) -> None:
    """Set `penalty_df` to NaN for those subsets, in the replications from `first` on.

    What a subset leaves out is noise to it, so its own residual variance counts where it passes
    `sigma2`. Above its factor in `caps` (D, p), a column is barred whatever it gains; a NaN there
    exempts it altogether.
    """
    walk, p = allocate_walk(space, data), data.factor.shape[2]
    trail, work = allocate_trail(walk), empty(4, padded(p + 1))
    for r in range(len(penalty_df)):
        d, k = divmod(first + r, data.z.shape[1])
        columns, own_caps = data.columns[d], caps[d]
        restart(walk)
        start_trail(data.z[d, k], trail.rests, trail.squares)
        for m in range(space.nodes.size):
            kept, height = reach(space, data, d, walk, space.nodes[m])
            project(walk, kept, height, trail)
            rss = candidate_rss(trail.squares[height], columns, p + k)
            gain = DECISIVE * max(rss / (data.facts[d, COUNT] - penalty_df[r, m]), sigma2[r])
            fixed = walk.levels[HEIGHT, space.fixed]
            if _holds_rounded_column(walk, fixed, height, trail, gain, own_caps, work):
                penalty_df[r, m] = math.nan
