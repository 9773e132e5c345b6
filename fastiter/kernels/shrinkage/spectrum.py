"""The eigenvalues and eigenvectors of the working columns, from a compression."""

import math
from typing import NamedTuple

from ..arrays import CubeOut, MatrixOut, Vector, VectorOut
from ..compression.layout import NORM, RANK, WEIGHT, Compression
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.products import multiply_rows, multiply_upper, square_rows
from ..linalg.svd import Svd, decompose_gram, decompose_matrix, drop_directions
from ..linalg.vectors import rescale, set_product


class SpectrumOut(NamedTuple):
    """Each design in the basis of its working columns' singular vectors."""

    top: VectorOut  # λ₁
    ratios: MatrixOut  # λ / λ₁
    widths: MatrixOut  # the lengths of the working columns over √λ₁
    inverse: CubeOut
    z: CubeOut
    turn: CubeOut  # row i makes the new basis vector i from the old ones


@routine
def working_factor(
    data: Compression, d: int, scale: bool, widths: VectorOut, working: MatrixOut
) -> float:
    """Compute the factor and lengths of the working columns, over the greatest; return that."""
    norms, root_weight, widest = data.columns[d, NORM], math.sqrt(data.facts[d, WEIGHT]), 0.0
    for j in range(widths.size):
        widths[j] = root_weight if scale and norms[j] else norms[j]
        widest = max(widest, widths[j])
    rescale(widths, 1.0 / widest if widest else 0.0)
    for i in range(len(working)):
        set_product(widths, data.factor[d, i], working[i])
    return widest


@routine
def _is_graded(widths: Vector) -> bool:
    """Return whether some column is under a millionth of the longest, whose length is 1."""
    graded = False
    for j in range(widths.size):
        graded |= 0.0 < widths[j] < 1e-6
    return graded


@routine
def _diagonalise(
    data: Compression, d: int, scale: bool, out: SpectrumOut, working: MatrixOut, square: MatrixOut
) -> bool:
    rank, widths, inverse = int(data.facts[d, RANK]), out.widths[d], out.inverse[d]
    widest = working_factor(data, d, scale, widths, working)
    svd = singular, left, _ = Svd(out.ratios[d], out.turn[d], square)
    square_rows(working, square)
    if decompose_gram(square, rank, svd) == rank:
        multiply_upper(square[:rank], working, inverse)
    else:
        if not decompose_matrix(working, _is_graded(widths), singular, left, inverse):
            return False
        for i in range(rank):
            singular[i] = max(singular[i], 1e-140)
            rescale(inverse[i], 1.0 / singular[i])
    drop_directions(rank, inverse, svd)
    multiply_rows(data.z[d], left, out.z[d])
    largest = singular[0] if rank else 1.0
    out.top[d] = (widest * singular[0]) ** 2
    for i in range(rank):
        singular[i] = (singular[i] / largest) ** 2
        for j in range(widths.size):
            inverse[i, j] *= widths[j]
    rescale(widths, 1.0 / largest)
    return True


@driver
def diagonalise(first: int, last: int, data: Compression, scale: bool, out: SpectrumOut) -> float:
    """Decompose each design; return the largest λ₁ / λ_r, or infinity if LAPACK fails."""
    (_, h, p), smallest = data.factor.shape, 1.0
    working, square = empty(h, p), empty(h, h)
    for d in range(first, last):
        if not _diagonalise(data, d, scale, out, working, square):
            return math.inf
        rank = int(data.facts[d, RANK])
        smallest = min(smallest, out.ratios[d, rank - 1]) if rank else smallest
    return 1.0 / smallest
