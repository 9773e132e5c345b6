"""A register of float64 numbers that kernels work on as one, with the usual operators.

Write a plain loop first, since LLVM vectorises it. Lanes are for what it cannot do: exp and log,
and steps that are fused over ten or twenty numbers. There are WIDTH lanes: eight with AVX-512, and
four elsewhere. Arrays must be C-contiguous, and positions count entries from their start.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .lane_type import (
    BIT,
    FLOATS,
    INTEGER,
    INTEGERS,
    address,
    call,
    lanes_type,
    mask_type,
    operation,
    repeat,
    shuffle,
)
from .lane_type import WIDTH as WIDTH
from .lane_type import Lanes as Lanes

HALF = WIDTH // 2
# The entries in a cache line.
LINE = 8


def _first_lanes(builder: Any, count: Any) -> tuple[Any, Any]:
    """Return the mask of the first `count` lanes, and the last of them."""
    mask = builder.icmp_signed("<", INTEGERS(list(range(WIDTH))), repeat(builder, count))
    last = call(builder, "llvm.smin.i64", INTEGER, count, INTEGER(WIDTH))
    return mask, builder.sub(last, INTEGER(1))


@operation(types.float64, "ai")
def entry(builder: Any, array: Any, position: Any) -> Any:
    """Read one entry."""
    start = address(builder, array, position, INTEGER(0))
    return builder.load(builder.bitcast(start, ir.DoubleType().as_pointer()))


@operation(lanes_type, "ai")
def load(builder: Any, array: Any, position: Any) -> Any:
    """Read WIDTH entries."""
    return builder.load(address(builder, array, position, INTEGER(WIDTH - 1)), align=8)


@operation(lanes_type, "aii")
def load_first(builder: Any, array: Any, position: Any, count: Any) -> Any:
    """Read at most `count` entries, 1 or more; the other lanes are 0."""
    mask, last = _first_lanes(builder, count)
    arguments = address(builder, array, position, last), mask, FLOATS(None)
    return call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", FLOATS, *arguments)


def _addresses_down(builder: Any, matrix: Any, row: Any, column: Any, kind: Any) -> list[Any]:
    down, across = cgutils.unpack_tuple(builder, matrix[1].strides)
    offset = builder.add(builder.mul(row, down), builder.mul(column, across))
    start = builder.gep(builder.bitcast(matrix[1].data, cgutils.voidptr_t), [offset])
    addresses = [builder.gep(start, [builder.mul(down, INTEGER(i))]) for i in range(WIDTH)]
    return [builder.bitcast(at, kind.as_pointer()) for at in addresses]


@operation(lanes_type, "aii")
def load_down(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read WIDTH entries down a column of a matrix in any layout."""
    lanes = FLOATS(None)
    for lane, at in enumerate(_addresses_down(builder, matrix, row, column, ir.DoubleType())):
        lanes = builder.insert_element(lanes, builder.load(at, align=1), cgutils.int32_t(lane))
    return lanes


@operation(types.none, "ai")
def prefetch(builder: Any, array: Any, position: Any) -> None:
    """Start fetching the memory at a position, which may lie past the array."""
    at = builder.bitcast(builder.gep(array[1].data, [position]), cgutils.voidptr_t)
    flag = cgutils.int32_t
    call(builder, "llvm.prefetch.p0", ir.VoidType(), at, flag(0), flag(3), flag(1))


@operation(types.none, "ail")
def store(builder: Any, array: Any, position: Any, values: Any) -> None:
    """Write WIDTH entries."""
    builder.store(values, address(builder, array, position, INTEGER(WIDTH - 1)), align=8)


@operation(types.none, "aiil")
def store_first(builder: Any, array: Any, position: Any, count: Any, values: Any) -> None:
    """Write at most `count` entries, 1 or more."""
    mask, last = _first_lanes(builder, count)
    start = address(builder, array, position, last)
    if WIDTH == 8:
        name = "llvm.masked.store.v8f64.p0"
        call(builder, name, ir.VoidType(), values, start, mask)
        return
    # Before AVX-512, a masked store costs more than branches.
    with builder.if_else(builder.icmp_signed(">=", count, INTEGER(WIDTH))) as (whole, part):
        with whole:
            builder.store(values, start, align=8)
        with part:
            entries = builder.bitcast(start, ir.DoubleType().as_pointer())
            builder.store(pick(builder, values, INTEGER(0)), entries)
            for lane in map(INTEGER, range(1, WIDTH - 1)):
                with builder.if_then(builder.icmp_signed(">", count, lane)):
                    builder.store(pick(builder, values, lane), builder.gep(entries, [lane]))


