"""One replication of the study of Li and Zou (2024), in NumPy, SciPy and quadprog."""

import numpy as np
import quadprog
from scipy.optimize import brentq
from scipy.special import ndtri, stdtr

from fastiter.studies.reproduction import L2_RATIO

DRAWS = 1000

TAILS = np.array([0.025, 0.975])
SIZES = np.arange(4, 12)
SIMPLEX = np.column_stack([np.ones(8), np.eye(8)]), np.append(1.0, np.zeros(8)), 1


def mallows_weights(gram, sigma2, ratio):
    hessian = gram + np.diag(2 * ratio * sigma2 * SIZES)
    weights = quadprog.solve_qp(hessian, (ratio - 1) * sigma2 * SIZES, *SIMPLEX)[0]
    return np.where(weights > 1e-12, weights, 0.0)


def information_weights(values):
    support = np.exp((values.min() - values) / 2)
    return support / support.sum()


def mata(estimates, se, df, weights):
    def excess(theta, area):
        return weights @ stdtr(df, (theta - estimates) / se) - area

    low, high = (estimates - 4 * se).min(), (estimates + 4 * se).max()
    return [brentq(excess, low, high, args=(area,), xtol=1e-8) for area in TAILS]


def guided(z, loading, rss, df, critical):
    length = np.linalg.norm(loading)
    u, s, dropped = loading / length, np.sqrt(rss / df), np.arange(11) >= SIZES[:, None]

    def excess(tau):
        left, variance = dropped * (z - u * tau * s), (rss + (tau * s) ** 2) / (df + 1)
        distance = -mallows_weights(left @ left.T, variance, 0.1) @ left @ u
        b = min(max(2 * distance / np.sqrt(variance), -1), 1)
        return 0.95 - abs(stdtr(df, tau + b) - stdtr(df, -tau))

    reach = [
        brentq(excess, side * (critical - 1), side * (critical + 1), xtol=1e-8) for side in (1, -1)
    ]
    return length * (u @ z - s * np.array(reach))


def replication(rng, A, y, contrasts, critical):
    """Return the limits (targets, methods, 2). One QR, and one set of refits, serve them all."""
    Q, R = np.linalg.qr(A)
    T, z, loadings = len(y), y @ Q, np.linalg.solve(R.T, contrasts.T).T
    fitted = np.cumsum(Q * z, axis=1)[:, SIZES - 1]
    residuals, df = y[:, None] - fitted, T - SIZES
    gram, held_out = (
        residuals.T @ residuals,
        residuals / (1 - np.cumsum(Q**2, axis=1)[:, SIZES - 1]),
    )
    rss = gram.diagonal()
    variances, misfit = rss / df, T * np.log(rss)
    weights = np.array([
        mallows_weights(gram, variances[-1], L2_RATIO),
        mallows_weights(gram, variances[-1], 0.0),
        mallows_weights(held_out.T @ held_out, 0.0, 0.0),
        information_weights(misfit + 2 * SIZES),
        information_weights(misfit + np.log(T) * SIZES),
    ])  # fmt: skip
    refits = np.hstack([
        (loadings[:, :k] @ Q[:, :k].T) @ rng.normal(mean, sd, (DRAWS, T)).T
        for k, mean, sd in zip(SIZES, fitted.T, np.sqrt(variances), strict=True)
    ])  # fmt: skip
    limits, sides = [], np.array([-1, 1])
    for loading, replicates in zip(loadings, refits, strict=True):
        estimates = np.cumsum(loading * z)[SIZES - 1]
        se = np.sqrt(variances * np.cumsum(loading**2)[SIZES - 1]).clip(1e-30)
        limits.append(guided(z, loading, rss[-1], df[-1], critical[-1]))
        limits.append(estimates[-1] + sides * critical[-1] * se[-1])
        order = replicates.argsort()
        owners = order // DRAWS
        for w in weights:
            mean = w @ estimates
            half = np.sqrt(w @ ((se * critical) ** 2 + (ndtri(0.975) * (estimates - mean)) ** 2))
            ends = np.searchsorted(w[owners].cumsum(), TAILS * DRAWS - 1e-9)
            limits += [mean + sides * half, mata(estimates, se, df, w), replicates[order[ends]]]
    return np.reshape(limits, (len(contrasts), -1, 2))
