"""Data of more than 2**20 entries, which are read in several chunks."""

import tracemalloc

import numpy as np
import pytest

import fastiter as fi
from tests import reference as twins
from tests.designs import assert_close, assert_same_fit, regression, weights

T, P = 270_000, 8
FITTED = ["params", "se", "rss", "edf"]


@pytest.fixture(scope="module")
def tall():
    X, y = regression(T, P, own=0.05)
    return X, y + 5 * np.random.default_rng(1).standard_normal(T)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ols", {"cov_type": "hc3"}),
        ("ols", {"intercept": False, "sample_weight": weights(T)}),
        ("ridge", {"scale": False}),
        ("iterate", {"cov_type": "hc3", "sample_weight": weights(T)}),
        ("iterate", {"n": "cv"}),
    ],
)
def test_tall_fits_match_the_twins_whatever_the_workers(tall, name, options):
    serial, threaded = (getattr(fi, name)(*tall, workers=k, **options) for k in (1, 3))
    assert_same_fit(serial, getattr(twins, name)(*tall, **options), 1e-8, FITTED)
    assert_same_fit(threaded, serial, 0)


def test_many_responses_on_tall_data_equal_single_fits(tall):
    X, y = tall
    fit = fi.iterate(X, np.c_[y, y[::-1]], cov_type="hc3")
    one = fi.iterate(X, y[::-1], cov_type="hc3")
    assert_close(fit.params[1], one.params)
    assert_close(fit.se[1], one.se)


@pytest.mark.parametrize("intercept", [True, False])
def test_sorted_dummies_that_are_constant_within_chunks_give_the_group_means(tall, intercept):
    y, groups = tall[1], np.arange(T) * 9 // T
    fit = fi.ols(np.eye(9)[groups, intercept:], y, intercept=intercept)
    means = y.reshape(9, -1).mean(axis=1)
    assert_close(fit.predict(np.eye(9)[:, intercept:]), means)
    assert_close(fit.rss, np.sum((y - means[groups]) ** 2))


@pytest.mark.parametrize("method", [fi.ols, fi.iterate])
def test_big_offsets_change_only_the_intercept(tall, method):
    X, y = (np.round(1024 * values) for values in tall)
    X[:, 0] = np.arange(T)
    moved, plain = method(X + 1e14, y + 1e14), method(X, y)
    assert_same_fit(moved, plain, 1e-9, ["coef", "rss", "edf"])
    assert moved.predict(X[:9] + 1e14) - 1e14 == pytest.approx(plain.predict(X[:9]), abs=0.05)


@pytest.mark.parametrize(
    "kept", [slice(200_000, T), slice(50_000), slice(T - 30, T), slice(0, T, 9000)], ids=str
)
@pytest.mark.parametrize("n", ["loo", "cv"])
def test_zero_weights_over_whole_chunks_leave_those_rows_out(tall, kept, n):
    (X, y), w = tall, np.zeros(T)
    w[kept] = 2
    fit = fi.iterate(X, y, n=n, sample_weight=w, cov_type="hc3")
    expected = fi.iterate(X[kept], y[kept], n=n, sample_weight=w[kept], cov_type="hc3")
    assert_same_fit(fit, expected, 1e-9)


@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate])
def test_an_exact_fit_stays_exact(tall, method):
    fit = method(tall[0], 3 + tall[0] @ np.arange(P))
    assert_close(fit.params, np.r_[3, np.arange(P)])
    assert fit.sigma2 == 0


def test_constant_and_duplicated_columns_are_recognised_across_chunks(tall):
    X, y = tall
    with pytest.warns(UserWarning, match="lacks full rank"):
        fit = fi.ols(np.c_[X, np.full(T, 0.1), X[:, 0] + X[:, 1]], y)
    assert fit.coef[P] == 0
    assert fit.edf == pytest.approx(P + 1)
    assert_close(fit.rss, fi.ols(X, y).rss)


def test_errors_name_the_row_in_a_late_chunk(tall):
    X, y = tall[0].copy(), tall[1]
    X[:, 2] = np.arange(T) == 250_001
    with pytest.raises(ValueError, match="row 250001 has leverage 1"):
        fi.ols(X, y, cov_type="hc3")
    X[260_000, 3] = np.inf
    with pytest.raises(ValueError, match="row 260000, column 3"):
        fi.ols(X, y)


@pytest.mark.parametrize("method", [fi.ols, fi.iterate])
def test_float32_gives_the_float64_answer(method):
    X, y = (values.astype(np.float32) for values in regression(500_000, 3))
    assert_same_fit(method(X, y), method(X.astype(float), y.astype(float)))


@pytest.mark.parametrize("order", ["C", "F"])
def test_tall_data_are_never_copied(tall, order):
    X, y = np.asarray(tall[0], order=order), tall[1]
    fi.iterate(X, y)  # compiling allocates too
    tracemalloc.start()
    fi.iterate(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("gap", [1, 1e-5])
@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_units_change_nothing_in_a_column_that_is_zero_in_some_chunks(tall, size, gap):
    X, y = tall[0].copy(), tall[1]
    X[: T // 2, 0] = 0
    X[:, 2] = X[:, 1] + gap * X[:, 2]
    units = np.r_[size, np.ones(P - 1)]
    expected = np.linalg.lstsq(np.column_stack([np.ones(T), X]), y)[0][1:]
    assert_close(fi.ols(X * units, y).coef * units, expected, 1e-8)


def test_an_outlier_in_the_first_row_costs_no_digits(tall):
    X, y = tall[0].copy(), tall[1]
    X[0, 3] = 1e7
    actual, expected = (library.ridge(X, y, penalty=T) for library in (fi, twins))
    np.testing.assert_allclose(actual.coef, expected.coef, rtol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_collinear_chunks_fold_into_one_triangle(intercept):
    X, y = regression(24_000, 101, own=1e-4)
    Y, w = y[:, None] + np.random.default_rng(1).normal(size=(len(y), 6)), weights(len(y))
    design = np.column_stack([np.ones(len(y)), X]) if intercept else X
    params, rss, _, _ = np.linalg.lstsq(design * np.sqrt(w)[:, None], Y * np.sqrt(w)[:, None])
    fit = fi.ols(fi.compress(X, Y, intercept=intercept, sample_weight=w), intercept=intercept)
    assert_close(fit.params, params.T, 1e-8)
    assert_close(fit.rss, rss)
