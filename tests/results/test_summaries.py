"""A summary's columns describe one thing each, and its note says what is tested."""

import pytest
import statsmodels.api as sm

import fastiter as fi
from tests.designs import assert_close, limits, regression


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
