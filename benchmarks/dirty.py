"""The defaults' prediction error on dirty data: ``python -m benchmarks.dirty``.

It exits with an error if a default passes its limit.
"""

import itertools
import sys
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

import fastiter as fi
from tests.accuracy import prediction

from .markdown import table

MOST_OVER_RIDGECV = 1.5
MOST_OVER_LOO = 1.02

REPLICATIONS = 200
NEW_ROWS = 300
AVERAGED_COLUMNS = 12
DEFAULTS = ["iterate", "ridge", "average"]
# Scikit-learn's own 0.1, 1 and 10 are too few, and penalties near 0 let it interpolate copies.
PENALTIES = np.geomspace(1e-3, 1e3, 25)


class Problem(NamedTuple):
    """Rows to fit and rows to predict. A simulation's `target` is the mean, free of noise."""

    X: np.ndarray
    y: np.ndarray
    new: np.ndarray
    target: np.ndarray


def with_response(rng, X):
    """Add a linear response whose signal and noise have variance 1, and hold out the last rows."""
    mean = X @ rng.standard_normal(X.shape[1])
    mean /= mean.std()
    y = mean[:-NEW_ROWS] + rng.standard_normal(len(X) - NEW_ROWS)
    return Problem(X[:-NEW_ROWS], y, X[-NEW_ROWS:], mean[-NEW_ROWS:])


def clean(rng, T, p):
    """Draw normal columns with correlation 0.5."""
    shared, own = rng.standard_normal((T + NEW_ROWS, 1)), rng.standard_normal((T + NEW_ROWS, p))
    return with_response(rng, (shared + own) / np.sqrt(2))


def repeated(rng, T, p, extra, x_jitter=0.0, y_jitter=0.0):
    """Enter rows again, starting from the first."""
    X, y, *held_out = clean(rng, T, p)
    again = np.arange(extra) % T
    X = np.vstack([X, X[again] + x_jitter * rng.standard_normal((extra, p))])
    return Problem(X, np.append(y, y[again] + y_jitter * rng.standard_normal(extra)), *held_out)


def derived(rng, loadings, stored):
    """Add a column that the others determine. In the new rows it has only one decimal."""
    X, y, new, target = clean(rng, 60, len(loadings))
    X, new = (np.c_[rows, rows @ loadings + 32] for rows in (X, new))
    new[:, -1] = new[:, -1].round(1)
    return Problem(stored(X).astype(float), y, new, target)


def rare(rng, T, p, share):
    """Draw columns of counts that are nearly always 0."""
    return with_response(rng, rng.poisson(share, (T + NEW_ROWS, p)).astype(float))


def far_row(rng, T, p, factor):
    """Enter one row in the wrong units."""
    problem = clean(rng, T, p)
    problem.X[0] *= factor
    return problem


def sentinel(rng, T, p):
    """Code one missing value as −999."""
    problem = clean(rng, T, p)
    problem.X[0, 0] = -999
    return problem


def sample(rng, X, y, T):
    fitted, new = np.split(rng.permutation(len(y))[: T + NEW_ROWS], [T])
    return Problem(X[fitted], y[fitted], X[new], y[new])


def real_designs():
    wine = load_wine().data
    sets = {
        "diabetes": (*load_diabetes(return_X_y=True), 15),
        "breast cancer": (*load_breast_cancer(return_X_y=True), 35),
        "digits": (*load_digits(return_X_y=True), 60),
        "wine's alcohol": (wine[:, 1:], wine[:, 0], 20),
    }
    for name, T in {"longley": 10, "stackloss": 8, "scotland": 14, "randhie": 40}.items():
        data = getattr(sm.datasets, name).load_pandas()
        sets[f"`{name}`"] = data.exog, data.endog, T
    return {
        f"{name}, {T} × {X.shape[1]}": partial(
            sample, X=np.asarray(X, float), y=np.asarray(y, float), T=T
        )
        for name, (X, y, T) in sets.items()
    }


