"""The twins are the oracle of the other tests, so they answer to statsmodels and brute force."""

import numpy as np
import pytest
import quadprog
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.linalg import null_space

from tests import reference as twins
from tests.reference.filters import Ridge
from tests.reference.rules import Tuner

RULES = ["loo", "gcv", "cp", "cv", "discrepancy", "trace", "mcdonald-galarneau", "average"]
CRITERIA = ["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"]


def sample(T=40, p=4, seed=0, noise=0.4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(T, 1)) + noise * rng.normal(size=(T, p))
    y = 2 + X @ (1 / np.arange(1, p + 1)) + rng.normal(size=T)
    return X * np.arange(1, p + 1) + 3, y, rng.uniform(0.5, 2, T)


def standardised(X, y, w):
    centred = X - np.average(X, axis=0, weights=w)
    scale = np.sqrt(np.average(centred**2, axis=0, weights=w))
    root = np.sqrt(w)
    return centred / scale * root[:, None], (y - np.average(y, weights=w)) * root, scale


def recursion(X, n, alpha):
    matrix = alpha * X.T
    for _ in range(n):
        matrix = matrix + alpha * (X.T - X.T @ X @ matrix)
    return matrix


def geometric_grid(last):
    grid = [1]
    while grid[-1] < last:
        grid.append(max(grid[-1] + 1, int(grid[-1] * 2**0.5)))
    return np.array(grid)


def quadratic_program(E, linear, diagonal):
    M = E.shape[1]
    constraints = np.column_stack([np.ones(M), np.eye(M)])
    hessian = E.T @ E + 2 * np.diag(diagonal)
    return quadprog.solve_qp(hessian, -linear, constraints, np.eye(M + 1)[0], meq=1)[0]


@pytest.mark.parametrize("noise", [0.4, 1e-4])
@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
def test_ols_matches_statsmodels(cov_type, noise):
    X, y, w = sample(noise=noise)
    fit = twins.ols(X, y, sample_weight=w, cov_type=cov_type)
    name = "HC3" if cov_type == "hc3" else "nonrobust"
    expected = sm.WLS(y, sm.add_constant(X), w).fit(cov_type=name, use_t=True)
    assert_allclose(fit.params, expected.params, rtol=1e-8)
    assert_allclose(fit.cov, expected.cov_params(), rtol=1e-5)
    assert_allclose(fit.pvalues, expected.pvalues, rtol=1e-6)
    assert_allclose(np.transpose(fit.conf_int()), expected.conf_int(), rtol=1e-6)


@pytest.mark.parametrize("shape", [(40, 4), (12, 30)])
def test_solvers_match_the_recursion(shape):
    X, y, w = sample(*shape)
    Z, centred, scale = standardised(X, y, w)
    alpha = 0.1 / np.linalg.norm(Z, 2) ** 2
    expected = recursion(Z, 300, alpha) @ centred / scale
    for solver in ("spectral", "richardson", "doubling"):
        fit = twins.iterate(X, y, n=300, solver=solver, sample_weight=w)
        assert_allclose(fit.coef, expected, rtol=1e-9)
    sparse = twins.krylov(scipy.sparse.csr_array(X), y, n=300, sample_weight=w)
    assert_allclose(sparse.params, fit.params, rtol=1e-7)


@pytest.mark.parametrize("X", [sample()[0], np.arange(1.0, 13).reshape(4, 3)])
def test_matrices_match_the_recursion(X):
    alpha = 1.5 / np.linalg.norm(X, 2) ** 2
    assert_allclose(twins.iteration_matrix(X, 31, alpha=alpha), recursion(X, 31, alpha), atol=1e-12)
    assert_allclose(twins.doubling(X, 5, alpha=alpha), recursion(X, 31, alpha), atol=1e-12)
    assert_allclose(twins.doubling(X, 200), np.linalg.pinv(X), atol=1e-11)


