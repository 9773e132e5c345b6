"""The triangular compression of tall data, where Cholesky's method keeps ten digits."""

import math
from typing import NamedTuple

from .arrays import AnyCube, AnyMatrix, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import allocate_block
from .cholesky import CARRIED, SMALL, cholesky
from .compiler import counting_routine, driver, inline_routine, routine
from .lanes import WIDTH, Lanes, load_first, spread, total
from .layout import (
    ACCURACY,
    EPS,
    GRAM_LIMIT,
    NORM,
    NOT_FINITE,
    OK,
    RANK,
    RANK_UNKNOWN,
    RSS,
    TRIANGULAR,
)
from .memory import empty
from .survey import survey, unit_products
from .tiles import CROSS
from .vectors import aligned_empty, combine_rows, dot, prefetch_later, set_multiple

# Past so many columns, LAPACK's threads repay its slower reflections, which go PANEL at a time.
TILED_REFLECTIONS, PANEL = 1000, 48


class Scratch(NamedTuple):
    """The workspace of `compress_design` and `householder.reflect_design`."""

    block: MatrixOut
    cross: MatrixOut
    squares: VectorOut
    beta: VectorOut
    spare: VectorOut
    table: MatrixOut


@inline_routine
def spare_length(p: int, height: int) -> int:
    """Return the room that `householder.fold_block` needs for a block of this height."""
    return 2 * PANEL * height if p > TILED_REFLECTIONS else CROSS * (p + CROSS)


@counting_routine
def allocate_scratch(rows: int, p: int, responses: int) -> Scratch:
    """Allocate the workspace for designs of one shape."""
    block, width = allocate_block(rows, p, responses), (p + CROSS) & -CROSS
    table = aligned_empty(p if p <= SMALL else 0, 2 * p + min(responses, CARRIED))
    cross, spare = empty(len(block), width), empty(spare_length(p, len(block)))
    return Scratch(block, cross, empty(p + responses), empty(p), spare, table)


@inline_routine
def set_diagonal_of_constants(matrix: MatrixOut, columns: Matrix, value: float) -> None:
    """Set the diagonal entries that belong to constant columns."""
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


@inline_routine
def weighted_trace(inverse: Matrix, growth: Vector) -> float:
    """Return the trace of G⁻¹, with each column weighted by the growth of its rounding error."""
    sums = spread(0.0)
    for i in range(len(inverse)):
        sums += _weighted_square(inverse[i, : i + 1], growth)
    return float(total(sums))


@inline_routine
def keeps_rss(z: Vector, rss: float, growth: float, inverse: Matrix, scratch: Scratch) -> bool:
    """Return whether 1 − z′z has ten digits. The weighted trace bounds the sum that this takes."""
    combine_rows(z, inverse, scratch.beta)
    return bool(growth + total(_weighted_square(scratch.beta, scratch.squares)) < GRAM_LIMIT * rss)


@routine
def _magnification(inverse: Matrix, z: Matrix, columns: MatrixOut, scratch: Scratch) -> float:
    """Return how much Cholesky's route magnifies rounding error, and store each RSS."""
    p, growth, beta = len(inverse), scratch.squares, scratch.beta
    trace = weighted_trace(inverse, growth)
    for k in range(z.shape[0]):
        if columns[NORM, p + k]:
            rss = columns[RSS, p + k] = 1.0 - dot(z[k], z[k])
            plainly = growth[p + k] + trace < GRAM_LIMIT * rss
            if not (plainly or keeps_rss(z[k], rss, growth[p + k], inverse, scratch)):
                return math.inf
    if not GRAM_LIMIT < trace < GRAM_LIMIT * math.sqrt(p):
        return trace
    # The trace overstates the Frobenius norm of G⁻¹ where many eigenvalues are equally small.
    amounts, largest = scratch.spare[:p], 0.0
    set_multiple(1.0, inverse[p - 1], beta)
    for _ in range(8):
        length = math.sqrt(dot(beta, beta))
        for i in range(p):
            amounts[i] = dot(inverse[i, : i + 1], beta) / length
        combine_rows(amounts, inverse, beta)
        largest = total(_weighted_square(beta, growth)) / math.sqrt(dot(beta, beta))
    return math.sqrt(trace * largest)


@inline_routine
def factor_products(
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
    scratch: Scratch,
) -> int:
    """Finish `compress_design` from the unit products in scratch.cross."""
    rank = 0
    for j in range(len(factor)):
        rank += columns[NORM, j] > 0.0
    facts[RANK], facts[TRIANGULAR] = rank, 1.0
    if cholesky(scratch.cross, factor, inverse, z, scratch.table, scratch.beta):
        magnification = _magnification(inverse, z, columns, scratch)
        if magnification < GRAM_LIMIT:
            set_diagonal_of_constants(factor, columns, 0.0)
            set_diagonal_of_constants(inverse, columns, 0.0)
            facts[ACCURACY] = EPS * magnification
            return OK
    facts[ACCURACY] = math.inf
    return RANK_UNKNOWN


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
    """Compress one design and its responses as `layout` describes, and return a status.

    RANK_UNKNOWN, with an infinite ACCURACY, leaves the design to `householder.reflect_design`.
    """
    block, cross, squares = scratch.block, scratch.cross, scratch.squares
    if not survey(X, Y, root, intercept, levels, columns, facts, block, cross, squares):
        return NOT_FINITE
    unit_products(cross, columns)
    return factor_products(factor, inverse, z, columns, facts, scratch)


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
