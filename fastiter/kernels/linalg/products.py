"""Matrix products. Small ones stay in registers; BLAS, which repacks them, takes the large."""

from ..arrays import Matrix, MatrixOut, VectorOut
from ..jit.compiler import routine
from ..jit.lanes import LINE, WIDTH, everywhere, load
from ..jit.lapack import NO, TRANSPOSE, UPPER, dgemm, dsyrk
from ..jit.tiles import CROSS, CROSS_ROWS, ROWS, WIDE, add_cross_tile, multiply_tile
from .vectors import dot

# The longest sides for which our tiles, which count on the cache to hold their inputs, win.
_TILED, _TILED_CROSS = (768, 768) if WIDTH == 8 else (256, 512)
_PANEL, _STRIP, _LOWER_PANEL = 96, 256, 20
# From so many rows of a block on, it can pay to skip zeros.
SPARSE_FROM = 96
# An entry taken alone costs as much as this many in a tile.
_ALONE = 48


@routine
def _multiply_tiles(
    a: Matrix, down: int, across: int, rows: int, inner: int, b: Matrix, out: MatrixOut
) -> None:
    """Set out = A b, where entry (i, k) of A is a.flat[i · down + k · across]."""
    j = 0
    while j < b.shape[1]:
        for i in range(0, rows, ROWS):
            multiply_tile(a, b, out, down, across, rows, inner, i, j)
        j += WIDE if j + WIDE <= b.shape[1] else WIDTH


@routine
def _multiply_corner(a: Matrix, rows: int, inner: int, b: Matrix, out: MatrixOut) -> None:
    """Set out[:rows] = a[:rows, :inner] b[:inner]."""
    stride, width = a.shape[1], b.shape[1]
    if max(rows, stride) <= _TILED:
        _multiply_tiles(a, stride, 1, rows, inner, b, out)
    else:
        dgemm(NO, NO, width, rows, inner, 1.0, b, width, a, stride, 0.0, out, out.shape[1])


