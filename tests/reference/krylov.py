"""The iteration estimator for sparse X, by Lanczos on X′X."""

import math
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import scipy.sparse
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator, eigsh

from .arrays import prepend
from .copies import may_have_copies, merged, originals
from .filters import following
from .matrices import DEFAULT_STEP
from .rules import folds

STEPS_BETWEEN_CHECKS = 10
# The search for n ends when this many grid points, a factor of 8 in m, have not improved the score.
PATIENCE = 6


class Lanczos:
    """A Krylov basis from X′y that grows as needed. Centring and scaling are never applied to X."""

    def __init__(self, X, y, weight, intercept, unit=None):
        self.X, self.weight, self.total = X, weight, weight.sum()
        self.x_mean = intercept * (weight @ X) / self.total
        self.y_mean = intercept * (weight @ y) / self.total
        self.unit = unit
        if unit is None:
            variance = weight @ X.power(2) / self.total - self.x_mean**2
            varies = variance > 1e-14 * self.x_mean**2
            self.unit = varies / np.sqrt(np.where(varies, variance, 1))
        start = self.unit * ((weight * (y - self.y_mean)) @ X)
        self.norm = np.linalg.norm(start)
        self.vectors, self.diagonal, self.beside = [start / self.norm], [], []
        self.exhausted = False
        self._grow()

    def _gram_times(self, v):
        v = self.unit * v
        return self.unit * (self.X.T @ (self.weight * (self.X @ v - self.x_mean @ v)))

    @cached_property
    def largest(self):
        p = len(self.unit)
        gram = LinearOperator((p, p), self._gram_times, dtype=float)
        return eigsh(gram, 1, v0=self.vectors[0], tol=1e-10, return_eigenvectors=False)[0]

    def _grow(self):
        for _ in range(STEPS_BETWEEN_CHECKS):
            v = self._gram_times(self.vectors[-1])
            if self.beside:
                v -= self.beside[-1] * self.vectors[-2]
            self.diagonal.append(v @ self.vectors[-1])
            v -= self.diagonal[-1] * self.vectors[-1]
            self.beside.append(math.sqrt(v @ v))
            self.exhausted = self.beside[-1] <= 1e-13 * max(self.diagonal)
            if self.exhausted:
                break
            self.vectors.append(v / self.beside[-1])
        self.ritz = eigh_tridiagonal(self.diagonal, self.beside[:-1])

    def coef(self, alpha, m, tolerance):
        while True:
            values, vectors = self.ritz
            rate = np.clip(alpha * values, 1e-300, None)
            slow = rate < 1
            kept = -np.expm1(m * np.log1p(-rate * slow))
            kept[~slow] = 1 - (1 - rate[~slow]) ** m
            shares = vectors @ (alpha * kept / rate * vectors[0]) * self.norm
            newest = np.linalg.norm(shares[-STEPS_BETWEEN_CHECKS // 2 :])
            if self.exhausted or newest <= tolerance * np.linalg.norm(shares):
                return self.unit * (shares @ np.array(self.vectors[: len(shares)]))
            self._grow()


def krylov(
    X, y, *, n="cv", alpha=None, intercept=True, scale=True, sample_weight=None, tolerance=1e-10
):
    """Return `params`, `n` and `alpha`, for a given n or for n chosen by cross-validation."""
    X = scipy.sparse.csr_array(X)
    weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if not weight.all():
        X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
    whole = Lanczos(X, y, weight, intercept, None if scale else np.ones(X.shape[1]))
    if alpha is None:
        alpha = DEFAULT_STEP / whole.largest
    if n == "cv":
        if may_have_copies(y, X.shape[1]):
            fingerprints = X @ np.random.default_rng(0).standard_normal((X.shape[1], 2))
            distinct, weight = merged(originals(fingerprints, y, X.shape[1], near=False), weight)
            X, y = X[distinct], y[distinct]
        splits = [
            (Lanczos(X[~held], y[~held], weight[~held], intercept, whole.unit), X[held], held)
            for held in folds(len(y))
        ]
        m, scores = 1, {}
        while len(scores) <= PATIENCE or min(scores, key=scores.get) in list(scores)[-PATIENCE:]:
            scores[m] = 0.0
            for fold, rows, held in splits:
                coef = fold.coef(alpha * whole.largest / fold.largest, m, tolerance)
                errors = y[held] - fold.y_mean - (rows @ coef - fold.x_mean @ coef)
                scores[m] += weight[held] @ errors**2
            m = following(m)
        n = min(scores, key=scores.get) - 1
    coef = whole.coef(alpha, n + 1, tolerance)
    params = prepend(whole.y_mean - whole.x_mean @ coef, coef) if intercept else coef
    return SimpleNamespace(params=params, coef=coef, n=n, alpha=alpha)
