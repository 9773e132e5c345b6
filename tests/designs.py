"""Seeded data and comparisons that the tests of ols, ridge and iterate share."""

import itertools

import numpy as np
import pytest

MINIMISING = ["loo", "gcv", "cp", "cv"]
RULES = [*MINIMISING, "discrepancy", "trace", "mcdonald-galarneau", "average"]
AS_PRINTED = {"intercept": False, "scale": False}
STATISTICS = ("params", "se", "rss", "edf", "sigma2", "nobs")

# Gives a test `options`, with every combination of intercept and scale.
every_scaling = pytest.mark.parametrize(
    "options",
    [{"intercept": a, "scale": b} for a, b in itertools.product([True, False], repeat=2)],
    ids=["centred-scaled", "centred", "scaled", "raw"],
)


def regression(T=40, p=5, seed=0, own=0.3):
    """Return X and y. The columns share a factor, and differ in their means and units."""
    rng = np.random.default_rng(seed)
    core = rng.standard_normal((T, 1)) + own * rng.standard_normal((T, p))
    y = 2 + core @ rng.normal(0.3, 1, p) + rng.standard_normal(T)
    return (core + rng.normal(size=p)) * rng.uniform(0.5, 3, p), y


def noisy(T, p, seed=0, count=()):
    """Return independent normal columns, y with an R² of ½, and the true coefficients."""
    rng, beta = np.random.default_rng(seed), np.full(p, p**-0.5)
    X = rng.standard_normal((*count, T, p))
    return X, X @ beta + rng.standard_normal((*count, T)), beta


def entered_again(X, y, rows):
    """Return X and y with some rows appended, and how often each original now occurs."""
    return np.r_[X, X[rows]], np.r_[y, y[rows]], 1.0 + np.bincount(rows, minlength=len(y))


def weights(T, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 4, T)


def conditioned(T, p, condition, seed=0):
    """Return a matrix whose singular values fall geometrically from 1 to 1 / condition."""
    rng, rank = np.random.default_rng(seed), min(T, p)
    left, right = (np.linalg.qr(rng.standard_normal((size, rank)))[0] for size in (T, p))
    return left * np.geomspace(1, 1 / condition, rank) @ right.T


def working(X, intercept=True, scale=True, sample_weight=None):
    """Return the working columns, before weighting, and what each was divided by."""
    centred = X - intercept * np.average(X, axis=0, weights=sample_weight)
    spread = np.sqrt(np.average(centred**2, axis=0, weights=sample_weight))
    units = spread if scale else np.ones(X.shape[1])
    return centred / units, units


def largest_eigenvalue(X):
    return np.linalg.norm(X, 2) ** 2


def printed_recursion(X, y, n, alpha):
    """Return βₙ, or X_{n,α} where y is the identity."""
    beta = alpha * X.T @ y
    for _ in range(n):
        beta = (np.eye(X.shape[1]) - alpha * X.T @ X) @ beta + alpha * X.T @ y
    return beta


def assert_close(actual, expected, tolerance=1e-10, label=""):
    """Compare relative to the largest expected entry. Shapes and NaNs must match."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, 0, tolerance * size, err_msg=label, strict=True)


def assert_same_fit(actual, expected, tolerance=1e-10, names=STATISTICS):
    for name in names:
        assert_close(getattr(actual, name), getattr(expected, name), tolerance, name)


def limits(interval):
    return np.array([interval.lower, interval.upper])
