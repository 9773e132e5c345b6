"""SciPy's BLAS and LAPACK, callable from kernels that Numba can cache.

A C-ordered matrix is its own transpose to Fortran, which is why the flags read backwards.
"""

from typing import Any

import numpy as np
import scipy
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

GENERAL, NO, SLIM, TRANSPOSE, UPPER, VECTORS = np.frombuffer(b"GNSTUV", np.uint8)

if scipy.show_config("dicts")["Build Dependencies"]["blas"]["cython blas ilp64"]:
    raise ImportError(
        "fastiter calls BLAS and LAPACK with 32-bit integers, but this SciPy was built for 64-bit "
        "ones (ILP64), which would corrupt memory. Install a SciPy built for 32-bit ones"
    )


def _bind(library: str, name: str) -> Any:
    """Make a call that passes everything by reference and returns LAPACK's `info`."""
    symbol = f"fastiter_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def call(typing_context: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            pointers = []
            values = cgutils.unpack_tuple(builder, packed[0])
            for kind, value in zip(signature.args[0], values, strict=True):
                if isinstance(kind, types.Array):
                    pointers.append(context.make_array(kind)(context, builder, value).data)
                else:
                    narrow = builder.trunc(value, cgutils.int32_t) if kind == types.int64 else value
                    pointers.append(cgutils.alloca_once_value(builder, narrow))
            info = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
            if library == "lapack":
                pointers.append(info)
            prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            function = cgutils.get_or_insert_function(builder.module, prototype, symbol)
            builder.call(function, [builder.bitcast(p, cgutils.voidptr_t) for p in pointers])
            return builder.load(info)

        return types.int32(types.StarArgTuple([types.unliteral(kind) for kind in kinds])), generate

    return intrinsic(call)


dgemm, dsyrk = (_bind("blas", name) for name in ("dgemm", "dsyrk"))
dgesdd, dgesvj, dsyevd = (_bind("lapack", name) for name in ("dgesdd", "dgesvj", "dsyevd"))
dpotrf, dtrtri = (_bind("lapack", name) for name in ("dpotrf", "dtrtri"))
