"""Reading the user's rows, a cache-sized block at a time, with each column contiguous."""

from .arrays import AnyMatrix, Matrix, MatrixOut, Vector, VectorOut
from .compiler import routine, strict_routine
from .layout import OFFSET, ORIGIN, SCALE
from .vectors import fill


@routine
def block_length(rows: int) -> int:
    """Return the rows in a block: whole SIMD vectors, and no power of two, to spare the cache."""
    return min((rows + 7) // 8 * 8, 504)


@routine
def load_roots(root: Vector, start: int, rows: int, out: VectorOut) -> None:
    """Load the root weights from row `start` on; an empty `root` means ones. Pad with zeros."""
    count = min(out.size, rows - start)
    fill(out[count:], 0.0)
    for i in range(count):
        out[i] = root[start + i] if root.size else 1.0


@strict_routine
def load_columns(
    data: AnyMatrix, start: int, roots: Vector, columns: Matrix, first: int, out: MatrixOut
) -> None:
    """Load rows from `start` on, shifted, weighted and scaled as in columns[:, first:]."""
    rows = data[start : start + roots.size]
    for j in range(rows.shape[1]):
        origin, offset = columns[ORIGIN, first + j], columns[OFFSET, first + j]
        scale = columns[SCALE, first + j]
        for i in range(rows.shape[0]):
            out[j, i] = ((rows[i, j] - origin) - offset) * roots[i] * scale
        fill(out[j, rows.shape[0] :], 0.0)


@routine
def load_block(
    X: AnyMatrix, Y: AnyMatrix, root: Vector, start: int, columns: Matrix, block: MatrixOut
) -> None:
    """Load the intercept's column, then those of X, then those of Y, as the rows of `block`."""
    p = X.shape[1]
    load_roots(root, start, X.shape[0], block[0])
    load_columns(X, start, block[0], columns, 0, block[1:])
    load_columns(Y, start, block[0], columns, p, block[1 + p :])
