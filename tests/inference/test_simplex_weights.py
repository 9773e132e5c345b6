"""The simplex solver, against quadprog and against its optimality conditions."""

import numpy as np
import pytest
import quadprog
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import fastiter as fi
from tests import reference as twins


def by_quadprog(E, linear, diagonal):
    count = E.shape[1]
    constraints = np.c_[np.ones(count), np.eye(count)]
    hessian = E.T @ E + 2 * np.diag(diagonal)
    return quadprog.solve_qp(hessian, -linear, constraints, np.eye(count + 1)[0], meq=1)[0]


def assert_optimal(w, E, linear, diagonal, tolerance=1e-11):
    """The gap bounds how far the objective is above its minimum."""
    assert w.min() >= 0
    assert_allclose(w.sum(), 1, rtol=1e-13)
    gradient = E.T @ (E @ w) + linear + 2 * diagonal * w
    size = w @ ((E**2).sum(axis=0) + abs(linear) + diagonal)
    assert_allclose((w @ gradient - gradient.min()) / (size or 1), 0, atol=tolerance)


def test_weights_match_quadprog():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        count = rng.integers(1, 25)
        rows = count + rng.integers(3, 30)
        E = rng.normal(size=(rows, count)) + rng.uniform(0, 3) * rng.normal(size=(rows, 1))
        k, sigma2 = rng.integers(1, 12, count), 10 ** rng.uniform(-3, 1)
        a = rng.choice([0, 0.1, 0.5, 1, rng.uniform()])
        expected = by_quadprog(E, (1 - a) * sigma2 * k, a * sigma2 * k)
        assert_allclose(fi.mmae_weights(E, k, sigma2, l2_ratio=a), expected, atol=1e-9, rtol=0)


def low_rank(rng, count):
    return rng.normal(size=(rng.integers(1, 6), count))


def repeated(rng, count):
    return rng.normal(size=(12, 4))[:, rng.integers(0, 4, count)]


def nearly_identical(rng, count):
    return rng.normal(size=(20, 1)) + 10 ** rng.uniform(-14, -2) * rng.normal(size=(20, count))


def clustered(rng, count):
    return repeated(rng, count) + 10 ** rng.uniform(-12, -3) * rng.normal(size=(12, count))


def graded(rng, count):
    return rng.normal(size=(15, count)) * 10 ** rng.uniform(-4, 4, count)


def lattice(rng, count):
    return rng.integers(-1, 2, (4, count)).astype(float)


def nested(rng, count):
    z = rng.normal(size=count) * 10 ** rng.uniform(-1, 5) / np.arange(1, count + 1) ** 2
    return np.tril(np.tile(z[:, None], count), -1)


@pytest.mark.parametrize("a", [0, 1e-9, 0.1, 1])
@pytest.mark.parametrize(
    "family", [low_rank, repeated, nearly_identical, clustered, graded, lattice, nested]
)
def test_singular_problems_meet_the_optimality_conditions(family, a):
    rng = np.random.default_rng(1)
    for _ in range(200):
        count = rng.integers(2, 150)
        E, k = family(rng, count), np.sort(rng.integers(1, rng.integers(2, 12), count))
        sigma2 = rng.choice([0, 10 ** rng.uniform(-8, 1)], p=[0.1, 0.9])
        w = fi.mmae_weights(E, k, sigma2, l2_ratio=a)
        assert_optimal(w, E, (1 - a) * sigma2 * k, a * sigma2 * k)


def test_negative_linear_terms_and_a_partly_zero_diagonal():
    rng = np.random.default_rng(2)
    for _ in range(500):
        count = rng.integers(2, 80)
        E, linear = low_rank(rng, count), rng.normal(size=count) * 10 ** rng.uniform(-3, 1)
        diagonal = rng.exponential(size=count) * (rng.random(count) < 0.7)
        assert_optimal(fi.simplex_weights(E, linear, diagonal), E, linear, diagonal)


