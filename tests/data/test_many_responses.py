"""Short designs with many responses, which are compressed with a lane for each response."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi


def problem(rows, p, responses):
    rng = np.random.default_rng(rows + p + responses)
    X = rng.normal(size=(rows, p)) + rng.normal(size=p)
    Y = X @ rng.normal(size=(p, responses)) + rng.normal(size=(rows, responses)) + 3
    return X, Y, rng.uniform(0.2, 5, rows)


def least_squares(X, Y, weights, intercept):
    design = np.column_stack([np.ones(len(X)), X]) if intercept else X
    roots = np.sqrt(weights)[:, None]
    params, rss, _, _ = np.linalg.lstsq(design * roots, Y * roots)
    return params.T, rss


@pytest.mark.parametrize("shape", [(4, 1, 97), (10, 2, 193), (37, 9, 290), (160, 45, 251)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("layout", ["C", "F", "strided", "reversed"])
def test_weighted_fits_match_lstsq(shape, intercept, layout):
    X, Y, weights = problem(*shape)
    weights[0] = 0
    given = {
        "C": Y,
        "F": np.asfortranarray(Y),
        "strided": np.repeat(Y, 2, axis=1)[:, ::2],
        "reversed": Y[::-1].copy()[::-1],
    }[layout]
    fit = fi.ols(X, given, intercept=intercept, sample_weight=weights)
    params, rss = least_squares(X, Y, weights, intercept)
    assert_allclose(fit.params, params, rtol=1e-9, atol=1e-10)
    assert_allclose(fit.rss, rss, rtol=1e-9)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("fit", [fi.ols, fi.ridge, fi.iterate, fi.average])
def test_odd_responses_are_fitted_as_they_are_alone(fit, exact):
    X, Y, _ = problem(30, 3, 150)
    X[:, 2] = 7.0
    Y[:, 1] = 2.5
    Y[:, 6] *= 1e150
    Y[:, 7] *= 1e-150
    Y[:, 99] += 1e9
    Y[:, 149] = X[:, 0] - X[:, 1] + (0 if exact else 0.02 * Y[:, 149])
    together = fit(X, Y)
    for k in 0, 1, 6, 7, 99, 149:
        alone = fit(X, Y[:, k])
        size = np.abs(alone.params).max()
        assert_allclose(together.params[k], alone.params, rtol=1e-9, atol=1e-12 * size)
        assert_allclose(together.sigma2[k], alone.sigma2, rtol=1e-9)


def test_a_close_fit_keeps_the_digits_of_its_rss():
    X, Y, _ = problem(50, 4, 120)
    Y[:, 110] = X.sum(axis=1) + 1e-5 * Y[:, 110]
    assert_allclose(fi.ols(X, Y).rss, least_squares(X, Y, np.ones(50), True)[1], rtol=1e-9)


def test_collinear_columns_give_the_single_fits():
    X, Y, _ = problem(60, 5, 100)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    assert_allclose(fi.ols(X, Y).params, [fi.ols(X, y).params for y in Y.T], rtol=1e-13)


def test_compressions_merge():
    X, Y, weights = problem(90, 4, 130)
    parts = [
        fi.compress(X[i : i + 30], Y[i : i + 30], sample_weight=weights[i : i + 30])
        for i in (0, 30, 60)
    ]
    fit, (params, rss) = fi.ols(sum(parts)), least_squares(X, Y, weights, True)
    assert_allclose(fit.params, params, rtol=1e-9, atol=1e-11)
    assert_allclose(fit.rss, rss, rtol=1e-9)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_in_the_last_response_is_refused(value):
    X, Y, _ = problem(20, 2, 101)
    Y[13, 100] = value
    with pytest.raises(ValueError, match="13"):
        fi.ols(X, Y)


@pytest.mark.parametrize("shift", [0.0, 1e9])
def test_predictions_match_the_single_fits(shift):
    X, Y, _ = problem(20, 2, 101)
    X += shift
    fit, before = fi.ols(X, Y), X.copy()
    expected = np.column_stack([fi.ols(X, y).predict(X[:5]) for y in Y.T])
    assert_allclose(fit.predict(X[:5]), expected, rtol=1e-10)
    assert_array_equal(X, before)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fit.predict(X[:5])
