"""The simulations in Neblik's slides."""

import numpy as np

import fastiter as fi

# The slides' simulations, each with its β and the standard deviation η of X₂ − X₁.
SLIDES = [
    ([20, -1.5, 2, -1, 0.05], 0.1),
    ([20, -1.5, 2], 0.05),
    ([20, -1.5, 2], 0.2),
]


def slides_ratio(beta, eta, replications=20_000):
    """Return the coefficient MSE at n = 1000 and α = 0.0025 over that of least squares."""
    rng, shape = np.random.default_rng(0), (replications, 50)
    x1 = rng.standard_normal(shape)
    x2 = x1 + rng.normal(0, eta, shape)
    x3, x4 = x1 + x2 + rng.uniform(size=shape), -0.4 * x2 + rng.exponential(size=shape)
    X = np.stack([np.ones(shape), x1, x2, x3, x4][: len(beta)], axis=-1)
    y = X @ beta + rng.normal(0, 3, shape)
    iteration = fi.iterate(X, y, n=1000, alpha=0.0025, intercept=False, scale=False)
    least = fi.ols(X, y, intercept=False)
    return np.mean((iteration.coef - beta) ** 2) / np.mean((least.coef - beta) ** 2)
