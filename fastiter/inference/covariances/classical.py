"""The classical covariance, which also says what every other provides."""

import copy
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Bools, Floats, Ints
from ..contrasts import Basis, Tile


class Spread(NamedTuple):
    """How least squares' estimates of a tile's contrasts vary."""

    variances: Floats  # (replications, n)
    df: Floats  # (replications, 1 or n)
    # Each estimate's covariance with z, (1 or replications, n, h), and its variance in the same
    # unit. The guided interval moves z along their ratio.
    direction: Floats
    along: Floats


class Settings(NamedTuple):
    """The options that a covariance may need."""

    lags: int | None
    workers: int


class Covariance:
    """The classical covariance σ²I, and what every other provides.

    Attributes
    ----------
    basis : Basis
        The full model.
    omega : ndarray of shape (R, 1 + h, 1 + h) or None
        The covariance of z behind `se`, `cov` and the candidates' standard errors, with the mean's
        coordinate first. None stands for σ²I.
    entries : int
        About how many numbers `spread` works on for each contrast, beyond its coordinates.
    """

    name: str = "classical"
    needs_rows: ClassVar[bool] = False
    needs_final_basis: ClassVar[bool] = False  # or else `in_basis` can come later
    needs_clusters: ClassVar[bool] = False
    needs_order: ClassVar[bool] = False
    can_be_blind: bool = False
    omega: Floats | None = None
    entries: int = 0

    def __init__(self, basis: Basis, rows: Rows | None, settings: Settings) -> None:
        self.basis = basis

    def __str__(self) -> str:
        return f"{self.name} errors"

    @property
    def df(self) -> Floats | None:
        """Each replication's degrees of freedom, or None if each contrast has its own."""
        return self.basis.data.df

    @property
    def has_df(self) -> bool:
        """Whether some replication has a variance to make intervals from."""
        return self.basis.data.has_df

    @property
    def scatter(self) -> tuple[Floats, Floats]:
        """Each replication's RSS and its df, from which the guided interval takes σ²."""
        return self.basis.data.rss, self.basis.data.df

    @property
    def for_prediction(self) -> Covariance:
        """The covariance behind a prediction interval."""
        return self

    def in_basis(self, basis: Basis) -> Self:
        """Return a covariance that was estimated in the compression's basis in another one."""
        assert not self.needs_final_basis
        other = copy.copy(self)
        other.basis = basis
        return other

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        data = self.basis.data
        variances = tile.squares * data.variance[tile.own, None]
        return Spread(variances, data.df[tile.own, None], tile.coordinates[:, :, 1:], tile.squares)

    def blind(self, tile: Tile) -> Bools:
        """Mark the contrasts whose variance the residuals cannot show, (1 or replications, n)."""
        return np.zeros(tile.squares.shape, bool)

    def limit_df(self, df: Floats, tile: Tile, starts: Ints) -> None:
        """Lower the residual df of candidates to what `omega` rests on.

        Those of the tile's replication r begin at starts[r].
        """

    def blank_failures(self, results: Floats, own: slice = slice(None)) -> None:
        """Set to NaN the results of those of a batch's `own` replications that have no omega."""
        if self.omega is not None:
            results[np.isnan(self.omega[own, -1, -1]) & (self.basis.data.df[own] > 0)] = np.nan
