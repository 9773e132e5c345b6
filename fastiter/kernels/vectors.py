"""Loops over one or two vectors, of any length. An output may be one of the inputs."""

from .arrays import AnyMatrix, Matrix, MatrixOut, Vector, VectorOut
from .compiler import counting_routine, inline_routine, routine
from .lanes import (
    LINE,
    WIDTH,
    copy_tile,
    load,
    load_down,
    load_first,
    prefetch,
    spread,
    store,
    store_first,
    total,
)
from .memory import empty


@inline_routine
def padded(length: int) -> int:
    """Round a length up to whole lanes."""
    return (length + WIDTH - 1) & -WIDTH


@counting_routine
def aligned_empty(rows: int, length: int) -> MatrixOut:
    """Allocate rows of whole lanes, so that no load straddles two cache lines."""
    matrix: MatrixOut = empty(rows, padded(length))
    return matrix


@inline_routine
def dot(a: Vector, b: Vector) -> float:
    """Return a′b over the length of a."""
    n, i, sums = a.size, 0, spread(0.0)
    if n >= 4 * WIDTH:  # independent sums hide the adder's latency
        second = third = fourth = sums
        while i + 4 * WIDTH <= n:
            sums += load(a, i) * load(b, i)
            second += load(a, i + WIDTH) * load(b, i + WIDTH)
            third += load(a, i + 2 * WIDTH) * load(b, i + 2 * WIDTH)
            fourth += load(a, i + 3 * WIDTH) * load(b, i + 3 * WIDTH)
            i += 4 * WIDTH
        sums = (sums + second) + (third + fourth)
    while i < n:
        sums += load_first(a, i, n - i) * load_first(b, i, n - i)
        i += WIDTH
    return float(total(sums))


@inline_routine
def subtract_multiple(a: Vector, factor: float, b: Vector, out: VectorOut) -> None:
    """Set out = a − factor · b over the length of b."""
    n, i = b.size, 0
    while i + WIDTH <= n:
        store(out, i, load(a, i) - factor * load(b, i))
        i += WIDTH
    if i < n:
        store_first(out, i, n - i, load_first(a, i, n - i) - factor * load_first(b, i, n - i))


@inline_routine
def add_multiple(factor: float, a: Vector, out: VectorOut) -> None:
    """Add factor · a to out."""
    subtract_multiple(out, -factor, a, out)


@inline_routine
def set_multiple(factor: float, a: Vector, out: VectorOut) -> None:
    """Set out = factor · a."""
    n, i = a.size, 0
    while i + WIDTH <= n:
        store(out, i, factor * load(a, i))
        i += WIDTH
    if i < n:
        store_first(out, i, n - i, factor * load_first(a, i, n - i))


@inline_routine
def set_product(a: Vector, b: Vector, out: VectorOut) -> None:
    """Set out = a · b, entry by entry."""
    n, i = a.size, 0
    while i + WIDTH <= n:
        store(out, i, load(a, i) * load(b, i))
        i += WIDTH
    if i < n:
        store_first(out, i, n - i, load_first(a, i, n - i) * load_first(b, i, n - i))


@inline_routine
def add_product(a: Vector, b: Vector, out: VectorOut) -> None:
    """Add a · b to out, entry by entry."""
    n = a.size
    for i in range(0, n, WIDTH):
        store_first(
            out,
            i,
            n - i,
            load_first(out, i, n - i) + load_first(a, i, n - i) * load_first(b, i, n - i),
        )


@inline_routine
def fill(out: VectorOut, value: float) -> None:
    """Set every entry of out."""
    n, i = out.size, 0
    while i + WIDTH <= n:
        store(out, i, value)
        i += WIDTH
    if i < n:
        store_first(out, i, n - i, value)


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
        strip = range(start, min(start + 8 * WIDTH, whole), WIDTH)
        for j in range(0, tiled, WIDTH):
            for i in strip:
                copy_tile(a, i, j, 0.0, 0.0, 1.0, 1.0, out, j * width + i, width)
        for j in range(tiled, a.shape[1]):
            for i in strip:
                store(out, j * width + i, load_down(a, i, j))
    for i in range(whole, rows):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


@routine
def combine_rows(amounts: Vector, rows: Matrix, out: VectorOut) -> None:
    """Set out = Σ amounts[i] · rows[i]. Padding on `out` lets the next step read it sooner."""
    n = rows.shape[1]
    if n > 4 * WIDTH:  # long rows are read in order, four at a time
        fill(out, 0.0)
        for i in range(0, amounts.size & -4, 4):
            a, b, c, d = amounts[i], amounts[i + 1], amounts[i + 2], amounts[i + 3]
            for j in range(0, n & -WIDTH, WIDTH):
                first = load(out, j) + a * load(rows[i], j) + b * load(rows[i + 1], j)
                store(out, j, first + c * load(rows[i + 2], j) + d * load(rows[i + 3], j))
        for i in range(amounts.size & -4, amounts.size):
            add_multiple(amounts[i], rows[i, : n & -WIDTH], out)
    for j in range(n & -WIDTH if n > 4 * WIDTH else 0, n, WIDTH):
        sums = other = spread(0.0)
        for i in range(amounts.size):  # two sums in turn hide the adder's latency
            sums, other = other, sums + amounts[i] * load_first(rows, i * rows.shape[1] + j, n - j)
        if j + WIDTH <= out.size:
            store(out, j, sums + other)
        else:
            store_first(out, j, n - j, sums + other)
