"""A tabu search for subsets of low z′(I − P)r + price · rank, which would lower Mallows' criterion.

Each step goes to the best subset, not yet seen, that differs in one term or in two columns. A
subset is known by its key: the exclusive or of a random number for each of its terms.
"""

import math
from typing import NamedTuple

from ..arrays import BoolMatrix, BoolMatrixOut, Indices, IndicesOut, MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, driver, inline_routine, routine
from ..jit.lanes import WIDTH, anywhere, load, store, where
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import aligned_empty, fill
from .moves import drop_rounded, move, rebuild, rounded_term, trial, with_links
from .sweep import HELD, RANK, SKIPPED, Regression, Sweep, Terms, allocate_sweep, leave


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
    tenure: int  # for so many steps after it moves, a term stays


class _Memory(NamedTuple):
    codes: Indices  # each term's random number, and then the smallest model's key
    seen: IndicesOut  # a hash table of keys, with 0 for none
    free_at: IndicesOut  # the step from which each term may move again
    wanted: IndicesOut
    columns: MatrixOut  # for each column: the price of moving it or ∞, ±1, and the diagonal
    values: VectorOut  # one set of lanes


@allocating_routine
def _allocate_memory(codes: Indices, p: int, keys: int) -> _Memory:
    size, n = 64, codes.size - 1
    while size < 2 * keys:
        size *= 2
    seen, columns = empty_indices(size), aligned_empty(3, p + 2)
    for slot in range(size):
        seen[slot] = 0
    for row in range(3):
        fill(columns[row], math.inf)
    return _Memory(codes, seen, empty_indices(n), empty_indices(n), columns, empty(WIDTH))


@inline_routine
def _slot(seen: Indices, key: int) -> int:
    """Return the place where a key stands, or would."""
    slot = key & (seen.size - 1)
    while seen[slot] and seen[slot] != key:
        slot = (slot + 1) & (seen.size - 1)
    return int(slot)


@inline_routine
def _key_after(sweep: Sweep, count: int, key: int, codes: Indices) -> int:
    for i in range(count):
        key ^= codes[sweep.moved[i]]
    return key


@routine
def _value(terms: Terms, problem: Regression, sweep: Sweep, count: int, price: float) -> float:
    _, product, rank = trial(terms, problem, sweep, count, True)
    return product + price * rank


@routine
def _best_term(
    terms: Terms,
    problem: Regression,
    sweep: Sweep,
    memory: _Memory,
    price: float,
    at: tuple[int, int],
) -> tuple[float, int]:
    """Return the value of the best move of one term, and that term; fill `memory.columns`."""
    (key, step), p, table, best, chosen = at, sweep.swept.size, sweep.table, math.inf, -1
    here = table[p, p + 1] + price * sweep.counts[RANK]
    for term in range(sweep.held.size):
        j, count = terms.starts[term], with_links(terms, sweep, term)
        sign, free = 1.0 - 2.0 * sweep.held[term], memory.free_at[term] <= step
        plain = count == 1 and terms.starts[term + 1] == j + 1
        memory.columns[0, j] = sign * price if plain and free else math.inf
        memory.columns[1, j], memory.columns[2, j] = sign, table[j, j]
        if plain and not sweep.counts[SKIPPED]:
            free &= here + sign * price - table[p, j] * table[p + 1, j] / table[j, j] < best
        if (
            free
            and not memory.seen[_slot(memory.seen, _key_after(sweep, count, key, memory.codes))]
        ):
            value = _value(terms, problem, sweep, count, price)
            best, chosen = (value, term) if value < best else (best, chosen)
    return best, chosen


