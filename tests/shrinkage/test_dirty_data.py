"""The default tuning on rounded columns, few rows, repeated rows, rare columns and wild scales."""

import mpmath
import numpy as np
import pytest
import scipy.sparse

import fastiter as fi
from fastiter.sklearn import IterationRegressor
from tests import reference as twins
from tests.designs import (
    RULES,
    assert_close,
    entered_again,
    every_scaling,
    noisy,
    weights,
)

TUNING = {"iterate": "n", "ridge": "penalty"}
both_fits = pytest.mark.parametrize("name", TUNING)


def fit(library, name, *data, rule="auto", **options):
    return getattr(library, name)(*data, **{TUNING[name]: rule}, **options)


def errors(found, beta):
    """Return the MSE of the mean at a new row of `noisy`."""
    return np.sum((found.params - np.r_[0, beta]) ** 2, axis=-1)


def fooled(name, rule="loo", guarded="auto"):
    """Return problems with one residual degree of freedom, on which the guard changes the fit."""
    X, y, beta = noisy(12, 10, count=[100])
    plain, safe = (fit(twins, name, X, y, rule=each) for each in (rule, guarded))
    changed = np.flatnonzero(plain.edf > safe.edf + 0.5)[:4]
    assert len(changed) == 4
    return X[changed], y[changed], beta


@both_fits
@every_scaling
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(12, 10), (12, 12), (12, 15), (40, 3)])
def test_the_guard_matches_the_twin_in_a_batch(name, shape, weighted, options):
    X, y, _ = noisy(*shape, count=[40])
    given = options | {"sample_weight": weights(shape[0]) if weighted else None}
    for data in (X, y), (X[0], y.T):
        expected = fit(twins, name, *data, **given)
        assert_close(fit(fi, name, *data, **given).params, expected.params, 1e-7)


@both_fits
def test_only_auto_is_guarded(name):
    for X, y in zip(*fooled(name)[:2], strict=True):
        for rule in "auto", "loo", "gcv":
            expected = fit(twins, name, X, y, rule=rule)
            assert_close(fit(fi, name, X, y, rule=rule).params, expected.params, 1e-7)


@both_fits
def test_a_compression_is_guarded(name):
    for X, y in zip(*fooled(name, "gcv", "compressed")[:2], strict=True):
        merged = fi.compress(X[:5], y[:5]) + fi.compress(X[5:], y[5:])
        expected = fit(twins, name, X, y, rule="compressed")
        assert_close(fit(fi, name, merged).params, expected.params, 1e-7)


def test_the_pilot_of_averaged_iterates_is_guarded():
    X, y, _ = fooled("iterate")
    assert_close(
        fi.iterate(X, y, n="average").params, twins.iterate(X, y, n="average").params, 1e-6
    )


@both_fits
def test_the_guard_ends_the_blow_ups_with_few_rows_to_spare(name):
    X, y, beta = noisy(17, 15, count=[300])
    guarded, plain = (errors(fit(fi, name, X, y, rule=rule), beta) for rule in ("auto", "loo"))
    assert guarded.mean() < 0.7 * plain.mean()


@both_fits
def test_a_length_in_two_units_predicts_as_one_does(name):
    X, y, _ = noisy(80, 2, count=[200])
    inches = (50 + X[..., :1]).astype(np.float32)
    both = np.dstack([inches, X[..., 1:], inches * np.float32(2.54)])
    predicted = fit(fi, name, both, y).params @ [1, 50.5, 0, 128.3]
    assert np.abs(predicted - 0.5 * 2**-0.5).max() < 0.6


@both_fits
@pytest.mark.parametrize("noise", [0, 1e-7])
def test_the_guard_does_not_shrink_an_exact_fit(name, noise):
    X, y, beta = noisy(30, 4)
    assert_close(fit(fi, name, X, X @ beta + noise * y).coef, beta, 1e-6)


@pytest.mark.parametrize("shape", [(20, 25), (14, 8)], ids=["wide", "tall"])
@pytest.mark.parametrize("rule", ["auto", *RULES])
def test_every_rule_tunes_on_the_distinct_rows(shape, rule):
    X, y, _ = noisy(*shape)
    *twice, counts = entered_again(X, y, [0, 3, 3, 7])
    given = {"n": rule, "sigma2": 1.5 if shape[1] > shape[0] else None}
    expected = twins.iterate(X, y, sample_weight=counts, **given)
    assert_close(fi.iterate(*twice, **given).params, expected.params, 1e-7)


@both_fits
@every_scaling
def test_copies_add_their_weights(name, options):
    X, y, _ = noisy(20, 25)
    *twice, _ = entered_again(X, y, [2, 5, 9])
    w = weights(23) * (np.arange(23) != 22)
    summed = np.bincount([*range(20), 2, 5, 9], w)
    expected = fit(twins, name, X, y, sample_weight=summed, **options)
    assert_close(fit(fi, name, *twice, sample_weight=w, **options).params, expected.params, 1e-7)


