"""A model space as a tree: each node adds one term to its parent, and node 0 is the empty model."""

from typing import NamedTuple

from ..arrays import (
    BoolMatrix,
    BoolMatrixOut,
    IndexMatrix,
    IndexMatrixOut,
    Indices,
    IndicesOut,
    Matrix,
    MatrixOut,
    Vector,
    VectorOut,
)
from ..jit.compiler import driver, kernel
from ..jit.memory import empty_indices

# The columns of a tree.
TERM, PARENT, LEVEL = 0, 1, 2
# Which candidates are barred for adding nothing: none, those with a term that adds no rank, or
# those whose last term is constant.
LISTED, SUBSETS, NESTED = 0, 1, 2


class Space(NamedTuple):
    """Candidate m is node nodes[m] of the tree."""

    tree: IndexMatrix
    nodes: Indices
    term_starts: Indices  # each term's first column, and then p
    depth: int
    most_columns: int  # a bound on those in one node
    kind: int
    fixed: int  # so many levels are in every candidate, and never bar one
    intercept: bool
    may_saturate: bool  # or else a candidate with no residual df is barred


class Weights(NamedTuple):
    """Of some replications, number r owns entries starts[r] to starts[r + 1] of the others."""

    starts: Indices
    candidates: Indices
    weights: Vector


@driver
def grow_subsets(
    order: Indices,
    fixed: int,
    max_terms: int,
    obstacles: Indices,
    starts: Indices,
    effects: IndexMatrix,
    limit: int,
    tree: IndexMatrixOut | None,
) -> int:
    """List, depth first, the subsets of `order` that hold its first `fixed` terms.

    A term may enter when its count of obstacles is zero. The term at position i changes those
    counts by the (position, change) pairs effects[starts[i] : starts[i + 1]]. Returns the number of
    nodes, stopping past `limit`, and stores them in any `tree`.
    """
    terms = order.size
    blocked = empty_indices(terms)
    position = empty_indices(terms + 1)
    node = empty_indices(terms + 1)
    for i in range(terms):
        blocked[i] = obstacles[i]
    if tree is not None:
        tree[0, TERM], tree[0, PARENT], tree[0, LEVEL] = -1, -1, 0
    position[0], node[0] = -1, 0
    count, level, following = 1, 0, 0 if fixed else terms - 1
    # Children come in falling order, so that the columns each needs have just been worked on.
    while count <= limit:
        if following > position[level] and level < fixed + max_terms:
            if blocked[following] and level >= fixed:
                following -= 1
                continue
            if tree is not None:
                tree[count, TERM], tree[count, PARENT] = order[following], node[level]
                tree[count, LEVEL] = level + 1
            level, sign, changed = level + 1, 1, following
            position[level], node[level], count = following, count, count + 1
            following = level if level < fixed else terms - 1
        elif level > fixed:
            sign, changed = -1, position[level]
            following, level = changed - 1, level - 1
        else:
            break
        for pair in range(starts[changed], starts[changed + 1]):
            blocked[effects[pair, 0]] += sign * effects[pair, 1]
    return count


@kernel
def mark_terms(tree: IndexMatrix, nodes: Indices, models: BoolMatrixOut) -> None:
    """Set models[i, t] for each term t of nodes[i]."""
    for i in range(nodes.size):
        node = nodes[i]
        while node:
            models[i, tree[node, TERM]], node = True, tree[node, PARENT]


@kernel
def sum_importance(space: Space, support: Weights, importance: MatrixOut) -> None:
    """Add the weight of each of a replication's candidates to each of its terms."""
    for r in range(len(importance)):
        for i in range(support.starts[r], support.starts[r + 1]):
            node = space.nodes[support.candidates[i]]
            while node:
                importance[r, space.tree[node, TERM]] += support.weights[i]
                node = space.tree[node, PARENT]


@kernel
def pack_weights(
    weights: Matrix, starts: IndicesOut, candidates: IndicesOut, packed: VectorOut
) -> int:
    """List each row's positive weights, and return their number."""
    count = starts[0] = 0
    for r in range(len(weights)):
        for m in range(weights.shape[1]):
            candidates[count], packed[count] = m, weights[r, m]
            count += weights[r, m] > 0.0
        starts[r + 1] = count
    return count


@driver
def grow_listed(
    models: BoolMatrix, order: Indices, tree: IndexMatrixOut | None, nodes: IndicesOut
) -> int:
    """Give each model a node, sharing the terms that it starts with with the model before it.

    Terms enter in this `order`. Returns the number of nodes, and stores them in any `tree`.
    """
    terms = models.shape[1]
    path, count = empty_indices(terms + 1), 1
    path[0] = 0
    if tree is not None:
        tree[0, TERM], tree[0, PARENT], tree[0, LEVEL] = -1, -1, 0
    for m in range(len(models)):
        level, shared = 0, m > 0
        for term in order:
            shared = shared and models[m, term] == models[m - 1, term]
            level += models[m, term]
            if models[m, term] and not shared:
                if tree is not None:
                    tree[count, TERM] = term
                    tree[count, PARENT] = path[level - 1]
                    tree[count, LEVEL] = level
                path[level], count = count, count + 1
        nodes[m] = path[level]
    return count
