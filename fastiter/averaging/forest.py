"""A tree of candidates on compressed data, and the calls to the kernels that walk it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..inference.contrasts import Basis, Tile
from ..inference.exact import Smoothers
from ..kernels.arrays import Floats, Ints
from ..kernels.candidates import project_candidates
from ..kernels.estimates import estimate_candidates
from ..support.workers import BLOCK_COST, spans
from .tree import Tree

_CACHED_BYTES = 2**22


class Support(NamedTuple):
    """The candidates that have weight: replication r owns entries starts[r] to starts[r + 1]."""

    starts: Ints
    candidates: Ints
    weights: Floats

    @classmethod
    def of(cls, weights: Floats) -> "Support":
        """Pack weights of shape (R, M); a row of NaN becomes empty."""
        count, flat = weights.shape[1], np.flatnonzero(weights > 0)
        starts = np.searchsorted(flat, np.arange(0, weights.size + 1, count))
        return cls(starts, flat % count if len(weights) > 1 else flat, weights.ravel()[flat])

    @classmethod
    def join(cls, parts: "list[Support]") -> "Support":
        """Put the replications of several end to end."""
        if len(parts) == 1:
            return parts[0]
        ends = np.cumsum([0] + [part.starts[-1] for part in parts])
        starts = [part.starts[1:] + end for part, end in zip(parts, ends, strict=False)]
        return cls(
            np.concatenate([ends[:1], *starts]),
            *(np.concatenate([part[i] for part in parts]) for i in (1, 2)),
        )

    def span(self, first: int, last: int) -> "Support":
        """Return some of the replications."""
        if last - first + 1 == self.starts.size:
            return self
        own = slice(self.starts[first], self.starts[last])
        return Support(
            self.starts[first : last + 1] - own.start, self.candidates[own], self.weights[own]
        )

    def dense(self, count: int) -> Floats:
        """Unpack to (R, count), with NaN for a replication that has no weights."""
        sizes = np.diff(self.starts)
        weights = np.zeros((sizes.size, count))
        weights[np.repeat(np.arange(sizes.size), sizes), self.candidates] = self.weights
        weights[sizes == 0] = np.nan
        return weights


class Projection(NamedTuple):
    """Every candidate's fit for some replications; what was not asked for is empty."""

    residuals: Floats  # (replications, M, h): what it leaves of z
    rss: Floats  # (replications, M), for the unit response
    k: Floats  # (1 or replications, M)
    priced: Floats  # k, with NaN for candidates that cannot have weight


@dataclass(frozen=True, eq=False)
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
