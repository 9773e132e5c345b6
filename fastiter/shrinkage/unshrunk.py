"""Taking the columns that are never shrunk out of the others, as centring takes out the mean."""

from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.compression.layout import Columns, Compression, Facts


class Projection(NamedTuple):
    """A compression split into the span of some columns, and what they leave of the others."""

    rest: Compression  # in the same basis, with the others as its unit columns
    rank: Ints  # (D,): the dimension of the span
    turn: Floats  # (D, a, h): an orthonormal basis of it, and then zeros
    inverse: Floats  # (D, a, p): the coefficients that make those from the unit columns
    overlaps: Floats  # (D, a, p): each other column's coordinates on them
    stretch: Floats  # (D, 1, p): what makes a unit column of what is left of it, or 0


def project_out(data: Compressed, always: Bools) -> Projection:
    """Split a compression at the columns marked `always`."""
    arrays, facts, p = data.arrays, data.facts, data.schema.p
    left, singular, right = np.linalg.svd(arrays.factor[:, :, always], full_matrices=False)
    noise = np.linalg.norm(data.columns.noise[:, :p], axis=1) + np.minimum(facts.accuracy, 1e-10)
    floor = (
        16 * np.where(facts.triangular > 0, data.columns.noise[:, :p].min(axis=1), noise)[:, None]
    )
    live = singular > floor
    turn = left.swapaxes(1, 2) * live[:, :, None]
    inverse = np.zeros((*live.shape, p))
    inverse[:, :, always] = right * (live / np.maximum(singular, floor))[:, :, None]
    overlaps = turn @ arrays.factor * ~always
    rest = (arrays.factor - turn.swapaxes(1, 2) @ overlaps) * ~always
    lengths = np.linalg.norm(rest, axis=1)
    lengths *= lengths > floor
    stretch = np.divide(1, lengths, out=np.zeros(lengths.shape), where=lengths > 0)[:, None]
    columns, own_facts, rank = arrays.columns.copy(), arrays.facts.copy(), live.sum(axis=1)
    Columns.of(columns).norm[:, :p] *= lengths
    Facts.of(own_facts).rank[:] = np.clip(facts.rank - rank, 0, np.count_nonzero(lengths, axis=1))
    projected = arrays._replace(factor=rest * stretch, columns=columns, facts=own_facts)
    return Projection(projected, rank, turn, inverse, overlaps, stretch)


def rejoin(
    projection: Projection, ratios: Floats, inverse: Floats, turn: Floats
) -> tuple[Floats, Floats, Floats]:
    """Put the span's basis vectors before those of the rest's spectrum, with infinite ratios."""
    _, rank, own_turn, own_inverse, overlaps, stretch = projection
    inverse = inverse * stretch
    inverse -= inverse @ overlaps.swapaxes(1, 2) @ own_inverse
    places = np.arange(ratios.shape[1])
    order = np.where(places < rank[:, None], places, places - rank[:, None] + own_turn.shape[1])

    def stacked(first: Floats, rest: Floats) -> Floats:
        return np.concatenate([first, rest], axis=1)[np.arange(len(order))[:, None], order]

    unshrunk = np.full(own_turn.shape[:2], np.inf)
    return stacked(unshrunk, ratios), stacked(own_inverse, inverse), stacked(own_turn, turn)
