"""Eight float64 numbers that kernels work on as one, with the usual operators.

Numba vectorises long loops well, but most of ours run over ten or twenty numbers, where its checks
and remainder loops cost more than the work. LLVM maps these operations to whatever SIMD registers
the machine has. Arrays must be C-contiguous, and positions count entries from their start.
"""

import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

WIDTH, HALF = 8, 4
# Whether one register holds them all. Our matrix products beat BLAS only then.
WHOLE_REGISTERS = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)

_INTEGER, _BIT = ir.IntType(64), ir.IntType(1)
_FLOATS, _INTEGERS, _BITS = (ir.VectorType(t, WIDTH) for t in (ir.DoubleType(), _INTEGER, _BIT))


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes, _mask = _LanesType("lanes"), _LanesType("mask")
Lanes = Annotated[Any, _lanes]


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _BITS if kind == _mask else _FLOATS)


def _repeat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, WIDTH)(None)
    first = builder.insert_element(vector, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, name), values, **flags
    )


def _define(target: Any, result: Any, parameters: str, build: Callable[..., Any]) -> None:
    """Teach Numba an operation on l (lanes or a number), m (mask), i (integer) and a (array)."""
    accepted = {
        "l": (_LanesType, types.Number),
        "m": (_LanesType,),
        "i": (types.Integer,),
        "a": (types.Array,),
    }
    builtin = target.__module__ == "_operator"

    def typer(*kinds: Any) -> Any:
        fitting = len(kinds) == len(parameters) and all(
            isinstance(k, accepted[p]) for k, p in zip(kinds, parameters, strict=True)
        )
        return result if fitting and (not builtin or _lanes in kinds or _mask in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for value, kind, parameter in zip(values, signature.args, parameters, strict=True):
            if parameter == "a":
                value = context, context.make_array(kind)(context, builder, value)
            elif parameter == "i":
                value = context.cast(builder, value, kind, types.int64)
            elif isinstance(kind, types.Number):
                value = _repeat(builder, context.cast(builder, value, kind, types.float64))
            arguments.append(value)
        built = build(builder, *arguments)
        return context.get_dummy_value() if result == types.none else built

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = target

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return typer(*kinds) and result(*map(types.unliteral, kinds))

    templates.infer_global(target, types.Function(Template))
    for kinds in itertools.product(*(accepted[p] for p in parameters)):
        if not builtin or _LanesType in kinds:
            lower_builtin(target, *kinds)(lower)


def _operation(result: Any, parameters: str) -> Callable[[Any], Callable[..., Any]]:
    """Turn a function that builds LLVM instructions into one that kernels call."""

    def decorate(build: Any) -> Any:
        _define(build, result, parameters, build)
        return build

    return decorate


for _name, _symbol in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(
            getattr(operator, _prefix + _name), _lanes, "ll",
            lambda builder, a, b, name=_symbol: getattr(builder, name)(a, b, flags=("contract",)),
        )  # fmt: skip
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(
        getattr(operator, _name),
        _mask,
        "ll",
        lambda builder, a, b, s=_symbol: builder.fcmp_ordered(s, a, b),
    )
_define(operator.and_, _mask, "mm", lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, _mask, "mm", lambda builder, a, b: builder.or_(a, b))
_define(operator.neg, _lanes, "l", lambda builder, a: builder.fneg(a))


def _address(builder: Any, array: Any, position: Any, last: Any) -> Any:
    context, fields = array
    if context.enable_boundscheck:
        for index in (position, builder.add(position, last)):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [position]), _FLOATS.as_pointer())


def _first_lanes(builder: Any, count: Any) -> tuple[Any, Any]:
    """Return the mask of the first `count` lanes, and the last of them."""
    mask = builder.icmp_signed("<", _INTEGERS(list(range(WIDTH))), _repeat(builder, count))
    last = _call(builder, "llvm.smin.i64", _INTEGER, count, _INTEGER(WIDTH))
    return mask, builder.sub(last, _INTEGER(1))


