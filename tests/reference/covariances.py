"""The covariances of `full_z`, each written as it is defined."""

from functools import cached_property

import numpy as np

from .arrays import column, squares

LEADING_ROWS = 256


def inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    roots = np.where(values > 1e-9, np.abs(values) + 1e-300, np.inf) ** -0.5
    return vectors * roots[..., None, :] @ vectors.mT


def cosines(T):
    """Return φ, (J, T)."""
    J = max(int(0.4 * T ** (2 / 3) + 1e-9), 1)
    return np.sqrt(2 / J) * np.cos(np.pi * np.outer(np.arange(1, J + 1), np.arange(T) + 0.5) / T)


class Errors:
    """One `cov_type` on a basis. `omega` is None where `se` and `cov` are classical."""

    def __init__(self, basis, cov_type):
        self.basis, self.name, self.T, self.nu = basis, cov_type, basis.design.T, basis.df_resid

    @cached_property
    def members(self):
        labels = self.basis.design.cluster
        return [labels == label for label in np.unique(labels)]

    @property
    def df(self):
        if self.name in ("cr1", "cr2"):
            return len(self.members) - 1
        return len(cosines(self.T)) if self.name == "hac" else self.nu

    @cached_property
    def adjusted(self):
        """Each cluster's (I − H)^(−½) Q."""
        blocks = [self.basis.full_Q[..., rows, :] for rows in self.members]
        return [inverse_root(np.eye(Q.shape[-2]) - Q @ Q.mT) @ Q for Q in blocks]

    @cached_property
    def omega(self):
        if self.name in ("classical", "adaptive"):
            return None
        Q, e, T, nu = self.basis.full_Q, self.basis.residuals, self.T, self.nu
        scores = Q * column(e)
        if self.name in ("hc2", "hc3"):
            scores = scores / column(1 - squares(Q)) ** (0.5 if self.name == "hc2" else 1)
        elif self.name == "hc1":
            scores = scores * np.sqrt(T / nu)
        elif self.name == "cr1":
            G = len(self.members)
            scores = np.array(self.members) @ scores * np.sqrt(G / (G - 1) * (T - 1) / nu)
        elif self.name == "cr2":
            pairs = zip(self.members, self.adjusted, strict=True)
            scores = np.stack([np.vecmat(e[..., rows], P) for rows, P in pairs], axis=-2)
        elif self.name == "hac":
            phi, k = cosines(T), Q.shape[-1]
            N = np.eye(k) * nu / T
            if 200 * k >= T:
                W = [Q.mT * own @ Q for own in phi]
                N = Q.mT * (phi**2).sum(axis=0) @ Q - sum(own @ own for own in W)
            scores = phi @ scores @ inverse_root(N)
        else:
            lags = self.basis.design.lags
            lags = int(4 * (T / 100) ** (2 / 9)) if lags is None else lags
            distance = np.abs(np.subtract.outer(np.arange(T), np.arange(T)))
            return scores.mT @ np.maximum(1 - distance / (lags + 1), 0) @ scores * T / nu
        return scores.mT @ scores

    def spread(self, u):
        """Return the variance, df and guided direction of unit contrasts (..., C, k)."""
        if self.name == "adaptive" and self.nu:
            return self._adaptive(u)
        if self.omega is None:
            return column(self.basis.sigma2), self.nu, u
        covariance = u @ self.omega
        variance = np.vecdot(u, covariance)
        df = self._satterthwaite(u) if self.name == "cr2" else self.df
        return variance, df, covariance / column(variance)

    def _satterthwaite(self, u):
        Q = self.basis.full_Q
        spare = np.eye(self.T) - Q @ Q.mT
        pairs = zip(self.members, self.adjusted, strict=True)
        p = np.stack([u @ P.mT @ spare[..., rows, :] for rows, P in pairs], axis=-2)
        B = p @ p.mT
        return np.linalg.trace(B) ** 2 / (B**2).sum(axis=(-2, -1))

    def _adaptive(self, u):
        Q, e, T, nu = self.basis.full_Q, self.basis.residuals, self.T, self.nu
        s2, slack, a = column(self.basis.sigma2), 1 - squares(Q), u @ Q.mT
        free = slack > 1e-11
        g = np.where(free, e**2 / (np.where(free, slack, 1) * s2), 1.0)
        r = np.vecdot(a**2, g[..., None, :])
        leading = np.argsort(np.argsort(slack)) < LEADING_ROWS
        even, leading, free = (values[..., None, :] for values in (slack / nu, leading, free))
        d = ((a**2 - even) ** 2 * leading * free).sum(axis=-1)
        if T > LEADING_ROWS:
            S, M = (a**2 * ~leading).sum(axis=-1), (even * ~leading).sum(axis=-1)
            d = d + (3 * S**2 - 2 * S * M + M**2) / (T - LEADING_ROWS)
        d = 1.25 * d
        B = squares(np.vecmat(g - column(g.mean(axis=-1)), Q)) / 2
        p = Q.shape[-1] - squares(Q.sum(axis=-2)) / T
        share = np.clip((column((B - p) / np.sqrt(2 * p)) + (r - 1) / np.sqrt(2 * d) - 1) / 3, 0, 1)
        factor = 1 + share * (r - 1)
        direction = column(1 - share) * u + column(share) * ((g[..., None, :] * a) @ Q)
        return s2 * factor, np.maximum(1, 1 / (1 / nu + share**2 * d)), direction / column(factor)
