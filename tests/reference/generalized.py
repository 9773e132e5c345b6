"""Generalized linear models by plain iteratively reweighted least squares, on SciPy's laws."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

# Each link's inverse, that inverse's derivative, and the link itself.
LINKS = {
    "identity": (lambda eta: eta, np.ones_like, lambda mu: mu),
    "logit": (special.expit, lambda eta: special.expit(eta) * special.expit(-eta), special.logit),
    "probit": (special.ndtr, stats.norm.pdf, special.ndtri),
    "cloglog": (stats.gumbel_l.cdf, stats.gumbel_l.pdf, stats.gumbel_l.ppf),
    "log": (np.exp, np.exp, np.log),
    "inverse": (np.reciprocal, lambda eta: -(eta**-2.0), np.reciprocal),
}
USUAL_LINKS = {"gaussian": "identity", "binomial": "logit", "quasibinomial": "logit"}


class Model(NamedTuple):
    params: np.ndarray
    inverse_information: np.ndarray
    means: np.ndarray
    weights: np.ndarray  # the working ones
    working: np.ndarray  # the working response
    pearson: float
    theta: float


def variance(family, mu, theta):
    if "binomial" in family and family != "negative_binomial":
        return mu * (1 - mu)
    return {"gaussian": np.ones_like(mu), "gamma": mu**2}.get(family, mu + mu**2 / theta)


def fit(design, y, family, link=None, offset=0.0, prior=1.0, theta=None):
    """Fit a design that has its own intercept; a binomial y is a proportion."""
    if family == "negative_binomial" and theta is None:
        return _with_theta(design, y, offset, prior)
    inverse, slope, forward = LINKS[link or USUAL_LINKS.get(family, "log")]
    theta = theta or np.inf
    eta, params = forward((y + y.mean()) / 2), None
    for _ in range(500):
        mu = inverse(eta)
        weights = prior * slope(eta) ** 2 / variance(family, mu, theta)
        working, roots = eta - offset + (y - mu) / slope(eta), np.sqrt(weights)
        params = np.linalg.lstsq(design * roots[:, None], working * roots)[0]
        eta, before = design @ params + offset, eta
        if np.abs(eta - before).max() < 1e-12 * (1 + np.abs(eta).max()):
            break
    pearson = (prior * (y - mu) ** 2 / variance(family, mu, theta)).sum()
    root = np.linalg.pinv(design * roots[:, None])
    return Model(params, root @ root.T, mu, weights, working, pearson, theta)


def _with_theta(design, y, offset, prior):
    def at(log_theta):
        return fit(design, y, "negative_binomial", None, offset, prior, np.exp(log_theta))

    def score(log_theta):
        theta, mu = np.exp(log_theta), at(log_theta).means
        gammas = special.digamma(y + theta) - special.digamma(theta)
        return np.sum(prior * (gammas - np.log1p(mu / theta) + (mu - y) / (mu + theta)))

    return at(np.inf if score(11.0) > 0 else optimize.brentq(score, -3.0, 11.0, xtol=1e-13))


def loglik(family, y, model, trials=1.0, weights=1.0):
    """Return the log-likelihood, in R's conventions."""
    mu, weights = model.means, np.broadcast_to(weights, y.shape)
    if family == "gaussian":
        scale = np.sqrt(np.mean(weights * (y - mu) ** 2) / weights)
        return stats.norm.logpdf(y, mu, scale).sum()
    if family == "gamma":
        spread = np.average(2 * ((y - mu) / mu - np.log(y / mu)), weights=weights)
        return weights @ stats.gamma.logpdf(y, 1 / spread, scale=mu * spread)
    if family in ("binomial", "quasibinomial"):
        return weights @ stats.binom.logpmf(np.rint(y * trials), trials, mu)
    if model.theta == np.inf:
        return weights @ stats.poisson.logpmf(y, mu)
    return weights @ stats.nbinom.logpmf(y, model.theta, model.theta / (model.theta + mu))


def subsets(p):
    """List the columns of every subset of a design with an intercept and p more."""
    sizes = range(p + 1)
    return [[0, *c] for size in sizes for c in itertools.combinations(range(1, p + 1), size)]
