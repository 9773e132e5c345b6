"""The jobs of generalized linear models, and some of their calls against vectorised NumPy."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression

import fastiter as fi

from .. import problems
from ..peers import with_ones
from .agreement import close
from .case import Case, Rival, serial, twin

STATSMODELS = {"binomial": sm.Logit, "poisson": sm.Poisson}
# The statsmodels loop takes seconds, so it fits only this share of the subsets, drawn at random.
SHARE = 1 / 16


def responses(family, T, p, **options):
    """Return `problems.dense`'s X, with presences or counts whose effects fade."""
    X, _ = problems.dense(T, p, **options)
    rng, predictor = np.random.default_rng(1), 0.2 + X @ (0.4 / np.arange(1, p + 1))
    y = (
        rng.binomial(1, expit(predictor))
        if family == "binomial"
        else rng.poisson(np.exp(predictor))
    )
    return X, y.astype(float)


def subsets(p, share=1.0):
    """Return masks of the intercept and p columns."""
    codes = np.random.default_rng(0).permutation(2**p)[: round(share * 2**p)]
    return ((2 * codes[:, None] + 1) >> np.arange(p + 1) & 1).astype(bool)


def aicc_average(params, loglik, held, T):
    count = held.sum(axis=1)
    aicc = -2 * loglik + 2 * count * T / (T - count - 1)
    support = np.exp((aicc.min() - aicc) / 2)
    return support @ params / support.sum()


def statsmodels_loop(family, X, y):
    A, held = with_ones(X), subsets(X.shape[1], SHARE)
    params, loglik = np.zeros(held.shape), np.empty(len(held))
    for m, own in enumerate(held):
        fit = STATSMODELS[family](y, A[:, own]).fit(disp=0)
        params[m, own], loglik[m] = fit.params, fit.llf
    return aicc_average(params, loglik, held, len(y))


def loop_gives_aicc(family, _, theirs, X, y):
    """Require our average of the subsets that the loop fitted to be the loop's."""
    models = subsets(X.shape[1], SHARE)[:, 1:]
    close()(serial.average(X, y, family=family, models=models, criterion="aicc").params, theirs)


def means_and_variances(family, predictors):
    means = expit(predictors) if family == "binomial" else np.exp(predictors)
    return means, means * (1 - means) if family == "binomial" else means


def newton(step, shape):
    params = np.zeros(shape)
    for _ in range(50):
        params += (change := step(params))
        if np.abs(change).max() < 1e-5:  # the error that is left is about its square
            return params
    raise RuntimeError("Newton's method did not converge")


def numpy_glm(family, X, y):
    """Fit one problem, or a batch of them."""
    A = np.insert(X, 0, 1.0, axis=-1)

    def step(params):
        means, variances = means_and_variances(family, np.matvec(A, params))
        scaled = A * np.sqrt(variances)[..., None]
        return np.linalg.solve(scaled.mT @ scaled, np.vecmat(y - means, A)[..., None])[..., 0]

    return newton(step, (*y.shape[:-1], A.shape[-1]))


def numpy_subsets(family, X, y):
    """Fit all the subsets at once, with one product for all their Hessians."""
    A, held = with_ones(X), subsets(X.shape[1])
    pairs, both = (A[:, :, None] * A[:, None]).reshape(len(A), -1), held[:, :, None] & held[:, None]

    def step(params):
        means, variances = means_and_variances(family, params @ A.T)
        hessians = np.where(both, (variances @ pairs).reshape(both.shape), np.eye(A.shape[1]))
        return np.linalg.solve(hessians, ((y - means) @ A * held)[..., None])[..., 0]

    params = newton(step, held.shape)
    means, _ = means_and_variances(family, params @ A.T)
    rest = xlogy(1 - y, 1 - means) if family == "binomial" else -means
    return aicc_average(params, (xlogy(y, means) + rest).sum(axis=1), held, len(y))


def newton_cholesky(X, y):
    fit = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8).fit(X, y)
    return np.append(fit.intercept_, fit.coef_)


def glm(family, X, y):
    return fi.glm(X, y, family=family, workers=1).params


def all_subsets(name, family, p, **details):
    return Case(
        f"average, {name}, all subsets, AICc", f"500 × {p}", partial(responses, family, 500, p),
        lambda X, y: serial.average(X, y, family=family, criterion="aicc").params, **details,
    )  # fmt: skip


def loop(family):
    run, agree = partial(statsmodels_loop, family), partial(loop_gives_aicc, family)
    return Rival("a statsmodels loop", run, agree, SHARE)


def small_and_large():
    return responses("binomial", 500, 12), responses("binomial", 500, 16)


NAMES = {"logistic": "binomial", "Poisson": "poisson"}

# fmt: off
GENERALIZED = [
    *(
        all_subsets(name, family, 12, peers=(loop(family),), job=22, reach=80, goal=300)
        for name, family in NAMES.items()
    ),
    Case(
        "average, logistic, defaults", "500 × 16", small_and_large,
        lambda _, large: serial.average(*large, family="binomial").params,
        peers=(
            Rival(
                "the statsmodels loop at 500 × 12",
                lambda small, _: statsmodels_loop("binomial", *small),
                lambda ours, theirs, small, _: loop_gives_aicc("binomial", ours, theirs, *small),
                SHARE,
            ),
        ),
        job=23, reach=80, goal=300,
    ),
    Case(
        "glm, logistic", "200,000 × 50", partial(responses, "binomial", 200_000, 50),
        partial(glm, "binomial"), twin(partial(numpy_glm, "binomial")),
        peers=(Rival("scikit-learn's newton-cholesky", newton_cholesky),),
        job=24, reach=3, goal=8,
    ),
    all_subsets("logistic", "binomial", 8, twin=twin(partial(numpy_subsets, "binomial"))),
    Case(
        "glm, Poisson", "200 × 8", partial(responses, "poisson", 200, 8),
        partial(glm, "poisson"), twin(partial(numpy_glm, "poisson")),
    ),
    Case(
        "batch glm, Poisson", "1,000 × 200 × 8",
        partial(responses, "poisson", 200, 8, batch=(1000,)),
        partial(glm, "poisson"), twin(partial(numpy_glm, "poisson")),
    ),
]
# fmt: on
