"""The averaged fit, its steps and its tables, against the twin and statsmodels."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi
from tests import reference as twins

CRITERIA = ["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"]
METHODS = ["guided", "full", "wald", "mata", "mata-z"]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)) + rng.normal(size=(30, 1)) + [3, 0, -1, 10]
    return X, 1 + X @ [0.8, 0.3, 0.15, 0] + rng.normal(size=30)


def close(got, expected):
    assert_allclose(got, expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"intercept": False},
        {"cov_type": "hc3"},
        {"sigma2": 2.0, "l2_ratio": 0.7},
        {"sample_weight": np.linspace(0.2, 5, 30)},
        {"sample_weight": np.linspace(0.2, 5, 30), "cov_type": "hc3", "intercept": False},
    ],
    ids=lambda options: "+".join(options),
)
@pytest.mark.parametrize("models", [fi.subsets(), fi.nested(1), [[3], [0, 2], [1, 2, 3], [0]]])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_everything_matches_the_twin(data, criterion, models, options):
    X, y = data
    fit = fi.average(X, y, models=models, criterion=criterion, **options)
    listed = fit.models if models == fi.subsets() else [*map(np.flatnonzero, fit.models)]
    twin = twins.average(X, y, models=listed, criterion=criterion, **options)
    for name in "weights", "params", "se", "cov", "importance", "rss", "edf", "sigma2", "pvalues":
        close(getattr(fit, name), getattr(twin, name))
    for name in "k", "rss", "df_resid", "loglik":
        close(getattr(fit.candidates, name), getattr(twin.candidates, name))
    rows = X[:3] + 1
    close(fit.predict(rows), twin.predict(rows))
    close([*fit.prediction_interval(rows, level=0.8)], twin.prediction_interval(rows, level=0.8))
    for method in METHODS:
        close([*fit.conf_int(method=method)], twin.conf_int(method=method))
        close([*fit.mean_interval(rows, method=method)], twin.mean_interval(rows, method=method))


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_one_candidate_alone_is_least_squares(data, criterion, cov_type):
    X, y = data
    fit = fi.average(X, y, models=[[0, 2]], criterion=criterion, cov_type=cov_type)
    kind = {"classical": "nonrobust", "hc3": "HC3"}[cov_type]
    peer, held = sm.OLS(y, sm.add_constant(X[:, [0, 2]])).fit(cov_type=kind, use_t=True), [0, 1, 3]
    close(fit.params[held], peer.params)
    close(fit.cov[np.ix_(held, held)], peer.cov_params())
    close(fit.pvalues[held], peer.pvalues)
    for method in "guided", "full", "wald", "mata":
        close(np.c_[*fit.conf_int(method=method)][held], peer.conf_int())


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_steps_compose_to_the_average(data, criterion):
    X, y = data
    precision = np.arange(30) % 4
    fit = fi.average(X, y, criterion=criterion, sample_weight=precision)
    c = fi.candidates(X, y, sample_weight=precision)
    stepped = c.average(c.weights(criterion, X=X, y=y, sample_weight=precision))
    close(stepped.params, fit.params)
    close(stepped.cov, fit.cov)
    pieces = fi.mata_interval(*c.estimates(np.eye(5)), stepped.weights, df=c.df_resid)
    close([*pieces], [*fit.conf_int(method="mata")])


@pytest.mark.parametrize("criterion", ["mmae", "mma", "aic", "aicc", "bic"])
def test_merged_compressions_give_the_same_average(data, criterion):
    X, y = data
    merged = fi.compress(X[:3], y[:3]) + fi.compress(X[3:], y[3:])
    fit = fi.average(merged, criterion=criterion)
    expected = fi.average(X, y, criterion=criterion, cov_type="classical")
    close(fit.weights, expected.weights)
    close(fit.candidates.loglik, expected.candidates.loglik)
    for method in METHODS:
        close([*fit.conf_int(method=method)], [*expected.conf_int(method=method)])


@pytest.mark.parametrize(
    "option", [{"criterion": "jma"}, {"criterion": "hrcp"}, {"cov_type": "hc3"}]
)
def test_compressed_data_say_when_rows_are_needed(data, option):
    with pytest.raises(ValueError, match=f"{next(iter(option.values()))}.*rows"):
        fi.average(fi.compress(*data), **option)


def test_conditional_averages_renormalise_over_the_holders(data):
    fit = fi.average(*data, criterion="aic")
    estimates, se = fit.candidates.estimates(np.eye(5))
    shares = (se > 0) * fit.weights
    shares /= shares.sum(axis=1, keepdims=True)
    params = np.vecdot(shares, estimates)
    close(fit.conditional.params, params)
    close(fit.conditional.se**2, np.vecdot(shares, se**2 + (estimates - params[:, None]) ** 2))


def test_a_term_without_weight_has_no_conditional_average(data):
    fit = fi.candidates(*data, models=fi.nested(3)).average([1, 0])
    assert fit.coef[3] == fit.se[4] == fit.importance[3] == 0
    assert np.isnan(fit.conditional.params[4])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_top_lists_each_candidates_own_value(data, criterion):
    X, y = data
    fit, full = fi.average(X, y, criterion=criterion), sm.OLS(y, sm.add_constant(X)).fit()
    top = fit.top(99)
    assert len(top) == 16
    assert_array_equal(top["weight"], np.sort(fit.weights)[::-1])
    close(top["delta"], top["value"] - top["value"].min())
    for terms, k, value in zip(top["terms"], top["k"], top["value"], strict=True):
        columns = [j for j in range(4) if f"x{j}" in terms]
        peer = sm.OLS(y, np.c_[np.ones(30), X[:, columns]]).fit()
        h = peer.get_influence().hat_matrix_diag
        expected = {
            "jma": np.sum((peer.resid / (1 - h)) ** 2),
            "hrcp": peer.ssr + 2 * 30 / 25 * full.resid**2 @ h,
            "aic": peer.aic + 2,
            "aicc": peer.aic + 2 + 2 * (k + 1) * (k + 2) / (28 - k),
            "bic": peer.bic + np.log(30),
        }
        assert k == len(columns) + 1
        close(value, expected.get(criterion, peer.ssr + 2 * full.scale * k))
    for count in 1, 3, 12:
        assert_array_equal(fit.top(count)["terms"], top["terms"][:count])


def test_the_summary_names_the_criterion_the_method_and_the_leaders(data):
    fit = fi.average(*data, criterion="bic")
    summary = fit.summary(level=0.9)
    for text in "bic", "guided", "90%", fit.top(1)["terms"][0]:
        assert text in str(summary)
    close(summary["lower"], fit.conf_int(level=0.9).lower)
    close(summary["importance"][1:], fit.importance)


@pytest.mark.parametrize("method", METHODS)
def test_contrasts_agree_with_coefficients_and_means(data, method):
    fit, row = fi.average(*data), data[0][:1]
    named = fit.interval({"x1": -2}, method=method)
    close([*named], -2 * np.c_[*fit.conf_int(method=method)][2, ::-1])
    close([*fit.interval(np.c_[1, row], method=method)], [*fit.mean_interval(row, method=method)])
    assert tuple(fit.interval(np.zeros(5), method=method)) == (0, 0)


def test_a_fit_is_frozen_and_independent_of_its_inputs(data):
    X, y = data
    weights, models = np.full(4, 0.25), np.tri(4, dtype=bool)
    expected = fi.candidates(X.copy(), y.copy(), models=models.copy()).average(weights.copy())
    fit = fi.candidates(X, y, models=models).average(weights)
    for array in X, y, weights, models:
        array[...] = 0
    for copy in fit, pickle.loads(pickle.dumps(fit)):
        assert str(copy.summary()) == str(expected.summary())
        for name in "params", "weights", "models", "se", "cov", "pvalues", "importance":
            assert not getattr(copy, name).flags.writeable
    with pytest.raises(AttributeError):
        fit.weights = weights
