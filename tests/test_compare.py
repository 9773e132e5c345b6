import functools

import numpy as np
import pytest
from sklearn import model_selection as cv
from sklearn.linear_model import LinearRegression

import fastiter as fi
from tests import reference as twins
from tests.designs import assert_close, regression, weights, working

METHODS = ["ols", "ridge", "iterate", "average"]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fold_for_each_row_equals_refits_tuned_without_that_row(weighted, intercept):
    X, y = regression(15, 3)
    w = weights(15) if weighted else np.ones(15)
    table = fi.compare(X, y, folds=100, intercept=intercept, sample_weight=w if weighted else None)
    assert list(table["method"]) == METHODS
    for row, name in enumerate(METHODS):
        twin = functools.partial(getattr(twins, name), X, y, intercept=intercept)
        refits = [twin(sample_weight=w * (np.arange(15) != i)) for i in range(15)]
        squares = w * (y - [refit.predict(X)[i] for i, refit in enumerate(refits)]) ** 2
        whole = getattr(fi, name)(X, y, sample_weight=w, intercept=intercept)
        assert_close(table["cv_mse"][row], squares.mean(), 1e-7, name)
        assert_close(table["cv_se"][row], squares.std(ddof=1) / np.sqrt(15), 1e-7, name)
        units = working(X, intercept, sample_weight=w)[1]
        assert_close(table["length"][row], np.linalg.norm(whole.coef * units), 1e-7, name)
        assert_close(table["edf"][row], whole.edf)


def test_the_seed_fixes_the_folds():
    X, y = regression()
    first, again, other = (fi.compare(X, y, rng=seed)["cv_mse"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_rows_with_no_weight_or_a_missing_value_are_left_out():
    (X, y), kept = regression(), np.arange(40) % 3 > 0
    expected = fi.compare(X[kept], y[kept])["cv_mse"]
    assert_close(fi.compare(X, y, sample_weight=kept)["cv_mse"], expected, 1e-8)
    assert_close(fi.compare(X, np.where(kept, y, np.nan), missing="drop")["cv_mse"], expected)


def test_the_average_is_left_out_only_where_it_cannot_be_fitted():
    table = fi.compare(*regression(10, 12))
    assert list(table["method"]) == METHODS[:3]
    assert np.isfinite(table["cv_mse"]).all()
    assert "needs residual degrees of freedom" in str(table)
    assert list(fi.compare(*regression(60, 17), folds=2)["method"]) == METHODS


def test_searching_many_terms_predicts_as_listing_them_does():
    X, y = regression(90, 17)
    pairs = list(cv.KFold(3).split(X))
    errors = np.concatenate([y[b] - fi.average(X[a], y[a]).predict(X[b]) for a, b in pairs])
    assert_close(fi.compare(X, y, folds=pairs)["cv_mse"][-1], np.mean(errors**2))


def test_terms_that_are_too_wide_to_search_are_listed():
    X, y = regression(400, 16)
    frame = {f"x{j}": X[:, j] for j in range(16)} | {"y": y, "g": np.arange(400) % 62}
    formula = "y ~ C(g) + " + " + ".join(f"x{j}" for j in range(16))
    assert list(fi.compare(formula, frame, folds=cv.KFold(2))["method"]) == METHODS


def least_squares_errors(X, y, pairs):
    return [(y[b] - LinearRegression().fit(X[a], y[a]).predict(X[b])) ** 2 for a, b in pairs]


@pytest.mark.parametrize(
    "splitter",
    [
        cv.KFold(4),
        cv.ShuffleSplit(3, test_size=0.3, random_state=0),
        cv.TimeSeriesSplit(3, gap=2),
        cv.PredefinedSplit(np.arange(40) % 4 - 1),
        cv.LeaveOneGroupOut(),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_splitters_positions_are_the_users_even_if_rows_are_dropped(splitter):
    X, y = regression()
    groups = np.arange(40) // 8 if isinstance(splitter, cv.LeaveOneGroupOut) else None
    pairs = list(splitter.split(X, y, groups))
    complete = [(a[a != 17], b[b != 17]) for a, b in pairs]
    expected = np.concatenate(least_squares_errors(X, y, complete)).mean()
    gapped = np.where(np.arange(40) == 17, np.nan, y)
    frame = {"y": gapped} | {f"x{j}": column for j, column in enumerate(X.T)}
    for folds, data in (splitter, (X, gapped)), (splitter, ("y ~ .", frame)), (pairs, (X, gapped)):
        table = fi.compare(*data, folds=folds, cluster=groups, missing="drop")
        assert_close(table["cv_mse"][0], expected)


def test_a_time_series_is_predicted_only_from_its_past():
    x, y = np.random.default_rng(0).standard_normal((2, 200)).cumsum(axis=1)
    blocks = least_squares_errors(x[:, None], y, cv.TimeSeriesSplit(10, test_size=10).split(x))
    table = fi.compare(x, y, cov_type="hac")
    assert_close(table["cv_mse"][0], np.mean(blocks))
    assert_close(table["cv_se"][0], np.mean(blocks, axis=1).std(ddof=1) / np.sqrt(10))


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ("ten", "splitter"),
        ([1, 2], "splitter"),
        ([], "at least one row"),
        ([(range(30), range(29, 40))], "score none"),
        ([(range(30), [40])], "from 0 to 39"),
        ([([0, 0, 1], [5])], "distinct"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(ValueError, match=message):
        fi.compare(*regression(), folds=folds)


def test_columns_that_vanish_in_a_fold_do_no_harm():
    X, y = regression(p=2)
    assert np.isfinite(fi.compare(np.c_[X, X[:, 0], np.arange(40) == 3], y)["cv_mse"]).all()


def test_an_exact_fit_has_no_error():
    X, _ = regression()
    assert fi.compare(X, X.sum(axis=1))["cv_mse"] == pytest.approx(0, abs=1e-20)


def test_compare_needs_the_rows_of_one_response():
    X, y = regression()
    with pytest.raises(ValueError, match="needs the rows"):
        fi.compare(fi.compress(X, y))
    with pytest.raises(ValueError, match="one response"):
        fi.compare(X, np.c_[y, y])
