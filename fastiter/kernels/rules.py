"""The rules for m that need only the spectrum."""

import math

import numpy as np

from .arrays import Cube, Matrix, MatrixOut, Vector, VectorOut
from .coefficients import searched_grid
from .compiler import driver, inline_routine
from .filters import GRID, decay_of, shares_of, unfitted_on_grid
from .lanes import WIDTH, from_lane, load, load_first, spread, store, store_first, total, where
from .layout import COUNT, FIXED, RANK
from .memory import empty
from .replications import designs_in, replications_of
from .vectors import add_multiple, aligned_empty, clear, combine_rows, fill, set_product, transpose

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
    responses, h, points = z.shape[1], z.shape[2], scores.shape[1]
    unfitted, squared, work = empty(points, h), aligned_empty(h, points), aligned_empty(2, points)
    amounts, spares, totals = empty(h), work[0], work[1]
    clear(squared)
    for d in designs_in(first, last, responses):
        step, rank, count = steps[d % steps.size], int(facts[d, RANK]), facts[d, COUNT]
        length, to_limit = searched_grid(ratios[d], step, facts[d], ridge)
        unfitted_on_grid(ratios[d], step, ridge, to_limit, unfitted[:length])
        transpose(unfitted[:length], squared)
        # Counting from the least-squares end keeps T − df accurate near interpolation.
        fill(spares, count - facts[d, FIXED] - rank)
        for i in range(rank):
            add_multiple(1.0, squared[i, :length], spares)
            set_product(squared[i, :length], squared[i], squared[i])
        for r in replications_of(d, first, last, responses):
            set_product(z[d, r - d * responses], z[d, r - d * responses], amounts)
            combine_rows(amounts[:rank], squared, totals)
            for g in range(0, points, WIDTH):
                fit, spare = load(totals, g) + rss[r], load(spares, g)
                if rule == CP:
                    score = fit + 2.0 * sigma2[r] * (count - spare)
                else:
                    score = where(spare > 0.0, count * fit / (spare * spare), math.inf)
                store_first(scores[r], g, points - g, where(from_lane(length - g), math.nan, score))


@inline_routine
def _excess(
    rule: int, m: float, here: Vector, signal: Vector, allowance: float, grid: Matrix
) -> float:
    """Return by how much m fails the rule's inequality; it passes at or below zero.

    `here` holds q at m, and `grid` at the grid's points. `_set_signal` gives the other two.
    """
    h = signal.size
    if rule != TRACE:
        sums = spread(0.0)
        for i in range(0, h, WIDTH):
            q = load_first(here, i, h - i)
            sums += q * (q if rule == DISCREPANCY else 2.0 - q) * load_first(signal, i, h - i)
        return float(total(sums) - allowance)
    excess, g = -math.inf, len(grid) - 1
    while g >= 0 and GRID[g] > m:
        sums = spread(0.0)
        for i in range(0, h, WIDTH):
            change = load_first(here, i, h - i) - load_first(grid[g], i, h - i)
            sums += change * change * load_first(signal, i, h - i)
        excess, g = max(excess, total(sums)), g - 1
    return excess


@inline_routine
def _set_signal(
    rule: int, ratios: Vector, z: Vector, slack: float, sigma2: float, signal: VectorOut
) -> float:
    """Set each coordinate's weight in the rule's inequality, and return its right-hand side.

    `slack` is Tσ² less the RSS of least squares.
    """
    noise = 0.0
    for i in range(signal.size):
        signal[i] = z[i] ** 2 - (4.0 * sigma2 if rule == TRACE else 0.0)
        if rule != DISCREPANCY:
            signal[i], noise = signal[i] / ratios[i], noise + sigma2 / ratios[i]
    return slack if rule == DISCREPANCY else noise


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
    responses = z.shape[1]
    unfitted, work = empty(scores.shape[1], z.shape[2]), aligned_empty(3, z.shape[2])
    for d in designs_in(first, last, responses):
        step, live = steps[d % steps.size], ratios[d, : int(facts[d, RANK])]
        length, _ = searched_grid(ratios[d], step, facts[d], False)
        grid, signal, here, decays = unfitted[:length], work[0, : live.size], work[1], work[2]
        unfitted_on_grid(live, step, False, False, grid)
        for i in range(0, live.size, WIDTH):
            store(decays, i, decay_of(step * load_first(live, i, live.size - i)))
        for r in replications_of(d, first, last, responses):
            slack, passing = facts[d, COUNT] * sigma2[r] - rss[r], length
            allowance = _set_signal(rule, live, z[d, r - d * responses], slack, sigma2[r], signal)
            fill(scores[r], math.nan)
            for g in range(length - 1, -1, -1):
                scores[r, g] = _excess(rule, GRID[g], grid[g], signal, allowance, grid)
                passing = g if scores[r, g] <= 0.0 else passing
            if rule == MCDONALD_GALARNEAU:
                target = -allowance
                for i in range(live.size):
                    target += signal[i]
                passing = passing if target > 0.0 else length
            high = GRID[min(passing, length - 1)]
            low = GRID[passing - 1] if 0 < passing < length else high
            while high - low > max(1.0, 1e-15 * high):
                middle = np.floor(0.5 * (low + high))
                for i in range(0, live.size, WIDTH):
                    rates = step * load_first(live, i, live.size - i)
                    store(here, i, shares_of(rates, load(decays, i), middle, False)[1])
                excess = _excess(rule, middle, here, signal, allowance, grid)
                low, high = (low, middle) if excess <= 0.0 else (middle, high)
            chosen[r] = math.nan if math.isnan(sigma2[r]) else high
