"""Prediction error on clean designs and real data, beside ridge and least squares."""

import itertools
import warnings

import numpy as np
import statsmodels.api as sm
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastiter as fi

TALL_SHAPES = [(30, 8), (60, 20), (200, 20)]
WIDE_SHAPES = [(30, 60), (50, 200)]
CORRELATIONS = {
    "equal 0.9": lambda lag: np.where(lag == 0, 1, 0.9),
    "equal 0.99": lambda lag: np.where(lag == 0, 1, 0.99),
    "serial 0.9": lambda lag: 0.9**lag,
}
COEFFICIENTS = {
    "random": lambda rng, p: rng.standard_normal(p),
    "decaying": lambda rng, p: 1 / np.arange(1, p + 1),
    "sparse": lambda rng, p: rng.permutation(np.r_[2.0, -1.0, 1.0, np.zeros(p - 3)]),
}
R_SQUARED = [0.5, 0.9]
STATSMODELS_DATA = ["ccard", "copper", "longley", "scotland", "stackloss", "statecrime"]
TEST_SHARE = 0.25

RIDGE_PENALTIES = np.geomspace(1e-6, 1e6, 81)


def fit_methods(X, y):
    """Return each method's intercepts (R,) and coefficients (R, p), for the responses y (T, R)."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X lacks full rank|the data cannot speak")
        fits = {"default": fi.iterate(X, y), "average": fi.iterate(X, y, n="average")}
        fits |= {"ridge": fi.ridge(X, y), "ols": fi.ols(X, y)}
    found = {name: (fit.intercept, fit.coef) for name, fit in fits.items()}
    peer = make_pipeline(StandardScaler(), RidgeCV(RIDGE_PENALTIES, alpha_per_target=True))
    scaler, ridge = peer.fit(X, y)
    coef = ridge.coef_ / scaler.scale_
    return found | {"RidgeCV": (ridge.intercept_ - coef @ scaler.mean_, coef)}


def mean_errors(errors):
    return {name: np.mean([own[name] for own in errors]) for name in errors[0]}


def simulated_errors(shape, correlation, coefficients, r_squared, draws, rng, fit=fit_methods):
    """Return each method's MSE for the mean at a fresh row, over draws of X and β."""
    (T, p), errors = shape, []
    covariance = correlation(np.abs(np.subtract.outer(np.arange(p), np.arange(p))))
    root = np.linalg.cholesky(covariance)
    for _ in range(draws):
        X, beta = rng.standard_normal(shape) @ root.T, coefficients(rng, p)
        beta *= np.sqrt(r_squared / (1 - r_squared) / (beta @ covariance @ beta))
        fits = fit(X, (X @ beta)[:, None] + rng.standard_normal((T, 5)))
        errors.append(
            {
                name: np.mean(intercept**2 + (((coef - beta) @ root) ** 2).sum(axis=1))
                for name, (intercept, coef) in fits.items()
            }
        )
    return mean_errors(errors)


def held_out_errors(X, y, draws, rng):
    """Return each method's MSE on held-out rows, over random splits."""
    errors = []
    for _ in range(5 * draws):
        test, train = np.split(rng.permutation(len(y)), [round(TEST_SHARE * len(y))])
        fits = fit_methods(X[train], y[train])
        errors.append(
            {
                name: np.mean((y[test] - intercept - X[test] @ coef) ** 2)
                for name, (intercept, coef) in fits.items()
            }
        )
    return mean_errors(errors)


def real_data():
    yield load_diabetes(return_X_y=True)
    for name in STATSMODELS_DATA:
        data = getattr(sm.datasets, name).load_pandas()
        yield data.exog.to_numpy(float), data.endog.to_numpy(float)


def prediction_errors(draws=40):
    """Return, for each group of designs, a list with each design's MSE by method."""
    rng = np.random.default_rng(0)
    kinds = list(itertools.product(CORRELATIONS.values(), COEFFICIENTS.values(), R_SQUARED))
    groups = {
        group: [simulated_errors(shape, *kind, draws, rng) for shape in shapes for kind in kinds]
        for group, shapes in {"tall": TALL_SHAPES, "wide": WIDE_SHAPES}.items()
    }
    groups["real"] = [held_out_errors(X, y, draws, rng) for X, y in real_data()]
    return groups | {"all": list(itertools.chain(*groups.values()))}


def relative_error(designs, method, baseline):
    """Return the geometric mean of a method's MSE over a baseline's."""
    return np.exp(np.mean([np.log(errors[method] / errors[baseline]) for errors in designs]))
