"""The robust covariances, against R, statsmodels and their definitions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import fastiter as fi
from fastiter.inference.covariances import clustered, serial
from tests import reference as twins

NAMES = "adaptive", "hc1", "hc2", "hc3", "cr1", "cr2", "hac", "newey-west"
R_NAMES = {"HC1": "hc1", "HC2": "hc2", "HC3": "hc3", "vcovCL_HC1": "cr1", "CR2": "cr2"}
CASES = "petersen", "chickweight", "orange_fe", "cars_weighted", "longley", "seatbelts"


def draw(rows=60, p=3, batch=(), seed=0):
    """Return skewed columns, a response whose variance follows the first, and uneven clusters."""
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, size=(*batch, rows, p))
    y = X @ np.arange(1.0, p + 1) ** -2 + X[..., 0] * rng.normal(size=(*batch, rows))
    return X, y, (12 * rng.random(rows) ** 2).astype(int)


def settings(name, cluster):
    return {"cov_type": name} | ({"cluster": cluster} if name.startswith("cr") else {})


def assert_same_covariance(found, expected):
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(found / scale, expected / scale, rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_ols_matches_r(reference, name):
    case = json.loads((reference / "covariance/reference.json").read_text())["cases"][name]
    frame = pd.read_csv(reference / "covariance" / case["csv"])
    arguments = {"X": case["formula"], "y": frame, "sample_weight": case.get("weights")}
    compared = np.isin(case["terms"], case.get("cluster_terms_to_compare", case["terms"]))
    for key, matrix in case["cov"].items():
        if key in R_NAMES:
            options = settings(R_NAMES[key], case.get("cluster"))
        elif key.startswith("NW") and key.endswith("adjust"):
            options = {"lags": int(key.split("_")[1].removeprefix("lag"))}
        else:
            continue
        fit, chosen = fi.ols(**arguments, **options), compared | ("cluster" not in options)
        block = np.ix_(chosen, chosen)
        assert_same_covariance(fit.cov[block], np.array(matrix)[block])
        assert np.isnan(fit.se[~chosen]).all()
    if "cluster" in case:
        fit = fi.ols(**arguments, cluster=case["cluster"])
        half = stats.t.ppf(0.975, case["df"]["CR2"]) * np.sqrt(np.diag(case["cov"]["CR2"]))
        assert_allclose((fit.conf_int().upper - fit.params)[compared], half[compared], 1e-8)
        assert_allclose(fit.pvalues[compared], np.array(case["pvalues"]["CR2"])[compared], 1e-8)
        if contrast := case.get("CR2_contrast"):
            limits = contrast["lower"], contrast["upper"]
            assert_allclose([*fit.interval(contrast["c"])], limits, 1e-8)
        each = fi.ols(**arguments, cluster=np.arange(len(frame)))
        half = stats.t.ppf(0.975, case["df"]["HC2_BM"]) * np.sqrt(np.diag(case["cov"]["HC2"]))
        assert_allclose(each.conf_int().upper - each.params, half, 1e-8)
    if "EWC_unadjusted" in case["cov"]:  # R's lacks the correction N, so it checks the twin's sums
        basis = twins.ols(frame[case["terms"][1:]], frame[case["formula"].split()[0]]).basis
        phi = twins.covariances.cosines(len(frame))
        sums = phi * basis.residuals @ basis.full_Q @ basis.full_to_params.T
        assert_same_covariance(sums.T @ sums, np.array(case["cov"]["EWC_unadjusted"]))
        fit = fi.ols(**arguments, cov_type="hac")
        assert_allclose(fit.pvalues, 2 * stats.t.sf(abs(fit.params / fit.se), case["df"]["EWC"]))


@pytest.mark.parametrize("name", ["hc1", "hc2", "cr1", "newey-west"])
def test_weighted_ols_matches_statsmodels(name):
    X, y, cluster = draw()
    weights = np.random.default_rng(1).uniform(0.2, 3, 60)
    kind, keywords = {
        "cr1": ("cluster", {"groups": cluster}),
        "newey-west": ("HAC", {"maxlags": 3, "use_correction": True}),
    }.get(name, (name.upper(), None))
    theirs = sm.WLS(y, sm.add_constant(X), weights).fit(
        cov_type=kind, cov_kwds=keywords, use_t=True
    )
    fit = fi.ols(X, y, sample_weight=weights, **settings(name, cluster))
    assert_same_covariance(fit.cov, theirs.cov_params())
    assert_allclose(fit.pvalues, theirs.pvalues, 1e-8)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("rows", "p", "intercept", "weighted"),
    [(25, 5, True, False), (300, 3, True, True), (700, 2, False, True)],
)
def test_every_fit_matches_its_twin(name, rows, p, intercept, weighted):
    X, y, cluster = draw(rows, p)
    weights = np.random.default_rng(2).choice([0, 0.5, 1, 3], rows) if weighted else None
    options = settings(name, cluster) | {"sample_weight": weights, "intercept": intercept}
    calls = {"ols": {}, "ridge": {"penalty": 3.0}, "iterate": {"n": 30}, "average": {}}
    for call, own in [*calls.items(), ("average", {"criterion": "hrcp"})]:
        fit, twin = (getattr(m, call)(X, y, **own, **options) for m in (fi, twins))
        assert_allclose(fit.params, twin.params, atol=1e-8)
        assert_allclose(fit.cov, twin.cov, atol=1e-9)
        if call != "ridge":
            assert_allclose(fit.pvalues, twin.pvalues, 1e-7)
            assert_allclose([*fit.conf_int()], twin.conf_int(), atol=1e-8)
            for method in "mean_interval", "prediction_interval":
                found, expected = (getattr(a, method)(X[:4]) for a in (fit, twin))
                assert_allclose([*found], expected, atol=1e-8)
    for method in "full", "mata", "wald":
        assert_allclose([*fit.conf_int(method=method)], twin.conf_int(method=method), atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shared", [True, False])
def test_a_batch_equals_its_single_fits(name, shared):
    X, y, cluster = draw(280, batch=(3,))
    weights = np.random.default_rng(3).choice([0, 1, 2], (3, 280))
    options = settings(name, cluster)
    data = (X[0], y.T, weights[0]) if shared else (X, y, weights)
    batch = fi.iterate(*data[:2], sample_weight=data[2], **options)
    for r in range(3):
        d = 0 if shared else r
        single = fi.iterate(X[d], y[r], sample_weight=weights[d], **options)
        assert_allclose(batch.se[r], single.se, 1e-9)
        assert_allclose(batch.conf_int().lower[r], single.conf_int().lower, 1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_chunks_sparse_rows_and_pickling_change_nothing(name, monkeypatch):
    X, y, cluster = draw(3000)
    options = settings(name, cluster)
    expected = [*fi.ols(X, y, **options).conf_int()]
    for limit in "_CHUNK_ENTRIES", "_SPARSE_CHUNK_ENTRIES":
        monkeypatch.setattr(f"fastiter.data.rows.{limit}", 600)
    for rows in X, scipy.sparse.csr_array(X):
        fit = pickle.loads(pickle.dumps(fi.ols(rows, y, **options)))
        assert_allclose([*fit.conf_int()], expected, 1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_does_not_grow_with_the_rows(name):
    sizes = []
    for rows in 2000, 20_000:
        X, y, _ = draw(rows)
        sizes.append(len(pickle.dumps(fi.average(X, y, **settings(name, np.arange(rows) % 9)))))
    assert sizes[1] < sizes[0] + 200


@pytest.mark.parametrize("name", NAMES)
def test_idle_columns_change_nothing(name):
    X, y, cluster = draw(30)
    options = settings(name, cluster)
    expected = np.array([*fi.ols(X, y, **options).conf_int()])
    found = np.array([*fi.ols(np.c_[X, np.ones((30, 40))], y, **options).conf_int()])
    assert_allclose(found[:, :4], expected, 1e-7)
    assert np.isnan(found[:, 4:]).all()


@pytest.mark.parametrize("name", NAMES)
def test_exact_and_saturated_fits(name):
    X, y, cluster = draw(20, 25)
    options = settings(name, cluster)
    assert "no residual degrees of freedom" in str(fi.iterate(X, y, **options).summary())
    assert np.isnan(fi.ridge(X, y, **options).se).all()
    assert_allclose(
        [*fi.average(X[:, :2], X[:, 0], **options).conf_int()], [[0, 1, 0]] * 2, atol=1e-9
    )


def test_the_defaults():
    X, y, cluster = draw()
    calls = fi.ols, fi.ridge, fi.iterate, fi.average
    assert [f(X, y).cov_type for f in calls] == ["classical"] * 2 + ["adaptive"] * 2
    for call in calls:
        assert "classical errors" in str(call(fi.compress(X, y)).summary())
        assert "cr2 errors in 12 clusters" in str(call(X, y, cluster=cluster).summary())
        assert "newey-west errors with 2 lags" in str(call(X, y, lags=2).summary())


def test_adaptive_is_mostly_classical_under_equal_variances_and_allows_leverage_1():
    rng = np.random.default_rng(4)
    X, Y = np.c_[rng.normal(size=(65, 3)), np.eye(65)[0]], rng.normal(size=(65, 400))
    adaptive, classical = (fi.average(X, Y, cov_type=name) for name in ("adaptive", "classical"))
    assert np.array_equal(adaptive.se, classical.se)
    assert np.isclose(adaptive.pvalues, classical.pvalues, 1e-10).mean() > 0.7
    assert_allclose(adaptive.pvalues, twins.average(X, Y).pvalues, 1e-7)


def test_cr2_is_close_when_it_keeps_only_the_leading_clusters(monkeypatch):
    rng = np.random.default_rng(5)
    cluster = rng.integers(3000, size=9000)
    X, y = np.c_[rng.lognormal(size=(9000, 2)), cluster < 4], rng.normal(size=9000)
    exact = fi.ols(X, y, cluster=cluster)
    monkeypatch.setattr(clustered, "_EXACT_ENTRIES", 0)
    close = fi.ols(X, y, cluster=cluster)
    assert len(pickle.dumps(close)) < len(pickle.dumps(exact)) / 1.5
    assert_allclose(*(fit.conf_int().upper - fit.params for fit in (close, exact)), 1e-3)


@pytest.mark.parametrize("name", ["cr1", "cr2"])
def test_what_rests_on_one_cluster_has_no_interval(name):
    rng = np.random.default_rng(6)
    cluster = np.arange(40) % 2
    X, Y = np.c_[cluster, rng.normal(size=40)], rng.normal(size=(40, 2000))
    for call in fi.ols, fi.iterate, fi.average:
        fit = call(X, Y, cluster=cluster, cov_type=name)
        assert np.isnan([fit.pvalues[:, 1], fit.se[:, 1], fit.conf_int().lower[:, 1]]).all()
        assert np.mean(fit.pvalues[:, 2] < 0.05) < 0.07
    assert np.isnan(fit.conf_int(method="mata").lower[:, 1]).all()
    assert "rests on one cluster" in str(fi.ols(X, Y[:, 0], cluster=cluster).summary())


def test_two_copies_of_one_cluster_give_no_pvalue():
    X, y, _ = draw(12)
    fit = fi.ols(np.r_[X, X], np.r_[y, y], cluster=np.arange(24) // 12)
    assert np.isnan([fit.se, fit.pvalues]).all()


@pytest.mark.parametrize("name", ["adaptive", "hc1", "hac"])
@pytest.mark.parametrize("p", [3, 47])
def test_every_solver_gives_the_same_intervals(name, p):
    X, y, _ = draw(600, p)
    expected = twins.iterate(X, y, n=50, cov_type=name).conf_int()
    for solver in "spectral", "richardson", "doubling":
        fit = pickle.loads(pickle.dumps(fi.iterate(X, y, n=50, solver=solver, cov_type=name)))
        assert fit.cov_type == name
        assert_allclose([*fit.conf_int()], expected, atol=1e-8)


def test_options_that_cannot_go_together():
    X, y, cluster = draw()
    for options, message in [
        ({"cov_type": "cr2"}, "needs cluster="),
        ({"cov_type": "hac", "cluster": cluster}, "leave out cluster="),
        ({"cov_type": "hc1", "lags": 2}, "lags goes with"),
        ({"lags": 60}, "less than the 60 rows"),
        ({"lags": -1}, "lags must be a whole number"),
        ({"cluster": np.zeros(60)}, "only one label"),
        ({"cluster": cluster, "sample_weight": cluster == 0}, "only one label"),
        ({"cluster": cluster[1:]}, "one label for each of 60 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            fi.iterate(X, y, **options)
    for options in {"cov_type": "adaptive"}, {"cluster": cluster}, {"absorb": cluster}:
        with pytest.raises(ValueError, match="needs the rows"):
            fi.iterate(fi.compress(X, y), **options)


@pytest.mark.parametrize("name", ["cr1", "cr2", "newey-west", "hac"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_dependent_errors_do_not_depend_on_how_the_rows_are_cut(monkeypatch, name, is_weighted):
    rng = np.random.default_rng(7)
    X, Y = np.c_[rng.normal(size=(700, 5)), np.eye(700)[350]], rng.normal(size=(700, 3))
    options = {
        "cluster": (60 * rng.random(700) ** 3).astype(int) if name.startswith("cr") else None,
        "sample_weight": np.arange(700) % 3 if is_weighted else None,
    }
    whole = fi.ols(X, Y, cov_type=name, **options).pvalues
    for module in clustered, serial:
        monkeypatch.setattr(module, "BATCH_ENTRIES", 200)
    assert np.isfinite(whole[:, :-1]).all()
    assert_allclose(fi.ols(X, Y, cov_type=name, **options).pvalues, whole, 1e-9)
