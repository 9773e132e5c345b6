"""Compressing tall designs straight to their singular vectors, for fits that need the spectrum.

With hundreds of columns, going by way of the triangle would add a tenth to the time.
"""

import math

from .arrays import AnyCube, CubeOut, Matrix, MatrixOut
from .compiler import driver, routine
from .compression import allocate_scratch
from .lapack import UPPER, dpotrf
from .layout import ACCURACY, EPS, GRAM_LIMIT, NORM, RANK, RSS, TRIANGULAR
from .memory import empty
from .survey import set_widths, survey, unit_products
from .svd import allocate_svd, decompose_square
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
    inverse: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> bool:
    """Compress designs as `layout` describes; return True, unfinished, if one needs more care.

    The singular values are those of the unit columns or, without `scale`, of the centred ones.
    """
    p = X.shape[2]
    block, cross, growth, _, _, _ = allocate_scratch(X.shape[1], p, Y.shape[2])
    svd, widths = allocate_svd(p), empty(p)
    for d in range(first, last):
        root, own, worst = roots[d % len(roots)], columns[d], 0.0
        if not survey(X[d], Y[d], root, intercept, root[:0], own, facts[d], block, cross, growth):
            return True
        if not set_widths(own[NORM, :p], scale, widths):
            return True
        unit_products(cross, own)
        for j in range(p):
            if own[NORM, j] == 0.0:
                return True
            cross[1 + j, 1 + j], worst = 1.0, max(worst, growth[j] * widths[j] ** 2)
            set_product(cross[1 + j, 1 : 2 + j], widths, svd.square[j])
            set_multiple(widths[j], svd.square[j, : 1 + j], svd.square[j])
        if not (_is_promising(svd.square, svd.left) and decompose_square(svd.square, p, p, svd)):
            return True
        worst = max(worst, svd.singular[0] ** 2)  # the rounding error of the Gram matrix, over EPS
        magnification = worst / svd.singular[p - 1] ** 2
        if not magnification < GRAM_LIMIT:
            return True
        facts[d, RANK], facts[d, TRIANGULAR], facts[d, ACCURACY] = p, 0.0, EPS * magnification
        set_multiple(1.0, svd.singular, singular[d])
        for i in range(p):
            set_multiple(1.0 / svd.singular[i], svd.left[i], inverse[d, i])
            set_product(inverse[d, i], widths, inverse[d, i])
        for k in range(z.shape[1]):
            size = 0.0
            for i in range(p):
                z[d, k, i] = dot(inverse[d, i], cross[1 + p + k, 1:])
                size += (z[d, k, i] / svd.singular[i]) ** 2
            if own[NORM, p + k]:
                rss = own[RSS, p + k] = 1.0 - dot(z[d, k], z[d, k])
                if not growth[p + k] + worst * size < GRAM_LIMIT * rss:
                    return True
    return False
