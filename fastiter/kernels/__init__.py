"""The Numba kernels, callable from your own `@njit` and `prange` code.

They take float64 arrays, C-contiguous unless said otherwise; check nothing; write into arrays that
the caller owns; and report failure by a status or NaN, never by an exception. Only the
`*_workspace` functions allocate.
"""

from .constants import NOT_CONVERGED, NOT_FINITE, OK, RANK_UNKNOWN, UNPROVEN
from .embedding import compress, compression_workspace, simplex_workspace
from .glm.embedding import fit_glm, glm_workspace
from .glm.families import BINOMIAL, COUNTS, GAMMA, NORMAL
from .glm.links import CLOGLOG, IDENTITY, INVERSE, LOG, LOGIT, PROBIT
from .inference.bootstrap import bootstrap_draws, bootstrap_interval, bootstrap_limits
from .inference.guided import guided_interval
from .inference.mata import mata_interval
from .inference.mmae import mmae_weights
from .inference.wald import wald_interval
from .shrinkage.doubling import doubling
from .shrinkage.filters import spectral_filter
from .shrinkage.richardson import richardson

__all__ = [
    "BINOMIAL",
    "CLOGLOG",
    "COUNTS",
    "GAMMA",
    "IDENTITY",
    "INVERSE",
    "LOG",
    "LOGIT",
    "NORMAL",
    "NOT_CONVERGED",
    "NOT_FINITE",
    "OK",
    "PROBIT",
    "RANK_UNKNOWN",
    "UNPROVEN",
    "bootstrap_draws",
    "bootstrap_interval",
    "bootstrap_limits",
    "compress",
    "compression_workspace",
    "doubling",
    "fit_glm",
    "glm_workspace",
    "guided_interval",
    "mata_interval",
    "mmae_weights",
    "richardson",
    "simplex_workspace",
    "spectral_filter",
    "wald_interval",
]
