"""Averaging on hard and untidy data."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastiter as fi

CRITERIA = ["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"]
METHODS = ["guided", "full", "wald", "mata", "mata-z", "bootstrap", "bootstrap-t"]
every_criterion = pytest.mark.parametrize("criterion", CRITERIA)
every_family = pytest.mark.parametrize("models", [fi.subsets(), fi.nested()], ids=["all", "nested"])

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 4)) + rng.normal(size=(30, 1))
y = 1 + X @ [0.8, 0.3, 0.15, 0] + rng.normal(size=30)


def mean_limits(fit, rows, methods=METHODS[:5]):
    return np.array([[*fit.mean_interval(rows, method=method, rng=0)] for method in methods])


@every_criterion
@pytest.mark.parametrize("x", [4155915305 + 200 * np.arange(20), 1e14 + 200 * np.arange(20)])
def test_timestamps_keep_their_slope_and_intercept(x, criterion):
    fit = fi.average(x, np.arange(20), criterion=criterion)
    assert_allclose(fit.params, [-x[0] / 200, 0.005], rtol=1e-12)
    assert_allclose(fit.predict(x), np.arange(20), atol=1e-9)


@every_criterion
@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize(
    ("column", "others", "response"),
    [(s, 1, 1) for s in (1e-12, 1e-8, 1e8, 1e12)]
    + [(1, 1, s) for s in (1e-12, 1e12)]
    + [(s, s, s) for s in (1e-150, 1e150)],
)
def test_units_rescale_the_fit(criterion, cov_type, column, others, response):
    scales, options = np.r_[others, column, others, others], {"criterion": criterion}
    fit = fi.average(X * scales, y * response, cov_type=cov_type, **options)
    expected, units = fi.average(X, y, cov_type=cov_type, **options), response / np.r_[1, scales]
    assert_allclose(fit.weights, expected.weights, atol=1e-10)
    assert_allclose(fit.pvalues, expected.pvalues, rtol=1e-8)
    assert_allclose(fit.se / units, expected.se, atol=1e-10)
    assert_allclose(fit.cov / units / units[:, None], expected.cov, atol=1e-10)
    assert_array_equal(fit.top(3)["terms"], expected.top(3)["terms"])
    for method in METHODS[:5]:
        limits = [*fit.conf_int(method=method)] / units
        assert_allclose(limits, [*expected.conf_int(method=method)], atol=1e-9)


@every_criterion
@pytest.mark.parametrize(("column", "response"), [(1e9, 0), (0, 1e9)])
def test_a_shift_costs_only_its_own_digits(criterion, column, response):
    shift = np.array([0, column, 0, 0])
    far, high = X + shift, y + response
    fit = fi.average(far, high, criterion=criterion)
    expected = fi.average(far - shift, high - response, criterion=criterion)
    assert_allclose(fit.weights, expected.weights, atol=1e-9)
    assert_allclose(mean_limits(fit, far) - response, mean_limits(expected, far - shift), atol=1e-6)


@every_criterion
@every_family
@pytest.mark.parametrize("value", [0, 0.1, 1])
def test_a_constant_column_changes_nothing_else(criterion, models, value):
    wider = np.insert(X, 1, value, axis=1)
    fit, expected = (fi.average(A, y, criterion=criterion, models=models) for A in (wider, X))
    assert_allclose(fit.predict(wider), expected.predict(X), atol=1e-10)
    assert_allclose(np.delete(fit.pvalues, 2), expected.pvalues, atol=1e-10)
    assert_allclose(mean_limits(fit, wider), mean_limits(expected, X), atol=1e-9)
    assert fit.coef[1] == 0
    assert np.isnan(
        [fit.se[2], fit.pvalues[2], *(fit.conf_int(method=m).lower[2] for m in METHODS)]
    ).all()


DEPENDENT = {
    "duplicate": X[:, [0, 0, 1]],
    "dummies": np.eye(3)[np.arange(30) % 3],
    "shares": 100 * rng.dirichlet(np.ones(3), 30),
}


@every_criterion
@pytest.mark.parametrize("kind", DEPENDENT)
def test_dependent_columns_in_any_order(kind, criterion):
    A = np.c_[DEPENDENT[kind], X[:, 2]]
    response = y + A[:, 0] / A[:, 0].std()
    expected = fi.average(A, response, criterion=criterion)
    # Without a quadratic penalty, equal candidates can share their weight in any way.
    methods = METHODS[:2] if criterion in ("mma", "jma", "hrcp") else METHODS[:5]
    limits = mean_limits(expected, A[:4], methods)
    assert np.isfinite(mean_limits(expected, A[:4], METHODS)).all()
    for order in list(permutations(range(4)))[::5]:
        fit = fi.average(A[:, order], response, criterion=criterion)
        assert_allclose(fit.predict(A[:, order]), expected.predict(A), atol=1e-8)
        assert_allclose(mean_limits(fit, A[:4, order], methods), limits, atol=1e-8)
    assert not expected.weights[expected.models[:, :3].all(axis=1)].any()


@pytest.mark.parametrize("kind", ["dummies", "shares"])
@pytest.mark.parametrize("j", range(3))
def test_each_dependent_column_can_win_alone(kind, j):
    A = DEPENDENT[kind]
    noise = fi.ols(A[:, :2], y).predict(A[:, :2]) - y
    fit = fi.average(A, 5 * A[:, j] / A[:, j].std() + noise, criterion="bic")
    assert fit.top(1)["terms"][0] == f"x{j}"


@pytest.mark.parametrize("kind", DEPENDENT)
def test_a_listed_candidate_drops_only_its_own_dependent_column(kind):
    A = DEPENDENT[kind]
    c = fi.candidates(A, y, models=[[0, 1, 2], [2], [1, 2]])
    designs = [np.c_[np.ones(30), A[:, model]] for model in c.models]
    assert_array_equal(c.k, [3, 2, 3])
    assert_allclose(c.rss, [np.sum((y - D @ np.linalg.lstsq(D, y)[0]) ** 2) for D in designs])


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_nearly_collinear_candidates_keep_their_digits(gap):
    A = X[:, :1] + gap * X
    c = fi.candidates(A, y)
    for model, rss in zip(c.models, c.rss, strict=True):
        Q = np.linalg.qr(np.c_[np.ones(30), A[:, model]]).Q
        assert_allclose(rss, np.sum((y - Q @ (y @ Q)) ** 2), rtol=1e-10 + 1e-14 / gap)


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize("criterion", ["mmae", "jma", "hrcp"])
@pytest.mark.parametrize(
    "convert",
    [
        np.int8,
        np.uint64,
        np.bool_,
        np.float16,
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        lambda a: a.repeat(2, axis=0)[::2],
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
    ],
)
def test_any_real_array_gives_the_float64_answer(convert, criterion):
    A, b = (X > 0) * 1.0, (y > 1) * 1.0
    got = fi.average(convert(A), convert(b), criterion=criterion)
    assert_allclose(got.predict(convert(A)), fi.average(A, b, criterion=criterion).predict(A))


def test_half_a_million_memory_mapped_float32_rows(tmp_path):
    rng = np.random.default_rng(1)
    A = np.memmap(tmp_path / "X", np.float32, "w+", shape=(500_000, 3))
    A[:] = 100 + rng.normal(size=A.shape)
    b = (A @ [1, 0.003, 0] + rng.normal(size=len(A))).astype(np.float32)
    expected = fi.average(np.array(A, float), b.astype(float))
    assert_allclose(fi.average(A, b).params, expected.params, rtol=1e-9)


@every_criterion
def test_sparse_equals_dense(criterion):
    A = X * (abs(X) > 1)
    fit, expected = (fi.average(B, y, criterion=criterion) for B in (sparse.coo_array(A), A))
    assert_allclose(mean_limits(fit, sparse.csr_array(A)), mean_limits(expected, A), atol=1e-9)


def test_a_column_y_and_a_vector_x():
    assert_array_equal(fi.average(X[:, 0], y[:, None]).params, fi.average(X[:, :1], y).params)


@every_criterion
def test_zero_weights_leave_rows_out(criterion):
    precision = np.arange(30) % 3
    kept, options = precision > 0, {"criterion": criterion, "cov_type": "hc3"}
    wild = np.where(kept[:, None], X, 1e30)
    fit = fi.average(wild, np.where(kept, y, -1e30), sample_weight=precision, **options)
    expected = fi.average(X[kept], y[kept], sample_weight=precision[kept], **options)
    assert str(fit.summary()) == str(expected.summary())
    assert_allclose(fit.weights, expected.weights, atol=1e-10)


@every_criterion
@every_family
@pytest.mark.parametrize("params", [[2, 3, -1, 0, 0], [0.1, 0, 0, 0, 0], [0, 0, 0, 0, 0]])
@pytest.mark.parametrize("options", [{}, {"cov_type": "hc3"}])
def test_an_exact_fit_gives_the_smallest_exact_candidate(criterion, models, params, options):
    fit = fi.average(X, params[0] + X @ params[1:], criterion=criterion, models=models, **options)
    assert_array_equal(fit.importance, np.not_equal(params[1:], 0))
    assert_allclose(fit.params, params, atol=1e-13)
    assert_allclose(fit.se, 0, atol=1e-13)
    assert fit.rss == 0
    for method in METHODS:
        assert_allclose([*fit.conf_int(method=method)], [params, params], atol=1e-13)
    assert (fit.pvalues[np.equal(params, 0)] > 0.05).all()
    assert (fit.pvalues[np.not_equal(params, 0)] == 0).all()


@pytest.mark.parametrize("options", [{"criterion": "jma"}, {"cov_type": "hc3"}])
def test_a_row_of_leverage_one_is_named(options):
    with pytest.raises(ValueError, match=r"row 17\b"):
        fi.average(np.c_[X, np.arange(30) == 17], y, sample_weight=np.arange(30) > 2, **options)


def test_no_weight_where_aicc_is_undefined():
    fit = fi.average(X[:6], y[:6], criterion="aicc")
    assert_array_equal(fit.weights > 0, fit.candidates.k < 4)
    assert "aicc" in str(fit.summary())


def test_too_few_rows_for_the_full_model():
    rng = np.random.default_rng(2)
    A = rng.normal(size=(25, 30))
    b = 3 * A[:, 28] - 2 * A[:, 4] + rng.normal(size=25)
    fit = fi.average(A, b, models=fi.subsets(max_terms=3), criterion="aicc")
    assert fit.importance[[4, 28]].min() > 0.99
    assert np.isfinite([*fit.conf_int(method="mata"), fit.se]).all()
    assert np.isnan(fit.pvalues).all()
    assert "x28" in str(fit.summary())
    for method in "guided", "full":
        with pytest.raises(ValueError, match="degrees of freedom"):
            fit.conf_int(method=method)
    given = fi.average(A, b, models=fi.subsets(max_terms=3), sigma2=1.0)
    assert given.importance[[4, 28]].min() > 0.9


@pytest.mark.parametrize(("rows", "p"), [(25, 30), (8, 12), (11, 10)])
def test_the_default_on_too_few_rows_gives_both_counts_and_the_ways_out(rows, p):
    rng = np.random.default_rng(3)
    with pytest.raises(ValueError, match=r"aicc.*max_terms.*iterate") as caught:
        fi.average(rng.normal(size=(rows, p)), rng.normal(size=rows))
    assert f"{rows} rows" in str(caught.value)
    assert str(p) in str(caught.value) or str(p + 1) in str(caught.value)


@pytest.mark.parametrize("criterion", ["aic", "bic", "jma"])
@every_family
def test_candidates_that_interpolate_get_no_weight(criterion, models):
    fit = fi.average(X[:4], y[:4], criterion=criterion, models=models)
    assert not fit.weights[fit.candidates.df_resid < 1].any()
    assert np.isfinite([*fit.conf_int(method="wald")]).all()


@pytest.mark.parametrize("family", ["subsets", "nested", "listed"])
@pytest.mark.parametrize("intercept", [True, False])
def test_designs_of_any_rank_match_pseudoinverses(family, intercept):
    rng = np.random.default_rng(4)
    for _ in range(60):
        rank, b = rng.integers(1, 6), rng.normal(size=12)
        A = rng.normal(size=(12, rank)) @ rng.integers(-1, 2, (rank, 5)) + rng.integers(0, 2, 5)
        models = rng.random((6, 5)) < 0.5 if family == "listed" else getattr(fi, family)()
        fit = fi.average(A, b, models=models, intercept=intercept)
        design, c = np.c_[np.ones((12, int(intercept))), A], fit.candidates
        own = [design * np.r_[[True] * intercept, model] for model in fit.models]
        hats = np.array([D @ np.linalg.pinv(D, rtol=1e-10) for D in own])
        assert_allclose(c.k, np.linalg.trace(hats), atol=1e-9)
        assert_allclose(c.rss, np.sum((b - hats @ b) ** 2, axis=1))
        assert_allclose(fit.predict(A), fit.weights @ (hats @ b), atol=1e-9)
        variances = c.estimates(design[0])[1] ** 2
        expected = hats[:, 0, 0] * c.rss / c.df_resid
        assert_allclose(variances[c.usable], expected[c.usable], atol=1e-9)
