"""What the covariances for clusters and for time series share."""

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Bools, Floats, Ints
from ...support.workers import BLOCK_COST, blas_for
from ..contrasts import Basis, Tile
from .classical import Covariance, Settings, Spread
from .whole_basis import WholeBasis

# Absorbed groups that a covariance must write out cost as much as so many columns.
MOST_WRITTEN = 500
# So many entries of the basis stay in the cache.
BATCH_ENTRIES = 2**17
# A contrast with more than this share of its variance in such directions has no estimate of it.
_MOST_UNSEEN = 0.01
# A variance under this share of the classical one is rounding error, as from copies of one cluster.
_CANCELLED = 1e-14


def matrix_power(values: Floats, vectors: Floats, power: float, floor: float) -> Floats:
    """Return a power of symmetric matrices, with 0 for the eigenvalues up to a floor."""
    powers = np.where(values > floor, np.maximum(values, floor) ** power, 0.0)
    result: Floats = (vectors * powers[..., None, :]) @ vectors.mT
    return result


class Dependent(Covariance):
    """A covariance that sums products of residuals from different rows.

    `_estimate` fills `_whole_omega`, (R, k, k), in the `WholeBasis`; `_unseen`, (D, k, k), which
    projects on the directions in which the residuals are 0 whatever the errors; and `_df`, (D,).
    """

    needs_rows = needs_final_basis = True
    omega: Floats

    def __init__(self, basis: Basis, rows: Rows | None, settings: Settings) -> None:
        assert rows is not None
        super().__init__(basis, rows, settings)
        data = basis.data
        self._whole = WholeBasis(basis, None if data.effects is None else self._written(rows))
        size = self._whole.size
        self.entries = 3 * size
        self._whole_omega = np.zeros((data.replications, size, size))
        self._unseen, self._df = np.zeros((len(data.z), size, size)), np.zeros(len(data.z))
        with blas_for(min(rows.Y.size * size**2, BLOCK_COST)):  # the two libraries take turns
            self._estimate(rows, settings)
            self.can_be_blind = data.effects is not None or not self._sees_all()
        self._whole_omega[data.df <= 0] = np.nan
        self.omega = self._whole_omega
        if data.effects is not None:
            embedding = self._whole.embed(np.eye(1 + data.z.shape[2]))
            self.omega = embedding @ self._whole_omega @ embedding.T

    def _written(self, rows: Rows) -> Ints | None:
        """Return the absorbed groups whose indicators the estimate needs."""
        raise NotImplementedError

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        raise NotImplementedError

    def _sees_all(self) -> bool:
        """Return whether the residuals show a variance in every direction."""
        least = 2 * _CANCELLED * self.basis.data.variance[:, None, None] * np.eye(self._whole.size)
        try:
            np.linalg.cholesky(self._whole_omega - least)
        except np.linalg.LinAlgError:
            return False
        return not self._unseen.any()

    def _contrast_df(self, tile: Tile, v: Floats) -> Floats:
        """Return the degrees of freedom, (designs, 1 or n), of contrasts in the whole basis."""
        return self._df[self.basis.data.designs(tile.first, tile.last), None]

    def _seen(self, tile: Tile, v: Floats) -> Floats:
        """Return the part of each contrast's squared length that the residuals can show."""
        unseen = self._unseen[self.basis.data.designs(tile.first, tile.last)]
        seen: Floats = np.vecdot(v - v @ unseen, v)
        return seen

    @property
    def df(self) -> Floats | None:
        """Each replication's degrees of freedom."""
        return self.basis.data.spread(self._df)

    def blind(self, tile: Tile) -> Bools:
        """Mark the contrasts that rest on rows fitted exactly, or whose residuals all cancel."""
        if not self.can_be_blind:
            return super().blind(tile)
        v, variance = self._whole.embed_tile(tile), self.basis.data.variance[tile.own, None]
        robust = np.vecdot(v @ self._whole_omega[tile.own], v)
        cancels = np.abs(robust) < _CANCELLED * variance * tile.squares
        marks: Bools = cancels | (self._seen(tile, v) < (1 - _MOST_UNSEEN) * tile.squares)
        return marks

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        v = self._whole.embed_tile(tile)
        direction = v @ self._whole_omega[tile.own]
        variances = np.where(self.blind(tile), np.nan, np.vecdot(direction, v))
        df = self._contrast_df(tile, v)
        df = np.broadcast_to(df, (len(variances), df.shape[1])).copy()
        return Spread(variances, df, direction[:, :, 1 : tile.coordinates.shape[2]], variances)

    def limit_df(self, df: Floats, tile: Tile, starts: Ints) -> None:
        """Lower the candidates' df to the number of sums behind `omega`."""
        most = self.basis.data.spread(self._df)[tile.own]
        np.minimum(df, np.repeat(most, np.diff(starts)), out=df)
