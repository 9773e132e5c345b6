"""CR1 and CR2, which allow any correlation within clusters.

For cluster g, S = Q′Q over its rows and m = A Q′e, with A = I for CR1 and (I − S)^(−½) for CR2.
The covariance is Σ m m′. Clusters of like size are worked on together.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Bools, Floats, Ints
from ...kernels.constants import EPS
from ...support.workers import serial_blas, spans
from ..contrasts import Tile
from .classical import Settings
from .dependent import FITTED_EXACTLY, MOST_WRITTEN, Dependent, matrix_power
from .unequal import df_correction

_BATCH_ENTRIES = 2**17
# Up to this norm of S, the series for A is quicker than its eigenvalues.
_SERIES_NORM = 0.25
# Satterthwaite's formula uses at least so many clusters, and more while they fit in these entries.
_EXACT_CLUSTERS, _EXACT_ENTRIES = 1000, 2**19


def _batches(clusters: Ints, width: int) -> Iterator[tuple[Ints, Bools]]:
    """Yield the rows of some clusters, (clusters, longest), and a mask of those not padding."""
    sizes = np.bincount(clusters)
    narrow = clusters.astype(np.min_scalar_type(sizes.size))  # these sort by radix
    order, starts = np.argsort(narrow, kind="stable"), np.cumsum(sizes) - sizes
    by_size = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    ascending, first = sizes[by_size], 0
    while first < by_size.size:
        alike = int(np.searchsorted(ascending, 1.25 * ascending[first], side="right"))
        last = min(alike, first + max(_BATCH_ENTRIES // (width * int(ascending[first])), 1))
        own, steps = by_size[first:last, None], np.arange(ascending[last - 1])
        yield order[starts[own] + np.minimum(steps, sizes[own] - 1)], steps < sizes[own]
        first = last


def _gram(Q: Floats) -> Floats:
    """Return the smaller of Q Q′ and Q′Q, for clusters' rows Q of shape (..., n, k)."""
    gram: Floats = Q @ Q.mT if Q.shape[-2] < Q.shape[-1] else Q.mT @ Q
    return gram


def _inverse_root(S: Floats) -> Floats:
    """Return (I − S)^(−½), as a pseudo-inverse."""
    norms, identity = np.sqrt(np.einsum("...ij,...ij->...", S, S)), np.eye(S.shape[-1])
    large = norms > _SERIES_NORM
    terms = math.ceil(math.log(EPS) / math.log(norms.max(where=~large, initial=EPS)))
    A = np.zeros(S.shape) + identity
    for j in range(terms - 1, 0, -1):  # the binomial series, by Horner's rule
        A = S @ A
        A *= 1 - 0.5 / j
        A += identity
    if large.any():
        A[large] = matrix_power(*np.linalg.eigh(identity - S[large]), -0.5, FITTED_EXACTLY)
    return A


def _add_unseen(Q: Floats, leverage: Floats, unseen: Floats) -> None:
    """Add each design's projection on the directions that lie within one cluster."""
    designs, clusters = np.nonzero(leverage > 1 - FITTED_EXACTLY)
    if designs.size:
        own = Q[designs, clusters]
        values, vectors = np.linalg.eigh(_gram(own))
        vectors = own.mT @ vectors if vectors.shape[1] < own.shape[2] else vectors
        which, column = np.nonzero(values > 1 - FITTED_EXACTLY)
        for design in np.unique(designs[which]):
            chosen = designs[which] == design
            found = vectors[which[chosen], :, column[chosen]]
            unseen[design] += found.T @ found


class _Blocks(NamedTuple):
    """Some clusters, as two factors of S A, each (designs, clusters, n or k, k).

    With fewer rows than columns they are Q and Q A, and otherwise S and A.
    """

    left: Floats
    right: Floats
    leverage: Floats  # (designs, clusters)

    def apply(self, v: Floats, designs: slice) -> tuple[Floats, Floats]:
        """Return c = S A v, (designs, n, clusters, k), and v′A c, (designs, n, clusters)."""
        left, moved = self.left[designs], v[:, None] @ self.right[designs].mT
        c = moved @ left
        own = np.vecdot(moved, moved if left.shape[2] < left.shape[3] else c)
        return c.swapaxes(1, 2), own.swapaxes(1, 2)


def _leading_blocks(blocks: list[_Blocks], count: int) -> list[_Blocks]:
    """Keep so many clusters, by the highest leverage that any design gives them."""
    keys = [part.leverage.max(axis=0) for part in blocks]
    kept = np.zeros(sum(map(len, keys)), bool)
    if kept.size <= count:
        return blocks
    kept[np.argsort(-np.concatenate(keys), kind="stable")[:count]] = True
    masks = np.split(kept, np.cumsum([len(key) for key in keys])[:-1])
    pairs = zip(blocks, masks, strict=True)
    return [_Blocks(*(a[:, mask] for a in part)) for part, mask in pairs if mask.any()]


def count_clusters(rows: Rows) -> Ints:
    """Return the number of clusters that have weight, for each design or for all."""
    clusters = rows.grouping.clusters
    assert clusters is not None
    return np.array([np.count_nonzero(np.bincount(clusters, own)) for own in rows.all_roots])


