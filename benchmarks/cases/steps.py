"""The calls that build on a fit, and the kernels from a user's compiled loop."""

from functools import partial

import numpy as np
from numba import njit

from fastiter import kernels, theory
from tests import reference as twins

from .. import problems
from ..problems import dense
from .case import Case, Rival, limits, mirrored, serial, twin
from .sweep import sized

FOLDS = 10


def cross_validated_twins(X, y):
    folds, errors = np.random.default_rng(0).permutation(len(y)) % FOLDS, np.empty((4, len(y)))
    methods = twins.ols, twins.ridge, twins.iterate, twins.average
    for own, method in zip(errors, methods, strict=True):
        for held in (folds == fold for fold in range(FOLDS)):
            own[held] = y[held] - method(X[~held], y[~held]).predict(X[held])
        assert method(X, y).edf > 0  # the table also describes the fit to all the rows
    return np.mean(errors**2, axis=1)


def spectrum(X, n):
    """Return the scales, the working columns, their eigenpairs, and the filter at each n."""
    scale = X.std(axis=0)
    Z = (X - X.mean(axis=0)) / scale
    values, vectors = np.linalg.eigh(Z.T @ Z)
    kept = -np.expm1(np.outer(n + 1, np.log1p(-0.1 * values / values[-1])))
    return scale, Z, values, vectors, kept


def path_by_eigenvectors(X, y, n):
    scale, Z, values, vectors, kept = spectrum(X, n)
    return (kept * (y @ Z @ vectors / values)) @ vectors.T / scale


def best_of_every_n(X, y):
    scale, _, values, vectors, kept = spectrum(X, np.arange(2000))
    loadings = vectors.T / scale
    bias = ((1 - kept) * (y[:8] * scale @ vectors)) @ loadings
    return np.argmin((bias**2).sum(axis=1) + kept**2 @ ((loadings**2).sum(axis=1) / values))


def leading_weights(X, y):
    return np.sort(twins.average(X, y, criterion="bic").weights)[:-11:-1]


@njit
def weights_in_a_loop(X, y):
    """Compress each replication, and weigh its nested candidates."""
    count, T, p = X.shape
    R, z, residuals, weights = np.empty((p, p)), np.empty(p), np.zeros((p, p)), np.empty((count, p))
    k = np.arange(1.0, p + 1)
    compressing, weighing = kernels.compression_workspace(T, p), kernels.simplex_workspace(p, p)
    for r in range(count):
        rss, _ = kernels.compress(X[r], y[r], R, z, compressing)
        for m in range(p):
            for j in range(m + 1, p):
                residuals[m, j] = z[j]
        kernels.mmae_weights(residuals, k, rss / (T - p), 0.1, weights[r], weighing)
    return weights


@njit
def mata_in_a_loop(estimates, se, weights, df):
    found = np.empty((2, len(estimates)))
    for r in range(len(estimates)):
        found[0, r], found[1, r] = kernels.mata_interval(estimates[r], se[r], df, weights[r], 0.95)
    return found


# fmt: off
STEPS = [
    Case(
        "compare", *sized(dense, 200, 8), lambda X, y: serial.compare(X, y)["cv_mse"],
        twin(cross_validated_twins),
    ),
    Case(
        "iterate, path at 100 n", "5,000 × 30",
        lambda: (*dense(5000, 30), np.arange(100.0) ** 2),
        lambda X, y, n: serial.iterate(X, y, n=0).path(n).coef, twin(path_by_eigenvectors),
    ),
    Case(
        "average, BIC, top", *sized(dense, 200, 14),
        lambda X, y: serial.average(X, y, criterion="bic").top()["weight"], twin(leading_weights),
    ),
    mirrored(
        "average, guided interval at 1,000 rows", *sized(dense, 1000, 5),
        lambda fi, X, y: limits(fi.average(X, y).mean_interval(X)),
    ),
    Case(
        "theory.optimal_n", *sized(dense, 100, 8), lambda X, y: theory.optimal_n(X, y[:8], 1.0),
        peers=(Rival("the MSE at each n to 2,000, in NumPy", best_of_every_n),),
    ),
    Case(
        "kernels in a compiled loop, compress and mmae_weights",
        *sized(dense, 40, 6, batch=(5000,)), weights_in_a_loop,
        twin(lambda X, y: twins.average(X, y, models=twins.nested(1), intercept=False).weights),
    ),
    Case(
        "kernels in a compiled loop, mata_interval", "5,000 × 8", partial(problems.mixture, 5000),
        mata_in_a_loop,
        twin(lambda estimates, se, w, df: limits(twins.mata_interval(estimates, se, w, df=df))),
    ),
]
# fmt: on
