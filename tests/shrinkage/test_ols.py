import mpmath
import numpy as np
import pytest
import statsmodels.api as sm

import fastiter as fi
from tests import reference as twins
from tests.accuracy import nist
from tests.designs import assert_close, conditioned, limits, regression, weights, working

NIST_DIGITS = {"filip": 7, "noint1": 7, "noint2": 7}
NIST_DIGITS |= dict.fromkeys(["longley", "norris", "pontius"], 12)
NIST_DIGITS |= {f"wampler{i}": 13 for i in range(1, 6)}


def exact_least_squares(X, y):
    with mpmath.workdps(80):
        design = mpmath.matrix(np.c_[np.ones(len(y)), X].tolist())
        solution = mpmath.lu_solve(design.T * design, design.T * mpmath.matrix(y.tolist()))
        return np.array(solution.tolist(), float).ravel()


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(9, 1), (40, 5), (1500, 37)], ids=str)
def test_ols_matches_statsmodels(shape, intercept, weighted, cov_type):
    X, y = regression(*shape)
    w = weights(len(y)) if weighted else None
    fit = fi.ols(X, y, intercept=intercept, sample_weight=w, cov_type=cov_type)
    design = sm.add_constant(X) if intercept else X
    peer = sm.WLS(y, design, 1.0 if w is None else w).fit(
        cov_type="HC3" if cov_type == "hc3" else "nonrobust", use_t=True
    )
    assert_close(fit.params, peer.params)
    assert_close(fit.se, peer.bse)
    assert_close(fit.cov, peer.cov_params())
    assert_close([fit.rss, fit.sigma2], [peer.ssr, peer.scale])
    assert (fit.nobs, fit.edf) == (len(y), pytest.approx(design.shape[1]))
    np.testing.assert_allclose(fit.pvalues, peer.pvalues, 1e-7, 1e-300)
    assert_close(limits(fit.conf_int(level=0.9)), peer.conf_int(0.1).T)

    new = peer.get_prediction(design[:4], weights=1.0)
    assert_close(fit.predict(X[:4]), new.predicted_mean)
    assert_close(limits(fit.mean_interval(X[:4])), new.conf_int().T)
    assert_close(limits(fit.prediction_interval(X[:4])), new.conf_int(obs=True).T)
    contrast = np.arange(1.0, design.shape[1] + 1)
    assert_close(limits(fit.interval(contrast)), peer.t_test(contrast).conf_int()[0])


def test_ols_matches_its_twin():
    X, y = regression()
    fit, twin = fi.ols(X, y), twins.ols(X, y)
    assert_close(fit.params, twin.params)
    assert_close(fit.cov, twin.cov)


@pytest.mark.parametrize(("name", "digits"), NIST_DIGITS.items())
def test_ols_has_the_certified_digits_on_nist_data(reference, name, digits):
    X, y, intercept, certified = nist.nist_problems(reference / "nist")[name]
    assert nist.correct_digits(fi.ols(X, y, intercept=intercept).params, certified) >= digits


@pytest.mark.parametrize("noise", [0, 1e3, 1e7])
def test_refinement_keeps_13_digits_of_a_quintic_with_large_residuals(noise):
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    y = 1 + X.sum(axis=1) + np.round(noise * np.random.default_rng(0).standard_normal(21))
    np.testing.assert_allclose(fi.ols(X, y).params, exact_least_squares(X, y), 1e-13)


@pytest.mark.parametrize("condition", [1e1, 1e2, 9e2, 1e4, 1e6, 1e8, 1e10])
def test_ols_keeps_ten_digits_whatever_the_condition(condition):
    X = conditioned(500, 6, condition)
    y = X.sum(axis=1) + 0.01 * np.random.default_rng(1).standard_normal(500)
    assert_close(fi.ols(X, y).params, exact_least_squares(X, y))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("gap", "outlier", "noise"), [(1e-12, 1e6, 0), (1e-7, 1e15, 1)])
def test_refinement_converges_beside_an_outlier(seed, gap, outlier, noise):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 4))
    X[:, 1], X[3, 3] = X[:, 0] + gap * X[:, 1], outlier
    y = X.sum(axis=1) + noise * rng.normal(size=40)
    assert_close(fi.ols(X, y).params, exact_least_squares(X, y))


@pytest.mark.parametrize("filler", [1e300, np.finfo(float).max])
def test_a_row_of_no_weight_may_hold_any_finite_value(filler):
    X, y = regression(30, 3)
    w, y = np.arange(30) != 1, 1e9 * y
    X[1, 0] = filler
    assert_close(fi.ols(X, y, sample_weight=w).params, exact_least_squares(X[w], y[w]), 1e-14)


def test_weights_are_right_up_to_their_limit_and_refused_past_it():
    X, y = regression(30, 3)
    heavy = fi.ols(X, 1e150 * y, sample_weight=np.full(30, 1e290))
    assert_close(heavy.params, 1e150 * exact_least_squares(X, y))
    with pytest.raises(ValueError, match=r"sample_weight is 1e\+308 in row 0.*at most"):
        fi.ols(X, y, sample_weight=np.full(30, 1e308))


@pytest.mark.parametrize("shape", [(30, 4), (8, 20)], ids=["tall", "wide"])
def test_without_full_rank_ols_is_the_minimum_norm_solution_in_scaled_columns(shape):
    X, y = regression(*shape)
    X = np.c_[X, 100 * X[:, 0] - X[:, 1]]
    with pytest.warns(UserWarning, match="lacks full rank") as caught:
        fit = fi.ols(X, y)
    columns, units = working(X)
    assert len(caught) == 1
    assert_close(fit.coef, np.linalg.pinv(columns, 1e-10) @ (y - y.mean()) / units)


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
def test_what_is_estimable_keeps_its_inference_beside_a_full_set_of_dummies(cov_type):
    X, y = regression(p=2)
    X = np.c_[X, np.eye(3)[np.arange(40) % 3]]
    with pytest.warns(UserWarning, match="lacks full rank"):
        fit = fi.ols(X, y, cov_type=cov_type)
    reduced = fi.ols(X[:, :4], y, cov_type=cov_type)
    assert np.isnan(fit.se).tolist() == [True, False, False, True, True, True]
    assert_close(fit.se[1:3], reduced.se[1:3])
    assert_close(fit.pvalues[1:3], reduced.pvalues[1:3])
    assert_close(limits(fit.mean_interval(X)), limits(reduced.mean_interval(X[:, :4])))
    assert_close(limits(fit.interval([0, 0, 0, 1, 0, -1])), limits(reduced.conf_int())[:, 3])
    assert np.isnan(limits(fit.interval([0, 0, 0, 1, 0, 0]))).all()


@pytest.mark.parametrize("method", [fi.ols, fi.iterate])
def test_without_residual_degrees_of_freedom_there_is_no_inference(method):
    X, y = regression(6, 5)
    fit = method(X, y)
    assert np.isnan([*fit.se, *fit.pvalues, fit.sigma2]).all()
    assert "no residual degrees of freedom" in str(fit.summary())
    for ask in (fit.conf_int, lambda: fit.mean_interval(X), lambda: fit.prediction_interval(X)):
        with pytest.raises(ValueError, match=r"degrees of freedom.*6 coefficients for 6 rows"):
            ask()
