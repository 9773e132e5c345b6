"""Compression of designs with no more rows than columns, in T dimensions."""

import math
from typing import NamedTuple

from ..arrays import AnyMatrix, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from ..constants import EPS, NOT_CONVERGED, NOT_FINITE, OK, RANK_UNKNOWN
from ..jit.compiler import allocating_routine, driver, routine, strict_routine
from ..jit.lanes import WIDTH, load, prefetch, store
from ..jit.memory import empty
from ..linalg.products import add_cross_products, multiply
from ..linalg.svd import (
    Svd,
    decompose_gram,
    decompose_rest,
    drop_directions,
    gram_accuracy,
)
from ..linalg.vectors import add_multiple, clear, dot, fill, padded, set_product, transpose
from .blocks import load_roots
from .cross_products import choose_origins, describe_columns, record_rows, rescale_columns
from .layout import ACCURACY, COUNT, FIXED, LEAN, NORM, ORIGIN, RANK, RSS, SCALE, WEIGHT, RowBatch
from .rank import find_rank, project_responses

_STRIP = 240


class WideOut(NamedTuple):
    """The `Coordinates` of wide designs in their singular vectors, and their singular values."""

    loadings: CubeOut
    z: CubeOut
    columns: CubeOut
    facts: MatrixOut
    rotation: CubeOut
    vectors: CubeOut
    singular: MatrixOut


class _Strip(NamedTuple):
    """Room for some neighbouring columns."""

    roots: VectorOut
    tile: MatrixOut
    leans: VectorOut
    squares: VectorOut
    widths: VectorOut


@strict_routine
def _load_strip(data: AnyMatrix, first: int, columns: Matrix, strip: _Strip) -> None:
    """Set the tile to the shifted, weighted and scaled data, and sum them and their squares."""
    (rows, count), source = data.shape, data
    origin, scale = columns[ORIGIN, first:], columns[SCALE, first:]
    leans, squares = strip.leans, strip.squares
    if data.strides[1] != data.itemsize:
        transpose(data.T, strip.tile)
        source = strip.tile
    fill(leans, 0.0)
    fill(squares, 0.0)
    ahead = 4 * (source.strides[0] >> 3)  # the hardware would not foresee so many rows
    for i in range(rows):
        row, root, out = source[i], strip.roots[i], strip.tile[i]
        for j in range(0, count & -WIDTH, WIDTH):
            prefetch(row, j + ahead)
            store(out, j, (load(row, j) - load(origin, j)) * root * load(scale, j))
        for j in range(count & -WIDTH, out.size):
            out[j] = (row[j] - origin[j]) * root * scale[j] if j < count else 0.0
        add_multiple(root, out, leans)
        for j in range(count):
            squares[j] += out[j] * out[j]


@routine
def _centre_strip(
    rows: RowBatch,
    d: int,
    first: int,
    count: int,
    scale: bool,
    removed: Matrix | None,
    out: WideOut,
    strip: _Strip,
) -> bool:
    """Describe some columns of [X, Y], and return whether they are finite.

    The tile receives the unit columns or, without `scale`, the centred ones, and then zeros.
    """
    p, columns, facts, squares = rows.X.shape[2], out.columns[d], out.facts[d], strip.squares
    source, at = (rows.X[d], first) if first < p else (rows.Y[d], first - p)
    _load_strip(source[:, at : at + count], first, columns, strip)
    rescaled = rescale_columns(rows, d, first, squares[:count], columns)
    if rescaled < 0:
        return False
    if rescaled:
        _load_strip(source[:, at : at + count], first, columns, strip)
    inverse_root, means, units = 1.0 / math.sqrt(facts[WEIGHT]), strip.leans, strip.squares
    for j in range(count):
        columns[LEAN, first + j] = strip.leans[j] * inverse_root
    describe_columns(first, squares[:count], p, removed, d, columns, facts)
    for j in range(count):
        units[j] = columns[RSS, first + j] * (1.0 if scale else columns[NORM, first + j])
        means[j] = strip.leans[j] * units[j] * (facts[FIXED] / facts[WEIGHT])
        columns[RSS, first + j] = 0.0
    for i in range(strip.roots.size):
        row, root = strip.tile[i], strip.roots[i]
        for j in range(count):
            row[j] = row[j] * units[j] - means[j] * root
    return True


