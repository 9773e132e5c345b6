"""Each statement of Neblik's slides as a property, and each correction as a counterexample."""

import numpy as np
import pytest

import fastiter as fi
from fastiter import theory
from tests import reference as twins
from tests.accuracy import slides
from tests.designs import (
    AS_PRINTED,
    assert_close,
    every_scaling,
    largest_eigenvalue,
    printed_recursion,
    regression,
    working,
)

ONE = np.ones((1, 1))
RANK_TWO = np.arange(1.0, 13).reshape(4, 3)


@pytest.fixture(params=range(6))
def model(request):
    """Return X, β, σ² and a step of at most 1/λ₁."""
    rng = np.random.default_rng(request.param)
    X = regression(20, 4, request.param)[0]
    return X, rng.standard_normal(4), rng.uniform(0.5, 3), rng.uniform() / largest_eigenvalue(X)


def least_squares_variance(X, sigma2):
    return sigma2 * np.linalg.inv(X.T @ X).trace()


@pytest.mark.parametrize("n", [0, 3, 200])
@pytest.mark.parametrize("step", [0.3, 1.9])
def test_the_moments_are_as_printed(model, n, step):
    X, beta, sigma2, _ = model
    alpha = step / largest_eigenvalue(X)
    matrix = printed_recursion(X, np.eye(20), n, alpha)
    miss = matrix @ X - np.eye(4)
    found = theory.moments(X, beta, sigma2, n=n, alpha=alpha, **AS_PRINTED)
    assert_close(found.mean, matrix @ X @ beta)
    assert_close(found.cov, sigma2 * matrix @ matrix.T)
    assert_close(found.variance, sigma2 * np.trace(matrix.T @ matrix))
    assert_close(found.bias2, beta @ miss @ miss @ beta)
    assert_close(found.mse, found.variance + found.bias2)


@every_scaling
@pytest.mark.parametrize("shape", [(20, 4), (6, 9)], ids=["tall", "wide"])
def test_the_moments_describe_what_iterate_fits(shape, options):
    X, beta = regression(*shape)[0], np.linspace(-1, 2, shape[1])
    found = theory.moments(X, beta, 2, n=40, **options)
    linear_map = fi.iterate(X, np.eye(len(X)), n=40, **options).coef.T
    assert_close(found.mean, linear_map @ X @ beta)
    assert_close(found.cov, 2 * linear_map @ linear_map.T)
    assert_close(found.bias2, np.sum((found.mean - beta) ** 2))
    assert_close(found.mse, twins.moments(X, beta, 2, n=40, **options).mse)


def test_arrays_of_n_and_alpha_broadcast(model):
    X, beta, sigma2, _ = model
    n, alphas = [0, 9, np.inf], [[1e-3], [1e-2]]
    found = theory.moments(X, beta, sigma2, n=n, alpha=alphas)
    each = [[theory.moments(X, beta, sigma2, n=k, alpha=a) for k in n] for (a,) in alphas]
    for name in ("mean", "cov", "mse", "n", "alpha"):
        assert_close(getattr(found, name), [[getattr(one, name) for one in row] for row in each])


@pytest.mark.parametrize("n", [1e9, np.inf])
@pytest.mark.parametrize("step", [0.1, 1.9])
def test_at_full_rank_the_limits_are_those_of_least_squares(model, n, step):
    X, beta, sigma2, _ = model
    found = theory.moments(X, beta, sigma2, n=n, alpha=step / largest_eigenvalue(X), **AS_PRINTED)
    assert_close(found.mean, beta)
    assert_close(found.cov, sigma2 * np.linalg.inv(X.T @ X))
    assert_close([found.variance, found.mse], 2 * [least_squares_variance(X, sigma2)])
    assert found.bias2 < 1e-20


def test_correction_without_full_rank_the_limit_is_biased():
    beta, inverse = np.array([1.0, -2, 3]), np.linalg.pinv(RANK_TWO, 1e-12)
    found = theory.moments(RANK_TWO, beta, 2, n=np.inf, **AS_PRINTED)
    assert_close(found.mean, inverse @ RANK_TWO @ beta)
    assert_close(found.cov, 2 * inverse @ inverse.T)
    assert found.bias2 == pytest.approx(64 / 6)  # β's part along the null vector (1, −2, 1)


