"""The Numba kernels, callable from your own `@njit` and `prange` code.

They take float64 arrays, C-contiguous unless said otherwise; check nothing; write into arrays that
the caller owns; and report failure by a status or NaN, never by an exception. Only the two
`*_workspace` functions allocate.
"""

from .bootstrap import bootstrap_draws, bootstrap_interval
from .bootstrap_sampling import bootstrap_limits
from .embedding import compress, compression_workspace, simplex_workspace
from .filters import spectral_filter
from .guided import guided_interval
from .layout import NOT_CONVERGED, NOT_FINITE, OK, RANK_UNKNOWN
from .mallows import mmae_weights
from .mata import mata_interval
from .recursion import richardson
from .schulz import doubling
from .wald import wald_interval

__all__ = [
    "NOT_CONVERGED",
    "NOT_FINITE",
    "OK",
    "RANK_UNKNOWN",
    "bootstrap_draws",
    "bootstrap_interval",
    "bootstrap_limits",
    "compress",
    "compression_workspace",
    "doubling",
    "guided_interval",
    "mata_interval",
    "mmae_weights",
    "richardson",
    "simplex_workspace",
    "spectral_filter",
    "wald_interval",
]
