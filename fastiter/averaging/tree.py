"""From a description of the candidates to the tree that the kernels walk."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.schema import Schema
from ..kernels.arrays import Bools, Ints
from ..kernels.candidates import LISTED, NESTED, SUBSETS
from ..kernels.subsets import LEVEL, TERM, grow_listed, grow_subsets, mark_terms
from ..support import options
from ..support.records import cached
from .models import MAX_CANDIDATES, Nested, Subsets, TermIndex, margins, read_list, read_terms

_CACHED_TERMS = 16


@dataclass(frozen=True, eq=False)
class Tree:
    """Candidate m is node nodes[m] of `table`; see `kernels.subsets` and `kernels.candidates`."""

    table: Ints
    nodes: Ints
    term_starts: Ints
    kind: int
    fixed: int

    @cached
    def shape(self) -> Ints:
        """The depth, and a bound on the columns in a node."""
        depth = int(self.table[:, LEVEL].max())
        return np.array([depth, np.sort(np.diff(self.term_starts))[::-1][:depth].sum()])

    @cached
    def unused(self) -> Bools | None:
        """A mask of the columns that no candidate holds, if there are any."""
        held = np.bincount(self.table[1:, TERM], minlength=self.term_starts.size - 1) > 0
        return None if held.all() else np.repeat(~held, np.diff(self.term_starts))

    def models(self, chosen: Any = slice(None)) -> Bools:
        """Return the terms of some candidates, as a boolean matrix."""
        nodes = np.ascontiguousarray(self.nodes[chosen])
        matrix = np.zeros((nodes.size, self.term_starts.size - 1), bool)
        mark_terms(self.table, nodes, matrix)
        return matrix


def _too_many(count: int | None, terms: int, rows: int) -> ValueError:
    number = (
        "more than that"
        if count is None
        else f"{count:,}"
        if count < 10**18
        else f"about 10^{math.log10(count):.0f}"
    )
    wide = (
        f'. The full model also has {terms:,} terms for {rows:,} rows, which leaves no estimate of σ²: use criterion="aicc" with max_terms, or iterate'
        if terms + 1 >= rows
        else ""
    )
    return ValueError(
        f"there can be at most {MAX_CANDIDATES:,} candidates, but the subsets of {terms:,} terms "
        f"give {number}. Use subsets(max_terms=...), subsets(always=...), nested() or a list of models{wide}"
    )


def _count_subsets(terms: int, most: int) -> int:
    if most >= terms:
        return int(2**terms)
    total = ways = 1
    for size in range(min(most, 200)):  # far past the limit by then
        ways = ways * (terms - size) // (size + 1)
        total += ways
    return total


def _subsets_tree(models: Subsets, schema: Schema, rows: int) -> Tree:
    find, widths, needs = TermIndex(schema), np.diff(schema.term_starts), margins(schema)
    always = {find(term) for term in models.always}
    always |= {margin for margin, interaction in needs if interaction in always}
    clashes = {(find(a), find(b)) for a, b in models.exclude}
    for a, b in clashes:
        if a == b or {a, b} <= always:
            raise ValueError(
                f"exclude separates {schema.terms[a]!r} from {schema.terms[b]!r}, but they are always together"
            )
    free = widths.size - len(always)
    most = free if models.max_terms is None else min(models.max_terms, free)
    if not (needs or clashes) and (count := _count_subsets(free, most)) > MAX_CANDIDATES:
        raise _too_many(count, widths.size, rows)

    # Margins come before their interactions, and a factor before a column that it may determine.
    degrees = [len(factors) for factors in schema.encoding.factors] if schema.encoding else widths
    order = np.lexsort((-widths, degrees, ~np.isin(np.arange(widths.size), list(always))))
    position = np.argsort(order)
    effects = [(position[margin], position[interaction], -1) for margin, interaction in needs]
    effects += [(*sorted((position[a], position[b])), 1) for a, b in clashes]
    table = np.array(sorted(effects), np.int64).reshape(-1, 3)
    obstacles = np.bincount(table[table[:, 2] < 0, 1], minlength=widths.size)
    starts = np.searchsorted(table[:, 0], np.arange(widths.size + 1))
    arguments = (
        order,
        len(always),
        most,
        obstacles,
        starts,
        table[:, 1:].copy(),
        MAX_CANDIDATES + len(always),
    )
    if needs or clashes:
        count = grow_subsets(*arguments, np.empty((0, 3), np.int64)) - len(always)
        if count > MAX_CANDIDATES:
            raise _too_many(None, widths.size, rows)
    tree = np.empty((count + len(always), 3), np.int64)
    grow_subsets(*arguments, tree)
    return Tree(tree, np.arange(len(always), len(tree)), schema.term_starts, SUBSETS, len(always))


def _nested_tree(models: Nested, schema: Schema) -> Tree:
    terms = schema.term_starts.size - 1
    start, levels = options.whole("nested's start", models.start, 0, terms), np.arange(terms + 1)
    table = np.column_stack([levels - 1, levels - 1, levels])
    return Tree(table, levels[start:], schema.term_starts, NESTED, start)


def _as_matrix(models: Any, schema: Schema) -> Bools:
    terms = schema.term_starts.size - 1
    if hasattr(type(models), "columns"):
        raise TypeError(
            "models must be a boolean array, with the terms in the design's order, not a frame"
        )
    if not (isinstance(models, np.ndarray) and models.ndim == 2):
        allowed = 'subsets(), nested(), a boolean matrix, or a list of terms for each candidate, such as [["a"], ["a", "b"]]'
        if (listed := read_list(models)) is None or None in (
            rows := [read_list(model) for model in listed]
        ):
            raise options.refuse("models", models, allowed)
        models = rows
    if not 0 < len(models) <= MAX_CANDIDATES:
        raise ValueError(
            f"models must list from 1 to {MAX_CANDIDATES:,} candidates, not {len(models):,}"
        )
    if len(models[0]) and isinstance(models[0][0], bool | np.bool_):
        if isinstance(models, list) and any(len(row) != terms for row in models):
            models = np.empty((0, 0))
        matrix = np.asarray(models)
        if matrix.dtype != bool or matrix.shape[1] != terms:
            raise ValueError(
                f"a boolean matrix of models needs True or False for each of the {terms} terms"
            )
        return matrix
    if isinstance(models, np.ndarray) and models.shape[1] == terms > 1:
        raise options.refuse("a matrix of models", models.dtype, "boolean")
    find, matrix = TermIndex(schema), np.zeros((len(models), terms), bool)
    for row, model in zip(matrix, models, strict=True):
        positions = [find(term) for term in read_terms(model, "each of models")]
        if len(set(positions)) < len(positions):
            raise options.refuse(
                "each of models", model, "distinct terms (a matrix of 0 and 1 must be boolean)"
            )
        row[positions] = True
    return matrix


def _listed_tree(models: Any, schema: Schema) -> Tree:
    matrix = _as_matrix(models, schema)
    for margin, interaction in margins(schema):
        if (matrix[:, interaction] & ~matrix[:, margin]).any():
            raise ValueError(
                f"a candidate holds {schema.terms[interaction]!r} without its margin {schema.terms[margin]!r}"
            )
    packed = np.ascontiguousarray(np.packbits(matrix, axis=1))
    _, firsts = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)
    matrix, nodes = np.ascontiguousarray(matrix[np.sort(firsts)]), np.empty(firsts.size, np.int64)
    table = np.empty((grow_listed(matrix, np.empty((0, 3), np.int64), nodes), 3), np.int64)
    grow_listed(matrix, table, nodes)
    return Tree(table, nodes, schema.term_starts, LISTED, 0)


def _described_tree(models: Subsets | Nested, schema: Schema, rows: int = 0) -> Tree:
    if isinstance(models, Nested):
        return _nested_tree(models, schema)
    return _subsets_tree(models, schema, rows)


_remembered_tree = functools.lru_cache(maxsize=32)(_described_tree)


def build_tree(models: Any, schema: Schema, rows: int) -> Tree:
    """Build the tree for a design of so many rows, or refuse one that is too large."""
    if not isinstance(models, Subsets | Nested):
        tree = _listed_tree(models, schema)
    elif schema.p <= _CACHED_TERMS and not schema.encoding:  # simulations ask for the same again
        return _remembered_tree(models, schema)
    else:
        tree = _described_tree(models, schema, rows)
    leader = schema.encoding.leading_factor if schema.encoding else None
    if leader is not None and not tree.models()[:, leader].all():
        raise ValueError(
            f"with no intercept, the other factors are coded relative to {schema.terms[leader]!r}; "
            "put that in every candidate, as subsets(always=...) does, or keep the intercept"
        )
    return tree
