"""Reading the user's rows, a cache-sized block at a time, with each column contiguous."""

from .arrays import AnyMatrix, Matrix, MatrixOut, Vector, VectorOut
from .compiler import routine, strict_routine
from .lanes import LINE, WIDTH, load, load_down, prefetch, store
from .layout import OFFSET, ORIGIN, SCALE
from .vectors import fill, padded, set_multiple

_STRIP = 4 * LINE


@routine
def block_length(rows: int) -> int:
    """Return the rows in each of some equal blocks, in whole lanes."""
    length = padded(-(-rows // max(-(-rows // 480), 1)))
    return length if length % 128 else length + WIDTH  # a power of two would crowd the cache


@routine
def load_roots(root: Vector, start: int, rows: int, out: VectorOut) -> None:
    """Load the root weights from row `start` on; an empty `root` means ones. Pad with zeros."""
    count = min(out.size, rows - start)
    fill(out[count:], 0.0)
    if root.size:
        set_multiple(1.0, root[start : start + count], out)
    else:
        fill(out[:count], 1.0)


@strict_routine
def load_columns(
    data: AnyMatrix, start: int, roots: Vector, columns: Matrix, first: int, out: MatrixOut
) -> None:
    """Load rows from `start` on, shifted, weighted and scaled as in columns[:, first:]."""
    n, count = roots.size, min(roots.size, data.shape[0] - start)
    whole, by_column = count & -WIDTH, data.strides[0] == data.itemsize
    stride = data.strides[0] >> 3
    far_apart = stride > 8 * _STRIP
    # Either way the data are read in the order in which they lie in memory.
    for strip in range(0, whole, n if by_column else _STRIP):
        ahead = (start + strip + 3 * _STRIP) * stride
        for j in range(data.shape[1]):
            origin, offset = columns[ORIGIN, first + j], columns[OFFSET, first + j]
            scale, column = columns[SCALE, first + j], data[:, j]
            if far_apart:  # fetch further along these rows, instead of later rows
                ahead = (start + strip + (j & (WIDTH - 1))) * stride + j + 4 * LINE
            for i in range(strip, whole if by_column else min(strip + _STRIP, whole), WIDTH):
                values = load(column, start + i) if by_column else load_down(data, start + i, j)
                prefetch(data, ahead)  # the hardware would not foresee it
                ahead += WIDTH * stride if far_apart else WIDTH
                store(out, j * n + i, ((values - origin) - offset) * load(roots, i) * scale)
    for j in range(data.shape[1] if whole < n else 0):
        for i in range(whole, n, WIDTH):
            store(out, j * n + i, 0.0)
        origin, offset = columns[ORIGIN, first + j], columns[OFFSET, first + j]
        scale, i = columns[SCALE, first + j], count - WIDTH
        if count > whole > 0:  # the last lanes overlap those before them
            values = load_down(data, start + i, j)
            store(out, j * n + i, ((values - origin) - offset) * load(roots, i) * scale)
        for i in range(0 if whole else count):
            out[j, i] = ((data[start + i, j] - origin) - offset) * roots[i] * scale


@routine
def load_block(
    X: AnyMatrix, Y: AnyMatrix, root: Vector, start: int, columns: Matrix, block: MatrixOut
) -> None:
    """Load the intercept's column, then those of X, then those of Y, as the rows of `block`."""
    p = X.shape[1]
    load_roots(root, start, X.shape[0], block[0])
    load_columns(X, start, block[0], columns, 0, block[1:])
    load_columns(Y, start, block[0], columns, p, block[1 + p :])