@pytest.mark.parametrize("shape", [(40, 4), (12, 30)])
def test_ridge_loo_matches_refits(shape):
    X, y, w = sample(*shape)
    Z, _, _ = standardised(X, y, w)
    A, b = np.column_stack([np.sqrt(w), Z]), y * np.sqrt(w)

    def score(penalty):
        gram = A.T @ A + penalty * np.diag(np.arange(A.shape[1]) > 0)
        refits = [
            np.linalg.solve(gram - np.outer(a, a), A.T @ b - a * v)
            for a, v in zip(A, b, strict=True)
        ]
        return np.mean((b - np.vecdot(A, refits)) ** 2)

    expected = min(100 * np.linalg.norm(Z, 2) ** 2 / geometric_grid(1e6), key=score)
    assert_allclose(twins.ridge(X, y, sample_weight=w).penalty, expected)


def test_rules_match_their_definitions_on_the_matrices():
    X, y, w = sample()
    Z, centred, _ = standardised(X, y, w)
    T, singular = len(y), np.linalg.svdvals(Z)
    alpha, full = 0.1 / singular[0] ** 2, sm.WLS(y, sm.add_constant(X), w).fit()
    grid = geometric_grid(40 / (alpha * singular[-1] ** 2)) - 1
    matrices = {n: twins.iteration_matrix(Z, n, alpha=alpha) for n in {*range(999), *grid}}

    def residuals(n):
        return centred - Z @ matrices[n] @ centred

    def leverages(n):
        return w / w.sum() + np.diag(Z @ matrices[n])

    def stable(n):
        changes = [matrices[later] - matrices[n] for later in grid[grid > n]]
        return all(np.sum((D @ centred) ** 2) <= 4 * full.scale * np.sum(D**2) for D in changes)

    target = np.sum(np.linalg.lstsq(Z, centred)[0] ** 2) - full.scale * np.sum(singular**-2)
    scores = {
        "loo": lambda n: np.sum((residuals(n) / (1 - leverages(n))) ** 2),
        "gcv": lambda n: np.sum(residuals(n) ** 2) / (T - leverages(n).sum()) ** 2,
        "cp": lambda n: np.sum(residuals(n) ** 2) + 2 * full.scale * leverages(n).sum(),
    }
    tests = {
        "discrepancy": lambda n: np.sum(residuals(n) ** 2) <= T * full.scale,
        "trace": stable,
        "mcdonald-galarneau": lambda n: np.sum((matrices[n] @ centred) ** 2) >= target,
    }
    expected = {rule: min(grid, key=score) for rule, score in scores.items()}
    expected |= {rule: next(filter(passes, range(999))) for rule, passes in tests.items()}
    assert {rule: twins.iterate(X, y, n=rule, sample_weight=w).n for rule in expected} == expected


@pytest.mark.parametrize("rule", ["loo", "gcv"])
def test_wide_data_that_are_already_centred_get_the_same_n(rule):
    X, y, _ = sample(12, 30)
    Z, centred, _ = standardised(X, y, np.ones(12))
    assert twins.iterate(Z, centred, n=rule, intercept=False).n == twins.iterate(X, y, n=rule).n


@pytest.mark.parametrize("shape", [(40, 4), (12, 30)])
def test_the_guard_has_the_restricted_likelihood_of_random_coefficients(shape):
    X, y, w = sample(*shape)
    Z, centred, _ = standardised(X, y, w)
    contrasts, penalties = null_space(np.sqrt(w)[None]), np.geomspace(1e-4, 10, 6)
    Z, centred, expected = contrasts.T @ Z, centred @ contrasts, []
    for penalty in penalties * np.linalg.norm(Z, 2) ** 2:
        cov = np.eye(len(Z)) + Z @ Z.T / penalty
        misfit = centred @ np.linalg.solve(cov, centred)
        expected.append(len(Z) * np.log(misfit) + np.linalg.slogdet(cov).logabsdet)
    tuner = Tuner(twins.ridge(X, y, sample_weight=w).basis, Ridge(), None)
    assert_allclose(tuner.restricted_likelihood(penalties)[0], expected)


def test_subsets_are_barred_as_their_own_regressions_say():
    X, y, _ = sample(60)
    X = np.c_[X, (X[:, 0] + X[:, 1]).round(3), X[:, 2] + 1e-4 * y]  # only the second tells of y
    fitted = twins.candidates(X, y)
    for model, usable in zip(fitted.models[1:], fitted.usable[1:], strict=True):
        fit = sm.OLS(y, sm.add_constant(X[:, model])).fit()
        inflation = fit.normalized_cov_params.diagonal()[1:] * 60 * X[:, model].var(axis=0)
        gain = fit.tvalues[1:] ** 2 * fit.scale / max(fit.scale, fitted.sigma2)
        assert usable != np.any((inflation > 1e5) & (gain < 16))
    assert 0 < fitted.usable.sum() < 64


