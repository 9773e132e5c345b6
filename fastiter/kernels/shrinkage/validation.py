"""The rules that score every point of the grid by its error on rows that it was not fitted to."""

import math

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..compression.blocks import load_columns, load_roots
from ..compression.layout import (
    COUNT,
    FIXED,
    RANK,
    Coordinates,
    RowBatch,
    designs_in,
    replications_of,
)
from ..compression.rows import (
    RowBlock,
    allocate_rows,
    is_alone,
    load_basis,
    load_residual,
    load_response,
)
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.products import multiply
from ..linalg.vectors import aligned_empty, fill, rescale, set_product
from .filters import Filters, searched_grid, unfitted_on_grid


@routine
def _start_scores(replications: range, length: int, scores: MatrixOut) -> None:
    for r in replications:
        fill(scores[r], math.nan)
        fill(scores[r, :length], 0.0)


@routine
def _slack_floor(facts: Vector) -> float:
    """Return the least that 1 − h counts for.

    Without a floor, a row that the others cannot predict, such as the only one in its group, would
    swamp the score.
    """
    return float(0.2 * (1.0 - (facts[RANK] + facts[FIXED]) / facts[COUNT]) ** 3)


@routine
def _count_under(floor: float, block: RowBlock) -> int:
    under = 0
    for t in range(block.roots.size):
        under += (block.slack[t] < floor) & (block.roots[t] > 0.0)
    return under


@routine
def _set_inflation(
    unfitted: Matrix, block: RowBlock, floor: float, squared: MatrixOut, inflation: MatrixOut
) -> None:
    """Set 1 / (1 − h) for each row at each point of the grid."""
    for i in range(len(squared)):
        set_product(block.basis[1 + i], block.basis[1 + i], squared[i])
    multiply(unfitted, squared, inflation)
    for t in range(block.roots.size):  # no score for a row that is fitted exactly at any shrinkage
        if is_alone(block, t) or inflation[0, t] + block.slack[t] < 1e-16:
            block.roots[t] = 0.0
    for g in range(len(unfitted)):
        own = inflation[g]
        for t in range(own.size):
            own[t] = 1.0 / max(own[t] + block.slack[t], floor) if block.roots[t] > 0.0 else 0.0


@routine
def _add_errors(
    shares: Matrix,
    z: Vector,
    block: RowBlock,
    inflation: Matrix,
    amounts: MatrixOut,
    errors: MatrixOut,
    scores: VectorOut,
) -> None:
    """Add to each score the squares of (residual + basis · (shares · z)) · inflation."""
    residual = block.residual[0]
    for g in range(len(shares)):
        set_product(z, shares[g], amounts[g])
    multiply(amounts[: len(shares)], block.basis[1:], errors)
    for g in range(len(shares)):
        own, factors, squares = errors[g], inflation[g % len(inflation)], 0.0
        for t in range(residual.size):
            squares += ((own[t] + residual[t]) * factors[t]) ** 2
        scores[g] += math.inf if math.isnan(squares) else squares  # where 1 − h is 0


@driver
def score_leave_one_out(
    first: int, last: int, rows: RowBatch, filters: Filters, data: Coordinates, scores: MatrixOut
) -> None:
    """Set each score to these rows' share of the mean of (e / (1 − h))².

    Both e and 1 − h are built up from their least-squares parts, so that their ratio stays
    accurate where both tend to zero.
    """
    (_, responses, h), points = data.z.shape, scores.shape[1]
    block = allocate_rows(rows.X.shape[1], data)
    n, table, amounts = block.roots.size, empty(points, h), empty(points, h)
    squared, errors, inflation = aligned_empty(h, n), empty(points, n), empty(points, n)
    for d in designs_in(first, last, responses):
        length, end = searched_grid(filters, d, data.facts[d])
        unfitted, replications = table[:length], replications_of(d, first, last, responses)
        unfitted_on_grid(filters, d, end, unfitted)
        floor, start, under = _slack_floor(data.facts[d]), 0, 0
        while start < rows.X.shape[1]:
            load_basis(rows, data, d, start, block)
            under += _count_under(floor, block)
            if under > 0.25 * data.facts[d, COUNT]:  # it would score interpolation as perfect
                floor, start, under = 0.0, 0, 0
                continue
            if start == 0:
                _start_scores(replications, length, scores)
            _set_inflation(unfitted, block, floor, squared, inflation)
            for r in replications:
                k = r - d * responses
                load_residual(rows, data, d, k, start, block)
                _add_errors(unfitted, data.z[d, k], block, inflation, amounts, errors, scores[r])
            start += n
        for r in replications:
            rescale(scores[r], 1.0 / data.facts[d, COUNT])


@driver
def score_held_out(
    first: int,
    last: int,
    rows: RowBatch,
    whole: Filters,
    whole_facts: Matrix,
    filters: Filters,
    data: Coordinates,
    scores: MatrixOut,
) -> None:
    """Sum the squared errors of `filters` on these rows, over the grid of the `whole` data.

    They are in the units of the training `data`, which have their inverse as loadings.
    """
    (_, responses, h), points = data.z.shape, scores.shape[1]
    block = allocate_rows(rows.X.shape[1], data)
    n, table, amounts = block.roots.size, empty(points, h), empty(points, h)
    errors, ones = empty(points, n), empty(1, n)
    fill(ones[0], 1.0)
    for d in designs_in(first, last, responses):
        length, end = searched_grid(whole, d, whole_facts[d])
        taken, replications = table[:length], replications_of(d, first, last, responses)
        unfitted_on_grid(filters, d, end, taken)
        for g in range(length):
            for i in range(h):
                taken[g, i] -= 1.0
        _start_scores(replications, length, scores)
        for start in range(0, rows.X.shape[1], n):
            load_roots(rows, d, start, block.roots)
            load_columns(rows.X[d], start, block.roots, data.columns[d], 0, block.unit)
            multiply(data.loadings[d], block.unit, block.basis[1:])
            for r in replications:
                k = r - d * responses
                load_response(rows, data, d, k, start, block)
                _add_errors(taken, data.z[d, k], block, ones, amounts, errors, scores[r])