@both_fits
def test_few_distinct_rows_are_found_among_many_copies(name):
    X, y, _ = noisy(12, 8)
    *many, counts = entered_again(X, y, np.arange(240) % 12)
    expected = fit(twins, name, X, y, sample_weight=counts)
    assert_close(fit(fi, name, *many).params, expected.params, 1e-7)


@both_fits
def test_copies_give_no_residual_degrees_of_freedom(name):
    X, y, _ = noisy(20, 25)
    found = fit(fi, name, *entered_again(X, y, [0, 1])[:2])
    assert np.isnan(found.sigma2)
    assert np.isnan(found.se).all()
    assert "x24" in str(found.summary())


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_give_no_intervals_and_no_rule_that_needs_a_variance(jitter):
    X, y, _ = noisy(20, 25)
    X, y, _ = entered_again(X, y, np.arange(20))
    X[20:] += jitter * noisy(20, 25, seed=1)[0]
    with pytest.raises(ValueError, match="degrees of freedom"):
        fi.iterate(X, y).conf_int()
    with pytest.raises(ValueError, match="degrees of freedom"):
        fi.iterate(X, y, n="cp")


@both_fits
def test_replicates_keep_their_pure_error(name):
    X, y, _ = noisy(20, 25)
    X, y, _ = entered_again(X, y, [0, 1])
    y[-1] += 2
    found = fit(fi, name, X, y)
    assert found.sigma2 == pytest.approx(1)  # an RSS of 2²/2, on two degrees of freedom
    assert_close(found.params, fit(twins, name, X, y).params, 1e-7)


@both_fits
def test_a_label_that_a_factor_determines_is_not_taken_for_copies(name):
    X = np.tile(np.eye(3)[:, 1:], (20, 1))
    assert_close(fit(fi, name, X, X @ [1, 2]).coef, [1, 2], 1e-6)


@both_fits
@pytest.mark.parametrize("jitter", [1e-7, 1e-2])
@pytest.mark.parametrize("shape", [(20, 50), (14, 8)], ids=["wide", "tall"])
def test_nearly_repeated_rows_with_the_same_y_are_copies(name, shape, jitter):
    X, y, _ = noisy(*shape)
    X, y, _ = entered_again(X, y, np.arange(shape[0]))
    exact = fit(fi, name, X, y)
    X[shape[0] :] += jitter * noisy(*shape, seed=1)[0]
    near = fit(fi, name, X, y)
    assert_close(near.params, fit(twins, name, X, y).params, 1e-6)
    assert near.edf == pytest.approx(exact.edf, rel=0.25)


@both_fits
def test_rows_that_only_share_a_rounded_y_are_not_copies(name):
    X, y, _ = noisy(40, 10)
    rounded = (3 * y).round()
    untied = rounded + 1e-10 * np.arange(40)
    assert_close(fit(fi, name, X, rounded).params, fit(fi, name, X, untied).params, 1e-7)


@both_fits
def test_a_few_precise_replicates_do_not_make_wide_data_interpolate(name):
    X, y, beta = noisy(30, 33, count=[100])
    again = y[:, :8] + 1e-3 * noisy(8, 1, seed=1, count=[100])[1]
    data = np.concatenate([X, X[:, :8]], axis=1), np.concatenate([y, again], axis=1)
    found = fit(fi, name, *data)
    assert np.median(errors(found, beta)) < 1.5 * np.median(errors(fit(fi, name, X, y), beta))
    assert_close(found.params, fit(twins, name, *data).params, 1e-6)


@both_fits
def test_each_problem_of_a_batch_has_its_own_copies(name):
    X, y, _ = noisy(20, 25, count=[3])
    X[1, 4], y[1, 4] = X[1, 0], y[1, 0]
    X[2, 10:], y[2, 10:] = X[2, :10], y[2, :10]
    expected = [fit(twins, name, *problem).params for problem in zip(X, y, strict=True)]
    assert_close(fit(fi, name, X, y).params, expected, 1e-7)


@both_fits
def test_rows_can_be_copies_in_one_response_and_replicates_in_another(name):
    X, y, _ = noisy(20, 25)
    X, y, _ = entered_again(X, y, [0, 1, 2])
    Y = np.c_[y, y + noisy(23, 1, seed=1)[1]]
    expected = [fit(twins, name, X, each).params for each in Y.T]
    found = fit(fi, name, X, Y)
    assert_close(found.params, expected, 1e-7)
    assert np.isnan(found.sigma2).tolist() == [True, False]


