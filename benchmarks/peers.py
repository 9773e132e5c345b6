"""The same jobs as they are done without fastiter: by other libraries, or by a direct loop."""

from functools import cache

import daqp
import numpy as np
import quadprog
import statsmodels.api as sm
from scipy.optimize import brentq
from scipy.special import stdtr
from sklearn.linear_model import RidgeCV

from .problems import PAPER_ALWAYS

L2_RATIO = 0.1
TAILS = (0.025, 0.975)
PENALTIES = np.logspace(-3, 4, 50)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def linear_params(estimator):
    return np.append(estimator.intercept_, estimator.coef_)


def lstsq(X, y):
    x_mean, y_mean = X.mean(axis=0), y.mean()
    coef = np.linalg.lstsq(X - x_mean, y - y_mean)[0]
    return np.append(y_mean - x_mean @ coef, coef)


def ridge_cv(X, y):
    return linear_params(RidgeCV(PENALTIES).fit(X, y))


def statsmodels_ols(X, y, **options):
    return sm.OLS(y, with_ones(X)).fit(**options)


def gram_loop(X, y, n):
    x_mean, y_mean, scale = X.mean(axis=0), y.mean(), X.std(axis=0)
    Z = (X - x_mean) / scale
    gram = Z.T @ Z
    alpha = 0.1 / np.linalg.eigvalsh(gram)[-1]
    contraction, start = np.eye(len(gram)) - alpha * gram, alpha * ((y - y_mean) @ Z)
    beta = start
    for _ in range(n):
        beta = contraction.dot(beta) + start
    coef = beta / scale
    return np.append(y_mean - x_mean @ coef, coef)


def landweber_loop(X, y, alpha, n):
    x_mean, y_mean, transposed = X.mean(axis=0), y.mean(), X.T.tocsr()
    coef = np.zeros(X.shape[1])
    for _ in range(n + 1):
        residuals = y - X @ coef
        coef += alpha * (transposed @ (residuals - residuals.mean()))
    return np.append(y_mean - x_mean @ coef, coef)


def doubling_loop(X, alpha, steps):
    Y = alpha * X.T
    for _ in range(steps):
        Y = (2 * np.eye(len(Y)) - Y @ X) @ Y
    return Y


def _mmae_program(residuals, k, sigma2):
    hessian = residuals.T @ residuals
    hessian.flat[:: len(k) + 1] += 2 * L2_RATIO * sigma2 * k
    return hessian, (1 - L2_RATIO) * sigma2 * k


@cache
def _quadprog_simplex(M):
    return np.column_stack([np.ones(M), np.eye(M)]), np.append(1.0, np.zeros(M)), 1


@cache
def _daqp_simplex(M):
    equality = 5
    sense = np.append(np.zeros(M), equality).astype(np.intc)
    return np.ones((1, M)), np.ones(M + 1), np.append(np.zeros(M), 1.0), sense


def quadprog_weights(residuals, k, sigma2):
    hessian, linear = _mmae_program(residuals, k, sigma2)
    return quadprog.solve_qp(hessian, -linear, *_quadprog_simplex(len(k)))[0]


def daqp_weights(residuals, k, sigma2):
    return daqp.solve(*_mmae_program(residuals, k, sigma2), *_daqp_simplex(len(k)))[0]


def brentq_mata(estimates, se, weights, df):
    def excess(theta, area):
        return weights @ stdtr(df, (theta - estimates) / se) - area

    low, high = (estimates - 4 * se).min(), (estimates + 4 * se).max()
    return [brentq(excess, low, high, args=(area,), xtol=1e-10) for area in TAILS]


def bootstrap_refits(X, y, new, weights, draws):
    """Refit each weighted candidate of the paper's design to `draws` simulated responses."""
    rng, A, point = np.random.default_rng(0), with_ones(X), with_ones(new)[0]
    used, replicates = np.flatnonzero(weights), []
    for k in used + PAPER_ALWAYS + 1:
        Q, R = np.linalg.qr(A[:, :k])
        fitted = Q @ (y @ Q)
        sigma = np.linalg.norm(y - fitted) / np.sqrt(len(y) - k)
        simulated = fitted + sigma * rng.standard_normal((draws, len(y)))
        replicates.append(simulated @ (Q @ np.linalg.solve(R.T, point[:k])))
    shares = weights[used].repeat(draws)
    limits = np.quantile(np.concatenate(replicates), TAILS, weights=shares, method="inverted_cdf")
    return limits[:, None]


def paper_replication(X, y, new):
    """Fit the nested candidates from one QR, weight them by quadprog, and solve for MATA."""
    Q, R = np.linalg.qr(with_ones(X))
    z, loading = y @ Q, np.linalg.solve(R.T, with_ones(new)[0])
    k = np.arange(PAPER_ALWAYS + 1, len(z) + 1)
    residuals = y[:, None] - np.cumsum(Q * z, axis=1)[:, k - 1]
    df = len(y) - k
    variances = (residuals**2).sum(axis=0) / df
    weights = quadprog_weights(residuals, k, variances[-1])
    se = np.sqrt(variances * np.cumsum(loading**2)[k - 1])
    return brentq_mata(np.cumsum(loading * z)[k - 1], se, weights, df)


def paper_loop(X, y, new):
    return np.transpose(list(map(paper_replication, X, y, new, strict=False)))[..., None]


def statsmodels_subsets(X, y):
    """Return the parameters averaged over all subsets by AICc weights."""
    A, p = with_ones(X), X.shape[1]
    params, aicc = np.zeros((2**p, p + 1)), np.empty(2**p)
    for m in range(2**p):
        held = np.flatnonzero((2 * m + 1) >> np.arange(p + 1) & 1)
        fit = sm.OLS(y, A[:, held]).fit()
        count = len(held) + 1
        params[m, held] = fit.params
        aicc[m] = -2 * fit.llf + 2 * count * len(y) / (len(y) - count - 1)
    support = np.exp((aicc.min() - aicc) / 2)
    return support @ params / support.sum()
