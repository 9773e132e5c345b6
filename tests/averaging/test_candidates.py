"""Describing the candidates: subsets, nested sequences, lists and matrices."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi

rng = np.random.default_rng(0)
X, y = rng.normal(size=(60, 40)), rng.normal(size=60)
y += X[:, :5] @ [0.5, 0.3, 0.2, 0.1, 0.4]
NAMED = dict(zip("abcde", X.T, strict=False))


def held(models):
    return sorted(tuple(np.flatnonzero(model)) for model in models)


@pytest.mark.parametrize("always", [(), (3,), (4, 0), (0, 2, 4)])
@pytest.mark.parametrize("max_terms", [None, 0, 1, 2, 99])
@pytest.mark.parametrize("exclude", [(), [(1, 3)], [(0, 1), (2, 1), (3, 4), (1, 0)]])
def test_subsets_are_those_that_obey_the_rules(always, max_terms, exclude):
    expected = [
        model
        for model in product([False, True], repeat=5)
        if all(model[j] for j in always)
        and (max_terms is None or sum(model) - len(always) <= max_terms)
        and not any(model[i] and model[j] for i, j in exclude)
    ]
    c = fi.candidates(NAMED, y, models=fi.subsets(always, max_terms, exclude))
    assert held(c.models) == held(expected)
    designs = [np.c_[np.ones(60), X[:, :5][:, model]] for model in c.models]
    assert_allclose(c.rss, [np.linalg.lstsq(design, y)[1][0] for design in designs], rtol=1e-12)
    listed = fi.average(NAMED, y, models=c.models)
    ours, theirs = (fit.conf_int(method="mata") for fit in (c.average(c.weights()), listed))
    assert_allclose([*ours], [*theirs], atol=1e-9)


@pytest.mark.parametrize(
    "models",
    [
        [[], ["b"], ["b", "d"]],
        [(), (1,), (3, "b")],
        [[], {"b"}, np.array([1, -2])],
        [[], ["b"], ["d", "b"], [1], ["b", "d"], []],
        np.array([[0, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 1, 0, 1, 0]], bool),
        [[False] * 5, [False, True, False, False, False], [False, True, False, True, False]],
    ],
)
def test_lists_and_matrices_keep_their_order_and_count_repeats_once(models):
    fit = fi.average(NAMED, y, models=models, criterion="aic")
    assert_array_equal(fit.models @ np.arange(5), [0, 1, 4])
    expected = fi.average(X[:, [1, 3]], y, models=fi.nested(), criterion="aic")
    assert_allclose(fit.weights, expected.weights, rtol=1e-11)


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize("criterion", ["mmae", "jma", "hrcp", "bic"])
@pytest.mark.parametrize("rows", [60, 20])
def test_the_full_model_leaves_out_columns_that_no_candidate_uses(rows, criterion, cov_type):
    options = {"criterion": criterion, "cov_type": cov_type}
    fit = fi.average(X[:rows], y[:rows], models=[[1], [4], [1, 30]], **options)
    used = X[:rows, [1, 4, 30]]
    expected = fi.average(used, y[:rows], models=[[0], [1], [0, 2]], **options)
    assert_allclose(fit.sigma2, expected.sigma2)
    assert_allclose(fit.pvalues[[0, 2, 5, 31]], expected.pvalues)
    assert not fit.pvalues[1] < 1
    assert fit.coef[0] == fit.se[1] == 0
    assert np.isnan([*fit.conf_int()])[:, 1].all()
    for method in "guided", "full", "mata":
        got = fit.mean_interval(X[:4], method=method)
        assert_allclose([*got], [*expected.mean_interval(used[:4], method=method)])
    assert_allclose([*fit.prediction_interval(X[:4])], [*expected.prediction_interval(used[:4])])


@pytest.mark.parametrize("criterion", ["mmae", "jma", "hrcp", "aic"])
def test_the_intercept_alone_is_a_valid_average(criterion):
    fit = fi.average(NAMED, y, models=[[]], criterion=criterion)
    assert_allclose(fit.predict(NAMED), y.mean())
    assert_allclose(fit.summary()["full model"][0], y.mean())
    assert_allclose(fit.se[0], y.std(ddof=1) / np.sqrt(60))


def test_a_mask_of_the_models_refits_them():
    fit = fi.average(NAMED, y, criterion="aicc")
    kept = fit.weights > 0.02
    refit = fi.average(NAMED, y, models=fit.models[kept], criterion="aicc")
    assert_allclose(refit.weights, fit.weights[kept] / fit.weights[kept].sum())


def test_always_takes_one_name():
    c = fi.candidates({"wt": X[:, 0], "hp": X[:, 1]}, y, models=fi.subsets(always="hp"))
    assert held(c.models) == [(0, 1), (1,)]


def test_the_largest_allowed_set_is_fitted():
    fit = fi.average(X[:, :22], y, criterion="bic")
    assert fit.weights.size == 2**22
    assert_allclose(fit.weights.sum(), 1)
    for m in 1, 1234567, 2**22 - 1:
        design = np.c_[np.ones(60), X[:, :22][:, fit.models[m]]]
        assert_allclose(fit.candidates.rss[m], np.linalg.lstsq(design, y)[1][0], rtol=1e-11)


@pytest.mark.parametrize(("p", "count"), [(23, "8,388,608"), (40, "1,099,511,627,776")])
def test_more_are_refused_with_the_count_and_the_ways_out(p, count):
    with pytest.raises(ValueError, match=rf"4,194,304.*{count}.*max_terms.*nested"):
        fi.candidates(X[:, :p], y)
    with pytest.raises(ValueError, match=rf"4,194,304.*{count}.*max_terms.*nested"):
        fi.average(X[:, :p], y, models=fi.subsets(search=False))


def test_limits_make_many_terms_possible():
    assert len(fi.candidates(X, y, models=fi.subsets(max_terms=2))) == 1 + 40 + 780
    assert len(fi.candidates(X, y, models=fi.subsets(always=range(37)))) == 8
    with pytest.raises(ValueError, match="4,194,304"):
        fi.candidates(X, y, models=fi.subsets(exclude=[(0, 1)]))


def test_more_residuals_than_memory_should_hold_are_refused():
    X = np.random.default_rng(2).normal(size=(720, 701))
    with pytest.raises(ValueError, match="245,351"):
        fi.average(X[:, 1:], X[:, 0], models=fi.subsets(max_terms=2))


def test_a_thousand_nested_columns():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1200, 1000))
    y = X @ (3 / np.arange(1, 1001)) + rng.normal(size=1200)
    fit = fi.average(X, y, models=fi.nested())
    Q, R = np.linalg.qr(np.c_[np.ones(1200), X])
    shares = fit.weights[::-1].cumsum()[::-1]  # of the candidates that hold each column
    assert_allclose(fit.params, np.linalg.solve(R, shares * (y @ Q)), atol=1e-10)
