"""The sums over rows behind the covariances that use each row's own residual."""

import math
from typing import NamedTuple

from ..arrays import CubeOut, IndexMatrixOut, Indices, IndicesOut, Matrix, MatrixOut, VectorOut
from ..compression.layout import (
    COUNT,
    FIXED,
    RANK,
    RSS,
    Coordinates,
    RowBatch,
    designs_in,
    replications_of,
)
from ..compression.rows import RowBlock, allocate_rows, is_alone, load_basis, load_residual
from ..jit.compiler import driver, routine
from ..jit.memory import empty, empty_indices
from ..linalg.products import add_cross_products
from ..linalg.vectors import aligned_empty, clear, copy, fill, set_product


class Groups(NamedTuple):
    """What absorbed factors add to the basis of some rows."""

    codes: Indices  # (T,): each row's group in the largest factor
    others: Matrix  # (q, T): the basis of the other factors
    sums: CubeOut  # (R, G, n): receives each group's Σ ω · root · v


class Leading(NamedTuple):
    """Each design's rows of highest leverage, in any order. An unused place has infinite slack."""

    basis: CubeOut  # (D, places, 1 + h)
    slack: MatrixOut  # (D, places)
    positions: IndexMatrixOut  # (D, places)
    totals: MatrixOut  # (D, 1 + h): Q′1, over all the rows


@routine
def _sink_first(heap: IndicesOut, slack: VectorOut) -> None:
    """Restore a heap of places, with the largest slack first, after that one has fallen."""
    place, at = heap[0], 0
    while 2 * at + 1 < heap.size:
        left, right = 2 * at + 1, min(2 * at + 2, heap.size - 1)
        child = right if slack[heap[right]] > slack[heap[left]] else left
        if slack[heap[child]] <= slack[place]:
            break
        heap[at], at = heap[child], child
    heap[at] = place


@routine
def _keep_leading(
    block: RowBlock, start: int, count: int, summed: int, heap: IndicesOut, leading: Leading, d: int
) -> None:
    """Offer a block, out of `count` rows, to the leading rows of design d.

    Only the first `summed` vectors of the basis add to its totals.
    """
    basis, slack, totals = leading.basis[d], leading.slack[d], leading.totals[d]
    if start == 0:
        clear(basis)
        fill(slack, math.inf)
        fill(totals, 0.0)
        for place in range(heap.size):
            heap[place], leading.positions[d, place] = place, 0
    for i in range(summed):
        total = 0.0
        for t in range(block.slack.size):
            total += block.basis[i, t]
        totals[i] += total
    all_fit, bar = count <= heap.size, slack[heap[0]]
    for t in range(block.slack.size):
        if block.slack[t] < bar and block.roots[t] > 0.0:
            place = start + t if all_fit else heap[0]
            slack[place], leading.positions[d, place] = block.slack[t], start + t
            for i in range(totals.size):
                basis[place, i] = block.basis[i, t]
            if not all_fit:
                _sink_first(heap, slack)
                bar = slack[heap[0]]


@routine
def _weigh_rows(
    block: RowBlock, power: int, deviation: float, lenient: bool, out: VectorOut
) -> int:
    """Set out = ±√ω, and return the first row that stops this, or −1."""
    residual, slack, roots, stuck = block.residual[0], block.slack, block.roots, 0
    if power == 0:
        copy(residual, out)
        return -1
    for t in range(out.size):
        value = residual[t] / (slack[t] if power == 2 else math.sqrt(slack[t]))
        out[t] = value if slack[t] > 0.0 else 0.0
        stuck += (slack[t] == 0.0) & (roots[t] > 0.0)
    stopper = -1
    for t in range(out.size if stuck else 0):
        if slack[t] == 0.0 and roots[t] > 0.0:
            out[t] = deviation if lenient or is_alone(block, t) else math.nan
            stopper = t if stopper < 0 and math.isnan(out[t]) else stopper
    return stopper


