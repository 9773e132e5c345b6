"""The pass over the rows behind the covariances for unequal variances."""

from typing import NamedTuple

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Floats
from ...kernels.compression.layout import Coordinates
from ...kernels.inference.sandwich import Groups, Leading, sum_sandwich
from ...support.workers import in_blocks, run, spans
from ..contrasts import Basis, Tile
from .whole_basis import coordinates_at, other_basis

_CHUNK_ENTRIES, _CHUNKS_AT_ONCE = 2**22, 8


def leverage_error(need: str, row: int) -> ValueError:
    """Return the error for a row that the others cannot predict."""
    return ValueError(
        f"{need} divides by 1 − leverage, but row {row} has leverage 1: it alone determines a "
        "coefficient. Leave out that row or that column"
    )


class RowSums(NamedTuple):
    """Sums of each row's ω = e² / (1 − h)^power, as `sum_sandwich` makes them."""

    products: Floats
    by_group: Floats | None
    leading: Leading | None
    stopper: int  # the first row of leverage 1, or −1

    @property
    def omega(self) -> Floats:
        """Σ ω q q′, for the rows q of the basis and then of any other factors', (R, k, k)."""
        return self.products[:, :-1, :-1]

    @property
    def moments(self) -> Floats:
        """Σ ω q, (R, k)."""
        return self.products[:, -1, :-1]

    @property
    def total(self) -> Floats:
        """Σ ω, (R,)."""
        return self.products[:, -1, -1]

    @property
    def group_totals(self) -> Floats:
        """Each absorbed group's Σ ω · root, (R, G)."""
        assert self.by_group is not None
        return self.by_group[:, :, -1]

    def turned(self, turn: Floats) -> RowSums:
        """Return the same in another basis, whose vectors are the rows of `turn`, (D, h, h)."""
        (designs, h, _), size = turn.shape, self.products.shape[1]
        whole = np.tile(np.eye(size), (designs, 1, 1))
        whole[:, 1 : 1 + h, 1 : 1 + h] = turn.mT
        each, own = np.repeat(whole, len(self.products) // designs, 0), whole[:, : 1 + h, : 1 + h]
        by_group, leading = None if self.by_group is None else self.by_group @ each, self.leading
        if leading is not None:
            leading = leading._replace(
                basis=leading.basis @ own, totals=np.vecmat(leading.totals, own)
            )
        return RowSums(each.mT @ self.products @ each, by_group, leading, self.stopper)

    def project(self, tile: Tile) -> tuple[Floats, Floats]:
        """Return Σ ω a q for the basis vectors after the mean's, and Σ ω a², with a = Qu."""
        omega, u, placed = self.omega[tile.own], tile.coordinates, tile.placed
        size, effects = u.shape[2], tile.basis.data.effects
        if placed is None:
            direction = u @ omega[:, :size, :size]
            return direction[:, :, 1:], np.vecdot(direction, u)
        assert effects is not None
        assert self.by_group is not None
        weights = effects.span.weights
        v, own = tile.beyond_groups, u[:, :, 0] * placed.own / np.sqrt(weights[placed.groups])
        sums = self.by_group[tile.own, placed.groups, :-1] * own[:, :, None]
        direction = v @ omega + sums
        within = sums[:, :, 0] * own * np.sqrt(weights.sum())  # the mean's vector is root / √W
        return direction[:, :, 1:size], np.vecdot(direction + sums, v) + within


def _sum_part(
    basis: Basis, rows: Rows, data: Coordinates, power: int, places: int, workers: int
) -> RowSums:
    (designs, responses, h), count = data.z.shape, rows.Y.shape[1]
    size, replications, groups, leading = h + 2, designs * responses, None, None
    if (effects := rows.grouping.effects) is not None:
        assert rows.grouping.levels is not None
        size += effects.span.q
        sums = np.zeros((replications, effects.span.weights.size, size))
        groups = Groups(rows.grouping.levels[effects.span.largest], other_basis(rows), sums)
    if places:
        shape = designs, places if places < count else count
        leading = Leading(
            np.empty((*shape, 1 + h)),
            np.empty(shape),
            np.empty(shape, np.int64),
            np.empty((designs, 1 + h)),
        )
    products = np.empty((replications, size, size))
    stopper = in_blocks(
        sum_sandwich, replications, 500 + count * (10 + size * (2 + size / 10)), workers,
        rows.whole(), data, power, groups, leading, products,
        together=1 if responses == 1 else basis.data.together(16),
    )  # fmt: skip
    return RowSums(products, None if groups is None else groups.sums, leading, stopper)


def _join_leading(a: Leading, b: Leading, start: int, places: int) -> Leading:
    slack = np.hstack([a.slack, b.slack])
    chosen = np.arange(len(slack))[:, None], np.argsort(slack, kind="stable")[:, :places]
    basis, positions = np.hstack([a.basis, b.basis]), np.hstack([a.positions, b.positions + start])
    return Leading(basis[chosen], slack[chosen], positions[chosen], a.totals + b.totals)


def _join(a: RowSums, b: RowSums, start: int, places: int) -> RowSums:
    """Add the sums of the rows from `start` on to those of the rows before."""
    return RowSums(
        a.products + b.products,
        None if a.by_group is None or b.by_group is None else a.by_group + b.by_group,
        a.leading and b.leading and _join_leading(a.leading, b.leading, start, places),
        start + b.stopper if a.stopper < 0 <= b.stopper else a.stopper,
    )


def sum_rows(basis: Basis, rows: Rows, power: int, workers: int, places: int = 0) -> RowSums:
    """Sum over all the rows, and keep so many `places` of the leading ones."""
    effects = rows.grouping.effects
    if effects is None and rows.is_one_chunk:
        return _sum_part(basis, rows, basis.coordinates, power, places, workers)
    longest = _CHUNK_ENTRIES / (1 if effects is None else 1 + effects.span.q)
    chunks = [(a + c, a + d) for a, b in rows.chunks() for c, d in spans(b - a, longest)]

    def task(span: tuple[int, int]) -> RowSums:
        own = slice(*span)
        return _sum_part(basis, rows.pick(own), coordinates_at(basis, own), power, places, 1)

    total = None
    for first, last in spans(len(chunks), _CHUNKS_AT_ONCE):
        some = chunks[first:last]
        for (start, _), part in zip(some, run(task, some, workers), strict=True):
            total = part if total is None else _join(total, part, start, places)
    assert total is not None
    return total
