"""Compressing tall designs straight to their singular vectors, for fits that need the spectrum.

With hundreds of columns, going by way of the triangle would add a tenth to the time.
"""

import math

from .arrays import AnyCube, CubeOut, Matrix, MatrixOut, VectorOut
from .cholesky import project_products
from .compiler import driver, routine
from .compression import Scratch, allocate_scratch, factor_products
from .lapack import UPPER, dpotrf
from .layout import ACCURACY, EPS, GRAM_LIMIT, NORM, NOT_FINITE, OK, RANK, RSS, TRIANGULAR
from .survey import set_widths, survey, unit_products
from .svd import Svd, allocate_svd, decompose_square
from .vectors import dot, set_multiple, set_product


@routine
def _is_promising(gram: Matrix, work: MatrixOut) -> bool:
    """Test half of the columns for an eigenvalue too small to use, which costs almost nothing."""
    last, p = gram[len(gram) - 1], len(gram) // 2
    floor = math.sqrt(dot(last, last)) / GRAM_LIMIT  # no row is longer than λ₁
    for j in range(p):
        set_multiple(1.0, gram[j, :j], work[j])
        work[j, j] = gram[j, j] - floor
    return bool(dpotrf(UPPER, p, work, len(work)) == 0)


@routine
def _decompose_products(
    scale: bool,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
    scratch: Scratch,
    svd: Svd,
) -> bool:
    """Compress from the unit products in scratch.cross; return whether that keeps ten digits."""
    cross, growth, widths, p = scratch.cross, scratch.squares, scratch.beta, len(inverse)
    if not set_widths(columns[NORM, :p], scale, widths):
        return False
    worst = 0.0
    for j in range(p):
        if columns[NORM, j] == 0.0:
            return False
        cross[1 + j, 1 + j], worst = 1.0, max(worst, growth[j] * widths[j] ** 2)
        set_product(cross[1 + j, 1 : 2 + j], widths, svd.square[j])
        set_multiple(widths[j], svd.square[j, : 1 + j], svd.square[j])
    if not (_is_promising(svd.square, svd.left) and decompose_square(svd.square, p, p, svd)):
        return False
    worst = max(worst, svd.singular[0] ** 2)  # the rounding error of the Gram matrix, over EPS
    magnification = worst / svd.singular[p - 1] ** 2
    sound = magnification < GRAM_LIMIT
    facts[RANK], facts[TRIANGULAR], facts[ACCURACY] = p, 0.0, EPS * magnification
    for i in range(p):
        set_multiple(1.0 / svd.singular[i], svd.left[i], inverse[i])
        set_product(inverse[i], widths, inverse[i])
    project_products(cross, inverse, z)
    for k in range(len(z)):
        size = 0.0
        for i in range(p):
            size += (z[k, i] / svd.singular[i]) ** 2
        if columns[NORM, p + k]:
            rss = columns[RSS, p + k] = 1.0 - dot(z[k], z[k])
            sound &= growth[p + k] + worst * size < GRAM_LIMIT * rss
    return bool(sound)


@driver
def compress_principal(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    intercept: bool,
    scale: bool,
    singular: MatrixOut,
    factor: CubeOut,
    inverse: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> int:
    """Do as `compress_designs` does, but give singular values in place of a factor where safe.

    They are those of the unit columns or, without `scale`, of the centred ones.
    """
    scratch, svd = allocate_scratch(X.shape[1], X.shape[2], Y.shape[2]), allocate_svd(X.shape[2])
    block, cross, growth, worst = scratch.block, scratch.cross, scratch.squares, OK
    for d in range(first, last):
        root, own = roots[d % len(roots)], columns[d]
        if not survey(X[d], Y[d], root, intercept, root[:0], own, facts[d], block, cross, growth):
            return NOT_FINITE
        unit_products(cross, own)
        if _decompose_products(scale, inverse[d], z[d], own, facts[d], scratch, svd):
            set_multiple(1.0, svd.singular, singular[d])
        else:
            status = factor_products(factor[d], inverse[d], z[d], own, facts[d], scratch)
            worst = max(worst, status)
    return worst
