"""What the criteria need of every candidate, and the parameters of their average.

`shape` is the tree's depth and the most columns in a node. The kernels work on replications
`first` onward, as many as their outputs hold.
"""

import math

from .arrays import (
    AnyCube,
    Cube,
    CubeOut,
    CubesOut,
    IndexMatrix,
    Indices,
    IndicesOut,
    Matrix,
    MatrixOut,
    Vector,
    VectorOut,
)
from .blocks import load_columns
from .coefficients import to_user_units
from .compiler import driver, inline_routine
from .compression import is_well_conditioned
from .lanes import WIDTH, anywhere, load, load_first, spread, store, store_first, total
from .layout import COUNT, NORM
from .leverage import allocate_rows, leverage_tolerance, load_basis
from .memory import empty, empty_indices
from .subsets import LEVEL, PARENT, TERM
from .vectors import (
    add_multiple,
    aligned_empty,
    clear,
    combine_rows,
    dot,
    fill,
    padded,
    prefetch_later,
    set_multiple,
    set_product,
    subtract_multiple,
)
from .walk import (
    IDLE,
    add_coefficients,
    allocate_walk,
    candidate_rss,
    project,
    reach,
    restart,
    start_trail,
)

# Which candidates are barred for adding nothing: none, those with a term that adds no rank, or
# those whose last term is constant.
LISTED, SUBSETS, NESTED = 0, 1, 2


@driver
def project_candidates(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    shape: Indices,
    factor: Cube,
    columns: Cube,
    facts: Matrix,
    kind: int,
    fixed: int,
    intercept: bool,
    first: int,
    vectors: Cube,
    residuals: CubesOut,
    rss: CubeOut,
    k: CubeOut,
) -> None:
    """Fit every candidate to each of a design's `vectors`.

    `residuals` (D, vectors, M, h) and `rss` (D, vectors, M) may each be empty; for `rss` the
    vectors are the responses from number `first` on. k[0] receives the numbers of coefficients, and
    k[1] the same with NaN for barred candidates. The first `fixed` terms never bar one.
    """
    h, p, n = factor.shape[1], factor.shape[2], vectors.shape[1]
    walk = allocate_walk(shape[0], shape[1], h, p)
    room = len(walk.basis)
    rests, squares, amounts = aligned_empty(n * room, h), empty(n, room), empty(h)
    for d in range(len(factor)):
        design = (tree, term_starts, factor[d], columns[d], facts[d])
        restart(design, walk)
        for v in range(n):
            start_trail(vectors[d, v], rests[v * room :], squares[v])
        for m in range(nodes.size):
            kept, height = reach(design, walk, nodes[m])
            level, term = tree[nodes[m], LEVEL], tree[nodes[m], TERM]
            idle = kind == SUBSETS and walk.levels[IDLE, level] > fixed
            if kind == NESTED and level > fixed:
                idle = walk.levels[IDLE, level] == level
                for j in range(term_starts[term], term_starts[term + 1] if idle else 0):
                    idle &= columns[d, NORM, j] == 0.0
            k[0, d, m] = size = height + intercept
            k[1, d, m] = math.nan if idle or size >= facts[d, COUNT] else size
            for v in range(n):
                project(walk, kept, height, rests[v * room :], squares[v], amounts)
                if residuals.size:
                    set_multiple(1.0, rests[v * room + height, :h], residuals[d, v, m])
                if rss.size:
                    rss[d, v, m] = candidate_rss(squares[v, height], columns[d], p + first + v)


@inline_routine
def _zero_absent(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    candidates: Indices,
    held: IndicesOut,
    beta: VectorOut,
) -> None:
    """Make exactly zero the coefficients that none of the candidates holds."""
    missing = held.size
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
        for j in range(term_starts[term], 0 if held[term] else term_starts[term + 1]):
            beta[j] = 0.0


@driver
def invert_averages(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    inverse: Cube,
    columns: Cube,
    facts: Matrix,
    z: Cube,
    first: int,
    starts: Indices,
    candidates: Indices,
    weights: Vector,
    residuals: Cube,
    sizes: Matrix,
    params: MatrixOut,
    totals: MatrixOut,
) -> bool:
    """Do as `average_parameters` does, from what the candidates leave of z.

    Returns False, unfinished, at a design that is too ill-conditioned for that.
    """
    h, p = inverse.shape[1], inverse.shape[2]
    work, held = aligned_empty(2, p), empty_indices(term_starts.size - 1)
    fit, beta = work[0, :h], work[1, :p]
    for r in range(len(params)):
        d, k = divmod(first + r, z.shape[1])
        if not is_well_conditioned(facts[d]):
            return False
        prefetch_later(inverse[d])
        prefetch_later(columns[d])
        chosen, shares = candidates[starts[r] : starts[r + 1]], weights[starts[r] :]
        edf, squares = 0.0 if chosen.size else math.nan, spread(0.0)
        for i in range(0, h, WIDTH):
            rest = other = spread(edf)
            for m in range(chosen.size):  # two sums in turn hide the adder's latency
                entries = load_first(residuals[r, chosen[m]], i, h - i)
                rest, other = other, rest + shares[m] * entries
            store(work, i, load_first(z[d, k], i, h - i) - (rest + other))
            squares += (rest + other) * (rest + other)
        for m in range(chosen.size):
            edf += shares[m] * sizes[r if len(sizes) > 1 else 0, chosen[m]]
        combine_rows(fit, inverse[d], work[1])
        if chosen.size:
            _zero_absent(tree, term_starts, nodes, chosen, held, beta)
        to_user_units(beta, columns[d], k, params[r])
        totals[r, 0], totals[r, 1] = candidate_rss(total(squares), columns[d], p + k), edf
    return True


