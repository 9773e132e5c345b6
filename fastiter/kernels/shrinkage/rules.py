"""The rules for m that need only the spectrum."""

import math

import numpy as np

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..compression.layout import COUNT, FIXED, RANK, RSS, Coordinates, designs_in, replications_of
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.vectors import add_multiple, combine_rows, fill, set_product, transpose
from .filters import GRID, Filters, searched_grid, set_shares, unfitted_on_grid

GCV, CP = 0, 1
DISCREPANCY, TRACE, MCDONALD_GALARNEAU = 0, 1, 2


@driver
def score_grid(
    first: int,
    last: int,
    rule: int,
    filters: Filters,
    data: Coordinates,
    sigma2: Vector,
    scores: MatrixOut,
) -> None:
    """Score each point of the grid by T · RSS / (T − df)², or by Mallows' RSS + 2σ² df."""
    (_, responses, h), points, p = data.z.shape, scores.shape[1], data.loadings.shape[2]
    unfitted, squared = empty(points, h), empty(h, points)
    amounts, spares, totals = empty(h), empty(points), empty(points)
    for d in designs_in(first, last, responses):
        rank, count = int(data.facts[d, RANK]), data.facts[d, COUNT]
        length, end = searched_grid(filters, d, data.facts[d])
        unfitted_on_grid(filters, d, end, unfitted[:length])
        transpose(unfitted[:length], squared)
        # Counting from the least-squares end keeps T − df accurate near interpolation.
        fill(spares, count - data.facts[d, FIXED] - rank)
        for i in range(rank):
            fill(squared[i, length:], 0.0)
            add_multiple(1.0, squared[i], spares)
            set_product(squared[i], squared[i], squared[i])
        for r in replications_of(d, first, last, responses):
            k = r - d * responses
            set_product(data.z[d, k], data.z[d, k], amounts)
            combine_rows(amounts[:rank], squared, totals)
            fill(scores[r, length:], math.nan)
            for g in range(length):
                rss, spare = totals[g] + data.columns[d, RSS, p + k], spares[g]
                if rule == CP:
                    scores[r, g] = rss + 2.0 * sigma2[r] * (count - spare)
                else:
                    scores[r, g] = count * rss / (spare * spare) if spare > 0.0 else math.inf


@routine
def _excess(
    rule: int, m: float, here: Vector, signal: Vector, allowance: float, grid: Matrix
) -> float:
    """Return by how much m fails the rule's inequality; it passes at or below zero.

    `here` holds q at m, and `grid` at the grid's points. `_set_signal` gives the other two.
    """
    if rule != TRACE:
        missed = 0.0
        for i in range(signal.size):
            missed += here[i] * (here[i] if rule == DISCREPANCY else 2.0 - here[i]) * signal[i]
        return missed - allowance
    excess, g = -math.inf, len(grid) - 1
    while g >= 0 and GRID[g] > m:
        change = 0.0
        for i in range(signal.size):
            change += (here[i] - grid[g, i]) ** 2 * signal[i]
        excess, g = max(excess, change), g - 1
    return excess


@routine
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
    filters: Filters,
    data: Coordinates,
    sigma2: Vector,
    scores: MatrixOut,
    chosen: VectorOut,
) -> None:
    """Find the smallest whole m that passes, or else the grid's end. `scores` gets the excess.

    The discrepancy rule asks for RSS ≤ Tσ². The other two are those of Neblik (2008, "Strategien
    zur Bestimmung von n"). Hoerl and Kennard's trace has settled once no later β differs from this
    one by more than twice its noise. McDonald and Galarneau's asks for ‖β‖² ≥ ‖β_OLS‖² − σ² Σ 1/λ;
    the slides print only the last term.
    """
    (_, responses, h), p = data.z.shape, data.loadings.shape[2]
    unfitted, signals, here, spare = empty(scores.shape[1], h), empty(h), empty(h), empty(h)
    for d in designs_in(first, last, responses):
        step, rank = filters.steps[d % filters.steps.size], int(data.facts[d, RANK])
        length, end = searched_grid(filters, d, data.facts[d])
        grid, signal, live = unfitted[:length], signals[:rank], filters.ratios[d, :rank]
        unfitted_on_grid(filters, d, end, grid)
        for r in replications_of(d, first, last, responses):
            k, passing = r - d * responses, length
            slack = data.facts[d, COUNT] * sigma2[r] - data.columns[d, RSS, p + k]
            allowance = _set_signal(rule, live, data.z[d, k], slack, sigma2[r], signal)
            fill(scores[r], math.nan)
            for g in range(length - 1, -1, -1):
                scores[r, g] = _excess(rule, GRID[g], grid[g], signal, allowance, grid)
                passing = g if scores[r, g] <= 0.0 else passing
            if rule == MCDONALD_GALARNEAU:
                target = -allowance
                for i in range(rank):
                    target += signal[i]
                passing = passing if target > 0.0 else length
            high = GRID[min(passing, length - 1)]
            low = GRID[passing - 1] if 0 < passing < length else high
            while high - low > max(1.0, 1e-15 * high):
                middle = np.floor(0.5 * (low + high))
                set_shares(live, step, middle, False, spare, here)
                excess = _excess(rule, middle, here, signal, allowance, grid)
                low, high = (low, middle) if excess <= 0.0 else (middle, high)
            chosen[r] = math.nan if math.isnan(sigma2[r]) else high
