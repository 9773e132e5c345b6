"""The candidates, as the tree that the kernels walk."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.schema import Schema
from ..kernels.arrays import Bools, Ints
from ..kernels.averaging.model_space import LEVEL, LISTED, TERM, Space, grow_listed, mark_terms


class Choice(NamedTuple):
    """The subsets that some candidates were chosen from, perhaps by looking at the data."""

    always: tuple[int, ...]
    needs: list[tuple[int, int]]  # (needed, needing), direct or through a chain
    max_terms: int | None = None  # if it rules some subset out


class Unlisted(NamedTuple):
    """What a search must know of the subsets, beyond their `Choice`."""

    order: Ints  # in which the walk takes the terms, with the `always` ones first
    clashes: set[tuple[int, int]]
    excess: str | None  # why they cannot be listed, unless the user chose to search


def distinct_models(models: Bools) -> tuple[Ints, Ints]:
    """Return where each distinct row first stands, in sorted order, and which one each row is."""
    packed = np.ascontiguousarray(np.packbits(models, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, which


def _grow(models: Bools, order: Ints) -> tuple[Ints, Ints]:
    models, nodes = np.ascontiguousarray(models), np.empty(len(models), np.int64)
    table = np.empty((grow_listed(models, order, None, nodes), 3), np.int64)
    grow_listed(models, order, table, nodes)
    return table, nodes


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """Candidate m is node nodes[m] of `table`; `kernels.averaging.model_space` has the rest."""

    schema: Schema
    table: Ints
    nodes: Ints
    kind: int
    fixed: int = 0
    choice: Choice | None = None
    parent: ModelSpace | None = None  # the space that these are the best of, or were found in
    may_saturate: bool = False  # with a known variance, a candidate needs no residual df
    unlisted: Unlisted | None = None  # if so, it holds only the smallest, and is to be searched
    penalty: float = 1.0  # multiplies σ² in the Mallows penalties

    @classmethod
    def of(cls, schema: Schema, models: Bools, choice: Choice | None = None) -> ModelSpace:
        """Grow the tree of a boolean matrix, in which a model that stands twice counts once."""
        models = models[np.sort(distinct_models(models)[0])]
        order = np.argsort(~models.all(axis=0), kind="stable")  # what all share is fitted once
        return cls(schema, *_grow(models, order), LISTED, 0, choice)

    def found(self, models: Bools) -> ModelSpace:
        """Return distinct subsets that a search of this space found, under its rules and guide."""
        assert self.unlisted is not None
        table, nodes = _grow(models, self.unlisted.order)
        return replace(self, table=table, nodes=nodes, parent=self, unlisted=None)

    def __len__(self) -> int:
        return self.nodes.size

    @cached_property
    def arrays(self) -> Space:
        """The space as the kernels take it."""
        starts, depth = self.schema.term_starts, int(self.table[:, LEVEL].max())
        most = int(np.sort(np.diff(starts))[::-1][:depth].sum())
        shape = depth, most, self.kind, self.fixed, self.schema.intercept, self.may_saturate
        return Space(self.table, self.nodes, starts, *shape)

    @cached_property
    def unused(self) -> Bools | None:
        """A mask of any columns outside the full model, which is the union of listed candidates."""
        if self.choice is not None:
            return None
        held = np.bincount(self.table[1:, TERM], minlength=self.schema.term_starts.size - 1) > 0
        return None if held.all() else np.repeat(~held, np.diff(self.schema.term_starts))

    def models(self, chosen: Any = slice(None)) -> Bools:
        """Return the terms of some candidates, as a boolean matrix."""
        nodes = np.ascontiguousarray(self.nodes[chosen])
        matrix = np.zeros((nodes.size, self.schema.term_starts.size - 1), bool)
        mark_terms(self.table, nodes, matrix)
        return matrix

    def keeping(self, kept: Ints) -> ModelSpace:
        """Return some of the candidates, with the full model and the guide of them all."""
        return replace(self, nodes=self.nodes[kept], parent=self.parent or self)

    @cached_property
    def shared(self) -> ModelSpace | None:
        """The one model of the terms that every candidate holds, if there are any."""
        if self.parent is not None:  # keeping the best of them leaves the criterion as it was
            return self.parent.shared
        terms = self.models(slice(None if self.kind == LISTED else 1)).all(axis=0)
        return ModelSpace.of(self.schema, terms[None]) if terms.any() else None

    @cached_property
    def guide(self) -> ModelSpace:
        """The models that steer the guided interval, which must not depend on the data.

        For a choice among subsets they are the smallest and the full model, each term added alone
        with what it needs, and each term dropped alone with what needs it.
        """
        if self.parent is not None:
            return self.parent.guide
        if self.choice is None:
            return self
        with_needs = np.eye(self.schema.term_starts.size - 1, dtype=bool)
        for needed, needing in self.choice.needs:
            with_needs[needing, needed] = True
        always = np.isin(np.arange(len(with_needs)), self.choice.always)
        added, dropped = always | with_needs[~always], ~with_needs.T[~always]
        return ModelSpace.of(self.schema, np.vstack([always, added, dropped, np.ones_like(always)]))
