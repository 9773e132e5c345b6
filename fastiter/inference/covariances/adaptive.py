"""The covariance that is classical until the residuals show unequal variances, and then HC2.

With g = e² / ((1 − h) s²) and a = Qu for a unit contrast u, HC2's variance is r = Σ a² g times the
classical one. Two standardised statistics set the share λ of it that is taken: Breusch and Pagan's,
which looks along every column, and r − 1 itself, whose variance is about 2d under equal variances.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Floats, Ints
from ..contrasts import Basis, Tile
from .classical import Covariance, Settings, Spread
from .row_sums import RowSums, sum_rows
from .whole_basis import other_basis

# d is summed over so many rows of highest leverage, and estimated for the rest.
_PLACES = 256
_MARGIN = 1.25
# A statistic with a variance under this is rounding error.
_TINY = 1e-12


class _Absorbed(NamedTuple):
    """What absorbed factors add: to Q′1, and to the leading rows of Q."""

    group_totals: Floats  # (G,): Σ root
    other_totals: Floats  # (q,)
    groups: Ints  # (D, places)
    indicators: Floats  # (D, places): each row's entry in its group's normalised indicator
    others: Floats  # (D, places, q)


class _Summed(NamedTuple):
    """What the pass over the rows found, and the basis that it is in."""

    basis: Basis
    sums: RowSums | None
    absorbed: _Absorbed | None


def _describe_absorbed(rows: Rows, positions: Ints) -> _Absorbed:
    effects, levels, roots = rows.grouping.effects, rows.grouping.levels, rows.all_roots[0]
    assert effects is not None
    assert levels is not None
    span, totals = effects.span, np.zeros(effects.span.q)
    for own in span.chunks(roots.size) if span.q else ():
        totals += roots[own] @ span.others(levels[:, own])
    groups = levels[span.largest, positions]
    return _Absorbed(
        np.bincount(levels[span.largest], roots, span.weights.size).astype(np.float64),
        totals,
        groups,
        roots[positions] * np.sqrt(span.inverse_weights[groups]),
        other_basis(rows.pick(positions.ravel())).T.reshape(*positions.shape, span.q),
    )


class Adaptive(Covariance):
    """The variance s²(1 + λ(r − 1)). It leaves `se`, `cov` and prediction intervals classical."""

    name, needs_rows = "adaptive", True
    entries = 3 * _PLACES

    def __init__(self, basis: Basis, rows: Rows | None, settings: Settings) -> None:
        assert rows is not None
        self.basis, self._workers, schema = basis, settings.workers, rows.schema
        # Few rows take little more room than their sums, which only an interval needs.
        self._held: Rows | _Summed
        is_few = schema.p < rows.Y.shape[1] <= max(_PLACES, 3 * schema.p)
        if is_few and schema.layout == "single" and not rows.sparse:
            self._held = rows.copy()
        else:
            self._held = self._sum(rows)

    @property
    def df(self) -> None:
        """None: each contrast has its own degrees of freedom."""

    @property
    def for_prediction(self) -> Covariance:
        """The classical covariance."""
        return Covariance(self.basis, None, Settings(None, 1))

    def _sum(self, rows: Rows) -> _Summed:
        """Pass over the rows. A triangular basis halves the work."""
        data = self.basis.data
        basis = self.basis if data.factors.triangle is None else Basis(data, data.coordinates)
        if rows.Y.shape[1] <= rows.schema.p + 1 and not data.has_df:  # wide data need no pass
            return _Summed(basis, None, None)
        sums = sum_rows(basis, rows, 1, self._workers, _PLACES)
        if sums.by_group is None or sums.leading is None:
            return _Summed(basis, sums, None)
        return _Summed(basis, sums, _describe_absorbed(rows, sums.leading.positions))

    @cached_property
    def _summed(self) -> _Summed:
        """The sums over the rows, in the fit's basis."""
        held, basis = self._held, self.basis
        summed = self._sum(held) if isinstance(held, Rows) else held
        if summed.sums is None or summed.basis.coordinates is basis.coordinates:
            return summed
        turn = basis.formed.loadings @ basis.data.arrays.factor.mT
        return _Summed(basis, summed.sums.turned(turn), summed.absorbed)

    @cached_property
    def _precision(self) -> Floats:
        """1 / s², or 0 where the residuals are all 0."""
        variance = self.basis.data.variance
        return 1 / np.where(variance > 0, variance, np.inf)

    @cached_property
    def _evidence(self) -> Floats:
        """Breusch and Pagan's statistic, standardised, for each replication."""
        data, (_, sums, absorbed) = self.basis.data, self._summed
        assert sums is not None
        assert sums.leading is not None
        count, ones = data.spread(data.facts.rows), data.spread(sums.leading.totals)
        moments = sums.moments
        if absorbed is not None and data.effects is not None:  # the groups take the mean's place
            scales = np.sqrt(data.effects.span.inverse_weights)
            added = np.r_[absorbed.other_totals, absorbed.group_totals * scales]
            ones = np.hstack([ones[:, 1:], np.tile(added, (len(ones), 1))])
            moments = np.hstack([moments[:, 1:], sums.group_totals * scales])
        centred = (moments - (sums.total / count)[:, None] * ones) * self._precision[:, None]
        df = count - data.df - np.vecdot(ones, ones) / count
        excess = 0.5 * np.vecdot(centred, centred) - df
        evidence: Floats = excess / np.sqrt(np.where(df > 1e-6, 2 * df, np.inf))
        return evidence

    def _unevenness(self, tile: Tile, squares: Floats) -> Floats:
        """Return d = 1.25 Σ (a² − (1 − h) / ν)² for each design and contrast."""
        data, (_, sums, absorbed), placed = self.basis.data, self._summed, tile.placed
        assert sums is not None
        assert sums.leading is not None
        designs, u = data.designs(tile.first, tile.last), tile.coordinates
        basis, slack = sums.leading.basis[designs], sums.leading.slack[designs]
        if absorbed is None or placed is None:
            a = u @ basis.mT
        else:
            a = tile.beyond_groups @ np.concatenate([basis, absorbed.others[designs]], axis=2).mT
            same = placed.groups[:, None] == absorbed.groups[designs, None]
            a += same * (u[:, :, :1] * placed.own[:, None]) * absorbed.indicators[designs, None]
        facts, used = data.facts, slack < np.inf
        df = np.maximum(facts.rows - facts.rank - facts.fixed, 1)[designs, None]
        even = (np.where(used, slack, 0.0) / df)[:, None]
        shares = a * a / squares[:, :, None]
        gaps = (shares - even) * (even > 0)  # a row of leverage 1 is left out
        total: Floats = np.vecdot(gaps, gaps)
        if slack.shape[1] == _PLACES:
            rest = (facts.rows[designs] - used.sum(axis=1))[:, None]
            S, M = 1 - shares.sum(axis=2), 1 - even.sum(axis=2)
            total += (3 * S * S - 2 * S * M + M * M) / np.where(rest > 0, rest, np.inf)
        return _MARGIN * total

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        classical, sums = super().spread(tile), self._summed.sums
        if sums is None:
            return classical
        precision, nu = self._precision[tile.own, None], classical.df
        squares = np.where(tile.squares > 0, tile.squares, 1.0)
        robust, variances = sums.project(tile)
        excess, d = variances * precision / squares - 1, self._unevenness(tile, squares)
        own = excess / np.sqrt(np.where(d > _TINY, 2 * d, np.inf))
        share = np.minimum(np.maximum((self._evidence[tile.own, None] + own - 1) / 3, 0.0), 1.0)
        factor, df = 1 + share * excess, np.maximum(nu / (1 + nu * share * share * d), 1.0)
        direction = classical.direction + share[:, :, None] * (
            robust * precision[:, :, None] - classical.direction
        )
        return Spread(classical.variances * factor, df, direction, tile.squares * factor)
