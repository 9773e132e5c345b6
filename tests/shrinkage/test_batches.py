import numpy as np
import pytest

import fastiter as fi
from tests.designs import (
    AS_PRINTED,
    MINIMISING,
    RULES,
    STATISTICS,
    assert_close,
    largest_eigenvalue,
    limits,
    regression,
    weights,
    working,
)

CALLS = [
    (fi.ols, {}),
    *((fi.ridge, {"penalty": penalty}) for penalty in [0, 2.5, *MINIMISING]),
    *((fi.iterate, {"n": n}) for n in [37, *RULES]),
    *((fi.iterate, {"solver": solver}) for solver in ["richardson", "doubling"]),
    (fi.iterate, {"alpha": 1e-5, "sigma2": 2, "scale": False, "n": "cp"}),
    (fi.iterate, {"alpha": 1e-5, "n": "average"}),
]
layouts = pytest.mark.parametrize("layout", ["shared", "separate"])


def label(value):
    return value.__name__ if callable(value) else ",".join(map(str, value.values()))


def batch(layout, count=4, T=30, p=4):
    """Return the batch's X and y, and each replication's own."""
    designs, responses = zip(*(regression(T, p, seed) for seed in range(count)), strict=True)
    if layout == "separate":
        return np.array(designs), np.array(responses), list(zip(designs, responses, strict=True))
    X = designs[0]
    responses = [y + r * responses[0] for r, y in enumerate(responses)]
    return X, np.transpose(responses), [(X, y) for y in responses]


def assert_batch_holds(fit, singles, names=STATISTICS):
    tuning = [name for name in ("n", "alpha", "penalty") if getattr(fit, name, None) is not None]
    for name in [*names, *tuning]:
        assert_close(getattr(fit, name), [getattr(one, name) for one in singles], label=name)


@layouts
@pytest.mark.parametrize(("method", "tuning"), CALLS, ids=label)
@pytest.mark.parametrize(
    "options",
    [{}, {"intercept": False, "cov_type": "hc3", "sample_weight": weights(30).round()}],
    ids=["defaults", "options"],
)
def test_a_batch_equals_its_single_fits(layout, method, tuning, options):
    X, y, problems = batch(layout)
    fit = method(X, y, **tuning, **options)
    singles = [method(*problem, **tuning, **options) for problem in problems]
    assert_batch_holds(fit, singles, [*STATISTICS, "coef", "intercept", "cov", "ok"])

    new, like_y = regression(3, 4, 9)[0], np.transpose if layout == "shared" else np.array
    assert_close(fit.predict(new), like_y([one.predict(new) for one in singles]))
    if method is not fi.ridge:
        assert_batch_holds(fit, singles, ["pvalues"])
        assert_close(fit.conf_int().lower, [one.conf_int().lower for one in singles])
        for name in ("mean_interval", "prediction_interval"):
            expected = [getattr(one, name)(new).upper for one in singles]
            assert_close(getattr(fit, name)(new).upper, like_y(expected), label=name)


@layouts
@pytest.mark.parametrize("n", [37, *RULES])
def test_a_wide_batch_equals_its_single_fits(layout, n):
    X, y, problems = batch(layout, T=12, p=30)
    singles = [fi.iterate(*problem, n=n, sigma2=1) for problem in problems]
    assert_batch_holds(fi.iterate(X, y, n=n, sigma2=1), singles)


@layouts
@pytest.mark.parametrize("n", [37, "cv"])
def test_a_krylov_batch_equals_its_single_fits(layout, n):
    X, y, problems = batch(layout)
    singles = [fi.iterate(*problem, n=n, solver="krylov") for problem in problems]
    assert_batch_holds(fi.iterate(X, y, n=n, solver="krylov"), singles, ["params", "rss"])


@pytest.mark.filterwarnings("ignore:X lacks full rank")
@pytest.mark.parametrize(("method", "tuning"), CALLS, ids=label)
def test_separate_problems_may_differ_in_weights_rank_and_exactness(method, tuning):
    X, y, _ = batch("separate", count=6)
    w = np.random.default_rng(0).integers(0, 4, y.shape)
    X[1, :, 0], X[2, :, 0], y[3], y[4] = X[1, :, 1], 0.1, X[3].sum(axis=1), 7
    singles = [method(X[r], y[r], sample_weight=w[r], **tuning) for r in range(6)]
    fit = method(X, y, sample_weight=w, **tuning)
    assert_batch_holds(fit, singles)
    if method is not fi.ridge:
        assert_close(fit.conf_int().upper, [one.conf_int().upper for one in singles])


