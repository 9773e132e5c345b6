"""The tiles of a matrix product, each of which is summed in registers and stored once.

They are built as LLVM instructions because their shape depends on the processor: eight lanes come
with 32 registers, and four with 16.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .lane_type import FLOATS, INTEGER, address, call, operation, repeat, shuffle
from .lanes import WIDTH, entry, load, load_first, store, store_first

ROWS = 4
# The columns in a wide tile of A b.
WIDE = (4 if WIDTH == 8 else 3) * WIDTH
# The sides of a tile of cross products.
CROSS_ROWS, CROSS = WIDE // WIDTH, 4
_STRIP = ir.VectorType(ir.DoubleType(), CROSS)

# Given a step, this builds the instructions that read its lanes for each row or column.
type Reader = Callable[[Any], Any]


def _times_plus(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.add(builder.mul(a, b), c)


def _add_multiple(builder: Any, factor: Any, values: Any, sums: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{sums.type.count}f64", sums.type, factor, values, sums)


def _sum_products(
    builder: Any, steps: Any, step: int, each: list[Reader], held: list[Reader]
) -> Any:
    """Return the sums over the steps of each[i] · held[j], as rows of lanes."""
    sums = [[cgutils.alloca_once_value(builder, FLOATS(None)) for _ in held] for _ in each]
    with cgutils.for_range_slice(builder, INTEGER(0), steps, INTEGER(step)) as (k, _):
        factors = [read(k) for read in held]
        for row, read in zip(sums, each, strict=True):
            a = read(k)
            for cell, b in zip(row, factors, strict=True):
                builder.store(_add_multiple(builder, a, b, builder.load(cell)), cell)
    return [[builder.load(cell) for cell in row] for row in sums]


def _width(builder: Any, matrix: Any) -> Any:
    return builder.extract_value(matrix[1].shape, 1)


def _rows_from(builder: Any, first: Any, count: int, end: Any) -> list[Any]:
    """Number a tile's rows. Those past the end repeat the last, which costs less than a test."""
    rows = [builder.add(first, INTEGER(offset)) for offset in range(count)]
    last = builder.sub(end, INTEGER(1))
    return [call(builder, "llvm.smin.i64", INTEGER, row, last) for row in rows]


@operation(types.none, "aaaiiiiii")
def multiply_tile(builder: Any, a: Any, b: Any, out: Any, *sizes: Any) -> None:
    """Set the tile of out = A b from (i, j) on: WIDE columns if there are so many, else WIDTH.

    A has `rows` rows of `inner` entries, and its entry (i, k) is a.flat[i · down + k · across].
    """
    down, across, rows, inner, i, j = sizes
    width, own = _width(builder, b), _rows_from(builder, i, ROWS, rows)
    left = builder.sub(width, j)

    def row_of_a(row: Any) -> Reader:
        start = builder.mul(row, down)
        return lambda k: repeat(builder, entry(builder, a, _times_plus(builder, k, across, start)))

    def fill(count: int, read: Any, write: Any, *extent: Any) -> None:
        def columns_of_b(at: Any) -> Reader:
            return lambda k: read(builder, b, _times_plus(builder, k, width, at), *extent)

        columns = [builder.add(j, INTEGER(offset)) for offset in range(0, count, WIDTH)]
        held = [columns_of_b(at) for at in columns]
        sums = _sum_products(builder, inner, 1, [row_of_a(row) for row in own], held)
        for row, cells in zip(own, sums, strict=True):
            for at, cell in zip(columns, cells, strict=True):
                position = _times_plus(builder, row, _width(builder, out), at)
                write(builder, out, position, *extent, cell)

    with builder.if_else(builder.icmp_signed(">=", left, INTEGER(WIDE))) as (wide, narrow):
        with wide:
            fill(WIDE, load, store)
        with narrow:
            fill(WIDTH, load_first, store_first, left)


def _add_neighbours(builder: Any, a: Any, b: Any) -> Any:
    """Add the lanes of a and then of b in pairs."""
    return builder.fadd(*(shuffle(builder, a, b, range(i, 2 * WIDTH, 2)) for i in (0, 1)))