@operation(lanes_type, "l")
def spread(builder: Any, value: Any) -> Any:
    """Put a number in every lane."""
    return value


@operation(mask_type, "i")
def from_lane(builder: Any, lane: Any) -> Any:
    """Mark the lanes from one on."""
    return builder.icmp_signed(">=", INTEGERS(list(range(WIDTH))), repeat(builder, lane))


@operation(types.float64, "li")
def pick(builder: Any, values: Any, lane: Any) -> Any:
    """Return one lane."""
    return builder.extract_element(values, lane)


@operation(types.float64, "l")
def total(builder: Any, values: Any) -> Any:
    """Add up the lanes."""
    name, zero = f"llvm.vector.reduce.fadd.v{WIDTH}f64", ir.DoubleType()(-0.0)
    return call(builder, name, zero.type, zero, values, fastmath=("reassoc",))


@operation(lanes_type, "ll")
def halves(builder: Any, a: Any, b: Any) -> Any:
    """Join the first half of a to the first half of b."""
    return shuffle(builder, a, b, [*range(HALF), *range(WIDTH, WIDTH + HALF)])


@operation(types.none, "aiillllaii")
def copy_tile(builder: Any, matrix: Any, row: Any, column: Any, *arguments: Any) -> None:
    """Transpose a square of side WIDTH, from contiguous rows into rows `width` apart.

    On the way it becomes ((x − origin) − offset) · weight · scale. Each of these holds lanes: the
    weights one for each row, and the others one for each column.
    """
    origin, offset, weights, scale, out, position, width = arguments
    tile = []
    for i, at in enumerate(_addresses_down(builder, matrix, row, column, FLOATS)):
        shifted = builder.fsub(builder.fsub(builder.load(at, align=1), origin), offset)
        weight = shuffle(builder, weights, weights, [i] * WIDTH)
        tile.append(builder.fmul(builder.fmul(shifted, weight), scale))
    for bit in sorted({1, 2, HALF}):  # swap this bit of the lane's number with that of the row's
        low = [lane - bit + WIDTH if lane & bit else lane for lane in range(WIDTH)]
        orders = low, [lane + bit for lane in low]
        tile = [
            shuffle(builder, tile[i & ~bit], tile[i | bit], orders[bool(i & bit)])
            for i in range(WIDTH)
        ]
    for i, values in enumerate(tile):
        store(builder, out, builder.add(position, builder.mul(width, INTEGER(i))), values)


@operation(types.boolean, "m")
def anywhere(builder: Any, mask: Any) -> Any:
    """Return whether a comparison holds in some lane."""
    return call(builder, f"llvm.vector.reduce.or.v{WIDTH}i1", BIT, mask)


@operation(types.boolean, "m")
def everywhere(builder: Any, mask: Any) -> Any:
    """Return whether a comparison holds in every lane."""
    return call(builder, f"llvm.vector.reduce.and.v{WIDTH}i1", BIT, mask)


@operation(lanes_type, "mll")
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    """Take a in the lanes where a comparison holds, and b in the rest."""
    return builder.select(mask, a, b)


@operation(lanes_type, "lll")
def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a · b + c with one rounding."""
    return call(builder, f"llvm.fma.v{WIDTH}f64", FLOATS, a, b, c)


@operation(lanes_type, "l")
def absolute(builder: Any, values: Any) -> Any:
    """Drop the signs."""
    return call(builder, f"llvm.fabs.v{WIDTH}f64", FLOATS, values)


@operation(lanes_type, "l")
def sqrt(builder: Any, values: Any) -> Any:
    """Take square roots."""
    return call(builder, f"llvm.sqrt.v{WIDTH}f64", FLOATS, values)


@operation(lanes_type, "l")
def nearest(builder: Any, values: Any) -> Any:
    """Round to whole numbers."""
    return call(builder, f"llvm.rint.v{WIDTH}f64", FLOATS, values)


@operation(lanes_type, "l")
def binary_exponent(builder: Any, values: Any) -> Any:
    """Return ⌊log₂ x⌋ of positive normal numbers."""
    biased = builder.lshr(builder.bitcast(values, INTEGERS), INTEGERS([52] * WIDTH))
    return builder.sitofp(builder.sub(biased, INTEGERS([1023] * WIDTH)), FLOATS)


@operation(lanes_type, "l")
def power_of_two(builder: Any, exponents: Any) -> Any:
    """Return 2ᵏ for whole k from −1022 to 1023."""
    biased = builder.bitcast(builder.fadd(exponents, FLOATS([2.0**52 + 1023] * WIDTH)), INTEGERS)
    return builder.bitcast(builder.shl(biased, INTEGERS([52] * WIDTH)), FLOATS)
