"""The model space of all subsets, within the limits that the user and a formula set."""

import math
from dataclasses import replace

import numpy as np

from ..data.schema import Schema
from ..data.terms import TermIndex
from ..kernels.arrays import Ints
from ..kernels.averaging.model_space import SUBSETS, grow_subsets
from .model_space import Choice, ModelSpace, Unlisted
from .models import MAX_CANDIDATES, Subsets, requirements

# The most that a search takes, beyond those in every candidate: terms, their columns, and one's.
MAX_SEARCHED_TERMS, _MAX_COLUMNS, _MAX_WIDTH = 200, 400, 60
# Choosing among more terms than this overfits under Mallows' own penalty.
_MANY_TERMS, _PENALTY_OF_MANY = 22, 2.0


def _excess(count: int | None, terms: int) -> str:
    if count is None:
        number = "more than that"
    else:
        number = f"{count:,}" if count < 10**18 else f"about 10^{math.log10(count):.0f}"
    return (
        f"there can be at most {MAX_CANDIDATES:,} listed candidates, but the subsets of "
        f"{terms:,} terms give {number}"
    )


def too_many(reason: str, terms: int, rows: int) -> ValueError:
    """Return the error for subsets that can be neither listed nor searched, with the ways out."""
    message = (
        f"{reason}. Use subsets(max_terms=...), subsets(always=...), nested() or a list of models"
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


def _walk_order(schema: Schema, choice: Choice) -> Ints:
    """Put a term before those that need it, and a factor before a column that it may determine."""
    encoding, widths = schema.encoding, np.diff(schema.term_starts)
    degrees = (
        np.array([len(factors) for factors in encoding.factors]) if encoding else widths.copy()
    )
    for needed, needing in choice.needs:
        degrees[needing] = max(degrees[needing], degrees[needed] + 1)
    optional = np.ones(widths.size, bool)
    optional[list(choice.always)] = False
    return np.lexsort((-widths, degrees, optional))


def _seed(schema: Schema, choice: Choice, unlisted: Unlisted, rows: int) -> ModelSpace:
    """Return the space that a search starts from, or refuse one that is too large."""
    fixed = len(choice.always)
    widths = np.diff(schema.term_starts)[unlisted.order[fixed:]]
    if widths.size > MAX_SEARCHED_TERMS or widths.sum() > _MAX_COLUMNS:
        reason = (
            f"a search takes at most {MAX_SEARCHED_TERMS} terms with {_MAX_COLUMNS} columns in "
            f"all, not {widths.size:,} with {widths.sum():,}"
        )
        reason += f"; and {unlisted.excess}" if unlisted.excess else ""
        raise too_many(reason, unlisted.order.size, rows)
    if widths.max() > _MAX_WIDTH:
        widest = schema.terms[unlisted.order[fixed + widths.argmax()]]
        raise ValueError(
            f"a search of the subsets takes terms of at most {_MAX_WIDTH} columns, but {widest!r} "
            f"has {widths.max()}; give it to absorb, or to subsets(always=...)"
        )
    levels = np.arange(fixed + 1)
    tree = np.column_stack([np.append(-1, unlisted.order[:fixed]), levels - 1, levels])
    return ModelSpace(schema, tree, levels[fixed:], SUBSETS, fixed, choice, unlisted=unlisted)


def subset_space(models: Subsets, schema: Schema, rows: int) -> ModelSpace:
    """Grow the tree, or only its seed if it is to be searched; `rows` only shapes the advice."""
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
    choice = Choice(tuple(always), needs, most if most < free else None)
    order = _walk_order(schema, choice)
    arguments = order, len(always), most, *_constraints(order, needs, clashes)
    # Terms that nothing holds back may give too many by themselves, with no need to count the rest.
    bound = always.union((b for a, b in needs if a not in always), *clashes)
    count = _count_subsets(widths.size - len(bound), most)
    is_exact = bound == always
    if count <= MAX_CANDIDATES and not is_exact:
        count = grow_subsets(*arguments, MAX_CANDIDATES + len(always), None) - len(always)
    excess = _excess(count if is_exact else None, widths.size) if count > MAX_CANDIDATES else None
    if excess and models.search is False:
        raise too_many(excess, widths.size, rows)
    penalty = _PENALTY_OF_MANY if free > _MANY_TERMS else 1.0
    if excess or (models.search and count > 1):
        return replace(
            _seed(schema, choice, Unlisted(order, clashes, excess), rows), penalty=penalty
        )
    tree = np.empty((count + len(always), 3), np.int64)
    grow_subsets(*arguments, len(tree), tree)
    nodes = np.arange(len(always), len(tree))
    return ModelSpace(schema, tree, nodes, SUBSETS, len(always), choice, penalty=penalty)
