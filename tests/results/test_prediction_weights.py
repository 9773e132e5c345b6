"""A new row of weight w has variance σ² / w."""

import numpy as np
import pytest
import statsmodels.api as sm

import fastiter as fi
from tests.designs import assert_close, limits, noisy, regression, weights


def expected(X, y, w, new):
    fit = sm.WLS(y, sm.add_constant(X), w).fit()
    return fit.get_prediction(sm.add_constant(X), weights=new).conf_int(obs=True).T


@pytest.mark.parametrize("method", [fi.ols, fi.iterate, fi.average])
def test_the_limits_are_statsmodels(method):
    (X, y), w, new = regression(), weights(40), weights(40, 1)
    fit = method(X, y, sample_weight=w)
    assert_close(limits(fit.prediction_interval(X, sample_weight=new)), expected(X, y, w, new))
    assert_close(limits(fit.prediction_interval(X, sample_weight=3)), expected(X, y, w, 3.0))


def test_weights_stay_with_their_rows_among_many_and_past_a_missing_one():
    (X, y), w = regression(50_000, 1), weights(50_000)
    frame = {"y": y, "x": X[:, 0], "w": w}
    fit = fi.ols("y ~ x", frame, sample_weight="w", missing="drop")
    gap = np.where(np.arange(y.size) == 2, np.nan, 1.0)
    found = fit.prediction_interval(frame | {"x": X[:, 0] * gap}, sample_weight="w")
    assert_close(limits(found), expected(X, y, w, w) * gap)


def test_separate_problems_may_have_weights_of_their_own():
    X, y, _ = noisy(20, 2, count=(3,))
    w = weights((3, 20))
    found = limits(fi.ols(X, y, sample_weight=w).prediction_interval(X, sample_weight=w))
    assert_close(found, np.stack([expected(*own) for own in zip(X, y, w, w, strict=True)], 1))


@pytest.mark.parametrize("weight", [0, -1, np.inf, np.nan, [1, 2]])
def test_bad_weights_are_refused(weight):
    X, y = regression()
    with pytest.raises(ValueError, match="sample_weight"):
        fi.ols(X, y).prediction_interval(X, sample_weight=weight)
