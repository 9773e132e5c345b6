"""Each size at which the kernels change their method gives the textbook's answer."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import fastiter as fi
from fastiter import kernels
from tests import reference
from tests.reference import generalized


def regression(rows, p, *responses):
    rng = np.random.default_rng(p)
    X = rng.normal(size=(rows, p)) * rng.uniform(0.1, 10, p) + rng.normal(size=p)
    return X, (X[:, :3].sum(axis=1) + rng.normal(size=(*responses, rows))).T


def ridge_by_least_squares(X, y, penalty, weights):
    """Return the coefficients and their standard errors for σ² = 1."""
    roots = np.sqrt(weights)[:, None]
    centred = (X - np.average(X, axis=0, weights=weights)) * roots
    scale = np.sqrt((centred**2).sum(axis=0) / weights.sum())
    stacked = np.vstack([centred / scale, np.sqrt(penalty) * np.eye(len(scale))])
    operator = np.linalg.pinv(stacked)[:, : len(X)] / scale[:, None]
    return (operator * roots.T) @ y, np.linalg.norm(operator, axis=1)


@pytest.mark.parametrize("p", [3, 4, 8, 9, 12, 33, 41, 128, 129, 146, 256, 257, 768, 790, 1001])
@pytest.mark.parametrize("gap", [1, 1e-4])
def test_ridge_and_least_squares_at_every_width(p, gap):
    X, y = regression(p + 231, p, 3)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    for penalty in 0, 5:
        coef, se = ridge_by_least_squares(X, y, penalty, weights)
        options = {"sample_weight": weights}
        fit = fi.ridge(X, y, penalty=penalty, **options) if penalty else fi.ols(X, y, **options)
        assert_allclose(fit.coef, coef.T, rtol=0, atol=1e-9 * np.abs(coef).max())
        assert_allclose(fit.se[:, 1:], np.sqrt(fit.sigma2)[:, None] * se, rtol=1e-9)
        assert_allclose(fit.rss, weights @ (y - fit.predict(X)) ** 2, rtol=1e-9)


@pytest.mark.parametrize("twist", ["none", "constant", "copy", "late", "exact", "outlier first"])
def test_many_columns_give_the_same_iteration_by_way_of_the_triangle(twist):
    X, y = regression(500, 260)
    if twist in ("constant", "copy"):
        X[:, 7] = 3 if twist == "constant" else X[:, 8]
    if twist == "late":
        X[:, 250] = X[:, 8] + 1e-3 * X[:, 250]
    y = X[:, 0] if twist == "exact" else y
    X[0] += 300 * (twist == "outlier first")
    direct, stepwise = (
        fi.iterate(*data, n="gcv", cov_type="classical") for data in ((X, y), (fi.compress(X, y),))
    )
    for name in "params", "se", "rss", "edf":
        assert_allclose(getattr(direct, name), getattr(stepwise, name), rtol=1e-7, atol=1e-9)
    assert_allclose([*direct.mean_interval(X[:2])], [*stepwise.mean_interval(X[:2])], rtol=1e-7)


@pytest.mark.parametrize("p", [39, 45, 256, 300, 790])
def test_leverages_at_every_width(p):
    X, y = regression(p + 231, p)
    operator = np.linalg.pinv(design := np.insert(X, 0, 1, axis=1))
    errors = (y - design @ (operator @ y)) / (1 - np.vecdot(design, operator.T))
    expected = np.linalg.norm(operator * errors, axis=1)
    assert_allclose(fi.ols(X, y, cov_type="hc3").se, expected, rtol=1e-8)


@pytest.mark.parametrize("alone", [140, 160])
def test_leave_one_out_drops_its_floor_for_many_rows_in_a_late_block(alone):
    X, y = regression(600, 4)
    X = np.hstack([X, np.eye(600)[:, -alone:]])
    fit, expected = fi.iterate(X, y, n="loo"), reference.iterate(X, y, n="loo")
    assert fit.n == expected.n
    assert_allclose(fit.params, expected.params, rtol=0, atol=1e-9)


def test_many_columns_still_name_a_missing_value():
    X, y = regression(300, 260)
    X[5, 259] = np.nan
    with pytest.raises(ValueError, match="row 5, column 259"):
        fi.iterate(X, y)


@pytest.mark.parametrize("p", [1, 2, 5, 8, 17, 100])
@pytest.mark.parametrize("kind", ["equal", "two values", "nearly equal", "graded"])
@pytest.mark.parametrize("solver", ["spectral", "richardson"])
def test_repeated_and_graded_eigenvalues(p, kind, solver):
    rng = np.random.default_rng(0)
    values = {
        "equal": np.ones(p),
        "two values": np.where(np.arange(p) < p / 2, 2.0, 1.0),
        "nearly equal": 1 - 1e-9 * np.arange(p),
        "graded": np.logspace(0, -4, p),
    }[kind]
    left, right = (np.linalg.qr(rng.normal(size=(rows, p)))[0] for rows in (p + 20, p))
    X, y = (left * np.sqrt(values)) @ right.T, rng.normal(size=p + 20)
    fit = fi.iterate(X, y, n=30, solver=solver, intercept=False, scale=False)
    kept = 1 - (1 - 0.1 * values / values[0]) ** 31
    assert_allclose(fit.eigenvalues, values, rtol=1e-10)
    assert_allclose(fit.coef, right @ (kept / np.sqrt(values) * (y @ left)), rtol=0, atol=1e-12)


@pytest.mark.parametrize("p", [*range(1, 10), 16, 17, 35])
def test_richardson_steps_at_every_width(p):
    X, y = regression(60, p)
    gram, moment = X.T @ X, X.T @ y
    alpha, expected, beta = 1 / np.trace(gram), np.ones(p), np.ones(p)
    for _ in range(25):
        expected += alpha * (moment - gram @ expected)
    kernels.richardson(gram, moment, alpha, 25, beta, np.empty(p))
    assert_allclose(beta, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("count", [1, 3, 8, 13, 600])
@pytest.mark.parametrize("df", [None, "shared", "own"])
def test_mata_curves_for_any_number_of_candidates(count, df):
    rng = np.random.default_rng(0)
    estimates, se = rng.normal(size=(200, count)), rng.uniform(0.5, 2, (200, count))
    weights, theta = rng.dirichlet(np.ones(count), 200), rng.normal(0, 3, (2, 200))
    df = df and rng.uniform(1, 40, count if df == "shared" else (200, count))
    law = scipy.stats.norm(estimates, se) if df is None else scipy.stats.t(df, estimates, se)
    for ours, theirs in (fi.mata_cdf, law.cdf), (fi.mata_pdf, law.pdf):
        expected = (weights * theirs(theta[..., None])).sum(axis=-1)
        assert_allclose(ours(theta, estimates, se, weights, df=df), expected, rtol=1e-11)
        assert_allclose(ours(theta[0], estimates, se, weights, df=df), expected[0], rtol=1e-11)


def test_intervals_stay_finite_near_the_largest_float():
    heavy = {"df": 0.1, "level": 0.9999999}
    small, large = (fi.wald_interval([0, 0], [se, se], [0.5, 0.5], **heavy) for se in (1, 1e90))
    assert_allclose(large.upper, 1e90 * small.upper, rtol=1e-12)
    X, y = regression(50, 4)
    fit = fi.ols(X / X.std(axis=0) * 0.15, y * 1e-10)
    near, far = (fit.mean_interval(np.full((1, 4), x)).lower for x in (1.5e108, 1.5e308))
    assert_allclose(far, 1e200 * near, rtol=1e-12)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "alternate columns": lambda X: X.repeat(2, axis=1)[:, ::2],
    "far apart": lambda X: np.pad(X, [(0, 0), (0, 300)])[:, : X.shape[1]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [3, 7, 9, 33, 361, 483, 725])
@pytest.mark.parametrize("p", [1, 4, 7, 9, 18])
def test_rows_are_read_in_any_layout(layout, rows, p):
    X, y = regression(rows, p, 9)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    fit = fi.ridge(LAYOUTS[layout](X), LAYOUTS[layout](y), penalty=2, sample_weight=weights)
    assert_allclose(fit.coef, ridge_by_least_squares(X, y, 2, weights)[0].T, rtol=0, atol=1e-11)


@pytest.mark.parametrize("shape", [(500, 6), (12, 30)], ids=str)
@pytest.mark.parametrize("n", [20, "loo", "gcv", "cv", "discrepancy", "mcdonald-galarneau"])
def test_many_responses_share_their_work_but_not_their_results(shape, n):
    X, y = regression(*shape, 150)
    options = {"n": n} | ({"cov_type": "hc3"} if n == "gcv" and shape[0] > shape[1] else {})
    together = fi.iterate(X, y, sigma2=1.0, **options)
    for k in 0, 1, 63, 64, 149:
        alone = fi.iterate(X, y[:, k], sigma2=1.0, **options)
        assert together.n[k] == alone.n
        for name in "params", "cov", "rss", "edf":
            assert_allclose(getattr(together, name)[k], getattr(alone, name), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 8, 9])
@pytest.mark.parametrize("df", [None, 6.5])
@pytest.mark.parametrize("shared", [False, True])
def test_batches_of_few_candidates(count, df, shared):
    rng = np.random.default_rng(count)
    estimates, se = rng.normal(size=(19, count)), rng.uniform(0.5, 2, (19, count))
    weights = rng.dirichlet(np.ones(count), () if shared else 19)
    mean, t = (weights * estimates).sum(axis=1), scipy.stats.t.isf(0.025, df or np.inf)
    between = scipy.stats.norm.isf(0.025) * (estimates - mean[:, None])
    half = np.sqrt((weights * ((t * se) ** 2 + between**2)).sum(axis=1))
    units = np.ones((19, 1))
    units[2], units[9] = 1e200, 1e-200
    interval = fi.wald_interval(estimates * units, se * units, weights, df=df)
    assert_allclose(interval.lower / units[:, 0], mean - half, rtol=1e-11)
    assert_allclose(interval.upper / units[:, 0], mean + half, rtol=1e-11)
    estimates[5, 1:] = np.inf
    expected = scipy.special.softmax(-estimates / 2, axis=1)
    assert_allclose(fi.ic_weights(estimates + 1000), expected, rtol=1e-12)


@pytest.mark.parametrize("place", [2, 18])
def test_one_bad_set_among_few_candidates_is_refused(place):
    values, weights = np.ones((19, 2)), np.full((19, 2), 0.5)
    weights[place, 1] = 0.4
    with pytest.raises(ValueError, match="sum to 1"):
        fi.wald_interval(values, values, weights)
    values[place, 0] = np.nan
    with pytest.raises(ValueError, match="finite"):
        fi.ic_weights(values)


@pytest.mark.parametrize(("rows", "p"), [(7, 1), (90, 3), (361, 8), (700, 41), (9000, 120)])
@pytest.mark.parametrize("family", ["binomial", "negative_binomial"])
def test_a_generalized_linear_model_at_every_size(rows, p, family):
    X, _ = regression(rows, p)
    y = np.arange(rows) ** 3 % (2 if family == "binomial" else 13) * 1.0
    fit = fi.glm(X, y, family=family)
    expected = generalized.fit(np.insert(X, 0, 1, axis=1), y, family, theta=fit.theta)
    assert_allclose(fit.params / fit.se, expected.params / fit.se, rtol=0, atol=1e-7)


def with_dummies(levels, arrangement):
    """Return a design with a factor of many levels, and the mean that it gives."""
    rng, (X, _) = np.random.default_rng(levels), regression(12 * levels + 3, 5)
    groups = np.arange(len(X)) % levels
    groups = np.sort(groups) if arrangement == "sorted" else rng.permutation(groups)
    dummies = np.eye(levels)[groups, 1:]
    parts = (dummies, X) if arrangement == "dummies first" else (X[:, :2], dummies, X[:, 2:])
    return np.hstack(parts), 2 + 0.02 * X[:, 0] + rng.normal(0, 0.3, levels)[groups]


@pytest.mark.parametrize("arrangement", ["shuffled", "sorted", "dummies first"])
@pytest.mark.parametrize("levels", [101, 250])
@pytest.mark.parametrize("intercept", [True, False])
def test_skipping_the_zeros_of_dummies_changes_no_fit(arrangement, levels, intercept):
    (X, mean), rng = with_dummies(levels, arrangement), np.random.default_rng(0)
    design, y = np.insert(X, 0, 1, axis=1) if intercept else X, rng.poisson(np.exp(mean))
    weights = rng.uniform(0.5, 2, len(X)) * (np.arange(len(X)) % 17 > 0)
    linear = fi.ols(X, y, sample_weight=weights, intercept=intercept)
    operator = np.linalg.pinv(design * np.sqrt(weights)[:, None])
    assert_allclose(linear.params, operator @ (y * np.sqrt(weights)), rtol=0, atol=1e-9)
    assert_allclose(linear.se, np.sqrt(linear.sigma2) * np.linalg.norm(operator, axis=1), rtol=1e-9)
    fit = fi.glm(X, y, family="poisson", intercept=intercept)
    expected = generalized.fit(design, y, "poisson")
    assert_allclose(fit.params / fit.se, expected.params / fit.se, rtol=0, atol=1e-7)


def test_a_missing_value_among_dummies_is_named():
    X, y = with_dummies(120, "shuffled")
    X[700, 60] = np.nan
    with pytest.raises(ValueError, match="row 700, column 60"):
        fi.ols(X, y)
