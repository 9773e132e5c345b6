"""From any description of the candidates to their tree."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.reading import read_rows
from ..data.rows import Rows
from ..data.schema import Schema
from ..data.sources import read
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


def _any_tree(models: Any, schema: Schema, rows: int) -> Tree:
    if not isinstance(models, Subsets | Nested):
        return listed_tree(models, schema)
    if schema.p <= _CACHED_TERMS and not schema.encoding:  # simulations ask for the same again
        return _remembered_tree(models, schema)
    return _described_tree(models, schema, rows)


def build_tree(models: Any, schema: Schema, rows: int) -> Tree:
    """Build the tree for a design of so many rows, or refuse one that is too large."""
    tree = _any_tree(models, schema, rows)
    if schema.encoding and schema.encoding.reliances and (pairs := _parted(tree, schema)):
        lender, term = (schema.terms[position] for position in pairs[0])
        raise ValueError(
            f"these data were compressed with {term!r} coded relative to {lender!r}, so a "
            "candidate cannot hold it alone; fit from the rows, add the margin or intercept that "
            f"the two share, or use subsets(needs={{{term!r}: {lender!r}}})"
        )
    return tree


def _parted(tree: Tree, schema: Schema) -> list[tuple[int, int]]:
    """Return the reliances (i, j) for which some candidate holds term j without term i."""
    assert schema.encoding
    held = tree.models()
    return [(i, j) for i, j in schema.encoding.reliances if (held[:, j] & ~held[:, i]).any()]


def read_for_candidates(
    models: Any, X: Any, y: Any, data: Any, intercept: object, sample_weight: Any, missing: object
) -> Rows | Compressed:
    """Read a fit's data so that each candidate spans what its own formula would.

    In x:g + x:h, the second term lacks a column, because the first spans x. If a candidate holds it
    alone, it gets that column back, and those that hold both drop it as they do any dependent one.
    """
    source = read(X, y, data, intercept, sample_weight, missing)
    schema = source.schema
    if not (isinstance(X, str) and schema.encoding and schema.encoding.reliances):
        return source
    assert isinstance(source, Rows)
    # An iterator can be read only once, so allow for any candidates.
    tree = _any_tree(
        Subsets() if isinstance(models, Iterator) else models, schema, source.Y.shape[1]
    )
    held, terms = tree.models(), np.array(schema.terms, dtype=object)
    beside = {terms[j]: set(terms[held[held[:, j]].all(axis=0)]) for _, j in _parted(tree, schema)}
    return read_rows(X, y, data, intercept, sample_weight, missing, beside) if beside else source
