"""The decorators. Each compiles a function on first use, once, for the types in its annotations.

| Decorator            | Called from             | May allocate, and return arrays |
|----------------------|-------------------------|---------------------------------|
| `driver`             | Python or compiled code | yes                             |
| `kernel`             | Python or compiled code | no                              |
| `allocating_routine` | compiled code           | yes                             |
| `routine`            | compiled code           | no                              |

Only a function that may allocate counts references, which for small problems costs as much as the
arithmetic. So a driver allocates and loops, and leaves each replication to a routine.
"""

import contextlib
import gc
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from numba import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .linking import Pipeline
from .signatures import holds_references, numba_type

# Numba's cache does not notice a change to a callee in another file, so every name carries this.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_STAMP = hashlib.sha256(_SOURCES).hexdigest()[:10]

# Every function that Python can call. Each has its own entry in the cache.
ENTRY_POINTS: list[Any] = []


def compile_entry_point(number: int) -> None:
    """Compile one of them, or load it if it is in the cache."""
    ENTRY_POINTS[number].compile()


@contextlib.contextmanager
def _compiler_settings() -> Iterator[None]:
    collecting, disabled = gc.isenabled(), config.DISABLE_JIT
    gc.disable()  # the compiler's many objects make collection a sixth of its time
    config.DISABLE_JIT = False  # that setting is for the user's code; lanes cannot run in Python
    try:
        yield
    finally:
        config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()


class _SingleSignature(CPUDispatcher):  # type: ignore[misc]
    """A lazy dispatcher that converts its arguments instead of compiling for each variant."""

    def compile(self, signature: Any = None) -> Any:
        annotations = self.py_func.__annotations__
        declared = tuple(numba_type(kind) for name, kind in annotations.items() if name != "return")
        with global_compiler_lock:
            if not self.overloads:
                with _compiler_settings():
                    super().compile(declared)
                self.disable_compile()
        return self.overloads[declared].entry_point

    def _compile_for_args(self, *arguments: Any) -> Any:
        self.compile()
        return self  # dispatch again, so that the first call's types are checked too


class _Routine(_SingleSignature):
    def add_overload(self, compiled: Any) -> None:
        """Keep the code for other kernels; Python has no way in."""
        self.overloads[compiled.signature.args] = compiled._replace(entry_point=self.py_func)
        self.targetctx.insert_user_function(self.py_func, compiled.fndesc, [compiled.library])


class _Decorator(Protocol):
    def __call__[Function: Callable[..., Any]](self, function: Function, /) -> Function: ...


def _compiler(*, from_python: bool, allocates: bool = False, **options: Any) -> _Decorator:
    # Every flag is set: an unset one is inherited from a user's calling function, and cached.
    flags = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"},
        "forceinline": False,
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": not from_python,
        "_nrt": allocates,
    } | options

    def decorate(function: Any) -> Any:
        if not allocates and holds_references(numba_type(function.__annotations__["return"])):
            raise TypeError(
                f"{function.__name__} counts no references, so it cannot return an array: its "
                "caller would free what it does not own. Make it an allocating_routine"
            )
        function.__qualname__ += f"_{_STAMP}"
        dispatcher = (_SingleSignature if from_python else _Routine)(
            function, locals={}, targetoptions=flags, pipeline_class=Pipeline
        )
        if from_python:  # a routine is cached inside its callers
            ENTRY_POINTS.append(dispatcher)
            with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
                dispatcher.enable_caching()
        return dispatcher

    return decorate


driver = _compiler(from_python=True, allocates=True)
kernel = _compiler(from_python=True)
# Only a function that allocates too may take arrays from one of these: another would leak them.
allocating_routine = _compiler(from_python=False, allocates=True)
routine = _compiler(from_python=False)
# A routine so short that a call would cost as much as its work.
inline_routine = _compiler(from_python=False, forceinline=True)
# A routine whose arithmetic must keep its order.
strict_routine = _compiler(from_python=False, fastmath=False)
