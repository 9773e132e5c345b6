"""The eigenvalues and eigenvectors of the working columns, from a compression."""

import math

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, inline_routine, routine
from .deflation import decompose_rest, is_graded, worth_keeping
from .layout import GRAM_LIMIT, NORM, RANK, TRIANGULAR, WEIGHT
from .memory import empty
from .products import gram_of_columns, gram_of_rows, multiply, multiply_rows
from .svd import allocate_svd, decompose_square, drop_directions
from .vectors import dot, set_multiple, set_product, transpose


@routine
def working_factor(
    factor: Matrix,
    columns: Matrix,
    facts: Vector,
    scale: bool,
    widths: VectorOut,
    working: MatrixOut,
) -> float:
    """Compute the factor and lengths of the working columns, over the greatest; return that."""
    widest = 0.0
    for j in range(widths.size):
        widths[j] = math.sqrt(facts[WEIGHT]) if scale and columns[NORM, j] else columns[NORM, j]
        widest = max(widest, widths[j])
    set_multiple(1.0 / widest if widest else 0.0, widths, widths)
    for i in range(len(factor)):
        set_product(factor[i], widths, working[i])
    return widest


@inline_routine
def _count_sound_pivots(working: Matrix) -> int:
    """Guess from a triangle how many of its Gram matrix's eigenvalues will keep ten digits."""
    count, floor = 0, dot(working[0], working[0]) / GRAM_LIMIT  # λ₁ is at least that square
    for j in range(len(working)):
        count += working[j, j] ** 2 >= floor
    return count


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
    svd, working, flipped, right = allocate_svd(h), empty(h, p), empty(h, p), empty(h, p)
    smallest, moments = 1.0, empty(z.shape[1], h)
    for d in range(first, last):
        rank = int(facts[d, RANK])
        widest = working_factor(factor[d], columns[d], facts[d], scale, widths[d], working)
        graded, triangular = is_graded(widths[d]), facts[d, TRIANGULAR] > 0.0
        kept, wanted, by_columns = 0, rank if graded else worth_keeping(rank), False
        if rank and (not triangular or _count_sound_pivots(working) >= wanted):
            # The rows' products give the left vectors. The columns' give the right ones at once,
            # by decomposing the transpose: `svd.left` and `right` then change places.
            by_columns = h == p and not basis.size and z.shape[1] <= h
            if by_columns:
                gram_of_columns(working, triangular, svd.square)
            else:
                gram_of_rows(working, svd.square)
            kept = decompose_square(svd.square, rank, wanted, svd)
            by_columns &= kept > 0
        if kept < rank:
            if by_columns:
                transpose(working, flipped)
            if not decompose_rest(flipped if by_columns else working, kept, graded, right, svd):
                return math.inf
        if not by_columns:
            multiply(svd.square[:kept], working, directions[d])
        for i in range(0 if by_columns else kept, rank):
            svd.singular[i] = max(svd.singular[i], 1e-140)
            vector = svd.left[i] if by_columns else right[i]
            set_multiple(1.0 / svd.singular[i], vector, directions[d, i])
        drop_directions(rank, directions[d], svd)
        if by_columns:
            multiply(z[d], working, moments)
            multiply_rows(moments, directions[d], new_z[d])
            for i in range(kept, rank):  # the moments have lost these digits
                for k in range(z.shape[1]):
                    new_z[d, k, i] = dot(z[d, k], right[i])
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