@routine
def _best_move(
    terms: Terms,
    problem: Regression,
    sweep: Sweep,
    memory: _Memory,
    price: float,
    at: tuple[int, int],
) -> int:
    """Set the best move from the subset and step `at`, and return its count; 0 if there is none."""
    best, first = _best_term(terms, problem, sweep, memory, price, at)
    p, table, columns, second = sweep.swept.size, sweep.table, memory.columns, -1
    width, here = table.shape[1], table[p, p + 1] + price * sweep.counts[RANK]
    for i in range(p):
        if columns[0, i] == math.inf:
            continue
        square, z, r = table[i, i], table[p, i], table[p + 1, i]
        base, room = here + columns[0, i], terms.most - sweep.counts[HELD] - columns[1, i]
        for start in range((i + 1) & -WIDTH, p, WIDTH):
            cross, squares = load(table, i * width + start), load(columns, 2 * width + start)
            zs, rs = load(table, p * width + start), load(table, (p + 1) * width + start)
            change = squares * (z * r) - cross * (z * rs + r * zs) + square * zs * rs
            values = (base + load(columns, start)) - change / (square * squares - cross * cross)
            values = where(load(columns, width + start) > room, math.inf, values)
            if not anywhere(values < best):
                continue
            store(memory.values, 0, values)
            for j in range(max(start, i + 1), min(start + WIDTH, p)):
                if memory.values[j - start] < best:
                    sweep.moved[0], sweep.moved[1] = terms.owners[i], terms.owners[j]
                    if not memory.seen[
                        _slot(memory.seen, _key_after(sweep, 2, at[0], memory.codes))
                    ]:
                        value = _value(terms, problem, sweep, 2, price)
                        if value < best:
                            best, first, second = value, terms.owners[i], terms.owners[j]
    if second >= 0:
        sweep.moved[0], sweep.moved[1] = first, second
        return 2
    return with_links(terms, sweep, first) if first >= 0 else 0


@routine
def _search(
    terms: Terms,
    problem: Regression,
    sweep: Sweep,
    memory: _Memory,
    goal: Goal,
    pool: Pool,
    size: int,
    steps: int,
) -> tuple[int, int]:
    """Search from the current subset, for at most `steps`; return the pool's size and the steps."""
    p, seen, lowest, last_gain = sweep.swept.size, memory.seen, math.inf, 0
    for term in range(sweep.held.size):
        memory.free_at[term] = 0
    for step in range(steps):
        drop_rounded(terms, problem, sweep, memory.wanted)
        key = memory.codes[-1]
        for term in range(sweep.held.size):
            key ^= memory.codes[term] * sweep.held[term]
        value, slot = sweep.table[p, p + 1] + goal.price * sweep.counts[RANK], _slot(seen, key)
        if value < goal.bar and not seen[slot]:
            for term in range(sweep.held.size):
                pool.models[size, term] = sweep.held[term] > 0
            leave(problem, sweep, pool.residuals[size])
            pool.ranks[size], pool.keys[size], size = sweep.counts[RANK], key, size + 1
        seen[slot] = key
        if value < lowest:
            lowest, last_gain = value, step
        if step - last_gain >= goal.patience or size == len(pool.keys):
            return size, step + 1
        count = _best_move(terms, problem, sweep, memory, goal.price, (key, step))
        if not count:
            return size, step + 1
        for i in range(count):
            memory.free_at[sweep.moved[i]] = step + 1 + goal.tenure
        key = _key_after(sweep, count, key, memory.codes)
        whole = move(terms, problem, sweep, count, memory.wanted)
        if not whole or rounded_term(terms, problem, sweep) >= 0:  # barred: never go there again
            seen[_slot(seen, key)], last_gain = key, last_gain + 1
    return size, steps


@driver
def explore(
    terms: Terms,
    problem: Regression,
    codes: Indices,
    starts: BoolMatrix,
    goal: Goal,
    pool: Pool,
    size: int,
) -> tuple[int, int]:
    """Search from each start until the pool is full; return its size and the starts that were used.

    The first two starts need not be allowed: they keep the terms that can enter in their order.
    """
    n, sweep = starts.shape[1], allocate_sweep(terms, problem, goal.r)
    steps = len(starts) * (goal.patience + 4) + 4 * (n + goal.patience)
    memory = _allocate_memory(codes, sweep.swept.size, size + 2 * steps)
    for m in range(size):
        memory.seen[_slot(memory.seen, pool.keys[m])] = pool.keys[m]
    for number in range(len(starts)):
        count = 0
        for term in range(n):
            memory.wanted[term] = starts[number, term]
            if number and starts[number, term] != sweep.held[term]:
                sweep.moved[count], count = term, count + 1
        if number >= 2:
            move(terms, problem, sweep, count, memory.wanted)
        else:
            rebuild(terms, problem, sweep, memory.wanted)
        size, taken = _search(terms, problem, sweep, memory, goal, pool, size, steps)
        steps -= taken
        if size == len(pool.keys) or not steps:
            return size, number + 1
    return size, len(starts)
