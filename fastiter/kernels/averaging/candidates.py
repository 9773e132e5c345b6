"""Fitting every candidate, and the parameters of their average.

Each driver works on replications `first` onward, as many as its outputs hold.
"""

import math
from typing import NamedTuple

from ..arrays import (
    Cube,
    CubeOut,
    CubesOut,
    Indices,
    IndicesOut,
    Matrix,
    MatrixOut,
    Vector,
    VectorOut,
)
from ..compression.layout import COUNT, FIXED, NORM, Compression, to_user_units
from ..compression.tall import is_well_conditioned
from ..jit.compiler import driver, inline_routine, routine
from ..jit.lanes import WIDTH, load, load_first, spread, store_first
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import add_multiple, combine_rows, dot, fill, prefetch_later, set_multiple
from .model_space import LEVEL, NESTED, PARENT, SUBSETS, TERM, Space, Weights
from .walk import (
    IDLE,
    Trail,
    Walk,
    add_coefficients,
    allocate_trail,
    allocate_walk,
    candidate_rss,
    project,
    reach,
    restart,
    start_trail,
)


class Projected(NamedTuple):
    """Every candidate's fit to each of a design's vectors."""

    residuals: CubesOut | None  # (designs, vectors, M, h)
    rss: CubeOut | None  # (designs, vectors, M), if the vectors are the responses
    k: MatrixOut  # (designs, M): the numbers of coefficients
    penalty_df: MatrixOut  # k, with NaN for the candidates that cannot have weight


@inline_routine
def _adds_nothing(space: Space, walk: Walk, node: int, norms: Vector) -> bool:
    level, term = space.tree[node, LEVEL], space.tree[node, TERM]
    if space.kind == NESTED and level > space.fixed and walk.levels[IDLE, level] == level:
        own = norms[space.term_starts[term] : space.term_starts[term + 1]]
        constant = True
        for norm in own:
            constant &= norm == 0.0
        return constant
    return bool(space.kind == SUBSETS and walk.levels[IDLE, level] > space.fixed)


@routine
def _project_design(
    space: Space,
    data: Compression,
    first: int,
    e: int,
    vectors: Matrix,
    walk: Walk,
    trails: tuple[CubeOut, MatrixOut, VectorOut],
    out: Projected,
) -> None:
    (rests, squares, amounts), (_, h, p) = trails, data.factor.shape
    d, response = divmod(first, data.z.shape[1])
    d, columns = d + e, data.columns[d + e]
    restart(walk)
    for v in range(len(vectors)):
        start_trail(vectors[v], rests[v], squares[v])
    for m in range(space.nodes.size):
        kept, height = reach(space, data, d, walk, space.nodes[m])
        out.k[e, m] = size = height + space.intercept * data.facts[d, FIXED]
        idle = _adds_nothing(space, walk, space.nodes[m], columns[NORM])
        saturated = size >= data.facts[d, COUNT] + space.may_saturate
        out.penalty_df[e, m] = math.nan if idle or saturated else size
        for v in range(len(vectors)):
            project(walk, kept, height, Trail(rests[v], squares[v], amounts))
            if out.residuals is not None:
                rest, target = rests[v, height], out.residuals[e, v, m]
                for i in range(0, h, WIDTH):
                    store_first(target, i, h - i, load(rest, i))
            if out.rss is not None:
                out.rss[e, v, m] = candidate_rss(squares[v, height], columns, p + response + v)


@driver
def project_candidates(
    space: Space, data: Compression, first: int, vectors: Cube, out: Projected
) -> None:
    """Fit every candidate to the `vectors` of each design that these replications use."""
    walk, n = allocate_walk(space, data), vectors.shape[1]
    room, width = walk.basis.shape
    trails = empty(n, room, width), empty(n, room), empty(room)
    for e in range(len(vectors)):
        _project_design(space, data, first, e, vectors[e], walk, trails, out)


class AveragesOut(NamedTuple):
    """Each replication's average."""

    params: MatrixOut
    rss: VectorOut  # for the unit response
    edf: VectorOut


