"""Allocating the matrices that kernels work in."""

import mmap
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .arrays import MatrixOut
from .compiler import counting_routine
from .lanes import WIDTH
from .vectors import padded

_INTEGER = ir.IntType(64)
_LARGE_BYTES = 2**22


def _ask_for_huge_pages(builder: Any, data: Any, size: Any) -> None:
    """Do as NumPy does for large arrays, on Linux: small pages can cost a tenth of a large fit."""
    with builder.if_then(builder.icmp_signed(">=", size, _INTEGER(_LARGE_BYTES)), likely=False):
        page = builder.and_(builder.ptrtoint(data, _INTEGER), _INTEGER(-mmap.PAGESIZE))
        prototype = ir.FunctionType(cgutils.int32_t, [_INTEGER, _INTEGER, cgutils.int32_t])
        advise = cgutils.get_or_insert_function(builder.module, prototype, "madvise")
        builder.call(advise, [page, size, cgutils.int32_t(mmap.MADV_HUGEPAGE)])


def _typed_allocation(typing_context: Any, rows: Any, width: Any) -> Any:
    kind = types.Array(types.float64, 2, "C")

    def build(context: Any, builder: Any, signature: Any, shape: Any) -> Any:
        strides = builder.mul(shape[1], _INTEGER(8)), _INTEGER(8)
        size = builder.mul(shape[0], strides[0])
        owner = context.nrt.meminfo_alloc_aligned(builder, size, 8 * WIDTH)
        matrix = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, owner), matrix.data.type)
        if hasattr(mmap, "MADV_HUGEPAGE"):
            _ask_for_huge_pages(builder, data, size)
        context.populate_array(
            matrix, data=data, shape=list(shape), strides=strides, itemsize=8, meminfo=owner
        )
        return matrix._getvalue()

    return kind(types.int64, types.int64), build


_allocate = intrinsic(_typed_allocation)


@counting_routine
def empty(rows: int, width: int) -> MatrixOut:
    """Allocate a matrix that starts on a cache line."""
    matrix: MatrixOut = _allocate(rows, width)
    return matrix


@counting_routine
def aligned_empty(rows: int, length: int) -> MatrixOut:
    """Allocate rows of whole lanes, so that no load straddles two cache lines."""
    return empty(rows, padded(length))
