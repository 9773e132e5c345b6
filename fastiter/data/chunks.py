"""Factorising one tall design chunk by chunk, in threads, so that X is never converted whole."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.compression.chunks import (
    factor_sums,
    fold_chunk,
    fold_triangle,
    rescale_chunk,
    settle_folded,
    sum_chunk,
)
from ..kernels.compression.cross_products import HUGE, TINY
from ..kernels.compression.layout import Columns, CompressionOut
from ..kernels.constants import NOT_FINITE
from ..kernels.jit.lanes import LINE
from ..kernels.jit.tiles import CROSS
from ..support.workers import blas_for
from .rows import Rows


def _typical_row(rows: Rows) -> Floats:
    """Return the medians of a few heavy rows. An outlier as the origin would cost digits."""
    edges = np.arange(6) * rows.Y.shape[1] // 5
    chosen = edges[:-1]
    if rows.roots is not None:
        root = rows.roots[0]
        chosen = chosen + [root[start:stop].argmax() for start, stop in pairwise(edges)]
        chosen = chosen[root[chosen] >= 0.5 * root[chosen].max()]
    (X,), (Y,), *_ = rows.take(chosen).whole()
    typical: Floats = np.sort(np.hstack([X, Y]), axis=0)[(len(chosen) - 1) // 2]
    return typical


def _sum_products(rows: Rows, columns: Floats, workers: int) -> tuple[Floats, Floats]:
    total = columns.shape[1]

    def task(span: tuple[int, int]) -> tuple[Floats, Floats]:
        cross = np.empty(((total + CROSS) & -CROSS, (rows.schema.p + CROSS) & -CROSS))
        squares = np.empty(total)
        sum_chunk(rows.chunk(*span), columns, cross, squares)
        return cross, squares

    parts = rows.map_chunks(task, workers)
    cross, squares = next(parts)
    with np.errstate(over="ignore", invalid="ignore"):
        for more_cross, more_squares in parts:
            cross += more_cross
            squares += more_squares
    return cross, squares


def _safe_scales(rows: Rows, columns: Floats, squares: Floats, workers: int) -> Floats:
    """Return powers of two for the columns that are too large or too small; NaN if not finite."""

    def task(span: tuple[int, int]) -> Floats:
        own = columns.copy()
        finite = rescale_chunk(rows.chunk(*span), squares, own[0]) >= 0
        return Columns.of(own).scale * (1.0 if finite else np.nan)

    scales = np.vstack([*rows.map_chunks(task, workers)])
    # A chunk of zeros asks for 1. So does one of values near 1, but then a larger chunk decides.
    least = scales.min(axis=0, where=scales != 1, initial=np.inf)
    return np.where(least == np.inf, 1.0, least)


def _fold(rows: Rows, columns: Floats, rss: Floats, workers: int) -> Floats:
    """Return the triangle of all the rows, and store the RSS."""
    p, total = rows.schema.p, columns.shape[1]

    def task(span: tuple[int, int]) -> tuple[Floats, Floats]:
        top, left = np.empty(((total + CROSS) & -CROSS, (p + LINE) & -LINE)), np.empty(total - p)
        fold_chunk(rows.chunk(*span), rows.schema.intercept, columns, top, left)
        return top, left

    parts = rows.map_chunks(task, workers)
    top, rss[:] = next(parts)
    for other, left in parts:
        rss += left
        fold_triangle(p, other, top, rss)
    return top


def rungs_by_chunks(
    rows: Rows, removed: Floats | None, out: CompressionOut, workers: int
) -> Iterator[int]:
    """Yield the status of Cholesky's method and then, if asked, of Householder's."""
    (_, count, responses), p, intercept = rows.Y.shape, rows.schema.p, rows.schema.intercept
    named, columns = Columns.of(out.columns), out.columns[0]
    named.origin[:] = _typical_row(rows) if intercept else 0.0
    named.offset[:], named.scale[:] = 0.0, 1.0
    cross, squares = _sum_products(rows, columns, workers)
    if not (squares.min() > TINY and squares.max() < HUGE):
        named.scale[:] = _safe_scales(rows, out.columns, squares, workers)
        if np.isnan(named.scale).any():
            yield NOT_FINITE
        if (named.scale != 1).any():
            cross, squares = _sum_products(rows, columns, workers)
    live = count if rows.roots is None else int(np.count_nonzero(rows.roots))
    with blas_for(p * p * (p + responses) / 30):
        status = factor_sums(live, intercept, removed, cross, squares, out)
    yield status
    top = _fold(rows, columns, named.rss[0, p:], workers)
    with blas_for(p**3 / 30):
        status = settle_folded(top, intercept, out)
    yield status
