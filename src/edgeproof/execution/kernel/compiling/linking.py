"""Has Numba link the kernel's functions once, at the end.

Left alone, it optimises and assembles each function along with all that it calls, which doubles the first compile.
"""

from typing import Any

import numba
from numba.core.compiler import Compiler

# This leans on how Numba links, so other versions take the slow way.
_TESTED = ("0.68.",)


def pipelines() -> tuple[Any, Any]:
    """A compiler for the kernel's functions, and one for the entry that joins them."""
    if not numba.__version__.startswith(_TESTED):
        return Compiler, Compiler
    parts: list[Any] = []  # each comes after its first caller, which is the order that the linker needs

    class PartCompiler(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            library, link = _new_library(self, function)
            library.add_linking_library = lambda other: None if other in parts else link(other)
            library._optimize_final_module = lambda: None
            parts.append(library)
            return super().compile_extra(function)

    class WholeCompiler(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            library, link = _new_library(self, function)
            library.add_linking_library = lambda other: [link(each) for each in (other, *parts)]
            return super().compile_extra(function)

    return PartCompiler, WholeCompiler


def _new_library(compiler: Any, function: Any) -> tuple[Any, Any]:
    library = compiler.state.library = compiler.state.targetctx.codegen().create_library(function.__qualname__)
    library.enable_object_caching()
    return library, library.add_linking_library
