"""Collinearity diagnostics."""

from types import SimpleNamespace

import numpy as np

from .basis import spectrum
from .design import Design


def collinearity(X):
    """Return the VIFs, condition indices and variance proportions of the centred columns."""
    design = Design.of(X, np.zeros(len(X)))
    basis = spectrum(design)
    shares = (basis.to_coef * design.scale[:, None]) ** 2 * design.T
    vif = shares.sum(axis=1)
    indices = np.sqrt(basis.eigenvalues[0] / basis.eigenvalues)
    return SimpleNamespace(vif=vif, condition_indices=indices, proportions=shares.T / vif)
