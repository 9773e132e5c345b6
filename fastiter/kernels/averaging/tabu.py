"""A tabu search for subsets of low z′(I − P)r + price · rank, which would lower Mallows' criterion.

Each step takes the best move, up or down, and the terms that it moved then rest for a few steps.
"""

import math
from typing import NamedTuple

from ..arrays import BoolMatrixOut, Indices, IndicesOut, MatrixOut, Vector, VectorOut
from ..jit.compiler import driver, routine
from .moves import drop_rounded, move, rebuild, rounded_term
from .neighbours import Memory, allocate_memory, best_move, key_after, slot_of
from .sweep import RANK, Regression, Sweep, Terms, allocate_sweep, empty_subset, leave

_TENURE = 3


class Pool(NamedTuple):
    """The subsets that have been found, with room for more."""

    models: BoolMatrixOut
    residuals: MatrixOut  # what each leaves of z
    ranks: VectorOut
    keys: IndicesOut


class Goal(NamedTuple):
    """What to look for, and how hard."""

    r: Vector
    price: float
    bar: float  # a subset below it joins the pool
    patience: int  # so many steps without a new low end a search


@routine
def _search(
    terms: Terms,
    problem: Regression,
    sweep: Sweep,
    memory: Memory,
    goal: Goal,
    pool: Pool,
    size: int,
    steps: int,
) -> tuple[int, int]:
    """Search from the current subset, for at most `steps`; return the pool's size and the steps."""
    p, seen, resting = sweep.swept.size, memory.seen, memory.resting
    lowest, last_gain = math.inf, 0
    for step in range(steps):
        drop_rounded(terms, problem, sweep)
        key = memory.codes[-1]
        for term in range(resting.size):
            key ^= memory.codes[term] * sweep.held[term]
            resting[term] = max(resting[term] - 1, 0) if step else 0
        value, slot = sweep.table[p + 1, p] + goal.price * sweep.counts[RANK], slot_of(seen, key)
        if value < goal.bar and not seen[slot]:
            for term in range(resting.size):
                pool.models[size, term] = sweep.held[term] > 0
            leave(problem, sweep, pool.residuals[size])
            pool.ranks[size], pool.keys[size], size = sweep.counts[RANK], key, size + 1
        seen[slot] = key
        if value < lowest:
            lowest, last_gain = value, step
        goes_on = step - last_gain < goal.patience and size < len(pool.keys)
        count = best_move(terms, problem, sweep, memory, goal.price, key) if goes_on else 0
        if not count:
            return size, step + 1
        for i in range(count):
            resting[sweep.moved[i]] = _TENURE + 1
        key = key_after(sweep, count, key, memory.codes)
        if not move(terms, problem, sweep, count) or rounded_term(terms, problem, sweep) >= 0:
            seen[slot_of(seen, key)], last_gain = key, last_gain + 1  # barred, so a step lost
    return size, steps


@routine
def _bring_nearest(starts: BoolMatrixOut, held: Indices) -> None:
    """Put first, of the leading starts, the one that takes the fewest sweeps to reach."""
    nearest, least = 0, held.size
    for m in range(min(len(starts), 32)):
        distance = 0
        for term in range(held.size):
            distance += starts[m, term] ^ held[term]
        nearest, least = (m, distance) if distance < least else (nearest, least)
    for term in range(held.size):
        starts[0, term], starts[nearest, term] = starts[nearest, term], starts[0, term]


@driver
def explore(
    terms: Terms,
    problem: Regression,
    codes: Indices,
    starts: BoolMatrixOut,
    goal: Goal,
    pool: Pool,
    size: int,
) -> int:
    """Search from the `starts`, in any order, and then from the smallest and the full model.

    Stops if the pool fills. Returns its size.
    """
    n, sweep = starts.shape[1], allocate_sweep(terms, problem, goal.r)
    steps = (len(starts) + 4) * (2 * goal.patience + 4) + 4 * n
    memory = allocate_memory(codes, sweep.swept.size, size + 2 * steps)
    for m in range(size):
        memory.seen[slot_of(memory.seen, pool.keys[m])] = pool.keys[m]
    empty_subset(sweep)
    for number in range(len(starts) + 2):
        if number < len(starts):
            _bring_nearest(starts[number:], sweep.held)
            count = 0
            for term in range(n):
                if starts[number, term] != sweep.held[term]:
                    sweep.moved[count], count = term, count + 1
            move(terms, problem, sweep, count)
        else:
            for term in range(n):
                sweep.wanted[term] = number - len(starts)
            rebuild(terms, problem, sweep, sweep.wanted)
        size, taken = _search(terms, problem, sweep, memory, goal, pool, size, steps)
        steps -= taken
        if size == len(pool.keys) or not steps:
            break
    return size
