"""A summary's columns describe one thing each, and its note says what is tested."""

import functools

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import zscore

import fastiter as fi
from tests.designs import assert_close, limits, noisy, regression, weights

KRYLOV = functools.partial(fi.iterate, solver="krylov", n=50)


@pytest.mark.parametrize("method", [fi.iterate, fi.average])
def test_the_estimate_stands_beside_the_full_models_and_its_test(method):
    X, y = regression()
    fit = method(X, y)
    table = fit.summary(level=0.9).to_frame()
    assert list(table)[:5] == ["estimate", "full model", "lower", "upper", "p-value"]
    assert_close(table["estimate"], fit.params)
    assert_close(table["full model"], sm.OLS(y, sm.add_constant(X)).fit().params)
    assert_close(table[["lower", "upper"]].T, limits(fit.conf_int(level=0.9)))
    assert_close(table["p-value"], fit.pvalues)
    assert "90% limits and p-values are for each coefficient of the full model" in str(
        fit.summary(level=0.9)
    )


def test_least_squares_shows_the_standard_errors_that_its_limits_come_from():
    X, y = regression()
    table = fi.ols(X, y).summary().to_frame()
    assert_close(table["se"], sm.OLS(y, sm.add_constant(X)).fit().bse)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.average, KRYLOV])
def test_r2_is_the_share_of_the_weighted_squares_that_the_fit_explains(method, intercept):
    (X, y), w = regression(), weights(40)
    fit = method(X, y, sample_weight=w, intercept=intercept)
    total = w @ (y - intercept * np.average(y, weights=w)) ** 2
    assert_close(fit.r2, 1 - w @ (y - fit.predict(X)) ** 2 / total, 1e-8)


def test_a_constant_response_has_no_r2():
    assert np.isnan(fi.ols(regression()[0], np.ones(40)).r2)


@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate, fi.average])
def test_a_standardised_summary_is_that_of_standardised_data(method):
    X, y = regression()
    expected = method(zscore(X), zscore(y)).to_frame().iloc[1:]
    table = method(X, y).summary(standardize=True).to_frame()
    assert list(table.index) == list(expected.index)
    assert_close(table, expected, 1e-7)


def test_a_batch_is_standardised_replication_by_replication():
    X, y, _ = noisy(20, 2, count=(5,))
    expected = fi.ols(zscore(X, axis=1), zscore(y, axis=1)).to_frame().iloc[1:]
    assert_close(fi.ols(X, y).summary(standardize=True).to_frame(), expected)


def test_a_fit_knows_its_formula():
    X, y = fi.datasets.longley()
    assert fi.ridge("y ~ GNP+POP", X | {"y": y}).formula == "y ~ GNP+POP"
    assert fi.ridge(X, y).formula is None
