"""Absorbed factors, against the fits with their dummies."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import fastiter as fi

ROWS, P = 120, 3
RNG = np.random.default_rng(0)
FIRM, YEAR, SHIFT = RNG.integers(14, size=ROWS), RNG.integers(4, size=ROWS), np.arange(ROWS) % 3
X = RNG.gamma(2, size=(ROWS, P)) + RNG.normal(size=(14, P))[FIRM] + YEAR[:, None]
Y = X @ [1, 0.2, 0] + FIRM + YEAR**2 + X[:, 0] * RNG.normal(size=ROWS)
WEIGHTS = RNG.choice([0, 0.5, 1, 1, 2, 4], ROWS)
FACTORS = {"one": [FIRM], "three": [YEAR, FIRM, SHIFT]}
COVARIANCES = {
    **{name: {"cov_type": name} for name in ("classical", "adaptive", "hc1", "hc3", "hac")},
    "lags": {"lags": 2},
    "nested cr1": {"cluster": FIRM // 2, "cov_type": "cr1"},
    "nested cr2": {"cluster": FIRM},
    "crossed cr2": {"cluster": np.arange(ROWS) // 10},
    "partly nested cr2": {"cluster": np.where(FIRM < 5, FIRM, 5 + np.arange(ROWS) % 6)},
}


def with_dummies(columns, factors):
    return np.column_stack([columns, *(np.eye(f.max() + 1)[f][:, 1:] for f in factors)])


def both(call, factors, columns=X, y=Y, **options):
    """Return the fit that absorbs the factors, the one with their dummies, and its design."""
    design = with_dummies(columns, factors)
    always = range(columns.shape[1], design.shape[1])
    own = {fi.ols: {}, fi.average: {"models": fi.subsets(always=always)}}
    written = call(design, y, **own.get(call, {"always": always}), **options)
    return call(columns, y, absorb=factors, **options), written, design


def assert_same_slopes(fit, written, *names):
    for name in "edf", "rss", "sigma2", "nobs":
        assert_allclose(getattr(fit, name), getattr(written, name), 1e-8, err_msg=name)
    for name in "params", "se", *names:
        found, expected = getattr(fit, name)[1:], getattr(written, name)
        assert_allclose(found, expected[1 : 1 + found.size], 1e-7, 1e-10, err_msg=name)


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize(("factors", "weights"), [("one", None), ("three", WEIGHTS)])
def test_every_fit_equals_the_one_with_dummies(covariance, factors, weights):
    factors, options = FACTORS[factors], COVARIANCES[covariance] | {"sample_weight": weights}
    labels = [f[:9] for f in factors]
    for call, own in (fi.ols, {}), (fi.iterate, {"n": 20}), (fi.average, {}):
        fit, written, design = both(call, factors, **own, **options)
        assert_same_slopes(fit, written, "pvalues")
        assert_allclose(
            fit.predict(X[:9] + 1, absorb=labels), written.predict(design[:9]) + fit.coef.sum()
        )
        for method in "mean_interval", "prediction_interval":
            found = getattr(fit, method)(X[:9], absorb=labels)
            assert_allclose([*found], [*getattr(written, method)(design[:9])], 1e-7)
        mean = np.r_[1, np.zeros(P), np.average(design[:, P:], 0, weights)]
        assert_allclose([*fit.interval({"Intercept": 1})], [*written.interval(mean)], 1e-7)
    assert_allclose(fit.weights, written.weights, atol=1e-8)


@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize("rule", ["auto", "loo", "gcv", "cp", "cv", "discrepancy", "average"])
def test_tuning_equals_that_with_dummies(rule, factors):
    fit, written, _ = both(fi.iterate, FACTORS[factors], n=rule, sample_weight=WEIGHTS + 0.1)
    assert fit.n == written.n
    assert_same_slopes(fit, written)
    assert_allclose(fit.path().score, written.path().score, 1e-7)
    if rule not in ("discrepancy", "average"):
        assert_same_slopes(*both(fi.ridge, FACTORS[factors], penalty=rule)[:2])


@pytest.mark.parametrize("criterion", ["mma", "jma", "hrcp", "aicc", "bic"])
def test_weights_equal_those_with_dummies(criterion):
    fit, written, design = both(fi.average, [FIRM, YEAR], criterion=criterion)
    assert_allclose(fit.weights, written.weights, atol=1e-8)
    assert_allclose(fit.candidates.k, written.candidates.k)
    again = fit.candidates.weights(criterion, X=X, y=Y, absorb=[FIRM, YEAR])
    assert_allclose(again, fit.weights, atol=1e-10)
    found = fit.mean_interval(X, absorb=[FIRM, YEAR], method="mata")
    assert_allclose([*found], [*written.mean_interval(design, method="mata")], 1e-7)


def test_nested_and_listed_candidates():
    design = with_dummies(X, [FIRM])
    dummies = list(range(P, design.shape[1]))
    for models, lists in (fi.nested(1), [[0], [0, 1], [0, 1, 2]]), ([[0], [0, 2]], [[0], [0, 2]]):
        fit = fi.average(X, Y, absorb=FIRM, models=models)
        written = fi.average(design, Y, models=[own + dummies for own in lists])
        assert_same_slopes(fit, written, "pvalues")
        found = fit.mean_interval(X, absorb=FIRM, method="wald")
        assert_allclose([*found], [*written.mean_interval(design, method="wald")], 1e-7)


def test_many_rows_in_chunks(monkeypatch):
    rng = np.random.default_rng(1)
    factors, columns = [rng.integers(n, size=1500) for n in (20, 5)], rng.gamma(2, size=(1500, 2))
    y = columns[:, 0] * rng.normal(size=1500)
    for limit in "rows._CHUNK_ENTRIES", "rows._SPARSE_CHUNK_ENTRIES", "effects._CHUNK_ENTRIES":
        monkeypatch.setattr(f"fastiter.data.{limit}", 600)
    fit, written, design = both(fi.iterate, factors, columns, y)
    assert_same_slopes(fit, written, "pvalues")
    found = pickle.loads(pickle.dumps(fit)).mean_interval(columns, absorb=factors)
    assert_allclose([*found], [*written.mean_interval(design)], atol=1e-8)


def test_wide_data():
    columns = np.random.default_rng(2).normal(size=(ROWS, 150))
    fit, written, _ = both(fi.iterate, [FIRM], columns)
    assert fit.n == written.n
    assert_same_slopes(fit, written)


@pytest.mark.parametrize("shared", [True, False])
def test_a_batch_equals_its_single_fits(shared):
    designs, ys = np.stack([X, X if shared else X**2]), np.stack([Y, Y[::-1]])
    data, factors = (X, ys.T) if shared else (designs, ys), [FIRM, YEAR]
    lower = fi.iterate(*data, absorb=factors).mean_interval(X, absorb=factors).lower
    for found, own, y in zip(lower.T if shared else lower, designs, ys, strict=True):
        assert_allclose(
            found, fi.iterate(own, y, absorb=factors).mean_interval(X, absorb=factors).lower
        )


@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "hc2"}, {"cov_type": "hc3", "criterion": "jma"}]
)
def test_groups_of_one_row_change_no_slope(options):
    groups, kept = np.where(np.arange(ROWS) < 50, 100 + np.arange(ROWS), FIRM), slice(50, None)
    fit = fi.average(X, Y, absorb=groups, **options)
    without = fi.average(X[kept], Y[kept], absorb=FIRM[kept], **options)
    assert_allclose([fit.coef, fit.se[1:]], [without.coef, without.se[1:]], 1e-7, 1e-12)
    assert_allclose(fit.predict(X[:50], absorb=groups[:50]), Y[:50])
    loo = [fi.iterate(X[own], Y[own], absorb=groups[own], n="loo").n for own in (slice(None), kept)]
    assert loo[0] == loo[1]
    assert_same_slopes(*both(fi.iterate, [np.unique_inverse(groups)[1]])[:2])


@pytest.mark.parametrize("size", [1e-150, 1, 1e150])
def test_what_the_effects_explain_is_set_aside(size):
    explained = np.c_[np.sin(FIRM) + 1e6, np.sqrt(YEAR) - 0.1 * FIRM]
    columns, factors = size * np.c_[X, explained], [FIRM, YEAR, FIRM % 2]
    fit, expected = fi.ols(columns, Y, absorb=factors), fi.ols(X, Y, absorb=[FIRM, YEAR])
    assert_allclose(size * fit.coef, [*expected.coef, 0, 0])
    assert_allclose(size * fit.se[1:], [*expected.se[1:], np.nan, np.nan])
    assert_allclose(fit.predict(columns, absorb=factors), expected.predict(X, absorb=[FIRM, YEAR]))
    with pytest.warns(UserWarning, match="lacks full rank"):
        fi.ols(np.c_[X, X[:, 0] + 1e6 * (FIRM - FIRM.mean())], Y, absorb=FIRM)


def test_a_frame_names_its_factors():
    frame = pd.DataFrame({"x": X[:, 0], "firm": [f"f{g}" for g in FIRM], "year": YEAR, "y": Y})
    fit = fi.ols("y ~ .", frame, absorb=["firm", "year"])
    written, new = fi.ols("y ~ x + firm + C(year)", frame), {"x": 1.0, "firm": "f3", "year": 2}
    assert_allclose(fit.predict(frame), written.predict(frame))
    assert_allclose(fit.predict(new), written.predict(new))
    assert "Absorbed: firm (14 levels), year (4 levels)" in str(fit.summary())
    with pytest.raises(ValueError, match="'firm' has the label 'other' in row 0"):
        fit.predict(new | {"firm": "other"})


def test_compare_fits_the_effects_inside_its_folds():
    absorbed = fi.compare(X, Y, absorb=[FIRM, YEAR])
    assert_allclose(
        absorbed["cv_mse"][0], fi.compare(with_dummies(X, [FIRM, YEAR]), Y)["cv_mse"][0]
    )


def test_a_group_held_out_whole_is_scored_within_itself():
    def centred(values):
        return values - pd.DataFrame(values).groupby(FIRM).transform("mean").to_numpy().squeeze()

    fit, plain = (
        fi.iterate(X, Y, absorb=FIRM, cluster=FIRM),
        fi.iterate(centred(X), centred(Y), cluster=FIRM),
    )
    assert_allclose(fit.path().score, plain.path().score)


def test_no_dummies_are_formed():
    rng = np.random.default_rng(3)
    columns, groups = rng.normal(size=(100_000, 10)), rng.integers(2000, size=100_000)
    fi.iterate(X, Y, absorb=FIRM)
    tracemalloc.start()
    fi.iterate(columns, columns[::-1, 0], absorb=groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * columns.nbytes


def test_errors_name_their_cause():
    fit, apart = fi.ols(X, Y, absorb=FIRM, sample_weight=FIRM > 0), [FIRM, FIRM // 7]
    many = np.arange(2400) % 600
    tall = np.random.default_rng(4).normal(size=(2, 2400))
    robust = fi.average(X, Y, absorb=FIRM, cov_type="hc1")
    for call, message in [
        (lambda: fit.predict(X), "pass them as absorb="),
        (lambda: fit.predict(X[:1], absorb=[0]), "never saw"),
        (lambda: fi.ols(X, Y).predict(X, absorb=FIRM), "this fit has none"),
        (lambda: fi.ols(X, Y, absorb=apart).predict(X[:1], absorb=[[0], [1]]), "nothing .* links"),
        (lambda: fi.ols(X, Y, absorb=FIRM, intercept=False), "include the intercept"),
        (lambda: fi.ols(scipy.sparse.csr_array(X), Y, absorb=FIRM), "sparse X dense"),
        (lambda: fi.ols(X, np.r_[Y[1:], np.nan], absorb=FIRM), "missing value .* row 119"),
        (lambda: fi.iterate(X, Y, absorb=FIRM, solver="krylov"), "absorb needs"),
        (lambda: fi.ols(*tall, absorb=many, cluster=np.arange(2400) // 100), 'use cov_type="cr1"'),
        (lambda: fi.ols(*tall, absorb=many, cov_type="hac"), "for a panel use cluster="),
        (lambda: robust.mean_interval(X, absorb=FIRM, method="mata"), 'use method="guided"'),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_cr1_allows_many_groups_across_clusters(monkeypatch):
    monkeypatch.setattr("fastiter.inference.covariances.clustered.MOST_WRITTEN", 5)
    fit, written, _ = both(fi.ols, [FIRM, YEAR], cluster=np.arange(ROWS) // 10, cov_type="cr1")
    assert_same_slopes(fit, written, "pvalues")
    with pytest.raises(ValueError, match="too many for an interval at new rows"):
        fit.mean_interval(X, absorb=[FIRM, YEAR])
