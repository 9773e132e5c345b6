"""Batches of averages equal single fits, whatever the number of threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi

CRITERIA = ["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"]
METHODS = ["guided", "full", "wald", "mata", "mata-z"]


def results(fit, rows, methods=METHODS):
    """Return everything a fit reports, with any replications on the first axis."""
    names = "params se cov weights importance pvalues rss edf sigma2 nobs"
    found = {name: getattr(fit, name) for name in names.split()}
    for name in "k", "rss", "loglik", "df_resid":
        found[f"candidates.{name}"] = getattr(fit.candidates, name)
    found["conditional"] = np.stack([fit.conditional.params, fit.conditional.se], -1)
    found["estimates"] = np.stack(fit.candidates.estimates({"x0": 1, "x1": 2}), -1)
    by_row = {"predict": [fit.predict(rows)], "prediction": fit.prediction_interval(rows)}
    for method in methods:
        found[method] = np.stack([*fit.conf_int(method=method, draws=50, rng=0)], -1)
        by_row[f"mean {method}"] = fit.mean_interval(rows, method=method, draws=50, rng=0)
    shared = fit.params.ndim == 2 and rows.ndim == 2
    for name, arrays in by_row.items():
        found[name] = np.stack([array.T if shared else array for array in arrays], -1)
    return found


def assert_replication(batch, r, single):
    for name, expected in single.items():
        assert_allclose(batch[name][r], expected, rtol=1e-10, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("models", [fi.subsets(), fi.nested(), [[0], [1, 3], [0, 1]]])
@pytest.mark.parametrize("layout", ["shared", "separate"])
@pytest.mark.parametrize("robust", [False, True])
def test_each_replication_equals_the_single_fit(layout, models, criterion, robust):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(4, 25, 4)), rng.normal(size=(4, 25))
    precision = rng.integers(0, 5, (4, 25)) if robust else np.ones((4, 25))
    if layout == "shared":
        X[:], precision[:] = X[0], precision[0]
    y = X @ [1, 0.4, 0.2, 0] + noise * [[1], [0.1], [3], [1]]
    options = {
        "models": models,
        "criterion": criterion,
        "cov_type": "hc3" if robust else "classical",
    }
    if layout == "shared":
        batch = results(fi.average(X[0], y.T, sample_weight=precision[0], **options), X[0, :3])
    else:
        batch = results(fi.average(X, y, sample_weight=precision, **options), X[:, :3])
    for r in range(4):
        single = fi.average(X[r], y[r], sample_weight=precision[r], **options)
        assert_replication(batch, r, results(single, X[r, :3]))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("models", [fi.subsets(), fi.nested()])
def test_untidy_replications_equal_their_single_fits(models, criterion):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(6, 20, 3)), rng.normal(size=(6, 20))
    X[0, :, 2], X[1, :, 1], y[2], y[3], y[4] = X[0, :, 0], 0.1, 2 * X[2, :, 0], 7, y[4] * 1e3
    batch = results(fi.average(X, y, models=models, criterion=criterion), X[:, :3])
    for r in range(6):
        single = fi.average(X[r], y[r], models=models, criterion=criterion)
        assert_replication(batch, r, results(single, X[r, :3]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"criterion": "jma"}, "leverage"),
        ({"criterion": "mmae"}, "rows"),
        ({"criterion": "hrcp"}, "rows"),
        ({"criterion": "aicc"}, "rows"),
    ],
)
def test_a_failed_replication_leaves_the_others_unharmed(options, cause):
    rng = np.random.default_rng(2)
    X, y, precision = rng.normal(size=(3, 20, 3)), rng.normal(size=(3, 20)), np.ones((3, 20))
    if cause == "leverage":
        X[1, :, 2] = np.arange(20) == 5
    else:
        precision[1, 3:] = 0
    with pytest.warns(UserWarning, match="1 of 3 replications") as caught:
        fit = fi.average(X, y, sample_weight=precision, **options)
    assert len(caught) == 1
    assert_array_equal(fit.ok, [True, False, True])
    batch = results(fit, X[:, :3], [*METHODS, "bootstrap"])
    for name in (
        "params",
        "weights",
        "se",
        "importance",
        "pvalues",
        "predict",
        "bootstrap",
        *METHODS,
    ):
        assert np.isnan(batch[name][1]).all(), name
    for r in 0, 2:
        assert_replication(batch, r, results(fi.average(X[r], y[r], **options), X[r, :3]))
    assert "failed: 1" in str(fit.summary())
    assert fit.top(8)["weight"].sum() == pytest.approx(1)


@pytest.mark.parametrize("criterion", ["mmae", "jma", "hrcp", "aicc"])
@pytest.mark.parametrize("layout", ["shared", "separate"])
def test_threads_never_change_a_batch(layout, criterion):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(1500, 30, 4)), rng.normal(size=(1500, 30))
    data, rows = ((X[0], y.T), X[0, :2]) if layout == "shared" else ((X, y), X[:, :2])
    methods = ["guided", "mata", "bootstrap-t"]
    one, three = (
        results(fi.average(*data, criterion=criterion, workers=n), rows, methods) for n in (1, 3)
    )
    for name in one:
        assert_array_equal(three[name], one[name], err_msg=name)
    last = fi.average(X[0 if layout == "shared" else -1], y[-1], criterion=criterion)
    assert_replication(
        three, -1, results(last, rows if layout == "shared" else rows[-1], methods[:2])
    )


@pytest.mark.parametrize(("rows", "p", "new"), [(100_000, 5, 3000), (50, 13, 10)])
def test_threads_never_change_a_large_single_fit(rows, p, new):
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=(rows, p)), rng.normal(size=rows)
    one, three = (
        results(fi.average(X, y, cov_type="hc3", workers=n), X[:new], [*METHODS, "bootstrap"])
        for n in (1, 3)
    )
    for name in one:
        assert_array_equal(three[name], one[name], err_msg=name)


def test_a_batch_takes_one_set_of_weights_or_a_row_each():
    rng = np.random.default_rng(5)
    X, Y = rng.normal(size=(20, 2)), rng.normal(size=(20, 3))
    c, weights = fi.candidates(X, Y), rng.dirichlet(np.ones(4), 3)
    expected = fi.candidates(X, Y[:, 2]).average(weights[2]).params
    assert_allclose(c.average(weights).params[2], expected)
    assert_allclose(c.average(weights[2]).params[2], expected)
