"""From any description of the candidates to their model space."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.reading import read_rows
from ..data.rows import Rows
from ..data.schema import Schema
from ..data.sources import read
from ..kernels.arrays import Bools
from ..kernels.averaging.model_space import NESTED
from ..support import options
from .listed import listed_space
from .model_space import ModelSpace
from .models import Nested, Subsets
from .subsets import subset_space

_CACHED_TERMS = 16


def _nested_space(models: Nested, schema: Schema) -> ModelSpace:
    terms = schema.term_starts.size - 1
    start = options.whole("nested's start", models.start, 0, terms)
    levels = np.arange(terms + 1)
    table = np.column_stack([levels - 1, levels - 1, levels])
    return ModelSpace(schema, table, levels[start:], NESTED, start)


def _described_space(models: Subsets | Nested, schema: Schema, rows: int = 0) -> ModelSpace:
    if isinstance(models, Nested):
        return _nested_space(models, schema)
    return subset_space(models, schema, rows)


_remembered_space = functools.lru_cache(maxsize=32)(_described_space)


def _any_space(models: Any, schema: Schema, rows: int) -> ModelSpace:
    if not isinstance(models, Subsets | Nested):
        return listed_space(models, schema)
    if schema.p <= _CACHED_TERMS and not schema.encoding:  # simulations ask for the same again
        return _remembered_space(models, schema)
    return _described_space(models, schema, rows)


def build_space(models: Any, schema: Schema, rows: int) -> ModelSpace:
    """Build the space for a design of so many rows, or refuse one that is too large."""
    space = _any_space(models, schema, rows)
    if schema.encoding and schema.encoding.reliances and (pairs := _parted(space, schema)):
        lender, term = (schema.terms[position] for position in pairs[0])
        raise ValueError(
            f"these data were compressed with {term!r} coded relative to {lender!r}, so a "
            "candidate cannot hold it alone; fit from the rows, add the margin or intercept that "
            f"the two share, or use subsets(needs={{{term!r}: {lender!r}}})"
        )
    return space


def _telling_models(space: ModelSpace) -> Bools:
    """Return models that show which terms go without which: for a search, the guide's."""
    return (space if space.unlisted is None else space.guide).models()


def _parted(space: ModelSpace, schema: Schema) -> list[tuple[int, int]]:
    """Return the reliances (i, j) for which some candidate holds term j without term i."""
    assert schema.encoding
    held = _telling_models(space)
    return [(i, j) for i, j in schema.encoding.reliances if (held[:, j] & ~held[:, i]).any()]


def read_for_candidates(models: Any, X: Any, *arguments: Any) -> Rows | Compressed:
    """Read a fit's data, given as for `read`, so that each candidate spans what its formula would.

    In x:g + x:h, the second term lacks a column, because the first spans x. If a candidate holds it
    alone, it gets that column back, and those that hold both drop it as they do any dependent one.
    """
    source = read(X, *arguments)
    schema = source.schema
    if not (isinstance(X, str) and schema.encoding and schema.encoding.reliances):
        return source
    assert isinstance(source, Rows)
    # An iterator can be read only once, so allow for any candidates.
    space = _any_space(
        Subsets() if isinstance(models, Iterator) else models, schema, source.Y.shape[1]
    )
    held, terms = _telling_models(space), np.array(schema.terms, dtype=object)
    beside = {terms[j]: set(terms[held[held[:, j]].all(axis=0)]) for _, j in _parted(space, schema)}
    return read_rows(X, *arguments, beside=beside) if beside else source