def _cross_totals(builder: Any, block: Any, rows: list[Any], j: Any) -> list[Any]:
    """Return the products of each of these rows of `block` with the CROSS from row j on."""
    n = _width(builder, block)

    def row_of_block(row: Any) -> Reader:
        start = builder.mul(row, n)
        return lambda t: load(builder, block, builder.add(start, t))

    each = [row_of_block(builder.add(j, INTEGER(column))) for column in range(CROSS)]
    totals, held = [], [row_of_block(row) for row in rows]
    for cells in zip(*_sum_products(builder, n, WIDTH, each, held), strict=True):
        pairs = _add_neighbours(builder, *cells[:2]), _add_neighbours(builder, *cells[2:])
        lanes = _add_neighbours(builder, *pairs)
        lanes = _add_neighbours(builder, lanes, lanes) if WIDTH == 8 else lanes
        totals.append(shuffle(builder, lanes, lanes, range(CROSS)))
    return totals


def _strip(builder: Any, array: Any, position: Any) -> Any:
    """Point to CROSS entries."""
    start = address(builder, array, position, INTEGER(CROSS - 1))
    return builder.bitcast(start, _STRIP.as_pointer())


@operation(types.none, "aaii")
def add_cross_tile(builder: Any, block: Any, cross: Any, i: Any, j: Any) -> None:
    """Add to cross, from (i, j) on, the products of CROSS_ROWS rows of `block` with CROSS more."""
    height = builder.extract_value(cross[1].shape, 0)
    rows = _rows_from(builder, i, CROSS_ROWS, height)
    for offset, totals in enumerate(_cross_totals(builder, block, rows, j)):
        row = builder.add(i, INTEGER(offset))
        with builder.if_then(builder.icmp_signed("<", row, height), likely=True):
            target = _strip(builder, cross, _times_plus(builder, row, _width(builder, cross), j))
            builder.store(builder.fadd(builder.load(target, align=8), totals), target, align=8)


@operation(types.none, "aaaiii")
def reflect_tile(builder: Any, block: Any, top: Any, mixture: Any, *place: Any) -> None:
    """Apply CROSS reflections, I + V M V′, to the CROSS_ROWS vectors from i on, short of `end`.

    Vector i is top[i] followed by block[i]. Column k of V is the unit vector j + k followed by
    block[j + k], and `mixture` holds M′.
    """
    i, end, j = place
    n, rows = _width(builder, block), _rows_from(builder, i, CROSS_ROWS, end)
    totals = _cross_totals(builder, block, rows, j)
    targets = [_strip(builder, top, _times_plus(builder, r, _width(builder, top), j)) for r in rows]
    amounts = []
    heads = [builder.load(target, align=8) for target in targets]
    for target, head, tail in zip(targets, heads, totals, strict=True):
        products, mixed = builder.fadd(head, tail), _STRIP(None)
        for k in range(CROSS):
            column = builder.load(_strip(builder, mixture, INTEGER(k * CROSS)), align=8)
            product = shuffle(builder, products, products, [k] * CROSS)
            mixed = _add_multiple(builder, product, column, mixed)
        builder.store(builder.fadd(head, mixed), target, align=8)
        amounts.append([shuffle(builder, mixed, mixed, [k] * WIDTH) for k in range(CROSS)])
    with cgutils.for_range_slice(builder, INTEGER(0), n, INTEGER(WIDTH)) as (t, _):
        positions = [_times_plus(builder, row, n, t) for row in rows]
        cells = [load(builder, block, at) for at in positions]
        for k, own in enumerate(zip(*amounts, strict=True)):
            v = load(builder, block, _times_plus(builder, builder.add(j, INTEGER(k)), n, t))
            cells = [_add_multiple(builder, a, v, c) for a, c in zip(own, cells, strict=True)]
        for at, cell in zip(positions, cells, strict=True):
            store(builder, block, at, cell)
