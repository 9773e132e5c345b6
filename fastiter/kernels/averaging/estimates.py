"""Each weighted candidate's estimate and variance of some contrasts, and their moments.

The contrasts are in unit form, for the designs that replications `first` onward use. `omega`, the
covariance of each replication's z, takes the place of each candidate's own residual variance.
"""

import math
from typing import NamedTuple

from ..arrays import Cube, CubeOut, Matrix, MatrixOut, VectorOut
from ..compression.layout import COUNT, FIXED, Compression
from ..jit.compiler import allocating_routine, driver, routine
from ..jit.lapack import NO, TRANSPOSE, dgemm
from ..jit.memory import empty
from ..linalg.products import multiply, multiply_columns
from ..linalg.vectors import clear, combine_rows, fill, set_multiple
from .model_space import Space, Weights
from .walk import (
    COLUMN,
    Trail,
    Walk,
    allocate_trail,
    allocate_walk,
    candidate_rss,
    project,
    reach,
    restart,
    start_trail,
)


class _Stacks(NamedTuple):
    """The walk, and the contrasts at each of its heights. Row 0 of `loadings` is the mean's."""

    walk: Walk
    trail: Trail
    loadings: MatrixOut
    estimates: MatrixOut
    squares: MatrixOut
    variance: VectorOut  # of the current candidate
    # Given an omega: the loadings on the design's basis, and their product with it.
    rotated: MatrixOut
    spread: MatrixOut


@allocating_routine
def _allocate_stacks(space: Space, data: Compression, n: int) -> _Stacks:
    walk = allocate_walk(space, data)
    room, width = walk.basis.shape
    heights = empty(3, room, n)
    rotated, spread = empty(1 + width, n), empty(data.factor.shape[1] + 1, n)
    return _Stacks(
        walk, allocate_trail(walk), heights[0], heights[1], heights[2], empty(n), rotated, spread
    )


@routine
def _begin(data: Compression, r: int, contrasts: Matrix, stacks: _Stacks) -> None:
    d, k = divmod(r, data.z.shape[1])
    restart(stacks.walk)
    start_trail(data.z[d, k], stacks.trail.rests, stacks.trail.squares)
    for c in range(len(contrasts)):
        stacks.loadings[0, c] = stacks.rotated[0, c] = contrasts[c, 0]
        stacks.estimates[0, c], stacks.squares[0, c] = 0.0, contrasts[c, 0] ** 2


@routine
def _describe(
    space: Space,
    data: Compression,
    r: int,
    candidate: int,
    contrasts: Matrix,
    omega: Cube | None,
    stacks: _Stacks,
) -> tuple[int, float, float]:
    """Update the stacks; return the candidate's height, its residual variance and their df."""
    walk, trail, loadings, estimates, squares, variance, rotated, spread = stacks
    (d, k), n = divmod(r, data.z.shape[1]), len(contrasts)
    kept, height = reach(space, data, d, walk, space.nodes[candidate])
    project(walk, kept, height, trail)
    for i in range(kept, height):
        j = walk.stack[COLUMN, i]
        combine_rows(walk.overlaps[j, :i], loadings[1:], loadings[1 + i])
        for c in range(n):
            loading = (contrasts[c, 1 + j] - loadings[1 + i, c]) * walk.reciprocals[i]
            loadings[1 + i, c] = loading
            estimates[i + 1, c] = estimates[i, c] + trail.amounts[i] * loading
            squares[i + 1, c] = squares[i, c] + loading * loading
    df = data.facts[d, COUNT] - height - space.intercept * data.facts[d, FIXED]
    sigma2 = candidate_rss(trail.squares[height], data.columns[d], data.factor.shape[2] + k) / df
    if omega is None:
        set_multiple(sigma2, squares[height], variance)
    else:
        multiply_columns(walk.basis[:height], loadings[1:], rotated[1:])
        multiply(omega[r], rotated, spread)
        fill(variance, 0.0)
        for i in range(len(spread)):
            for c in range(n):
                variance[c] += rotated[i, c] * spread[i, c]
    return height, sigma2, df


