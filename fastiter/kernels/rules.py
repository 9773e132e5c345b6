"""The rules for m that need only the spectrum."""

import math

import numpy as np

from .arrays import Cube, Matrix, MatrixOut, Vector, VectorOut
from .coefficients import searched_grid
from .compiler import driver, routine
from .filters import GRID, set_shares, unfitted_on_grid
from .layout import COUNT, FIXED, RANK
from .memory import empty
from .vectors import fill

GCV, CP = 0, 1
DISCREPANCY, TRACE, MCDONALD_GALARNEAU = 0, 1, 2


@driver
def score_grid(
    first: int,
    last: int,
    rule: int,
    ratios: Matrix,
    steps: Vector,
    ridge: bool,
    z: Cube,
    facts: Matrix,
    rss: Vector,
    sigma2: Vector,
    scores: MatrixOut,
) -> None:
    """Score each point of the grid by generalised cross-validation or Mallows' Cp."""
    unfitted = empty(scores.shape[1], z.shape[2])
    length = 0
    for r in range(first, last):
        d, k = divmod(r, z.shape[1])
        step, rank, count = steps[d % steps.size], int(facts[d, RANK]), facts[d, COUNT]
        if r == first or k == 0:
            length, to_limit = searched_grid(ratios[d], step, facts[d], ridge)
            unfitted_on_grid(ratios[d], step, ridge, to_limit, unfitted[:length])
        fill(scores[r], math.nan)
        for g in range(length):
            # Counting from the least-squares end keeps T − df accurate near interpolation.
            total, spare = 0.0, 0.0
            for i in range(rank):
                total, spare = total + (unfitted[g, i] * z[d, k, i]) ** 2, spare + unfitted[g, i]
            total, spare = total + rss[r], spare + float(int(count - facts[d, FIXED]) - rank)
            if rule == CP:
                scores[r, g] = total + 2.0 * sigma2[r] * (count - spare)
            else:
                scores[r, g] = count * total / spare**2 if spare > 0.0 else math.inf


@routine
def _excess(
    rule: int,
    m: float,
    ratios: Vector,
    step: float,
    z: Vector,
    slack: float,
    sigma2: float,
    grid: Matrix,
    shares: MatrixOut,
) -> float:
    """Return by how much m fails the rule's inequality; it passes at or below zero.

    `slack` is Tσ² less the RSS of least squares, and `grid` holds q at the grid's points.
    """
    excess = -slack if rule == DISCREPANCY else 0.0
    fitted, here = shares[0], shares[1]
    set_shares(ratios, step, m, False, fitted, here)
    for i in range(ratios.size):
        if rule == DISCREPANCY:
            excess += (here[i] * z[i]) ** 2
        elif rule == MCDONALD_GALARNEAU:
            excess += (here[i] * (1.0 + fitted[i]) * z[i] ** 2 - sigma2) / ratios[i]
    if rule != TRACE:
        return excess
    excess = -math.inf
    for g in range(grid.shape[0]):
        if GRID[g] > m:
            drift = 0.0
            for i in range(ratios.size):
                drift += (here[i] - grid[g, i]) ** 2 * (z[i] ** 2 - 4.0 * sigma2) / ratios[i]
            excess = max(excess, drift)
    return excess


@driver
def pass_threshold(
    first: int,
    last: int,
    rule: int,
    ratios: Matrix,
    steps: Vector,
    z: Cube,
    facts: Matrix,
    rss: Vector,
    sigma2: Vector,
    scores: MatrixOut,
    chosen: VectorOut,
) -> None:
    """Find the smallest whole m that passes, or else the grid's end. `scores` gets the excess."""
    unfitted, here = empty(scores.shape[1], z.shape[2]), empty(2, z.shape[2])
    for r in range(first, last):
        d, k = divmod(r, z.shape[1])
        step, live = steps[d % steps.size], ratios[d, : int(facts[d, RANK])]
        length, _ = searched_grid(ratios[d], step, facts[d], False)
        grid, slack = unfitted[:length], facts[d, COUNT] * sigma2[r] - rss[r]
        if rule == TRACE:
            unfitted_on_grid(live, step, False, False, grid)
        fill(scores[r], math.nan)
        passing = length
        for g in range(length - 1, -1, -1):
            scores[r, g] = _excess(rule, GRID[g], live, step, z[d, k], slack, sigma2[r], grid, here)
            passing = g if scores[r, g] <= 0.0 else passing
        if rule == MCDONALD_GALARNEAU:
            target = 0.0
            for i in range(live.size):
                target += (z[d, k, i] ** 2 - sigma2[r]) / live[i]
            passing = passing if target > 0.0 else length
        high = GRID[min(passing, length - 1)]
        low = GRID[passing - 1] if 0 < passing < length else high
        while high - low > max(1.0, 1e-15 * high):
            middle = np.floor(0.5 * (low + high))
            excess = _excess(rule, middle, live, step, z[d, k], slack, sigma2[r], grid, here)
            low, high = (low, middle) if excess <= 0.0 else (middle, high)
        chosen[r] = math.nan if math.isnan(sigma2[r]) else high
