"""Regression for collinear predictors and uncertain models.

`iterate` fits Trenkler's iteration estimator, and `average` an average of linear or generalized
linear models, with confidence intervals. `studies`, `plots` and `sklearn` load on first use.
"""

from . import datasets, kernels, theory
from .averaging.candidates import Candidates
from .averaging.conditional import Conditional
from .averaging.entry import average, candidates
from .averaging.fit import AverageFit
from .averaging.glm_fit import GLMAverageFit
from .averaging.models import nested, subsets
from .comparison import compare
from .data.compressed import Compressed
from .data.sources import compress
from .generalized.single import GLMFit, glm
from .inference.interval import Interval
from .inference.mixtures import bootstrap_interval, mata_cdf, mata_interval, mata_pdf, wald_interval
from .inference.weights import ic_weights, mmae_weights, simplex_weights
from .shrinkage.collinearity import Collinearity, collinearity
from .shrinkage.iteration import IterationFit, iterate
from .shrinkage.matrices import doubling, iteration_matrix
from .shrinkage.matrix_free import MatrixFreeFit
from .shrinkage.ols import OLSFit, ols
from .shrinkage.path import Path, RidgePath
from .shrinkage.ridge import RidgeFit, ridge
from .support.tables import Table
lazy from . import plots as plots
lazy from . import sklearn as sklearn
lazy from . import studies as studies

__version__ = "0.2.0"

__all__ = [
    "AverageFit",
    "Candidates",
    "Collinearity",
    "Compressed",
    "Conditional",
    "GLMAverageFit",
    "GLMFit",
    "Interval",
    "IterationFit",
    "MatrixFreeFit",
    "OLSFit",
    "Path",
    "RidgeFit",
    "RidgePath",
    "Table",
    "average",
    "bootstrap_interval",
    "candidates",
    "collinearity",
    "compare",
    "compress",
    "datasets",
    "doubling",
    "glm",
    "ic_weights",
    "iterate",
    "iteration_matrix",
    "kernels",
    "mata_cdf",
    "mata_interval",
    "mata_pdf",
    "mmae_weights",
    "nested",
    "ols",
    "ridge",
    "simplex_weights",
    "subsets",
    "theory",
    "wald_interval",
]
