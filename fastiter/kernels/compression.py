"""The triangular compression of tall data: Cholesky where it keeps ten digits, else Householder."""

import math
from typing import NamedTuple

import numpy as np

from .arrays import AnyCube, AnyMatrix, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import block_length, load_block
from .compiler import driver, routine
from .lapack import LEFT, LOWER, NO, TRANSPOSE, UPPER, dpotrf, dtpmqrt, dtpqrt, dtrsm, dtrtri
from .layout import (
    ACCURACY,
    COUNT,
    EPS,
    NORM,
    NOT_FINITE,
    OK,
    RANK,
    RANK_UNKNOWN,
    RSS,
    TRIANGULAR,
    UNKNOWN,
)
from .survey import is_noise, settle_rank, settle_rss, survey
from .vectors import add_multiple, clear, dot, fill, transpose

# Cholesky is accepted while it magnifies rounding error by less than this.
GRAM_LIMIT = 1e5
_PANEL = 16


class Scratch(NamedTuple):
    """The workspace of `compress_design`."""

    block: MatrixOut
    cross: MatrixOut
    squares: VectorOut
    beta: VectorOut
    reflectors: VectorOut


@driver
def allocate_scratch(rows: int, p: int, responses: int) -> Scratch:
    """Allocate the workspace for designs of one shape."""
    height, width = (p + responses + 4) // 4 * 4, (p + 4) // 4 * 4
    block = np.empty((height, block_length(rows)))
    clear(block[1 + p + responses :])
    cross, reflectors = np.empty((height, width)), np.empty(2 * _PANEL * height)
    return Scratch(block, cross, np.empty(p + responses), np.empty(p), reflectors)


@routine
def _invert(factor: MatrixOut, columns: Matrix, inverse: MatrixOut) -> bool:
    """Invert the triangle without its constant columns; return whether that was possible."""
    p = factor.shape[0]
    transpose(factor, inverse)
    for j in range(p):
        if columns[NORM, j] == 0.0:
            inverse[j, j] = 1.0
    info = dtrtri(UPPER, NO, p, inverse, p)
    for j in range(p):
        if columns[NORM, j] == 0.0:
            inverse[j, j] = factor[j, j] = 0.0
    return bool(info == 0)


@routine
def _least_squares(inverse: Matrix, z: Vector, beta: VectorOut) -> None:
    fill(beta, 0.0)
    for i in range(z.size):
        add_multiple(z[i], inverse[i], beta)


@routine
def _weighted_square(a: Vector, weights: Vector) -> float:
    total = 0.0
    for j in range(a.size):
        total += a[j] * a[j] * weights[j]
    return total


@routine
def _cholesky(
    factor: MatrixOut, inverse: MatrixOut, z: MatrixOut, columns: MatrixOut, scratch: Scratch
) -> float:
    """Factor the cross products, and return how much that magnified their rounding error."""
    p, cross, growth = factor.shape[0], scratch.cross, scratch.squares
    for j in range(p):
        for i in range(j):
            factor[i, j], factor[j, i] = cross[1 + j, 1 + i], 0.0
        factor[j, j] = 1.0
        for k in range(z.shape[0]):
            z[k, j] = cross[1 + p + k, 1 + j]
    if dpotrf(LOWER, p, factor, p) != 0:
        return math.inf
    dtrsm(LEFT, LOWER, NO, NO, p, z.shape[0], 1.0, factor, p, z, p)
    _invert(factor, columns, inverse)
    magnification = 0.0
    for i in range(p):
        magnification += _weighted_square(inverse[i], growth)
    for k in range(z.shape[0]):
        if columns[NORM, p + k]:
            _least_squares(inverse, z[k], scratch.beta)
            rss = columns[RSS, p + k] = 1.0 - dot(z[k], z[k])
            if not growth[p + k] + _weighted_square(scratch.beta, growth) < GRAM_LIMIT * rss:
                return math.inf
    return magnification


@routine
def _householder(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    intercept: bool,
    factor: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    scratch: Scratch,
) -> None:
    """Fold the blocks into the triangle one by one; the intercept's column mops up the means."""
    block, top = scratch.block, scratch.cross
    p, responses, n, ld = X.shape[1], Y.shape[1], block.shape[1], top.shape[1]
    panel = min(_PANEL, p + 1)
    t, work = scratch.reflectors, scratch.reflectors[scratch.reflectors.size // 2 :]
    top_y, block_y = top[1 + p :], block[1 + p :]
    clear(top)
    fill(columns[RSS], 0.0)
    for start in range(0, X.shape[0], n):
        load_block(X, Y, root, start, columns, block)
        if not intercept:
            fill(block[0], 0.0)
        dtpqrt(n, p + 1, 0, panel, top, ld, block, n, t, panel, work)
        dtpmqrt(
            LEFT, TRANSPOSE, n, responses, p + 1, 0, panel,
            block, n, t, panel, top_y, ld, block_y, n, work,
        )  # fmt: skip
        for k in range(responses):
            columns[RSS, p + k] += dot(block_y[k], block_y[k])
    for i in range(p):
        for j in range(p):
            factor[i, j] = top[1 + j, 1 + i]
        for k in range(responses):
            z[k, i] = top_y[k, 1 + i]


@routine
def compress_design(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    intercept: bool,
    levels: Vector,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
    scratch: Scratch,
) -> int:
    """Compress one design and its responses as `layout` describes, and return a status."""
    block, cross, squares = scratch.block, scratch.cross, scratch.squares
    if not survey(X, Y, root, intercept, levels, columns, facts, block, cross, squares):
        return NOT_FINITE
    p, rank = X.shape[1], 0
    for j in range(p):
        rank += columns[NORM, j] > 0.0
    facts[RANK], facts[TRIANGULAR] = rank, 1.0
    magnification = _cholesky(factor, inverse, z, columns, scratch)
    if magnification < GRAM_LIMIT:
        facts[ACCURACY] = EPS * magnification
        return OK

    _householder(X, Y, root, intercept, factor, z, columns, scratch)
    regular = _invert(factor, columns, inverse) and rank + intercept <= facts[COUNT]
    magnification = 0.0
    for i in range(p):
        magnification += dot(inverse[i], inverse[i])
        regular &= not is_noise(1.0 / p, inverse[i], columns)
    if not (regular and magnification < math.inf):
        facts[RANK] = UNKNOWN
        return RANK_UNKNOWN
    facts[ACCURACY] = EPS * math.sqrt(magnification)
    settle_rank(rank, facts)
    for k in range(z.shape[0]):
        _least_squares(inverse, z[k], scratch.beta)
        size = math.sqrt(dot(scratch.beta, scratch.beta))
        settle_rss(columns[RSS, p + k], size, facts, columns, p + k)
    return OK


@driver
def compress_designs(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    intercept: bool,
    levels: Matrix,
    factor: CubeOut,
    inverse: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> int:
    """Compress designs `first` to `last`, and return the worst status."""
    scratch = allocate_scratch(X.shape[1], X.shape[2], Y.shape[2])
    worst = OK
    for d in range(first, last):
        root, level = roots[d % len(roots)], levels[d % len(levels)]
        status = compress_design(
            X[d], Y[d], root, intercept, level,
            factor[d], inverse[d], z[d], columns[d], facts[d], scratch,
        )  # fmt: skip
        worst = max(worst, status)
    return worst
