import numpy as np
import pytest
import quadprog

import fastiter as fi
from tests import reference as twins
from tests.designs import (
    AS_PRINTED,
    MINIMISING,
    RULES,
    assert_close,
    assert_same_fit,
    every_scaling,
    largest_eigenvalue,
    regression,
    weights,
    working,
)

seeds = pytest.mark.parametrize("seed", range(4))


def hat_matrix(X, fit, n):
    """Return the matrix that takes y to the fitted values, by a plain matrix power."""
    Z, identity = working(X)[0], np.eye(len(X))
    power = np.linalg.matrix_power(identity - fit.alpha * Z @ Z.T, int(n) + 1)
    return identity - power + 1 / len(X)


@every_scaling
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(40, 5), (15, 40)], ids=["tall", "wide"])
def test_rules_match_the_twin(shape, weighted, rule, options):
    for seed in range(3):
        X, y = regression(*shape, seed)
        given = options | {"n": rule, "sample_weight": weights(len(y)) if weighted else None}
        given["sigma2"] = 1.5 if shape[1] > shape[0] or seed == 2 else None
        fit, twin = fi.iterate(X, y, **given), twins.iterate(X, y, **given)
        assert fit.rule == rule
        assert_same_fit(fit, twin, 1e-8, ["params", "se", "edf", "alpha", "sigma2"])
        assert fit.rss == pytest.approx(twin.rss, abs=1e-10 * y @ y)


@pytest.mark.parametrize("rule", ["loo", "gcv", "cp", "discrepancy"])
def test_scores_follow_their_definitions(rule):
    X, y = regression(own=0.5)
    fit = fi.iterate(X, y, n=rule)
    path, expected = fit.path(), []
    for n in path.n:
        hat = hat_matrix(X, fit, n)
        e, df = y - hat @ y, hat.trace()
        scores = {
            "loo": np.mean((e / (1 - hat.diagonal())) ** 2),
            "gcv": 40 * e @ e / (40 - df) ** 2,
            "cp": e @ e + 2 * fit.sigma2 * df,
            "discrepancy": e @ e - 40 * fit.sigma2,
        }
        expected.append(scores[rule])
    assert_close(path.score, expected)


@seeds
@pytest.mark.parametrize("rule", MINIMISING)
def test_minimising_rules_take_the_first_lowest_score_of_a_fine_grid(rule, seed):
    fit = fi.iterate(*regression(seed=seed), n=rule)
    m = fit.path().n + 1
    assert fit.n + 1 == m[np.argmin(fit.path().score)]
    assert m[0] == 1
    assert np.all((m[1:] <= 2**0.5 * m[:-1]) | (np.diff(m) == 1))
    assert m[-2] < 40 / (fit.alpha * fit.eigenvalues[-1]) <= m[-1]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(20, 4), (10, 25)], ids=["tall", "wide"])
def test_loo_equals_real_refits_with_the_filter_held_fixed(shape, weighted):
    X, y = regression(*shape)
    w = weights(len(y)) if weighted else np.ones(len(y))
    fit = fi.iterate(X, y, sample_weight=w)
    Z = working(X, sample_weight=w)[0]
    _, singular, Vt = np.linalg.svd(Z * np.sqrt(w)[:, None], full_matrices=False)
    rank = min(shape[0] - 1, shape[1])
    eigenvalues, design = singular[:rank] ** 2, np.c_[np.ones(len(y)), Z @ Vt[:rank].T]
    path = fit.path()
    for n, score in zip(path.n[:20], path.score, strict=False):
        q = (1 - fit.alpha * eigenvalues) ** (n + 1)
        penalty, errors = np.diag(np.r_[0, eigenvalues * q / (1 - q)]), []
        for i in range(len(y)):
            others = design.T * np.where(np.arange(len(y)) == i, 0, w)
            errors.append(y[i] - design[i] @ np.linalg.solve(others @ design + penalty, others @ y))
        assert_close(score, np.mean(w * np.square(errors)), 1e-9)


def test_cv_equals_real_refits_on_five_folds():
    X, y = regression(43)
    path, errors = fi.iterate(X, y, n="cv").path(), 0
    X = X / X.std(axis=0)  # every fold keeps the scaling of all the rows
    for held in twins.rules.folds(43):
        refits = [fi.iterate(X[~held], y[~held], n=n, scale=False) for n in path.n]
        errors += np.array([np.sum((y[held] - fit.predict(X[held])) ** 2) for fit in refits])
    assert_close(path.score, errors / 43)


@seeds
@pytest.mark.parametrize("sigma2", [None, 2.0])
def test_discrepancy_takes_the_smallest_n_that_passes(seed, sigma2):
    X, y = regression(seed=seed)
    fit = fi.iterate(X, y, n="discrepancy", sigma2=sigma2)
    assert fit.rss <= 40 * fit.sigma2
    assert fit.n == 0 or fi.iterate(X, y, n=fit.n - 1).rss > 40 * fit.sigma2


def test_a_threshold_that_is_never_passed_gives_the_end_of_the_grid():
    X, y = regression()
    fit = fi.iterate(X, y, n="discrepancy", sigma2=1e-6)
    assert fit.n == fit.path().n[-1]
    assert_close(fit.params, fi.ols(X, y).params)


