"""`glm`, against the NumPy twin, statsmodels and SciPy's optimisers."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special, stats

import fastiter as fi
from tests.reference import generalized as twin

from .samples import every_kind, sample


def dispersion(data, model):
    is_known = data.settings["family"] in ("binomial", "poisson", "negative_binomial")
    return 1.0 if is_known else model.pearson / (len(data.y) - model.params.size)


@every_kind
def test_every_family_and_link(family, link):
    data = sample(family, link)
    fit, model = fi.glm(data.X, data.y, **data.settings), data.twin()
    cov = model.inverse_information * dispersion(data, model)
    se = np.sqrt(np.diag(cov))
    assert_allclose(fit.params / se, model.params / se, 0, 1e-8)
    assert_allclose(fit.cov, cov, 1e-7)
    assert_allclose(fit.loglik, data.loglik(model), 1e-11)
    assert_allclose(fit.predict(data.X, offset=data.settings["offset"]), model.means, 1e-8)
    law = stats.norm if dispersion(data, model) == 1 else stats.t(86)
    assert_allclose(fit.conf_int(level=0.9).upper, model.params + law.ppf(0.95) * se, 1e-7)
    assert_allclose(fit.pvalues, 2 * law.sf(np.abs(model.params) / se), 1e-6)
    reach = law.ppf(0.975) * np.sqrt(np.vecdot(data.design[:4] @ cov, data.design[:4]))
    ends = twin.LINKS[link][0](data.design[:4] @ model.params + 0.1 + [-reach, reach])
    assert_allclose([*fit.mean_interval(data.X[:4], offset=0.1)], np.sort(ends, axis=0), 1e-7)
    assert f"family: {family}" in repr(pickle.loads(pickle.dumps(fit)).summary())


@every_kind
def test_the_deviance_rises_by_the_critical_value_at_each_profile_limit(family, link):
    data = sample(family, link)
    fit, best = fi.glm(data.X, data.y, **data.settings), data.twin()
    limits, plain = fit.conf_int(level=0.9, method="profile"), family.removeprefix("quasi")
    kinds = {"binomial": "Binomial", "poisson": "Poisson", "gamma": "Gamma", "gaussian": "Gaussian"}
    law = getattr(sm.families, kinds[plain])() if plain in kinds else None
    law = law or sm.families.NegativeBinomial(alpha=1 / best.theta)
    y, prior = data.y / data.trials, data.settings["sample_weight"] * data.trials
    for j, ends in enumerate(zip(*limits, strict=True)):
        assert ends[0] < fit.params[j] < ends[1]
        for end in ends:
            offset, others = data.settings["offset"] + end * data.design[:, j], np.arange(4) != j
            held = twin.fit(data.design[:, others], y, family, link, offset, prior, best.theta)
            rise = law.deviance(y, held.means, prior) - law.deviance(y, best.means, prior)
            assert_allclose(rise / dispersion(data, best), stats.chi2.ppf(0.9, 1), 1e-6)


def penalised(params, design, y, family, link):
    """Return minus the log-likelihood, less half the log-determinant of the information."""
    inverse, slope, _ = twin.LINKS[link]
    mu = inverse(eta := design @ params)
    weights = slope(eta) ** 2 / twin.variance(family, mu, np.inf)
    law = stats.poisson(mu) if family == "poisson" else stats.bernoulli(mu)
    return -law.logpmf(y).sum() - 0.5 * np.linalg.slogdet(design.T * weights @ design)[1]


@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "logit"), ("binomial", "probit"), ("poisson", "log")]
)
def test_firths_fit_and_its_profile_maximise_the_penalised_likelihood(family, link):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=30), np.arange(30) < 6])
    y, design = np.where(X[:, 1], 0, rng.random(30) < 0.6), sm.add_constant(X)
    fit = fi.glm(X, y, family=family, link=link, firth=True)
    best = optimize.minimize(penalised, np.zeros(3), (design, y, family, link), tol=1e-9)
    assert_allclose(fit.params, best.x, 0, 1e-5)
    for end in np.array([*fit.conf_int(method="profile")])[:, 2]:
        held = optimize.minimize(
            lambda b, end=end: penalised([*b, end], design, y, family, link), [0, 0]
        )
        assert_allclose(2 * (held.fun - best.fun), stats.chi2.ppf(0.95, 1), 1e-6)


def test_firths_correction_adds_a_half_to_each_cell_of_a_table():
    fit = fi.glm([0, 1], [0, 7], trials=[10, 7], family="binomial", firth=True)
    assert_allclose(fit.predict([0, 1]), [0.5 / 11, 7.5 / 8], 1e-8)


@pytest.mark.parametrize("cov_type", ["hc1", "hc3", "cr1"])
def test_robust_errors_are_those_of_the_last_weighted_step(cov_type):
    data, groups = sample("quasipoisson", "log"), np.arange(90) % 15
    cluster, model = groups if cov_type == "cr1" else None, data.twin()
    settings = data.settings | {"family": "poisson", "cov_type": cov_type, "cluster": cluster}
    kind = (
        {"cov_type": cov_type}
        if cluster is None
        else {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    )
    expected = sm.WLS(model.working, data.design, model.weights).fit(**kind)
    assert_allclose(fi.glm(data.X, data.y, **settings).cov, expected.cov_params(), 1e-7)


@pytest.mark.parametrize("rows", [7, 361, 1500, 70_000])
@pytest.mark.parametrize("order", "CF")
def test_any_number_of_rows_in_either_layout(rows, order):
    X = np.random.default_rng(0).normal(size=(rows, 16 if rows > 1500 else 2)).copy(order)
    data = sample("poisson", "log", rows)
    model = data._replace(X=X).twin()
    fit = fi.glm(X, data.y, **data.settings)
    assert_allclose(fit.params, model.params, 0, 1e-9)
    assert_allclose(fit.se**2, np.diag(model.inverse_information), 1e-7)


def test_raw_powers_of_a_year_keep_their_digits():
    rng = np.random.default_rng(2)
    year = rng.uniform(1990, 2020, 300)
    y = rng.random(300) < special.expit(np.sin(year / 5))
    centred = ((year - 2005) / 10)[:, None] ** np.arange(4)
    model, raw = twin.fit(centred, y * 1.0, "binomial"), year[:, None] ** np.arange(1, 4)
    fit = fi.glm(raw, y, family="binomial")
    assert_allclose(fit.predict(raw), model.means, 1e-6)
    assert_allclose(fit.se[3] * 1e3, np.sqrt(model.inverse_information[3, 3]), 1e-6)


def test_dependent_and_constant_columns_change_no_prediction():
    data = sample("binomial", "logit")
    X = np.column_stack([data.X, data.X[:, 0] - data.X[:, 1], np.full(90, 3.0)])
    with pytest.warns(UserWarning, match="do not determine 'x0', 'x1', 'x3'"):
        fit = fi.glm(X, data.y, **data.settings)
    assert_allclose(fit.predict(X, offset=data.settings["offset"]), data.twin().means, 1e-8)
    assert_array_equal(np.isnan(fit.se), [0, 1, 1, 0, 1, 1])
    assert_array_equal(np.isnan(fit.conf_int(method="profile").lower), np.isnan(fit.se))


def test_no_intercept_and_other_containers():
    data = sample("poisson", "log")
    model = data.twin(slice(1, None))
    for X in data.X, sparse.csr_array(data.X), data.X.tolist():
        fit = fi.glm(X, data.y, intercept=False, **data.settings)
        assert_allclose(fit.params, model.params, 1e-8)


def test_a_large_x_is_not_copied_so_a_change_to_it_is_an_error():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(110_000, 10)), rng.poisson(2, 110_000)
    fit = fi.glm(X, y, family="poisson")
    X[5] += 1
    with pytest.raises(ValueError, match="X has changed"):
        fit.conf_int(method="profile")


def test_a_small_fit_is_safe_from_later_changes():
    data = sample("poisson", "log")
    fits = [fi.glm(data.X, data.y, **data.settings) for _ in range(2)]
    expected = fits[0].conf_int(method="profile").lower
    for array in data.X, data.y, data.settings["offset"], data.settings["sample_weight"]:
        array[:] = 1
    assert_array_equal(fits[1].conf_int(method="profile").lower, expected)
