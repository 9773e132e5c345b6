"""Factorising one tall design slab by slab, in threads."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ..kernels import layout
from ..kernels.arrays import Floats
from ..kernels.lanes import LINE
from ..kernels.rank import reveal_ranks
from ..kernels.slabs import (
    factor_sums,
    fold_slab,
    fold_triangle,
    scale_slab,
    settle_folded,
    sum_slab,
)
from ..kernels.survey import HUGE, TINY
from ..kernels.tiles import CROSS
from ..support.workers import blas_for, in_blocks
from .factorisation import NO_BASIS, CollinearError, Factors, error_of, log_weight_of
from .rows import Rows


def _each_slab(
    kernel: Callable[..., None], rows: Rows, workers: int, inputs: tuple[Any, ...], *shapes: Any
) -> Iterator[list[Floats]]:
    """Yield, in order, the outputs of these shapes from kernel(X, Y, root, *inputs, *outputs)."""

    def task(span: tuple[int, int]) -> list[Floats]:
        (X,), (Y,), (root,) = rows.slab(*span)
        outputs = [np.empty(shape) for shape in shapes]
        kernel(X, Y, root, *inputs, *outputs)
        return outputs

    for group in rows.map_slabs(task, workers):
        yield from group


def _typical_row(rows: Rows) -> Floats:
    """Return the medians of a few heavy rows. An outlier as the origin would cost digits."""
    (root,), edges = rows.roots, np.arange(6) * rows.Y.shape[1] // 5
    chosen = edges[:-1]
    if root.size:
        chosen = chosen + [root[start:stop].argmax() for start, stop in pairwise(edges)]
        chosen = chosen[root[chosen] >= 0.5 * root[chosen].max()]
    (X,), (Y,), _ = rows.take(chosen).whole()
    typical: Floats = np.sort(np.hstack([X, Y]), axis=0)[(len(chosen) - 1) // 2]
    return typical


def _sum_products(rows: Rows, columns: Floats, workers: int) -> tuple[Floats, Floats]:
    total = columns.shape[1]
    shape = (total + CROSS) & -CROSS, (rows.schema.p + CROSS) & -CROSS
    parts = _each_slab(sum_slab, rows, workers, (columns,), shape, total)
    cross, squares = next(parts)
    with np.errstate(over="ignore", invalid="ignore"):
        for more_cross, more_squares in parts:
            cross += more_cross
            squares += more_squares
    return cross, squares


def _sum_safely(rows: Rows, columns: Floats, workers: int) -> tuple[Floats, Floats]:
    """Sum the products, and again after scaling if some column is too large or too small."""
    cross, squares = _sum_products(rows, columns, workers)
    if squares.min() > TINY and squares.max() < HUGE:
        return cross, squares
    scales = np.vstack([*_each_slab(scale_slab, rows, workers, (columns, squares), len(squares))])
    if np.isnan(scales).any():
        raise error_of(layout.NOT_FINITE)
    if (scales == 1).all():
        return cross, squares
    # A slab of zeros asks for 1. So does one of values near 1, but then a larger slab decides.
    least = scales.min(axis=0, where=scales != 1, initial=np.inf)
    columns[layout.SCALE] = np.where(least < np.inf, least, 1.0)
    return _sum_products(rows, columns, workers)


def _fold(rows: Rows, columns: Floats, workers: int) -> Floats:
    """Return the triangle of all the rows, and store the RSS."""
    p, total = rows.schema.p, columns.shape[1]
    shape, rss = ((total + CROSS) & -CROSS, (p + LINE) & -LINE), columns[layout.RSS, p:]
    parts = _each_slab(fold_slab, rows, workers, (rows.schema.intercept, columns), shape, total - p)
    top, rss[:] = next(parts)
    for other, more_rss in parts:
        rss += more_rss
        fold_triangle(p, other, top, rss)
    return top


def factorise_slabs(rows: Rows, workers: int, cholesky_only: bool) -> Factors:
    """Do as `factorise` does, converting no more than a slab of X at a time."""
    (_, count, responses), p, intercept = rows.Y.shape, rows.schema.p, rows.schema.intercept
    triangle, inverse, z = np.empty((1, p, p)), np.empty((1, p, p)), np.empty((1, responses, p))
    columns, facts = np.zeros((1, layout.COLUMN_ROWS, p + responses)), np.empty((1, layout.FACTS))
    columns[0, layout.ORIGIN] = _typical_row(rows) if intercept else 0.0
    columns[0, layout.SCALE] = 1.0
    batch = triangle, inverse, z, columns, facts
    outputs = [array[0] for array in batch]
    cross, squares = _sum_safely(rows, columns[0], workers)
    live = int(np.count_nonzero(rows.roots)) if rows.roots.size else count
    with blas_for(p * p * (p + responses) / 30):
        status = factor_sums(live, intercept, cross, squares, *outputs)
    if status == layout.RANK_UNKNOWN:
        if cholesky_only:
            raise CollinearError
        top = _fold(rows, columns[0], workers)
        with blas_for(p**3 / 30):
            status = settle_folded(top, intercept, *outputs)
    if status == layout.RANK_UNKNOWN:
        status = in_blocks(reveal_ranks, 1, 100 * p * p, workers, *batch)
    if status:
        raise error_of(status)
    log_weight = log_weight_of(rows.roots)
    return triangle, NO_BASIS, inverse, z, columns, facts, NO_BASIS, None, False, log_weight
