"""Loops over one or two vectors. They compile far faster than array expressions do."""

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import inline_routine, routine


@inline_routine
def dot(a: Vector, b: Vector) -> float:
    """Return a′b over the length of a."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inline_routine
def add_multiple(factor: float, a: Vector, out: VectorOut) -> None:
    """Add factor · a to out."""
    for i in range(a.size):
        out[i] += factor * a[i]


@inline_routine
def subtract_multiple(a: Vector, factor: float, b: Vector, out: VectorOut) -> None:
    """Set out = a − factor · b, where out is neither of them."""
    for i in range(a.size):
        out[i] = a[i] - factor * b[i]


@inline_routine
def set_multiple(factor: float, a: Vector, out: VectorOut) -> None:
    """Set out = factor · a."""
    for i in range(a.size):
        out[i] = factor * a[i]


@inline_routine
def set_product(a: Vector, b: Vector, out: VectorOut) -> None:
    """Set out = a · b, entry by entry."""
    for i in range(a.size):
        out[i] = a[i] * b[i]


@inline_routine
def fill(out: VectorOut, value: float) -> None:
    """Set every entry of out."""
    for i in range(out.size):
        out[i] = value


@routine
def clear(out: MatrixOut) -> None:
    """Set every entry of a matrix to zero."""
    for i in range(out.size):
        out.flat[i] = 0.0


@routine
def transpose(a: Matrix, out: MatrixOut) -> None:
    """Set out = a′, in strips that stay in the cache."""
    for start in range(0, a.shape[0], 64):
        strip = a[start : start + 64]
        for j in range(a.shape[1]):
            target = out[j, start:]
            for i in range(strip.shape[0]):
                target[i] = strip[i, j]
