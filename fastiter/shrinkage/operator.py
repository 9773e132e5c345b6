"""The working columns of a sparse X, centred and scaled without being filled in."""

from typing import Any

import numpy as np
import scipy  # its sub-packages load on first use

from ..kernels.arrays import Floats
from ..kernels.compression.cross_products import CONSTANT_SPREAD
from ..kernels.compression.sparse import gram_product, sum_columns


class WorkingColumns:
    """W = diag(roots) (X − 1 mean′) diag(scale), for a CSR matrix X and positive roots.

    `unit` converts: W · unit holds the working columns, whose largest length is thereby 1.
    """

    def __init__(self, X: Any, roots: Floats, intercept: bool, scale: bool) -> None:
        self.shape: tuple[int, int] = X.shape
        self._roots = roots
        self._weights = roots**2
        self._intercept = intercept
        self._starts = X.indptr.astype(np.int64)
        self._indices = X.indices.astype(np.uint32)
        self._values = np.empty(X.nnz)
        sums = np.zeros((4, X.shape[1]))
        sum_columns(
            self._starts,
            self._indices,
            np.ascontiguousarray(X.data),
            roots,
            intercept,
            self._values,
            sums,
        )
        taken, implicit, norms = sums[:3]
        self.mean: Floats = taken + implicit
        root_weight = np.sqrt(self._weights.sum())
        varying = norms > CONSTANT_SPREAD * np.abs(self.mean) * root_weight
        self.unit = float(root_weight if scale else norms.max()) or 1.0
        self.scale: Floats = varying / (np.where(varying, norms, 1.0) if scale else self.unit)
        self._values *= self.scale[self._indices]
        self._shift: Floats = implicit * self.scale

    def centre(self, y: Floats) -> tuple[Floats, float, float]:
        """Return the unit response, its length and its mean."""
        origin = y[0] if self._intercept else 0.0
        offset = np.average(y - origin, weights=self._weights) if self._intercept else 0.0
        centred = ((y - origin) - offset) * self._roots
        length = float(scipy.linalg.norm(centred))
        return centred / (length or 1.0), length, float(origin + offset)

    def moment(self, u: Floats) -> Floats:
        """Return W′u."""
        stored = scipy.sparse.csr_array(
            (self._values, self._indices.view(np.int32), self._starts), self.shape
        )
        product: Floats = u @ stored - self._shift * (self._roots @ u)
        return product

    def gram(self, v: Floats, out: Floats) -> Floats:
        """Set out = W′W v, and return it."""
        shift = float(self._shift @ v) if self._intercept else 0.0
        total = gram_product(self._starts, self._indices, self._values, self._roots, shift, v, out)
        if self._intercept:
            out -= total * self._shift
        return out
