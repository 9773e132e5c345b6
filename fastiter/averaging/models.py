"""How the user describes the candidate models."""

import graphlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..data.schema import Schema
from ..data.terms import LONGEST_LIST, Term, TermIndex, is_term, read_list, read_terms
from ..support import options

MAX_CANDIDATES = LONGEST_LIST


@dataclass(frozen=True)
class Subsets:
    """All subsets of the terms; see `subsets`."""

    always: tuple[Term, ...] = ()
    max_terms: int | None = None
    exclude: tuple[tuple[Term, ...], ...] = ()
    needs: tuple[tuple[Term, Term], ...] = ()  # (needed, needing)
    search: bool | None = None


@dataclass(frozen=True)
class Nested:
    """A nested sequence of the terms; see `nested`."""

    start: int = 0


def subsets(
    always: Any = (),
    max_terms: int | None = None,
    exclude: Any = (),
    needs: Any = None,
    search: bool | None = None,
) -> Subsets:
    """Take every subset of the terms as a candidate; past 2²² of them, search among them.

    An interaction enters only with its margins, and a power with the lower powers that the formula
    has. A subset in which a term adds nothing to the rank gets no weight.

    Parameters
    ----------
    always : term or sequence of terms, default ()
        Terms, by name or position, that every candidate holds.
    max_terms : int, optional
        The most terms in a candidate beyond `always`.
    exclude : sequence of pairs of terms, default ()
        Pairs that never go together.
    needs : mapping, optional
        For a term, the term or terms without which it never enters: ``{"b": "a"}`` allows b only
        with a. Needs carry along a chain, and must not form a cycle.
    search : bool, optional
        True searches however few the subsets are, and False refuses more than can be listed. A
        searched fit's `models` are those that the search kept.

    Returns
    -------
    Subsets
        For the `models` argument of `average` and `candidates`.
    """
    listed = read_list(exclude)
    pairs = tuple(read_terms(pair, "exclude") for pair in listed or ())
    if listed is None or any(len(pair) != 2 for pair in pairs):
        raise options.refuse("exclude", exclude, 'a list of pairs, such as [("wt", "disp")]')
    most = None if max_terms is None else options.whole("max_terms", max_terms)
    needs = {} if needs is None else needs
    if not (isinstance(needs, Mapping) and all(map(is_term, needs))):
        raise options.refuse("needs", needs, 'a mapping from a term to terms, such as {"b": "a"}')
    links = tuple((a, b) for b, needed in needs.items() for a in read_terms(needed, "needs"))
    search = None if search is None else options.flag("search", search)
    return Subsets(read_terms(always, "always"), most, pairs, links, search)


def nested(start: int = 0) -> Nested:
    """Take the first `start` terms as a candidate, and then one more term at a time.

    Parameters
    ----------
    start : int, default 0
        The number of terms in the smallest candidate.

    Returns
    -------
    Nested
        For the `models` argument of `average` and `candidates`.
    """
    return Nested(options.whole("start", start))


def margins(schema: Schema) -> list[tuple[int, int]]:
    """Return the pairs (margin, interaction) among a formula's terms."""
    factors = schema.encoding.factors if schema.encoding else ()
    return [
        (i, j)
        for j, whole in enumerate(factors)
        if len(whole) > 1
        for i, part in enumerate(factors)
        if part < whole
    ]


def requirements(schema: Schema, models: Subsets | None = None) -> list[tuple[int, int]]:
    """Return every pair of positions (needed term, needing term), direct or through a chain.

    They come from a formula's margins and powers, and from the `needs` of any subsets. All the
    pairs in which a term needs another come before those in which it is needed.
    """
    pairs = [*margins(schema), *(schema.encoding.powers if schema.encoding else ())]
    if models is not None and models.needs:
        find = TermIndex(schema)
        pairs += [(find(needed), find(needing)) for needed, needing in models.needs]
    needs: dict[int, set[int]] = {}
    for needed, needing in pairs:
        needs.setdefault(needing, set()).add(needed)
    try:
        order = [term for term in graphlib.TopologicalSorter(needs).static_order() if term in needs]
    except graphlib.CycleError as error:
        cycle = " needs ".join(repr(schema.terms[term]) for term in reversed(error.args[1]))
        raise ValueError(f"needs must not form a cycle, but {cycle}") from None
    for term in order:
        needs[term] = needs[term].union(*(needs.get(needed, ()) for needed in needs[term]))
    return [(needed, term) for term in order for needed in sorted(needs[term])]
