"""Nested candidates need no walk: the first k axes of a triangle span its first k columns.

Each driver does as its namesake for any model space does. It returns False, unfinished, at a design
that has a constant column or is ill-conditioned.
"""

import math

from ..arrays import Cube, MatrixOut, Vector, VectorOut
from ..compression.layout import COUNT, FIXED, RANK, Compression
from ..compression.tall import is_well_conditioned
from ..jit.compiler import driver, inline_routine, kernel, routine
from ..jit.lanes import WIDTH, from_lane, load_first, spread, store_first, total, where
from ..jit.memory import empty
from .candidates import Projected
from .model_space import LEVEL, Space, Weights
from .walk import candidate_rss


@inline_routine
def _is_plain(facts: Vector, p: int) -> bool:
    return is_well_conditioned(facts) and bool(facts[RANK] == p)


@inline_routine
def _height(space: Space, m: int) -> int:
    return int(space.term_starts[space.tree[space.nodes[m], LEVEL]])


@kernel
def project_nested(
    space: Space, data: Compression, first: int, vectors: Cube, out: Projected
) -> bool:
    """Fit every candidate to the `vectors` of each design that these replications use."""
    (start, response), p = divmod(first, data.z.shape[1]), vectors.shape[2]
    for e in range(len(vectors)):
        columns, facts = data.columns[start + e], data.facts[start + e]
        if not _is_plain(facts, p):
            return False
        for m in range(space.nodes.size):
            height = _height(space, m)
            out.k[e, m] = size = height + space.intercept * facts[FIXED]
            saturated = size >= facts[COUNT] + space.may_saturate
            out.penalty_df[e, m] = math.nan if saturated else size
            for v in range(vectors.shape[1]):
                squares = spread(0.0)
                for i in range(0, p, WIDTH):
                    rest = where(from_lane(height - i), load_first(vectors[e, v], i, p - i), 0.0)
                    squares += rest * rest
                    if out.residuals is not None:
                        store_first(out.residuals[e, v, m], i, p - i, rest)
                if out.rss is not None:
                    out.rss[e, v, m] = candidate_rss(total(squares), columns, p + response + v)
    return True


@routine
def _accumulate(z: Vector, loadings: Vector, sums: MatrixOut) -> None:
    """Sum, for each height, the squares of z above it, and the estimate and its variance."""
    left, estimate, variance = sums[0], sums[1], sums[2]
    square, value, form = 0.0, 0.0, loadings[0] * loadings[0]
    left[z.size], estimate[0], variance[0] = square, value, form
    for i in range(z.size):
        left[z.size - 1 - i] = square = square + z[z.size - 1 - i] ** 2
        estimate[i + 1] = value = value + loadings[i + 1] * z[i]
        variance[i + 1] = form = form + loadings[i + 1] ** 2


@driver
def estimate_nested(
    space: Space,
    data: Compression,
    first: int,
    support: Weights,
    coordinates: Cube,
    estimates: MatrixOut,
    se: MatrixOut,
    df: VectorOut,
) -> bool:
    """Estimate contrasts, given by their `coordinates` on the basis, under classical errors."""
    _, responses, p = data.z.shape
    sums = empty(3, p + 1)
    for r in range(support.starts.size - 1):
        d, k = divmod(first + r, responses)
        if not _is_plain(data.facts[d], p):
            return False
        for c in range(len(estimates)):
            _accumulate(data.z[d, k], coordinates[d - first // responses, c], sums)
            for i in range(support.starts[r], support.starts[r + 1]):
                height = _height(space, support.candidates[i])
                df[i] = data.facts[d, COUNT] - height - space.intercept * data.facts[d, FIXED]
                sigma2 = candidate_rss(sums[0, height], data.columns[d], p + k) / df[i]
                estimates[c, i], se[c, i] = (
                    sums[1, height],
                    math.sqrt(abs(sigma2 * sums[2, height])),
                )
    return True
