"""Allocating workspace: `empty(*shape)` for float64 and `empty_indices(*shape)` for int64.

Arrays start on a cache line. A driver frees its own when it returns.
"""

import mmap
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.runtime.context import NRTContext
from numba.extending import intrinsic

_INTEGER = ir.IntType(64)
_ENTRY_BYTES, _LINE_BYTES, _LARGE_BYTES = 8, 64, 2**21


def _ask_for_huge_pages(builder: Any, data: Any, size: Any) -> None:
    """Do as NumPy does for large arrays, on Linux: small pages can cost a tenth of a large fit."""
    with builder.if_then(builder.icmp_signed(">=", size, _INTEGER(_LARGE_BYTES)), likely=False):
        page = builder.and_(builder.ptrtoint(data, _INTEGER), _INTEGER(-mmap.PAGESIZE))
        prototype = ir.FunctionType(cgutils.int32_t, [_INTEGER, _INTEGER, cgutils.int32_t])
        advise = cgutils.get_or_insert_function(builder.module, prototype, "madvise")
        builder.call(advise, [page, size, cgutils.int32_t(mmap.MADV_HUGEPAGE)])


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
    size, runtime = strides.pop(0), NRTContext(context, enabled=True)
    owner = runtime.meminfo_alloc_aligned(builder, size, _LINE_BYTES)
    array = context.make_array(signature.return_type)(context, builder)
    data = builder.bitcast(runtime.meminfo_data(builder, owner), array.data.type)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        _ask_for_huge_pages(builder, data, size)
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
