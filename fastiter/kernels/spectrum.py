"""The eigenvalues and eigenvectors of the working columns, from a compression."""

import math

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, routine
from .layout import ACCURACY, GRAM_LIMIT, NORM, RANK, TRIANGULAR, WEIGHT
from .memory import empty
from .products import gram_of_columns, gram_of_rows, multiply, multiply_rows
from .svd import (
    allocate_svd,
    decompose,
    decompose_square,
    drop_directions,
    keep_direction,
)
from .vectors import dot, set_multiple, set_product, transpose


@routine
def working_factor(
    factor: Matrix,
    columns: Matrix,
    facts: Vector,
    scale: bool,
    widths: VectorOut,
    working: MatrixOut,
) -> tuple[float, float]:
    """Compute the factor and the lengths of the working columns, over the greatest length.

    Returns the greatest length and the least.
    """
    widest, narrowest = 0.0, math.inf
    for j in range(widths.size):
        widths[j] = math.sqrt(facts[WEIGHT]) if scale and columns[NORM, j] else columns[NORM, j]
        widest, narrowest = max(widest, widths[j]), min(narrowest, widths[j] or math.inf)
    set_multiple(1.0 / widest if widest else 0.0, widths, widths)
    for i in range(len(factor)):
        set_product(factor[i], widths, working[i])
    return widest, narrowest


@driver
def diagonalise(
    first: int,
    last: int,
    factor: Cube,
    z: Cube,
    basis: Cube,
    columns: Cube,
    facts: Matrix,
    scale: bool,
    top: VectorOut,
    ratios: MatrixOut,
    widths: MatrixOut,
    directions: CubeOut,
    new_z: CubeOut,
    new_basis: CubeOut,
) -> float:
    """Rotate each design's basis to the singular vectors of its working columns.

    `top` receives λ₁, `ratios` λ / λ₁, and `widths` the lengths of the working columns over √λ₁.
    The other outputs replace `inverse`, `z` and the basis of wide data. Returns the largest
    λ₁ / λ_r, or infinity if LAPACK fails.
    """
    h, p = factor.shape[1], factor.shape[2]
    svd, working, matrix = allocate_svd(h, p), empty(h, p), empty(p, h)
    smallest, moments = 1.0, empty(z.shape[1], h)
    for d in range(first, last):
        rank = int(facts[d, RANK])
        widest, narrowest = working_factor(
            factor[d], columns[d], facts[d], scale, widths[d], working
        )
        hopeful = rank > 0 and (facts[d, ACCURACY] < 1e-10 or not facts[d, TRIANGULAR])
        if hopeful and facts[d, TRIANGULAR]:  # λ₁ is at least this, and λ_r at most any pivot
            floor = dot(working[0], working[0]) / GRAM_LIMIT
            for j in range(p):
                hopeful &= not 0.0 < working[j, j] ** 2 < floor
        # The columns' products give the right vectors at once, and the rows' the left ones.
        by_columns = hopeful and h == p and not basis.size
        if by_columns:
            gram_of_columns(working, facts[d, TRIANGULAR] > 0.0, svd.square)
        elif hopeful:
            gram_of_rows(working, svd.square)
        if hopeful and decompose_square(svd.square, rank, svd):
            if by_columns:
                for i in range(rank):
                    set_multiple(1.0 / svd.singular[i], svd.left[i], directions[d, i])
            else:
                multiply(svd.square, working, directions[d])
        else:
            by_columns = False
            transpose(working, matrix)
            if not decompose(matrix, widest > 1e6 * narrowest, directions[d], svd):
                return math.inf
            for i in range(rank):
                svd.singular[i] = max(svd.singular[i], 1e-140)
                keep_direction(i, i, directions[d], svd)
        drop_directions(rank, directions[d], svd)
        if by_columns:
            multiply(z[d], working, moments)
            multiply_rows(moments, directions[d], new_z[d])
        else:
            multiply_rows(z[d], svd.left, new_z[d])

        top[d] = (widest * svd.singular[0]) ** 2
        for i in range(h):
            ratios[d, i] = (svd.singular[i] / svd.singular[0]) ** 2 if i < rank else 0.0
            smallest = min(smallest, ratios[d, i]) if i < rank else smallest
            set_product(directions[d, i], widths[d], directions[d, i])
        for j in range(p):
            widths[d, j] /= svd.singular[0] if rank else 1.0
        if basis.size:
            multiply(svd.left, basis[d], new_basis[d])
    return 1.0 / smallest
