"""Cross products of a block's rows."""

from .arrays import Matrix, MatrixOut
from .compiler import routine
from .lapack import NO, TRANSPOSE, UPPER, dgemm, dsyrk

# Up to this many columns, a tile held in registers beats BLAS, which first repacks its input.
_TILED_COLUMNS = 256


@routine
def _add_tile(a: Matrix, b: Matrix, out: MatrixOut, j: int) -> None:
    """Add the products of four rows of a with four rows of b to out[:4, j : j + 4]."""
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
    s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
    for t in range(a.shape[1]):
        a0, a1, a2, a3 = a[0, t], a[1, t], a[2, t], a[3, t]
        b0, b1, b2, b3 = b[0, t], b[1, t], b[2, t], b[3, t]
        s00, s01, s02, s03 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2, s03 + a0 * b3
        s10, s11, s12, s13 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2, s13 + a1 * b3
        s20, s21, s22, s23 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2, s23 + a2 * b3
        s30, s31, s32, s33 = s30 + a3 * b0, s31 + a3 * b1, s32 + a3 * b2, s33 + a3 * b3
    sums = ((s00, s01, s02, s03), (s10, s11, s12, s13), (s20, s21, s22, s23), (s30, s31, s32, s33))
    for row in range(4):
        target = out[row, j:]
        for column in range(4):
            target[column] += sums[row][column]


@routine
def add_cross_products(block: Matrix, cross: MatrixOut) -> None:
    """Add block[i] · block[j] to cross[i, j] for j ≤ i. Its sides are multiples of four."""
    height, width = cross.shape
    if width <= _TILED_COLUMNS:
        for i in range(0, height, 4):
            for j in range(0, min(i + 1, width), 4):
                _add_tile(block[i:], block[j:], cross[i:], j)
        return
    n, rest = block.shape[1], height - width
    dsyrk(UPPER, TRANSPOSE, width, n, 1.0, block, n, 1.0, cross, width)
    dgemm(TRANSPOSE, NO, width, rest, n, 1.0, block, n, block[width:], n, 1.0, cross[width:], width)
