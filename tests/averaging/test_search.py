"""The search, against the enumeration of the same subsets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi

from .search_problems import KINDS, Problem, distance

rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=(80, 12)), rng.normal(size=80)
y = X @ (1 / np.arange(1, 13)) + NOISE
FRAME = pd.DataFrame(X[:, :3], columns=[*"abc"]).assign(
    y=y + X[:, 3] ** 3 / 3,
    year=2000 + 5 * X[:, 3],
    g=rng.choice([*"pqr"], 80),
    h=rng.choice([*"pqrst"], 80, p=[0.4, 0.4, 0.1, 0.05, 0.05]),
)
ALIKE = X[:, :1] + 1e-4 * X
ODD = np.c_[X[:, :2], X[:, :2].sum(axis=1), np.full(80, 7), X[:, 2:8]]
LONE = np.c_[X[:, :10], X[:, 0] + 0.05 * (np.arange(80) == 5)]

HARD = {
    "one term": (Problem(X[:, :1], NOISE), {}),
    "columns alike to four digits": (Problem(ALIKE, ALIKE.sum(axis=1) + NOISE), {}),
    "a signal in their differences": (Problem(ALIKE, y), {}),
    "a copy but for one row": (Problem(LONE, y), {}),
    "dependent on always": (Problem(ODD, y, rules={"always": [0, 1, 3]}), {}),
    "needs a constant": (Problem(ODD, y, rules={"needs": {5: 3, 2: [0, 1], 6: 2}}), {}),
    "mostly always": (Problem(X, y, rules={"always": range(9)}), {}),
    "exact": (Problem(X, X[:, :3].sum(axis=1)), {}),
    "nearly exact": (Problem(X, X[:, :3].sum(axis=1) + 1e-9 * y), {}),
    "exact but too large": (Problem(X, X[:, :5].sum(axis=1), rules={"max_terms": 3}), {}),
    "rows entered twice": (Problem(np.r_[X[:20], X[:20]], np.r_[y[:20], y[:20]]), {}),
    "wide": (Problem(X[:11], y[:11], rules={"max_terms": 3}), {"sigma2": 1.0}),
    "no intercept": (Problem(X + 3, y), {"intercept": False}),
    "absorbed": (Problem(X, y), {"absorb": np.arange(80) % 20, "sample_weight": NOISE**2}),
    "compressed": (Problem(fi.compress(X[:40], y[:40]) + fi.compress(X[40:], y[40:])), {}),
    "shared batch": (Problem(X, np.c_[y, NOISE, X[:, 0]]), {}),
    "separate batch": (Problem(np.stack([X[:, :10], ODD]), np.stack([y, NOISE])), {}),
    "powers": (Problem("y ~ a + year + I(year**2) + I(year**3) + I(year**4)", data=FRAME), {}),
    "empty cells": (Problem("y ~ a + b * g * h", data=FRAME), {}),
    "no margins": (Problem("y ~ b + c + a:g + a:h", data=FRAME), {}),
}


def check(problem, criterion, **options):
    searched, listed = (problem.average(s, criterion=criterion, **options) for s in (True, False))
    assert {row.tobytes() for row in searched.models} <= {row.tobytes() for row in listed.models}
    assert_allclose(searched.importance, listed.importance, atol=0.03)
    if criterion == "mmae":
        assert distance(searched, listed) < 0.02
    elif searched.importance_error is not None:
        assert searched.importance_error.max() < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_mallows_weights_are_those_of_enumeration(kind):
    for seed in range(30):
        check(kind(np.random.default_rng(seed), 12 + seed % 4), "mmae")


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_chains_importances_are_those_of_enumeration(kind, criterion):
    check(kind(np.random.default_rng([*map(ord, criterion)]), 12), criterion)


@pytest.mark.parametrize("criterion", ["mmae", "aicc"])
@pytest.mark.parametrize("name", HARD)
def test_hard_data(name, criterion):
    problem, options = HARD[name]
    check(problem, criterion, **options)


@pytest.mark.parametrize("options", [{"criterion": "mma"}, {"l2_ratio": 0.6}, {"penalty": 3}])
def test_other_penalties(options):
    searched, listed = (Problem(X, y).average(search, **options) for search in (True, False))
    assert distance(searched, listed) < 0.02
    assert_allclose(searched.top(1)["delta"], listed.top(1)["delta"], atol=1e-9)


def test_the_reported_error_is_the_size_of_the_true_one():
    responses = y[:, None] + np.random.default_rng(1).normal(size=(80, 8))
    sampled, listed = (Problem(X, responses).average(s, criterion="aic") for s in (True, False))
    varies = sampled.importance_error > 0.002
    scores = (sampled.importance - listed.importance)[varies] / sampled.importance_error[varies]
    assert 0.7 < np.sqrt(np.mean(scores**2)) < 1.4


@pytest.mark.parametrize("criterion", ["mmae", "bic"])
def test_the_guided_interval_does_not_depend_on_the_search(criterion):
    problem = Problem(X, y, rules={"always": [3], "needs": {1: 2}})
    searched, listed = (problem.average(s, criterion=criterion) for s in (True, False))
    assert_array_equal([*searched.conf_int()], [*listed.conf_int()])


def test_within_weighs_sampled_models_by_their_values():
    sampled, listed = (Problem(X, y).average(s, criterion="bic") for s in (True, False))
    best = sampled.within(delta=3)
    assert_allclose(best.params, listed.within(delta=3).params, atol=1e-12)
    assert best.importance_error is None
    assert "search" in str(best.summary())
    most, expected = sampled.within(weight=0.9), listed.within(weight=0.9)
    assert_allclose(most.importance, expected.importance, atol=0.03)
    with pytest.raises(ValueError, match="batch that was sampled"):
        Problem(X, np.c_[y, y]).average(True, criterion="bic").within(weight=0.9)
