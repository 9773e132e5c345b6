import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import fastiter as fi
from tests import reference as twins
from tests.designs import assert_close, assert_same_fit, every_scaling, limits, weights


def sparse_regression(T=120, p=15, per_row=3, seed=0):
    rng = np.random.default_rng(seed)
    positions = np.arange(T).repeat(per_row), rng.integers(p, size=T * per_row)
    X = sparse.csr_array((rng.normal(1, 1, T * per_row), positions), shape=(T, p))
    return X, 2 + X @ rng.standard_normal(p) + rng.standard_normal(T)


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_small_sparse_data_get_the_whole_dense_fit(layout, kind):
    X, y = sparse_regression()
    given = getattr(sparse, f"{layout}_{kind}")(X)
    fit, dense = fi.iterate(given, y), fi.iterate(X.toarray(), y)
    assert_same_fit(fit, dense)
    assert_close(fit.predict(given), dense.predict(X.toarray()))
    assert_close(limits(fit.mean_interval(X[:2])), limits(dense.mean_interval(X[:2].toarray())))


@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate])
def test_tall_sparse_data_are_compressed_chunk_by_chunk(method):
    X, y = sparse_regression(20_000, 40)
    options = {"sample_weight": weights(20_000).round(), "cov_type": "hc3"}
    assert_same_fit(method(X, y, **options), method(X.toarray(), y, **options))


@every_scaling
@pytest.mark.parametrize("shape", [(120, 15), (40, 150)], ids=["tall", "wide"])
@pytest.mark.parametrize("n", [0, 50, 20_000])
def test_krylov_gives_the_dense_answer(shape, n, options):
    X, y = sparse_regression(*shape)
    options = options | {"n": n, "sample_weight": weights(len(y)).round()}
    fit, dense = fi.iterate(X, y, solver="krylov", **options), fi.iterate(X.toarray(), y, **options)
    assert_same_fit(fit, dense, 1e-9, ["params", "nobs", "alpha"])
    assert fit.rss == pytest.approx(dense.rss, abs=1e-10 * y @ y)


def test_krylov_finds_the_largest_of_clustered_eigenvalues():
    for seed in range(30):
        X, y = sparse_regression(30, 150, 1 + seed % 4, seed)
        fit, dense = fi.iterate(X, y, n=0, solver="krylov"), fi.iterate(X.toarray(), y, n=0)
        assert_close(fit.alpha, dense.alpha, label=f"seed {seed}")


@pytest.mark.parametrize(("solver", "used"), [("auto", "krylov"), ("richardson", "richardson")])
def test_large_sparse_data_are_fitted_on_their_rows(solver, used):
    X, y = sparse_regression(300, 1200, 10)
    fit = fi.iterate(X, y, n=200, solver=solver)
    assert fit.solver == used
    assert_same_fit(fit, fi.iterate(X.toarray(), y, n=200), 1e-9, ["params", "rss", "alpha"])


def test_large_sparse_data_are_never_densified():
    fi.iterate(*sparse_regression(), n=30, solver="krylov")  # compiling allocates too
    X, y = sparse_regression(20_000, 10_000, 5)
    tracemalloc.start()
    fit = fi.iterate(X, y, n=30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 10_000 / 50
    assert_close(fit.params, twins.krylov(X, y, n=30).params, 1e-8)


@every_scaling
@pytest.mark.parametrize("tuning", [{"n": "cv"}, {"n": "discrepancy", "sigma2": 5}], ids=str)
def test_krylov_chooses_the_same_n_as_the_spectrum(tuning, options):
    X, y = sparse_regression(200, 60)
    options = options | tuning | {"sample_weight": weights(200).round()}
    fit, dense = fi.iterate(X, y, solver="krylov", **options), fi.iterate(X.toarray(), y, **options)
    assert fit.n == dense.n
    path = fit.path()
    assert_same_fit(path, dense.path(path.n), 1e-8, ["coef", "length2", "rss"])


def test_krylov_searches_past_a_plateau_of_the_score():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 1)) + 0.01 * rng.standard_normal((200, 3))
    y = X[:, 0] + 200 * (X[:, 1] - X[:, 2]) + 0.3 * rng.standard_normal(200)
    assert fi.iterate(X, y, solver="krylov").rss < 1.1 * fi.iterate(X, y, n="cv").rss


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(
    "column",
    [np.zeros(120), np.full(120, 0.1), 1e9 + np.arange(120.0), 1e-8 * np.arange(120.0)],
    ids=["empty", "constant", "offset", "tiny"],
)
def test_krylov_handles_awkward_columns_as_the_dense_fit_does(column, scale):
    X, y = sparse_regression()
    X = np.c_[X.toarray(), column]
    fit = fi.iterate(sparse.csr_array(X), y, n=100, solver="krylov", scale=scale)
    assert_same_fit(fit, fi.iterate(X, y, n=100, scale=scale), 1e-7, ["coef", "rss"])


@pytest.mark.parametrize("solver", ["spectral", "krylov"])
def test_repeated_and_unsorted_entries_are_summed_without_changing_the_input(solver):
    indices, y = np.array([1, 0, 1, 0, 0, 1, 1, 0]), np.arange(4.0)
    X = sparse.csr_array((np.arange(1.0, 9), indices.copy(), [0, 3, 5, 6, 8]), shape=(4, 2))
    assert_close(
        fi.iterate(X, y, n=9, solver=solver).params, fi.iterate(X.toarray(), y, n=9).params
    )
    assert X.indices.tolist() == indices.tolist()
    assert X.data.tolist() == list(range(1, 9))


@pytest.mark.parametrize("solver", ["spectral", "krylov"])
def test_a_missing_sparse_entry_is_named_or_dropped(solver):
    X, y = sparse_regression()
    X = X.toarray()
    X[17, 4] = np.nan
    with pytest.raises(ValueError, match="row 17, column 4"):
        fi.iterate(sparse.csr_array(X), y, solver=solver)
    fit = fi.iterate(sparse.csr_array(X), y, n=40, solver=solver, missing="drop")
    assert_close(fit.params, fi.iterate(np.delete(X, 17, 0), np.delete(y, 17), n=40).params)


def test_what_krylov_cannot_give_is_an_error_that_says_so():
    X, y = sparse_regression()
    fit = fi.iterate(X, y, solver="krylov")
    for ask in [
        lambda: fit.se,
        lambda: fit.cov,
        lambda: fit.pvalues,
        fit.conf_int,
        lambda: fit.mean_interval(X),
        lambda: fi.iterate(X, y, solver="krylov", n="loo"),
        lambda: fi.iterate(X, y, solver="krylov", cov_type="hc3"),
    ]:
        with pytest.raises(ValueError, match=r'krylov.*use solver="spectral"'):
            ask()
    assert "no standard errors" in str(fit.summary())