@driver
def estimate_candidates(
    space: Space,
    data: Compression,
    first: int,
    support: Weights,
    contrasts: Cube,
    omega: Cube | None,
    estimates: MatrixOut,
    se: MatrixOut,
    df: VectorOut,
) -> None:
    """Fill a column of `estimates` and `se`, and an entry of `df`, for each weighted candidate."""
    stacks, responses = _allocate_stacks(space, data, len(estimates)), data.z.shape[1]
    for r in range(first, first + support.starts.size - 1):
        own = contrasts[r // responses - first // responses]
        _begin(data, r, own, stacks)
        for i in range(support.starts[r - first], support.starts[r - first + 1]):
            height, _, df[i] = _describe(space, data, r, support.candidates[i], own, omega, stacks)
            for c in range(len(own)):
                estimates[c, i] = stacks.estimates[height, c]
                se[c, i] = math.sqrt(abs(stacks.variance[c]))


class MomentSums(NamedTuple):
    """Sums for each replication and parameter: over all candidates, and over those that hold it."""

    mean: MatrixOut
    squares: MatrixOut
    held_weight: MatrixOut
    held_mean: MatrixOut
    held_squares: MatrixOut


@routine
def _add_candidate(
    stacks: _Stacks,
    height: int,
    weight: float,
    total: float,
    sums: MomentSums,
    r: int,
    gap: VectorOut,
) -> None:
    """Add a candidate to the sums of a `total` weight, and set its `gap` from their mean."""
    estimates, variance = stacks.estimates[height], stacks.variance
    share, lead = weight / (total + weight), gap.size - len(stacks.walk.overlaps)
    for c in range(gap.size):
        gap[c] = estimates[c] - sums.mean[r, c]
        sums.mean[r, c] += share * gap[c]
        sums.squares[r, c] += weight * variance[c] + share * total * gap[c] * gap[c]
    for level in range(-lead, height):
        c = stacks.walk.stack[COLUMN, level] + lead if level >= 0 else 0
        held, distance = sums.held_weight[r, c], estimates[c] - sums.held_mean[r, c]
        share = weight / (held + weight)
        sums.held_weight[r, c] = held + weight
        sums.held_mean[r, c] += share * distance
        sums.held_squares[r, c] += weight * variance[c] + share * held * distance * distance


@driver
def sum_moments(
    space: Space,
    data: Compression,
    first: int,
    support: Weights,
    parameters: Cube,
    omega: Cube | None,
    sums: MomentSums,
    cov: CubeOut | None,
) -> None:
    """Add Σ w (V + δδ′) to sums of zero, by Welford's updates, and set any `cov` to it.

    V is a candidate's covariance and δ its distance from the average.
    """
    n, responses = parameters.shape[1], data.z.shape[1]
    stacks, gap = _allocate_stacks(space, data, n), empty(n)
    for r in range(support.starts.size - 1):
        own, total = parameters[(first + r) // responses - first // responses], 0.0
        _begin(data, first + r, own, stacks)
        if cov is not None:
            clear(cov[r])
        for i in range(support.starts[r], support.starts[r + 1]):
            candidate, weight = support.candidates[i], support.weights[i]
            height, sigma2, _ = _describe(space, data, first + r, candidate, own, omega, stacks)
            _add_candidate(stacks, height, weight, total, sums, r, gap)
            between, total = total * weight / (total + weight), total + weight
            if cov is not None:
                a, b, rows, multiple = stacks.loadings, stacks.loadings, height + 1, weight * sigma2
                if omega is not None:
                    a, b, rows, multiple = stacks.rotated, stacks.spread, len(stacks.spread), weight
                dgemm(NO, TRANSPOSE, n, n, rows, multiple, a, n, b, n, 1.0, cov[r], n)
                dgemm(NO, TRANSPOSE, n, n, 1, between, gap, n, gap, n, 1.0, cov[r], n)
