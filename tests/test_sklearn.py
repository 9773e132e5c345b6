"""The scikit-learn adapters."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import fastiter as fi
from fastiter.sklearn import IterationRegressor, ModelAverageClassifier, ModelAverageRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 4)) + rng.normal(size=(40, 1))
Y = 2 + X @ rng.normal(size=(4, 3)) + rng.normal(size=(40, 3))
y = Y[:, 0]

ADAPTERS = {IterationRegressor: fi.iterate, ModelAverageRegressor: fi.average}
EXCUSED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weights are precisions, not repeat counts"
    for kind in ("dense", "sparse")
}
both = pytest.mark.parametrize("adapter", ADAPTERS)


def in_fastiters_words(params):
    names = {"fit_intercept": "intercept", "step": "alpha"}
    return {names.get(name, name): value for name, value in params.items()}


@parametrize_with_checks([a() for a in ADAPTERS], expected_failed_checks=lambda _: EXCUSED)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:the data are separated")
@parametrize_with_checks([ModelAverageClassifier()])
def test_scikit_learns_own_checks_of_the_classifier(estimator, check):
    check(estimator)


def test_the_classifier_and_a_regressor_with_a_family_are_the_average():
    labels, counts = np.where(y + rng.normal(size=40) > 2, "yes", "no"), rng.poisson(3, 40)
    classifier = ModelAverageClassifier(link="probit").fit(X, labels)
    expected = fi.average(X, labels == "yes", family="binomial", link="probit").predict(X)
    assert_allclose(classifier.predict_proba(X), np.column_stack([1 - expected, expected]))
    assert_array_equal(classifier.predict(X), np.where(expected > 0.5, "yes", "no"))
    regressor = ModelAverageRegressor(family="poisson").fit(X, counts)
    assert_allclose(regressor.predict(X), fi.average(X, counts, family="poisson").predict(X))


@both
def test_scikit_learns_check_of_column_names(adapter):
    check_dataframe_column_names_consistency(adapter.__name__, adapter())


@both
def test_parameters_mirror_the_function(adapter):
    keywords = inspect.signature(ADAPTERS[adapter]).parameters
    ours = in_fastiters_words(adapter().get_params())
    data = {"X", "y", "data", "sample_weight", "missing", "cluster", "absorb"}
    assert set(keywords) - set(ours) - {"offset", "trials"} == data
    assert all(value == keywords[name].default for name, value in ours.items() if name != "models")


@pytest.mark.parametrize(
    ("adapter", "options"),
    [
        (IterationRegressor, {}),
        (IterationRegressor, {"n": 7, "step": 1e-3, "scale": False, "solver": "doubling"}),
        (IterationRegressor, {"n": "cp", "sigma2": 9.0, "cov_type": "hc3"}),
        (ModelAverageRegressor, {"l2_ratio": 0.9, "sigma2": 9.0}),
        (ModelAverageRegressor, {"models": fi.nested(1), "criterion": "jma", "cov_type": "hc3"}),
    ],
)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, sparse.csc_array])
def test_results_are_those_of_the_function(adapter, options, intercept, container):
    precision = np.arange(40) % 3
    model = adapter(fit_intercept=intercept, **options).fit(container(X), Y, precision)
    for j in range(3):
        fit = ADAPTERS[adapter](
            X, Y[:, j], intercept=intercept, sample_weight=precision, **in_fastiters_words(options)
        )
        assert_allclose(model.coef_[j], fit.coef, atol=1e-10)
        assert_allclose(model.intercept_[j], fit.intercept, atol=1e-10)
        assert_allclose(model.result_.se[j], fit.se, atol=1e-10)
        assert_allclose(model.predict(container(X))[:, j], fit.predict(X), atol=1e-10)


@both
@pytest.mark.parametrize("targets", [y, Y[:, :1], Y])
def test_shapes_follow_y(adapter, targets):
    model = adapter().fit(X, targets)
    assert model.coef_.shape == (*targets.shape[1:], 4)
    assert np.shape(model.intercept_) == targets.shape[1:]
    assert_allclose(model.predict(X), X @ model.coef_.T + model.intercept_)


@pytest.mark.parametrize("library", [pd, pl])
def test_column_names_reach_the_models_and_the_result(library):
    frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    model = ModelAverageRegressor([["a"], ["a", "c"]]).fit(frame, y)
    assert model.result_.feature_names == tuple(model.feature_names_in_) == tuple("abcd")
    assert_allclose(model.predict(frame), fi.average(X, y, models=[[0], [0, 2]]).predict(X))
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.set_params(models=None).fit(X, y), "feature_names_in_")


@both
def test_masked_entries_are_an_error(adapter):
    masked = np.ma.masked_greater(X, 2)
    with pytest.raises(ValueError, match="NaN"):
        adapter().fit(masked, y)
    with pytest.raises(ValueError, match="NaN"):
        adapter().fit(X, y).predict(masked)


@pytest.mark.parametrize("targets", [y, Y])
def test_the_matrix_free_solver(targets):
    model = IterationRegressor(30, solver="krylov").fit(sparse.csr_array(X), targets)
    assert_allclose(model.predict(X), fi.iterate(X, targets, n=30).predict(X), rtol=1e-7)


@pytest.mark.parametrize(
    ("adapter", "name", "values"),
    [
        (IterationRegressor, "n", [0, "loo"]),
        (ModelAverageRegressor, "models", [[[0]], fi.nested()]),
    ],
)
def test_pipelines_searches_and_scores_in_two_processes(adapter, name, values):
    expected = []
    for train, test in KFold(4).split(X):
        fit = ADAPTERS[adapter](X[train], y[train], **{name: values[1]})
        expected.append(1 - np.mean((y[test] - fit.predict(X[test])) ** 2) / y[test].var())
    pipeline, key = (
        make_pipeline(StandardScaler(), adapter()),
        f"{adapter.__name__.lower()}__{name}",
    )
    search = GridSearchCV(pipeline, {key: values}, cv=4, n_jobs=2, error_score="raise").fit(X, y)
    assert_array_equal(search.cv_results_["rank_test_score"], [2, 1])
    assert_allclose(cross_val_score(search.best_estimator_, X, y, cv=4, n_jobs=2), expected)


@pytest.mark.parametrize("adapter", [IterationRegressor, ModelAverageRegressor])
def test_rows_pair_by_position_and_numeric_categories_are_numbers(adapter):
    rng = np.random.default_rng(3)
    X = np.c_[rng.normal(size=40), rng.choice([4, 6, 8], 40)]
    y, w = X @ [1, 0.5] + rng.normal(size=40), rng.uniform(1, 2, 40)
    frame = pd.DataFrame(X, columns=["wt", "cyl"]).astype({"cyl": int}).astype({"cyl": "category"})
    target, weights = pd.Series(y, rng.permutation(40), name="mpg"), pd.Series(w, range(5, 45))
    model = adapter().fit(frame, target, weights)
    assert_allclose(model.predict(frame), adapter().fit(X, y, w).predict(X))
    assert model.result_.feature_names == ("wt", "cyl")
    assert "response: mpg" in str(model.result_.summary())
