"""Fitting a tree of candidates by modified Gram–Schmidt on the compressed columns.

A stack holds an orthonormal vector for each independent column of the current node. Going to the
next node pops and pushes a few. Partly orthogonalised columns are kept, so in a tree of all
subsets a node costs one projection, whatever its size.
"""

import math
from typing import NamedTuple

from ..arrays import IndexMatrixOut, IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from ..compression.layout import NOISE, NORM, RANK, RSS, TRIANGULAR, Compression
from ..compression.rounding import is_noise
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.lanes import WIDTH, from_lane, load, load_first, spread, store, total, where
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import aligned_empty, clear, dot, fill, padded, set_multiple
from .model_space import LEVEL, PARENT, TERM, Space

_CACHE_ENTRIES = 2**21

# Rows of `levels`, indexed by a node's level: the node, the stack's height there, and the last
# level at which a term added no rank.
NODE, HEIGHT, IDLE = 0, 1, 2
# Rows of `stack`, indexed by height: the column there, and a serial number that changes whenever
# anything under it does.
COLUMN, SERIAL = 0, 1
# Entries of `state`: the current level, the last serial number, and the number of leading columns
# that stand in the stack as they do in a triangular factor.
_LEVEL, _SERIAL, _ALIGNED = 0, 1, 2


class Walk(NamedTuple):
    """The stack and its caches. Column j is Σ overlaps[j, i] · basis[i]."""

    basis: MatrixOut
    overlaps: MatrixOut
    reciprocals: VectorOut  # 1 / the length of what was new in each column on the stack
    stack: IndexMatrixOut
    levels: IndexMatrixOut
    state: IndicesOut
    partial: MatrixOut  # what the first i of the stack leave of column j, for each j and i
    stamps: IndexMatrixOut  # the serial number for which each of those holds
    spare: MatrixOut


class Trail(NamedTuple):
    """A vector's projection on the stack."""

    rests: MatrixOut  # row i is what the first i of the stack leave of it
    squares: VectorOut  # their squared lengths
    amounts: VectorOut  # its coordinates


@allocating_routine
def allocate_trail(walk: Walk) -> Trail:
    """Allocate for one vector."""
    room, width = walk.basis.shape
    trail = Trail(empty(room, width), empty(room), empty(padded(room)))
    fill(trail.amounts, 0.0)
    return trail


@allocating_routine
def allocate_walk(space: Space, data: Compression) -> Walk:
    """Allocate for the walk of one design at a time."""
    _, h, p = data.factor.shape
    room = min(space.most_columns, h) + 1
    cached = room if room * p * h <= _CACHE_ENTRIES else 0
    walk = Walk(
        aligned_empty(room, h),
        aligned_empty(p, room),
        empty(room),
        empty_indices(2, room + 1),
        empty_indices(3, space.depth + 1),
        empty_indices(3),
        aligned_empty(max(p * cached, 1), h),
        empty_indices(p, cached),
        aligned_empty(2, p + 1),
    )
    for j in range(p):
        for i in range(cached):
            walk.stamps[j, i] = 0
    clear(walk.overlaps)
    clear(walk.spare)
    walk.state[_SERIAL] = 0
    return walk


@inline_routine
def restart(walk: Walk) -> None:
    """Go to the empty model of a new design."""
    walk.state[_LEVEL], walk.state[_ALIGNED] = 0, 0
    walk.state[_SERIAL] += 1
    walk.stack[SERIAL, 0] = walk.state[_SERIAL]
    for row in range(3):
        walk.levels[row, 0] = 0


@routine
def add_coefficients(walk: Walk, height: int, amounts: VectorOut, beta: VectorOut) -> None:
    """Add the coefficients of Σ amounts[i] · basis[i] to beta, overwriting the padded `amounts`."""
    width = walk.overlaps.shape[1]
    for i in range(height - 1, -1, -1):
        j = walk.stack[COLUMN, i]
        coefficient = amounts[i] * walk.reciprocals[i]
        beta[j] += coefficient
        for below in range(0, i, WIDTH):
            store(
                amounts,
                below,
                load(amounts, below) - coefficient * load(walk.overlaps, j * width + below),
            )


@inline_routine
def _remove(
    basis: Matrix, i: int, vectors: MatrixOut, source: int, target: int
) -> tuple[float, float]:
    """Take basis[i] out of a row, into another; return the amount, and the square of the rest."""
    width, sums = basis.shape[1], spread(0.0)
    for at in range(0, width, WIDTH):
        sums += load(basis, i * width + at) * load(vectors, source * width + at)
    amount, sums = total(sums), spread(0.0)
    for at in range(0, width, WIDTH):
        rest = load(vectors, source * width + at) - amount * load(basis, i * width + at)
        store(vectors, target * width + at, rest)
        sums += rest * rest
    return amount, total(sums)


