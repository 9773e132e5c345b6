"""The candidates as the tree that the kernels walk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.arrays import Bools, Ints
from ..kernels.subsets import LEVEL, TERM, mark_terms


@dataclass(frozen=True, eq=False)
class Tree:
    """Candidate m is node nodes[m] of `table`; see `kernels.subsets` and `kernels.candidates`."""

    table: Ints
    nodes: Ints
    term_starts: Ints
    kind: int
    fixed: int

    @cached_property
    def shape(self) -> Ints:
        """The depth, and a bound on the columns in a node."""
        depth = int(self.table[:, LEVEL].max())
        return np.array([depth, np.sort(np.diff(self.term_starts))[::-1][:depth].sum()])

    @cached_property
    def heights(self) -> Ints:
        """The number of columns in each candidate, if they are nested."""
        heights: Ints = self.term_starts[self.table[self.nodes, LEVEL]]
        return heights

    @cached_property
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
