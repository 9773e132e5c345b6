"""Results are immutable, picklable, and independent of the arrays that they came from."""

import contextlib
import pickle

import numpy as np
import pytest
from scipy import sparse

import fastiter as fi
from tests.designs import regression, weights

CALLS = {
    "ols": lambda X, y, w: fi.ols(X, y, sample_weight=w),
    "hc3": lambda X, y, w: fi.ols(X, y, cov_type="hc3"),
    "ridge": lambda X, y, w: fi.ridge(X, y, sample_weight=w),
    "iterate": lambda X, y, w: fi.iterate(X, y, sample_weight=w),
    "as printed": lambda X, y, w: fi.iterate(
        X, y, solver="richardson", intercept=False, scale=False
    ),
    "late interval": lambda X, y, w: fi.iterate(X, y, n=99, solver="doubling", sample_weight=w),
    "average": lambda X, y, w: fi.iterate(X, y, n="average"),
    "wide": lambda X, y, w: fi.iterate(X[:4], y[:4], intercept=False, scale=False),
    "batch": lambda X, y, w: fi.iterate(X.reshape(2, 20, 5), y.reshape(2, 20), n="cv"),
    "krylov": lambda X, y, w: fi.iterate(X, y, sample_weight=w, solver="krylov"),
    "compressed": lambda X, y, w: fi.iterate(fi.compress(X, y, sample_weight=w)),
    "interval": lambda X, y, w: fi.iterate(X, y).mean_interval(X),
    "path": lambda X, y, w: fi.iterate(X, y).path(),
    "collinearity": lambda X, y, w: fi.collinearity(X),
    "moments": lambda X, y, w: fi.theory.moments(X, y[:5], 1, n=[1, 9], alpha=1e-3 * w[:2]),
}
calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def inputs():
    return [*regression(), weights(40)]


def attributes(result):
    """Return the public values that a result has."""
    found = {}
    for name in dir(result):
        with contextlib.suppress(ValueError):  # such as the standard errors of a Krylov fit
            if not name.startswith("_") and not callable(value := getattr(result, name)):
                found[name] = value
    assert len(found) >= 4
    return found


@calls
def test_inputs_are_never_modified(call):
    given = inputs()
    attributes(call(*given))
    np.testing.assert_equal(given, inputs())


@calls
def test_overwriting_the_inputs_changes_no_result(call):
    given = inputs()
    result = call(*given)
    for array in given:
        array[...] = np.nan
    np.testing.assert_equal(attributes(result), attributes(call(*inputs())))


@calls
def test_results_survive_pickling(call):
    restored, expected = pickle.loads(pickle.dumps(call(*inputs()))), call(*inputs())
    np.testing.assert_equal(attributes(restored), attributes(expected))
    assert repr(restored) == repr(expected)


@calls
@pytest.mark.parametrize("pickled", [False, True])
def test_results_cannot_be_changed(call, pickled):
    result = pickle.loads(pickle.dumps(call(*inputs()))) if pickled else call(*inputs())
    for name, value in attributes(result).items():
        with pytest.raises(AttributeError):
            setattr(result, name, None)
        if isinstance(value, np.ndarray) and value.flags.writeable and hasattr(result, "params"):
            value[...] = 0
    np.testing.assert_equal(attributes(result), attributes(call(*inputs())))


@pytest.mark.parametrize("solver", ["spectral", "krylov"])
def test_a_sparse_fit_shares_nothing_with_its_input(solver):
    X, y = regression()
    given = sparse.csr_array(X)
    fit = fi.iterate(given, y, solver=solver)
    np.testing.assert_equal(given.toarray(), X)
    given.data[:] = np.nan
    np.testing.assert_equal(
        fit.path().coef, fi.iterate(sparse.csr_array(X), y, solver=solver).path().coef
    )


@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate])
def test_a_fit_holds_no_rows(method):
    assert len(pickle.dumps(method(*regression(20_000), cov_type="hc3"))) < 20_000


@pytest.mark.parametrize("solver", ["richardson", "doubling"])
def test_a_solver_that_needs_no_spectrum_still_sees_unequal_variances(solver):
    X, y = regression(100)
    y += 5 * (X[:, 0] - X[:, 0].mean()) ** 2 * np.random.default_rng(0).normal(size=100)
    found = fi.iterate(X, y, n=99, solver=solver).pvalues
    np.testing.assert_allclose(found, fi.iterate(X, y, n=99).pvalues, rtol=1e-8)
    assert not np.allclose(found, fi.iterate(X, y, n=99, cov_type="classical").pvalues, rtol=0.01)
