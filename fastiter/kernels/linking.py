"""Optimising each routine once, inside the kernel that Python calls.

Left to itself, Numba optimises and assembles a function again for every function above it in the
call chain, which more than doubles the first run's wait.
"""

from typing import Any, ClassVar

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    attributes: tuple[str, ...] = ()

    def _optimize_functions(self, module: Any) -> None:
        """Leave the work to the passes over the whole module."""
        module.data_layout = self.codegen._data_layout
        for function in module.functions:
            for attribute in () if function.is_declaration else self.attributes:
                function.add_function_attribute(attribute)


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
    """Numba's own pipeline, writing into one of the libraries above.

    Long loops use `lanes`. The rest are short, so LLVM is told not to unroll or vectorise them.
    """

    attributes: ClassVar[tuple[str, ...]] = ("optsize", "noimplicitfloat")

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function."""
        kind = _LinkedLibrary if self.state.flags.no_cpython_wrapper else _Library
        library = self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        library.attributes = self.attributes
        library.enable_object_caching()
        return super().compile_extra(function)


class VectorisingPipeline(Pipeline):
    """The same for a routine whose long loops are left to LLVM."""

    attributes = ("noinline",)
