"""Settling the rank of the unit columns by their singular values."""

import math

from .arrays import CubeOut, Matrix, MatrixOut, VectorOut
from .blocks import LONGEST_BLOCK
from .compiler import driver, routine
from .deflation import decompose_rest
from .layout import (
    ACCURACY,
    COUNT,
    EPS,
    FIXED,
    NORM,
    NOT_CONVERGED,
    OK,
    RANK,
    RSS,
    TRIANGULAR,
    UNKNOWN,
)
from .memory import empty
from .products import multiply, multiply_rows
from .survey import is_noise, settle_rank, settle_rss
from .svd import Svd, allocate_svd, drop_directions, gram_accuracy, keep_direction
from .vectors import add_multiple, dot, fill, set_multiple


@routine
def find_rank(kept: int, inverse: MatrixOut, columns: Matrix, facts: VectorOut, svd: Svd) -> None:
    """Keep those directions from `decompose_rest` that stand above their rounding error."""
    # In like values, rounding errors add up: along the rows, and down each block of the columns.
    growth = 16.0 + inverse.shape[1] / 2 + min(facts[COUNT], LONGEST_BLOCK) / 4
    rank, floor = kept, growth * EPS * svd.singular[0]
    for i in range(kept, svd.singular.size):
        signal = svd.singular[i] > floor and not is_noise(svd.singular[i], inverse[i], columns)
        if signal and rank + facts[FIXED] < facts[COUNT]:
            keep_direction(i, rank, inverse, svd)
            rank += 1
    drop_directions(rank, inverse, svd)
    for j in range(inverse.shape[1]):
        if columns[NORM, j] == 0.0:
            for i in range(rank):
                inverse[i, j] = 0.0
    facts[RANK] = rank
    facts[ACCURACY] = EPS * svd.singular[0] / svd.singular[rank - 1] if rank else EPS
    if kept:
        facts[ACCURACY] = max(facts[ACCURACY], gram_accuracy(kept, svd))


@routine
def project_responses(
    responses: MatrixOut, z: MatrixOut, columns: MatrixOut, facts: VectorOut, svd: Svd
) -> None:
    """Split each response into its coordinates and what is left over, overwriting it."""
    h, p, rank = z.shape[1], columns.shape[1] - z.shape[0], int(facts[RANK])
    facts[TRIANGULAR] = 0.0
    settle_rank(rank, columns, facts)
    multiply_rows(responses, svd.left, z)
    if rank + facts[FIXED] >= facts[COUNT]:  # nothing is left over
        fill(columns[RSS, p:], 0.0)
        return
    fitted = empty(len(z), h)
    multiply(z, svd.left, fitted)
    for k in range(len(z)):
        rest, size = responses[k], 0.0
        add_multiple(-1.0, fitted[k], rest)
        for i in range(rank):
            size += (z[k, i] / svd.singular[i]) ** 2
        settle_rss(columns[RSS, p + k] + dot(rest, rest), math.sqrt(size), facts, columns, p + k)


@driver
def reveal_ranks(
    first: int,
    last: int,
    factor: CubeOut,
    inverse: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> int:
    """Move the triangular compressions whose rank is unknown to their singular vectors."""
    p = factor.shape[2]
    svd, responses = allocate_svd(p), empty(z.shape[1], p)
    for d in range(first, last):
        if facts[d, RANK] == UNKNOWN:
            if not decompose_rest(factor[d], 0, False, inverse[d], svd):
                return NOT_CONVERGED
            find_rank(0, inverse[d], columns[d], facts[d], svd)
            for k in range(z.shape[1]):
                set_multiple(1.0, z[d, k], responses[k])
            project_responses(responses, z[d], columns[d], facts[d], svd)
            for i in range(p):
                set_multiple(svd.singular[i] ** 2, inverse[d, i], factor[d, i])
    return OK
