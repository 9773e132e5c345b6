"""The first pass over the rows: means, lengths and cross products, safe at any magnitude."""

import math

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..constants import EPS
from ..jit.compiler import routine, strict_routine
from ..linalg.products import add_cross_products
from ..linalg.vectors import clear, dot, fill
from .blocks import load_block
from .layout import COUNT, FIXED, LEAN, NOISE, NORM, OFFSET, ORIGIN, RSS, SCALE, WEIGHT, RowBatch

# A column whose sum of squares is outside these is scaled first.
TINY, HUGE = 1e-200, 1e200
# A column whose spread is below this share of its mean varies by rounding error only.
CONSTANT_SPREAD = 2 * EPS


@routine
def safe_scale(rows: RowBatch, d: int, j: int, origin: float) -> float:
    """Return a power of two that brings column j of [X, Y] near 1, or NaN if it is not finite."""
    p, largest = rows.X.shape[2], 0.0
    for i in range(rows.X.shape[1]):
        size = abs((rows.X[d, i, j] if j < p else rows.Y[d, i, j - p]) - origin)
        if rows.roots is not None:
            size *= rows.roots[d % len(rows.roots), i]
        if not size < math.inf:
            return math.nan
        largest = max(largest, size)
    return math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))


@routine
def choose_origins(rows: RowBatch, d: int, intercept: bool, columns: MatrixOut) -> int:
    """Take the heaviest row as the origin, and return the number of rows that have weight."""
    heaviest, count, p = 0, rows.X.shape[1], rows.X.shape[2]
    if rows.roots is not None:
        root = rows.roots[d % len(rows.roots)]
        for i in range(root.size):
            count -= root[i] == 0.0
            heaviest = i if root[i] > root[heaviest] else heaviest
    for j in range(columns.shape[1]):
        value = rows.X[d, heaviest, j] if j < p else rows.Y[d, heaviest, j - p]
        columns[ORIGIN, j] = value if intercept else 0.0
        columns[OFFSET, j], columns[SCALE, j] = 0.0, 1.0
    return int(count)


@routine
def record_rows(count: int, weight: float, intercept: bool, facts: VectorOut) -> None:
    """Store the number of rows that have weight, and their total."""
    facts[COUNT], facts[WEIGHT], facts[FIXED] = count, weight if count else 1.0, intercept


@strict_routine
def describe_columns(
    first: int,
    squares: VectorOut,
    p: int,
    removed: Matrix | None,
    d: int,
    columns: MatrixOut,
    facts: Vector,
) -> None:
    """Describe the columns from `first` on, which have their ORIGIN and a safe SCALE.

    So shifted and scaled, they have these sums of `squares`, and their lengths along the root
    weights are in LEAN. On return `squares` has the factors by which centring magnified their
    rounding errors, and the row RSS those that make unit columns of them once centred. `removed`
    holds the lengths of any means that were taken out before, whose rounding error they still bear.
    """
    root_weight, arithmetic = math.sqrt(facts[WEIGHT]), 8.0 + 2.0 * math.sqrt(p + facts[COUNT] / 64)
    for i in range(squares.size):
        j = first + i
        shift, scale = columns[LEAN, j] * facts[FIXED], columns[SCALE, j]
        length = math.sqrt(max(squares[i] - shift * shift, 0.0))
        level = abs(columns[ORIGIN, j] * scale * root_weight + shift)
        if removed is not None:
            level += removed[d, j] * scale
        unit = 1.0 / length if length > CONSTANT_SPREAD * level else 0.0
        columns[OFFSET, j] = shift / root_weight / scale
        columns[NORM, j], columns[SCALE, j] = length / scale if unit else 0.0, unit * scale
        columns[NOISE, j] = EPS * (arithmetic + level * unit)
        columns[LEAN, j], columns[RSS, j] = (columns[LEAN, j] - shift) * unit, unit
        squares[i] = squares[i] * unit * unit


@routine
def sum_products(
    rows: RowBatch, d: int, columns: Matrix, block: MatrixOut, cross: MatrixOut, squares: VectorOut
) -> None:
    """Sum the products of the columns that `load_block` loads, and their squares."""
    total = columns.shape[1]
    clear(cross)
    fill(squares, 0.0)
    for start in range(0, rows.X.shape[1], block.shape[1]):
        load_block(rows, d, start, columns, block)
        add_cross_products(block, cross[: 1 + total])
        for j in range(cross.shape[1] - 1, total):
            squares[j] += dot(block[1 + j], block[1 + j])
    for j in range(min(cross.shape[1] - 1, total)):
        squares[j] = cross[1 + j, 1 + j]


@routine
def rescale_columns(rows: RowBatch, d: int, first: int, squares: Vector, columns: MatrixOut) -> int:
    """Give a safe SCALE to those of the columns from `first` on whose `squares` call for one.

    Returns how many that changed, or −1 if one is not finite.
    """
    changed = 0
    for i in range(squares.size):
        if not TINY < squares[i] < HUGE:
            scale = safe_scale(rows, d, first + i, columns[ORIGIN, first + i])
            if math.isnan(scale):
                return -1
            columns[SCALE, first + i], changed = scale, changed + (scale != 1.0)
    return changed


@routine
def correlate(
    p: int,
    removed: Matrix | None,
    d: int,
    cross: MatrixOut,
    squares: VectorOut,
    columns: MatrixOut,
    facts: Vector,
) -> None:
    """Describe the columns from what `sum_products` left, once `facts` has the rows.

    cross[1 + i, 1 + j] becomes the product of unit columns i and j < i, as far as it is wide.
    """
    inverse_root, width = 1.0 / math.sqrt(facts[WEIGHT]), cross.shape[1] - 1
    for j in range(squares.size):
        columns[LEAN, j] = cross[1 + j, 0] * inverse_root
        cross[1 + j, 0] = columns[LEAN, j] * facts[FIXED]
    for j in range(min(squares.size, width)):
        cross[0, 1 + j] = cross[1 + j, 0]
    describe_columns(0, squares, p, removed, d, columns, facts)
    shifts, units = cross[0, 1:], columns[RSS]
    for j in range(units.size):
        row, shift, unit = cross[1 + j, 1:], cross[1 + j, 0], units[j]
        for i in range(min(j, width)):
            row[i] = (row[i] - shift * shifts[i]) * (unit * units[i])
    fill(units, 0.0)
