"""Finding a design's terms by the names or positions that the user gives."""

import itertools
from typing import Any

import numpy as np

from ..kernels.arrays import Bools
from ..support import options
from .schema import Schema

# A term's name or position.
type Term = str | int

# No list of terms or of models can be longer.
LONGEST_LIST = 2**22


def is_term(value: object) -> bool:
    """Return whether a value can name a term."""
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def read_list(values: Any) -> list[Any] | None:
    """Return the items of anything but text, stopping past any length that could be valid."""
    if isinstance(values, str) or not np.iterable(values):
        return None
    return list(itertools.islice(values, LONGEST_LIST + 1))


def read_terms(values: Any, label: str) -> tuple[Term, ...]:
    """Return a term, or a list of terms, as a tuple."""
    if type(values) is tuple and not values:  # the default, which small fits must not wait on
        return values
    terms = read_list(values)
    terms = [values] if terms is None else terms
    if len(terms) > LONGEST_LIST or not all(map(is_term, terms)):
        raise options.refuse(label, values, "terms, given by name or position")
    return tuple(terms)


class TermIndex:
    """Finds a design's terms by name or position."""

    def __init__(self, schema: Schema, option: str = "models") -> None:
        self._schema, self._option = schema, option
        self._names = {name: position for position, name in enumerate(schema.terms)}

    def __call__(self, term: Term) -> int:
        """Return a term's position."""
        count = len(self._names)
        encoding = self._schema.encoding
        if not isinstance(term, str):
            if -count <= term < count:
                return int(term) % count
            raise ValueError(
                f"{self._option} refers to position {term}, but the terms run from 0 to {count - 1}"
            )
        if term in self._names:
            return self._names[term]
        # In a formula a:b is b:a, however it is spaced.
        parts = frozenset(term.replace(" ", "").split(":"))
        for position, factors in enumerate(encoding.factors if encoding else ()):
            if parts == {factor.replace(" ", "") for factor in factors}:
                return position
        terms = options.listing(self._schema.terms)
        raise ValueError(f"{self._option} names {term!r}, but the terms are {terms}")


def columns_of(terms: tuple[Term, ...], schema: Schema, option: str) -> Bools | None:
    """Return a mask of the columns of some terms, or None if there are no terms."""
    if not terms:
        return None
    held = np.isin(np.arange(len(schema.terms)), list(map(TermIndex(schema, option), terms)))
    return np.repeat(held, np.diff(schema.term_starts))
