"""Matrix products. Small ones stay in registers; BLAS, which repacks them, takes the large."""

from .arrays import Matrix, MatrixOut
from .compiler import inline_routine, routine
from .lanes import (
    WHOLE_REGISTERS,
    WIDTH,
    Lanes,
    add_totals,
    entry,
    load,
    load_first,
    spread,
    store,
    store_first,
)
from .lapack import NO, TRANSPOSE, UPPER, dgemm, dsyrk
from .vectors import dot

# The longest sides for which our tiles, which count on the cache to hold their inputs, win.
_TILED = 768 if WHOLE_REGISTERS else 16
_PANEL, _STRIP = 128, 256


@routine
def _multiply_tiles(
    a: Matrix, down: int, across: int, rows: int, inner: int, b: Matrix, out: MatrixOut
) -> None:
    """Set out = A b, where entry (i, k) of A is a.flat[i · down + k · across]."""
    width, stride, j = b.shape[1], out.shape[1], 0
    while j < width:
        wide = WHOLE_REGISTERS and j + 4 * WIDTH <= width
        for i in range(0, rows, 4):
            # Rows past the end repeat the last, which is cheaper than a test in the loop.
            i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = spread(0.0)
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = spread(0.0)
            for k in range(inner):
                at, start = k * width + j, k * across
                a0, a1 = entry(a, start + i * down), entry(a, start + i1 * down)
                a2, a3 = entry(a, start + i2 * down), entry(a, start + i3 * down)
                b0 = load_first(b, at, width - j)
                s00, s10, s20, s30 = s00 + a0 * b0, s10 + a1 * b0, s20 + a2 * b0, s30 + a3 * b0
                if wide:
                    b1 = load(b, at + WIDTH)
                    b2 = load(b, at + 2 * WIDTH)
                    b3 = load(b, at + 3 * WIDTH)
                    s01, s11, s21, s31 = s01 + a0 * b1, s11 + a1 * b1, s21 + a2 * b1, s31 + a3 * b1
                    s02, s12, s22, s32 = s02 + a0 * b2, s12 + a1 * b2, s22 + a2 * b2, s32 + a3 * b2
                    s03, s13, s23, s33 = s03 + a0 * b3, s13 + a1 * b3, s23 + a2 * b3, s33 + a3 * b3
            _store_row(out, i * stride + j, width - j, wide, s00, s01, s02, s03)
            _store_row(out, i1 * stride + j, width - j, wide, s10, s11, s12, s13)
            _store_row(out, i2 * stride + j, width - j, wide, s20, s21, s22, s23)
            _store_row(out, i3 * stride + j, width - j, wide, s30, s31, s32, s33)
        j += 4 * WIDTH if wide else WIDTH


@inline_routine
def _store_row(
    out: MatrixOut, at: int, count: int, wide: bool, a: Lanes, b: Lanes, c: Lanes, d: Lanes
) -> None:
    store_first(out, at, count, a)
    if wide:
        store(out, at + WIDTH, b)
        store(out, at + 2 * WIDTH, c)
        store(out, at + 3 * WIDTH, d)


@routine
def multiply(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    """Set out = a b."""
    rows, inner, width = a.shape[0], a.shape[1], b.shape[1]
    if max(rows, inner) <= _TILED:
        _multiply_tiles(a, inner, 1, rows, inner, b, out)
    else:
        dgemm(NO, NO, width, rows, inner, 1.0, b, width, a, inner, 0.0, out, out.shape[1])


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
    for i in range(rows):
        for j in range(width):
            out[i, j] = dot(a[i], b[j])


@routine
def gram_of_rows(a: Matrix, out: MatrixOut) -> None:
    """Set the lower triangle of out to that of a a′."""
    if len(a) <= WIDTH:
        multiply_rows(a, a, out)
    else:
        dsyrk(UPPER, TRANSPOSE, len(a), a.shape[1], 1.0, a, a.shape[1], 0.0, out, len(a))


@routine
def gram_of_columns(a: Matrix, triangular: bool, out: MatrixOut) -> None:
    """Set the lower triangle of out to that of a′a, where a is square or upper triangular."""
    p = len(a)
    if p <= min(_TILED, _STRIP):
        _multiply_tiles(a, 1, p, p, p, a, out)
        return
    for start in range(0, p, _STRIP):  # each strip of a triangle skips its zeros
        skip, rows = start if triangular else 0, min(_STRIP, p - start)
        kept = 1.0 if start else 0.0
        dsyrk(UPPER, NO, p - skip, rows, 1.0, a[start, skip:], p, kept, out[skip, skip:], p)


@inline_routine
def _add_panel(block: Matrix, first: int, last: int, cross: MatrixOut) -> None:
    height, width, n = cross.shape[0], cross.shape[1], block.shape[1]
    for i in range(first, height, 4):
        for j in range(first, min(i + 1, last), 4):
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = spread(0.0)
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = spread(0.0)
            for t in range(0, n, WIDTH):
                a, b = i * n + t, j * n + t
                a0 = load(block, a)
                a1 = load(block, a + n)
                a2 = load(block, a + 2 * n)
                a3 = load(block, a + 3 * n)
                b0 = load(block, b)
                b1 = load(block, b + n)
                b2 = load(block, b + 2 * n)
                b3 = load(block, b + 3 * n)
                s00, s01, s02, s03 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2, s03 + a0 * b3
                s10, s11, s12, s13 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2, s13 + a1 * b3
                s20, s21, s22, s23 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2, s23 + a2 * b3
                s30, s31, s32, s33 = s30 + a3 * b0, s31 + a3 * b1, s32 + a3 * b2, s33 + a3 * b3
            add_totals(cross, i * width + j, s00, s01, s02, s03)
            add_totals(cross, (i + 1) * width + j, s10, s11, s12, s13)
            add_totals(cross, (i + 2) * width + j, s20, s21, s22, s23)
            add_totals(cross, (i + 3) * width + j, s30, s31, s32, s33)


@routine
def add_cross_products(block: Matrix, cross: MatrixOut) -> None:
    """Add block[i] · block[j] to cross[i, j] for j ≤ i.

    The sides of `cross` are multiples of four, and the rows of `block` are whole lanes.
    """
    height, width, n = cross.shape[0], cross.shape[1], block.shape[1]
    if width > _TILED:
        for j in range(0, width, _STRIP):  # OpenBLAS is slower on one large upper triangle
            side, a, out = min(_STRIP, width - j), block[j:], cross[j, j:]
            dsyrk(UPPER, TRANSPOSE, side, n, 1.0, a, n, 1.0, out, width)
            if j + side < height:
                rows, b, out = height - j - side, block[j + side :], cross[j + side, j:]
                dgemm(TRANSPOSE, NO, side, rows, n, 1.0, a, n, b, n, 1.0, out, width)
        return
    for first in range(0, width, _PANEL):  # a panel of the block's rows stays in the cache
        _add_panel(block, first, min(first + _PANEL, width), cross)
