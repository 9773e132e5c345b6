"""The best move from a subset: the one that most lowers z′(I − P)r + price · rank.

A move changes one term, with those linked to it, or two terms of one column each. It never leads to
a subset that has been seen. A subset is known by its key: the exclusive or of its terms' codes.
"""

import math
from typing import NamedTuple

from ..arrays import Indices, IndicesOut, MatrixOut, VectorOut
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.lanes import WIDTH, anywhere, load, store, where
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import aligned_empty, fill
from .moves import trial, with_links
from .sweep import HELD, RANK, SKIPPED, Regression, Sweep, Terms

_PRICE, _SIGN, _SQUARE = 0, 1, 2


class Memory(NamedTuple):
    """Where a search has been."""

    codes: Indices  # each term's random number, and then the smallest model's key
    seen: IndicesOut  # a hash table of keys, with 0 for none
    resting: IndicesOut  # for how many more steps each term must stay as it is
    columns: MatrixOut  # for each column: the price of moving it or ∞, ±1, and the diagonal
    values: VectorOut  # one set of lanes


@allocating_routine
def allocate_memory(codes: Indices, p: int, keys: int) -> Memory:
    """Allocate for p columns, and for seeing so many keys."""
    size = 64
    while size < 2 * keys:
        size *= 2
    seen, columns = empty_indices(size), aligned_empty(3, p + 2)
    for slot in range(size):
        seen[slot] = 0
    for row in range(3):
        fill(columns[row], math.inf)
    return Memory(codes, seen, empty_indices(codes.size - 1), columns, empty(WIDTH))


@inline_routine
def slot_of(seen: Indices, key: int) -> int:
    """Return the place where a key stands, or would."""
    slot = key & (seen.size - 1)
    while seen[slot] and seen[slot] != key:
        slot = (slot + 1) & (seen.size - 1)
    return int(slot)


@inline_routine
def key_after(sweep: Sweep, count: int, key: int, codes: Indices) -> int:
    """Return the key of the subset that a move leads to."""
    for i in range(count):
        key ^= codes[sweep.moved[i]]
    return key


@routine
def _tried(terms: Terms, problem: Regression, sweep: Sweep, count: int, price: float) -> float:
    _, product, rank = trial(terms, problem, sweep, count, True)
    return product + price * rank


@inline_routine
def _scan(
    terms: Terms,
    problem: Regression,
    sweep: Sweep,
    memory: Memory,
    price: float,
    key: int,
    careful: bool,
) -> tuple[float, int]:
    """Set the best move, and return its value and count.

    Unless `careful`, trust the sweep's formulas for single columns, which know nothing of bars.
    """
    p, table, columns, seen = sweep.swept.size, sweep.table, memory.columns, memory.seen
    width, here = table.shape[1], table[p + 1, p] + price * sweep.counts[RANK]
    best, first, second = math.inf, -1, -1
    for term in range(sweep.held.size):
        j, count = terms.starts[term], with_links(terms, sweep, term)
        sign, free = 1.0 - 2.0 * sweep.held[term], not memory.resting[term]
        plain = count == 1 and terms.starts[term + 1] == j + 1
        columns[_PRICE, j] = sign * price if plain and free else math.inf
        columns[_SIGN, j], columns[_SQUARE, j] = sign, table[j, j]
        plain &= not sweep.counts[SKIPPED]
        value = here + sign * price - table[p, j] * table[p + 1, j] / table[j, j]
        if free and sweep.counts[HELD] + sign <= terms.most and (value < best or not plain):
            if seen[slot_of(seen, key_after(sweep, count, key, memory.codes))]:
                continue
            value = _tried(terms, problem, sweep, count, price) if careful or not plain else value
            best, first = (value, term) if value < best else (best, first)
    for i in range(p):
        square, z, r = table[i, i], table[p, i], table[p + 1, i]
        base, room = here + columns[_PRICE, i], terms.most - sweep.counts[HELD] - columns[_SIGN, i]
        for start in range(0, i if base < math.inf else 0, WIDTH):
            cross, squares = load(table, i * width + start), load(columns, _SQUARE * width + start)
            zs, rs = load(table, p * width + start), load(table, (p + 1) * width + start)
            fall = squares * (z * r) - cross * (z * rs + r * zs) + square * zs * rs
            values = (base + load(columns, start)) - fall / (square * squares - cross * cross)
            if not anywhere(values < best):
                continue
            store(
                memory.values,
                0,
                where(load(columns, _SIGN * width + start) > room, math.inf, values),
            )
            for j in range(start, min(start + WIDTH, i)):
                value = memory.values[j - start]
                if value < best:
                    sweep.moved[0], sweep.moved[1] = terms.owners[i], terms.owners[j]
                    if seen[slot_of(seen, key_after(sweep, 2, key, memory.codes))]:
                        continue
                    value = _tried(terms, problem, sweep, 2, price) if careful else value
                    if value < best:
                        best, first, second = value, terms.owners[i], terms.owners[j]
    if second >= 0:
        sweep.moved[0], sweep.moved[1] = first, second
        return best, 2
    return best, with_links(terms, sweep, first) if first >= 0 else 0


@routine
def best_move(
    terms: Terms, problem: Regression, sweep: Sweep, memory: Memory, price: float, key: int
) -> int:
    """Set the best move from the current subset, and return its count; 0 if there is none."""
    for careful in range(2):
        value, count = _scan(terms, problem, sweep, memory, price, key, careful > 0)
        if not count or _tried(terms, problem, sweep, count, price) <= value + 1e-6 * abs(value):
            break
    return count
