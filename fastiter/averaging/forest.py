"""A tree of candidates on compressed data, and the calls to the kernels that walk it."""

from dataclasses import dataclass

import numpy as np

from ..data.compressed import Compressed
from ..inference.contrasts import Basis, Tile
from ..inference.exact import Smoothers
from ..kernels.arrays import Floats, Ints
from ..kernels.candidates import NESTED, project_candidates
from ..kernels.estimates import estimate_candidates
from ..kernels.nested import estimate_nested, project_nested
from ..support.workers import BLOCK_COST, spans
from .support import Projection
from .tree import Tree

_CACHED_BYTES = 2**22
MAX_RESIDUAL_ENTRIES = 2**27

# The tree's table, term starts, nodes and shape; then the factor, columns and facts of the data.
Walk = tuple[Ints, Ints, Ints, Ints, Floats, Floats, Floats]


@dataclass(eq=False, repr=False)
class Forest:
    """One tree of candidates for each design."""

    tree: Tree
    basis: Basis
    workers: int

    @property
    def data(self) -> Compressed:
        """The compression."""
        return self.basis.data

    @property
    def count(self) -> int:
        """The number of candidates."""
        return self.tree.nodes.size

    @property
    def entries(self) -> int:
        """The number of residuals in one replication."""
        length: int = self.basis.z.shape[2]
        return self.tree.nodes.size * length

    @property
    def is_small(self) -> bool:
        """Whether one replication's residuals fit in the cache."""
        return 8 * self.entries <= _CACHED_BYTES

    @property
    def is_too_large(self) -> bool:
        """Whether one replication's residuals are past the limit."""
        return self.entries > MAX_RESIDUAL_ENTRIES

    def check_residuals(self, need: str) -> None:
        """Refuse what would hold too many residuals."""
        if self.is_too_large:
            raise ValueError(
                f"{need} holds {self.data.z.shape[2]:,} numbers for each of {self.count:,} "
                f"candidates, past its limit of {MAX_RESIDUAL_ENTRIES:,}. Use fewer candidates, "
                'or criterion="aicc" and intervals by method="full"'
            )

    def walk(self, nodes: Ints, designs: slice | None = None) -> Walk:
        """Return the arguments that every walking kernel starts with."""
        tree, data = self.tree, self.data
        factor, columns, facts = data.factor, data.columns, data.facts
        if designs is not None and len(facts) > 1:
            factor, columns, facts = factor[designs], columns[designs], facts[designs]
        return tree.table, tree.term_starts, nodes, tree.shape, factor, columns, facts

    def spans(self, length: int | None = None) -> list[tuple[int, int]]:
        """Cut the replications into blocks, given the `length` of a candidate's residuals."""
        entries = self.count * length if length else self.entries
        size = min(_CACHED_BYTES / (8 * entries), BLOCK_COST / (400 + 4 * entries))
        return spans(self.data.replications, size)

    def _project(
        self, first: int, last: int, vectors: Floats, residuals: bool, rss: bool
    ) -> Projection:
        data, tree, count, h = self.data, self.tree, self.count, vectors.shape[-1]
        designs = data.designs(first, last)
        grouped = vectors.reshape(designs.stop - designs.start, -1, h)
        shape = grouped.shape[:2]
        # The kernel skips an output that has no room for candidates.
        with_residuals = count if residuals else 0
        with_rss = count if rss else 0
        left = np.empty((*shape, with_residuals, h))
        sums = np.empty((*shape, with_rss))
        k = np.empty((2, shape[0], count))
        walk = *_, columns, facts = self.walk(tree.nodes, designs)
        rest = data.schema.intercept, first % data.z.shape[1], grouped, left, sums, k
        if not (tree.kind == NESTED and project_nested(tree.heights, columns, facts, *rest)):
            project_candidates(*walk, tree.kind, tree.fixed, *rest)
        outer = vectors.shape[:-1]
        left = left.reshape(*outer, with_residuals, h)
        return Projection(left, sums.reshape(*outer, with_rss), k[0], k[1])

    def project(self, first: int, last: int, residuals: bool, rss: bool) -> Projection:
        """Fit every candidate for a span of replications."""
        z = self.data.z.reshape(-1, self.data.z.shape[2])
        return self._project(first, last, z[first:last], residuals, rss)

    def smoothers(self) -> Smoothers:
        """Return the candidates as the guided interval needs them."""
        self.check_residuals("the guided interval")

        def leave(first: int, last: int, vectors: Floats) -> tuple[Floats, Floats]:
            projection = self._project(first, last, vectors, True, False)
            return projection.residuals, projection.priced

        return Smoothers(self.count, leave)

    def omega(self) -> Floats:
        """Return the HC3 covariance of z, or an empty matrix, for each replication."""
        omega = self.basis.omega
        return np.empty((self.data.replications, 0, 0)) if omega is None else omega

    def estimates(
        self, tile: Tile, starts: Ints, candidates: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Return the offsets and standard errors, (contrasts, candidates), and the df."""
        estimates, se = np.empty((2, tile.unit.shape[1], candidates.size))
        df = np.empty(candidates.size)
        tree, data, out = self.tree, self.data, (estimates, se, df)
        span = data.z, tile.first, starts, data.schema.intercept
        if tree.kind == NESTED and self.basis.omega is None:
            heights = tree.heights[candidates]
            if estimate_nested(heights, data.columns, data.facts, *span, tile.coordinates, *out):
                return out
        estimate_candidates(
            *self.walk(tree.nodes[candidates]), *span, tile.unit, self.omega(), *out
        )
        return out
