"""The triangular compression of tall data: Cholesky where it keeps ten digits, else Householder."""

import math
from typing import NamedTuple

from .arrays import AnyCube, AnyMatrix, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import block_length, load_block
from .cholesky import SMALL, cholesky, invert
from .compiler import counting_routine, driver, inline_routine, routine
from .lanes import WIDTH, Lanes, load_first, spread, total
from .lapack import LEFT, TRANSPOSE, dtpmqrt, dtpqrt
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
from .memory import empty
from .survey import is_noise, settle_rank, settle_rss, survey, unit_products
from .vectors import aligned_empty, clear, combine_rows, dot, fill, prefetch_later, set_multiple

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
    table: MatrixOut


@counting_routine
def allocate_scratch(rows: int, p: int, responses: int) -> Scratch:
    """Allocate the workspace for designs of one shape."""
    height, width = (p + responses + 4) // 4 * 4, (p + 4) // 4 * 4
    block = aligned_empty(height, block_length(rows))
    clear(block[1 + p + responses :])
    table = aligned_empty(p if p <= SMALL else 0, 2 * p + responses)
    cross, reflectors = empty(height, width), empty(2 * _PANEL * height)
    return Scratch(block, cross, empty(p + responses), empty(p), reflectors, table)


@inline_routine
def _set_diagonal_of_constants(matrix: MatrixOut, columns: Matrix, value: float) -> None:
    for j in range(len(matrix)):
        if columns[NORM, j] == 0.0:
            matrix[j, j] = value


@inline_routine
def _weighted_square(a: Vector, weights: Vector) -> Lanes:
    sums = spread(0.0)
    for j in range(0, a.size, WIDTH):
        values = load_first(a, j, a.size - j)
        sums += values * values * load_first(weights, j, a.size - j)
    return sums


@routine
def _magnification(inverse: Matrix, z: Matrix, columns: MatrixOut, scratch: Scratch) -> float:
    """Return how much Cholesky's route magnifies rounding error, and store each RSS."""
    p, sums, growth, beta = len(inverse), spread(0.0), scratch.squares, scratch.beta
    for i in range(p):
        sums += _weighted_square(inverse[i, : i + 1], growth)
    trace = float(total(sums))
    for k in range(z.shape[0]):
        if columns[NORM, p + k]:
            rss = columns[RSS, p + k] = 1.0 - dot(z[k], z[k])
            if not growth[p + k] + trace < GRAM_LIMIT * rss:  # the trace bounds what follows
                combine_rows(z[k], inverse, beta)
                if not growth[p + k] + total(_weighted_square(beta, growth)) < GRAM_LIMIT * rss:
                    return math.inf
    if not GRAM_LIMIT < trace < GRAM_LIMIT * math.sqrt(p):
        return trace
    # The trace overstates the Frobenius norm of G⁻¹ where many eigenvalues are equally small.
    amounts, largest = scratch.reflectors[:p], 0.0
    set_multiple(1.0, inverse[p - 1], beta)
    for _ in range(8):
        length = math.sqrt(dot(beta, beta))
        for i in range(p):
            amounts[i] = dot(inverse[i, : i + 1], beta) / length
        combine_rows(amounts, inverse, beta)
        largest = total(_weighted_square(beta, growth)) / math.sqrt(dot(beta, beta))
    return math.sqrt(trace * largest)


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
        sign = math.copysign(1.0, top[1 + i, 1 + i])  # as Cholesky's diagonal is positive
        for j in range(p):
            factor[i, j] = sign * top[1 + j, 1 + i]
        for k in range(responses):
            z[k, i] = sign * top_y[k, 1 + i]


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
    unit_products(cross, columns)
    p, rank = X.shape[1], 0
    for j in range(p):
        rank += columns[NORM, j] > 0.0
    facts[RANK], facts[TRIANGULAR] = rank, 1.0
    if cholesky(cross, factor, inverse, z, scratch.table, scratch.beta):
        magnification = _magnification(inverse, z, columns, scratch)
        if magnification < GRAM_LIMIT:
            _set_diagonal_of_constants(factor, columns, 0.0)
            _set_diagonal_of_constants(inverse, columns, 0.0)
            facts[ACCURACY] = EPS * magnification
            return OK

    _householder(X, Y, root, intercept, factor, z, columns, scratch)
    _set_diagonal_of_constants(factor, columns, 1.0)
    regular = invert(factor, inverse) and rank + intercept <= facts[COUNT]
    _set_diagonal_of_constants(factor, columns, 0.0)
    _set_diagonal_of_constants(inverse, columns, 0.0)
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
        combine_rows(z[k], inverse, scratch.beta)
        size = math.sqrt(dot(scratch.beta, scratch.beta))
        settle_rss(columns[RSS, p + k], size, facts, columns, p + k)
    return OK


@inline_routine
def is_well_conditioned(facts: Vector) -> bool:
    """Return whether a compression is triangular, with an inverse that keeps ten digits."""
    return bool(facts[TRIANGULAR] and facts[ACCURACY] < EPS * GRAM_LIMIT)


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
        prefetch_later(factor[d])
        prefetch_later(inverse[d])
        prefetch_later(z[d])
        prefetch_later(columns[d])
        status = compress_design(
            X[d], Y[d], root, intercept, level,
            factor[d], inverse[d], z[d], columns[d], facts[d], scratch,
        )  # fmt: skip
        worst = max(worst, status)
    return worst