@seeds
def test_mcdonald_galarneau_takes_the_smallest_n_that_reaches_the_unbiased_length(seed):
    X, y = regression(seed=seed, own=1)
    Z, units = working(X)
    least, fit = fi.ols(X, y), fi.iterate(X, y, n="mcdonald-galarneau")
    target = np.sum((least.coef * units) ** 2) - least.sigma2 * np.linalg.inv(Z.T @ Z).trace()
    before, at = (np.sum((fi.iterate(X, y, n=n).coef * units) ** 2) for n in (fit.n - 1, fit.n))
    assert before < target <= at


def test_mcdonald_galarneau_is_least_squares_where_its_target_is_negative():
    X, y = regression()
    fit = fi.iterate(X, y, n="mcdonald-galarneau", sigma2=1e6)
    assert_close(fit.params, fi.ols(X, y).params)


@seeds
def test_trace_takes_the_smallest_n_after_which_all_movement_is_noise(seed):
    X, y = regression(seed=seed)
    fit = fi.iterate(X, y, n="trace", **AS_PRINTED)
    grid, (U, singular, _) = fit.path().n, np.linalg.svd(X, full_matrices=False)
    decay = 1 - fit.alpha * singular**2

    def stable(n):
        moves = ((decay ** (n + 1) - decay ** (grid[grid > n, None] + 1)) / singular) ** 2
        return np.all(moves @ (y @ U) ** 2 <= 4 * fit.sigma2 * moves.sum(axis=1))

    assert stable(fit.n)
    assert not any(map(stable, range(max(fit.n - 20, 0), fit.n)))
    assert not any(map(stable, grid[grid < fit.n]))


@seeds
def test_average_minimises_mallows_criterion_over_the_doubling_iterates(seed):
    X, y = regression(seed=seed)
    pilot, fit = fi.iterate(X, y), fi.iterate(X, y, n="average")
    sigma2 = 1.25 * pilot.rss / (40 - pilot.edf)
    hats = np.array([hat_matrix(X, fit, 2**k - 1) for k in range(18)])
    residuals, df = y - hats @ y, np.trace(hats, axis1=1, axis2=2)
    gram = residuals @ residuals.T + 1e-7 * np.eye(18)  # quadprog needs a definite problem
    simplex = np.c_[np.ones(18), np.eye(18)], np.r_[1.0, np.zeros(18)], 1
    best = quadprog.solve_qp(gram, -sigma2 * df, *simplex)[1]
    assert fit.n is None
    assert fit.rss / 2 + sigma2 * fit.edf == pytest.approx(best, rel=1e-8)
    assert_close(fit.rss, np.sum((y - fit.predict(X)) ** 2))


def test_auto_depends_on_what_is_at_hand():
    X, y = regression()
    assert fi.iterate(X, y).rule == fi.ridge(X, y).rule == "loo"
    assert fi.iterate(fi.compress(X, y)).rule == fi.ridge(fi.compress(X, y)).rule == "gcv"
    assert fi.iterate(X, y, solver="krylov").rule == "cv"


@pytest.mark.parametrize("rule", RULES)
def test_rules_take_a_step_up_to_the_reciprocal_of_the_largest_eigenvalue(rule):
    X, y = regression()
    alpha = 1 / largest_eigenvalue(working(X)[0])
    fit, twin = fi.iterate(X, y, n=rule, alpha=alpha), twins.iterate(X, y, n=rule, alpha=alpha)
    assert_close(fit.params, twin.params, 1e-8)
    with pytest.raises(ValueError, match="alpha must be at most 1/λ₁"):
        fi.iterate(X, y, n=rule, alpha=1.01 * alpha)


@pytest.mark.parametrize("rule", ["cp", "discrepancy", "trace", "mcdonald-galarneau"])
def test_rules_that_need_the_variance_say_so_on_wide_data(rule):
    with pytest.raises(ValueError, match=f'"{rule}" needs residual degrees of freedom.*sigma2'):
        fi.iterate(*regression(10, 20), n=rule)


@every_scaling
@pytest.mark.parametrize("shape", [(40, 5), (10, 25)], ids=["tall", "wide"])
def test_the_path_holds_the_fit_at_each_n(shape, options):
    X, y = regression(*shape)
    w, n = weights(len(y)), [500, 0, 7, 7, 33]
    path = fi.iterate(X, y, sample_weight=w, **options).path(n)
    fits = [twins.iterate(X, y, n=each, sample_weight=w, **options) for each in n]
    units = working(X, sample_weight=w, **options)[1]
    assert path.n.tolist() == n
    for name in ("coef", "rss", "edf"):
        assert_close(getattr(path, name), [getattr(fit, name) for fit in fits], label=name)
    assert_close(path.length2, [np.sum((fit.coef * units) ** 2) for fit in fits])


def test_the_path_has_scores_only_where_a_rule_searched():
    X, y = regression()
    fit = fi.iterate(X, y)
    assert_close(fit.path([0, 1001, 1e30]).score, [fit.path().score[0], np.nan, np.nan])
    assert np.isnan(fi.iterate(X, y, n=5).path().score).all()


def test_the_path_of_an_oscillating_iteration_still_ends_at_least_squares():
    X, y = regression(own=3)
    fit = fi.iterate(X, y, n=3, alpha=1.99 / largest_eigenvalue(working(X)[0]))
    assert_close(fit.path(3).coef[0], fit.coef)
    assert_close(fit.path().coef[-1], fi.ols(X, y).coef)
