"""From any description of the candidates to their tree."""

import functools
from typing import Any

import numpy as np

from ..data.schema import Schema
from ..kernels.candidates import NESTED
from ..support import options
from .listed_tree import listed_tree
from .models import Nested, Subsets
from .subset_tree import subset_tree
from .tree import Tree

_CACHED_TERMS = 16


def _nested_tree(models: Nested, schema: Schema) -> Tree:
    terms = schema.term_starts.size - 1
    start = options.whole("nested's start", models.start, 0, terms)
    levels = np.arange(terms + 1)
    table = np.column_stack([levels - 1, levels - 1, levels])
    return Tree(table, levels[start:], schema.term_starts, NESTED, start)


def _described_tree(models: Subsets | Nested, schema: Schema, rows: int = 0) -> Tree:
    if isinstance(models, Nested):
        return _nested_tree(models, schema)
    return subset_tree(models, schema, rows)


_remembered_tree = functools.lru_cache(maxsize=32)(_described_tree)


def build_tree(models: Any, schema: Schema, rows: int) -> Tree:
    """Build the tree for a design of so many rows, or refuse one that is too large."""
    if not isinstance(models, Subsets | Nested):
        tree = listed_tree(models, schema)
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
