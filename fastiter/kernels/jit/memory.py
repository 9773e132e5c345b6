"""Allocating workspace: `empty(*shape)` for float64 and `empty_indices(*shape)` for int64.

Unlike `numpy.empty`, these start on a cache line, so that no load of lanes straddles two.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INTEGER = ir.IntType(64)
_ENTRY_BYTES, _LINE_BYTES = 8, 64


def _build(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
    shape, strides = cgutils.unpack_tuple(builder, packed[0]), [_INTEGER(_ENTRY_BYTES)]
    invalid = cgutils.false_bit
    for length in reversed(shape):
        stride, overflow = cgutils.unpack_tuple(
            builder, builder.smul_with_overflow(strides[0], length), 2
        )
        negative = builder.icmp_signed("<", length, _INTEGER(0))
        strides, invalid = [stride, *strides], builder.or_(invalid, builder.or_(overflow, negative))
    with cgutils.if_unlikely(builder, invalid):
        message = "a workspace's size is negative or too large"
        context.call_conv.return_user_exc(builder, ValueError, (message,))
    owner = context.nrt.meminfo_alloc_aligned(builder, strides.pop(0), _LINE_BYTES)
    array = context.make_array(signature.return_type)(context, builder)
    data = builder.bitcast(context.nrt.meminfo_data(builder, owner), array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=_ENTRY_BYTES, meminfo=owner
    )
    return array._getvalue()


def _allocator(dtype: Any) -> Any:
    def allocate(typing_context: Any, *shape: Any) -> Any:
        lengths = types.StarArgTuple([types.int64] * len(shape))
        return types.Array(dtype, len(shape), "C")(lengths), _build

    return intrinsic(allocate)


empty, empty_indices = _allocator(types.float64), _allocator(types.int64)
