"""`average` with a family, against loops over the twin."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastiter as fi
from tests.reference import generalized as twin

from .samples import every_kind, sample

KNOWN = ("binomial", "poisson", "negative_binomial")


def fitted_candidates(data, fit):
    """Return each candidate's twin, and its parameters and their covariance, padded with 0."""
    whole, found = data.twin(), []
    for row in fit.models:
        held = np.r_[True, row]
        model, params, cov = data.twin(held), np.zeros(held.size), np.zeros((held.size,) * 2)
        source = whole if fit.family.startswith("quasi") else model
        spread = 1 if fit.family in KNOWN else source.pearson / (len(data.y) - source.params.size)
        params[held], cov[np.ix_(held, held)] = model.params, spread * model.inverse_information
        found.append((model, params, cov))
    models, params, covs = zip(*found, strict=True)
    return models, np.array(params), np.array(covs)


@every_kind
@pytest.mark.parametrize("criterion", ["mmae", "bic"])
def test_the_average_is_of_exact_fits(family, link, criterion):
    data = sample(family, link)
    fit = fi.average(data.X, data.y, criterion=criterion, **data.settings)
    (models, params, covs), weights = fitted_candidates(data, fit), fit.weights
    gaps, offset = params - weights @ params, data.settings["offset"]
    cov = np.tensordot(weights, covs + gaps[:, :, None] * gaps[:, None], 1)
    assert_allclose(fit.params, weights @ params, 1e-7, 1e-12)
    se = np.sqrt(np.diag(cov))
    assert (np.abs(fit.cov - cov) <= 1e-7 * np.outer(se, se)).all()
    means = weights @ [model.means for model in models]
    assert_allclose(fit.predict(data.X, offset=offset), means, 1e-8)
    assert_allclose(fit.loglik, data.loglik(data.twin()._replace(means=means)), 1e-9)
    assert_allclose(fit.candidates.loglik, list(map(data.loglik, models)), 1e-10)
    se, df = np.sqrt(np.einsum("mjj->jm", covs)), 90 - 1 - fit.models.sum(axis=1)
    expected = fi.mata_interval(params.T, se, weights, df=df)
    assert_allclose([*fit.conf_int(method="mata")], [*expected], 1e-6, 1e-12)
    assert f"link: {link}" in repr(pickle.loads(pickle.dumps(fit)).summary())


def test_a_candidate_far_from_the_full_model_cannot_ruin_the_average():
    drawn = fi.studies.generalized(rows=200, effects="sparse", columns="skewed")
    counts = drawn(np.random.default_rng(0), 200)
    full, fit = (call(counts.X, counts.y, family="poisson") for call in (fi.glm, fi.average))
    assert np.all(fit.deviance < full.deviance + stats.chi2.isf(1e-6, 8))


@every_kind
def test_the_default_weights_are_mmaes_on_the_working_problem(family, link):
    data = sample(family, link)
    fit, whole = fi.average(data.X, data.y, **data.settings), data.twin()
    spread = max(whole.pearson / 86, 1.0 if family in KNOWN else 0.0)
    linear = fi.average(data.X, whole.working, sample_weight=whole.weights, sigma2=spread)
    assert_allclose(fit.weights, linear.weights, 0, 1e-6)
    assert_allclose(fit.dispersion, spread, 1e-7)
    if family not in KNOWN:
        assert_allclose([*fit.conf_int()], [*linear.conf_int()], 1e-6)


