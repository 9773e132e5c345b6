import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler

import fastiter as fi
from tests import reference as twins
from tests.designs import (
    MINIMISING,
    assert_close,
    assert_same_fit,
    every_scaling,
    regression,
    weights,
    working,
)

shapes = pytest.mark.parametrize("shape", [(40, 5), (15, 40)], ids=["tall", "wide"])


@shapes
@pytest.mark.parametrize("penalty", [1e-3, 2, 1e5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("targets", [1, 7])
def test_ridge_matches_standard_scaler_and_ridge(shape, penalty, weighted, targets):
    X, y = regression(*shape)
    y = np.squeeze(y[:, None] + np.random.default_rng(1).standard_normal((len(y), targets)))
    w = weights(len(y)) if weighted else None
    scaler = StandardScaler().fit(X, sample_weight=w)
    peer = Ridge(penalty, solver="svd").fit(scaler.transform(X), y, w)
    fit = fi.ridge(X, y, penalty=penalty, sample_weight=w)
    assert_close(fit.coef, peer.coef_ / scaler.scale_)
    assert_close(fit.predict(X + 1), peer.predict(scaler.transform(X + 1)))
    assert fit.rule is None
    assert np.all(fit.penalty == penalty)


@shapes
@every_scaling
def test_ridge_has_the_textbook_covariance_and_degrees_of_freedom(shape, options):
    X, y = regression(*shape)
    fit, (Z, units) = fi.ridge(X, y, penalty=3, **options), working(X, **options)
    solver = np.linalg.solve(Z.T @ Z + 3 * np.eye(shape[1]), Z.T) / units[:, None]
    assert_close(fit.coef, solver @ y)
    assert_close(fit.edf, np.trace(Z * units @ solver) + options["intercept"])
    assert_close(fit.rss, np.sum((y - fit.predict(X)) ** 2))
    assert_close(fit.cov[-shape[1] :, -shape[1] :], fit.sigma2 * solver @ solver.T)


@every_scaling
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rule", MINIMISING)
def test_ridge_rules_match_the_twin(rule, weighted, options):
    X, y = regression(own=0.1)
    options = options | {"sample_weight": weights(40) if weighted else None, "cov_type": "hc3"}
    fit, twin = fi.ridge(X, y, penalty=rule, **options), twins.ridge(X, y, penalty=rule, **options)
    assert fit.rule == rule
    assert_same_fit(fit, twin, 1e-9, ["penalty", "params", "cov", "rss", "edf"])


@shapes
@pytest.mark.parametrize("seed", range(5))
def test_the_default_penalty_is_nearly_the_best_by_scikit_learns_leave_one_out(shape, seed):
    X, y = regression(*shape, seed)
    penalties = [max(fi.ridge(X, y).penalty, 1e-6), *np.geomspace(1e-4, 1e5, 300)]
    peer = RidgeCV(penalties, store_cv_results=True).fit(working(X)[0], y)
    scores = peer.cv_results_.mean(axis=0)
    assert scores[0] <= 1.005 * scores.min()


def test_a_penalty_of_zero_is_least_squares():
    X, y = regression()
    assert_same_fit(fi.ridge(X, y, penalty=0), fi.ols(X, y))


@pytest.mark.parametrize("rule", MINIMISING)
def test_the_grid_holds_zero_when_there_are_residual_degrees_of_freedom(rule):
    X, _ = regression()
    assert fi.ridge(X, X.sum(axis=1), penalty=rule).penalty == 0


@shapes
def test_a_chosen_penalty_gives_the_same_fit_when_passed_back(shape):
    X, y = regression(*shape)
    fit = fi.ridge(X, y)
    assert_same_fit(fi.ridge(X, y, penalty=fit.penalty), fit)