def test_length_and_variance_rise_to_those_of_least_squares_and_bias_falls(model):
    X, beta, sigma2, alpha = model
    y, n = regression(20, 4)[1], np.arange(0, 100, 7)
    alphas = alpha * np.linspace(0.1, 1, 6)
    found = theory.moments(X, beta, sigma2, n=n, alpha=alphas[:, None], **AS_PRINTED)
    length2 = np.array([fi.iterate(X, y, alpha=a, **AS_PRINTED).path(n).length2 for a in alphas])
    for rising in (length2, found.variance, -found.bias2):
        assert np.all(np.diff(rising, axis=0) > 0)
        assert np.all(np.diff(rising, axis=1) > 0)
    least = np.sum(np.linalg.lstsq(X, y)[0] ** 2)
    assert length2.max() < least
    assert found.variance.max() < least_squares_variance(X, sigma2)
    assert_close(fi.iterate(X, y, **AS_PRINTED).path(1e12).length2, [least])


def test_correction_a_long_step_overshoots_least_squares_and_is_not_monotone():
    path = fi.iterate(ONE, [1.0], n=0, alpha=1.5, **AS_PRINTED).path([0, 1, 2])
    assert_close(path.coef[:, 0], [1.5, 0.75, 1.125])
    found = theory.moments(ONE, [1.0], 1, n=[0, 1, 2], alpha=1.5, **AS_PRINTED)
    assert_close(found.variance, [1.5**2, 0.75**2, 1.125**2])


def test_correction_the_criteria_fail_for_a_long_step():
    # β = 0 meets all five, yet the MSE is above least squares' 1.
    assert theory.moments(ONE, [0.0], 1, n=0, alpha=1.5, **AS_PRINTED).mse > 1
    with pytest.raises(ValueError, match="alpha must be at most 1/λ₁"):
        theory.sufficient_criteria(ONE, [0.0], 1, n=0, alpha=1.5, **AS_PRINTED)


@pytest.mark.parametrize("c", [0, 0.01, 1, 100])
def test_from_the_critical_n_on_the_mse_is_below_that_of_least_squares(model, c):
    X, _, sigma2, alpha = model
    eigenvalues, vectors = np.linalg.eigh(X.T @ X)
    n = theory.critical_n(X, c, alpha=alpha, **AS_PRINTED)
    decay, bound = 1 - alpha * eigenvalues[0], 2 / (c * eigenvalues[-1] + 1)
    assert decay ** (n + 1) < bound
    assert n == 0 or decay**n >= bound
    for beta in np.sqrt(c * sigma2) * vectors.T:
        found = theory.moments(X, beta, sigma2, n=n + np.arange(50), alpha=alpha, **AS_PRINTED)
        assert np.all(found.mse < least_squares_variance(X, sigma2))


@every_scaling
def test_the_five_criteria_are_as_printed_and_each_is_sufficient(model, options):
    X, direction, sigma2, _ = model
    Z, units = working(X, **options)
    eigenvalues, vectors = np.linalg.eigh(Z.T @ Z)
    seen = set()
    for size in np.geomspace(1e-3, 10, 25):
        for n in (0, 300):
            beta, q = size * direction, (1 - 0.1 * eigenvalues / eigenvalues[-1]) ** (n + 1)
            signal, length = np.sum((Z @ beta) ** 2), eigenvalues[-1] * beta @ beta
            first = (eigenvalues * q) @ (vectors.T @ beta) ** 2
            sides = np.array([first, q[0] * signal, signal, q[0] * length, length])
            found = theory.sufficient_criteria(X, beta / units, sigma2, n=n, **options)
            assert list(found) == list(sides < sigma2)
            if any(found):
                mse = theory.moments(X, beta / units, sigma2, n=[n, np.inf], **options).mse
                assert mse[0] < mse[1]
            seen.add(found)
    assert {(True,) * 5, (False,) * 5} < seen


def test_the_mse_stays_bounded_as_the_smallest_eigenvalue_vanishes():
    def mse(singular):
        return theory.moments(np.diag([1, singular]), [1, 2], 1, n=20, **AS_PRINTED).mse

    assert [mse(1e-4), mse(1e-8), mse(1e-12)] == pytest.approx(3 * [mse(0)], rel=1e-6)


