"""A Markov chain that visits each subset in proportion to exp(−IC / 2).

A scan offers every term a flip, taken by Gibbs' rule, and a move together with other terms, taken
by Metropolis'. Each move is its own inverse and is offered whatever the subset, so no ratio of
proposals enters.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import BoolMatrixOut, IndexMatrix, IndicesOut, Vector
from ..jit.compiler import driver, inline_routine, routine
from .moves import drop_rounded, move, rebuild, rounded_term, trial
from .sweep import NEEDS, RANK, Regression, Sweep, Terms, allocate_sweep


class Target(NamedTuple):
    """IC = rows · log(RSS) + prices[rank]."""

    rows: float
    prices: Vector
    least_rss: float  # below this, an RSS is rounding error
    partners: IndexMatrix  # for each term, some that can stand in for it or that work with it


@inline_routine
def _criterion(problem: Regression, target: Target, squares: float, rank: int) -> float:
    rss = max(problem.rss + squares, target.least_rss)
    return float(target.rows * math.log(rss) + target.prices[rank])


@inline_routine
def _joint_move(terms: Terms, target: Target, sweep: Sweep, term: int, draw: float) -> int:
    """Set a move of the term with a partner, with any other, or with all that it needs."""
    n, near, count = sweep.held.size, target.partners.shape[1], 1
    sweep.moved[0] = term
    if draw < 0.4:
        sweep.moved[1] = target.partners[term, int(draw * 2.5 * near)]
        return 2
    if draw < 0.6:
        for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
            if terms.links[link, 1] == NEEDS:
                sweep.moved[count], count = terms.links[link, 0], count + 1
        return count if count > 1 else 0
    sweep.moved[1] = other = min(int((draw - 0.6) * 2.5 * n), n - 1)
    return 2 if sweep.held[other] != sweep.held[term] else 0


@routine
def _take(terms: Terms, problem: Regression, sweep: Sweep, count: int, before: IndicesOut) -> None:
    """Make a move, and go back if the subset proves to be barred."""
    for term in range(before.size):
        before[term] = sweep.held[term]
    if not move(terms, problem, sweep, count) or rounded_term(terms, problem, sweep) >= 0:
        rebuild(terms, problem, sweep, before)


@driver
def run_chain(
    terms: Terms,
    problem: Regression,
    target: Target,
    rng: np.random.Generator,
    state: IndicesOut,
    scans: int,
    draws: BoolMatrixOut,
) -> None:
    """Go on from a `state`, or what is allowed of it, taking so many scans for each draw."""
    sweep, n = allocate_sweep(terms, problem, problem.z), state.size
    p = sweep.swept.size
    rebuild(terms, problem, sweep, state)
    drop_rounded(terms, problem, sweep)
    value = _criterion(problem, target, sweep.table[p, p], sweep.counts[RANK])
    for scan in range(len(draws) * scans):
        for offer in range(2 * n if n > 1 else n):
            sweep.moved[0], joint = offer // 2, offer % 2
            count = _joint_move(terms, target, sweep, offer // 2, rng.random()) if joint else 1
            if not count:
                continue
            squares, _, rank = trial(terms, problem, sweep, count, False)
            rise = _criterion(problem, target, squares, rank) - value
            if rise < 60.0 and rng.random() * (math.exp(0.5 * rise) + 1 - joint) < 1.0:
                _take(terms, problem, sweep, count, state)
                value = _criterion(problem, target, sweep.table[p, p], sweep.counts[RANK])
        for term in range(n):
            draws[scan // scans, term] = sweep.held[term] > 0
    for term in range(n):
        state[term] = sweep.held[term]
