"""Loops over vectors. Each runs over the length of its first one, and the others may be longer."""

from ..arrays import AnyMatrix, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.lanes import (
    LINE,
    WIDTH,
    copy_tile,
    load_down,
    load_first,
    prefetch,
    spread,
    store,
    store_first,
)
from ..jit.memory import empty


@inline_routine
def padded(length: int) -> int:
    """Round a length up to whole lanes."""
    return (length + WIDTH - 1) & -WIDTH


@allocating_routine
def aligned_empty(rows: int, length: int) -> MatrixOut:
    """Allocate rows of whole lanes, so that no load straddles two cache lines."""
    matrix: MatrixOut = empty(rows, padded(length))
    return matrix


@routine
def dot(a: Vector, b: Vector) -> float:
    """Return a′b."""
    product = 0.0
    for i in range(a.size):
        product += a[i] * b[i]
    return product


@routine
def copy(a: Vector, out: VectorOut) -> None:
    """Set out = a."""
    for i in range(a.size):
        out[i] = a[i]


@routine
def fill(out: VectorOut, value: float) -> None:
    """Set every entry of out."""
    for i in range(out.size):
        out[i] = value


@routine
def rescale(out: VectorOut, factor: float) -> None:
    """Multiply out by a number."""
    for i in range(out.size):
        out[i] *= factor


@routine
def set_multiple(factor: float, a: Vector, out: VectorOut) -> None:
    """Set out = factor · a."""
    for i in range(a.size):
        out[i] = factor * a[i]


@routine
def add_multiple(factor: float, a: Vector, out: VectorOut) -> None:
    """Add factor · a to out."""
    for i in range(a.size):
        out[i] += factor * a[i]


@routine
def set_product(a: Vector, b: Vector, out: VectorOut) -> None:
    """Set out = a · b, entry by entry."""
    for i in range(a.size):
        out[i] = a[i] * b[i]


@inline_routine
def prefetch_later(matrix: Matrix) -> None:
    """Start fetching the matrix of the replication four after this one, if it is small."""
    for i in range(4 * matrix.size, 5 * matrix.size if matrix.size <= 512 else 0, LINE):
        prefetch(matrix, i)


@routine
def clear(out: MatrixOut) -> None:
    """Set every entry of a matrix to zero."""
    for i in range(0, out.size, WIDTH):
        store_first(out, i, out.size - i, 0.0)


@routine
def transpose(a: AnyMatrix, out: MatrixOut) -> None:
    """Set out = a′, leaving any further columns of out as they are."""
    rows, width, whole = a.shape[0], out.shape[1], a.shape[0] & -WIDTH
    tiled = a.shape[1] & -WIDTH if a.strides[1] == a.itemsize else 0
    for start in range(0, whole, 8 * WIDTH):  # a strip of a stays in the cache
        stop = min(start + 8 * WIDTH, whole)
        for j in range(0, tiled, WIDTH):
            for i in range(start, stop, WIDTH):
                copy_tile(a, i, j, 0.0, 0.0, 1.0, 1.0, out, j * width + i, width)
        for j in range(tiled, a.shape[1]):
            for i in range(start, stop, WIDTH):
                store(out, j * width + i, load_down(a, i, j))
    for i in range(whole, rows):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


@routine
def combine_rows(amounts: Vector, rows: Matrix, out: VectorOut) -> None:
    """Set out = Σ amounts[i] · rows[i]."""
    n = rows.shape[1]
    if n > 8 * WIDTH:  # long rows are read in order
        fill(out[:n], 0.0)
        for i in range(amounts.size):
            add_multiple(amounts[i], rows[i], out)
        return
    for j in range(0, n, WIDTH):
        sums = other = spread(0.0)
        for i in range(amounts.size):  # two sums in turn hide the adder's latency
            sums, other = other, sums + amounts[i] * load_first(rows, i * n + j, n - j)
        store_first(out, j, n - j, sums + other)
