"""The published designs. Each is a `functools.partial`, whose keywords a study tabulates."""

import functools
import math

import numpy as np
from scipy.special import zeta

from ..averaging.models import nested
from ..kernels.arrays import Floats
from ..support import options
from .sample import Design, Sample


def li_zou(rows: int = 65, r2: float = 0.6, rho: float = 0.5) -> Design:
    """Make the design of Li and Zou (2024): ten equally correlated columns with fading effects.

    Its eight nested candidates hold 4 to 11 coefficients. Its targets are the mean at a "random"
    new row, the mean at a row of "ones", and the "last" coefficient.

    Parameters
    ----------
    rows : int, default 65
        The sample size. The paper uses 35, 45, …, 95.
    r2 : float, default 0.6
        The population R². The paper uses 0.4, 0.6 and 0.8.
    rho : float, default 0.5
        The columns' correlation, from 0 to below 1. The paper does not give its own.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    rows, r2, rho = options.whole("rows", rows, 12), below_one("r2", r2), below_one("rho", rho)
    return functools.partial(_li_zou, rows=rows, r2=r2, rho=rho)


def neblik(eta: float = 0.1, columns: int = 2, rows: int = 50) -> Design:
    """Make a design of Neblik's (2008) slides: nearly equal columns, and noise with sd 3.

    Parameters
    ----------
    eta : float, default 0.1
        The standard deviation of the difference between the first two columns.
    columns : {2, 4}, default 2
        The columns beside the intercept. The slides use two with η = 0.05 and 0.2, and four with
        η = 0.1.
    rows : int, default 50
        The sample size.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    if options.real(columns) not in (2, 4):
        raise options.refuse("columns", columns, "2 or 4")
    eta, rows = options.positive("eta", eta), options.whole("rows", rows, int(columns) + 2)
    return functools.partial(_neblik, eta=eta, columns=int(columns), rows=rows)


def hansen(rows: int = 50, r2: float = 0.5, decay: float = 1.0) -> Design:
    """Make the infinite-order regression known from Hansen (2007).

    The first regressor is 1, and the others and the error are independent standard normals.
    Regressor j has the coefficient c √(2a) j^(−a − ½), with a = `decay` and `r2` = c² / (1 + c²).
    The nested candidates hold the first 1 to M = 3 ∛rows regressors, rounded, and the rest act as
    noise. The target is the mean, given those M, at a "random" new row.

    Parameters
    ----------
    rows : int, default 50
        The sample size.
    r2 : float, default 0.5
        Sets c, as above.
    decay : float, default 1.0
        How fast the coefficients fall.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    rows, r2 = options.whole("rows", rows, 8), below_one("r2", r2)
    return functools.partial(_hansen, rows=rows, r2=r2, decay=options.positive("decay", decay))


def below_one(name: str, value: object) -> float:
    """Return a number in [0, 1)."""
    if 0.0 <= (number := options.real(value)) < 1.0:
        return number
    raise options.refuse(name, value, "a number from 0 to below 1")


def _respond(rng: np.random.Generator, X: Floats, params: Floats, sd: float) -> Floats:
    y = rng.normal(params[0], sd, X.shape[:-1])
    y += (X.reshape(-1, X.shape[-1]) @ params[1:]).reshape(y.shape)
    return y


def mean_at(rows: Floats) -> Floats:
    """Return the contrasts for the means at some rows."""
    return np.column_stack([np.ones(len(rows)), rows])


def _li_zou(rng: np.random.Generator, count: int, rows: int, r2: float, rho: float) -> Sample:
    covariance = rho + (1 - rho) * np.eye(10)
    params = np.append(np.full(3, 1 / 12), np.arange(8, 0, -1) / (8 * math.sqrt(rows)))
    params *= math.sqrt(r2 / (1 - r2) / (params[1:] @ covariance @ params[1:]))
    drawn = rng.standard_normal((count * (rows + 1), 10)) @ np.linalg.cholesky(covariance).T
    X = drawn[count:].reshape(count, rows, 10)
    target = {"random": mean_at(drawn[:count]), "ones": np.ones(11), "last": np.eye(11)[-1]}
    return Sample(X, _respond(rng, X, params, 1.0), params, target, nested(3))


def _neblik(rng: np.random.Generator, count: int, eta: float, columns: int, rows: int) -> Sample:
    first = rng.standard_normal((count, rows))
    second = first + rng.normal(0.0, eta, first.shape)
    drawn = [first, second]
    if columns == 4:
        drawn.append(first + second + rng.random(first.shape))
        drawn.append(-0.4 * second + rng.standard_exponential(first.shape))
    X, params = np.stack(drawn, axis=-1), np.array([20, -1.5, 2, -1, 0.05])[: columns + 1]
    return Sample(X, _respond(rng, X, params, 3.0), params)


def _hansen(rng: np.random.Generator, count: int, rows: int, r2: float, decay: float) -> Sample:
    held, square = round(3 * math.cbrt(rows)), 2 * decay * r2 / (1 - r2)
    params = math.sqrt(square) * np.arange(1.0, held + 1) ** (-decay - 0.5)
    # The endless rest sum to an independent normal, so they only add to the error's variance.
    sd = math.sqrt(1 + square * zeta(2 * decay + 1, held + 1))
    X, new = rng.standard_normal((count, rows, held - 1)), rng.standard_normal((count, held - 1))
    return Sample(X, _respond(rng, X, params, sd), params, {"random": mean_at(new)}, nested())
