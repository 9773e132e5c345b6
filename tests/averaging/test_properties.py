"""Properties that every average has."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastiter as fi

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
criteria = st.sampled_from(["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"])
methods = st.sampled_from(["guided", "full", "wald", "mata", "mata-z", "bootstrap", "bootstrap-t"])


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    p = draw(st.integers(1, 7))
    rows = p + draw(st.integers(4, 40))
    X = rng.normal(size=(rows, p)) + draw(st.sampled_from([0, 1, 30])) * rng.normal(size=(rows, 1))
    beta = draw(st.sampled_from([0, 0.3, 100])) * rng.normal(size=p) * (rng.random(p) < 0.6)
    return X, X @ beta + rng.normal(size=rows), rng


@quick
@given(problems(), criteria)
def test_order_and_units_do_not_matter(problem, criterion):
    X, y, rng = problem
    rows, columns = map(rng.permutation, X.shape)
    unit, moved = 10 ** rng.uniform(-9, 9), (X[:, columns] + 5) * 10 ** rng.uniform(-9, 9, len(X.T))
    fit = fi.average(moved[rows], -unit * y[rows], criterion=criterion)
    expected = fi.average(X, y, criterion=criterion)
    assert_allclose(fit.predict(moved) / -unit, expected.predict(X), atol=1e-7)
    assert_allclose(fit.pvalues[1:], expected.pvalues[1:][columns], atol=1e-7)


@quick
@given(problems(), st.floats(0, 1))
def test_weights_are_optimal_on_the_simplex(problem, a):
    X, y, _ = problem
    fit = fi.average(X, y, l2_ratio=a, sigma2=fi.ols(X, y).sigma2)
    designs = [np.c_[np.ones(len(y)), X[:, model]] for model in fit.models]
    E, w = np.array([y - D @ np.linalg.lstsq(D, y)[0] for D in designs]), fit.weights
    gradient = E @ (w @ E) / fit.sigma2 + fit.candidates.k * (1 - a + 2 * a * w)
    assert w.min() >= 0
    assert_allclose(w.sum(), 1, rtol=1e-13)
    assert w @ gradient - gradient.min() < 1e-8 + 1e-13 * (y @ y) / fit.sigma2


@quick
@given(problems(), criteria, methods)
def test_intervals_nest_as_the_level_rises(problem, criterion, method):
    fit = fi.average(*problem[:2], criterion=criterion)
    levels = [0.9999, 0.95, 0.9, 0.5, 0.02]
    limits = np.array([[*fit.conf_int(level=level, method=method, rng=0)] for level in levels])
    assert (np.diff(np.r_[limits[:, 0], limits[::-1, 1]], axis=0) >= 0).all()


@quick
@given(problems(), st.sampled_from(["mmae", "mma", "aicc"]))
def test_merged_compressions_equal_one(problem, criterion):
    X, y, rng = problem
    cut = rng.integers(1, len(y))
    fit = fi.average(
        fi.compress(X[:cut], y[:cut]) + fi.compress(X[cut:], y[cut:]), criterion=criterion
    )
    assert_allclose(fit.predict(X), fi.average(X, y, criterion=criterion).predict(X), atol=1e-7)
