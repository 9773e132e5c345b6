"""Studies of generalized linear models, against single fits and SciPy's laws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import fastiter as fi
from fastiter import studies
from fastiter.studies import Sample
from tests.reference import generalized as plain

R, T = 6, 40
PARAMS = np.array([0.4, 0.5, 0.0])
SERIAL = {"replications": R, "rng": 0, "workers": 1}


def fixed_design(family, link):
    """Return a sample with one X, an offset for each row, and trials laid out as y is."""
    rng = np.random.default_rng(1)
    X, offset = rng.uniform(-0.5, 0.5, (T, 2)), rng.uniform(0.2, 0.6, T)
    means = plain.LINKS[link][0](PARAMS[0] + X @ PARAMS[1:] + offset)[:, None] * np.ones(R)
    trials = rng.integers(1, 6, (T, R)) if family == "binomial" else None
    y = {
        "binomial": lambda: rng.binomial(trials, means),
        "gamma": lambda: rng.exponential(means),
        "gaussian": lambda: rng.normal(means),
    }.get(family, lambda: rng.negative_binomial(3, 3 / (3 + means)))()
    theta = 3 if family == "negative_binomial" else None
    settings = {"family": family, "link": link, "offset": offset, "trials": trials, "theta": theta}
    return Sample(X, y, PARAMS, **settings), means[:, 0]


def single_fits(sample, function, **settings):
    for r in range(R):
        trials = None if sample.trials is None else sample.trials[:, r]
        own = {"family": sample.family, "link": sample.link, "offset": sample.offset} | settings
        yield function(sample.X, sample.y[:, r], trials=trials, **own), trials


def divergence(family, truth, means, trials):
    if family == "gaussian":
        return (truth - means) ** 2 / 2
    if family == "gamma":
        return np.log(means) + truth / means - stats.expon(scale=truth).entropy()
    law = {
        "binomial": lambda mu: stats.binom(trials, mu),
        "poisson": stats.poisson,
        "negative_binomial": lambda mu: stats.nbinom(3, 3 / (3 + mu)),
    }[family]
    counts = np.arange(120)[:, None]
    return special.rel_entr(law(truth).pmf(counts), law(means).pmf(counts)).sum(axis=0)


KINDS = [
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("negative_binomial", "log"),
    ("gamma", "inverse"),
    ("gaussian", "identity"),
]


@pytest.mark.parametrize(("family", "link"), KINDS)
def test_losses_are_those_of_single_fits(family, link):
    sample, truth = fixed_design(family, link)
    study = studies.risk(lambda *_: sample, **SERIAL)
    assert list(study["method"]) == ["glm", "average"]
    for row, function in enumerate([fi.glm, fi.average]):
        losses = []
        for fit, trials in single_fits(sample, function):
            means = fit.predict(sample.X, offset=sample.offset)
            own = (fit.params - PARAMS) ** 2 * 3, (means - truth) ** 2
            losses.append([*map(np.mean, own), divergence(family, truth, means, trials).mean()])
        found = [study[name][row] for name in ("mse", "prediction", "kl", "kl_worst")]
        assert_allclose(found, [*np.mean(losses, axis=0), np.max(losses, axis=0)[2]], rtol=1e-6)
    assert_allclose(study["kl_vs_glm"], study["kl"] / study["kl"][0])


@pytest.mark.parametrize(("family", "link"), KINDS[:2])
def test_intervals_are_those_of_single_fits(family, link):
    sample, _ = fixed_design(family, link)
    quasi = {"family": f"quasi{family}"}
    cases = {
        "guided": (studies.interval("guided"), fi.average, {}, "guided"),
        "full": (studies.interval("full"), fi.average, {}, "full"),
        "glm": (studies.interval("glm"), fi.glm, {}, "wald"),
        "quasi": (studies.interval("mata", **quasi), fi.average, quasi, "mata"),
    }
    study = studies.coverage(lambda *_: sample, {k: v[0] for k, v in cases.items()}, **SERIAL)
    for label, (_, function, settings, method) in cases.items():
        fits = single_fits(sample, function, **settings)
        lower, upper = np.stack([tuple(fit.conf_int(method=method)) for fit, _ in fits], axis=1)
        own = study.where(method=label)
        assert_allclose(own["length"], np.mean(upper - lower, axis=0), rtol=1e-6)
        assert_allclose(own["coverage"], np.mean((lower <= PARAMS) & (upper >= PARAMS), axis=0))


def test_a_column_of_ones_gives_the_same_full_model():
    sample, _ = fixed_design("poisson", "log")
    ones = studies.estimator("average", intercept=False, models=[[0, 1, 2]])
    assert_allclose(studies.risk(lambda *_: sample, ones, **SERIAL)["kl_vs_glm"], 1, rtol=1e-6)


def test_separated_replications_fail_except_in_the_default_average():
    sample, _ = fixed_design("binomial", "logit")
    sample.y[:, :2] = (sample.X[:, :1] > 0) * sample.trials[:, :2]
    methods = ["average", "aicc", studies.estimator("glm", firth=True)]
    assert list(studies.risk(lambda *_: sample, methods, **SERIAL)["failed"]) == [2, 0, 2, 0]
    study = studies.coverage(lambda *_: sample, ["glm", "guided"], **SERIAL)
    assert list(study.where(target="params[1]")["failed"]) == [2, 0]


@pytest.mark.parametrize(
    ("settings", "variance"),
    [
        ({"family": "binomial", "link": "probit"}, lambda mu: mu * (1 - mu)),
        ({"family": "quasibinomial", "theta": 8}, lambda mu: mu * (1 - mu) * 2 / 10),
        ({"family": "poisson", "columns": "dummy"}, lambda mu: mu),
        ({"family": "poisson", "theta": 3}, lambda mu: mu + mu**2 / 3),
        ({"family": "quasipoisson"}, lambda mu: mu + mu**2 / 2),
        ({"family": "negative_binomial", "effects": "dense"}, lambda mu: mu + mu**2 / 2),
        ({"family": "gamma", "link": "inverse", "theta": 5}, lambda mu: mu**2 / 5),
        ({"family": "gaussian"}, lambda mu: 0.5),
    ],
)
def test_the_design_draws_what_it_says(settings, variance):
    sample = studies.generalized(**settings)(np.random.default_rng(0), 500)
    moves = np.matvec(sample.X, sample.params[..., 1:])
    means = plain.LINKS[sample.link][0](sample.params[..., :1] + moves)
    residuals = (sample.y / (sample.trials or 1) - means) / np.sqrt(variance(means))
    assert_allclose([residuals.mean(), residuals.std()], [0, 1], atol=0.015)


def test_the_default_interval_allows_for_overdispersion():
    design = studies.generalized("poisson", theta=1)
    study = studies.coverage(design, ["guided", "glm"], replications=500, rng=0, workers=1)
    assert study.where(method="guided")["coverage"].min() > 0.92
    assert study.where(method="glm")["coverage"].max() < 0.8


def test_a_quasi_family_keeps_its_level_where_sparse_counts_are_separated():
    design = studies.generalized("quasipoisson", 60, intercept=-2.5)
    study = studies.coverage(design, ["guided", "glm"], replications=500, rng=0, workers=1)
    assert study.where(method="glm")["failed"].min() > 50
    assert study.where(method="guided")["coverage"].min() > 0.91


def test_a_linear_average_takes_a_penalty():
    heavy = studies.estimator("mma", penalty=4)
    sample = studies.neblik()(np.random.default_rng(0), R)
    errors = fi.average(sample.X, sample.y, criterion="mma", penalty=4).params - sample.params
    study = studies.risk(lambda *_: sample, heavy, **SERIAL)
    assert_allclose(study["mse"][-1], np.mean(np.vecdot(errors, errors)))


def risk_of(*estimators, **changes):
    sample = Sample(**vars(fixed_design("poisson", "log")[0]) | changes)
    return studies.risk(lambda *_: sample, estimators or None, **SERIAL)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: risk_of("ridge"), '"ridge" is for linear designs'),
        (lambda: risk_of("iterate"), '"iterate" is for linear designs'),
        (lambda: risk_of(family=None), "needs a family"),
        (lambda: risk_of(offset=np.zeros(3)), r"offset has shape \(3,\)"),
        (lambda: risk_of(theta=2), "negative_binomial"),
        (lambda: studies.risk([studies.neblik(), studies.generalized()], **SERIAL), "all have"),
        (lambda: studies.estimator("average", offset=0), "offset"),
        (lambda: studies.generalized("poisson", trials=5), "binomial families"),
        (lambda: studies.generalized("gamma", link="inverse", intercept=0), "above 0"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
