"""The model space of all subsets, within the limits that the user and a formula set."""

import math

import numpy as np

from ..data.schema import Schema
from ..data.terms import TermIndex
from ..kernels.arrays import Ints
from ..kernels.averaging.model_space import SUBSETS, grow_subsets
from .model_space import Choice, ModelSpace
from .models import MAX_CANDIDATES, Subsets, requirements


def _too_many(count: int | None, terms: int, rows: int) -> ValueError:
    if count is None:
        number = "more than that"
    else:
        number = f"{count:,}" if count < 10**18 else f"about 10^{math.log10(count):.0f}"
    message = (
        f"there can be at most {MAX_CANDIDATES:,} candidates, but the subsets of {terms:,} terms "
        f"give {number}. Use subsets(max_terms=...), subsets(always=...), nested() or a list of "
        "models"
    )
    if terms + 1 >= rows:
        message += (
            f". The full model also has {terms:,} terms for {rows:,} rows, which leaves no "
            'estimate of σ²: use criterion="aicc" with max_terms, or iterate'
        )
    return ValueError(message)


def _count_subsets(terms: int, most: int) -> int:
    if most >= terms:
        return int(2**terms)
    total = ways = 1
    for size in range(min(most, 200)):  # far past the limit by then
        ways = ways * (terms - size) // (size + 1)
        total += ways
    return total


def _constraints(
    order: Ints, needs: list[tuple[int, int]], clashes: set[tuple[int, int]]
) -> tuple[Ints, Ints, Ints]:
    """Return the obstacles that each term starts with, and how taking a term changes later ones.

    Taking a term removes an obstacle to each that needs it, and taking one of a clashing pair adds
    one to the other. The changes of the term at position i run from starts[i] to starts[i + 1].
    """
    position = np.argsort(order).tolist()
    effects = [(position[needed], position[needing], -1) for needed, needing in needs]
    for a, b in clashes:
        earlier, later = sorted((position[a], position[b]))
        effects.append((earlier, later, 1))
    table = np.array(sorted(effects), np.int64).reshape(-1, 3)
    obstacles = np.bincount(table[table[:, 2] < 0, 1], minlength=order.size)
    starts = np.searchsorted(table[:, 0], np.arange(order.size + 1))
    return obstacles, starts, table[:, 1:].copy()


def subset_space(models: Subsets, schema: Schema, rows: int) -> ModelSpace:
    """Grow the tree, or refuse one that is too large; `rows` only shapes the advice."""
    find = TermIndex(schema)
    widths = np.diff(schema.term_starts)
    needs = requirements(schema, models)
    always = {find(term) for term in models.always}
    always |= {needed for needed, needing in needs if needing in always}
    clashes = {(find(a), find(b)) for a, b in models.exclude}
    for a, b in clashes:
        if a == b or {a, b} <= always:
            raise ValueError(
                f"exclude separates {schema.terms[a]!r} from {schema.terms[b]!r}, "
                "but they are always together"
            )
    free = widths.size - len(always)
    most = free if models.max_terms is None else min(models.max_terms, free)
    if not (needs or clashes) and (count := _count_subsets(free, most)) > MAX_CANDIDATES:
        raise _too_many(count, widths.size, rows)

    # A term comes before those that need it, and a factor before a column that it may determine.
    encoding = schema.encoding
    degrees = (
        np.array([len(factors) for factors in encoding.factors]) if encoding else widths.copy()
    )
    for needed, needing in needs:
        degrees[needing] = max(degrees[needing], degrees[needed] + 1)
    optional = ~np.isin(np.arange(widths.size), list(always))
    order = np.lexsort((-widths, degrees, optional))
    constraints = _constraints(order, needs, clashes)
    arguments = order, len(always), most, *constraints, MAX_CANDIDATES + len(always)
    if needs or clashes:
        count = grow_subsets(*arguments, None) - len(always)
        if count > MAX_CANDIDATES:
            raise _too_many(None, widths.size, rows)
    tree = np.empty((count + len(always), 3), np.int64)
    grow_subsets(*arguments, tree)
    nodes, choice = np.arange(len(always), len(tree)), Choice(tuple(always), needs)
    return ModelSpace(schema, tree, nodes, SUBSETS, len(always), choice)