def test_the_guide_of_subsets_adds_and_drops_each_term_alone():
    X, y, _ = sample(p=5)
    guide = [[0], [0, 1, 2, 3, 4], *([0, j] for j in range(1, 5))]
    guide += [[i for i in range(5) if i != j] for j in range(1, 5)]
    fit = twins.average(X, y, models=twins.subsets(always=[0], max_terms=1))
    assert_allclose(fit.conf_int(), twins.average(X, y, models=guide).conf_int())


def test_shared_columns_count_for_no_more_than_those_that_vary():
    X, y, _ = sample(p=8)
    fitted = twins.candidates(X, y, models=twins.nested(6))
    linear, quadratic = 0.9 * np.array([7, 8, 9]), 0.1 * np.array([2, 3, 4])
    expected = quadratic_program(fitted.residuals(), *fitted.sigma2 * np.array([linear, quadratic]))
    assert_allclose(fitted.weights("mmae"), expected, atol=1e-10)


def test_sparse_and_dense_cross_validation_agree():
    X, y, w = sample(60, 8)
    dense = twins.iterate(X, y, n="cv", sample_weight=w)
    assert twins.krylov(scipy.sparse.csr_array(X), y, sample_weight=w).n == dense.n


@pytest.mark.parametrize("count", [1, 50])
def test_simplex_weights_match_quadprog_and_are_optimal_when_singular(count):
    rng = np.random.default_rng(1)
    E, linear = rng.normal(size=(count, 3, 12)), rng.uniform(size=(count, 12))
    expected = [quadratic_program(*problem) for problem in zip(E, linear, linear / 9, strict=True)]
    assert_allclose(twins.simplex_weights(E, linear, linear / 9), expected, atol=1e-10)
    linear[::2] = 0  # the minimum is then often 0, and not unique
    weights = twins.simplex_weights(E, linear)
    gradient = (E.mT @ E @ weights[..., None])[..., 0] + linear
    assert weights.min() >= 0
    assert_allclose(weights.sum(axis=1), 1)
    assert_allclose(np.vecdot(weights, gradient), gradient.min(axis=1), atol=1e-11)


@pytest.mark.parametrize("models", [twins.subsets(), twins.nested(1), [[0, 3], [1, 2], [3]]])
def test_candidates_match_statsmodels(models):
    X, y, w = sample()
    fitted = twins.candidates(X, y, models=models, sample_weight=w)
    estimates, se = fitted.estimates(np.eye(5))
    fit = fitted.average(fitted.weights("aic"))
    cov = np.zeros((5, 5))
    for m, model in enumerate(fitted.models):
        held = np.append(True, model)
        A = sm.add_constant(X)[:, held]
        expected = sm.WLS(y, A, w).fit()
        assert_allclose(estimates[held, m], expected.params)
        assert_allclose(se[held, m], expected.bse)
        assert not estimates[~held, m].any()
        assert_allclose(fitted.loglik[m], expected.llf)
        assert_allclose(fitted.residuals()[:, m], expected.wresid, atol=1e-10)
        leverages = w * np.vecdot(A @ expected.normalized_cov_params, A)
        assert_allclose(fitted.leverages()[:, m], leverages)
        distance = estimates[:, m] - fit.params
        cov += fit.weights[m] * np.outer(distance, distance)
        cov[np.ix_(held, held)] += fit.weights[m] * expected.cov_params()
    assert_allclose(fit.params, estimates @ fit.weights)
    assert_allclose(fit.cov, cov)
    assert_allclose(fit.se**2, np.diag(cov))


def test_leverage_criteria_match_quadprog():
    X, y, _ = sample()
    fits = [sm.OLS(y, sm.add_constant(X)[:, :k]).fit() for k in range(1, 6)]
    E = np.column_stack([fit.resid for fit in fits])
    h = np.column_stack([fit.get_influence().hat_matrix_diag for fit in fits])
    fitted, none = twins.candidates(X, y, models=twins.nested()), np.zeros(5)
    robust_penalty = len(y) / fits[-1].df_resid * E[:, -1] ** 2 @ h
    assert_allclose(fitted.weights("jma"), quadratic_program(E / (1 - h), none, none), atol=1e-10)
    assert_allclose(fitted.weights("hrcp"), quadratic_program(E, robust_penalty, none), atol=1e-10)


