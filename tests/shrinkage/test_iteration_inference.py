import numpy as np
import pytest
import statsmodels.api as sm

import fastiter as fi
from tests import reference as twins
from tests.designs import (
    assert_close,
    every_scaling,
    largest_eigenvalue,
    limits,
    regression,
    weights,
    working,
)

cov_types = pytest.mark.parametrize("cov_type", ["classical", "hc3"])


@cov_types
@every_scaling
@pytest.mark.parametrize(
    ("method", "tuning"), [(fi.iterate, {"n": 60}), (fi.ridge, {"penalty": 4})]
)
def test_covariance_is_that_of_a_linear_estimator(method, tuning, options, cov_type):
    (X, y), w = regression(), weights(40)
    options = options | tuning | {"sample_weight": w}
    linear_map = method(X, np.eye(40), **options).params.T
    least = sm.WLS(y, sm.add_constant(X) if options["intercept"] else X, w).fit()
    leverage = np.sum(np.linalg.qr(least.model.wexog)[0] ** 2, axis=1)
    variances = (least.resid / (1 - leverage)) ** 2 if cov_type == "hc3" else least.scale / w
    fit = method(X, y, cov_type=cov_type, **options)
    assert_close(fit.cov, linear_map * variances @ linear_map.T)
    assert_close(fit.se, np.sqrt(linear_map**2 @ variances))


@pytest.mark.parametrize("shape", [(40, 5), (10, 25)], ids=["tall", "wide"])
def test_a_given_variance_sets_the_standard_errors(shape):
    X, y = regression(*shape)
    linear_map = fi.iterate(X, np.eye(len(y)), n=60).params.T
    fit = fi.iterate(X, y, n=60, sigma2=9)
    assert fit.sigma2 == 9
    assert_close(fit.se, 3 * np.linalg.norm(linear_map, axis=1))


@cov_types
@every_scaling
@pytest.mark.parametrize("weighted", [False, True])
def test_guided_intervals_and_pvalues_match_the_twin(weighted, options, cov_type):
    X, y = regression()
    options = options | {"cov_type": cov_type, "sample_weight": weights(40) if weighted else None}
    fit, twin = fi.iterate(X, y, **options), twins.iterate(X, y, **options)
    assert fit.conf_int().method == "guided"
    assert_close(limits(fit.conf_int(level=0.9)), limits(twin.conf_int(level=0.9)), 1e-7)
    assert_close(limits(fit.mean_interval(X[:3])), limits(twin.mean_interval(X[:3])), 1e-7)
    assert_close(limits(fit.prediction_interval(X)), limits(twin.prediction_interval(X)))
    np.testing.assert_allclose(fit.pvalues, twin.pvalues, 1e-6)


@cov_types
def test_the_interval_at_one_minus_the_pvalue_ends_at_zero(cov_type):
    fit = fi.iterate(*regression(own=0.1), cov_type=cov_type)
    for j in np.flatnonzero(fit.pvalues > 1e-6):
        ends = limits(fit.conf_int(level=1 - fit.pvalues[j]))[:, j]
        assert np.abs(ends).min() < 1e-6 * np.ptp(ends)
    assert np.sum(fit.pvalues > 1e-6) >= 3


@pytest.mark.parametrize("n", [0, 1e9, "gcv", "average"])
def test_the_guided_interval_does_not_depend_on_n(n):
    X, y = regression()
    fit = fi.iterate(X, y, n=n)
    assert_close(limits(fit.conf_int()), limits(fi.iterate(X, y).conf_int()))
    assert_close(fit.conf_int().estimate, fit.params)


@pytest.mark.parametrize("step", [1e-6, 1, 1.5, 1.99])
def test_guided_limits_stay_within_a_standard_error_of_the_t_interval(step):
    X, y = regression()
    fit = fi.iterate(X, y, n=5, alpha=step / largest_eigenvalue(working(X)[0]))
    least = fi.ols(X, y)
    assert np.all(np.abs(limits(fit.conf_int()) - limits(least.conf_int())) <= least.se)


@pytest.mark.parametrize("T", [8, 50])
@pytest.mark.parametrize("signal", [0, 1, 30])
def test_guided_intervals_cover_and_pvalues_are_uniform(T, signal):
    X, count = regression(T, 4, own=0.15)[0], 3000
    truth = np.r_[1, signal * np.array([1.0, -1.0, 0.5]), 0]
    noise = np.random.default_rng(T + signal).standard_normal((T, count))
    fit = fi.iterate(X, (truth[0] + X @ truth[1:])[:, None] + noise)
    lower, upper = fit.conf_int()
    coverage = np.mean((lower <= truth) & (truth <= upper), axis=0)
    assert coverage == pytest.approx(0.95, abs=3.5 * np.sqrt(0.95 * 0.05 / count))
    assert np.abs(np.sort(fit.pvalues[:, -1]) - np.linspace(0, 1, count)).max() < 1.95 / count**0.5
    if not signal:
        assert np.mean(upper - lower) < np.ptp(limits(fi.ols(X, noise).conf_int()), axis=0).mean()


def test_hc3_restores_coverage_under_unequal_variances():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 150, 2))
    y = X[..., 0] * (1 + rng.standard_normal((2000, 150)))

    def coverage(cov_type):
        lower, upper = fi.iterate(X, y, cov_type=cov_type).interval([0, 1, 0])
        return np.mean((lower <= 1) & (upper >= 1))

    assert coverage("classical") < 0.8
    assert coverage("hc3") > 0.93


def test_only_estimable_parameters_get_guided_intervals():
    X, y = regression(p=3)
    fit = fi.iterate(np.c_[X, X[:, 0]], y)
    unknown = [False, True, False, False, True]
    assert np.isnan(fit.conf_int().lower).tolist() == np.isnan(fit.pvalues).tolist() == unknown
    assert np.isfinite(limits(fit.interval([0, 1, 0, 0, 1]))).all()
