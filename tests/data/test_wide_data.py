import numpy as np
import pytest

import fastiter as fi
from tests import reference as twins
from tests.designs import assert_close, assert_same_fit, every_scaling, regression, working


def test_very_wide_data_work_in_the_space_of_the_rows():
    X, y = regression(12, 100_000)
    Z, units = working(X)
    fit = fi.ridge(X, y, penalty=500)
    assert_close(fit.coef, Z.T @ np.linalg.solve(Z @ Z.T + 500 * np.eye(12), y - y.mean()) / units)
    fit = fi.iterate(X, y)
    assert_close(fit.coef, twins.iterate(X, y).coef, 1e-9)
    assert np.isnan(fit.se).all()


@every_scaling
@pytest.mark.parametrize("p", [18, 19, 20, 21])
@pytest.mark.parametrize("n", ["loo", "gcv", "average"])
def test_nearly_square_data_match_the_twin(p, n, options):
    X, y = regression(20, p)
    fit, twin = fi.iterate(X, y, n=n, **options), twins.iterate(X, y, n=n, **options)
    assert_same_fit(fit, twin, 1e-7, ["params", "edf", "sigma2"])


@pytest.mark.parametrize("rule", ["loo", "gcv"])
@pytest.mark.parametrize("seed", range(5))
def test_interpolating_centred_noise_is_not_mistaken_for_a_perfect_score(rule, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((10, 30)), rng.standard_normal(10)
    X, y = X - X.mean(axis=0), y - y.mean()
    fit, with_intercept = fi.iterate(X, y, n=rule, intercept=False), fi.iterate(X, y, n=rule)
    assert fit.path().score.min() > 0.1 * y.var()
    assert_close(fit.path().score, with_intercept.path().score, 1e-8)
    assert_close(
        fi.ridge(X, y, penalty=rule, intercept=False).coef, fi.ridge(X, y, penalty=rule).coef
    )


@every_scaling
def test_wide_data_of_low_rank_keep_their_residual_degrees_of_freedom(options):
    core, y = regression(20, 3)
    X = core @ np.random.default_rng(1).standard_normal((3, 50))
    fit = fi.iterate(X, y, **options)
    least = fi.ols(core, y, intercept=options["intercept"])
    assert_close(fit.sigma2, least.sigma2)
    assert_close(fit.coef, twins.iterate(X, y, **options).coef, 1e-8)
    assert_close(fit.prediction_interval(X).lower, least.prediction_interval(core).lower)


@pytest.mark.parametrize("method", [fi.ridge, fi.iterate])
def test_zero_weights_can_make_tall_data_wide(method):
    (X, y), kept = regression(40, 15), np.arange(40) % 4 == 0
    assert_same_fit(method(X, y, sample_weight=kept), method(X[kept], y[kept]), 1e-9)
