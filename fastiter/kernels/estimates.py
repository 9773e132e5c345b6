"""Each candidate's estimate and variance of some contrasts, and their moments over candidates.

Replication `first` + r owns nodes[starts[r] : starts[r + 1]]. The contrasts are in unit form, as
`express_contrasts` gives them, for the designs that these replications use.
"""

import math
from typing import NamedTuple

from .arrays import Cube, CubeOut, IndexMatrix, Indices, Matrix, MatrixOut, Vector, VectorOut
from .compiler import counting_routine, driver, inline_routine
from .lapack import NO, TRANSPOSE, dgemm
from .layout import COUNT
from .memory import empty
from .products import multiply, multiply_columns
from .vectors import add_product, aligned_empty, clear, combine_rows, fill, padded
from .walk import (
    COLUMN,
    Design,
    Walk,
    allocate_walk,
    candidate_rss,
    project,
    reach,
    restart,
    start_trail,
)


class _Stacks(NamedTuple):
    """For each height of the walk. Row 0 of `loadings` is the intercept's."""

    rests: MatrixOut
    squares: VectorOut
    amounts: VectorOut
    loadings: MatrixOut
    estimates: MatrixOut
    variances: MatrixOut
    # Under HC3: the loadings on the design's basis, and their product with omega.
    rotated: MatrixOut
    spread: MatrixOut


@counting_routine
def _allocate_stacks(room: int, h: int, n: int) -> _Stacks:
    return _Stacks(
        aligned_empty(room, h),
        empty(room),
        empty(h),
        empty(room, n),
        empty(room, n),
        empty(room, n),
        empty(1 + padded(h), n),
        empty(h + 1, n),
    )


@inline_routine
def _begin(design: Design, walk: Walk, z: Vector, contrasts: Matrix, stacks: _Stacks) -> None:
    restart(design, walk)
    start_trail(z, stacks.rests, stacks.squares)
    for c in range(len(contrasts)):
        stacks.loadings[0, c] = stacks.rotated[0, c] = contrasts[c, 0]
        stacks.estimates[0, c], stacks.variances[0, c] = 0.0, contrasts[c, 0] ** 2


@inline_routine
def _describe(
    design: Design,
    walk: Walk,
    node: int,
    response: int,
    intercept: bool,
    contrasts: Matrix,
    omega: Matrix,
    stacks: _Stacks,
    variance: VectorOut,
) -> tuple[int, float, float]:
    """Update the stacks and `variance`; return the height, residual variance and its df."""
    rests, squares, amounts, loadings, estimates, variances, rotated, spread = stacks
    factor, columns, facts, n = design[2], design[3], design[4], len(contrasts)
    kept, height = reach(design, walk, node)
    project(walk, kept, height, rests, squares, amounts)
    for i in range(kept, height):
        j = walk.stack[COLUMN, i]
        if n == 1:
            taken = 0.0
            for below in range(i):
                taken += walk.overlaps[j, below] * loadings[1 + below, 0]
            loadings[1 + i, 0] = taken
        else:
            combine_rows(walk.overlaps[j, :i], loadings[1:], loadings[1 + i])
        for c in range(n):
            loading = (contrasts[c, 1 + j] - loadings[1 + i, c]) * walk.reciprocals[i]
            loadings[1 + i, c] = loading
            estimates[i + 1, c] = estimates[i, c] + amounts[i] * loading
            variances[i + 1, c] = variances[i, c] + loading * loading
    df = facts[COUNT] - height - intercept
    sigma2 = candidate_rss(squares[height], columns, factor.shape[1] + response) / df
    if omega.size:
        multiply_columns(walk.basis[:height], loadings[1:], rotated[1:])
        multiply(omega, rotated, spread)
        fill(variance, 0.0)
        for i in range(len(spread)):
            add_product(rotated[i], spread[i], variance)
    else:
        for c in range(n):
            variance[c] = sigma2 * variances[height, c]
    return height, sigma2, df


