"""The first pass over the rows: means, lengths and cross products, safe at any magnitude."""

import math

from .arrays import AnyMatrix, AnyVector, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_block
from .compiler import inline_routine, kernel, routine
from .lanes import (
    WIDTH,
    absolute,
    everywhere,
    from_lane,
    load_first,
    spread,
    sqrt,
    store_first,
    where,
)
from .layout import (
    CONSTANT_SPREAD,
    COUNT,
    EPS,
    FIXED,
    LEAN,
    NOISE,
    NORM,
    OFFSET,
    ORIGIN,
    RANK,
    RSS,
    SCALE,
    WEIGHT,
)
from .products import add_cross_products
from .vectors import clear, dot, fill

# A column whose sum of squares is outside these is scaled first.
TINY, HUGE = 1e-200, 1e200


@routine
def safe_scale(values: AnyVector, origin: float, root: Vector) -> float:
    """Return a power of two that brings a column near 1, or NaN if it is not finite."""
    largest = 0.0
    for i in range(values.size):
        size = abs(values[i] - origin) * (root[i] if root.size else 1.0)
        if not size < math.inf:
            return math.nan
        largest = max(largest, size)
    return math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))


@inline_routine
def find_heaviest(root: Vector, rows: int) -> tuple[int, int]:
    """Return the heaviest row, and the number of rows that have weight."""
    heaviest, count = 0, rows
    for i in range(root.size):
        count -= root[i] == 0.0
        if root[i] > root[heaviest]:
            heaviest = i
    return heaviest, count


@inline_routine
def record_rows(count: int, weight: float, intercept: bool, facts: VectorOut) -> None:
    """Store the number of rows that have weight, and their total."""
    facts[COUNT], facts[WEIGHT], facts[FIXED] = count, weight if count else 1.0, intercept


@routine
def describe_columns(
    leans: Vector,
    squares: VectorOut,
    intercept: bool,
    levels: Vector,
    p: int,
    facts: Vector,
    first: int,
    columns: MatrixOut,
) -> None:
    """Describe the columns from `first` on, which have their ORIGIN and a safe SCALE.

    So shifted and scaled, they have these lengths along the root weights, and sums of squares.
    On return `squares` has the factors by which centring magnified their rounding errors, and the
    row RSS those that make unit columns of them once centred.
    """
    root_weight, arithmetic = math.sqrt(facts[WEIGHT]), 8.0 + 2.0 * math.sqrt(p + facts[COUNT] / 64)
    inverse_root = 1.0 / root_weight
    for i in range(0, squares.size, WIDTH):
        j, left = first + i, squares.size - i
        lean, square = load_first(leans, i, left), load_first(squares, i, left)
        shift, lean = (lean, spread(0.0)) if intercept else (spread(0.0), lean)
        scale, centred = load_first(columns[SCALE], j, left), square - shift * shift
        length, inverse_scale = sqrt(where(centred < 0.0, 0.0, centred)), 1.0 / scale
        level = absolute(load_first(columns[ORIGIN], j, left) * scale * root_weight + shift)
        if levels.size:
            level += load_first(levels, j, left) * scale
        varies = length > CONSTANT_SPREAD * level
        unit = where(varies, 1.0 / length, 0.0)
        store_first(columns[OFFSET], j, left, shift * inverse_root * inverse_scale)
        store_first(columns[NORM], j, left, where(varies, length * inverse_scale, 0.0))
        store_first(columns[SCALE], j, left, unit * scale)
        store_first(columns[NOISE], j, left, EPS * (arithmetic + level * unit))
        store_first(columns[LEAN], j, left, lean * unit)
        store_first(columns[RSS], j, left, unit)
        store_first(squares, i, left, square * unit * unit)


@inline_routine
def sum_products(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    columns: Matrix,
    block: MatrixOut,
    cross: MatrixOut,
    squares: VectorOut,
) -> None:
    """Sum the products of the columns that `load_block` loads, and their squares."""
    total = columns.shape[1]
    clear(cross)
    fill(squares, 0.0)
    for start in range(0, X.shape[0], block.shape[1]):
        load_block(X, Y, root, start, columns, block)
        add_cross_products(block, cross[: 1 + total])
        for j in range(cross.shape[1] - 1, total):
            squares[j] += dot(block[1 + j], block[1 + j])
    for j in range(min(cross.shape[1] - 1, total)):
        squares[j] = cross[1 + j, 1 + j]


@inline_routine
def finish_survey(
    count: int,
    intercept: bool,
    levels: Vector,
    p: int,
    cross: MatrixOut,
    squares: VectorOut,
    columns: MatrixOut,
    facts: VectorOut,
) -> None:
    """Describe the columns from their sums over `count` rows that have weight."""
    record_rows(count, cross[0, 0], intercept, facts)
    inverse_root = 1.0 / math.sqrt(facts[WEIGHT])
    for j in range(squares.size):
        columns[LEAN, j] = shift = cross[1 + j, 0] * inverse_root
        cross[1 + j, 0] = shift * intercept
    describe_columns(columns[LEAN], squares, intercept, levels, p, facts, 0, columns)


