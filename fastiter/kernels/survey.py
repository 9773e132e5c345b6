"""The first pass over the rows: means, lengths and cross products, safe at any magnitude."""

import math

from .arrays import AnyMatrix, AnyVector, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_block
from .compiler import routine
from .gram import add_cross_products
from .layout import (
    CENTRED,
    CONSTANT_SPREAD,
    COUNT,
    EPS,
    FIXED,
    NOISE,
    NORM,
    OFFSET,
    ORIGIN,
    RANK,
    RSS,
    SCALE,
    WEIGHT,
)
from .vectors import clear, dot, fill


@routine
def _safe_scale(values: AnyVector, origin: float, root: Vector) -> float:
    """Return a power of two that brings a column near 1, or NaN if it is not finite."""
    largest = 0.0
    for i in range(values.size):
        size = abs(values[i] - origin) * (root[i] if root.size else 1.0)
        if not size < math.inf:
            return math.nan
        largest = max(largest, size)
    return math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))


@routine
def _set_origin(
    X: AnyMatrix, Y: AnyMatrix, root: Vector, intercept: bool, columns: MatrixOut
) -> int:
    """Take the heaviest row as the origin, and return the number of rows that have weight."""
    heaviest, count = 0, X.shape[0]
    for i in range(root.size):
        count -= root[i] == 0.0
        if root[i] > root[heaviest]:
            heaviest = i
    p = X.shape[1]
    for j in range(columns.shape[1]):
        value = X[heaviest, j] if j < p else Y[heaviest, j - p]
        columns[ORIGIN, j] = value if intercept else 0.0
        columns[OFFSET, j], columns[SCALE, j], columns[RSS, j] = 0.0, 1.0, 0.0
    return count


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
    still carry their rounding error. On return cross[1 + i, 1 + j], for j < i, is the product of unit columns i and j, as far as
    `cross` is wide, and squares[j] is the factor by which centring magnified its rounding error.
    """
    p, total = X.shape[1], columns.shape[1]
    count = _set_origin(X, Y, root, intercept, columns)
    for attempt in range(2):
        clear(cross)
        fill(squares, 0.0)
        for start in range(0, X.shape[0], block.shape[1]):
            load_block(X, Y, root, start, columns, block)
            add_cross_products(block, cross)
            for j in range(total):
                squares[j] += dot(block[1 + j], block[1 + j])
        rescaled = False
        for j in range(total):
            if attempt == 0 and not 1e-200 < squares[j] < 1e200:
                values = X[:, j] if j < p else Y[:, j - p]
                columns[SCALE, j] = _safe_scale(values, columns[ORIGIN, j], root)
                if math.isnan(columns[SCALE, j]):
                    return False
                rescaled |= columns[SCALE, j] != 1.0
        if not rescaled:
            break

    weight = cross[0, 0] if count else 1.0
    facts[COUNT], facts[WEIGHT], facts[FIXED] = count, weight, intercept
    facts[CENTRED] = not intercept
    root_weight = math.sqrt(weight)
    arithmetic = 8.0 + 2.0 * math.sqrt(p + count / 64)
    for j in range(total):
        scale, shift = columns[SCALE, j], cross[1 + j, 0] / root_weight
        if shift * shift > 1e-16 * squares[j]:
            facts[CENTRED] = 0.0
        shift *= intercept
        length = math.sqrt(max(squares[j] - shift * shift, 0.0))
        level = abs(columns[ORIGIN, j] * scale * root_weight + shift)
        level += levels[j] * scale if levels.size else 0.0
        unit = 1.0 / length if length > CONSTANT_SPREAD * level else 0.0
        columns[OFFSET, j] = shift / root_weight / scale
        columns[NORM, j] = length / scale if unit else 0.0
        columns[SCALE, j] = unit * scale
        columns[NOISE, j] = EPS * (arithmetic + level * unit)
        squares[j] *= unit * unit
        cross[1 + j, 0] = shift
        if j + 1 < cross.shape[1]:
            cross[0, 1 + j] = unit
        for i in range(min(j, cross.shape[1] - 1)):
            centred = cross[1 + j, 1 + i] - shift * cross[1 + i, 0]
            cross[1 + j, 1 + i] = centred * unit * cross[0, 1 + i]
    return True


@routine
def is_noise(length: float, coefficients: Vector, columns: Matrix) -> bool:
    """Return whether a combination of unit columns is so short that rounding error explains it."""
    noise = 0.0
    for j in range(coefficients.size):
        noise += (coefficients[j] * columns[NOISE, j]) ** 2
    return length * length <= 16.0 * noise


@routine
def settle_rank(rank: int, facts: VectorOut) -> None:
    """Store the rank. Data that the user centred have spent a degree of freedom on the mean."""
    facts[RANK] = rank
    if facts[CENTRED] and rank + 1 == facts[COUNT]:
        facts[FIXED] = 1.0


@routine
def settle_rss(rss: float, size: float, facts: Vector, columns: MatrixOut, j: int) -> None:
    """Store the RSS of response column j, as 0 if it is rounding error.

    `size` is the length of its unit coefficients, which magnifies that error.
    """
    columns[NOISE, j] += 16.0 * EPS * size
    saturated = facts[RANK] + facts[FIXED] >= facts[COUNT]
    columns[RSS, j] = 0.0 if saturated or rss <= columns[NOISE, j] ** 2 else rss