@pytest.mark.parametrize("solver", ["spectral", "krylov"])
def test_sparse_rows_can_be_copies(solver):
    X, y, _ = noisy(30, 40)
    X *= np.abs(X) > 0.8
    twice, response, counts = entered_again(X, y, np.arange(30))
    found = fi.iterate(scipy.sparse.csr_array(twice), response, n="cv", solver=solver)
    assert found.n == twins.iterate(X, y, n="cv", sample_weight=counts).n


def rare_columns():
    """Return columns with one large and one tiny entry, which a fold can see without the large."""
    X, y, _ = noisy(60, 3)
    rare = np.eye(60, 10) + 1e-4 * np.eye(60, 10, -30)
    return np.c_[X, rare], 2 * X.sum(axis=1) + y


@both_fits
def test_folds_use_the_scaling_of_all_rows(name):
    X, y = rare_columns()
    found = fit(fi, name, X, y, rule="cv")
    assert_close(found.params, fit(twins, name, X, y, rule="cv").params, 1e-7)
    assert found.coef[:3].min() > 2


def test_sparse_folds_use_the_scaling_of_all_rows():
    X, y = rare_columns()
    found = fi.iterate(scipy.sparse.csr_array(X), y, solver="krylov")
    assert found.n == twins.krylov(X, y).n
    assert found.coef[:3].min() > 2


def test_the_adapter_has_the_guard_and_finds_copies():
    X, y, _ = fooled("iterate")
    for data in (X[0], y[0]), entered_again(*noisy(20, 25)[:2], np.arange(20))[:2]:
        assert_close(IterationRegressor().fit(*data).coef_, twins.iterate(*data).coef, 1e-7)


@both_fits
def test_compare_tunes_as_the_defaults_do(name):
    X, y, _ = fooled(name)
    for A, b in (X[0], y[0]), entered_again(*noisy(14, 20)[:2], [0, 1, 2])[:2]:
        table, others = fi.compare(A, b, folds=len(b)), ~np.eye(len(b), dtype=bool)
        row = table["method"] == name
        predicted = [fit(twins, name, A[rest], b[rest]).predict(A[~rest])[0] for rest in others]
        assert_close(table["edf"][row], [fit(twins, name, A, b).edf], 1e-7)
        assert_close(table["cv_mse"][row], [np.mean((b - predicted) ** 2)], 1e-6)


@both_fits
@pytest.mark.parametrize("copies", [0, 3])
def test_studies_tune_as_the_defaults_do(name, copies):
    X, y, beta = noisy(12, 10, count=[60])
    rows = np.arange(12 + copies) % 12
    sample = fi.studies.Sample(X[:, rows], y[:, rows], np.r_[0, beta])
    study = fi.studies.risk(lambda rng, count: sample, ["iterate"], replications=60, rng=0)
    expected = errors(fit(twins, name, sample.X, sample.y), beta).mean()
    assert_close(study.where(method=name)["mse"], [expected], 1e-7)


def exact_ridge(X, y, w, penalty):
    """Return the coefficients without an intercept or scaling, in 120 digits."""
    with mpmath.workdps(120):
        A, W = mpmath.matrix(X.tolist()), mpmath.diag(w.tolist())
        gram = A.T * W * A + penalty * mpmath.eye(X.shape[1])
        return np.array(mpmath.lu_solve(gram, A.T * W * mpmath.matrix(y.tolist())), float).ravel()


def right_or_refused(attempt, expected, cause):
    try:
        found = attempt()
    except ValueError as error:
        assert cause in str(error)  # noqa: PT017
    else:
        assert_close(found, expected, 1e-3)


@pytest.mark.parametrize("span", [1e12, 1e20, 1e30, 1e60])
@pytest.mark.parametrize("heavy", [[0, 1], [17, 29]])
def test_weights_of_a_vast_span_are_right_or_refused(span, heavy):
    X, y, _ = noisy(30, 4)
    w = np.ones(30)
    w[heavy] = span
    given = {"sample_weight": w, "intercept": False}
    for attempt in (
        lambda: fi.ols(X, y, **given).coef,
        lambda: fi.ridge(X, y, penalty=0, **given).coef,
        lambda: fi.ols(fi.compress(X, y, **given)).coef,
    ):
        right_or_refused(attempt, exact_ridge(X, y, w, 0), "sample_weight")


@pytest.mark.parametrize("span", [1e6, 1e15, 1e20])
def test_unscaled_wide_columns_of_a_vast_span_are_right_or_refused(span):
    X, y, _ = noisy(8, 12)
    X[:, 5] *= span
    expected = X @ exact_ridge(X, y, np.ones(8), 1)
    right_or_refused(
        lambda: fi.ridge(X, y, penalty=1, intercept=False, scale=False).predict(X),
        expected,
        "scale",
    )
