"""Columns that are never shrunk, against fits of what they leave of the rest."""

import numpy as np
import pytest
import scipy.sparse

import fastiter as fi
from tests import reference as twins
from tests.designs import assert_close, entered_again, limits, noisy, weights

SHAPES = pytest.mark.parametrize("shape", [(40, 6), (14, 25)], ids=["tall", "wide"])


def problem(shape, seed=0):
    X, y, _ = noisy(*shape, seed=seed)
    X = (X + X[:, :1]) * np.geomspace(0.1, 30, shape[1]) + 3
    return X, y + 4 * X[:, 1]


def smoother(X, w, always, keep, scale=True):
    """Return the matrix from y to the parameters; `keep` maps eigenvalues to their shares."""
    roots, others = np.sqrt(w)[:, None], np.setdiff1d(range(X.shape[1]), always)
    fixed, rest = np.c_[np.ones(len(X)), X[:, always]] * roots, X[:, others] * roots
    left = rest - fixed @ np.linalg.pinv(fixed) @ rest
    units = np.linalg.norm(left, axis=0) / np.sqrt(w.sum()) if scale else np.ones(len(others))
    U, s, Vt = np.linalg.svd(left / units, full_matrices=False)
    live = s > 1e-9 * s[0]
    slopes = (Vt[live].T * (keep(s[live] ** 2) / s[live])) @ U[:, live].T / units[:, None]
    matrix = np.empty((1 + X.shape[1], len(X)))
    matrix[1 + others] = slopes
    matrix[np.r_[0, 1 + np.array(always)]] = np.linalg.pinv(fixed) @ (
        np.eye(len(X)) - rest @ slopes
    )
    return matrix * roots.T


@SHAPES
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("method", ["ridge", "iterate"])
def test_the_others_are_shrunk_after_those_columns_are_taken_out(method, scale, shape):
    (X, y), w = problem(shape), weights(shape[0])
    options = {"always": [1, 4], "scale": scale, "sample_weight": w}
    if method == "ridge":
        fit, keep = fi.ridge(X, y, penalty=3, **options), lambda v: v / (v + 3)
    else:
        fit, keep = fi.iterate(X, y, n=20, **options), lambda v: 1 - (1 - 0.1 * v / v[0]) ** 21
    matrix = smoother(X, w, [1, 4], keep, scale)
    assert_close(fit.params, matrix @ y)
    assert_close(fit.edf, np.trace(np.c_[np.ones(len(y)), X] @ matrix))
    assert_close(fit.rss, w @ (y - fit.predict(X)) ** 2)
    if shape[0] > shape[1]:
        assert_close(fit.cov, fit.sigma2 * (matrix / w) @ matrix.T)


@SHAPES
def test_leave_one_out_counts_their_leverage(shape):
    X, y = problem(shape)
    path = fi.iterate(X, y, n="loo", always=[1, 4]).path()
    for n, score in zip(path.n[:12], path.score, strict=False):
        matrix = smoother(
            X, np.ones(len(y)), [1, 4], lambda v, n=n: 1 - (1 - 0.1 * v / v[0]) ** (n + 1)
        )
        hat = np.c_[np.ones(len(y)), X] @ matrix
        assert_close(score, np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2))


@SHAPES
@pytest.mark.parametrize("rule", ["auto", "loo", "gcv", "cv", "discrepancy", "trace", "average"])
def test_a_column_of_ones_that_is_never_shrunk_is_the_intercept(rule, shape):
    X, y = problem(shape)
    options = {"n": rule, "sigma2": 1.0}
    fit = fi.iterate(np.c_[np.ones(len(y)), X], y, intercept=False, always=0, **options)
    assert_close(fit.params, twins.iterate(X, y, **options).params, 1e-7)


def test_ones_give_the_intervals_of_an_intercept_too():
    X, y = problem((40, 6))
    options = {"cov_type": "classical"}
    fit = fi.iterate(np.c_[np.ones(40), X], y, intercept=False, always=0, **options)
    expected = twins.iterate(X, y, **options)
    assert_close(fit.pvalues[1:], expected.pvalues[1:], 1e-6)
    assert_close(fit.eigenvalues[:-1], fi.iterate(X, y).eigenvalues)


@pytest.mark.parametrize("method", [fi.ridge, fi.iterate])
def test_every_column_unshrunk_is_least_squares(method):
    X, y = problem((40, 6))
    assert_close(method(X, y, always=range(6)).params, twins.ols(X, y).params)


@pytest.mark.parametrize("method", [fi.ridge, fi.iterate])
def test_batches_compressions_copies_and_sparse_data_agree(method):
    (X, y), (other, z) = problem((40, 6)), problem((40, 6), seed=1)
    other[:, 4] = 2 * other[:, 1]
    batch = method(np.array([X, other]), np.array([y, z]), always=[1, 4])
    assert_close(batch.params, [method(*own, always=[1, 4]).params for own in ((X, y), (other, z))])
    assert_close(method(scipy.sparse.csr_array(X), y, always=[1, 4]).params, batch.params[0])
    *twice, counts = entered_again(X, y, [0, 1, 1])
    merged = method(X, y, always=[1, 4], sample_weight=counts)
    assert_close(method(*twice, always=[1, 4]).params, merged.params, 1e-7)
    rule = {"n" if method is fi.iterate else "penalty": "gcv"}
    both = (method(*data, always=1, **rule).params for data in ((X, y), (fi.compress(X, y),)))
    assert_close(*both)


def test_a_column_that_they_determine_is_set_aside():
    X, y = problem((40, 6))
    fit = fi.ridge(np.c_[X, X[:, 1] - X[:, 4]], y, always=[1, 4])
    assert_close(fit.params, np.r_[fi.ridge(X, y, always=[1, 4]).params, 0], 1e-7)


def test_a_factor_is_named_as_a_term():
    X, y = problem((40, 2))
    frame = {"y": y, "a": X[:, 0], "b": X[:, 1], "g": list("uvwx") * 10}
    fit = fi.iterate("y ~ a + b + g", frame, always="g")
    expected = fi.iterate(np.c_[X, np.tile(np.eye(4)[:, 1:], (10, 1))], y, always=[2, 3, 4])
    assert_close(limits(fit.conf_int()), limits(expected.conf_int()))
    with pytest.raises(ValueError, match="always names 'h'"):
        fi.ridge("y ~ a + b + g", frame, always="h")
    with pytest.raises(ValueError, match="always needs"):
        fi.iterate(X, y, always=0, solver="krylov")
