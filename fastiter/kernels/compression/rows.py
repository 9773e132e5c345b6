"""Going back to the rows, for least squares' residuals and leverages."""

import math
from typing import NamedTuple

from ..arrays import MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.memory import empty
from ..linalg.products import multiply_lower
from ..linalg.vectors import add_multiple, aligned_empty, clear, copy, set_multiple, set_product
from .blocks import block_length, load_columns, load_roots
from .layout import ACCURACY, COUNT, FIXED, RANK, RSS, WEIGHT, Coordinates, RowBatch


class RowBlock(NamedTuple):
    """A block of rows in the orthonormal basis, whose first vector is the intercept's."""

    roots: VectorOut
    unit: MatrixOut
    basis: MatrixOut
    fixed: VectorOut  # the leverage of the mean, or of the absorbed effects
    slack: VectorOut  # 1 − leverage, or 0 for a row of leverage 1 or of no weight
    residual: MatrixOut


@allocating_routine
def allocate_rows(rows: int, data: Coordinates) -> RowBlock:
    """Allocate a block for designs of one shape."""
    n, (_, h, p) = block_length(rows), data.loadings.shape
    unit, basis = aligned_empty(p if data.vectors is None else 0, n), aligned_empty(1 + h, n)
    return RowBlock(empty(n), unit, basis, empty(n), empty(n), empty(1, n))


@inline_routine
def leverage_tolerance(facts: Vector) -> float:
    """Return how near to 1 a computed leverage must be to count as 1."""
    return float(1e-12 + 16.0 * facts[ACCURACY])


@inline_routine
def is_alone(block: RowBlock, t: int) -> bool:
    """Return whether absorbed effects fit a row exactly, as in a group of one."""
    return bool(block.fixed[t] > 1.0 - 1e-10)


@routine
def load_basis(rows: RowBatch, data: Coordinates, d: int, start: int, block: RowBlock) -> None:
    """Load the basis and the slack of the rows from `start` on."""
    (roots, unit, basis, fixed, slack, _), facts = block, data.facts[d]
    load_roots(rows, d, start, roots)
    set_multiple(min(facts[FIXED], 1.0) / math.sqrt(facts[WEIGHT]), roots, basis[0])
    set_product(basis[0], basis[0], fixed)
    if rows.leverage is not None:
        copy(rows.leverage[start : start + roots.size], fixed)
    if data.vectors is None:
        load_columns(rows.X[d], start, roots, data.columns[d], 0, unit)
        multiply_lower(data.loadings[d], unit, basis[1:])
    else:
        clear(basis[1:])
        for i in range(len(basis) - 1):
            copy(data.vectors[d, i, start : start + roots.size], basis[1 + i])
    whole = 1.0 if facts[COUNT] > facts[RANK] + facts[FIXED] else 0.0
    for t in range(slack.size):
        slack[t] = whole - fixed[t]
    for i in range(1, len(basis)):
        for t in range(slack.size):
            slack[t] -= basis[i, t] * basis[i, t]
    tolerance = leverage_tolerance(facts)
    for t in range(slack.size):
        slack[t] = slack[t] if (slack[t] > tolerance) & (roots[t] > 0.0) else 0.0


@routine
def load_response(
    rows: RowBatch, data: Coordinates, d: int, k: int, start: int, block: RowBlock
) -> None:
    """Load unit response k into block.residual, once the block has its roots."""
    j = rows.X.shape[2] + k
    load_columns(rows.Y[d, :, k : k + 1], start, block.roots, data.columns[d], j, block.residual)


@routine
def load_residual(
    rows: RowBatch, data: Coordinates, d: int, k: int, start: int, block: RowBlock
) -> None:
    """Load the least-squares residual of response k, after `load_basis`."""
    residual, slack = block.residual[0], block.slack
    load_response(rows, data, d, k, start, block)
    for i in range(data.z.shape[2]):
        add_multiple(-data.z[d, k, i], block.basis[1 + i], residual)
    bar = 0.0 if data.columns[d, RSS, rows.X.shape[2] + k] else math.inf
    for t in range(residual.size):
        residual[t] = residual[t] if slack[t] > bar else 0.0
