"""The losses of estimators on one block."""

from collections.abc import Sequence

import numpy as np

from ..averaging.glm_fit import GLMAverageFit
from ..generalized.families import read_family
from ..generalized.likelihood import Likelihood
from ..kernels.arrays import Floats
from .fits import Estimated
from .sample import Sample

_ROUNDING = np.finfo(np.float64).eps


def linear_losses(sample: Sample, errors: Floats) -> dict[str, Floats]:
    """Return the loss in prediction, (estimators, R), from errors of shape (estimators, R, k)."""
    misses = errors[..., sample.intercept :].swapaxes(0, 1) @ sample.X.mT
    if sample.intercept:
        misses += errors[..., 0].T[..., None]
    return {"prediction": np.einsum("ret,ret->er", misses, misses) / misses.shape[-1]}


def glm_losses(sample: Sample, estimates: Sequence[Estimated]) -> dict[str, Floats]:
    """Return the same and the Kullback–Leibler loss, for a sample with a family."""
    sample, family = sample.separately(), read_family(sample.family, sample.link)

    def means_of(params: Floats) -> Floats:
        predictors = np.matvec(sample.X, params[..., sample.intercept :])
        if sample.intercept:
            predictors += params[..., :1]
        return family.means(predictors if sample.offset is None else predictors + sample.offset)

    def fitted(fit: object, params: Floats) -> Floats:
        if not isinstance(fit, GLMAverageFit):
            return means_of(params)
        # An average predicts with its candidates' means, and not with its own parameters.
        X = sample.columns(fit.coef.shape[-1] < params.shape[-1])
        return fit.predict(X, offset=sample.offset)

    truth, means = means_of(sample.params), np.array([fitted(*each) for each in estimates])
    if family.can_separate:  # a mean that rounds to the end of its range is no failure
        means = means.clip(_ROUNDING, 1 - _ROUNDING if family.takes_trials else None)
    prior = np.ones((1, truth.shape[1])) * (1.0 if sample.trials is None else sample.trials)
    # The deviance of an estimate from the true means is twice the divergence.
    exact = Likelihood(family, sample.X, truth, prior, prior, truth, np.empty(0), workers=1)
    theta = np.full(sample.count, sample.theta or np.inf)
    deviances = np.array([exact.judge(slice(None), own, theta)[1] for own in means])
    divergence = deviances / (2 * truth.shape[1])
    return {"prediction": np.mean((means - truth) ** 2, axis=2), "kl": divergence}
