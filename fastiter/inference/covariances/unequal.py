"""HC1, HC2 and HC3: Σ e² q q′ / (1 − h)^power, which allow the errors' variances to differ."""

from typing import ClassVar

import numpy as np

from ...data.rows import Rows
from ...kernels.arrays import Floats
from ..contrasts import Basis, Tile
from .classical import Covariance, Settings, Spread
from .row_sums import leverage_error, sum_rows


def df_correction(basis: Basis) -> Floats:
    """Return T / ν for each replication, or NaN where ν is 0."""
    data = basis.data
    correction: Floats = data.spread(data.facts.rows) / np.where(data.df > 0, data.df, np.nan)
    return correction


class HC1(Covariance):
    """Σ e² q q′, times T / ν."""

    name, needs_rows, needs_final_basis = "hc1", True, True
    power: ClassVar[int] = 0
    omega: Floats

    def __init__(self, basis: Basis, rows: Rows | None, settings: Settings) -> None:
        assert rows is not None
        super().__init__(basis, rows, settings)
        data, sums = basis.data, sum_rows(basis, rows, self.power, settings.workers)
        if sums.stopper >= 0 and data.schema.layout == "single" and data.df[0] > 0:
            raise leverage_error(f'cov_type="{self.name}"', rows.position(sums.stopper))
        if not self.power:
            for values in sums.products, sums.by_group:
                if values is not None:
                    values *= df_correction(basis)[:, None, None]
        size = 1 + data.z.shape[2]
        self.omega = np.ascontiguousarray(sums.omega[:, :size, :size])
        self._sums, self.entries = sums, 3 * sums.omega.shape[1]

    def spread(self, tile: Tile) -> Spread:
        """Describe the estimates of some contrasts."""
        direction, variances = self._sums.project(tile)
        return Spread(variances, self.basis.data.df[tile.own, None], direction, variances)


class HC2(HC1):
    """Σ e² q q′ / (1 − h)."""

    name, power = "hc2", 1


class HC3(HC1):
    """Σ e² q q′ / (1 − h)²."""

    name, power = "hc3", 2
