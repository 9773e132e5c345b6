"""Lanes for sets of `count` numbers that lie one after another, such as mixtures' weights.

The lanes run along one set or, where sets are shorter than a register, across WIDTH of them.
An array of just `count` numbers holds a set that all share.
"""

from .arrays import Vector, VectorOut
from .compiler import inline_routine
from .lanes import (
    WIDTH,
    Lanes,
    from_lane,
    load_every,
    load_first,
    pick,
    spread,
    store_first,
    total,
    where,
)


@inline_routine
def in_groups(count: int, sets: int) -> int:
    """Return how many of these sets to take WIDTH at a time, with the lanes across them."""
    return sets & -WIDTH if count < WIDTH else 0


@inline_routine
def read(values: Vector, m: int, count: int, across: bool) -> Lanes:
    """Return entry m of each set, or one set's entries from m on and then zeros."""
    if across:
        return load_every(values, m, count if values.size > count else 0)
    return load_first(values, m, count - m)


@inline_routine
def write(out: VectorOut, m: int, count: int, across: bool, values: Lanes) -> None:
    """Put lanes where `read` finds them."""
    if across and count > 1:
        for lane in range(WIDTH):
            out[lane * count + m] = pick(values, lane)
    else:
        store_first(out, m, WIDTH if across else count - m, values)


@inline_routine
def padded_with(filler: float, values: Lanes, m: int, count: int, across: bool) -> Lanes:
    """Fill the lanes that lie past a set's end."""
    return values if across else where(from_lane(count - m), filler, values)


@inline_routine
def sum_of(sums: Lanes, across: bool) -> Lanes:
    """Give each lane the sum over its set."""
    return sums if across else spread(total(sums))


@inline_routine
def least_of(lowest: Lanes, across: bool) -> Lanes:
    """Give each lane the least in its set."""
    least = lowest
    for lane in range(0 if across else WIDTH):
        least = where(least < pick(lowest, lane), least, pick(lowest, lane))
    return least