@routine
def _add_groups(
    block: RowBlock, scaled: Matrix, groups: Groups, start: int, sums: MatrixOut
) -> None:
    size = sums.shape[1]
    for t in range(min(block.roots.size, groups.codes.size - start)):
        own, factor = sums[groups.codes[start + t]], block.roots[t] * scaled[size - 1, t]
        for i in range(size):
            own[i] += factor * scaled[i, t]


@routine
def _move_products(cross: MatrixOut, products: MatrixOut) -> None:
    """Add a lower triangle to a symmetric matrix, and clear it."""
    for i in range(len(products)):
        for j in range(i + 1):
            products[i, j] = products[j, i] = products[i, j] + cross[i, j]
    clear(cross)


@driver
def sum_sandwich(
    first: int,
    last: int,
    rows: RowBatch,
    data: Coordinates,
    power: int,
    groups: Groups | None,
    leading: Leading | None,
    products: CubeOut,
) -> int:
    """Set products, (R, n, n), to these rows' Σ ω v v′, with ω = e² / (1 − h)^power.

    v is a row of the basis, then of any other factors' basis, and then 1. The `power` is 0, 1 or 2.
    Where that divides by 0, ω is s² if the row is alone in its group or `leading` rows are wanted.
    Any other such row gives NaN; this returns the first, or −1.
    """
    (_, count, p), responses, size = rows.X.shape, data.z.shape[1], products.shape[1]
    block, side, stopper = allocate_rows(count, data), (size + 3) // 4 * 4, -1
    n, own = block.roots.size, len(block.basis)
    cross, scaled = empty(side, side), aligned_empty(side, n)
    heap = empty_indices(0 if leading is None else leading.slack.shape[1])
    clear(scaled)
    clear(cross)
    for r in range(first, last):
        clear(products[r])
    for d in designs_in(first, last, responses):
        df = data.facts[d, COUNT] - data.facts[d, RANK] - data.facts[d, FIXED]
        # Without weights, the mean's vector is orthogonal to the rest.
        summed = 1 if rows.roots is None and data.facts[d, FIXED] else own
        for start in range(0, count, n):
            load_basis(rows, data, d, start, block)
            if leading is not None and d * responses >= first:  # one thread for each design
                _keep_leading(block, start, count, summed, heap, leading, d)
            for r in replications_of(d, first, last, responses):
                k, factors = r - d * responses, scaled[size - 1]
                load_residual(rows, data, d, k, start, block)
                deviation = math.sqrt(data.columns[d, RSS, p + k] / df)
                row = _weigh_rows(block, power, deviation, leading is not None, factors)
                stopper = start + row if stopper < 0 <= row else stopper
                for i in range(own):
                    set_product(block.basis[i], factors, scaled[i])
                if groups is not None:
                    for i in range(len(groups.others)):
                        fill(scaled[own + i], 0.0)
                        set_product(groups.others[i, start : start + n], factors, scaled[own + i])
                    _add_groups(block, scaled, groups, start, groups.sums[r])
                add_cross_products(scaled, cross[:size])
                if responses > 1 or start + n >= count:
                    _move_products(cross, products[r])
    return stopper


@driver
def expose_rows(rows: RowBatch, data: Coordinates, basis: CubeOut, residuals: CubeOut) -> None:
    """Write out the basis, (D, 1 + h or more, T), and least squares' residuals, (D, K, T)."""
    count = rows.X.shape[1]
    block = allocate_rows(count, data)
    for d in range(len(basis)):
        for start in range(0, count, block.roots.size):
            n = min(block.roots.size, count - start)
            load_basis(rows, data, d, start, block)
            for i in range(len(block.basis)):
                copy(block.basis[i, :n], basis[d, i, start:])
            for k in range(residuals.shape[1]):
                load_residual(rows, data, d, k, start, block)
                copy(block.residual[0, :n], residuals[d, k, start:])
