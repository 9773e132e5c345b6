"""Reading the user's rows, a cache-sized block at a time, with each column contiguous."""

from ..arrays import AnyMatrix, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, inline_routine, routine, strict_routine
from ..jit.lanes import LINE, WIDTH, copy_tile, load, load_down, prefetch, store
from ..jit.tiles import CROSS
from ..linalg.vectors import aligned_empty, clear, copy, fill, padded
from .layout import OFFSET, ORIGIN, SCALE, RowBatch

_STRIP = 4 * LINE
# A tile of cross products keeps seven or eight rows of a block in the nearest cache.
LONGEST_BLOCK = 480
_LONGEST = LONGEST_BLOCK if WIDTH == 8 else 360


@routine
def block_length(rows: int) -> int:
    """Return the rows in each of some equal blocks, in whole lanes."""
    length = padded(-(-rows // max(-(-rows // _LONGEST), 1)))
    return length if length % 128 else length + WIDTH  # a power of two would crowd the cache


@allocating_routine
def allocate_block(rows: int, p: int, responses: int) -> MatrixOut:
    """Allocate for `load_block`, with rows of zeros to make whole tiles."""
    block = aligned_empty((p + responses + CROSS) & -CROSS, block_length(rows))
    clear(block[1 + p + responses :])
    return block


@routine
def load_roots(rows: RowBatch, d: int, start: int, out: VectorOut) -> None:
    """Load the root weights from row `start` on, and pad them with zeros."""
    count = min(out.size, rows.X.shape[1] - start)
    fill(out[count:], 0.0)
    if rows.roots is None:
        fill(out[:count], 1.0)
    else:
        copy(rows.roots[d % len(rows.roots), start : start + count], out)


@inline_routine
def _load_by_tiles(
    data: AnyMatrix, roots: Vector, columns: Matrix, first: int, out: MatrixOut
) -> None:
    (count, p), n, stride = data.shape, roots.size, data.strides[0] >> 3
    far_apart = stride > 8 * _STRIP
    step = stride if far_apart else LINE
    for strip in range(0, count, _STRIP):
        ahead = (strip + 2 * _STRIP) * stride
        for left in range(0, p, WIDTH):
            j = min(left, p - WIDTH)
            origin, offset = load(columns[ORIGIN], first + j), load(columns[OFFSET], first + j)
            scale = load(columns[SCALE], first + j)
            if far_apart:  # fetch further along these rows, instead of later rows
                ahead = (strip + left % LINE * _STRIP // LINE) * stride + j + 4 * LINE
            for top in range(strip, min(strip + _STRIP, count), WIDTH):
                for _ in range(WIDTH * WIDTH // (2 * LINE)):  # the hardware would not foresee it
                    prefetch(data, ahead)
                    prefetch(data, ahead + step)
                    ahead += 2 * step
                i = min(top, count - WIDTH)
                copy_tile(data, i, j, origin, offset, load(roots, i), scale, out, j * n + i, n)


@inline_routine
def _load_by_columns(
    data: AnyMatrix, roots: Vector, columns: Matrix, first: int, out: MatrixOut
) -> None:
    (count, p), n, contiguous = data.shape, roots.size, data.strides[0] == data.itemsize
    height = n if contiguous or p < WIDTH else _STRIP
    for strip in range(0, count, height):
        for j in range(p):
            origin, offset = columns[ORIGIN, first + j], columns[OFFSET, first + j]
            scale, column = columns[SCALE, first + j], data[:, j]
            for top in range(strip, min(strip + height, count), WIDTH):
                i = min(top, count - WIDTH)
                values = load(column, i) if contiguous else load_down(data, i, j)
                prefetch(column, i + n)
                store(out, j * n + i, ((values - origin) - offset) * load(roots, i) * scale)


@strict_routine
def load_columns(
    data: AnyMatrix, start: int, roots: Vector, columns: Matrix, first: int, out: MatrixOut
) -> None:
    """Load rows from `start` on, shifted, weighted and scaled as in columns[:, first:].

    They are read in the order in which they lie in memory. The last lanes overlap those before.
    """
    n, part = roots.size, data[start : start + roots.size]
    count, p = part.shape
    for i in range(count & -WIDTH, n, WIDTH):
        for j in range(p):
            store(out, j * n + i, 0.0)
    if count < WIDTH:
        for j in range(first, first + p):
            for i in range(count):
                shifted = (part[i, j - first] - columns[ORIGIN, j]) - columns[OFFSET, j]
                out[j - first, i] = shifted * roots[i] * columns[SCALE, j]
    elif p >= WIDTH and data.strides[1] == data.itemsize:
        _load_by_tiles(part, roots, columns, first, out)
    else:
        _load_by_columns(part, roots, columns, first, out)


@routine
def load_block(rows: RowBatch, d: int, start: int, columns: Matrix, block: MatrixOut) -> None:
    """Load the intercept's column, then those of X, then those of Y, as the rows of `block`."""
    p = rows.X.shape[2]
    load_roots(rows, d, start, block[0])
    load_columns(rows.X[d], start, block[0], columns, 0, block[1:])
    load_columns(rows.Y[d], start, block[0], columns, p, block[1 + p :])
