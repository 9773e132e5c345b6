import functools

import mpmath
import numpy as np
import pytest
from EarlyStopping import Landweber

import fastiter as fi
from tests import reference as twins
from tests.designs import (
    AS_PRINTED,
    assert_close,
    assert_same_fit,
    conditioned,
    every_scaling,
    largest_eigenvalue,
    printed_recursion,
    regression,
    weights,
    working,
)

solvers = pytest.mark.parametrize("solver", ["spectral", "richardson", "doubling", "krylov"])

DESIGNS = {
    "tall": regression(40, 5),
    "one column": regression(10, 1),
    "square": regression(8, 8),
    "wide": regression(10, 25),
    "deficient": (np.tile(regression(20, 3)[0], 2), regression(20, 3)[1]),
}


@solvers
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("step", [0.01, 1, 1.5, 1.999])
def test_solvers_follow_the_recursion_as_printed(solver, design, step):
    X, y = DESIGNS[design]
    alpha = step / largest_eigenvalue(X)
    for n in [0, 1, 2, 6, 7, 100, 1001]:
        fit = fi.iterate(X, y, n=n, alpha=alpha, solver=solver, **AS_PRINTED)
        beta = printed_recursion(X, y, n, alpha)
        assert_close(fit.coef, beta, label=f"n = {n}")
        assert fit.rss == pytest.approx(np.sum((y - X @ beta) ** 2), abs=1e-10 * y @ y)
        assert (fit.n, fit.alpha, fit.solver, fit.rule) == (n, alpha, solver, None)


@solvers
@every_scaling
@pytest.mark.parametrize("design", DESIGNS)
def test_solvers_run_the_recursion_on_the_weighted_working_columns(solver, design, options):
    X, y = DESIGNS[design]
    w = weights(len(y))
    Z, units = working(X, sample_weight=w, **options)
    Z *= np.sqrt(w)[:, None]
    alpha = 0.1 / largest_eigenvalue(Z)
    coef = printed_recursion(Z, np.sqrt(w) * y, 300, alpha) / units
    fit = fi.iterate(X, y, n=300, solver=solver, sample_weight=w, **options)
    assert_close(fit.alpha, alpha)
    assert_close(fit.coef, coef)
    assert_close(fit.intercept, options["intercept"] * np.average(y - X @ coef, weights=w))


@pytest.mark.parametrize("solver", ["spectral", "richardson", "doubling"])
@pytest.mark.parametrize("design", ["tall", "wide"])
def test_solvers_match_their_twins_at_the_chosen_n(solver, design):
    X, y = DESIGNS[design]
    fit, twin = fi.iterate(X, y, solver=solver), twins.iterate(X, y, solver=solver)
    assert_same_fit(fit, twin, names=["n", "params", "edf"])


@pytest.mark.parametrize("solver", ["spectral", "doubling", "krylov"])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("n", [10**12, 2**70 + 1, 10**300], ids=["1e12", "2^70+1", "1e300"])
def test_a_huge_n_gives_the_minimum_norm_solution(solver, design, n):
    X, y = DESIGNS[design]
    fit = fi.iterate(X, y, n=n, solver=solver, **AS_PRINTED)
    assert_close(fit.coef, np.linalg.pinv(X, 1e-12) @ y, 1e-9)
    assert (type(fit.n), fit.n) == (int, n)


@pytest.mark.parametrize("n", [0, 5, 200])
def test_iterates_match_earlystoppingpy(n):
    X, y = regression()
    alpha = 1 / largest_eigenvalue(X)
    peer = Landweber(X, y, learning_rate=alpha, initial_value=np.zeros(5))
    peer.iterate(n + 1)
    assert_close(fi.iterate(X, y, n=n, alpha=alpha, **AS_PRINTED).coef, peer.get_estimate(n + 1))


@functools.cache
def ill_conditioned(shape, seed, noise):
    """Return X of condition 1e8, y, and the iterate at α = 0.5 as a function of n, to 60 digits."""
    X = conditioned(*shape, 1e8, seed)
    y = X.sum(axis=1) + noise * np.random.default_rng(seed).standard_normal(len(X))
    with mpmath.workdps(60):
        U, singular, Vt = mpmath.svd_r(mpmath.matrix(X.tolist()))
        z = U.T * mpmath.matrix(y.tolist())

    def exact(n):
        with mpmath.workdps(60):
            amounts = [(1 - (1 - s**2 / 2) ** (n + 1)) / s * z[j] for j, s in enumerate(singular)]
            return np.array((Vt.T * mpmath.matrix(amounts)).tolist(), float).ravel()

    return X, y, exact


@pytest.mark.parametrize("solver", ["spectral", "doubling"])
@pytest.mark.parametrize("shape", [(30, 6), (6, 30)], ids=["tall", "wide"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0, 1])
def test_seven_digits_survive_a_condition_of_1e8(solver, shape, seed, noise):
    X, y, exact = ill_conditioned(shape, seed, noise)
    for n in [10**power for power in range(19)]:
        error = fi.iterate(X, y, n=n, alpha=0.5, solver=solver, **AS_PRINTED).coef - exact(n)
        assert np.linalg.norm(error) < 1e-7 * np.linalg.norm(exact(n)), f"n = {n:g}"


@solvers
def test_a_step_past_the_limit_is_refused_with_the_limit(solver):
    X, y = np.diag([2.0, 1.0]), np.ones(2)
    with pytest.raises(ValueError, match=r"alpha must be in \(0, 2/λ₁\) = \(0, 0.5\).*0.5001"):
        fi.iterate(X, y, n=3, alpha=0.5001, solver=solver, **AS_PRINTED)


@solvers
def test_a_step_at_the_limit_is_refused_however_it_was_rounded(solver):
    for seed in range(10):
        X, y = regression(seed=seed)
        with pytest.raises(ValueError, match="alpha must be in"):
            fi.iterate(X, y, n=3, alpha=2 / largest_eigenvalue(X), solver=solver, **AS_PRINTED)
