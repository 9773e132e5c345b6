"""How the user describes the candidate models."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.schema import Schema
from ..support import options

# A term's name or position.
Term = str | int

MAX_CANDIDATES = 2**22


@dataclass(frozen=True)
class Subsets:
    """All subsets of the terms; see `subsets`."""

    always: tuple[Term, ...] = ()
    max_terms: int | None = None
    exclude: tuple[tuple[Term, ...], ...] = ()


@dataclass(frozen=True)
class Nested:
    """A nested sequence of the terms; see `nested`."""

    start: int = 0


def _is_term(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def read_list(values: Any) -> list[Any] | None:
    """Return the items of anything but text, stopping past any length that could be valid."""
    if isinstance(values, str) or not np.iterable(values):
        return None
    return list(itertools.islice(values, MAX_CANDIDATES + 1))


def read_terms(values: Any, label: str) -> tuple[Term, ...]:
    """Return a term, or a list of terms, as a tuple."""
    terms = read_list(values)
    terms = [values] if terms is None else terms
    if len(terms) > MAX_CANDIDATES or not all(map(_is_term, terms)):
        raise options.refuse(label, values, "terms, given by name or position")
    return tuple(terms)


def subsets(always: Any = (), max_terms: int | None = None, exclude: Any = ()) -> Subsets:
    """Take every subset of the terms as a candidate, up to 2²² of them.

    An interaction enters only with its margins. A subset in which a term adds nothing to the rank
    gets no weight.

    Parameters
    ----------
    always : term or sequence of terms, default ()
        Terms, by name or position, that every candidate holds.
    max_terms : int, optional
        The most terms in a candidate beyond `always`.
    exclude : sequence of pairs of terms, default ()
        Pairs that never go together.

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
    return Subsets(read_terms(always, "always"), most, pairs)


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


class TermIndex:
    """Finds a design's terms by name or position."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._names = {name: position for position, name in enumerate(schema.terms)}

    def __call__(self, term: Term) -> int:
        """Return a term's position."""
        count = len(self._names)
        encoding = self._schema.encoding
        if not isinstance(term, str):
            if -count <= term < count:
                return int(term) % count
            raise ValueError(
                f"models refers to position {term}, but the terms run from 0 to {count - 1}"
            )
        if term in self._names:
            return self._names[term]
        # In a formula a:b is b:a, however it is spaced.
        parts = frozenset(term.replace(" ", "").split(":"))
        for position, factors in enumerate(encoding.factors if encoding else ()):
            if parts == {factor.replace(" ", "") for factor in factors}:
                return position
        raise ValueError(
            f"models names {term!r}, but the terms are {options.listing(self._schema.terms)}"
        )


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
