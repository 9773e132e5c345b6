"""One subset at a time, held as the cross products of [X, z, r] swept on its columns.

With P the subset's projection, the corner of the table holds z′(I − P)z and z′(I − P)r. On the
diagonal, a column outside has what the subset leaves of its square, and one inside has minus its
variance inflation. Sweeping column j, in or out, changes entry (a, b) by −A_ja A_jb / A_jj.

Cross products keep half the digits, which is enough to steer by. The walk fits what is kept.
"""

from typing import NamedTuple

from ..arrays import IndexMatrix, Indices, IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.lanes import WIDTH, entry, load, store
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import add_multiple, clear, copy, dot, fill, padded

# A column depends on the subset if no more than this is left of its square.
DEPENDENT = 1e-11
# How a term is linked to another.
NEEDS, NEEDED_BY, CLASHES = 0, 1, 2
# Entries of `counts`: terms held, columns swept, and columns of held terms that are dependent.
HELD, RANK, SKIPPED = 0, 1, 2
# So many rows of the table are swept together.
_STRIP = 4


class Terms(NamedTuple):
    """The terms that may come and go, in the walk's order, and the limits on them."""

    starts: Indices  # each term's first column, and then p
    owners: Indices  # each column's term
    link_starts: Indices  # term t has the links from entry t to entry t + 1
    links: IndexMatrix  # rows of (another term, how this one is linked to it)
    most: int
    last_wide: int  # the last term of several columns, or −1


class Regression(NamedTuple):
    """Their unit columns and the response, free of all that every candidate holds."""

    columns: Matrix  # (p, h)
    gram: Matrix
    rounded: Vector  # past this variance inflation, a column must be decisive
    caps: Vector  # and past this it is barred
    z: Vector
    rss: float  # of the full model
    sigma2: float
    df: float  # of the smallest model
    most_rank: int


class Sweep(NamedTuple):
    """The current subset, and room to try a move from it."""

    table: MatrixOut  # the lower triangle; row p is z's, and row p + 1 is r's
    unswept: MatrixOut
    held: IndicesOut  # 1 or 0 for each term
    swept: IndicesOut  # and for each column
    counts: IndicesOut
    wear: VectorOut  # one entry: by how much rounding error may have grown in the table
    moved: IndicesOut  # the terms that a move adds or drops
    wanted: IndicesOut  # room for a copy of `held`
    listed: IndicesOut  # the columns that it sweeps
    block: MatrixOut
    spare: VectorOut


@allocating_routine
def allocate_sweep(terms: Terms, problem: Regression, r: Vector) -> Sweep:
    """Allocate, and form the cross products. Then set a subset."""
    (p, h), n = problem.columns.shape, terms.starts.size - 1
    side = padded(p + 2)
    cross = empty(side, side)
    clear(cross)
    for j in range(p):
        copy(problem.gram[j], cross[j])
        cross[p, j] = dot(problem.z, problem.columns[j])
        cross[p + 1, j] = dot(r, problem.columns[j])
    cross[p, p] = dot(problem.z, problem.z)
    cross[p + 1, p] = dot(problem.z, r)
    return Sweep(
        empty(side, side), cross, empty_indices(n), empty_indices(p), empty_indices(3),
        empty(1), empty_indices(n), empty_indices(n), empty_indices(p + 2), empty(p + 2, p + 2),
        empty(padded(max(p + 2, h))),
    )  # fmt: skip


@routine
def _sweep_table(table: MatrixOut, j: int, row: VectorOut) -> None:
    width, inverse = table.shape[1], 1.0 / table[j, j]
    for at in range(0, j, WIDTH):
        store(row, at, load(table, j * width + at))
    for i in range(j, width):
        row[i] = table[i, j]
    for top in range(0, width, _STRIP):
        a, b = entry(row, top) * inverse, entry(row, top + 1) * inverse
        c, d = entry(row, top + 2) * inverse, entry(row, top + 3) * inverse
        for at in range(0, top + _STRIP, WIDTH):
            lanes, place = load(row, at), top * width + at
            store(table, place, load(table, place) - a * lanes)
            store(table, place + width, load(table, place + width) - b * lanes)
            store(table, place + 2 * width, load(table, place + 2 * width) - c * lanes)
            store(table, place + 3 * width, load(table, place + 3 * width) - d * lanes)
    for at in range(0, j, WIDTH):
        store(table, j * width + at, load(row, at) * abs(inverse))
    for i in range(j, width):
        table[i, j] = row[i] * abs(inverse)
    table[j, j] = -inverse


@inline_routine
def pivot(sweep: Sweep, j: int) -> None:
    """Sweep a column in, or out again."""
    if sweep.swept[j]:
        sweep.wear[0] -= sweep.table[j, j]
    sweep.counts[RANK] += 1 - 2 * sweep.swept[j]
    sweep.swept[j] ^= 1
    _sweep_table(sweep.table, j, sweep.spare)


@routine
def empty_subset(sweep: Sweep) -> None:
    """Go to the smallest model, with no rounding error left from earlier sweeps."""
    for i in range(len(sweep.table)):
        copy(sweep.unswept[i], sweep.table[i])
    for flags in (sweep.held, sweep.swept, sweep.counts):
        for i in range(flags.size):
            flags[i] = 0
    fill(sweep.wear, 0.0)


@routine
def leave(problem: Regression, sweep: Sweep, out: VectorOut) -> None:
    """Set out = (I − P)z."""
    p = sweep.swept.size
    copy(problem.z, out)
    for j in range(p):
        if sweep.swept[j]:
            add_multiple(-sweep.table[p, j], problem.columns[j], out)
