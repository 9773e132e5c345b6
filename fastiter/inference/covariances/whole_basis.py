"""The full model's basis and residuals at some rows, with absorbed effects written out."""

from typing import NamedTuple

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Floats, Ints
from ...kernels.compression.layout import Coordinates
from ...kernels.inference.sandwich import expose_rows
from ..contrasts import Basis, Tile


def coordinates_at(basis: Basis, rows: Ints | slice) -> Coordinates:
    """Return the coordinates to go with some of the rows; wide data hold their basis by row."""
    data = basis.coordinates
    if data.vectors is None:
        return data
    return data._replace(vectors=np.ascontiguousarray(data.vectors[:, :, rows]))


def other_basis(rows: Rows) -> Floats:
    """Return the basis of the absorbed factors beside the largest at these rows, (q, T)."""
    effects, levels = rows.grouping.effects, rows.grouping.levels
    assert effects is not None
    assert levels is not None
    values: Floats = np.multiply(effects.span.others(levels).T, rows.all_roots, order="C")
    return values


class WholeBasis(NamedTuple):
    """A fit's basis, then that of any other factors, then the indicators of `written` groups.

    Those take the place of the mean's vector, which is then 0. If `written` is None it stays.
    """

    basis: Basis
    written: Ints | None = None

    @property
    def size(self) -> int:
        """The number of vectors."""
        data = self.basis.data
        others = 0 if data.effects is None else data.effects.span.q
        return int(
            1 + data.z.shape[2] + others + (0 if self.written is None else self.written.size)
        )

    def load(self, rows: Rows, chosen: Ints | slice, designs: slice) -> tuple[Floats, Floats]:
        """Return the basis, (designs, size, n), and residuals, (designs, K, n), at some rows."""
        roots = rows.roots if rows.roots is None or len(rows.roots) == 1 else rows.roots[designs]
        grouping = rows.grouping._replace(clusters=None)  # one thing less to pick
        X = rows.X if rows.sparse else rows.X[designs]
        part = rows._replace(X=X, Y=rows.Y[designs], roots=roots, grouping=grouping).pick(chosen)
        whole = coordinates_at(self.basis, chosen)
        data = Coordinates._make(None if a is None else a[designs] for a in whole)
        (count, responses, h), n = data.z.shape, part.Y.shape[1]
        Q, e = np.empty((count, self.size, n)), np.empty((count, responses, n))
        expose_rows(part.whole(), data, Q, e)
        if (effects := rows.grouping.effects) is not None:
            assert part.grouping.levels is not None
            span, end = effects.span, 1 + h + effects.span.q
            Q[:, 1 + h : end] = other_basis(part)
            if self.written is not None:
                member = self.written[:, None] == part.grouping.levels[span.largest]
                Q[:, 0] = 0.0
                Q[:, end:] = member * part.all_roots / np.sqrt(span.weights[self.written, None])
        return Q, e

    def embed(self, u: Floats) -> Floats:
        """Convert coordinates, (..., 1 + h), from the fit's own basis."""
        effects = self.basis.data.effects
        if effects is None:
            return u
        v = np.zeros((*u.shape[:-1], self.size))
        v[..., : u.shape[-1]] = u
        if self.written is not None:
            shares = np.sqrt(effects.span.weights[self.written] / effects.span.weights.sum())
            v[..., 0], v[..., self.size - shares.size :] = 0.0, u[..., :1] * shares
        return v

    def embed_tile(self, tile: Tile) -> Floats:
        """Convert a tile's contrasts. What lies on the groups that are not written is lost."""
        if (placed := tile.placed) is None:
            return self.embed(tile.coordinates)
        if self.written is None:
            raise ValueError(
                "these absorbed groups are too many for an interval at new rows under this "
                'covariance; use cov_type="adaptive", or a contrast of the parameters'
            )
        member = (placed.groups[:, None] == self.written) * placed.own[:, None]
        return np.concatenate([tile.beyond_groups, tile.coordinates[:, :, :1] * member], axis=2)