def test_separate_problems_take_their_own_new_rows_and_contrasts():
    X, y, problems = batch("separate")
    fit, singles = fi.iterate(X, y), [fi.iterate(*problem) for problem in problems]
    expected = [one.mean_interval(rows[:2]).lower for one, rows in zip(singles, X, strict=True)]
    assert_close(fit.mean_interval(X[:, :2]).lower, expected)
    assert_close(fit.interval(np.insert(X[:, :2], 0, 1, axis=2)).lower, expected)


@layouts
def test_the_path_of_a_batch_gains_a_leading_axis(layout):
    X, y, problems = batch(layout)
    path = fi.iterate(X, y).path([0, 3, 50])
    singles = [fi.iterate(*problem).path([0, 3, 50]) for problem in problems]
    for name in ("coef", "length2", "rss", "edf", "score"):
        assert_close(getattr(path, name), [getattr(one, name) for one in singles], label=name)


def test_a_batch_of_one_keeps_its_axis():
    X, y = regression()
    assert_close(fi.iterate(X[None], y[None]).params, fi.iterate(X, y).params[None])


@pytest.mark.parametrize(
    "tuning",
    [{"n": n} for n in RULES]
    + [{"n": 9, "solver": solver} for solver in ["spectral", "richardson", "doubling", "krylov"]],
    ids=label,
)
def test_a_replication_whose_step_is_too_large_fails_alone(tuning):
    X, y, _ = batch("separate")
    options = tuning | AS_PRINTED | {"alpha": 0.5 / max(map(largest_eigenvalue, X))}
    X[[0, 2]] *= 100
    with pytest.warns(UserWarning, match="2 of 4 replications") as caught:
        fit = fi.iterate(X, y, **options)
    good = fi.iterate(X[1::2], y[1::2], **options)
    assert len(caught) == 1
    assert fit.ok.tolist() == [False, True, False, True]
    assert "failed: 2" in str(fit.summary())
    for name in ["params", "rss"] + ["se", "edf", "pvalues"] * (fit.solver != "krylov"):
        assert np.isnan(getattr(fit, name)[::2]).all(), name
        assert_close(getattr(fit, name)[1::2], getattr(good, name), label=name)


@pytest.mark.parametrize("n", [9, *RULES])
def test_a_batch_in_which_every_replication_fails_is_all_nan(n):
    X, y, _ = batch("shared")
    with pytest.warns(UserWarning, match="4 of 4 replications"):
        fit = fi.iterate(X, y, n=n, alpha=3 / largest_eigenvalue(working(X)[0]))
    for values in (fit.params, fit.se, fit.predict(X), fit.conf_int().lower, fit.path().coef):
        assert np.isnan(values).all()


def test_a_replication_with_a_row_of_leverage_one_warns_under_hc3():
    X, y, _ = batch("separate")
    X[1, :, 0] = np.arange(30) == 4
    with pytest.warns(UserWarning, match="leverage 1|1 of 4 replications"):
        fit = fi.ols(X, y, cov_type="hc3")
    assert np.isnan(fit.se).all(axis=1).tolist() == [False, True, False, False]


@layouts
@pytest.mark.parametrize(
    ("method", "tuning"),
    [
        (fi.ols, {"cov_type": "hc3"}),
        (fi.ridge, {"penalty": "cv"}),
        *((fi.iterate, {"n": n}) for n in ["loo", "trace", "average"]),
        *((fi.iterate, {"n": 900, "solver": solver}) for solver in ["richardson", "doubling"]),
    ],
    ids=label,
)
def test_workers_never_change_a_large_batch(layout, method, tuning):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((1500, 40, 8)), rng.standard_normal((1500, 40))
    X, y = (X[0], y.T) if layout == "shared" else (X, y)
    serial, threaded = (method(X, y, workers=workers, **tuning) for workers in (1, 3))
    for name in STATISTICS:
        np.testing.assert_array_equal(getattr(serial, name), getattr(threaded, name))
    last = method(*((X, y[:, -1]) if layout == "shared" else (X[-1], y[-1])), **tuning)
    assert_close(threaded.params[-1], last.params)
    assert_close(threaded.se[-1], last.se)
    if tuning == {"n": "loo"}:
        np.testing.assert_array_equal(*(limits(f.interval(np.ones(9))) for f in (serial, threaded)))