@routine
def _is_dependent(walk: Walk, j: int, height: int, length: float, columns: Matrix) -> bool:
    """Return whether what the stack leaves of column j, of this length, is rounding error."""
    amounts, combination = walk.spare[0], walk.spare[1, : len(walk.overlaps)]
    fill(combination, 0.0)
    combination[j] = 1.0
    set_multiple(-1.0, walk.overlaps[j, :height], amounts)
    add_coefficients(walk, height, amounts, combination)
    return is_noise(0.25 * length, combination, columns)


@routine
def _load_column(factor: Matrix, j: int, out: VectorOut) -> float:
    fill(out, 0.0)
    for i in range(len(factor)):
        out[i] = factor[i, j]
    return dot(out, out)


@inline_routine
def _push(data: Compression, d: int, walk: Walk, j: int, height: int) -> bool:
    """Put column j on the stack, unless it depends on those there; return whether it went."""
    factor, columns, facts = data.factor[d], data.columns[d], data.facts[d]
    basis, overlaps, reciprocals, stack, _, state, partial, stamps, _ = walk
    if height >= facts[RANK] or columns[NORM, j] == 0.0:
        return False
    new, aligned = basis[height], min(state[_ALIGNED], height)
    if facts[TRIANGULAR] and aligned == height == j:
        for i in range(j):
            overlaps[j, i] = factor[i, j]
        for i in range(0, new.size, WIDTH):
            store(new, i, where(from_lane(j - i), where(from_lane(j + 1 - i), 0.0, 1.0), 0.0))
        reciprocals[j], aligned = 1.0 / factor[j, j], j + 1
    else:
        # With no cache, every column shares one row, which never counts as up to date.
        row, keep = (j * stamps.shape[1], 1) if stamps.size else (0, 0)
        done, square = height - 1 if keep else -1, 1.0
        while done >= 0 and stamps[j, done] != stack[SERIAL, done]:
            done -= 1
        if done < 0:
            done, square = 0, _load_column(factor, j, partial[row])
            if keep:
                stamps[j, 0] = stack[SERIAL, 0]
        for i in range(done, height):
            overlaps[j, i], square = _remove(
                basis, i, partial, row + keep * i, row + keep * (i + 1)
            )
            if keep:
                stamps[j, i + 1] = stack[SERIAL, i + 1]
        rest, length = partial[row + keep * height], math.sqrt(square)
        doubtful = length < 0.1 and not facts[TRIANGULAR]
        if doubtful and _is_dependent(walk, j, height, length, columns):
            return False
        reciprocals[height] = inverse = length * (1.0 / square)  # the division starts early
        for i in range(0, new.size, WIDTH):
            store(new, i, load(rest, i) * inverse)
    state[_ALIGNED], state[_SERIAL] = aligned, state[_SERIAL] + 1
    stack[COLUMN, height], stack[SERIAL, height + 1] = j, state[_SERIAL]
    return True


@inline_routine
def reach(space: Space, data: Compression, d: int, walk: Walk, node: int) -> tuple[int, int]:
    """Bring the stack to a node; return the height below which it is unchanged, and its height."""
    tree, term_starts, levels = space.tree, space.term_starts, walk.levels
    target = level = tree[node, LEVEL]
    while level > walk.state[_LEVEL] or levels[NODE, level] != node:
        levels[NODE, level] = node
        node, level = tree[node, PARENT], level - 1
    kept = height = levels[HEIGHT, level]
    for below in range(level, target):
        term = tree[levels[NODE, below + 1], TERM]
        for j in range(term_starts[term], term_starts[term + 1]):
            height += _push(data, d, walk, j, height)
        levels[HEIGHT, below + 1] = height
        levels[IDLE, below + 1] = (
            levels[IDLE, below] if height > levels[HEIGHT, below] else below + 1
        )
    walk.state[_LEVEL] = target
    return kept, height


@routine
def start_trail(vector: Vector, rests: MatrixOut, squares: VectorOut) -> None:
    """Begin to project a vector, as in a `Trail`: the empty model leaves all of it."""
    for i in range(0, vector.size, WIDTH):
        store(rests, i, load_first(vector, i, vector.size - i))
    squares[0] = dot(vector, vector)


@inline_routine
def project(walk: Walk, kept: int, height: int, trail: Trail) -> None:
    """Update a trail after `reach`."""
    rests, squares, amounts = trail
    for i in range(kept, height):
        amounts[i], squares[i + 1] = _remove(walk.basis, i, rests, i, i + 1)


@inline_routine
def candidate_rss(square: float, columns: Matrix, j: int) -> float:
    """Return the RSS of a candidate that leaves `square` of response column j; 0 if it is exact."""
    exact = columns[RSS, j] == 0.0 and square <= (4.0 * columns[NOISE, j]) ** 2
    return 0.0 if exact else float(columns[RSS, j] + square)