@pytest.mark.parametrize(("rows", "count", "diagonal"), [(900, 400, 0), (6, 5000, 50.0)])
def test_very_wide_supports(rows, count, diagonal):
    E = np.random.default_rng(3).normal(size=(rows, count))
    w = fi.simplex_weights(E, 0, diagonal)
    assert np.count_nonzero(w) > count / 2
    assert_optimal(w, E, 0, diagonal)


@pytest.mark.parametrize("a", [0, 0.1, 1])
@pytest.mark.parametrize("signal", [0.1, 10, 1e4, 1e7])
def test_hundreds_of_nested_candidates(signal, a):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(400, 300))
    y = signal * X @ np.arange(1.0, 301) ** -2 + rng.normal(size=400)
    fit = fi.average(X, y, models=fi.nested(), l2_ratio=a)
    z, w = (y @ np.linalg.qr(np.c_[np.ones(400), X]).Q)[1:], fit.weights
    # Candidate m leaves z[m:], so this form of the gradient has no cancellation.
    gradient = np.r_[np.cumsum((z**2 * w.cumsum()[:-1])[::-1])[::-1], 0] / fit.sigma2
    gradient += np.arange(1, 302) * (1 - a + 2 * a * w)
    assert_allclose(gradient[w > 0], gradient.min(), rtol=1e-10 + 1e-13 * signal)


@pytest.mark.parametrize("a", [0, 0.1, 1])
@pytest.mark.parametrize("signal", [0, 1, 1e3, 1e6, 1e9])
def test_a_strong_signal_does_not_hide_the_weak_terms(signal, a):
    """The gap must be small beside σ², however large the worst candidate's RSS."""
    rng = np.random.default_rng(5)
    for _ in range(20):
        X = rng.normal(size=(40, 7)) + rng.normal(size=(40, 1))
        y = X @ [signal, signal, 0.4, 0.3, 0.2, 0, 0] + rng.normal(size=40)
        fit, c = fi.average(X, y, l2_ratio=a), twins.candidates(X, y)
        w, missed = fit.weights, c.missed[fit.models @ 2 ** np.arange(7)]
        gradient = missed @ (w @ missed) / c.sigma2 + fit.candidates.k * (1 - a + 2 * a * w)
        # The gradient of a candidate without a strong term is lost in this test's own rounding.
        sound = fit.models[:, :2].all(axis=1) | (signal < 1e6)
        assert w[sound].sum() > 0.9999
        assert_allclose(
            gradient[sound & (w > 0)], gradient[sound].min(), atol=1e-8 + 1e-12 * signal
        )


@pytest.mark.parametrize("scale", [1e-150, 1e-12, 1e12, 1e150])
def test_weights_do_not_depend_on_the_scale(scale):
    rng = np.random.default_rng(6)
    E, k = rng.normal(size=(50, 20, 9)), np.arange(1, 10)
    expected = fi.mmae_weights(E, k, 0.3)
    assert_allclose(fi.mmae_weights(E * scale, k, 0.3 * scale**2), expected, atol=1e-11)


def test_leading_axes_are_separate_problems():
    rng = np.random.default_rng(7)
    E, k, sigma2 = rng.normal(size=(3, 4, 10, 6)), rng.integers(1, 5, (4, 6)), rng.random((3, 4))
    together = fi.mmae_weights(E, k, sigma2)
    for i, j in np.ndindex(3, 4):
        assert_allclose(together[i, j], fi.mmae_weights(E[i, j], k[j], sigma2[i, j]), atol=1e-12)


def test_ic_weights_are_a_softmax():
    values = np.random.default_rng(8).normal(size=(5, 3, 7)) * 50 + 1e6
    assert_allclose(fi.ic_weights(values), softmax(-values / 2, axis=-1), rtol=1e-12)
    assert_array_equal(fi.ic_weights([3, np.inf, 3]), [0.5, 0, 0.5])
