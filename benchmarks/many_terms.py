"""Print the manual's tables on the search: ``python -m benchmarks.many_terms [TABLE ...]``."""

import argparse
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, LassoCV

import fastiter as fi
from tests.averaging.search_problems import KINDS, distance

from . import problems
from .markdown import duration, ratio, table

EFFECTS = {
    "sparse": lambda rng, p: 1.0 * (np.arange(p) < 5),
    "fading": lambda rng, p: 1 / np.arange(1, p + 1),
    "dense": lambda rng, p: rng.standard_normal(p),
}


def _params(model):
    return np.r_[model.intercept_, model.coef_]


METHODS = {
    "`average`": lambda X, y: fi.average(X, y).params,
    "`penalty=1`": lambda X, y: fi.average(X, y, penalty=1).params,
    "`fi.ridge`": lambda X, y: fi.ridge(X, y).params,
    "`LassoCV`": lambda X, y: _params(LassoCV().fit(X, y)),
    "`ElasticNetCV`": lambda X, y: _params(ElasticNetCV().fit(X, y)),
}


def _squared_errors(rng, rows, p, effects):
    """Return each method's expected squared error for the mean at a new row; least squares last."""
    covariance = 0.7 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    beta = rng.permutation(effects(rng, p) * rng.choice([-1, 1], p))
    beta *= (2 / (beta @ covariance @ beta)) ** 0.5
    X = rng.multivariate_normal(np.zeros(p), covariance, rows, method="cholesky")
    y = X @ beta + rng.standard_normal(rows)
    errors = np.array([*(fit(X, y) for fit in METHODS.values()), fi.ols(X, y).params])
    errors[:, 1:] -= beta
    return errors[:, 0] ** 2 + np.vecdot(errors[:, 1:] @ covariance, errors[:, 1:])


def prediction(samples=100):
    lines = []
    for name, effects in EFFECTS.items():
        for rows, p in (100, 30), (200, 60), (400, 100):
            rng = np.random.default_rng(0)
            *errors, least = sum(_squared_errors(rng, rows, p, effects) for _ in range(samples))
            lines.append([name, f"{rows} × {p}", *(f"{error / least:.2f}" for error in errors)])
    return table(["Effects", "Size", *METHODS], lines)


def agreement(samples=90):
    lines = []
    for kind in KINDS:
        gaps = []
        for seed in range(samples):
            problem = kind(np.random.default_rng(seed), 12 + seed % 9)
            options = {"criterion": ("aic", "aicc", "bic")[seed // 9 % 3]}
            sampled, listed = (problem.average(search, **options) for search in (True, False))
            mallows = distance(problem.average(True), problem.average(False))
            gaps.append((mallows, np.abs(sampled.importance - listed.importance).max()))
        mallows, chains = np.array(gaps).T
        same = f"{np.count_nonzero(mallows < 1e-6)} of {samples}"
        lines.append([kind.__name__, same, f"{mallows.max():.4f}", f"{chains.max():.3f}"])
    header = ["Same average", "Largest gap, in `se`", "Chains' largest gap in importance"]
    return table(["Problems", *header], lines)


def _seconds(X, y, **options):
    """Return the least CPU time of a few fits, on one thread."""
    times = []
    while len(times) < 2 or (sum(times) < 1 and len(times) < 20):
        start = time.process_time()
        fi.average(X, y, workers=1, **options)
        times.append(time.process_time() - start)
    return min(times)


def listing():
    lines = []
    for p in 12, 14, 16, 18, 20, 22:
        data = problems.dense(200, p)
        listed, searched = (_seconds(*data, models=fi.subsets(search=s)) for s in (False, True))
        lines.append([f"200 × {p}", duration(listed), duration(searched), ratio(listed / searched)])
    return table(["Size", "Listed", "Searched", "Speed-up"], lines)


def growth():
    lines = []
    for rows, p in (300, 40), (1000, 100), (2000, 200):
        times = (_seconds(*problems.dense(rows, p), criterion=c) for c in ("mmae", "bic", "aicc"))
        lines.append([f"{rows:,} × {p}", *map(duration, times)])
    return table(["Size", "`mmae`", "`bic`", "`aicc`"], lines)


TABLES = {make.__name__: make for make in (prediction, agreement, listing, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for chosen in parser.parse_args().tables or TABLES:
        print(TABLES[chosen](), end="\n\n", flush=True)
