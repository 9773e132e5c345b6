"""Seeded problems that are small enough to enumerate, for checking the search against."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fastiter as fi

_LEVELS = np.array(list("abcd"))


class Problem(NamedTuple):
    X: Any
    y: Any = None
    data: Any = None
    rules: Any = None

    def average(self, search, **options):
        models = fi.subsets(**(self.rules or {}), search=search)
        return fi.average(self.X, self.y, data=self.data, models=models, **options)


def _columns(rng, terms, correlation=0.0):
    """Each column has this correlation with the one before."""
    X = rng.standard_normal((rng.choice([60, 150, 400]), terms))
    for j in range(1, terms):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    return X


def _response(rng, X):
    """Some effects are 0, and the rest are about as large as the data can just detect, or more."""
    rows, p = X.shape
    beta = rng.standard_normal(p) * (rng.random(p) < rng.choice([0.2, 0.5, 1]))
    return X @ beta * rng.choice([1.5, 3, 8]) / rows**0.5 + rng.standard_normal(rows)


def independent(rng, terms):
    X = _columns(rng, terms)
    return Problem(X, _response(rng, X))


def collinear(rng, terms):
    X = _columns(rng, terms, rng.choice([0, 0.9, 0.99]))
    X += rng.choice([1, 3]) * rng.standard_normal((len(X), 1))
    return Problem(X, _response(rng, X))


def dependent(rng, terms):
    """Three shares of a whole, a copy, and a copy that was rounded."""
    X = _columns(rng, terms, 0.5)
    X[:, 2], X[:, 4], X[:, 6] = 100 - X[:, 0] - X[:, 1], 2 * X[:, 3], (2.54 * X[:, 5]).round(3)
    return Problem(X, _response(rng, X))


def limited(rng, terms):
    X = _columns(rng, terms, 0.7)
    rules = {
        "always": [0],
        "max_terms": int(rng.integers(2, 8)),
        "exclude": [(1, 2), (2, 3), (0, 4)],
        "needs": {6: 5, 7: [6, 8]},
    }
    return Problem(X, _response(rng, X), rules=rules)


def factors(rng, terms):
    """Three factors, one of them nested in another, two interactions and a year's square."""
    X = _columns(rng, terms - 7, 0.5)
    frame = pd.DataFrame(X).add_prefix("x")
    g, h, year = rng.integers([4, 3, 30], size=(len(X), 3)).T
    frame = frame.assign(g=_LEVELS[g], h=_LEVELS[h], coarse=_LEVELS[g // 2])
    design = np.c_[X, np.eye(4)[g], np.eye(3)[h], X[:, :1] * np.eye(3)[h], X[:, 1] * X[:, 2]]
    y = _response(rng, np.c_[design, (year / 10 - 1.5) ** 2])
    right = " + ".join([*frame, "x0:h", "x1:x2", "year", "I(year**2)"])
    return Problem(f"y ~ {right}", data=frame.assign(year=1990.0 + year, y=y))


KINDS = independent, collinear, dependent, limited, factors


def distance(fit, other):
    """Return the largest difference between two fits' parameters, in the second's `se`."""
    gaps, se = np.abs(fit.params - other.params), other.se
    return float(np.max(np.divide(gaps, se, out=np.where(gaps > 0, np.inf, 0.0), where=se > 0)))
