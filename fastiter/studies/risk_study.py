"""How far estimators fall from the truth."""

import functools
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.arrays import Floats
from ..support import options
from .blocks import read_designs, simulate
from .choices import EstimatorChoice, estimator, read_methods
from .fits import Fits
from .sample import Sample
from .study import Study, assemble, with_errors
from .sums import Estimate, PairSums, bias_and_variance, error_sums

_BASELINES = ("ols", "ridge")
_LOSSES = ("mse", "prediction")


@dataclass(frozen=True)
class _Sums:
    """The sums of the two losses, and those of the errors themselves."""

    losses: PairSums
    errors: Floats

    def __add__(self, other: _Sums) -> _Sums:
        return _Sums(self.losses + other.losses, self.errors + other.errors)


def _measure(estimators: Mapping[str, Any], sample: Sample) -> _Sums:
    fits = Fits(sample)
    errors = np.array([fits.params(*pair) for pair in estimators.items()]) - sample.params
    errors[~np.isfinite(errors).all(axis=2)] = np.nan
    with np.errstate(all="ignore"):
        misses = errors[..., sample.intercept :].swapaxes(0, 1) @ sample.X.mT
        if sample.intercept:
            misses += errors[..., 0].T[..., None]
        prediction = np.einsum("ret,ret->er", misses, misses) / misses.shape[-1]
        losses = np.array([np.einsum("erk,erk->er", errors, errors), prediction])
        return _Sums(PairSums.of(losses), error_sums(errors))


def _by_loss(estimate: Estimate, suffix: str = "") -> dict[str, Estimate]:
    return {name + suffix: Estimate(*pair) for name, *pair in zip(_LOSSES, *estimate, strict=True)}


def _figures(sums: _Sums) -> dict[str, Floats]:
    bias2, variance = bias_and_variance(sums.errors)
    estimates, ratios = {"bias2": bias2, "variance": variance}, sums.losses.ratios()
    estimates |= _by_loss(sums.losses.means())
    for j, name in enumerate(_BASELINES):
        estimates |= _by_loss(Estimate(ratios.value[..., j], ratios.se[..., j]), f"_vs_{name}")
    return with_errors(estimates)


def risk(
    designs: Any,
    estimators: Any = ("iterate",),
    *,
    replications: int = 1000,
    rng: Any = None,
    workers: int | Executor = -1,
    block_size: int = 500,
) -> Study:
    """Estimate estimators' bias, variance and mean squared errors, beside OLS and ridge.

    Parameters
    ----------
    designs, replications, rng, workers, block_size
        As for `coverage`.
    estimators : str, choice or callable, or sequence or mapping of them, default ("iterate",)
        Names such as "iterate" and "mma"; results of `estimator`; or functions of a `Sample` that
        return a fit, or parameters of shape (R, k) with NaN for a failure. "ols" and "ridge" are
        always studied too, and a mapping may give either label another meaning.

    Returns
    -------
    Study
        With the figures bias2, variance and mse, each summed over `params`; prediction, the mean
        squared error of the fitted means at the sample's own rows; and the paired ratios
        mse_vs_ols, prediction_vs_ols, mse_vs_ridge and prediction_vs_ridge. The squared bias is
        estimated without bias, so it can fall just below 0.
    """
    functions, described = read_designs(designs)
    chosen = read_methods(estimators, "estimators", EstimatorChoice, estimator)
    chosen = {name: estimator(name) for name in _BASELINES} | chosen
    replications = options.whole("replications", replications, 2)
    measure = functools.partial(_measure, chosen)
    totals = simulate(measure, functions, replications, block_size, rng, workers)

    def failed(counts: Floats) -> dict[str, Any]:
        return {"failed": replications - counts[0].astype(np.int64)}

    with np.errstate(all="ignore"):
        figures = [_figures(sums) | failed(sums.losses.successes()) for sums in totals]
        paired = [
            with_errors(_by_loss(sums.losses.differences())) | failed(sums.losses.count)
            for sums in totals
        ]
    notes = [f"{replications:,} replications of each design"]
    return assemble("Risk study", notes, described, list(chosen), figures, paired)
