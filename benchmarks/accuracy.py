"""Print the manual's tables of accuracy: ``python -m benchmarks.accuracy [NIST_FOLDER]``.

NIST_FOLDER holds NIST's certified linear regressions: a CSV file for each, with y first, and
`certified.json`, which maps each name to its `coef`, `intercept` and `polynomial_degree`.
"""

import argparse
import itertools
import json
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastiter as fi

from .markdown import table

CERTIFIED_DIGITS = 15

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

# The slides' simulations, each with its β and the standard deviation η of X₂ − X₁.
SLIDES = [
    ([20, -1.5, 2, -1, 0.05], 0.1),
    ([20, -1.5, 2], 0.05),
    ([20, -1.5, 2], 0.2),
]


def nist_problems(folder):
    """Return each set's X, y, intercept option and certified parameters, by name."""
    problems = {}
    for name, facts in json.loads((folder / "certified.json").read_text()).items():
        data = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
        X = data[:, 1:]
        if degree := facts["polynomial_degree"]:
            X = X ** np.arange(1, degree + 1)
        problems[name] = X, data[:, 0], facts["intercept"], facts["coef"]
    return problems


def correct_digits(values, certified):
    """Return the least number of correct digits among the values."""
    pairs = zip(map(Fraction, values), map(Fraction, certified), strict=True)
    error = float(max(abs(value - truth) / (abs(truth) or 1) for value, truth in pairs))
    return max(0.0, -np.log10(max(error, 10.0**-CERTIFIED_DIGITS)))


def least_squares_by_library(X, y, intercept):
    """Return each library's parameters, from its default call."""
    design = np.c_[np.ones(len(y)), X] if intercept else X
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The design matrix is rank-deficient")
        statsmodels = sm.OLS(y, design).fit()
    return {
        "fastiter": fi.ols(X, y, intercept=intercept).params,
        "NumPy": np.linalg.lstsq(design, y)[0],
        "statsmodels": statsmodels.params,
        "scikit-learn": np.r_[model.intercept_, model.coef_] if intercept else model.coef_,
    }


def nist_table(folder):
    rows = []
    for name, (*problem, certified) in nist_problems(folder).items():
        found = least_squares_by_library(*problem)
        rows.append([name, *(f"{correct_digits(p, certified):.1f}" for p in found.values())])
    return table(["Data set", *found], rows)


def fit_methods(X, y):
    """Return each method's intercepts (R,) and coefficients (R, p), for the responses y (T, R)."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X lacks full rank")
        fits = {"default": fi.iterate(X, y), "average": fi.iterate(X, y, n="average")}
        fits |= {"ridge": fi.ridge(X, y), "ols": fi.ols(X, y)}
    found = {name: (fit.intercept, fit.coef) for name, fit in fits.items()}
    peer = make_pipeline(StandardScaler(), RidgeCV(RIDGE_PENALTIES, alpha_per_target=True))
    scaler, ridge = peer.fit(X, y)
    coef = ridge.coef_ / scaler.scale_
    return found | {"RidgeCV": (ridge.intercept_ - coef @ scaler.mean_, coef)}


def mean_errors(errors):
    return {name: np.mean([own[name] for own in errors]) for name in errors[0]}


def simulated_errors(shape, correlation, coefficients, r_squared, draws, rng):
    """Return each method's MSE for the mean at a fresh row, over draws of X and β."""
    (T, p), errors = shape, []
    covariance = correlation(np.abs(np.subtract.outer(np.arange(p), np.arange(p))))
    root = np.linalg.cholesky(covariance)
    for _ in range(draws):
        X, beta = rng.standard_normal(shape) @ root.T, coefficients(rng, p)
        beta *= np.sqrt(r_squared / (1 - r_squared) / (beta @ covariance @ beta))
        fits = fit_methods(X, (X @ beta)[:, None] + rng.standard_normal((T, 5)))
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


def prediction_table():
    methods = {"default": "default", "average": '`n="average"`'}
    baselines = {"ridge": "`fi.ridge`", "RidgeCV": "`RidgeCV`", "ols": "least squares"}
    rows = [
        [
            f"{group} ({len(designs)})",
            label,
            *(f"{relative_error(designs, method, baseline):.3f}" for baseline in baselines),
            f"{max(errors[method] / errors['ridge'] for errors in designs):.2f}",
        ]
        for group, designs in prediction_errors().items()
        for method, label in methods.items()
    ]
    header = [f"MSE over {label}" for label in baselines.values()]
    return table(["Designs", "`fi.iterate`", *header, "Worst design, over `fi.ridge`"], rows)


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


def slides_table():
    rows = [[str(len(beta)), str(eta), f"{slides_ratio(beta, eta):.3f}"] for beta, eta in SLIDES]
    return table(["Columns", "η", "Coefficient MSE over least squares"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nist_folder", nargs="?", type=Path)
    if folder := parser.parse_args().nist_folder:
        print("## Correct digits on NIST's regressions", nist_table(folder), sep="\n\n", end="\n\n")
    print("## Prediction error, in geometric mean", prediction_table(), sep="\n\n", end="\n\n")
    print("## The slides' simulations", slides_table(), sep="\n\n")


if __name__ == "__main__":
    main()
