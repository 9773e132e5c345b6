"""The largest eigenvalue alone, for the solvers that need no spectrum."""

import math

from .arrays import CubeOut, Matrix, MatrixOut
from .compiler import inline_routine, routine
from .lapack import dsterf
from .memory import empty
from .products import multiply
from .tridiagonal import SPARE_ROWS, tridiagonalise
from .vectors import aligned_empty, dot, set_multiple


@inline_routine
def _largest_by_squaring(gram: Matrix, power: MatrixOut, square: MatrixOut) -> float:
    """Square the matrix until only λ₁'s direction is left, or until rounding cannot tell."""
    source, trace = gram, 0.0
    for i in range(len(gram)):
        trace += gram[i, i]
    if not trace > 0.0:
        return trace
    for _ in range(60):
        multiply(source, source, square)
        before, trace = trace, 0.0
        for i in range(len(gram)):
            trace += square[i, i]
        for i in range(len(gram)):
            set_multiple(1.0 / trace, square[i], power[i])
        if trace > before * before * (1.0 - 1e-9):
            break
        source, trace = power, 1.0
    largest = 0.0
    for i in range(len(gram)):
        largest += dot(power[i], gram[i])
    return largest


@routine
def largest_eigenvalue(gram: Matrix, squares: CubeOut) -> float:
    """Return λ₁ of a Gram matrix of side h, whose entries are near 1; `squares` is (2, h, h)."""
    h = len(gram)
    if h <= 8:  # LAPACK's calls would cost more than the arithmetic
        return _largest_by_squaring(gram, squares[0], squares[1])
    values, beside = empty(h), empty(h)
    tridiagonalise(gram, values, beside, aligned_empty(h + SPARE_ROWS, h))
    return float(values[h - 1]) if dsterf(h, values, beside) == 0 else math.nan