def designs():
    """Return, by name, functions from a generator to a Problem."""
    wide, copy, total = partial(repeated, T=40, p=45), [1.8, 0, 0, 0], [1, 1, 1, 1]
    return {
        "40 × 45, one row twice": partial(wide, extra=1),
        "40 × 45, every row twice": partial(wide, extra=40),
        "14 × 8, every row twice": partial(repeated, T=14, p=8, extra=14),
        "12 × 8, every row ten times": partial(repeated, T=12, p=8, extra=108),
        "40 × 45, three rows again, x off by 1e-7": partial(wide, extra=3, x_jitter=1e-7),
        "40 × 45, every row again, x off by 0.03": partial(wide, extra=40, x_jitter=0.03),
        "14 × 8, every row again, x off by 0.001": partial(
            repeated, T=14, p=8, extra=14, x_jitter=1e-3
        ),
        "40 × 45, ten rows again, y off by 0.001": partial(wide, extra=10, y_jitter=1e-3),
        "a column in other units, in float32": partial(derived, loadings=copy, stored=np.float32),
        "a column in other units, to 3 decimals": partial(
            derived, loadings=copy, stored=partial(np.round, decimals=3)
        ),
        "a total, to 3 decimals": partial(
            derived, loadings=total, stored=partial(np.round, decimals=3)
        ),
        **{
            f"{T} × {p}": partial(clean, T=T, p=p)
            for T, p in [(10, 8), (13, 8), (20, 20), (22, 20), (40, 45)]
        },
        "60 × 8, counts of mean 0.05": partial(rare, T=60, p=8, share=0.05),
        "200 × 60, counts of mean 0.02": partial(rare, T=200, p=60, share=0.02),
        "100 × 150, counts of mean 0.02": partial(rare, T=100, p=150, share=0.02),
        "50 × 8, one row 30 times too large": partial(far_row, T=50, p=8, factor=30),
        "30 × 50, one row 1,000 times too large": partial(far_row, T=30, p=50, factor=1000),
        "50 × 8, one value of −999": partial(sentinel, T=50, p=8),
    } | real_designs()


def ridgecv(X, y, new):
    scaler = StandardScaler().fit(X)
    return RidgeCV(PENALTIES).fit(scaler.transform(X), y).predict(scaler.transform(new))


def dirty_errors(design, library=fi, replications=REPLICATIONS):
    """Return each method's MSE in each replication. Many columns rule out the average."""
    rng, errors = np.random.default_rng(0), {}
    for _ in range(replications):
        X, y, new, target = design(rng)
        names = DEFAULTS if X.shape[1] <= AVERAGED_COLUMNS else DEFAULTS[:-1]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X lacks full rank|the data cannot speak")
            found = {name: getattr(library, name)(X, y).predict(new) for name in names}
        for name, predicted in (found | {"RidgeCV": ridgecv(X, y, new)}).items():
            errors.setdefault(name, []).append(np.mean((predicted - target) ** 2))
    return errors


def dirty_table(library=fi):
    """Return the table, and the greatest ratio of a default's mean error to RidgeCV's."""
    rows, ratios = [], []
    for label, design in designs().items():
        errors = dirty_errors(design, library)
        unit = np.mean(errors["RidgeCV"])
        ratios += [np.mean(own) / unit for own in errors.values()]
        cells = {
            name: f"{np.mean(own) / unit:.2f} ({np.max(own) / unit:.1f})"
            for name, own in errors.items()
        }
        rows.append([label, *(cells.get(name, "") for name in [*DEFAULTS, "RidgeCV"])])
    return table(["Design", *(f"`{name}`" for name in [*DEFAULTS, "RidgeCV"])], rows), max(ratios)


def guarded_and_plain(library, X, y):
    fits = {("iterate", rule): library.iterate(X, y, n=rule) for rule in ("auto", "loo")}
    fits |= {("ridge", rule): library.ridge(X, y, penalty=rule) for rule in ("auto", "loo")}
    return {name: (fit.params[:, 0], fit.coef) for name, fit in fits.items()}


def clean_table(library=fi, draws=40):
    """Return the table, and the greatest ratio of a default's error to that of plain "loo"."""
    rng, fit = np.random.default_rng(0), partial(guarded_and_plain, library)
    errors = [
        prediction.simulated_errors(*design, draws, rng, fit)
        for design in itertools.product(
            prediction.TALL_SHAPES,
            prediction.CORRELATIONS.values(),
            prediction.COEFFICIENTS.values(),
            prediction.R_SQUARED,
        )
    ]
    rows, ratios = [], []
    for name in ("iterate", "ridge"):
        own = [design[name, "auto"] / design[name, "loo"] for design in errors]
        mean = prediction.relative_error(errors, (name, "auto"), (name, "loo"))
        rows.append([f"`{name}`", *(f"{ratio:.3f}" for ratio in (mean, min(own), max(own)))])
        ratios += own
    return table(["Default", "Geometric mean", "Best design", "Worst design"], rows), max(ratios)


def report(library=fi):
    """Print both tables, and say whether the defaults keep within their limits."""
    (dirty, over_ridgecv), (tall, over_loo) = dirty_table(library), clean_table(library)
    print("## Dirty data: mean (worst) MSE, over RidgeCV's mean", dirty, sep="\n\n", end="\n\n")
    print('## Clean tall designs: MSE over that of "loo"', tall, sep="\n\n", end="\n\n")
    return over_ridgecv <= MOST_OVER_RIDGECV and over_loo <= MOST_OVER_LOO


if __name__ == "__main__" and not report():
    sys.exit(f"a default passed {MOST_OVER_RIDGECV}× RidgeCV's error, or {MOST_OVER_LOO}× loo's")