@driver
def average_parameters(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    shape: Indices,
    factor: Cube,
    columns: Cube,
    facts: Matrix,
    z: Cube,
    first: int,
    starts: Indices,
    weights: Vector,
    params: MatrixOut,
    totals: MatrixOut,
) -> None:
    """Average the parameters of `nodes`; `totals` gets the average's unit RSS and its edf."""
    h, p = factor.shape[1], factor.shape[2]
    walk = allocate_walk(shape[0], shape[1], h, p)
    rests, squares, sums = aligned_empty(len(walk.basis), h), empty(h + 1), aligned_empty(3, h)
    beta, amounts, scaled, rest = empty(p), sums[0], sums[1], sums[2]
    clear(sums)
    for r in range(len(params)):
        d, k = divmod(first + r, z.shape[1])
        design = (tree, term_starts, factor[d], columns[d], facts[d])
        restart(design, walk)
        start_trail(z[d, k], rests, squares)
        rank = math.nan if starts[r] == starts[r + 1] else 0.0
        fill(beta, rank)
        fill(rest, rank)
        for i in range(starts[r], starts[r + 1]):
            kept, height = reach(design, walk, nodes[i])
            project(walk, kept, height, rests, squares, amounts)
            set_multiple(weights[i], amounts[: padded(height)], scaled)
            add_coefficients(walk, height, scaled, beta)
            add_multiple(weights[i], rests[height], rest)
            rank += weights[i] * height
        to_user_units(beta, columns[d], k, params[r])
        totals[r, 0] = candidate_rss(dot(rest, rest), columns[d], p + k)
        totals[r, 1] = rank + (params.shape[1] - p)


@driver
def robust_penalties(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    shape: Indices,
    factor: Cube,
    columns: Cube,
    facts: Matrix,
    first: int,
    omega: Cube,
    penalties: MatrixOut,
) -> None:
    """Compute Σ e² h for each candidate's leverages h, from omega = Σ e² u u′."""
    h, p = factor.shape[1], factor.shape[2]
    walk, sums = allocate_walk(shape[0], shape[1], h, p), empty(h + 1)
    for r in range(len(penalties)):
        d = (first + r) // (columns.shape[2] - p)
        design = (tree, term_starts, factor[d], columns[d], facts[d])
        restart(design, walk)
        sums[0] = omega[r, 0, 0]
        for m in range(nodes.size):
            kept, height = reach(design, walk, nodes[m])
            for i in range(kept, height):
                sums[i + 1], q = sums[i], walk.basis[i, :h]
                for j in range(h):
                    sums[i + 1] += q[j] * dot(q, omega[r, 1 + j, 1:]) if q[j] else 0.0
            penalties[r, m] = sums[height]


@driver
def jackknife_residuals(
    tree: IndexMatrix,
    term_starts: Indices,
    nodes: Indices,
    shape: Indices,
    factor: Cube,
    columns: Cube,
    facts: Matrix,
    first: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    inverse: Cube,
    known: Cube,
    z: Cube,
    priced: Matrix,
    residuals: CubeOut,
) -> int:
    """Set residuals[r, m] to e / (1 − h) on these rows, and to 0 for barred candidates.

    Returns the first row to which a candidate gives leverage 1, or −1; its entry is NaN.
    """
    rows, h, p = X.shape[1], factor.shape[1], factor.shape[2]
    walk, block = allocate_walk(shape[0], shape[1], h, p), allocate_rows(rows, h, p, known)
    n, room, stopper = block.roots.size, len(walk.basis), -1
    rests = aligned_empty(room, h)
    squares = empty(room)
    amounts = empty(h)
    values = empty(n)
    errors, slack = empty(room, n), empty(room, n)
    for r in range(len(residuals)):
        d, k = divmod(first + r, z.shape[1])
        design = (tree, term_starts, factor[d], columns[d], facts[d])
        root, tolerance = roots[d % len(roots)], leverage_tolerance(facts[d])
        start_trail(z[d, k], rests, squares)
        for start in range(0, rows, n):
            load_basis(X[d], root, start, inverse[d], known[d], columns[d], facts[d], block)
            load_columns(Y[d, :, k : k + 1], start, block.roots, columns[d], p + k, errors)
            for t in range(n):
                slack[0, t] = 1.0 - block.basis[0, t] ** 2
            restart(design, walk)
            for m in range(nodes.size):
                kept, height = reach(design, walk, nodes[m])
                project(walk, kept, height, rests, squares, amounts)
                for i in range(kept, height):
                    fill(values, 0.0)
                    for j in range(h):
                        if walk.basis[i, j]:
                            add_multiple(walk.basis[i, j], block.basis[1 + j], values)
                    subtract_multiple(errors[i], amounts[i], values, errors[i + 1])
                    set_product(values, values, values)
                    subtract_multiple(slack[i], 1.0, values, slack[i + 1])
                out = residuals[r, m, start : start + n]
                if math.isnan(priced[r % len(priced), m]):
                    fill(out, 0.0)
                    continue
                stopped = False
                for t in range(0, out.size, WIDTH):
                    store_first(
                        out, t, out.size - t, load(errors[height], t) / load(slack[height], t)
                    )
                    stopped |= anywhere(load(slack[height], t) <= tolerance)
                for t in range(out.size if stopped else 0):
                    if slack[height, t] <= tolerance:
                        out[t], stopper = math.nan, start + t if stopper < 0 else stopper
    return stopper
