"""CR1 and CR2, which allow any correlation within clusters.

For cluster g, S = Q′Q over its rows and m = A Q′e, with A = I for CR1 and (I − S)^(−½) for CR2.
The covariance is Σ m m′.
"""

from collections.abc import Iterator

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Bools, Floats, Ints
from ...kernels.inference.clusters import Blocks, Clusters, apply_blocks, sort_rows, sum_clusters
from ...support.workers import spans
from ..contrasts import Tile
from .classical import Settings
from .dependent import BATCH_ENTRIES, MOST_WRITTEN, Dependent
from .unequal import df_correction

# Satterthwaite's formula uses at least so many clusters, and more while they fit in these entries.
_EXACT_CLUSTERS, _EXACT_ENTRIES = 1000, 2**19


def _starts(sizes: Ints) -> Ints:
    starts = np.zeros(sizes.size + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def _batches(clusters: Ints, width: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the rows of some whole clusters, and where each cluster starts among them."""
    sizes, order = np.bincount(clusters), np.empty_like(clusters)
    sort_rows(clusters, _starts(sizes), order)
    starts, first = _starts(sizes[sizes > 0]), 0
    while first < starts.size - 1:
        fitting = starts.searchsorted(starts[first] + BATCH_ENTRIES // width, side="right") - 1
        last = max(int(fitting), first + 1)
        yield order[starts[first] : starts[last]], starts[first : last + 1] - starts[first]
        first = last


def _pick(blocks: Blocks, chosen: Bools) -> Blocks:
    heights = np.diff(blocks.starts)
    left, right = (a.compress(chosen.repeat(heights), axis=1) for a in blocks[:2])
    return Blocks(left, right, _starts(heights[chosen]), blocks.leverage.compress(chosen, axis=1))


def _count(blocks: list[Blocks]) -> int:
    return sum(part.leverage.shape[1] for part in blocks)


def _leading_blocks(blocks: list[Blocks], count: int) -> list[Blocks]:
    """Keep so many clusters, by the highest leverage that any design gives them."""
    if _count(blocks) <= count:
        return blocks
    keys = np.concatenate([part.leverage.max(axis=0) for part in blocks])
    bar = np.partition(keys, -count)[-count]
    kept = keys > bar
    kept[np.flatnonzero(keys == bar)[: count - np.count_nonzero(kept)]] = True
    masks = np.split(kept, np.cumsum([part.leverage.shape[1] for part in blocks])[:-1])
    return [_pick(part, mask) for part, mask in zip(blocks, masks, strict=True) if mask.any()]


def count_clusters(rows: Rows) -> Ints:
    """Return the number of clusters that have weight, for each design or for all."""
    clusters = rows.grouping.clusters
    assert clusters is not None
    weights = [None] if rows.roots is None else rows.roots
    return np.array([np.count_nonzero(np.bincount(clusters, own)) for own in weights])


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

    def _new_blocks(self, starts: Ints) -> Blocks | None:
        """Return room for the adjustments of some clusters, if they get any."""
        return None

    def _sum_clusters(self, rows: Rows) -> None:
        (designs, responses, _), size = self.basis.data.z.shape, self._whole.size
        self._df[:] = count_clusters(rows) - 1
        if not self.basis.data.has_df:
            return
        assert rows.grouping.clusters is not None
        omega = self._whole_omega.reshape(designs, responses, size, size)
        for chosen, starts in _batches(rows.grouping.clusters, designs * (size + responses)):
            clusters = Clusters(*self._whole.load(rows, chosen, slice(None)), starts)
            m = np.empty((designs, starts.size - 1, responses, size))
            sum_clusters(clusters, self._new_blocks(starts), self._unseen, m)
            m = m.swapaxes(1, 2)
            omega += m.mT @ m

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        self._sum_clusters(rows)
        data = self.basis.data
        factor = data.spread((1 + 1 / self._df) * (1 - 1 / data.facts.rows))
        self._whole_omega *= (factor * df_correction(self.basis))[:, None, None]


class CR2(CR1):
    """Σ m m′, which is unbiased under independent errors, on Satterthwaite's degrees of freedom."""

    name = "cr2"
    _blocks: list[Blocks]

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

    def _new_blocks(self, starts: Ints) -> Blocks:
        if _count(self._blocks) > 2 * self._most_blocks:
            self._blocks = _leading_blocks(self._blocks, self._most_blocks)
        designs, size, _ = self._unseen.shape
        places = _starts(np.minimum(starts[1:] - starts[:-1], size))
        left, right = np.empty((2, designs, places[-1], size))
        self._blocks.append(Blocks(left, right, places, np.empty((designs, starts.size - 1))))
        return self._blocks[-1]

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        self._blocks = []
        self._sum_clusters(rows)
        self._blocks = _leading_blocks(self._blocks, self._most_blocks)
        self.entries += self._whole.size * int(min(self._df.max(), self._most_blocks))

    def _apply_blocks(self, v: Floats, designs: slice) -> tuple[Floats, Floats]:
        """Return c = S A v, (designs, n, clusters, k), and B's diagonal, (designs, n, clusters)."""
        c, place = np.empty((len(v), _count(self._blocks), *v.shape[1:])), 0
        diagonal = np.empty(c.shape[:3])
        for left, right, starts, _ in self._blocks:
            apply_blocks(v, left[designs], right[designs], starts, place, c, diagonal)
            place += starts.size - 1
        return c.swapaxes(1, 2), diagonal.swapaxes(1, 2)

    def _contrast_df(self, tile: Tile, v: Floats) -> Floats:
        """Return (tr B)² / ‖B‖², where B has v′A c − c′c on its diagonal and −c_g′c_h off it."""
        designs, size = self.basis.data.designs(tile.first, tile.last), v.shape[2]
        trace, df = self._seen(tile, v), np.ones(v.shape[:2])
        kept = _count(self._blocks)
        others = np.maximum(self._df[designs, None] + 1 - kept, 0)
        for span in spans(v.shape[1], BATCH_ENTRIES / size**2) if kept else ():
            own = slice(*span)
            c, diagonal = self._apply_blocks(np.ascontiguousarray(v[:, own]), designs)
            lengths, cross = np.vecdot(c, c), c @ c.mT if kept < size else c.mT @ c
            squares = np.einsum("dnij,dnij->dn", cross, cross) - np.vecdot(lengths, lengths)
            squares = np.maximum(squares, 0) + np.vecdot(diagonal, diagonal)
            # The clusters of least leverage share what is left, as squared normal variables would.
            rest = trace[:, own] - diagonal.sum(axis=2)
            squares += 3 * rest**2 / np.where(others > 0, others, np.inf)
            df[:, own] = trace[:, own] ** 2 / np.where(squares > 0, squares, np.inf)
        return np.maximum(df, 1.0)
