"""Optimising each routine once, inside the kernel that Python calls.

Left to itself, Numba optimises and assembles a function again for every function above it in the
call chain, which more than doubles the first run's wait.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Keep LLVM from unrolling or vectorising: long loops use `lanes`; the rest are short."""
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.update(("optsize", "noimplicitfloat"))
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Leave the work to the passes over the whole module."""
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Make the callees private, so that LLVM can drop their unused arguments and statuses."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and not function.name.startswith("NRT_"):
                # An internal function keeps its symbol, and the JIT would bind other callers of
                # that name, the user's too, to this specialised copy.
                function.linkage = Linkage.private
        super()._optimize_final_module()


class _LinkedLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Hand callers the code as it is, and leave nothing here to assemble."""
        shared = self._shared_module = self._final_module.clone()
        for module, linkage in (
            (shared, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class Pipeline(Compiler):  # type: ignore[misc]
    """Numba's own pipeline, writing into one of the libraries above."""

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function."""
        kind = _LinkedLibrary if self.state.flags.no_cpython_wrapper else _Library
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class BorrowingPipeline(Pipeline):
    """The same, for a function that only borrows the arrays that Python passes it.

    Otherwise each gets a reference count that every slice updates, which for small problems costs
    as much as the arithmetic.
    """

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function."""
        context = self.state.targetctx = self.state.targetctx.subtarget()
        context.create_cpython_wrapper = context.subtarget(enable_nrt=False).create_cpython_wrapper
        return super().compile_extra(function)
