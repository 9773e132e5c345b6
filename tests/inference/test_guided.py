"""The guided interval: its coverage, its length and its p-values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastiter as fi
from tests import reference as twins

REPLICATIONS = 4000
FAMILIES = {
    "two": (2, [[0], [0, 1]]),
    "nested": (5, fi.nested(1)),
    "subsets": (4, fi.subsets()),
    "many subsets": (7, fi.subsets()),
}


def correlated(rng, *shape):
    return (rng.normal(size=shape) + rng.normal(size=(*shape[:-1], 1))) / np.sqrt(2)


def coverage(interval, truth):
    return np.mean((interval.lower <= truth) & (truth <= interval.upper), axis=0)


def length(interval):
    return np.mean(interval.upper - interval.lower, axis=0)


@pytest.mark.parametrize("effect", [0, 1, 2, 4, 6])
@pytest.mark.parametrize("rows", [12, 60])
@pytest.mark.parametrize("family", FAMILIES)
def test_coverage_is_exact(family, rows, effect):
    p, models = FAMILIES[family]
    rng = np.random.default_rng([p, rows, effect])
    design = np.c_[np.ones(rows), correlated(rng, rows, p)]
    params = np.eye(p + 1)[-1] * effect * np.sqrt(np.linalg.inv(design.T @ design)[-1, -1])
    params[:2] = 1
    Y = (design @ params)[:, None] + rng.normal(size=(rows, REPLICATIONS))
    fit, contrasts = (
        fi.average(design[:, 1:], Y, models=models, cov_type="classical"),
        np.eye(p + 1)[[1, -1]],
    )
    for level in 0.8, 0.95, 0.99:
        guided, full = (fit.interval(contrasts, level=level, method=m) for m in ("guided", "full"))
        covered, ratio = coverage(guided, contrasts @ params), length(guided) / length(full)
        assert abs(covered - level).max() < 4 * np.sqrt(level * (1 - level) / REPLICATIONS)
        assert ratio.max() < 1.25


def test_it_covers_where_mata_does_not_and_is_shorter_than_the_full_models():
    """The last coefficient in Li and Zou's design, at T = 55 and R² = 0.6."""
    rng, count, rows = np.random.default_rng(0), 40_000, 55
    params = np.r_[[1 / 12] * 3, np.arange(8, 0, -1) / (8 * np.sqrt(rows))]
    params *= np.sqrt(1.5 / (params[1:] @ (np.eye(10) + 1) @ params[1:] / 2))
    X = correlated(rng, count, rows, 10)
    y = params[0] + X @ params[1:] + rng.normal(size=(count, rows))
    fit = fi.average(X, y, models=fi.nested(3), l2_ratio=0.5, cov_type="classical")
    guided, mata, full = (
        fit.interval(np.eye(11)[-1], method=m) for m in ("guided", "mata", "full")
    )
    figures = (
        coverage(guided, params[-1]),
        coverage(mata, params[-1]),
        length(guided) / length(full),
    )
    assert figures[0] == pytest.approx(0.95, abs=0.004)
    assert figures[1] < 0.8
    assert figures[2] < 0.9


def test_hc3_restores_coverage_under_unequal_variances():
    rng = np.random.default_rng(1)
    X = correlated(rng, REPLICATIONS, 100, 3)
    y = X @ [1, 0.2, 0] + X[..., 0] ** 2 * rng.normal(size=(REPLICATIONS, 100))
    classical, robust = (
        coverage(fi.average(X, y, cov_type=kind).interval({"x0": 1}), 1)
        for kind in ("classical", "hc3")
    )
    assert classical < 0.85
    assert robust > 0.935


def test_pvalues_are_uniform_under_the_hypothesis():
    rng = np.random.default_rng(2)
    X = correlated(rng, 15, 4)
    fit = fi.average(
        X, (X @ [1, 0.5, 0, 0.3])[:, None] + rng.normal(size=(15, 10_000)), cov_type="classical"
    )
    assert stats.kstest(fit.pvalues[:, 3], "uniform").pvalue > 0.001


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize(("p", "family"), [(6, "subsets"), (9, "subsets"), (45, "nested")])
def test_large_candidate_sets_match_the_twin(p, family, cov_type):
    rng = np.random.default_rng(3)
    for spare, signal, level in (3, 0.3, 0.95), (20, 0, 0.5), (20, 1, 0.999), (200, 30, 0.95):
        X = correlated(rng, p + spare, p)
        y = signal * X @ np.arange(1.0, p + 1) ** -2 + rng.normal(size=len(X))
        fit, twin = (
            m.average(X, y, models=getattr(m, family)(), cov_type=cov_type) for m in (fi, twins)
        )
        assert_allclose([*fit.conf_int(level=level)], twin.conf_int(level=level), atol=1e-9)
        assert_allclose(fit.pvalues, twin.pvalues, rtol=1e-7, atol=1e-300)


@pytest.mark.parametrize("spare", [1, 2, 25])
@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 1 - 1e-6])
def test_each_limit_has_the_pvalue_of_its_level(level, spare):
    rng = np.random.default_rng(4)
    X, Y = correlated(rng, 7 + spare, 6), rng.normal(size=(7 + spare, 100))
    models = fi.subsets(always=0)  # so that moving y along the column only moves the hypothesis
    for limit in fi.average(X, Y, models=models).interval({"x0": 1}, level=level):
        moved = fi.average(X, Y - X[:, :1] * limit, models=models)
        assert_allclose(moved.pvalues[:, 1], 1 - level, rtol=1e-6)


def test_it_is_the_same_for_every_criterion():
    rng = np.random.default_rng(5)
    X, y = correlated(rng, 25, 6), rng.normal(size=25)
    expected = [*fi.average(X, y).conf_int()]
    for options in {"criterion": "bic"}, {"criterion": "jma"}, {"l2_ratio": 1, "sigma2": 9}:
        assert_allclose([*fi.average(X, y, **options).conf_int()], expected, atol=1e-10)
