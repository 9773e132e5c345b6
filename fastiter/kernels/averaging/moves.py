"""Moving from one subset to another, under the rules by which the walk bars a candidate.

A move adds or drops each of the first `count` terms in `sweep.moved`.
"""

import math

from ..arrays import Indices
from ..jit.compiler import inline_routine, routine
from ..linalg.vectors import dot
from .rounded import DECISIVE
from .sweep import (
    CLASHES,
    DEPENDENT,
    HELD,
    NEEDED_BY,
    NEEDS,
    RANK,
    SKIPPED,
    Regression,
    Sweep,
    Terms,
    empty_subset,
    leave,
    pivot,
)

# The table is formed afresh once its rounding error may have grown so many times.
_WORN = 1e4


@inline_routine
def _toggle(sweep: Sweep, count: int) -> None:
    for i in range(count):
        term = sweep.moved[i]
        sweep.counts[HELD] += 1 - 2 * sweep.held[term]
        sweep.held[term] ^= 1


@inline_routine
def _keeps_links(terms: Terms, held: Indices, term: int) -> bool:
    for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
        other, kind = held[terms.links[link, 0]], terms.links[link, 1]
        if held[term]:
            if (kind == NEEDS and not other) or (kind == CLASHES and other):
                return False
        elif kind == NEEDED_BY and other:
            return False
    return True


@inline_routine
def with_links(terms: Terms, sweep: Sweep, term: int) -> int:
    """Set the move that adds a term with what it needs, or drops it with what needs it."""
    sweep.moved[0], count, held = term, 1, sweep.held[term]
    for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
        other = terms.links[link, 0]
        if terms.links[link, 1] == (NEEDED_BY if held else NEEDS) and sweep.held[other] == held:
            sweep.moved[count], count = other, count + 1
    return count


@inline_routine
def _list_columns(terms: Terms, sweep: Sweep, count: int) -> tuple[int, int]:
    """After `_toggle`, list the columns to sweep out and then those to try; return both ends."""
    listed, held, swept, drops = sweep.listed, sweep.held, sweep.swept, 0
    for i in range(count):
        for j in range(terms.starts[sweep.moved[i]], terms.starts[sweep.moved[i] + 1]):
            listed[drops] = j
            drops += swept[j]
    end = drops
    if sweep.counts[SKIPPED]:  # a column that was dependent may be so no longer
        for j in range(swept.size):
            listed[end] = j
            end += held[terms.owners[j]] > swept[j]
    else:
        for i in range(count):
            for j in range(terms.starts[sweep.moved[i]], terms.starts[sweep.moved[i] + 1]):
                listed[end] = j
                end += held[sweep.moved[i]]
    return drops, end


@inline_routine
def _is_rounded(
    problem: Regression, j: int, inflation: float, gain: float, squares: float, rank: int
) -> bool:
    """Judge a column as `bar_rounded_columns` does, in a subset that leaves `squares` of z."""
    if inflation > problem.rounded[j]:
        variance = max((problem.rss + squares) / (problem.df - rank), problem.sigma2)
        if gain < DECISIVE * variance:
            return True
    return bool(inflation > problem.caps[j])


@inline_routine
def trial(
    terms: Terms, problem: Regression, sweep: Sweep, count: int, wary: bool
) -> tuple[float, float, int]:
    """Return z′(I − P)z, z′(I − P)r and the rank after a move; the first two are ∞ if it is barred.

    If `wary`, a column that is a rounded copy as it enters bars it. `move` may find other faults.
    """
    _toggle(sweep, count)
    allowed = sweep.counts[HELD] <= terms.most
    for i in range(count):
        allowed = allowed and _keeps_links(terms, sweep.held, sweep.moved[i])
    drops, end = _list_columns(terms, sweep, count) if allowed else (0, 0)
    _toggle(sweep, count)
    if not allowed:
        return math.inf, math.inf, 0
    listed, block, p = sweep.listed, sweep.block, sweep.swept.size
    listed[end], listed[end + 1] = p, p + 1
    for a in range(end + 1):
        for b in range(a, end + 2):
            block[a, b] = sweep.table[max(listed[a], listed[b]), min(listed[a], listed[b])]
    rank = sweep.counts[RANK]
    for a in range(end):
        if a >= drops and block[a, a] <= DEPENDENT:
            allowed = allowed and terms.owners[listed[a]] <= terms.last_wide  # or a term is idle
            continue
        inverse, rank = 1.0 / block[a, a], rank + (1 if a >= drops else -1)
        for b in range(a + 1, end + 1):
            multiple = block[a, b] * inverse
            for c in range(b, end + 2):
                block[b, c] -= multiple * block[a, c]
        if wary and a >= drops:
            gain = block[a, end] ** 2 * inverse
            allowed &= not _is_rounded(problem, listed[a], inverse, gain, block[end, end], rank)
    if allowed and rank <= problem.most_rank:
        return max(block[end, end], 0.0), float(block[end, end + 1]), int(rank)
    return math.inf, math.inf, 0


@routine
def rebuild(terms: Terms, problem: Regression, sweep: Sweep, wanted: Indices) -> bool:
    """Take the `wanted` terms afresh, in order, if they may enter; return whether all did."""
    empty_subset(sweep)
    p, complete = sweep.swept.size, True
    for term in range(wanted.size):
        if not wanted[term]:
            continue
        sweep.moved[0] = term
        if trial(terms, problem, sweep, 1, False)[2] <= sweep.counts[RANK]:
            complete = False
            continue
        _toggle(sweep, 1)
        for j in range(terms.starts[term], terms.starts[term + 1]):
            if sweep.table[j, j] > DEPENDENT:
                pivot(sweep, j)
            else:
                sweep.counts[SKIPPED] += 1
    rest = sweep.spare[: problem.z.size]
    leave(problem, sweep, rest)
    sweep.table[p, p] = dot(rest, rest)  # which keeps its digits where the fit is nearly exact
    return complete


@routine
def move(terms: Terms, problem: Regression, sweep: Sweep, count: int) -> bool:
    """Make a move; return False if a term then adds no rank, and so was left out."""
    _toggle(sweep, count)
    drops, end = _list_columns(terms, sweep, count)
    skipped, before = 0, sweep.counts[SKIPPED]
    for a in range(end):
        j = sweep.listed[a]
        if a < drops or sweep.table[j, j] > DEPENDENT:
            pivot(sweep, j)
        else:
            skipped += 1
    # Which of some dependent columns is left out is settled by the order of the terms.
    settled = skipped == before and (count == 1 or not skipped)
    if settled and sweep.wear[0] < _WORN:
        return True
    for term in range(sweep.held.size):
        sweep.wanted[term] = sweep.held[term]
    return rebuild(terms, problem, sweep, sweep.wanted)


@routine
def rounded_term(terms: Terms, problem: Regression, sweep: Sweep) -> int:
    """Return a term for whose rounded column the subset is barred, or −1."""
    p, table = sweep.swept.size, sweep.table
    for j in range(p - 1, -1, -1):
        inflation = -table[j, j]  # negative outside the subset
        if inflation > min(problem.rounded[j], problem.caps[j]):
            gain = table[p, j] ** 2 / inflation
            if _is_rounded(problem, j, inflation, gain, table[p, p], sweep.counts[RANK]):
                return int(terms.owners[j])
    return -1


@routine
def drop_rounded(terms: Terms, problem: Regression, sweep: Sweep) -> None:
    """Drop terms until no rounded column is left."""
    term = rounded_term(terms, problem, sweep)
    while term >= 0:
        move(terms, problem, sweep, with_links(terms, sweep, term))
        term = rounded_term(terms, problem, sweep)