def test_mata_limits_have_their_tail_areas():
    rng = np.random.default_rng(2)
    estimates, se = rng.normal(size=(500, 6)) * 3, rng.lognormal(size=(500, 6))
    weights, df = rng.dirichlet(np.full(6, 0.3), 500), np.arange(3, 9)
    limits = np.array(twins.mata_interval(estimates, se, weights, df=df))
    areas = np.vecdot(weights, stats.t.cdf(limits[..., None], df, estimates, se))
    assert_allclose(areas - [[0.025], [0.975]], 0, atol=1e-11)
    with_point_mass = np.array([[0.0, 9.0], [0.0, 1.0], [0.5, 0.5]])
    assert twins.mata_interval(*with_point_mass) == (0, pytest.approx(stats.norm.ppf(0.95, 9)))


def test_bootstrap_limits_are_weighted_quantiles():
    replicates, weights = np.random.default_rng(3).normal(size=(3, 101)), np.array([0.2, 0.7, 0.1])
    expected = np.quantile(
        replicates.ravel(), [0.025, 0.975], weights=weights.repeat(101), method="inverted_cdf"
    )
    assert_allclose(twins.bootstrap_interval(replicates, weights), expected)


def test_guided_interval_matches_refits_of_the_restricted_data():
    X, y, _ = sample()
    A, df, k = sm.add_constant(X), len(y) - 5, np.arange(2.0, 6)
    full = sm.OLS(y, A).fit()
    loading = np.linalg.pinv(A)[-1]
    length = np.linalg.norm(loading)

    def pvalue(theta):
        gap = (full.params[-1] - theta) / length
        restricted = y - gap * loading / length
        variance = (full.ssr + gap**2) / (df + 1)
        fits = [sm.OLS(restricted, A[:, : int(size)]).fit() for size in k]
        E = np.column_stack([fit.resid for fit in fits])
        weights = quadratic_program(E, 0.9 * variance * k, 0.1 * variance * k)
        b = np.clip(2 * (weights[-1] * fits[-1].params[-1] - theta) / length / variance**0.5, -1, 1)
        tau = gap / full.scale**0.5
        return 1 - abs(stats.t.cdf(tau + b, df) - stats.t.cdf(-tau, df))

    expected = [
        optimize.brentq(lambda theta: pvalue(theta) - 0.05, *full.params[-1] + full.bse[-1] * ends)
        for ends in np.array([[-4, -1], [1, 4]])
    ]
    fit = twins.average(X, y, models=twins.nested(1), cov_type="classical")
    assert_allclose(np.array(fit.conf_int())[:, -1], expected, rtol=1e-8)
    assert_allclose(fit.pvalues[-1], pvalue(0))


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("fit", "options"),
    [(twins.ols, {}), (twins.ridge, {}), (twins.average, {"models": twins.nested()})]
    + [(twins.average, {"models": [[0, 1], [1, 2, 3]]})]
    + [(twins.iterate, {"n": rule}) for rule in RULES]
    + [(twins.average, {"criterion": criterion}) for criterion in CRITERIA],
)
def test_a_batch_equals_its_single_fits(fit, options, shared, cov_type):
    X, y, _ = map(np.array, zip(*(sample(seed=seed) for seed in range(6)), strict=True))
    batch = fit(*((X[0], y.T) if shared else (X, y)), cov_type=cov_type, **options)
    for r in (0, 5):
        single = fit(X[0 if shared else r], y[r], cov_type=cov_type, **options)
        assert_allclose(batch.params[r], single.params, atol=1e-9)
        assert_allclose(batch.se[r], single.se, atol=1e-9)
        assert_allclose(batch.cov[r], single.cov, atol=1e-9)
    methods = [{"method": "mata"}, {"method": "wald"}] if fit is twins.average else []
    for method in [] if fit is twins.ridge else [{}, *methods]:
        assert_allclose(
            np.array(batch.conf_int(**method))[:, r], single.conf_int(**method), atol=1e-8
        )
