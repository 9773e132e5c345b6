"""The covariances of z that a fit can assume. A new one is a class here, named in the table."""

from typing import ClassVar, NamedTuple

import numpy as np

from ..data.rows import Rows
from ..data.sources import need_rows
from ..kernels.arrays import Floats
from ..kernels.inference.sandwich import sum_sandwich
from ..support import options
from .contrasts import Basis, Tile


class Spread(NamedTuple):
    """How least squares' estimates of a tile's contrasts vary."""

    variances: Floats  # (replications, n)
    df: Floats  # (replications, 1 or n)
    # Proportional to each estimate's covariance with z: the guided interval moves z along it.
    direction: Floats  # (1 or replications, n, 1 + h)


def leverage_error(need: str, row: int) -> ValueError:
    """Return the error for a row that the others cannot predict."""
    return ValueError(
        f"{need} divides by 1 − leverage, but row {row} has leverage 1: it alone determines a "
        "coefficient. Leave out that row or that column"
    )


def sandwich(basis: Basis, rows: Rows | None, power: int, need: str, workers: int) -> Floats:
    """Return Σ e² u u′ / (1 − h)^power over the rows u of a basis, for each replication."""
    data = basis.data
    size, p = 1 + data.z.shape[2], data.schema.p
    omega, stopper = need_rows(rows, need).sum_kernel(
        sum_sandwich, (data.replications, size, size), 10 + p * (2 + size / 10), workers,
        basis.coordinates, power, together=data.together(16),
    )  # fmt: skip
    if stopper is not None and data.schema.layout == "single" and data.df[0] > 0:
        raise leverage_error(need, stopper)
    return omega


class Covariance:
    """The classical covariance σ²I, and what every other provides.

    Attributes
    ----------
    basis : Basis
        The full model.
    omega : ndarray of shape (R, 1 + h, 1 + h) or None
        The covariance of z behind `se`, `cov` and the candidates' standard errors, with the mean's
        coordinate first. None stands for σ²I.
    """

    name: ClassVar[str] = "classical"
    needs_rows: ClassVar[bool] = False
    omega: Floats | None = None

    def __init__(self, basis: Basis, rows: Rows | None, workers: int) -> None:
        self.basis = basis

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        data = self.basis.data
        variances = tile.squares * data.variance[tile.own, None]
        return Spread(variances, data.df[tile.own, None], tile.coordinates)

    def blank_failures(self, results: Floats, own: slice = slice(None)) -> None:
        """Set to NaN the results of those of a batch's `own` replications that have no omega."""
        if self.omega is not None:
            results[np.isnan(self.omega[own, 0, 0]) & (self.basis.data.df[own] > 0)] = np.nan


class HC3(Covariance):
    """Σ e² u u′ / (1 − h)², which allows the errors' variances to differ."""

    name, needs_rows = "hc3", True
    omega: Floats

    def __init__(self, basis: Basis, rows: Rows | None, workers: int) -> None:
        super().__init__(basis, rows, workers)
        self.omega = sandwich(basis, rows, 2, f'cov_type="{self.name}"', workers)

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        direction = tile.coordinates @ self.omega[tile.own]
        variances = np.vecdot(direction, tile.coordinates)
        return Spread(variances, self.basis.data.df[tile.own, None], direction)


COVARIANCES = {kind.name: kind for kind in (Covariance, HC3)}


def read_cov_type(cov_type: object) -> type[Covariance]:
    """Return the covariance that `cov_type` names."""
    return COVARIANCES[options.choice("cov_type", cov_type, COVARIANCES)]
