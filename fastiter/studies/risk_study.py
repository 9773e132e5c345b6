"""How far estimators fall from the truth."""

import functools
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..kernels.arrays import Floats
from ..support import options
from .blocks import read_designs, simulate
from .choices import EstimatorChoice, estimator, read_methods
from .fits import Fits
from .losses import glm_losses, linear_losses
from .sample import Sample
from .study import Study, assemble, with_errors
from .sums import Estimate, PairSums, bias_and_variance, error_sums

_LINEAR_BASELINES, _GLM_BASELINES = ("ols", "ridge"), ("glm",)
_MIXED = (
    "a risk study's designs must all have a family, or all have none; "
    'give the linear ones family="gaussian"'
)


@dataclass(frozen=True)
class _Sums:
    """The sums of the named losses, those of the errors themselves, and the greatest losses."""

    baselines: tuple[str, ...]
    labels: tuple[str, ...]
    names: tuple[str, ...]
    losses: PairSums
    errors: Floats
    worst: Floats

    def __add__(self, other: _Sums) -> _Sums:
        if other.baselines != self.baselines:
            raise ValueError(_MIXED)
        return replace(
            self,
            losses=self.losses + other.losses,
            errors=self.errors + other.errors,
            worst=np.fmax(self.worst, other.worst),
        )

    def by_loss(self, estimate: Estimate, suffix: str = "") -> dict[str, Estimate]:
        """Split an estimate whose first axis is that of the losses."""
        parts = zip(self.names, *estimate, strict=True)
        return {name + suffix: Estimate(*pair) for name, *pair in parts}


def _measure(chosen: Mapping[str, Any], sample: Sample) -> _Sums:
    is_linear, fits = sample.family is None, Fits(sample)
    baselines = _LINEAR_BASELINES if is_linear else _GLM_BASELINES
    usual = () if chosen else ("iterate" if is_linear else "average",)
    methods = {name: estimator(name) for name in (*baselines, *usual)} | dict(chosen)
    estimates = [fits.estimate(*pair) for pair in methods.items()]
    errors = np.array([each.params for each in estimates]) - sample.params
    failed = ~np.isfinite(errors).all(axis=2)
    with np.errstate(all="ignore"):
        named = {"mse": np.einsum("erk,erk->er", errors, errors)}
        named |= linear_losses(sample, errors) if is_linear else glm_losses(sample, estimates)
        losses = np.array(list(named.values()))
        failed |= np.isnan(losses).any(axis=0)
        errors[failed] = losses[:, failed] = np.nan
        sums = PairSums.of(losses), error_sums(errors), np.fmax.reduce(losses, axis=2)
        return _Sums(baselines, tuple(methods), tuple(named), *sums)


def _figures(sums: _Sums) -> dict[str, Floats]:
    bias2, variance = bias_and_variance(sums.errors)
    estimates, ratios = {"bias2": bias2, "variance": variance}, sums.losses.ratios()
    estimates |= sums.by_loss(sums.losses.means())
    for j, name in enumerate(sums.baselines):
        estimates |= sums.by_loss(Estimate(ratios.value[..., j], ratios.se[..., j]), f"_vs_{name}")
    worst = {"kl_worst": sums.worst[sums.names.index("kl")]} if "kl" in sums.names else {}
    return with_errors(estimates) | worst


def risk(
    designs: Any,
    estimators: Any = None,
    *,
    replications: int = 1000,
    rng: Any = None,
    workers: int | Executor = -1,
    block_size: int = 500,
) -> Study:
    """Estimate estimators' bias, variance and mean squared errors, beside the full model's.

    Parameters
    ----------
    designs, replications, rng, workers, block_size
        As for `coverage`.
    estimators : str, choice or callable, or sequence or mapping of them, optional
        Names such as "iterate" and "mma"; results of `estimator`; or functions of a `Sample` that
        return a fit, or parameters of shape (R, k) with NaN for a failure. "ols" and "ridge" are
        always studied too, and a mapping may give either label another meaning. For designs with a
        family, "glm" takes their place. The default is "iterate", or with a family "average".

    Returns
    -------
    Study
        With the figures bias2, variance and mse, each summed over `params`; prediction, the mean
        squared error of the fitted means at the sample's own rows; and the paired ratios
        mse_vs_ols, prediction_vs_ols, mse_vs_ridge and prediction_vs_ridge. The squared bias is
        estimated without bias, so it can fall just below 0.

        With a family the ratios end in _vs_glm, and there is one more loss: kl, the mean over the
        rows of the Kullback–Leibler divergence from the truth, at a dispersion of 1. kl_worst is
        its greatest value in any replication.
    """
    functions, described = read_designs(designs)
    chosen = {}
    if estimators is not None:
        chosen = read_methods(estimators, "estimators", EstimatorChoice, estimator)
    replications = options.whole("replications", replications, 2)
    measure = functools.partial(_measure, chosen)
    totals = simulate(measure, functions, replications, block_size, rng, workers)
    if len({sums.baselines for sums in totals}) > 1:
        raise ValueError(_MIXED)

    def failed(counts: Floats) -> dict[str, Any]:
        return {"failed": replications - counts[0].astype(np.int64)}

    with np.errstate(all="ignore"):
        figures = [_figures(sums) | failed(sums.losses.successes()) for sums in totals]
        paired = [
            with_errors(sums.by_loss(sums.losses.differences())) | failed(sums.losses.count)
            for sums in totals
        ]
    notes = [f"{replications:,} replications of each design"]
    return assemble("Risk study", notes, described, totals[0].labels, figures, paired)
