"""Averages with shared columns, rounded columns, few or repeated rows, and chosen candidates."""

import numpy as np
import pytest

import fastiter as fi
from fastiter.sklearn import ModelAverageRegressor
from tests import reference as twins
from tests.designs import assert_close, entered_again, limits, noisy, regression

CRITERIA = ["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"]
EFFECTS = list(range(3, 22))


def with_fixed_effects(count=()):
    """Return three weak columns and the dummies of 20 groups, and y."""
    X, y, beta = noisy(80, 3, count=count)
    dummies = np.eye(20)[np.arange(80) % 20, 1:]
    X = np.concatenate([X, np.broadcast_to(dummies, (*count, 80, 19))], axis=-1)
    return X, y + X @ np.r_[[0.35, 0.2, 0] - beta, np.linspace(-2, 2, 19)]


def with_a_total(decimals, count=()):
    """Return three columns and their rounded total, and y."""
    X, y, _ = noisy(50, 3, count=count)
    return np.concatenate([X, X.sum(axis=-1, keepdims=True).round(decimals)], axis=-1), y


def by_every_route(X, y, **options):
    """Return the parameters from a single fit, both batches, merged chunks and the adapter."""
    half = len(y) // 2
    merged = fi.compress(X[:half], y[:half]) + fi.compress(X[half:], y[half:])
    return np.array([
        fi.average(X, y, **options).params,
        fi.average(X, np.c_[y[::-1], y], **options).params[1],
        fi.average(np.array([X[::-1], X]), np.array([y, y]), **options).params[1],
        fi.average(merged, **options).params,
        ModelAverageRegressor(**options).fit(X, y).result_.params,
    ])  # fmt: skip


def assert_all_close(found, expected, tolerance=1e-7):
    assert_close(found, np.broadcast_to(expected, found.shape), tolerance)


def assert_same_tests(fit, expected):
    assert_close(limits(fit.conf_int()), limits(expected.conf_int()), 1e-7)
    assert_close(fit.pvalues, expected.pvalues, 1e-7)


def as_set(models):
    return {tuple(model) for model in models.tolist()}


@pytest.mark.parametrize(
    "models",
    [
        lambda library: library.subsets(always=EFFECTS),
        lambda library: library.nested(19),
        lambda library: [EFFECTS, [0, *EFFECTS], [1, 2, *EFFECTS]],
        lambda library: np.c_[np.tri(3, dtype=bool), np.ones((3, 19), dtype=bool)],
    ],
    ids=["subsets", "nested", "listed", "matrix"],
)
def test_shared_columns_are_capped_as_in_the_twin(models):
    X, y = with_fixed_effects()
    twin = twins.average(X, y, models=models(twins))
    assert_all_close(by_every_route(X, y, models=models(fi)), twin.params)
    assert_same_tests(fi.average(X, y, models=models(fi)), twin)


def test_fixed_effects_weigh_as_three_shared_columns_do():
    X, y = with_fixed_effects()
    fit = fi.average(X, y, models=fi.subsets(always=EFFECTS))
    fitted, varying = fit.candidates, fit.models[:, :3].sum(axis=1)
    residuals = np.array([y - twins.ols(X[:, m], y).predict(X[:, m]) for m in fit.models]).T
    linear, quadratic = 0.9 * fit.sigma2 * fitted.k, 0.1 * fit.sigma2 * (3 + varying)
    assert_close(fit.weights, twins.simplex_weights(residuals, linear, quadratic), 1e-7)


def test_a_shared_factor_counts_by_its_rank():
    X, y = with_fixed_effects()
    data = {"y": y, "g": np.arange(80) % 20} | dict(zip("abc", X.T, strict=False))
    fit = fi.average("y ~ a + b + c + C(g)", data, models=fi.subsets(always=["C(g)"]))
    twin = twins.average(X, y, models=twins.subsets(always=EFFECTS))
    assert_close(fit.predict(data), twin.predict(X), 1e-7)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("decimals", [2, 5])
def test_a_rounded_total_never_enters_beside_its_parts(decimals, criterion):
    X, y = with_a_total(decimals, count=[40])
    fit, twin = (library.average(X, y, criterion=criterion) for library in (fi, twins))
    assert not fit.weights[:, fit.models.all(axis=1)].any()
    assert_close(fit.params, twin.params, 1e-5)


