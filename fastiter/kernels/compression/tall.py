"""The triangular compression of designs with more rows than columns.

It is a ladder. Cholesky's factor of the cross products serves wherever it keeps ten digits, and
Householder's reflections, which are ten times as slow, elsewhere. If even they leave the rank in
doubt, `rank.reveal_ranks` settles it. Each rung is compiled only if it is ever needed.
"""

import math
from typing import NamedTuple

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..constants import EPS, GRAM_LIMIT, NOT_FINITE, OK, RANK_UNKNOWN
from ..jit.compiler import allocating_routine, driver, inline_routine, routine
from ..jit.memory import empty
from ..jit.tiles import CROSS
from ..linalg.cholesky import allocate_table, cholesky, invert
from ..linalg.householder import fold_block, mixtures_length
from ..linalg.vectors import clear, combine_rows, copy, dot, fill, prefetch_later
from .blocks import allocate_block, load_block
from .cross_products import choose_origins, correlate, record_rows, rescale_columns, sum_products
from .layout import ACCURACY, COUNT, NORM, RANK, RSS, TRIANGULAR, UNKNOWN, CompressionOut, RowBatch
from .rounding import is_noise, settle_rank, settle_rss


class Scratch(NamedTuple):
    """The workspace of the ladder."""

    block: MatrixOut
    cross: MatrixOut
    squares: VectorOut
    beta: VectorOut
    spare: VectorOut
    table: MatrixOut


@allocating_routine
def allocate_scratch(rows: int, p: int, responses: int) -> Scratch:
    """Allocate the workspace for designs of one shape."""
    block = allocate_block(rows, p, responses)
    cross, spare = empty(len(block), (p + CROSS) & -CROSS), empty(mixtures_length(1 + p))
    return Scratch(block, cross, empty(p + responses), empty(p), spare, allocate_table(p))


@inline_routine
def is_well_conditioned(facts: Vector) -> bool:
    """Return whether a compression is triangular, with an inverse that keeps ten digits."""
    return bool(facts[TRIANGULAR] and facts[ACCURACY] < EPS * GRAM_LIMIT)


@routine
def _set_diagonal_of_constants(matrix: MatrixOut, columns: Matrix, value: float) -> None:
    for j in range(len(matrix)):
        if columns[NORM, j] == 0.0:
            matrix[j, j] = value


@routine
def _weighted_square(a: Vector, weights: Vector) -> float:
    square = 0.0
    for j in range(a.size):
        square += a[j] * a[j] * weights[j]
    return square


@routine
def _magnification(inverse: Matrix, z: Matrix, columns: MatrixOut, scratch: Scratch) -> float:
    """Return how much Cholesky's route magnifies rounding error, and store each RSS."""
    p, growth, beta, trace = len(inverse), scratch.squares, scratch.beta, 0.0
    for i in range(p):  # of G⁻¹, with each column weighted by the growth of its rounding error
        trace += _weighted_square(inverse[i], growth)
    for k in range(len(z)):
        if columns[NORM, p + k]:
            rss = columns[RSS, p + k] = 1.0 - dot(z[k], z[k])
            if not growth[p + k] + trace < GRAM_LIMIT * rss:  # the trace only bounds this sum
                combine_rows(z[k], inverse, beta)
                if not growth[p + k] + _weighted_square(beta, growth) < GRAM_LIMIT * rss:
                    return math.inf
    if not GRAM_LIMIT < trace < GRAM_LIMIT * math.sqrt(p):
        return trace
    # The trace overstates the Frobenius norm of G⁻¹ where many eigenvalues are equally small.
    amounts, largest = scratch.spare[:p], 0.0
    copy(inverse[p - 1], beta)
    for _ in range(8):
        length = math.sqrt(dot(beta, beta))
        for i in range(p):
            amounts[i] = dot(inverse[i], beta) / length
        combine_rows(amounts, inverse, beta)
        largest = _weighted_square(beta, growth) / math.sqrt(dot(beta, beta))
    return math.sqrt(trace * largest)


