"""A covariance of a generalized linear model's working problem, with what its family knows."""

from functools import cached_property

import numpy as np

from ...kernels.arrays import Bools, Floats, Ints
from ..contrasts import Tile
from .adaptive import Adaptive
from .classical import Covariance, Spread

# The guided interval takes a known variance as an estimate on so many degrees of freedom.
_MANY = 1e15


class Dispersed(Covariance):
    """An `estimate` from Pearson's residuals, for a family whose dispersion may be known to be 1.

    If it is, the classical covariance takes it at its word, and the adaptive one never goes under
    it. Separated rows leave no residuals, so there no variance goes under the classical one, which
    takes a dispersion of at least 1.
    """

    def __init__(
        self, estimate: Covariance, is_known: bool, is_binary: bool, separated: Bools
    ) -> None:
        self.basis, self.omega, self.entries = estimate.basis, estimate.omega, estimate.entries
        self.name, self.can_be_blind = estimate.name, estimate.can_be_blind
        self._estimate, self.is_known, self._separated = estimate, is_known, separated
        self.is_binary = is_binary
        self._is_fixed = is_known and type(estimate) is Covariance
        self._is_one = self._is_fixed or (is_known and is_binary)

    def __str__(self) -> str:
        return str(self._estimate)

    @cached_property
    def pearson(self) -> Floats:
        """Each replication's X² over its degrees of freedom."""
        return self.basis.data.user_variance(None)

    @cached_property
    def dispersion(self) -> Floats:
        """What stands for each replication's σ² in the Mallows criteria."""
        if self._is_one:
            return np.ones(self.basis.data.replications)
        return np.fmax(self.pearson, 1.0) if self.is_known else self.pearson

    @cached_property
    def classical_variance(self) -> Floats:
        """The σ² of each unit response, if the family is right."""
        data = self.basis.data
        if self.is_known:
            return data.unit_variance(1.0)
        # Firth's fit of separated data leaves an X² near 0, whatever the dispersion is.
        least = np.where(self._separated, data.unit_variance(1.0), -np.inf)
        return np.maximum(data.unit_variance(None), least)

    @property
    def df(self) -> None:
        """None: each contrast has its own degrees of freedom."""

    @property
    def has_df(self) -> bool:
        """Whether some replication has a variance to make intervals from."""
        return self.is_known or self._estimate.has_df

    @property
    def scatter(self) -> tuple[Floats, Floats]:
        """Each replication's RSS and its df, from which the guided interval takes σ²."""
        if not self.is_known:
            return self._estimate.scatter
        variance = self.basis.data.unit_variance(self.dispersion)
        return _MANY * variance, np.full(variance.size, _MANY)

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        classical = super().spread(tile)
        variances = tile.squares * self.classical_variance[tile.own, None]
        df = np.full(classical.df.shape, np.inf) if self.is_known else classical.df
        if self._is_fixed:
            return classical._replace(variances=variances, df=df)
        own = self._estimate.spread(tile)
        is_floor = self._separated[tile.own, None] | (
            self.is_known and type(self._estimate) is Adaptive
        )
        under = is_floor & ~(own.variances >= variances) & ~self.blind(tile)
        if not under.any():
            return own
        return Spread(
            np.where(under, variances, own.variances),
            np.where(under, df, own.df),
            np.where(under[:, :, None], classical.direction, own.direction),
            np.where(under, classical.along, own.along),
        )

    def blind(self, tile: Tile) -> Bools:
        """Mark the contrasts whose variance the residuals cannot show."""
        return self._estimate.blind(tile)

    def limit_df(self, df: Floats, tile: Tile, starts: Ints) -> None:
        """Lower the residual df of candidates to what `omega` rests on."""
        self._estimate.limit_df(df, tile, starts)
