"""The part of Numba's compiler that kernels need. They use no closures, lists or exceptions."""

import copy
import functools
from typing import Any

from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager, register_pass

from .linking import KernelLibrary, RoutineLibrary
from .lowering import KernelLower


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "fastiter_lowering"
    lowering_class = KernelLower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    _Lowering,
    typed_passes.NoPythonBackend,
)


@functools.cache
def _remembering(context: Any) -> Any:
    """Return a copy of a typing context that works out each kind of call once for all kernels."""
    known: dict[Any, Any] = {}

    def resolve(function: Any, kinds: Any, keywords: Any) -> Any:
        if getattr(function, "typing_key", None) in (min, max):  # Numba would compile one for each
            return context.unify_types(*map(types.unliteral, kinds))(*kinds)
        if keywords or function in ("static_getitem", "static_setitem"):  # these take values
            return context.resolve_function_type(function, kinds, keywords)
        if (call := (function, *kinds)) not in known:
            known[call] = context.resolve_function_type(function, kinds, keywords)
        return known[call]

    own = copy.copy(context)
    own.resolve_function_type = resolve
    return own


class Pipeline(CompilerBase):  # type: ignore[misc]
    """The compiler of one kernel or routine."""

    def define_pipelines(self) -> list[Any]:
        """List the passes."""
        manager = PassManager("nopython")
        for step in _PASSES:
            # That step marks where variables end, which matters only to reference counts.
            if step is not typed_passes.IRLegalization or self.state.flags.nrt:
                manager.add_pass(step)
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function."""
        state = self.state
        state.flags.no_compile = state.flags.no_cpython_wrapper
        kind = RoutineLibrary if state.flags.no_compile else KernelLibrary
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        state.typingctx = _remembering(state.typingctx)
        return super().compile_extra(function)