def test_a_binary_response_has_a_dispersion_of_one_on_infinite_df():
    data = sample("binomial", "logit")
    y = data.y > 1
    fit, whole = (
        fi.average(data.X, y, family="binomial"),
        twin.fit(data.design, 1.0 * y, "binomial"),
    )
    se = np.sqrt(np.diag(whole.inverse_information))
    assert (fit.dispersion, fit.cov_type) == (1, "classical")
    assert_allclose(fit.conf_int(method="full").upper, whole.params + stats.norm.isf(0.025) * se)
    # Rows that the design does not touch give a linear model the same z, with σ² = 1 nearly known.
    roots, extra = np.sqrt(whole.weights), 10**6
    X = np.vstack([data.design * roots[:, None], np.zeros((extra, 4))])
    working = np.r_[whole.working * roots, np.ones(extra)]
    linear = fi.average(
        X, working, intercept=False, models=fi.subsets(always=0), cov_type="classical"
    )
    assert_allclose([*fit.conf_int()], [*linear.conf_int()], 0, 1e-4 * se.max())
    assert_allclose(fit.pvalues, linear.pvalues, 1e-3)


def test_counts_get_the_adaptive_interval_but_never_a_shorter_one_than_the_familys():
    for family, is_wider in ("quasipoisson", True), ("binomial", False):
        data = sample(family, "log" if is_wider else "logit")
        counts = {"family": "poisson", "offset": data.settings["offset"]}
        y = data.y if is_wider else 20 + data.y  # far too steady to be Poisson
        counts["offset"] *= is_wider
        ours = fi.average(data.X, y, **counts).conf_int(method="full")
        whole = twin.fit(data.design, y, "poisson", offset=counts["offset"])
        adaptive = fi.ols(data.X, whole.working, sample_weight=whole.weights, cov_type="adaptive")
        expected = adaptive if is_wider else fi.glm(data.X, y, **counts)
        assert_allclose([*ours], [*expected.conf_int()], 1e-7)


@pytest.mark.parametrize(
    "models",
    [fi.nested(1), [[0], [0, 2], []], fi.subsets(always=1, max_terms=1), np.eye(3, dtype=bool)],
)
def test_every_kind_of_candidates(models):
    data = sample("poisson", "log")
    fit = fi.average(data.X, data.y, models=models, criterion="aic", **data.settings)
    found, params, _ = fitted_candidates(data, fit)
    values = np.array([2 * m.params.size - 2 * data.loglik(m) for m in found])
    assert_allclose(fit.weights, fi.ic_weights(values), 1e-8)
    assert_allclose(fit.params, fit.weights @ params, 1e-7)
    assert np.isfinite(fit.conf_int().lower[[0, 1, 3]]).all()


def test_many_candidates_fitted_in_a_chain_equal_their_own_fits():
    data = sample("binomial", "logit", 200, 7)
    fit = fi.average(data.X, data.y, criterion="aicc", **data.settings)
    found, params, _ = fitted_candidates(data, fit)
    assert_allclose(fit.candidates.loglik, list(map(data.loglik, found)), 0, 1e-10)
    estimates, se = fit.candidates.estimates(np.eye(8))
    assert (np.abs(estimates - params.T) <= 1e-8 * se).all()
    again = fi.average(data.X, data.y, criterion="aicc", workers=1, **data.settings)
    assert_array_equal(again.params, fit.params)


@pytest.mark.parametrize("criterion", ["mmae", "aicc"])
def test_within_and_given_weights(criterion):
    data = sample("negative_binomial", "log")
    fit = fi.average(data.X, data.y, criterion=criterion, **data.settings)
    best, found = fit.within(delta=2), fi.candidates(data.X, data.y, **data.settings)
    assert len(best.models) < 8
    assert_allclose(best.params, best.weights @ fitted_candidates(data, best)[1], 1e-7)
    assert_allclose([*best.conf_int()], [*fit.conf_int()])
    assert_allclose(found.average(found.weights(criterion)).params, fit.params, 1e-7)


def test_a_search_works_through_the_working_problem():
    data = sample("poisson", "log", 150, 6)
    searched = fi.average(data.X, data.y, models=fi.subsets(search=True), **data.settings)
    assert_allclose(searched.params, fi.average(data.X, data.y, **data.settings).params, 1e-6)


