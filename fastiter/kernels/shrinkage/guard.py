"""The guard on the rule "auto": how large an m the restricted likelihood finds plausible.

A tiny chance gain in a score can buy an enormous variance, along a direction that the data hardly
span. With r = 1 / (1 + rate · m) for each eigenvalue, −2 log L of the restricted likelihood is
D(m) = (T − 1) log(RSS + Σ r z²) − Σ log r, up to a constant. The search stops at the largest m with
D(m) ≤ min D + 8. Each coordinate that is never shrunk counts as the mean does.
"""

import math
from typing import NamedTuple

from ..arrays import MatrixOut, Vector, VectorOut
from ..compression.layout import COUNT, FIXED, RSS, Coordinates
from ..jit.compiler import allocating_routine, routine
from ..jit.elementary import log
from ..jit.lanes import WIDTH, load, load_first, spread, store, where
from ..jit.memory import empty
from ..linalg.vectors import aligned_empty, padded
from .filters import GRID

_SLACK = 8.0


class Guard(NamedTuple):
    """What a design's responses share, with a lane for each point of the grid."""

    shares: MatrixOut  # r
    determinants: VectorOut  # −Σ log r
    deviances: VectorOut


@allocating_routine
def allocate_guard(h: int, points: int) -> Guard:
    """Allocate for h eigenvalues."""
    return Guard(aligned_empty(h, points), empty(padded(points)), empty(padded(points)))


@routine
def tabulate_guard(ratios: Vector, step: float, length: int, guard: Guard) -> int:
    """Fill in a design's tables on a grid of this length; return how many go unshrunk."""
    unshrunk = 0
    while unshrunk < ratios.size and ratios[unshrunk] == math.inf:
        unshrunk += 1
    for g in range(0, length, WIDTH):
        m, sums = load_first(GRID, g, length - g), spread(0.0)
        for i in range(ratios.size):
            growth = 1.0 + step * ratios[i] * m
            store(guard.shares[i], g, 1.0 / growth)
            sums += log(growth) if i >= unshrunk else spread(0.0)
        store(guard.determinants, g, sums)
    return unshrunk


@routine
def plausible_length(data: Coordinates, r: int, length: int, unshrunk: int, guard: Guard) -> int:
    """Return how many points of the grid replication r may choose from."""
    d, k = divmod(r, data.z.shape[1])
    z, deviances = data.z[d, k], guard.deviances
    count = data.facts[d, COUNT] - data.facts[d, FIXED] - unshrunk
    for g in range(0, length, WIDTH):
        squares = spread(data.columns[d, RSS, data.loadings.shape[2] + k])
        for i in range(z.size):
            squares += z[i] * z[i] * load(guard.shares[i], g)
        fit = count * log(where(squares > 1e-300, squares, 1e-300))
        store(deviances, g, fit + load(guard.determinants, g))
    least, allowed = math.inf, length
    for g in range(length):
        least = min(least, deviances[g])
        allowed = g + 1 if deviances[g] <= least + _SLACK else allowed
    return allowed