@_operation(types.float64, "ai")
def entry(builder: Any, array: Any, position: Any) -> Any:
    """Read one entry, sparing the test for a negative index."""
    address = _address(builder, array, position, _INTEGER(0))
    return builder.load(builder.bitcast(address, ir.DoubleType().as_pointer()))


@_operation(_lanes, "ai")
def load(builder: Any, array: Any, position: Any) -> Any:
    """Read WIDTH entries."""
    return builder.load(_address(builder, array, position, _INTEGER(WIDTH - 1)), align=8)


@_operation(_lanes, "aii")
def load_first(builder: Any, array: Any, position: Any, count: Any) -> Any:
    """Read at most `count` entries, 1 or more; the other lanes are 0."""
    mask, last = _first_lanes(builder, count)
    arguments = _address(builder, array, position, last), cgutils.int32_t(8), mask, _FLOATS(None)
    return _call(builder, "llvm.masked.load.v8f64.p0", _FLOATS, *arguments)


def _addresses_down(builder: Any, matrix: Any, row: Any, column: Any, kind: Any) -> list[Any]:
    down, across = cgutils.unpack_tuple(builder, matrix[1].strides)
    offset = builder.add(builder.mul(row, down), builder.mul(column, across))
    start = builder.gep(builder.bitcast(matrix[1].data, cgutils.voidptr_t), [offset])
    addresses = [builder.gep(start, [builder.mul(down, _INTEGER(i))]) for i in range(WIDTH)]
    return [builder.bitcast(address, kind.as_pointer()) for address in addresses]


@_operation(_lanes, "aii")
def load_down(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read WIDTH entries down a column of a matrix in any layout."""
    lanes = _FLOATS(None)
    for lane, address in enumerate(_addresses_down(builder, matrix, row, column, ir.DoubleType())):
        lanes = builder.insert_element(lanes, builder.load(address, align=1), cgutils.int32_t(lane))
    return lanes


@_operation(types.none, "ai")
def prefetch(builder: Any, array: Any, position: Any) -> None:
    """Start fetching the memory at a position, which may lie past the array."""
    address = builder.bitcast(builder.gep(array[1].data, [position]), cgutils.voidptr_t)
    flag = cgutils.int32_t
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, flag(0), flag(3), flag(1))


@_operation(types.none, "ail")
def store(builder: Any, array: Any, position: Any, values: Any) -> None:
    """Write WIDTH entries."""
    builder.store(values, _address(builder, array, position, _INTEGER(WIDTH - 1)), align=8)


@_operation(types.none, "aiil")
def store_first(builder: Any, array: Any, position: Any, count: Any, values: Any) -> None:
    """Write at most `count` entries, 1 or more."""
    mask, last = _first_lanes(builder, count)
    arguments = values, _address(builder, array, position, last), cgutils.int32_t(8), mask
    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), *arguments)


@_operation(_lanes, "l")
def spread(builder: Any, value: Any) -> Any:
    """Put a number in every lane."""
    return value


@_operation(_mask, "i")
def from_lane(builder: Any, lane: Any) -> Any:
    """Mark the lanes from one on."""
    return builder.icmp_signed(">=", _INTEGERS(list(range(WIDTH))), _repeat(builder, lane))


@_operation(types.float64, "li")
def pick(builder: Any, values: Any, lane: Any) -> Any:
    """Return one lane."""
    return builder.extract_element(values, lane)


@_operation(types.float64, "l")
def total(builder: Any, values: Any) -> Any:
    """Add up the lanes."""
    name, zero = "llvm.vector.reduce.fadd.v8f64", ir.DoubleType()(-0.0)
    return _call(builder, name, zero.type, zero, values, fastmath=("reassoc",))


def _shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    chosen = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(chosen))(chosen))


def _add_neighbours(builder: Any, a: Any, b: Any) -> Any:
    """Add the lanes of a and then of b in pairs."""
    return builder.fadd(*(_shuffle(builder, a, b, range(i, 2 * WIDTH, 2)) for i in (0, 1)))


@_operation(_lanes, "ll")
def halves(builder: Any, a: Any, b: Any) -> Any:
    """Join the first half of a to the first half of b."""
    return _shuffle(builder, a, b, [*range(HALF), *range(WIDTH, WIDTH + HALF)])


@_operation(_lanes, "llll")
def half_totals(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the totals of the two halves of a, then of those of b, c and d."""
    return _add_neighbours(builder, _add_neighbours(builder, a, b), _add_neighbours(builder, c, d))


@_operation(types.none, "aillll")
def add_totals(builder: Any, array: Any, position: Any, *four: Any) -> None:
    """Add the totals of four sets of lanes to four entries."""
    pairs = half_totals(builder, *four)
    twice = _add_neighbours(builder, pairs, pairs)
    sums = _shuffle(builder, twice, twice, range(HALF))
    address = _address(builder, array, position, _INTEGER(HALF - 1))
    address = builder.bitcast(address, sums.type.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=8), sums), address, align=8)


