"""A tree of candidates on compressed data, and the calls to the kernels that walk it."""

from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..inference.contrasts import Basis, Tile
from ..inference.exact import Smoothers
from ..kernels.arrays import Floats, Ints
from ..kernels.candidates import project_candidates
from ..kernels.estimates import estimate_candidates
from ..support.records import record
from ..support.workers import BLOCK_COST, spans
from .support import Projection
from .tree import Tree

_CACHED_BYTES = 2**22
MAX_RESIDUAL_ENTRIES = 2**27


@record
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
    def is_small(self) -> bool:
        """Whether one replication's residuals fit in the cache."""
        return 8 * self.count * self.data.z.shape[2] <= _CACHED_BYTES

    @property
    def is_too_large(self) -> bool:
        """Whether one replication's residuals are past the limit."""
        return self.count * self.data.z.shape[2] > MAX_RESIDUAL_ENTRIES

    def check_residuals(self, need: str) -> None:
        """Refuse what would hold too many residuals."""
        if self.is_too_large:
            raise ValueError(
                f"{need} holds {self.data.z.shape[2]:,} numbers for each of {self.count:,} candidates, "
                f'past its limit of {MAX_RESIDUAL_ENTRIES:,}. Use fewer candidates, or criterion="aicc" '
                'and intervals by method="full"'
            )

    def walk(self, nodes: Ints, designs: slice | None = None) -> tuple[Any, ...]:
        """Return the arguments that every walking kernel starts with."""
        tree, data = self.tree, self.data
        arrays = data.factor, data.columns, data.facts
        chosen = arrays if designs is None or len(data.facts) == 1 else (a[designs] for a in arrays)
        return tree.table, tree.term_starts, nodes, tree.shape, *chosen

    def spans(self, length: int | None = None) -> list[tuple[int, int]]:
        """Cut the replications into blocks, given the `length` of a candidate's residuals."""
        entries = self.count * (length or self.data.z.shape[2])
        return spans(
            self.data.replications,
            min(_CACHED_BYTES / (8 * entries), BLOCK_COST / (1000 + 5 * entries)),
        )

    def _project(
        self, first: int, last: int, vectors: Floats, residuals: bool, rss: bool
    ) -> Projection:
        data, tree, count, h = self.data, self.tree, self.count, vectors.shape[-1]
        designs = data.designs(first, last)
        grouped = vectors.reshape(designs.stop - designs.start, -1, h)
        shape = grouped.shape[:2]
        left, sums = np.empty((*shape, count * residuals, h)), np.empty((*shape, count * rss))
        k = np.empty((2, shape[0], count))
        rules = tree.kind, tree.fixed, data.schema.intercept, first % data.z.shape[1]
        project_candidates(*self.walk(tree.nodes, designs), *rules, grouped, left, sums, k)
        outer = vectors.shape[:-1]
        return Projection(
            left.reshape(*outer, count * residuals, h),
            sums.reshape(*outer, count * rss),
            k[0],
            k[1],
        )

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
        (estimates, se), df = (
            np.empty((2, tile.unit.shape[1], candidates.size)),
            np.empty(candidates.size),
        )
        estimate_candidates(
            *self.walk(self.tree.nodes[candidates]), self.data.z, tile.first, starts,
            self.data.schema.intercept, tile.unit, self.omega(), estimates, se, df,
        )  # fmt: skip
        return estimates, se, df
