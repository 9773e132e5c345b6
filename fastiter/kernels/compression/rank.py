"""Settling the rank of the unit columns by their singular values."""

import math

from ..arrays import Matrix, MatrixOut, VectorOut
from ..constants import EPS, NOT_CONVERGED, OK
from ..jit.compiler import allocating_routine, driver, routine
from ..jit.memory import empty
from ..linalg.products import multiply, multiply_rows
from ..linalg.svd import Svd, allocate_svd, decompose_matrix, drop_directions, gram_accuracy
from ..linalg.vectors import add_multiple, copy, dot, set_multiple
from .blocks import LONGEST_BLOCK
from .layout import ACCURACY, COUNT, FIXED, NORM, RANK, RSS, TRIANGULAR, UNKNOWN, CompressionOut
from .rounding import is_noise, settle_rank, settle_rss


@routine
def find_rank(kept: int, inverse: MatrixOut, columns: Matrix, facts: VectorOut, svd: Svd) -> None:
    """Of the right vectors from `kept` on, keep those that stand above their rounding error.

    Each is divided by its singular value, which makes it a row of the inverse.
    """
    # In like values, rounding errors add up: along the rows, and down each block of the columns.
    growth = 16.0 + inverse.shape[1] / 2 + min(facts[COUNT], LONGEST_BLOCK) / 4
    singular, rank, floor = svd.singular, kept, growth * EPS * svd.singular[0]
    for i in range(kept, singular.size):
        signal = singular[i] > floor and not is_noise(singular[i], inverse[i], columns)
        if signal and rank + facts[FIXED] < facts[COUNT]:
            set_multiple(1.0 / singular[i], inverse[i], inverse[rank])
            copy(svd.left[i], svd.left[rank])
            singular[rank], rank = singular[i], rank + 1
    drop_directions(rank, inverse, svd)
    for j in range(inverse.shape[1]):
        if columns[NORM, j] == 0.0:
            for i in range(rank):
                inverse[i, j] = 0.0
    facts[RANK], facts[ACCURACY] = rank, EPS * singular[0] / singular[rank - 1] if rank else EPS
    if kept:
        facts[ACCURACY] = max(facts[ACCURACY], gram_accuracy(kept, svd))


@allocating_routine
def project_responses(
    responses: Matrix, z: MatrixOut, columns: MatrixOut, facts: VectorOut, svd: Svd
) -> None:
    """Split each response into its coordinates on the left vectors and what is left over."""
    p, rank, rests = columns.shape[1] - len(z), int(facts[RANK]), empty(len(z), z.shape[1])
    facts[TRIANGULAR] = 0.0
    settle_rank(rank, columns, facts)
    multiply_rows(responses, svd.left, z)
    multiply(z, svd.left, rests)
    for k in range(len(z)):
        rest, size = rests[k], 0.0
        add_multiple(-1.0, responses[k], rest)
        for i in range(rank):
            size += (z[k, i] / svd.singular[i]) ** 2
        settle_rss(columns[RSS, p + k] + dot(rest, rest), math.sqrt(size), facts, columns, p + k)


@driver
def reveal_ranks(first: int, last: int, out: CompressionOut) -> int:
    """Move the triangular compressions whose rank is unknown to their singular vectors."""
    factor, inverse, z, columns, facts = out
    p = factor.shape[2]
    svd, responses = allocate_svd(p), empty(z.shape[1], p)
    for d in range(first, last):
        if facts[d, RANK] == UNKNOWN:
            if not decompose_matrix(factor[d], False, svd.singular, svd.left, inverse[d]):
                return NOT_CONVERGED
            find_rank(0, inverse[d], columns[d], facts[d], svd)
            for k in range(z.shape[1]):
                copy(z[d, k], responses[k])
            project_responses(responses, z[d], columns[d], facts[d], svd)
            for i in range(p):
                set_multiple(svd.singular[i] ** 2, inverse[d, i], factor[d, i])
    return OK
