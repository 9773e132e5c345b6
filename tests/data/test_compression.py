import pickle

import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastiter as fi
from tests.designs import assert_close, assert_same_fit, limits, regression, weights

NEED_NO_ROWS = ["gcv", "cp", "discrepancy", "trace", "mcdonald-galarneau", 25]


def in_chunks(X, y, chunks, sample_weight=None, **options):
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    return sum(
        fi.compress(X[rows], y[rows], sample_weight=w[rows], **options)
        for rows in np.array_split(np.arange(len(y)), chunks)
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("chunks", [1, 2, 9, 40], ids="{} chunks".format)
def test_merged_chunks_give_the_fits_of_all_the_rows(chunks, weighted, intercept):
    X, y = regression()
    options = {"intercept": intercept, "sample_weight": weights(40) if weighted else None}
    merged = pickle.loads(pickle.dumps(in_chunks(X, y, chunks, **options)))
    assert merged.nobs == 40
    assert_same_fit(fi.ols(merged), fi.ols(X, y, **options))
    assert_same_fit(fi.ridge(merged), fi.ridge(X, y, penalty="gcv", **options))
    for n in NEED_NO_ROWS:
        for scale in (True, False):
            fit = fi.iterate(merged, n=n, scale=scale)
            expected = fi.iterate(X, y, n=n, scale=scale, cov_type="classical", **options)
            assert_same_fit(fit, expected)
    assert_close(limits(fit.conf_int()), limits(expected.conf_int()), 1e-8)


@pytest.mark.parametrize("solver", ["spectral", "richardson", "doubling"])
@pytest.mark.parametrize("chunks", [2, 12])
@pytest.mark.parametrize("p", [11, 12, 30])
def test_wide_chunks_merge(p, chunks, solver):
    X, y = regression(12, p)
    merged = in_chunks(X, y, chunks)
    assert_same_fit(fi.iterate(merged, n=300, solver=solver), fi.iterate(X, y, n=300))
    assert_close(fi.iterate(merged).params, fi.iterate(X, y, n="gcv").params, 1e-8)


def test_centred_wide_chunks_without_an_intercept_merge():
    X, y = regression(10, 30)
    X, y = X - X.mean(axis=0), y - y.mean()
    fit = fi.iterate(in_chunks(X, y, 2, intercept=False))
    assert_close(fit.path().score, fi.iterate(X, y, n="gcv", intercept=False).path().score, 1e-8)


def test_many_responses_merge():
    X, y = regression()
    Y = np.c_[y, y**2, np.ones(40), X[:, 0]]
    assert_same_fit(fi.ols(in_chunks(X, Y, 7)), fi.ols(X, Y))


def test_separate_problems_merge():
    X, y = map(np.array, zip(*(regression(seed=seed) for seed in range(3)), strict=True))
    merged = fi.compress(X[:, :3], y[:, :3]) + fi.compress(X[:, 3:], y[:, 3:])
    assert_same_fit(fi.iterate(merged), fi.iterate(X, y, n="gcv"))


@pytest.mark.parametrize("chunks", [4, 40])
def test_merging_keeps_offsets_constants_and_columns_that_vary_only_between_chunks(chunks):
    X, y = regression(p=2)
    X = np.c_[X, 1e14 + 200 * np.arange(40) ** 2, np.full(40, 0.1), np.arange(40) >= 30]
    fit, expected = fi.ols(in_chunks(X, y, chunks)), fi.ols(X, y)
    np.testing.assert_allclose(fit.params, expected.params, 1e-9)
    np.testing.assert_allclose(fit.se, expected.se, 1e-9)


@pytest.mark.parametrize("chunks", [3, 300])
def test_merging_keeps_an_exact_fit_and_an_exact_dependence(chunks):
    X = regression(300, 3)[0] + 1000
    merged = in_chunks(np.c_[X, X[:, 0] - X[:, 1]], X.sum(axis=1), chunks)
    with pytest.warns(UserWarning, match="lacks full rank"):
        fit = fi.ols(merged)
    assert (fit.sigma2, fit.edf) == (0, pytest.approx(4))


def test_a_chunk_with_no_weight_has_no_rows_and_is_refused():
    (X, y), w = regression(), np.arange(40) >= 10
    assert_same_fit(fi.ols(in_chunks(X, y, 3, w)), fi.ols(X[10:], y[10:]))
    with pytest.raises(ValueError, match="sample_weight is zero in every row"):
        in_chunks(X, y, 4, w)


def test_merging_changes_neither_part():
    X, y = regression()
    a, b = fi.compress(X[:25], y[:25]), fi.compress(X[25:], y[25:])
    assert_same_fit(fi.ols(a + b), fi.ols(b + a))
    assert_same_fit(fi.ols(a), fi.ols(X[:25], y[:25]))
    assert_same_fit(fi.ols(b + b), fi.ols(np.tile(X[25:], (2, 1)), np.tile(y[25:], 2)))


def test_a_compression_does_not_grow_with_the_rows():
    small, large = (len(pickle.dumps(fi.compress(*regression(T)))) for T in (40, 4000))
    assert large == small


def test_unlike_compressions_refuse_to_merge():
    X, y = regression()
    for other, cause in [
        (fi.compress(X[:, :3], y), "columns"),
        (fi.compress(X, y, intercept=False), "intercept"),
        (fi.compress(X, np.c_[y, y]), "responses"),
    ]:
        with pytest.raises(ValueError, match=f"cannot merge.*{cause}"):
            fi.compress(X, y) + other


@pytest.mark.parametrize(
    "options", [{"n": "loo"}, {"n": "cv"}, {"cov_type": "hc3"}, {"solver": "krylov"}], ids=str
)
def test_what_needs_the_rows_says_so(options):
    with pytest.raises(ValueError, match="needs the rows"):
        fi.iterate(fi.compress(*regression()), **options)


def test_partitions_compress_and_merge_on_a_dask_cluster():
    X, y = regression(2000)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # not the fixed port 8787
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        parts = client.map(fi.compress, np.array_split(X, 6), np.array_split(y, 6))
        merged = client.submit(sum, parts).result(timeout=300)
    assert_same_fit(fi.iterate(merged), fi.iterate(X, y, n="gcv"))
