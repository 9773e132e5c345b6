"""What the criteria that allow unequal variances need of every candidate."""

import math

from ..arrays import Cube, CubeOut, Matrix, MatrixOut, VectorOut
from ..compression.layout import Compression, Coordinates, RowBatch
from ..compression.rows import (
    RowBlock,
    allocate_rows,
    is_alone,
    leverage_tolerance,
    load_basis,
    load_response,
)
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.vectors import combine_rows, copy, dot, fill
from .model_space import Space
from .walk import Trail, Walk, allocate_trail, allocate_walk, project, reach, restart, start_trail


@driver
def robust_penalties(
    space: Space, data: Compression, first: int, omega: Cube, penalties: MatrixOut
) -> None:
    """Compute tr(P Ω) for each candidate's projection P, from the covariance omega of z."""
    h = data.factor.shape[1]
    walk, sums = allocate_walk(space, data), empty(h + 1)
    for r in range(len(penalties)):
        restart(walk)
        sums[0] = omega[r, 0, 0]
        for m in range(space.nodes.size):
            kept, height = reach(space, data, (first + r) // data.z.shape[1], walk, space.nodes[m])
            for i in range(kept, height):
                sums[i + 1], q = sums[i], walk.basis[i, :h]
                for j in range(h):
                    sums[i + 1] += q[j] * dot(q, omega[r, 1 + j, 1:]) if q[j] else 0.0
            penalties[r, m] = sums[height]


@routine
def _follow_rows(
    walk: Walk, kept: int, height: int, trail: Trail, block: RowBlock, stacks: CubeOut
) -> None:
    """Update the rows' residuals, stacks[0], and 1 − leverage, stacks[1], at each height."""
    errors, slack, values = stacks[0], stacks[1], block.slack
    for i in range(kept, height):
        combine_rows(walk.basis[i, : len(block.basis) - 1], block.basis[1:], values)
        for t in range(values.size):
            errors[i + 1, t] = errors[i, t] - trail.amounts[i] * values[t]
        for t in range(values.size):
            slack[i + 1, t] = slack[i, t] - values[t] * values[t]


@routine
def _divide(stacks: Cube, height: int, tolerance: float, out: VectorOut) -> int:
    """Set out = e / (1 − h), and return the first row of leverage 1, or −1; its entry is NaN."""
    errors, slack, stoppers = stacks[0, height], stacks[1, height], 0
    for t in range(out.size):
        out[t] = errors[t] / slack[t] if slack[t] > tolerance else math.nan
        stoppers += slack[t] <= tolerance
    for t in range(out.size if stoppers else 0):
        if slack[t] <= tolerance:
            return t
    return -1


@driver
def jackknife_residuals(
    space: Space,
    data: Compression,
    first: int,
    rows: RowBatch,
    basis: Coordinates,
    penalty_df: Matrix,
    residuals: CubeOut,
) -> int:
    """Set residuals[r, m] to e / (1 − h) on these rows, and to 0 for barred candidates.

    Returns the first row to which a candidate gives leverage 1, or −1.
    """
    walk, block = allocate_walk(space, data), allocate_rows(rows.X.shape[1], basis)
    trail, n, stopper = allocate_trail(walk), block.roots.size, -1
    stacks = empty(2, len(walk.basis), n)
    for r in range(len(residuals)):
        d, k = divmod(first + r, data.z.shape[1])
        tolerance = leverage_tolerance(data.facts[d])
        start_trail(data.z[d, k], trail.rests, trail.squares)
        for start in range(0, rows.X.shape[1], n):
            load_basis(rows, basis, d, start, block)
            load_response(rows, basis, d, k, start, block)
            copy(block.residual[0], stacks[0, 0])
            for t in range(n):  # a row alone in its group has no residual under any candidate
                stacks[1, 0, t] = 1.0 if is_alone(block, t) else 1.0 - block.fixed[t]
            restart(walk)
            for m in range(space.nodes.size):
                kept, height = reach(space, data, d, walk, space.nodes[m])
                project(walk, kept, height, trail)
                _follow_rows(walk, kept, height, trail, block, stacks)
                out = residuals[r, m, start : start + n]
                if math.isnan(penalty_df[r % len(penalty_df), m]):
                    fill(out, 0.0)
                    continue
                row = _divide(stacks, height, tolerance, out)
                stopper = start + row if stopper < 0 <= row else stopper
    return stopper
