"""Optimising each routine once, inside the kernel that Python calls.

Left to itself, Numba optimises and assembles a function again for every function above it in the
call chain, which triples the first run's wait.
"""

from typing import Any

from llvmlite import binding
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from .notice import compiling


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The machine code of a kernel and of all that it calls."""

    def add_ir_module(self, module: Any) -> None:
        """Inline only what asks for it: LLVM would optimise each copy all over again."""
        for function in module.functions:
            is_ours = not (function.is_declaration or function.name.startswith("."))
            if is_ours and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        """Link in every routine that this reaches, callers first, or LLVM would drop the callee."""
        reached: dict[Any, None] = {}

        def visit(libraries: list[Any]) -> None:
            for library in libraries:
                if library not in reached:
                    is_routine = isinstance(library, _RoutineLibrary)
                    visit(library._linking_libraries if is_routine else [])
                    reached[library] = None

        visit(self._linking_libraries)
        self._linking_libraries: list[Any] = list(reversed(reached))
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        """Only tidy the code, and leave the rest to the passes over the whole module."""
        module.data_layout = self.codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self.codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """Make the callees private, so that LLVM can drop their unused arguments and statuses."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and not function.name.startswith("NRT_"):
                # An internal function keeps its symbol, and the JIT would bind other callers of
                # that name, the user's too, to this specialised copy.
                function.linkage = Linkage.private
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = True
        # Most loops here are too short to repay these.
        tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = binding.create_pass_builder(self.codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _RoutineLibrary(_KernelLibrary):
    """The LLVM code of one routine, without its callees."""

    def finalize(self) -> None:
        """Hand callers the code as it is, and assemble nothing."""
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.linkonce_odr
        self._shared_module, self._finalized = self._final_module, True


class Pipeline(Compiler):  # type: ignore[misc]
    """Numba's own compiler, writing into one of the libraries above."""

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function."""
        state = self.state
        state.flags.no_compile = state.flags.no_cpython_wrapper
        kind = _RoutineLibrary if state.flags.no_compile else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        with compiling():
            return super().compile_extra(function)
