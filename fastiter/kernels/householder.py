"""The triangular compression of the tall designs that are too collinear for Cholesky's method."""

import math

from .arrays import AnyCube, AnyMatrix, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_block
from .cholesky import invert
from .compiler import driver, inline_routine, routine
from .compression import (
    PANEL,
    TILED_REFLECTIONS,
    Scratch,
    allocate_scratch,
    set_diagonal_of_constants,
)
from .lapack import LEFT, TRANSPOSE, dtpmqrt, dtpqrt
from .layout import (
    ACCURACY,
    COUNT,
    EPS,
    OK,
    RANK,
    RANK_UNKNOWN,
    RSS,
    UNKNOWN,
)
from .survey import is_noise, settle_rank, settle_rss
from .tiles import CROSS, CROSS_ROWS, reflect_tile
from .vectors import add_multiple, clear, combine_rows, dot, fill, set_multiple

# So many columns of a block stay in the cache while all the reflections before them pass.
_CACHED = 96


@routine
def _reflect_strip(
    j: int, count: int, block: MatrixOut, top: MatrixOut, mixture: VectorOut
) -> None:
    """Reflect the CROSS columns from j on until `count` are triangular; set their `mixture`."""
    fill(mixture[: CROSS * CROSS], 0.0)
    for k in range(count):
        at, v = j + k, block[j + k]
        head, square = top[at, at], dot(v, v)
        if square < 1e-280:  # nothing, beside a unit column
            continue
        top[at, at] = length = -math.copysign(math.sqrt(head * head + square), head)
        mixture[k * CROSS + k] = weight = (head - length) / length
        set_multiple(1.0 / (head - length), v, v)
        for other in range(k):
            amount = weight * dot(v, block[j + other])
            for i in range(other + 1):
                mixture[i * CROSS + k] += amount * mixture[i * CROSS + other]
        for other in range(at + 1, j + CROSS):
            amount = weight * (top[other, at] + dot(v, block[other]))
            top[other, at] += amount
            add_multiple(amount, v, block[other])


@inline_routine
def _fold_by_tiles(p: int, height: int, block: MatrixOut, spare: VectorOut, top: MatrixOut) -> None:
    for first in range(0, height, _CACHED):
        end = min(first + _CACHED, height)
        for j in range(0, min(end, 1 + p), CROSS):
            mixture = spare[j * CROSS :]
            if j >= first:
                _reflect_strip(j, min(CROSS, 1 + p - j), block, top, mixture)
            for i in range(max(first, j + CROSS), end, CROSS_ROWS):
                reflect_tile(block, top, mixture, i, end, j)


@routine
def fold_block(p: int, block: MatrixOut, spare: VectorOut, top: MatrixOut, rss: VectorOut) -> None:
    """Fold a block, using it up, into the transposed triangle `top`; add what Y leaves to `rss`."""
    if p <= TILED_REFLECTIONS:
        _fold_by_tiles(p, 1 + p + rss.size, block, spare, top)
    else:
        n, width, work = block.shape[1], top.shape[1], spare[spare.size // 2 :]
        dtpqrt(n, 1 + p, 0, PANEL, top, width, block, n, spare, PANEL, work)
        dtpmqrt(
            LEFT, TRANSPOSE, n, rss.size, 1 + p, 0, PANEL,
            block, n, spare, PANEL, top[1 + p :], width, block[1 + p :], n, work,
        )  # fmt: skip
    for k in range(rss.size):
        rss[k] += dot(block[1 + p + k], block[1 + p + k])


@routine
def fold_rows(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    intercept: bool,
    columns: Matrix,
    block: MatrixOut,
    spare: VectorOut,
    top: MatrixOut,
    rss: VectorOut,
) -> None:
    """Fold the unit columns block by block. The intercept's column mops up what centring left."""
    clear(top)
    fill(rss, 0.0)
    for start in range(0, X.shape[0], block.shape[1]):
        load_block(X, Y, root, start, columns, block)
        if not intercept:
            fill(block[0], 0.0)
        fold_block(X.shape[1], block, spare, top, rss)


@routine
def settle_triangle(
    top: Matrix,
    intercept: bool,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
    beta: VectorOut,
) -> int:
    """Take the compression from a folded triangle, and return a status."""
    p, rank = len(factor), int(facts[RANK])
    for i in range(p):
        sign = math.copysign(1.0, top[1 + i, 1 + i])  # as Cholesky's diagonal is positive
        for j in range(p):
            factor[i, j] = sign * top[1 + j, 1 + i]
        for k in range(len(z)):
            z[k, i] = sign * top[1 + p + k, 1 + i]
    set_diagonal_of_constants(factor, columns, 1.0)
    regular = invert(factor, inverse) and rank + intercept <= facts[COUNT]
    set_diagonal_of_constants(factor, columns, 0.0)
    set_diagonal_of_constants(inverse, columns, 0.0)
    magnification = 0.0
    for i in range(p):
        magnification += dot(inverse[i], inverse[i])
        regular &= not is_noise(1.0 / p, inverse[i], columns)
    if not (regular and magnification < math.inf):
        facts[RANK] = UNKNOWN
        return RANK_UNKNOWN
    facts[ACCURACY] = EPS * math.sqrt(magnification)
    settle_rank(rank, columns, facts)
    for k in range(z.shape[0]):
        combine_rows(z[k], inverse, beta)
        size = math.sqrt(dot(beta, beta))
        settle_rss(columns[RSS, p + k], size, facts, columns, p + k)
    return OK


@routine
def reflect_design(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    intercept: bool,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
    scratch: Scratch,
) -> int:
    """Finish a design that `compress_design` has surveyed and given up on; return a status."""
    top, rss = scratch.cross, columns[RSS, X.shape[1] :]
    fold_rows(X, Y, root, intercept, columns, scratch.block, scratch.spare, top, rss)
    return settle_triangle(top, intercept, factor, inverse, z, columns, facts, scratch.beta)


@driver
def reflect_designs(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    intercept: bool,
    factor: CubeOut,
    inverse: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> int:
    """Finish those of designs `first` to `last` that need it, and return the worst status."""
    scratch = allocate_scratch(X.shape[1], X.shape[2], Y.shape[2])
    worst = OK
    for d in range(first, last):
        if facts[d, ACCURACY] == math.inf:
            status = reflect_design(
                X[d], Y[d], roots[d % len(roots)], intercept,
                factor[d], inverse[d], z[d], columns[d], facts[d], scratch,
            )  # fmt: skip
            worst = max(worst, status)
    return worst