@every_scaling
@pytest.mark.parametrize("sigma2", [0.1, 3, 1e6])
def test_the_optimal_n_has_the_smallest_mse_of_all(model, sigma2, options):
    X, beta, _, _ = model
    best = theory.optimal_n(X, beta, sigma2, **options)
    mse = theory.moments(X, beta, sigma2, n=np.r_[best, 0:40_000], **options).mse
    assert type(best) is int
    assert mse[0] <= mse.min() * (1 + 1e-12)


@every_scaling
@pytest.mark.parametrize("n", [0, 30])
def test_the_estimator_is_a_generalized_ridge_and_a_bayes_estimator(n, options):
    X, y = regression(20, 4)
    found, coef = theory.rao_class(X, n=n, **options), fi.iterate(X, y, n=n, **options).coef
    Z = working(X, options["intercept"], scale=False)[0]
    assert_close(np.linalg.solve(Z.T @ Z + found.ridge, Z.T @ y), coef)
    posterior_mean = found.prior @ Z.T @ np.linalg.solve(Z @ found.prior @ Z.T + np.eye(20), y)
    assert_close(posterior_mean, coef)


def test_no_nearby_linear_estimator_has_a_smaller_worst_risk(model):
    X, loss, _, alpha = model
    found = theory.rao_class(X, n=3, alpha=alpha, **AS_PRINTED)

    def worst_risk(matrix, weights, ellipsoid):
        bias = weights @ (matrix @ X - np.eye(4)) @ np.linalg.inv(np.linalg.cholesky(ellipsoid)).T
        return np.sum((weights @ matrix) ** 2) + np.linalg.norm(bias, 2) ** 2

    matrix = fi.iteration_matrix(X, 3, alpha=alpha)
    nudges = 1e-4 * np.random.default_rng(0).standard_normal((100, 4, 4)) @ matrix
    for problem in [(np.eye(4), found.minimax), (loss[None], found.ridge)]:
        rivals = [worst_risk(matrix + nudge, *problem) for nudge in nudges]
        assert worst_risk(matrix, *problem) <= min(rivals)


def test_raos_class_needs_full_rank():
    with pytest.raises(ValueError, match="full column rank"):
        theory.rao_class(RANK_TWO, n=3, **AS_PRINTED)


def test_raos_class_refuses_an_n_whose_prior_is_infinite():
    with pytest.raises(ValueError, match="prior variance is infinite"):
        theory.rao_class(regression()[0], n=10**6)


def test_correction_errors_are_damped_except_in_the_null_space():
    # An error e in an iterate is (I − X_{n,α}X)e after n + 1 more steps.
    carried = np.eye(3) - fi.iteration_matrix(RANK_TWO, 10**6) @ RANK_TWO
    assert np.abs(carried @ RANK_TWO.T).max() < 1e-10
    assert_close(carried @ [1, -2, 1], [1, -2, 1])


def test_correction_the_printed_mcdonald_galarneau_target_shrinks_far_too_much():
    rng = np.random.default_rng(0)
    X, beta = rng.standard_normal((50, 3)), np.array([10.0, -5, 3])
    y = (X @ beta)[:, None] + rng.standard_normal((50, 200))
    fit = fi.iterate(X, y, n="mcdonald-galarneau", **AS_PRINTED)
    path, target = fit.path(), least_squares_variance(X, fit.sigma2)
    printed = path.coef[np.arange(200), np.argmax(path.length2 >= target[:, None], axis=1)]
    assert np.sum((printed - beta) ** 2, axis=1).mean() > 100 * least_squares_variance(X, 1)
    assert np.sum((fit.coef - beta) ** 2, axis=1).mean() < 1.2 * least_squares_variance(X, 1)


@pytest.mark.parametrize(
    ("design", "ratio"), list(zip(slides.SLIDES, [0.34, 0.05, 0.80], strict=True))
)
def test_the_slides_simulations_give_their_mse_ratios(design, ratio):
    assert slides.slides_ratio(*design, 5000) == pytest.approx(ratio, rel=0.1)
