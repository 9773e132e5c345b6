"""An estimate of σ² that needs no residual degrees of freedom."""

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Floats
from ..kernels.shrinkage.filters import GRID, RIDGE_STEP, grid_length
from .spectrum import spectrum_of


def likeliest_variance(data: Compressed, rows: Floats, workers: int) -> Floats:
    """Return each unit response's σ² where ridge's restricted likelihood is greatest.

    `kernels.shrinkage.guard` states that likelihood, for so many `rows`. The result is 0 where it
    still rises as the penalty vanishes, as it does for an exact fit.
    """
    spectrum = spectrum_of(data, True, workers)
    m = GRID[: grid_length(RIDGE_STEP * spectrum.smallest, True)]
    growth = 1 + RIDGE_STEP * m[:, None] * spectrum.ratios[:, None]
    squares = (spectrum.basis.coordinates.z**2 @ (1 / growth).swapaxes(1, 2)).reshape(-1, m.size)
    squares += data.rss[:, None]
    df = rows - data.spread(data.facts.fixed)
    with np.errstate(divide="ignore"):
        deviance = df[:, None] * np.log(squares) + data.spread(np.log(growth).sum(axis=2))
    least = spectrum.ratios.min(axis=1, where=spectrum.ratios > 0, initial=1.0)
    ends = data.spread(np.array([grid_length(RIDGE_STEP * ratio, True) - 2 for ratio in least]))
    best = np.where(np.arange(m.size) <= ends[:, None], deviance, np.inf).argmin(axis=1)
    variance: Floats = squares[np.arange(best.size), best] / df * (best < ends)
    return variance