@routine
def survey(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    intercept: bool,
    levels: Vector,
    columns: MatrixOut,
    facts: VectorOut,
    block: MatrixOut,
    cross: MatrixOut,
    squares: VectorOut,
) -> bool:
    """Fill in `columns` and `facts`, and return whether the data are finite.

    `levels`, unless empty, holds the lengths of means that were taken out before: the columns
    still carry their rounding error. On return cross[1 + j, 0] is the length of column j's mean;
    `describe_columns` explains `squares` and the row RSS.
    """
    p, total = X.shape[1], columns.shape[1]
    heaviest, count = find_heaviest(root, len(X))
    for j in range(total):
        value = X[heaviest, j] if j < p else Y[heaviest, j - p]
        columns[ORIGIN, j] = value if intercept else 0.0
        columns[OFFSET, j], columns[SCALE, j] = 0.0, 1.0
    for attempt in range(2):
        sum_products(X, Y, root, columns, block, cross, squares)
        rescaled = False
        for j in range(total):
            if attempt == 0 and not TINY < squares[j] < HUGE:
                values = X[:, j] if j < p else Y[:, j - p]
                columns[SCALE, j] = safe_scale(values, columns[ORIGIN, j], root)
                if math.isnan(columns[SCALE, j]):
                    return False
                rescaled |= columns[SCALE, j] != 1.0
        if not rescaled:
            break
    finish_survey(count, intercept, levels, p, cross, squares, columns, facts)
    return True


@inline_routine
def unit_products(cross: MatrixOut, columns: MatrixOut) -> None:
    """Set cross[1 + i, 1 + j] to the product of unit columns i and j < i, as far as it is wide."""
    width, units = cross.shape[1], columns[RSS]
    for j in range(min(units.size, width - 1)):
        cross[0, 1 + j] = cross[1 + j, 0]
    for j in range(units.size):
        shift, unit = cross[1 + j, 0], units[j]
        for i in range(0, min(j, width - 1), WIDTH):
            at, left = (1 + j) * width + 1 + i, min(j, width - 1) - i
            centred = load_first(cross, at, left) - shift * load_first(cross, 1 + i, left)
            store_first(cross, at, left, centred * (unit * load_first(units, i, left)))
    fill(units, 0.0)


@routine
def set_widths(norms: Vector, scale: bool, widths: VectorOut) -> bool:
    """Set the lengths that columns are to have; return whether their squares are safe to use."""
    safe = from_lane(0)
    for j in range(0, norms.size, WIDTH):
        own = spread(1.0) if scale else load_first(norms, j, norms.size - j)
        store_first(widths, j, norms.size - j, own)
        safe = safe & ((own == 0.0) | (own > 1e-15) & (own < 1e15))
    return bool(everywhere(safe))


@routine
def is_noise(length: float, coefficients: Vector, columns: Matrix) -> bool:
    """Return whether a combination of unit columns is so short that rounding error explains it."""
    noise = 0.0
    for j in range(coefficients.size):
        noise += (coefficients[j] * columns[NOISE, j]) ** 2
    return length * length <= 16.0 * noise


@routine
def settle_rank(rank: int, columns: Matrix, facts: VectorOut) -> None:
    """Store the rank. Data that the user centred have spent a degree of freedom on the mean."""
    facts[RANK], centred = rank, rank + 1 == facts[COUNT]
    for j in range(columns.shape[1] if centred else 0):
        centred &= abs(columns[LEAN, j]) < 1e-8
    facts[FIXED] = 1.0 if centred else facts[FIXED]


@routine
def settle_rss(rss: float, size: float, facts: Vector, columns: MatrixOut, j: int) -> None:
    """Store the RSS of response column j, as 0 if it is rounding error.

    `size` is the length of its unit coefficients, which magnifies that error.
    """
    columns[NOISE, j] += 16.0 * EPS * size
    saturated = facts[RANK] + facts[FIXED] >= facts[COUNT]
    columns[RSS, j] = 0.0 if saturated or rss <= columns[NOISE, j] ** 2 else rss


@kernel
def settle_merged(columns: CubeOut, facts: MatrixOut, p: int) -> None:
    """Settle the rank and RSS again, once merged compressions have their true row count."""
    for d in range(len(facts)):
        settle_rank(int(facts[d, RANK]), columns[d], facts[d])
        for j in range(p, columns.shape[2]):
            settle_rss(columns[d, RSS, j], 0.0, facts[d], columns[d], j)