def test_a_rounded_total_is_kept_out_by_every_route():
    X, y = with_a_total(5)
    y = y + 1e5 * (X[:, 3] - X[:, :3].sum(axis=1))  # as chance may have it, a t of about 2
    twin = twins.average(X, y)
    assert np.abs(twin.coef).max() < 2
    assert_all_close(by_every_route(X, y), twin.params, 1e-5)
    assert_all_close(by_every_route(X[:, ::-1], y), twin.params[[0, 4, 3, 2, 1]], 1e-5)
    table = fi.compare(X, y)
    assert_close(table["edf"][table["method"] == "average"], [twin.edf], 1e-5)


def test_a_tiny_difference_that_explains_y_does_enter():
    X, y = with_a_total(5)
    y = y + 1e7 * (X[:, 3] - X[:, :3].sum(axis=1))
    assert fi.average(X, y).coef[3] == pytest.approx(1e7, rel=0.02)


def test_a_subset_must_see_the_difference_above_its_own_noise():
    X, noise, _ = noisy(60, 3)
    gap = X[:, 2] - twins.ols(X[:, :2], X[:, 2]).predict(X[:, :2])
    A = np.c_[X[:, :2], X[:, 0] + 1e-4 * gap]
    y = 3 * X[:, 1] + 0.7 * gap + noise - X.sum(axis=1) * 3**-0.5
    fitted = fi.candidates(A, y)
    assert as_set(fitted.models[~fitted.usable]) == {(True, False, True)}


def test_columns_that_differ_in_one_row_do_not_fit_its_outlier():
    X, y, _ = noisy(40, 2)
    X = np.c_[X, X[:, 0] + 0.1 * (np.arange(40) == 7)]
    y[7] += 10
    fit = fi.average(X, y)
    assert np.abs(fit.coef).max() < 2
    assert_close(fit.params, twins.average(X, y).params, 1e-7)


def test_listed_candidates_are_taken_as_given():
    X, y = with_a_total(5)
    assert_close(fi.average(X, y, models=[[0, 1, 2, 3]]).params, fi.ols(X, y).params, 1e-5)


@pytest.mark.parametrize("spare", [1, 4, 5])
def test_few_degrees_of_freedom_take_the_larger_of_two_variances(spare):
    X, y, _ = noisy(6 + spare, 5, count=[30])
    twin = twins.average(X, y)
    assert_close(fi.average(X, y).params, twin.params, 1e-7)
    luckiest = twin.sigma2.argmin()
    assert_all_close(by_every_route(X[luckiest], y[luckiest]), twin.params[luckiest])


def test_one_degree_of_freedom_does_not_blow_up_the_average():
    X, y, beta = noisy(10, 8, count=[400])
    averaged, ridge = (np.sum((f(X, y).coef - beta) ** 2) for f in (fi.average, fi.ridge))
    assert averaged < 1.5 * ridge


def test_an_exact_fit_with_one_degree_of_freedom_stays_exact():
    X, *_ = noisy(6, 4)
    assert_close(fi.average(X, X @ [1, 0, 2, 0]).coef, [1, 0, 2, 0], 1e-9)


@pytest.mark.parametrize("rows", [8, 20])
def test_copies_add_no_degrees_of_freedom_to_the_penalty(rows):
    X, y, _ = noisy(rows, 5)
    *twice, counts = entered_again(X, y, np.arange(rows))
    expected = twins.average(X, y, sample_weight=counts).params
    assert_close(fi.average(*twice).params, expected, 1e-7)
    assert_close(ModelAverageRegressor().fit(*twice).coef_, expected[1:], 1e-7)


def test_a_full_model_that_only_copies_leave_room_for_has_no_variance():
    X, y, _ = entered_again(*noisy(6, 5)[:2], [0, 1, 2])
    with pytest.raises(ValueError, match="degrees of freedom"):
        fi.average(X, y)
    small = fi.average(X, y, criterion="aicc", models=fi.subsets(max_terms=1))
    with pytest.raises(ValueError, match="degrees of freedom"):
        small.conf_int()


@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("p", "always"), [(1, []), (2, []), (3, []), (6, []), (6, [1, 4])])
def test_the_guide_of_subsets_matches_the_twin(p, always, intercept, cov_type):
    X, y = regression(p=p)
    fit, twin = (
        m.average(X, y, models=m.subsets(always=always), intercept=intercept, cov_type=cov_type)
        for m in (fi, twins)
    )
    assert_same_tests(fit, twin)


