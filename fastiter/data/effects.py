"""Absorbed fixed effects: what they span, and their least-squares fit to X and y.

The factor with most levels is taken out by its groups' means. The others, less those means, are
taken out through their cross-tabulation. No dummy is ever formed.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.compression.groups import move_groups
from ..support.workers import spans
from .labels import Factor

_CHUNK_ENTRIES = 2**16


class Placed(NamedTuple):
    """Where n new rows lie in the span of the effects, as unit vectors and their lengths."""

    groups: Ints  # (n,)
    own: Floats  # (n,): the coordinate on the group's normalised indicator
    others: Floats  # (n, q): those on the other factors' basis
    lengths: Floats  # (n,): over that of the mean
    shifts: Floats  # (R, n): the effects' part of each response, less its mean

    def pick(self, replications: slice, rows: slice) -> Placed:
        """Return a part of the same."""
        groups, own, others, lengths, shifts = self
        return Placed(
            groups[rows], own[rows], others[rows], lengths[rows], shifts[replications, rows]
        )


class Span(NamedTuple):
    """An orthonormal basis of the effects: the largest factor's indicators, then q more vectors."""

    largest: int  # which factor that is
    totals: tuple[Floats, ...]  # the weight of each level of each factor
    starts: Ints  # where each factor's levels begin among those of the others
    shares: Floats  # (G, levels of the others): the mean of each of their dummies in each group
    vectors: Floats  # (those levels, the same): q combinations that are the basis, then null ones
    centres: Floats  # shares · vectors
    q: int

    @property
    def weights(self) -> Floats:
        """The weight of each group of the largest factor."""
        return self.totals[self.largest]

    @property
    def inverse_weights(self) -> Floats:
        """Their reciprocals, with 0 for an empty group."""
        return 1 / np.where(self.weights > 0, self.weights, np.inf)

    @property
    def rank(self) -> int:
        """The degrees of freedom that the effects take, the mean's included."""
        return int(np.count_nonzero(self.weights)) + self.q

    def other_levels(self, levels: Ints) -> list[Ints]:
        """Return the rows' positions among the levels of the other factors."""
        return [codes + self.starts[f] for f, codes in enumerate(levels) if f != self.largest]

    def others(self, levels: Ints, null: bool = False) -> Floats:
        """Return the other factors' basis at unweighted rows, (T, q), or their `null` vectors."""
        chosen = slice(self.q, None) if null else slice(self.q)
        values: Floats = -self.centres.take(levels[self.largest], axis=0)
        for positions in self.other_levels(levels):
            values += self.vectors.take(positions, axis=0)
        return values[:, chosen]

    def chunks(self, count: int) -> list[slice]:
        """Cut rows into spans for which `others` stays small."""
        return [slice(*span) for span in spans(count, _CHUNK_ENTRIES / (1 + len(self.vectors)))]

    def leverage(self, levels: Ints) -> Floats:
        """Return the leverage of the effects at rows of weight 1."""
        leverage: Floats = self.inverse_weights[levels[self.largest]]
        for own in self.chunks(leverage.size) if self.q else ():
            others = self.others(levels[:, own])
            leverage[own] += np.vecdot(others, others)
        return leverage

    def unlinked(self, levels: Ints) -> Bools:
        """Mark the rows that combine levels whose effects the data never compare."""
        sizes = np.abs(self.vectors[:, self.q :]).max(axis=0, initial=0.0)
        return np.concatenate(
            [
                (np.abs(self.others(levels[:, own], null=True)) > 1e-6 * sizes).any(axis=1)
                for own in self.chunks(levels.shape[1])
            ]
        )


class Removal(NamedTuple):
    """The effects in some columns, for each of D designs."""

    origins: Floats  # (D, G, n)
    offsets: Floats  # (D, G, n)
    slopes: Floats  # (D, levels of the others, n)
    means: Floats  # (D, n)
    # (D, n): in a column that the effects explain, what is left up to this size is rounding error.
    noise: Floats

    def apply(self, values: Floats, span: Span, levels: Ints) -> Floats:
        """Return rows, (1 or D, T, n), with their effects replaced by the columns' means."""
        out = np.empty((len(self.means), *values.shape[1:]))
        codes, others = levels[span.largest], span.other_levels(levels)
        for d, own in enumerate(out):
            target = np.zeros(own.shape[1]) if others else self.means[d]
            given = values[d % len(values)].astype(np.float64, copy=False)
            move_groups(given, codes, self.origins[d], self.offsets[d], target, own)
            for rows in span.chunks(len(own)) if others else ():
                part = own[rows]
                for positions in others:
                    part -= self.slopes[d].take(positions[rows], axis=0)
                if self.noise[d].any():
                    part[np.abs(part) < self.noise[d]] = 0.0
                part += self.means[d]
        return out


class Effects(NamedTuple):
    """What a fit keeps of its absorbed factors. Its intercept is the effects' weighted mean."""

    span: Span
    in_x: Removal
    in_y: Removal
    removed: Floats  # (D, p + K): the lengths of what was taken out, whose rounding error remains

    def describe(self, factors: tuple[Factor, ...]) -> str:
        """Name the factors for a summary."""
        parts = (
            f"{factor.name or 'a factor'} ({np.count_nonzero(totals):,} levels)"
            for factor, totals in zip(factors, self.span.totals, strict=True)
        )
        return f"Absorbed: {', '.join(parts)}. The intercept is the mean of their effects"

    def place(self, levels: Ints) -> Placed:
        """Describe new rows by their levels."""
        span, count = self.span, levels.shape[1]
        groups, lengths = levels[span.largest], np.sqrt(span.leverage(levels))
        moved = self.in_y.apply(np.zeros((1, count, self.in_y.means.shape[1])), span, levels)
        return Placed(
            groups,
            np.sqrt(span.inverse_weights[groups]) / lengths,
            span.others(levels) / lengths[:, None],
            lengths * math.sqrt(span.weights.sum()),
            -moved.swapaxes(1, 2).reshape(len(moved) * moved.shape[2], count),
        )