@_operation(types.none, "aiiaii")
def copy_tile(
    builder: Any, matrix: Any, row: Any, column: Any, out: Any, position: Any, width: Any
) -> None:
    """Transpose a square of side WIDTH, from contiguous rows into rows `width` apart."""
    addresses = _addresses_down(builder, matrix, row, column, _FLOATS)
    tile = [builder.load(address, align=1) for address in addresses]
    for bit in (1, 2, 4):  # swap this bit of the lane's number with that of the row's
        low = [lane - bit + WIDTH if lane & bit else lane for lane in range(WIDTH)]
        orders = low, [lane + bit for lane in low]
        tile = [
            _shuffle(builder, tile[i & ~bit], tile[i | bit], orders[bool(i & bit)])
            for i in range(WIDTH)
        ]
    for i, values in enumerate(tile):
        store(builder, out, builder.add(position, builder.mul(width, _INTEGER(i))), values)


@_operation(types.boolean, "m")
def anywhere(builder: Any, mask: Any) -> Any:
    """Return whether a comparison holds in some lane."""
    return _call(builder, "llvm.vector.reduce.or.v8i1", _BIT, mask)


@_operation(types.boolean, "m")
def everywhere(builder: Any, mask: Any) -> Any:
    """Return whether a comparison holds in every lane."""
    return _call(builder, "llvm.vector.reduce.and.v8i1", _BIT, mask)


@_operation(_lanes, "mll")
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    """Take a in the lanes where a comparison holds, and b in the rest."""
    return builder.select(mask, a, b)


@_operation(_lanes, "lll")
def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a · b + c with one rounding."""
    return _call(builder, "llvm.fma.v8f64", _FLOATS, a, b, c)


@_operation(_lanes, "l")
def absolute(builder: Any, values: Any) -> Any:
    """Drop the signs."""
    return _call(builder, "llvm.fabs.v8f64", _FLOATS, values)


@_operation(_lanes, "l")
def sqrt(builder: Any, values: Any) -> Any:
    """Take square roots."""
    return _call(builder, "llvm.sqrt.v8f64", _FLOATS, values)


@_operation(_lanes, "l")
def nearest(builder: Any, values: Any) -> Any:
    """Round to whole numbers."""
    return _call(builder, "llvm.rint.v8f64", _FLOATS, values)


@_operation(_lanes, "l")
def binary_exponent(builder: Any, values: Any) -> Any:
    """Return ⌊log₂ x⌋ of positive normal numbers."""
    biased = builder.lshr(builder.bitcast(values, _INTEGERS), _INTEGERS([52] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTEGERS([1023] * WIDTH)), _FLOATS)


@_operation(_lanes, "l")
def power_of_two(builder: Any, exponents: Any) -> Any:
    """Return 2ᵏ for whole k from −1022 to 1023."""
    biased = builder.bitcast(builder.fadd(exponents, _FLOATS([2.0**52 + 1023] * WIDTH)), _INTEGERS)
    return builder.bitcast(builder.shl(biased, _INTEGERS([52] * WIDTH)), _FLOATS)