@routine
def factor_products(removed: Matrix | None, out: CompressionOut, d: int, scratch: Scratch) -> int:
    """Finish a compression from the sums in the scratch, and return a status.

    RANK_UNKNOWN, with an infinite ACCURACY, leaves the design to Householder's reflections.
    """
    factor, inverse, z = out.factor[d], out.inverse[d], out.z[d]
    columns, facts, cross, p = out.columns[d], out.facts[d], scratch.cross, out.factor.shape[2]
    correlate(p, removed, d, cross, scratch.squares, columns, facts)
    facts[RANK], facts[TRIANGULAR], facts[ACCURACY] = 0.0, 1.0, math.inf
    for j in range(p):  # a constant column passes as one that is orthogonal to the rest
        facts[RANK] += columns[NORM, j] > 0.0
    if not cholesky(cross[1:, 1:], factor, inverse, scratch.table, scratch.beta):
        return RANK_UNKNOWN
    for k in range(len(z)):
        moments = cross[1 + p + k, 1:]
        for i in range(p):
            z[k, i] = dot(inverse[i], moments)
    magnification = _magnification(inverse, z, columns, scratch)
    if not magnification < GRAM_LIMIT:
        return RANK_UNKNOWN
    _set_diagonal_of_constants(factor, columns, 0.0)
    _set_diagonal_of_constants(inverse, columns, 0.0)
    facts[ACCURACY] = EPS * magnification
    return OK


@routine
def factor_design(
    rows: RowBatch,
    d: int,
    intercept: bool,
    removed: Matrix | None,
    out: CompressionOut,
    scratch: Scratch,
) -> int:
    """Compress a design by Cholesky's method; `describe_columns` explains `removed`."""
    columns, block, cross, squares = out.columns[d], scratch.block, scratch.cross, scratch.squares
    for later in out.factor[d], out.inverse[d], out.columns[d]:
        prefetch_later(later)
    count = choose_origins(rows, d, intercept, columns)
    sum_products(rows, d, columns, block, cross, squares)
    rescaled = rescale_columns(rows, d, 0, squares, columns)
    if rescaled < 0:
        return NOT_FINITE
    if rescaled:
        sum_products(rows, d, columns, block, cross, squares)
    record_rows(count, cross[0, 0], intercept, out.facts[d])
    return factor_products(removed, out, d, scratch)


@driver
def factor_designs(
    first: int,
    last: int,
    rows: RowBatch,
    intercept: bool,
    removed: Matrix | None,
    out: CompressionOut,
) -> int:
    """Take designs `first` to `last` over the first rung, and return the worst status."""
    scratch, worst = allocate_scratch(rows.X.shape[1], rows.X.shape[2], rows.Y.shape[2]), OK
    for d in range(first, last):
        worst = max(worst, factor_design(rows, d, intercept, removed, out, scratch))
    return worst


@routine
def fold_rows(
    rows: RowBatch,
    d: int,
    intercept: bool,
    columns: Matrix,
    scratch: Scratch,
    top: MatrixOut,
    rss: VectorOut,
) -> None:
    """Fold the unit columns block by block. The intercept's column mops up what centring left."""
    block = scratch.block
    clear(top)
    fill(rss, 0.0)
    for start in range(0, rows.X.shape[1], block.shape[1]):
        load_block(rows, d, start, columns, block)
        if not intercept:
            fill(block[0], 0.0)
        fold_block(1 + rows.X.shape[2], block, scratch.spare, top, rss)


@routine
def settle_triangle(
    top: Matrix, intercept: bool, out: CompressionOut, d: int, beta: VectorOut
) -> int:
    """Take a compression from a folded triangle, and return a status."""
    factor, inverse, z = out.factor[d], out.inverse[d], out.z[d]
    columns, facts = out.columns[d], out.facts[d]
    p, rank = len(factor), int(facts[RANK])
    for i in range(p):
        sign = math.copysign(1.0, top[1 + i, 1 + i])  # as Cholesky's diagonal is positive
        for j in range(p):
            factor[i, j] = sign * top[1 + j, 1 + i]
        for k in range(len(z)):
            z[k, i] = sign * top[1 + p + k, 1 + i]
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
    for k in range(len(z)):
        combine_rows(z[k], inverse, beta)
        settle_rss(columns[RSS, p + k], math.sqrt(dot(beta, beta)), facts, columns, p + k)
    return OK


@routine
def reflect_design(
    rows: RowBatch, d: int, intercept: bool, out: CompressionOut, scratch: Scratch
) -> int:
    """Finish a design that `factor_design` has given up on; return a status."""
    top, rss = scratch.cross, out.columns[d, RSS, rows.X.shape[2] :]
    fold_rows(rows, d, intercept, out.columns[d], scratch, top, rss)
    return settle_triangle(top, intercept, out, d, scratch.beta)


@driver
def reflect_designs(
    first: int, last: int, rows: RowBatch, intercept: bool, out: CompressionOut
) -> int:
    """Take those of the designs that need it over the second rung; return the worst status."""
    scratch, worst = allocate_scratch(rows.X.shape[1], rows.X.shape[2], rows.Y.shape[2]), OK
    for d in range(first, last):
        if out.facts[d, ACCURACY] == math.inf:
            worst = max(worst, reflect_design(rows, d, intercept, out, scratch))
    return worst