@pytest.mark.parametrize("layout", ["shared", "separate"])
@pytest.mark.parametrize(
    ("family", "criterion"), [("binomial", "mmae"), ("negative_binomial", "aicc"), ("gamma", "mma")]
)
def test_a_batch_equals_its_single_fits(layout, family, criterion):
    samples = [sample(family, "logit" if family == "binomial" else "log", seed=s) for s in range(3)]
    Xs = [samples[0 if layout == "shared" else r].X for r in range(3)]
    Y = np.array([np.minimum(own.y, 1) if family == "binomial" else own.y for own in samples])
    settings = {"family": family, "offset": samples[0].settings["offset"]}
    data = (Xs[0], Y.T) if layout == "shared" else (np.array(Xs), Y)
    batch, glms = fi.average(*data, criterion=criterion, **settings), fi.glm(*data, **settings)
    new, axis = Xs[0][:5], int(layout == "shared")
    for r, (X, y) in enumerate(zip(Xs, Y, strict=True)):
        one, glm = fi.average(X, y, criterion=criterion, **settings), fi.glm(X, y, **settings)
        for name in "params", "se", "cov", "pvalues", "weights", "deviance", "r2", "edf":
            assert_allclose(getattr(batch, name)[r], getattr(one, name), 1e-6, 1e-9)
        for method in "guided", "mata":
            ours = batch.mean_interval(new, method=method, offset=0.3)
            theirs = one.mean_interval(new, method=method, offset=0.3)
            assert_allclose(ours.upper.take(r, axis), theirs.upper, 1e-6)
            assert_allclose(ours.estimate.take(r, axis), theirs.estimate, 1e-7)
        assert_allclose(glms.se[r], glm.se, 1e-7)
        assert_allclose(
            glms.conf_int(method="profile").lower[r], glm.conf_int(method="profile").lower, 1e-6
        )


def test_clusters_widen_every_interval_as_the_working_problem_does():
    data = sample("poisson", "log")
    rows, whole = np.arange(90).repeat(4), data.twin()
    settings = {"family": "poisson", "offset": data.settings["offset"][rows], "cluster": rows}
    settings["sample_weight"] = data.settings["sample_weight"][rows]
    fit = fi.average(data.X[rows], data.y[rows], models=[[0, 1, 2]], **settings)
    linear = fi.ols(
        data.X[rows], whole.working[rows], sample_weight=whole.weights[rows], cluster=rows
    )
    assert_allclose(fit.cov, linear.cov, 1e-7)
    assert_allclose([*fit.conf_int()], [*linear.conf_int()], 1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
@pytest.mark.parametrize("method", ["bootstrap", "bootstrap-t"])
def test_the_bootstrap_nears_mata_in_a_large_sample(family, method):
    data = sample(family, "logit" if family == "binomial" else "log", 400, 2)
    fit = fi.average(data.X, data.y, criterion="aic", models=[[0], [0, 1]], **data.settings)
    ours, mata = (
        fit.conf_int(level=0.8, method=method, draws=800, rng=0),
        fit.conf_int(level=0.8, method="mata-z"),
    )
    assert_allclose(np.divide([*ours], fit.se), np.divide([*mata], fit.se), 0, 0.2)


def test_the_bootstrap_refits_what_it_draws():
    y = np.array([1, 0, 2, 1, 9, 12, 8, 11])
    fit = fi.average(np.arange(8) > 3, y, family="poisson", models=[[0]])
    limits = fit.mean_interval([0], level=0.8, method="bootstrap", draws=4000, rng=1)
    assert_allclose(np.ravel([*limits]), stats.poisson.ppf([0.1, 0.9], 4) / 4, 1e-7)


def test_many_weighted_candidates_share_the_bootstraps_draws():
    data = sample("poisson", "log", 200, 6)
    fit = fi.average(data.X, data.y, criterion="aic", **data.settings)
    ours, mata = (
        fit.conf_int(method=m, level=0.8, draws=500, rng=0) for m in ("bootstrap", "mata-z")
    )
    assert_allclose(np.divide([*ours], fit.se), np.divide([*mata], fit.se), 0, 0.2)
