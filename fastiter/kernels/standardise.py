"""Making unit columns of many short ones, each in a lane of its own."""

import math

from .arrays import AnyMatrix, Matrix, MatrixOut, Vector
from .compiler import inline_routine, routine
from .lanes import (
    WIDTH,
    Lanes,
    everywhere,
    from_lane,
    load,
    load_first,
    prefetch,
    spread,
    store,
    store_first,
    where,
)
from .layout import NORM, ORIGIN, RSS, SCALE, WEIGHT
from .survey import HUGE, TINY, describe_columns, safe_scale
from .vectors import fill, transpose


@inline_routine
def _load_shifted(data: AnyMatrix, roots: Vector, origin: Vector, tile: MatrixOut) -> None:
    """Set tile = (data − origin) · roots, then zeros."""
    (rows, count), source = data.shape, data
    if data.strides[1] != data.itemsize:
        transpose(data.T, tile)
        source = tile
    ahead = 4 * (source.strides[0] >> 3)  # the hardware would not foresee so many rows
    for i in range(rows):
        row, root, out = source[i], roots[i], tile[i]
        for j in range(0, count & -WIDTH, WIDTH):
            prefetch(row, j + ahead)
            store(out, j, (load(row, j) - load(origin, j)) * root)
        for j in range(count & -WIDTH, out.size):
            out[j] = (row[j] - origin[j]) * root if j < count else 0.0


@inline_routine
def _sum_down(tile: Matrix, j: int, roots: Vector) -> tuple[Lanes, Lanes]:
    """Return the weighted sums of some columns and of their squares."""
    sums = other_sums = squares = other_squares = spread(0.0)
    for i in range(roots.size):  # two of each in turn hide the adder's latency
        values = load(tile, i * tile.shape[1] + j)
        sums, other_sums = other_sums, sums + values * roots[i]
        squares, other_squares = other_squares, squares + values * values
    return sums + other_sums, squares + other_squares


@routine
def standardise(
    data: AnyMatrix,
    roots: Vector,
    heaviest: int,
    intercept: bool,
    scale: bool,
    levels: Vector,
    p: int,
    facts: Vector,
    first: int,
    columns: MatrixOut,
    spare: MatrixOut,
    tile: MatrixOut,
) -> bool:
    """Describe `data` in columns[:, first:] as `survey` does, and return whether they are finite.

    `tile` receives the unit columns or, without `scale`, the centred ones, and then zeros.
    spare[1] receives the factors by which centring magnified their rounding errors. `roots` has an
    entry for every row, p is the design's number of columns, and `tile` and `spare` are whole lanes
    wide.
    """
    count, inverse_root = data.shape[1], 1.0 / math.sqrt(facts[WEIGHT])
    origin, scales = columns[ORIGIN, first : first + count], columns[SCALE, first : first + count]
    leans, squares = spare[0], spare[1]
    fill(origin, 0.0)
    for j in range(count if intercept else 0):
        origin[j] = data[heaviest, j]
    _load_shifted(data, roots, origin, tile)
    for j in range(0, count, WIDTH):
        left, powers = count - j, spread(1.0)
        sums, square = _sum_down(tile, j, roots)
        if not everywhere((square > TINY) & (square < HUGE) | from_lane(left)):
            for lane in range(min(left, WIDTH)):
                power = safe_scale(data[:, j + lane], origin[j + lane], roots)
                if math.isnan(power):
                    return False
                powers = where(from_lane(lane), power, powers)
            for i in range(roots.size):
                store(tile[i], j, load(tile[i], j) * powers)
            sums, square = _sum_down(tile, j, roots)
        store_first(scales, j, left, powers)
        store(leans, j, sums * inverse_root)
        store(squares, j, square)
    describe_columns(leans, squares[:count], intercept, levels, p, facts, first, columns)
    units = columns[RSS, first : first + count]
    for j in range(0, count, WIDTH):
        unit = load_first(units, j, count - j)
        if not scale:
            unit *= load_first(columns[NORM], first + j, count - j)
        mean = load(leans, j) * unit * (inverse_root * intercept)
        store_first(units, j, count - j, 0.0)
        for i in range(roots.size):
            at = i * tile.shape[1] + j
            store(tile, at, load(tile, at) * unit - mean * roots[i])
    return True