@routine
def multiply(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    """Set out = a b."""
    _multiply_corner(a, a.shape[0], a.shape[1], b, out)


@routine
def multiply_lower(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    """Set out = a b, in about half the time if a is large and lower triangular."""
    rows, inner = a.shape
    panel = _LOWER_PANEL if inner <= _TILED else _PANEL
    lower = 2 * panel <= rows <= inner
    for i in range(rows if lower else 0):
        for k in range(i + 1, inner):
            lower &= a[i, k] == 0.0
        if not lower:
            break
    if not lower:
        multiply(a, b, out)
        return
    for top in range(0, rows, panel):
        end = min(top + panel, rows)
        _multiply_corner(a[top:], end - top, end, b, out[top:])


@routine
def _is_large_upper(a: Matrix) -> bool:
    """Return whether a has enough zeros under its diagonal to be worth taking in panels."""
    upper = _PANEL < a.shape[0] == a.shape[1]
    for i in range(len(a) if upper else 0):
        for k in range(i):
            upper &= a[i, k] == 0.0
    return bool(upper)


@routine
def multiply_upper(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    """Set out = a b, in about half the time if b is large and upper triangular."""
    if not _is_large_upper(b):
        multiply(a, b, out)
        return
    n = len(b)
    for j in range(0, n, _PANEL):
        end = min(j + _PANEL, n)
        dgemm(NO, NO, end - j, len(a), end, 1.0, b[0, j:], n, a, n, 0.0, out[0, j:], out.shape[1])


@routine
def square_rows(a: Matrix, out: MatrixOut) -> None:
    """Set the lower triangle of out = a a′, in a sixth of the time if a is large and upper."""
    if not _is_large_upper(a):
        multiply_rows(a, a, out)
        return
    n = len(a)
    for i in range(0, n, _PANEL):
        end = min(i + _PANEL, n)
        dgemm(TRANSPOSE, NO, end, end - i, n - i, 1.0, a[0, i:], n, a[i, i:], n, 0.0, out[i:], n)


@routine
def multiply_columns(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    """Set out = a′ b."""
    inner, rows, width = a.shape[0], a.shape[1], b.shape[1]
    if max(rows, inner) <= _TILED:
        _multiply_tiles(a, 1, rows, rows, inner, b, out)
    else:
        dgemm(NO, TRANSPOSE, width, rows, inner, 1.0, b, width, a, rows, 0.0, out, out.shape[1])


@routine
def multiply_rows(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    """Set out = a b′."""
    rows, inner, width = a.shape[0], a.shape[1], b.shape[0]
    if rows * width > 64:
        dgemm(TRANSPOSE, NO, width, rows, inner, 1.0, b, inner, a, inner, 0.0, out, width)
        return
    for i in range(rows):  # too few for a call to BLAS to pay
        for j in range(width):
            out[i, j] = dot(a[i], b[j])


@routine
def mirror(matrix: MatrixOut) -> None:
    """Copy the lower triangle to the upper."""
    for start in range(0, len(matrix), LINE):
        for j in range(min(start + LINE, len(matrix))):
            for i in range(max(start, j + 1), min(start + LINE, len(matrix))):
                matrix[j, i] = matrix[i, j]


@routine
def _seems_sparse(block: Matrix) -> bool:
    """Judge a block by one entry of each row."""
    found = 0
    for i in range(len(block)):
        found += block[i, i % block.shape[1]] != 0.0
    return 5 * found < len(block)


@routine
def _is_sparse(rows: Matrix) -> bool:
    """Return whether it pays to take the entries that are not zero one by one."""
    found = 0
    for i in range(0, rows.size, WIDTH):
        found += not everywhere(load(rows, i) == 0.0)
    return _ALONE * found <= rows.size


@routine
def _add_sparse_row(block: Matrix, i: int, out: VectorOut) -> None:
    """Add block[i] · block[j] to each out[j]."""
    for start in range(0, block.shape[1], WIDTH):
        if everywhere(load(block[i], start) == 0.0):
            continue
        for t in range(start, start + WIDTH):
            for j in range(out.size if block[i, t] != 0.0 else 0):
                out[j] += block[i, t] * block[j, t]


@routine
def _add_sparse_products(block: Matrix, cross: MatrixOut) -> None:
    """Do as `add_cross_products`, for a block that is mostly the dummies of many levels."""
    height, width = cross.shape
    for first in range(0, height, CROSS_ROWS):
        last = min(first + CROSS_ROWS, height)
        if _is_sparse(block[first:last]):
            for i in range(first, last):
                _add_sparse_row(block, i, cross[i, : i + 1])
        else:
            for j in range(0, min(last, width), CROSS):
                add_cross_tile(block, cross, first, j)


@routine
def add_cross_products(block: Matrix, cross: MatrixOut) -> None:
    """Add block[i] · block[j] to cross[i, j] for j ≤ i.

    `cross` is a multiple of four wide, and `block` has at least so many rows, each of whole lanes.
    """
    height, width, n = cross.shape[0], cross.shape[1], block.shape[1]
    if width > SPARSE_FROM and _seems_sparse(block[:height]):
        _add_sparse_products(block, cross)
        return
    if width > _TILED_CROSS:
        for j in range(0, width, _STRIP):  # OpenBLAS is slower on one large upper triangle
            side, a, out = min(_STRIP, width - j, height - j), block[j:], cross[j, j:]
            dsyrk(UPPER, TRANSPOSE, side, n, 1.0, a, n, 1.0, out, width)
            if j + side < height:
                rows, b, out = height - j - side, block[j + side :], cross[j + side, j:]
                dgemm(TRANSPOSE, NO, side, rows, n, 1.0, a, n, b, n, 1.0, out, width)
        return
    for first in range(0, height, _PANEL):  # a panel of the block's rows stays in the cache
        for j in range(0, min(first + _PANEL, width), CROSS):
            for i in range(max(first, j - j % CROSS_ROWS), min(first + _PANEL, height), CROSS_ROWS):
                add_cross_tile(block, cross, i, j)