@pytest.mark.parametrize(
    "models",
    [
        fi.subsets(max_terms=1),
        fi.subsets(exclude=[(0, 1)]),
        np.array([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0]], dtype=bool),
    ],
    ids=["max_terms", "exclude", "matrix"],
)
def test_a_choice_among_subsets_keeps_their_full_model_and_guide(models):
    X, y = regression()
    for data, cov_type in ((X, y), "adaptive"), ((fi.compress(X, y),), "classical"):
        fit = fi.average(*data, models=models)
        assert fit.sigma2 == pytest.approx(twins.ols(X, y).sigma2)
        assert_close(fit.params, twins.average(X, y, models=fit.models).params, 1e-7)
        assert_same_tests(fit, twins.average(X, y, cov_type=cov_type))


def test_the_guided_interval_has_no_limit_on_the_number_of_subsets():
    X, y = regression(60, 18, own=1)
    twin = twins.average(X, y, models=np.ones((1, 18), dtype=bool))
    assert_same_tests(fi.average(X, y, criterion="bic"), twin)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
@pytest.mark.parametrize("delta", [0, 2, 7])
def test_within_keeps_the_models_near_the_best(criterion, delta):
    X, y = regression()
    fit, twin = (library.average(X, y, criterion=criterion) for library in (fi, twins))
    near = 2 * np.log(twin.weights.max() / twin.weights) <= delta
    best = fit.within(delta=delta)
    assert as_set(best.models) == as_set(twin.models[near])
    assert best.criterion == criterion
    expected = twins.average(X, y, criterion=criterion, models=best.models)
    assert_close(best.weights, expected.weights, 1e-7)
    assert_close(best.se, expected.se, 1e-7)
    assert_close(fit.params, twin.params, 1e-7)


@pytest.mark.parametrize("criterion", ["mmae", "mma", "aicc"])
@pytest.mark.parametrize("weight", [0.5, 0.95])
def test_within_keeps_the_fewest_models_that_hold_the_weight(criterion, weight):
    X, y = regression()
    twin = twins.average(X, y, criterion=criterion)
    order = np.argsort(-twin.weights)
    needed = order[: np.searchsorted(twin.weights[order].cumsum(), weight) + 1]
    best = fi.average(X, y, criterion=criterion).within(weight=weight)
    assert as_set(best.models) == as_set(twin.models[needed])
    expected = twins.average(X, y, criterion=criterion, models=best.models)
    assert_close(best.params, expected.params, 1e-7)


@pytest.mark.parametrize("models", [fi.subsets(), fi.subsets(always=[1]), fi.nested(1)])
@pytest.mark.parametrize("choice", [{"delta": 2}, {"weight": 0.95}])
def test_within_keeps_the_guided_intervals(models, choice):
    X, y = regression()
    for data in (X, y), (fi.compress(X, y),):
        fit = fi.average(*data, criterion="aicc", models=models)
        assert_same_tests(fit.within(**choice), fit)
        assert_same_tests(fit.within(**choice).within(delta=0), fit)


@pytest.mark.parametrize("choice", [{}, {"delta": -1}, {"weight": 0}, {"weight": 1.5}])
def test_within_refuses_a_choice_that_means_nothing(choice):
    fit = fi.average(*regression(), criterion="aicc")
    with pytest.raises((TypeError, ValueError), match=r"delta|weight"):
        fit.within(**choice)


def test_a_study_of_a_model_that_omits_an_effect_keeps_the_level():
    def design(rng, count):
        X = rng.standard_normal((count, 30, 1)) + rng.standard_normal((count, 30, 3))
        y = X @ [0.5, 0.5, 0] + rng.standard_normal((count, 30))
        return fi.studies.Sample(X, y, [0, 0.5, 0.5, 0], models=np.eye(1, 3, dtype=bool))

    study = fi.studies.coverage(design, ["guided"], replications=2000, rng=0)
    assert np.abs(study["coverage"] - 0.95).max() < 0.02


@pytest.mark.parametrize(
    ("data", "always"),
    [(with_fixed_effects([20]), EFFECTS), (with_a_total(5, [20]), [])],
    ids=["fixed effects", "total"],
)
def test_studies_weigh_as_the_default_does(data, always):
    params = np.zeros(data[0].shape[-1] + 1)
    sample = fi.studies.Sample(*data, params, models=fi.subsets(always=always))
    study = fi.studies.risk(lambda rng, count: sample, ["average"], replications=20, rng=0)
    twin = twins.average(*data, models=twins.subsets(always=always))
    assert_close(study.where(method="average")["mse"], [np.sum(twin.params**2) / 20], 1e-5)
