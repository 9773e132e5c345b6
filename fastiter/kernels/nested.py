"""Nested candidates, which need no walk: the first k axes of a triangle span its first k columns.

`heights` holds the candidates' numbers of columns. The other arguments are those of
`project_candidates` and `estimate_candidates`. Each kernel returns False, unfinished, at a design
that has a constant column or is ill-conditioned.
"""

import math

from .arrays import Cube, CubeOut, CubesOut, Indices, Matrix, MatrixOut, VectorOut
from .compiler import driver
from .compression import is_well_conditioned
from .lanes import WIDTH, from_lane, load_first, spread, store_first, total, where
from .layout import COUNT, RANK
from .memory import empty
from .vectors import prefetch_later
from .walk import candidate_rss


@driver
def project_nested(
    heights: Indices,
    columns: Cube,
    facts: Matrix,
    intercept: bool,
    first: int,
    vectors: Cube,
    residuals: CubesOut,
    rss: CubeOut,
    k: CubeOut,
) -> bool:
    """Fit every candidate to each of a design's `vectors`."""
    p = vectors.shape[2]
    for d in range(len(facts)):
        if not is_well_conditioned(facts[d]) or facts[d, RANK] < p:
            return False
        for m in range(heights.size):
            k[0, d, m] = size = heights[m] + intercept
            k[1, d, m] = math.nan if size >= facts[d, COUNT] else size
        for v in range(vectors.shape[1]):
            for m in range(heights.size):
                squares = spread(0.0)
                for i in range(0, p, WIDTH):
                    rest = where(
                        from_lane(heights[m] - i), load_first(vectors[d, v], i, p - i), 0.0
                    )
                    squares += rest * rest
                    if residuals.size:
                        store_first(residuals[d, v, m], i, p - i, rest)
                if rss.size:
                    rss[d, v, m] = candidate_rss(total(squares), columns[d], p + first + v)
    return True


@driver
def estimate_nested(
    heights: Indices,
    columns: Cube,
    facts: Matrix,
    z: Cube,
    first: int,
    starts: Indices,
    intercept: bool,
    coordinates: Cube,
    estimates: MatrixOut,
    se: MatrixOut,
    df: VectorOut,
) -> bool:
    """Estimate contrasts, given by their `coordinates` on the basis, under classical errors."""
    responses, p = z.shape[1], z.shape[2]
    sums = empty(3, p + 1)
    left, estimate, variance = sums[0], sums[1], sums[2]
    for r in range(starts.size - 1):
        d, k = divmod(first + r, responses)
        if not is_well_conditioned(facts[d]) or facts[d, RANK] < p:
            return False
        prefetch_later(columns[d])
        square = left[p] = estimate[0] = 0.0
        for i in range(p - 1, -1, -1):
            left[i] = square = square + z[d, k, i] * z[d, k, i]
        for c in range(len(estimates)):
            loadings = coordinates[d - first // responses, c]
            value, form = 0.0, loadings[0] * loadings[0]
            variance[0] = form
            for i in range(1, p + 1):
                estimate[i] = value = value + loadings[i] * z[d, k, i - 1]
                variance[i] = form = form + loadings[i] * loadings[i]
            for m in range(starts[r], starts[r + 1]):
                height = heights[m]
                df[m] = facts[d, COUNT] - height - intercept
                sigma2 = candidate_rss(left[height], columns[d], p + k) / df[m]
                estimates[c, m], se[c, m] = (
                    estimate[height],
                    math.sqrt(abs(sigma2 * variance[height])),
                )
    return True
