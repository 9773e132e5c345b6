"""The library's algorithms in plain NumPy and SciPy, as an oracle and as a yardstick for speed.

Nothing here imports fastiter. Names, options and batch layouts follow its public interface, but
input is not checked, and `ols` and `candidates` need full column rank.
"""

from .averaging import average, candidates, ic_weights, mmae_weights
from .diagnostics import collinearity
from .families import nested, subsets
from .intervals import bootstrap_interval, mata_cdf, mata_interval, mata_pdf, wald_interval
from .krylov import krylov
from .matrices import doubling, iteration_matrix
from .shrinkage import iterate, moments, ols, ridge
from .simplex import simplex_weights

__all__ = [
    "average",
    "bootstrap_interval",
    "candidates",
    "collinearity",
    "doubling",
    "ic_weights",
    "iterate",
    "iteration_matrix",
    "krylov",
    "mata_cdf",
    "mata_interval",
    "mata_pdf",
    "mmae_weights",
    "moments",
    "nested",
    "ols",
    "ridge",
    "simplex_weights",
    "subsets",
    "wald_interval",
]
