"""Families, covariances and formulas, each against its fastest peer."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import GammaRegressor, PoissonRegressor

import fastiter as fi

from ..peers import with_ones
from .agreement import close
from .case import Case, Rival, limits, serial
from .covariances import grouped
from .generalized import responses

glm = partial(fi.glm, workers=1)
# The peers stop sooner than we do.
CONVERGED = close(1e-4)


def mixed_counts(T, p):
    X, counts = responses("poisson", T, p)
    rng = np.random.default_rng(2)
    return X, rng.poisson((counts + 0.5) * rng.gamma(2, 0.5, T)).astype(float)


def amounts(T, p):
    X, counts = responses("poisson", T, p)
    return X, (counts + 0.5) * np.random.default_rng(2).gamma(3, 1 / 3, T)


def statsmodels(model, **options):
    def run(X, y):
        fit = model(y, with_ones(X)).fit(disp=0, **options)
        return fit.params[: X.shape[1] + 1]

    return Rival("statsmodels", run, CONVERGED)


def scikit_learn(model):
    def run(X, y):
        fit = model(alpha=0, solver="newton-cholesky", tol=1e-8).fit(X, y)
        return np.append(fit.intercept_, fit.coef_)

    return Rival("scikit-learn's newton-cholesky", run, CONVERGED)


presences, counts = partial(responses, "binomial"), partial(responses, "poisson")
cloglog = partial(sm.GLM, family=sm.families.Binomial(sm.families.links.CLogLog()))
FAMILIES = [
    ("logistic", "binomial", None, presences, [statsmodels(sm.Logit)]),
    ("probit", "binomial", "probit", presences, [statsmodels(sm.Probit)]),
    ("cloglog", "binomial", "cloglog", presences, [statsmodels(cloglog)]),
    ("Poisson", "poisson", None, counts, [statsmodels(sm.Poisson), scikit_learn(PoissonRegressor)]),
    (
        "negative binomial",
        "negative_binomial",
        None,
        mixed_counts,
        [statsmodels(sm.NegativeBinomial, gtol=1e-7, maxiter=500)],
    ),
    ("gamma", "gamma", None, amounts, [scikit_learn(GammaRegressor)]),
]


def family_case(name, family, link, data, peers, T, p):
    return Case(
        f"glm, {name}", f"{T:,} × {p}", partial(data, T, p),
        lambda X, y: glm(X, y, family=family, link=link).params, peers=tuple(peers),
    )  # fmt: skip


def covariance_case(cov_type, T, p, clusters):
    is_clustered = cov_type.startswith("cr")

    def ours(X, y, labels):
        return serial.ols(X, y, cov_type=cov_type, cluster=labels if is_clustered else None).se

    def theirs(X, y, labels):
        lags = {"maxlags": int(4 * (T / 100) ** (2 / 9)), "use_correction": True}
        kind, settings = ("cluster", {"groups": labels}) if is_clustered else ("HAC", lags)
        return sm.OLS(y, with_ones(X)).fit(cov_type=kind, cov_kwds=settings).bse

    # statsmodels has neither CR2 nor the cosine estimator, so its nearest stands in.
    label = f"statsmodels' {'cr1' if is_clustered else 'newey-west'}"
    agree = close() if cov_type in ("cr1", "newey-west") else close(0.5)
    data = partial(grouped, T, p, clusters)
    return Case(
        f"ols, {cov_type}", f"{T:,} × {p}", data, ours, peers=(Rival(label, theirs, agree),)
    )


def survey(T, levels):
    X, y = counts(T, 4)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    return (frame.assign(g=[f"level {i % levels}" for i in range(T)]),)


def formula_case(T, levels):
    formula = "y ~ g + a + b + c + d"

    def theirs(frame):
        return smf.poisson(formula, frame).fit(disp=0).predict(frame).to_numpy()

    return Case(
        f"glm and predict, formula, {levels} levels", f"{T:,} × 5", partial(survey, T, levels),
        lambda frame: glm(formula, frame, family="poisson").predict(frame),
        peers=(Rival("statsmodels", theirs, CONVERGED),),
    )  # fmt: skip


def statsmodels_means(X, y):
    fit = sm.Poisson(y, with_ones(X)).fit(disp=0)
    return tuple(np.exp(fit.get_prediction(with_ones(X), which="linear").conf_int().T))


FEATURES = [
    *(family_case(*family, T, p) for family in FAMILIES for T, p in [(90, 4), (30_000, 12)]),
    *(
        covariance_case(name, *shape)
        for name in ("cr1", "cr2", "newey-west", "hac")
        for shape in [(200, 4, 20), (50_000, 12, 500)]
    ),
    formula_case(200, 4),
    formula_case(10_000, 100),
    Case(
        "glm and mean_interval, Poisson",
        "10,000 × 10",
        partial(counts, 10_000, 10),
        lambda X, y: limits(glm(X, y, family="poisson").mean_interval(X)),
        peers=(Rival("statsmodels", statsmodels_means, CONVERGED),),
    ),
]