@routine
def _zero_absent(space: Space, candidates: Indices, held: IndicesOut, beta: VectorOut) -> None:
    """Make exactly zero the coefficients that none of the candidates holds."""
    tree, nodes, missing = space.tree, space.nodes, held.size
    for term in range(held.size):
        held[term] = 0
    for i in range(candidates.size - 1, -1, -1):
        node, following = nodes[candidates[i]], nodes[candidates[i - 1]] if i else 0
        while node and node != following:
            missing -= 1 - held[tree[node, TERM]]
            held[tree[node, TERM]], node = 1, tree[node, PARENT]
        if not missing:
            return
    for term in range(held.size):
        if not held[term]:
            fill(beta[space.term_starts[term] : space.term_starts[term + 1]], 0.0)


@routine
def _invert_average(
    space: Space,
    data: Compression,
    first: int,
    r: int,
    support: Weights,
    left: Cube,
    all_sizes: Matrix,
    work: tuple[MatrixOut, IndicesOut],
    out: AveragesOut,
) -> bool:
    (d, k), (_, h, p) = divmod(first + r, data.z.shape[1]), data.factor.shape
    if not is_well_conditioned(data.facts[d]):
        return False
    prefetch_later(data.inverse[d])
    prefetch_later(data.columns[d])
    residuals, sizes = left[r], all_sizes[r % len(all_sizes)]
    own = slice(support.starts[r], support.starts[r + 1])
    chosen, shares = support.candidates[own], support.weights[own]
    rest, fit, beta = work[0][0, :h], work[0][1, :h], work[0][2]
    edf = 0.0 if chosen.size else math.nan
    for i in range(0, h, WIDTH):
        sums = other = spread(edf)
        for m in range(chosen.size):  # two sums in turn hide the adder's latency
            sums, other = other, sums + shares[m] * load_first(residuals[chosen[m]], i, h - i)
        store_first(rest, i, h - i, sums + other)
        store_first(fit, i, h - i, load_first(data.z[d, k], i, h - i) - (sums + other))
    for m in range(chosen.size):
        edf += shares[m] * sizes[chosen[m]]
    combine_rows(fit, data.inverse[d], beta)
    if chosen.size:
        _zero_absent(space, chosen, work[1], beta)
    to_user_units(beta, data.columns[d], k, out.params[r])
    out.rss[r], out.edf[r] = candidate_rss(dot(rest, rest), data.columns[d], p + k), edf
    return True


@driver
def invert_averages(
    space: Space,
    data: Compression,
    first: int,
    support: Weights,
    residuals: Cube,
    k: Matrix,
    out: AveragesOut,
) -> bool:
    """Do as `average_parameters` does, with no walk, from what the candidates leave of z.

    Returns False, unfinished, at a design that is too ill-conditioned for that.
    """
    work = empty(3, data.factor.shape[2]), empty_indices(space.term_starts.size - 1)
    for r in range(len(residuals)):
        if not _invert_average(space, data, first, r, support, residuals, k, work, out):
            return False
    return True


@driver
def average_parameters(
    space: Space, data: Compression, first: int, support: Weights, out: AveragesOut
) -> None:
    """Compute Σ w β over each replication's weighted candidates."""
    walk, p, (starts, candidates, weights) = (
        allocate_walk(space, data),
        data.factor.shape[2],
        support,
    )
    trail, beta, rest = allocate_trail(walk), empty(p), empty(walk.basis.shape[1])
    scaled = empty(trail.amounts.size)
    for r in range(len(out.params)):
        d, k = divmod(first + r, data.z.shape[1])
        restart(walk)
        start_trail(data.z[d, k], trail.rests, trail.squares)
        rank = math.nan if starts[r] == starts[r + 1] else 0.0
        fill(beta, rank)
        fill(rest, rank)
        for i in range(starts[r], starts[r + 1]):
            kept, height = reach(space, data, d, walk, space.nodes[candidates[i]])
            project(walk, kept, height, trail)
            set_multiple(weights[i], trail.amounts, scaled)
            add_coefficients(walk, height, scaled, beta)
            add_multiple(weights[i], trail.rests[height], rest)
            rank += weights[i] * height
        to_user_units(beta, data.columns[d], k, out.params[r])
        out.rss[r] = candidate_rss(dot(rest, rest), data.columns[d], p + k)
        out.edf[r] = rank + space.intercept * data.facts[d, FIXED]
