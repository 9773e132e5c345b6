"""A design for every family of generalized linear models."""

import functools
import math
from typing import Any

import numpy as np

from ..generalized.families import Family, NegativeBinomial, read_family
from ..kernels.arrays import Floats
from ..support import names, options
from .designs import below_one, mean_at
from .error_designs import COLUMN_KINDS, reshape_columns
from .sample import Design, Sample

_COLUMNS = 8
_EFFECTS = {
    "sparse": np.array([1.0, -0.5, 0, 0, 0, 0, 0, 0]),
    "fading": np.arange(1.0, _COLUMNS + 1) ** -1.5,
    "dense": np.resize([1.0, -1.0], _COLUMNS),
}


def generalized(
    family: names.Family = "poisson",
    rows: int = 200,
    effects: str = "fading",
    *,
    link: names.Link | None = None,
    intercept: float | None = None,
    signal: float | None = None,
    trials: int | None = None,
    theta: float | None = None,
    columns: str = "normal",
    rho: float = 0.3,
) -> Design:
    """Make a generalized linear model with eight equally correlated columns.

    Its candidates are all subsets. Its targets are the "first" and "last" coefficients, and the
    linear predictor at a "random" one of its rows.

    Parameters
    ----------
    family, link : str
        As for `fastiter.glm`; "poisson" by default.
    rows : int, default 200
        The sample size.
    effects : {"sparse", "fading", "dense"}, default "fading"
        The coefficients are in the ratios 2, −1 and six zeros; j^−1.5; or 1, −1, 1, −1 and so on.
    intercept : float, optional
        By default 0 for the binomial families, and else 1. Lower it for rare events or small
        counts. The inverse link needs a positive linear predictor, so there it is the least one.
    signal : float, optional
        The linear predictor's standard deviation, with normal columns. By default 1 for the logit,
        and else 0.5.
    trials : int, optional
        For the binomial families, the trials in each row. By default 1, or 10 for "quasibinomial".
    theta : float, optional
        Overdispersion, which grows as θ falls. Counts have the variance μ + μ² / θ, successes are
        beta-binomial with the correlation 1 / (1 + θ), and θ is a gamma response's shape and a
        normal one's precision. By default there is none for "poisson" and "binomial", and else 2.
    columns : {"normal", "skewed", "dummy"}, default "normal"
        As for `heteroskedastic`.
    rho : float, default 0.3
        The correlation of the normal columns, from 0 to below 1.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    kind = read_family(family, link)
    if trials is not None and not kind.takes_trials:
        raise ValueError(f'trials= is for the binomial families, not for "{kind.name}"')
    if trials is None and kind.takes_trials:
        trials = 10 if kind.is_quasi else 1
    if theta is None and (kind.has_dispersion or kind.has_theta):
        theta = 2.0
    if intercept is None:
        intercept = 0.0 if kind.takes_trials else 1.0
    if not (0 if kind.link == "inverse" else -math.inf) < options.real(intercept) < math.inf:
        raise options.refuse("intercept", intercept, "finite, and above 0 for the inverse link")
    if signal is None:
        signal = 1.0 if kind.link == "logit" else 0.5
    return functools.partial(
        _generalized,
        family=kind.name,
        link=kind.link,
        rows=options.whole("rows", rows, _COLUMNS + 4),
        effects=options.choice("effects", effects, _EFFECTS),
        intercept=float(intercept),
        signal=options.positive("signal", signal, or_zero=True),
        trials=None if trials is None else options.whole("trials", trials, 1),
        theta=None if theta is None else options.positive("theta", theta),
        columns=options.choice("columns", columns, COLUMN_KINDS),
        rho=below_one("rho", rho),
    )


def _respond(
    rng: np.random.Generator, kind: Family, means: Floats, trials: int | None, theta: float | None
) -> Floats:
    if trials is not None:
        if theta is not None:
            hits, misses = np.maximum([theta * means, theta * (1 - means)], 1e-300)
            means = np.asarray(rng.beta(hits, misses))
        return rng.binomial(trials, means).astype(np.float64)
    if theta is None:
        return kind.draw(rng, means, np.ones(()), 1.0, math.inf)
    law = NegativeBinomial(kind.link) if kind.code == NegativeBinomial.code else kind
    return law.draw(rng, means, np.ones(()), 1 / theta, theta)


def _generalized(
    rng: np.random.Generator,
    count: int,
    *,
    family: Any,
    link: Any,
    rows: int,
    effects: str,
    intercept: float,
    signal: float,
    trials: int | None,
    theta: float | None,
    columns: str,
    rho: float,
) -> Sample:
    kind, covariance = read_family(family, link), rho + (1 - rho) * np.eye(_COLUMNS)
    X = rng.standard_normal((count, rows, _COLUMNS)) @ np.linalg.cholesky(covariance).T
    reshape_columns(X, columns)
    slopes = _EFFECTS[effects]
    slopes = slopes * signal / math.sqrt(slopes @ covariance @ slopes)
    params, moves = np.append(intercept, slopes), X @ slopes
    if link == "inverse":
        params = np.tile(params, (count, 1))
        params[:, 0] -= moves.min(axis=1)
    y = _respond(rng, kind, kind.means(params[..., :1] + moves), trials, theta)
    _, first, *_, last = np.eye(1 + _COLUMNS)
    row = X[np.arange(count), rng.integers(rows, size=count)]
    target = {"first": first, "last": last, "random": mean_at(row)}
    theta = theta if kind.has_theta else None
    return Sample(X, y, params, target, family=family, link=link, trials=trials, theta=theta)