@driver
def estimate_candidates(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    shape: Indices,
    factor: Cube,
    columns: Cube,
    facts: Matrix,
    z: Cube,
    first: int,
    starts: Indices,
    intercept: bool,
    contrasts: Cube,
    omega: Cube,
    estimates: MatrixOut,
    se: MatrixOut,
    df: VectorOut,
) -> None:
    """Fill a column of `estimates` and `se`, and an entry of `df`, for each node."""
    h, n, responses = factor.shape[1], contrasts.shape[1], z.shape[1]
    walk = allocate_walk(shape[0], shape[1], h, factor.shape[2])
    stacks, variance = _allocate_stacks(len(walk.basis), h, n), empty(n)
    for r in range(starts.size - 1):
        d, k = divmod(first + r, responses)
        design = (tree, term_starts, factor[d], columns[d], facts[d])
        own = contrasts[d - first // responses]
        _begin(design, walk, z[d, k], own, stacks)
        for i in range(starts[r], starts[r + 1]):
            height, _, df[i] = _describe(
                design, walk, nodes[i], k, intercept, own, omega[first + r], stacks, variance
            )
            for c in range(n):
                estimates[c, i], se[c, i] = stacks.estimates[height, c], math.sqrt(abs(variance[c]))


# The rows of `moments`: sums over all candidates, then over those that hold each parameter.
MEAN, SQUARES, HELD_WEIGHT, HELD_MEAN, HELD_SQUARES = range(5)


@driver
def sum_moments(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    shape: Indices,
    factor: Cube,
    columns: Cube,
    facts: Matrix,
    z: Cube,
    first: int,
    starts: Indices,
    weights: Vector,
    contrasts: Cube,
    omega: Cube,
    moments: CubeOut,
    cov: CubeOut,
) -> None:
    """Sum w (V + δδ′) by Welford's updates, for the parameters as contrasts. `cov` may be empty."""
    h, p, n, responses = factor.shape[1], factor.shape[2], contrasts.shape[1], z.shape[1]
    walk = allocate_walk(shape[0], shape[1], h, p)
    stacks, variance, gap = _allocate_stacks(len(walk.basis), h, n), empty(n), empty(n)
    for r in range(starts.size - 1):
        d, k = divmod(first + r, responses)
        design = (tree, term_starts, factor[d], columns[d], facts[d])
        own = contrasts[d - first // responses]
        _begin(design, walk, z[d, k], own, stacks)
        sums, total = moments[r], 0.0
        clear(sums)
        clear(cov[r])
        for i in range(starts[r], starts[r + 1]):
            height, sigma2, _ = _describe(
                design, walk, nodes[i], k, n > p, own, omega[first + r], stacks, variance
            )
            weight, estimates = weights[i], stacks.estimates[height]
            share = weight / (total + weight)
            between, total = share * total, total + weight
            for c in range(n):
                gap[c] = estimates[c] - sums[MEAN, c]
                sums[MEAN, c] += share * gap[c]
                sums[SQUARES, c] += weight * variance[c] + between * gap[c] * gap[c]
            for level in range(p - n, height):
                c = walk.stack[COLUMN, level] + n - p if level >= 0 else 0
                held, distance = sums[HELD_WEIGHT, c], estimates[c] - sums[HELD_MEAN, c]
                share = weight / (held + weight)
                sums[HELD_WEIGHT, c] = held + weight
                sums[HELD_MEAN, c] += share * distance
                sums[HELD_SQUARES, c] += weight * variance[c] + share * held * distance * distance
            if cov.size:
                a, b, rows, multiple = stacks.loadings, stacks.loadings, height + 1, weight * sigma2
                if omega.size:
                    a, b, rows, multiple = stacks.rotated, stacks.spread, h + 1, weight
                dgemm(NO, TRANSPOSE, n, n, rows, multiple, a, n, b, n, 1.0, cov[r], n)
                dgemm(NO, TRANSPOSE, n, n, 1, between, gap, n, gap, n, 1.0, cov[r], n)