class CR1(Dependent):
    """Σ m m′, times G / (G − 1) · (T − 1) / ν, on G − 1 degrees of freedom."""

    name, needs_clusters = "cr1", True

    def __str__(self) -> str:
        return f"{self.name} errors in {self._df.max() + 1:,.0f} clusters"

    def _written(self, rows: Rows) -> Ints | None:
        """Return the groups that cross clusters. The others are orthogonal to all that matters."""
        clusters, _, levels, effects, _ = rows.grouping
        assert clusters is not None
        assert levels is not None
        assert effects is not None
        live, home = rows.all_roots[0] > 0, np.zeros(effects.span.weights.size, np.int64)
        groups, clusters = levels[effects.span.largest, live], clusters[live]
        home[groups] = clusters
        crossing = np.unique(groups[home[groups] != clusters])
        return crossing if crossing.size <= MOST_WRITTEN else None

    def _adjust(self, Q: Floats, leverage: Floats, e: Floats) -> Floats:
        """Return m, (..., K, k), from clusters' Q, (..., n, k), and e, (..., K, n)."""
        return e @ Q

    def _sum_clusters(self, rows: Rows) -> None:
        (designs, responses, _), size = self.basis.data.z.shape, self._whole.size
        self._df[:] = count_clusters(rows) - 1
        if not self.basis.data.has_df:
            return
        assert rows.grouping.clusters is not None
        omega = self._whole_omega.reshape(designs, responses, size, size)
        with serial_blas:
            for chosen, real in _batches(rows.grouping.clusters, designs * (size + responses)):
                loaded = self._whole.load(rows, chosen.ravel(), slice(None))
                Q, e = (a.reshape(designs, -1, *chosen.shape).swapaxes(1, 2) for a in loaded)
                Q = (Q if real.all() else Q * real[:, None]).mT
                leverage = np.einsum("dgnk,dgnk->dg", Q, Q)
                _add_unseen(Q, leverage, self._unseen)
                m = self._adjust(Q, leverage, e).swapaxes(1, 2)
                omega += m.mT @ m

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        self._sum_clusters(rows)
        data = self.basis.data
        factor = data.spread((1 + 1 / self._df) * (1 - 1 / data.facts.rows))
        self._whole_omega *= (factor * df_correction(self.basis))[:, None, None]


class CR2(CR1):
    """Σ m m′, which is unbiased under independent errors, on Satterthwaite's degrees of freedom."""

    name = "cr2"
    _blocks: list[_Blocks]

    @property
    def df(self) -> None:
        """None: each contrast has its own degrees of freedom."""

    def _written(self, rows: Rows) -> Ints:
        if (crossing := super()._written(rows)) is None:
            raise ValueError(
                f'cov_type="cr2" allows at most {MOST_WRITTEN} absorbed groups that lie in more '
                'than one cluster; use cov_type="cr1", or clusters that hold whole groups'
            )
        return crossing

    @property
    def _most_blocks(self) -> int:
        return max(_EXACT_CLUSTERS, _EXACT_ENTRIES // self._whole.size**2)

    def _adjust(self, Q: Floats, leverage: Floats, e: Floats) -> Floats:
        S = _gram(Q)
        A, short = _inverse_root(S), S.shape[-1] < Q.shape[-1]
        blocks = (
            _Blocks(np.ascontiguousarray(Q), A @ Q, leverage) if short else _Blocks(S, A, leverage)
        )
        self._blocks.append(blocks)
        if sum(part.left.shape[1] for part in self._blocks) > 2 * self._most_blocks:
            self._blocks = _leading_blocks(self._blocks, self._most_blocks)
        return e @ blocks.right if short else e @ Q @ A

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        self._blocks = []
        self._sum_clusters(rows)
        self._blocks = _leading_blocks(self._blocks, self._most_blocks)
        self.entries += self._whole.size * int(min(self._df.max(), self._most_blocks))

    def _contrast_df(self, tile: Tile, v: Floats) -> Floats:
        """Return (tr B)² / ‖B‖², where B has v′A c − c′c on its diagonal and −c_g′c_h off it."""
        designs, size = self.basis.data.designs(tile.first, tile.last), v.shape[2]
        trace, df = self._seen(tile, v), np.ones(v.shape[:2])
        kept = sum(part.left.shape[1] for part in self._blocks)
        others = np.maximum(self._df[designs, None] + 1 - kept, 0)
        for span in spans(v.shape[1], _BATCH_ENTRIES / size**2) if kept else ():
            own = slice(*span)
            parts = [blocks.apply(v[:, own], designs) for blocks in self._blocks]
            c, diagonal = (np.concatenate(a, axis=2) for a in zip(*parts, strict=True))
            lengths, cross = np.vecdot(c, c), _gram(c)
            diagonal -= lengths
            squares = np.einsum("dnij,dnij->dn", cross, cross) - np.vecdot(lengths, lengths)
            squares = np.maximum(squares, 0) + np.vecdot(diagonal, diagonal)
            # The clusters of least leverage share what is left, as squared normal variables would.
            rest = trace[:, own] - diagonal.sum(axis=2)
            squares += 3 * rest**2 / np.where(others > 0, others, np.inf)
            df[:, own] = trace[:, own] ** 2 / np.where(squares > 0, squares, np.inf)
        return np.maximum(df, 1.0)