@routine
def _set_widths(norms: Vector, scale: bool, widths: VectorOut) -> bool:
    """Set the lengths that columns are to have; return whether their squares are safe to use."""
    safe = True
    for j in range(norms.size):
        widths[j] = width = 1.0 if scale else norms[j]
        safe &= width == 0.0 or 1e-15 < width < 1e15
    return safe


@allocating_routine
def _finish_collinear(
    kept: int, scale: bool, loadings: MatrixOut, columns: Matrix, facts: VectorOut, svd: Svd
) -> bool:
    """Turn the loadings into the inverse itself, and the rotation into the identity."""
    rows, p = loadings.shape
    working, widths, narrowing = empty(rows, p), empty(p), empty(p)
    _set_widths(columns[NORM, :p], scale, widths)
    for j in range(p):
        narrowing[j] = 1.0 / widths[j] if widths[j] else 0.0
    for i in range(rows):
        set_product(loadings[i], narrowing, working[i])
    if not decompose_rest(working, kept, loadings, svd):
        return False
    multiply(svd.rotation[:kept], working, loadings)
    clear(svd.rotation)
    for i in range(rows):
        set_product(loadings[i], widths, loadings[i])
        svd.rotation[i, i] = 1.0
    find_rank(kept, loadings, columns, facts, svd)
    return True


@driver
def compress_wide_designs(
    first: int,
    last: int,
    rows: RowBatch,
    intercept: bool,
    removed: Matrix | None,
    scale: bool,
    out: WideOut,
) -> int:
    """Compress each design to the singular vectors of its unit columns, and return a status.

    Without `scale` they are those of the centred columns in the user's units, which spares such a
    fit a second decomposition. That serves only for rows of full rank that keep ten digits;
    RANK_UNKNOWN asks for the unit columns instead.
    """
    h, p, responses = rows.X.shape[1], rows.X.shape[2], rows.Y.shape[2]
    width, side = min(padded(max(p, responses)), _STRIP), (h + 3) // 4 * 4
    strip = _Strip(empty(h), empty(side, width), empty(width), empty(width), empty(width))
    gram, units = empty(side, side), empty(responses, h)
    clear(strip.tile[h:])
    for d in range(first, last):
        loadings, columns, facts = out.loadings[d], out.columns[d], out.facts[d]
        load_roots(rows, d, 0, strip.roots)
        live = choose_origins(rows, d, intercept, columns)
        record_rows(live, dot(strip.roots, strip.roots), intercept, facts)
        clear(gram)
        for start in range(0, p, width):
            count = min(width, p - start)
            if not _centre_strip(rows, d, start, count, scale, removed, out, strip):
                return NOT_FINITE
            if not _set_widths(columns[NORM, start : start + count], scale, strip.widths):
                return RANK_UNKNOWN
            for i in range(h):
                set_product(strip.widths[:count], strip.tile[i], loadings[i, start:])
            add_cross_products(strip.tile, gram[:h])
        for start in range(0, responses, width):
            count = min(width, responses - start)
            if not _centre_strip(rows, d, p + start, count, True, removed, out, strip):
                return NOT_FINITE
            transpose(strip.tile[:h, :count], units[start:])

        svd, rank = Svd(out.singular[d], out.vectors[d], out.rotation[d]), live - intercept
        kept = decompose_gram(gram, rank, svd)
        if 0 < kept == rank:
            drop_directions(rank, svd.rotation, svd)
            facts[RANK], facts[ACCURACY] = rank, gram_accuracy(rank, svd)
        elif not _finish_collinear(kept, scale, loadings, columns, facts, svd):
            return NOT_CONVERGED
        project_responses(units, out.z[d], columns, facts, svd)
        full = facts[RANK] + facts[FIXED] >= facts[COUNT]
        if not (scale or (full and facts[ACCURACY] < 1e6 * EPS)):
            return RANK_UNKNOWN
    return OK
