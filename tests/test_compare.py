import functools

import numpy as np
import pytest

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


@pytest.mark.parametrize(("shape", "reason"), [((60, 17), "16 terms"), ((10, 12), "too few rows")])
def test_the_average_is_left_out_where_it_does_not_apply(shape, reason):
    table = fi.compare(*regression(*shape))
    assert list(table["method"]) == METHODS[:3]
    assert np.isfinite(table["cv_mse"]).all()
    assert reason in str(table)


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
