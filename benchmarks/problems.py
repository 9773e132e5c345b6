"""Seeded data for the benchmarks. The noise has standard deviation 1 throughout."""

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import svds

from tests import reference as twins

PAPER_ALWAYS = 3  # the paper's candidates all hold the intercept and the first three columns


def dense(T, p, *, batch=(), own_share=0.5, order="C"):
    """Return X and y. The columns share one factor, and `own_share` of their variance is not it."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((*batch, T, p))
    X *= own_share**0.5
    X += (1 - own_share) ** 0.5 * rng.standard_normal((*batch, T, 1))
    y = 1 + X @ (1 / np.arange(1, p + 1)) + rng.standard_normal((*batch, T))
    return np.asarray(X, order=order), y


def collinear(T, p, **options):
    """Return columns so alike that the Gram matrix would keep fewer than eight digits."""
    return dense(T, p, own_share=1e-8, **options)


def two_alike(T, p):
    """Return sound columns, but for one that nearly copies another."""
    X, y = dense(T, p)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    return X, y


def panel(T, p):
    """Return rows sorted by group, where half of the columns are the groups' dummies."""
    X, y = dense(T, p)
    X[:, : p // 2] = (np.arange(T) * (p // 2 + 1) // T)[:, None] == np.arange(p // 2)
    return X, y


def responses(T, p, count, **options):
    X, y = dense(T, p, **options)
    return X, y[:, None] + np.random.default_rng(1).standard_normal((T, count))


def weighted(T, p):
    return *dense(T, p), np.random.default_rng(1).uniform(0.5, 2, T)


def frame(library, T, p):
    X, y = dense(T, p)
    return library.DataFrame({f"x{j}": X[:, j] for j in range(p)}), y


def sparse(T, p, per_row=10):
    """Return X, with column j scaled by 1/√j, and y."""
    rng = np.random.default_rng(0)
    rows, columns = np.arange(T).repeat(per_row), rng.integers(p, size=T * per_row)
    values = rng.standard_normal(T * per_row) / np.sqrt(columns + 1)
    X = scipy.sparse.csr_array((values, (rows.astype("i4"), columns.astype("i4"))), shape=(T, p))
    return X, 1 + X @ rng.standard_normal(p) + rng.standard_normal(T)


def with_full_step(X, y):
    """Add α = 1/λ₁. Centring can only lower λ₁, so this step is safe with an intercept too."""
    if scipy.sparse.issparse(X):
        return X, y, svds(X, 1, v0=np.ones(min(X.shape)), return_singular_vectors=False)[0] ** -2
    return X, y, np.linalg.norm(X, 2) ** -2


def paper(*batch, T=65, r2=0.6, correlation=0.5):
    """Return X, y and one new row, in the design of Li and Zou (2024)."""
    rng = np.random.default_rng(0)
    covariance = correlation + (1 - correlation) * np.eye(10)
    theta = np.concatenate([np.full(3, 1 / 12), np.arange(8, 0, -1) / (8 * np.sqrt(T))])
    theta *= np.sqrt(r2 / (1 - r2) / (theta[1:] @ covariance @ theta[1:]))
    rows = rng.multivariate_normal(np.zeros(10), covariance, (*batch, T + 1), method="cholesky")
    X, new = rows[..., :T, :].copy(), rows[..., T:, :].copy()
    return X, theta[0] + X @ theta[1:] + rng.standard_normal((*batch, T)), new


def subset_residuals(T, terms):
    """Return the residuals (T, M), sizes and σ² of all subsets."""
    fitted = twins.candidates(*dense(T, terms))
    return fitted.residuals(), fitted.k.astype(float), float(fitted.sigma2)


def mixture(*batch, M=8):
    """Return candidates' estimates, standard errors, weights and degrees of freedom."""
    rng = np.random.default_rng(0)
    estimates, se = rng.normal(0, 0.5, (*batch, M)), rng.uniform(0.5, 1.5, (*batch, M))
    return estimates, se, rng.dirichlet(np.ones(M), batch), 61.0 - np.arange(M)
