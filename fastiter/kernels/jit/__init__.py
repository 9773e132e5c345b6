"""All that touches Numba's internals or LLVM: decorators, linking, lanes and LAPACK."""
