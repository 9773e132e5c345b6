"""How kernels are compiled: on first use, once, for the types in their annotations.

A `driver` is called from Python and may allocate. A `kernel` is called from Python or compiled code
and allocates nothing. A `routine` is a kernel that only compiled code calls. None of them counts
references, which for small problems would cost as much as the arithmetic; the `counting_` variants
at the end do.
"""

import contextlib
import gc
import hashlib
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .pipeline import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's cache does not notice a change to a callee in another file, so every name carries this.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_STAMP = hashlib.sha256(_SOURCES).hexdigest()[:10]

_SCALARS = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    np.random.Generator: types.npy_rng,
}


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if typing.get_origin(annotation) is typing.Annotated:
        return annotation.__metadata__[0]
    if typing.get_origin(annotation) is tuple:
        return types.Tuple([_numba_type(item) for item in typing.get_args(annotation)])
    fields = [_numba_type(item) for item in annotation.__annotations__.values()]
    return types.BaseTuple.from_types(fields, annotation)


class _SingleSignature(CPUDispatcher):  # type: ignore[misc]
    """A lazy dispatcher that converts its arguments instead of compiling for each variant."""

    def compile(self, signature: Any) -> Any:
        parameters = inspect.signature(self.py_func).parameters.values()
        declared = tuple(_numba_type(parameter.annotation) for parameter in parameters)
        with global_compiler_lock:
            if not self.overloads:
                collecting = gc.isenabled()
                gc.disable()  # the compiler's many objects make collection a sixth of its time
                try:
                    super().compile(declared)
                finally:
                    if collecting:
                        gc.enable()
                self.disable_compile()
        return self.overloads[declared].entry_point

    def _compile_for_args(self, *arguments: Any) -> Any:
        self.compile(None)
        return self  # dispatch again, so that the first call's types are checked too


class _Routine(_SingleSignature):
    def add_overload(self, compiled: Any) -> None:
        """Keep the code for other kernels; Python has no way in."""
        self.overloads[compiled.signature.args] = compiled


def _compiler(**options: Any) -> Callable[[Function], Function]:
    # Every flag is set: an unset one is inherited from a user's calling function, and cached.
    defaults = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"},
        "forceinline": False,
        "no_cfunc_wrapper": True,
        "_nrt": False,
    }

    def decorate(function: Function) -> Function:
        stamped = cast(Any, function)
        stamped.__qualname__ += f"_{_STAMP}"
        inner = options.get("no_cpython_wrapper")
        dispatcher = (_Routine if inner else _SingleSignature)(
            function, locals={}, targetoptions=defaults | options, pipeline_class=Pipeline
        )
        if not inner:  # a routine is cached inside its callers
            with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
                dispatcher.enable_caching()
        return cast(Function, dispatcher)

    return decorate


driver = kernel = _compiler()  # a test holds the public kernels to their promise
# For what returns arrays to Python, or takes a reference-counted Generator from it.
counting_kernel = _compiler(_nrt=True)
routine = _compiler(no_cpython_wrapper=True)
# For routines that return new arrays, or that take a reference-counted Generator.
counting_routine = _compiler(no_cpython_wrapper=True, _nrt=True)
# For short loops, where a call would cost as much as the work.
inline_routine = _compiler(no_cpython_wrapper=True, forceinline=True)
# For arithmetic whose order matters.
strict_routine = _compiler(no_cpython_wrapper=True, fastmath=False)
