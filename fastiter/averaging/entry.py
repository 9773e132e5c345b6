"""The ways in to model averaging: `average`, and its first step, `candidates`."""

from typing import Any

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..data.sources import compressed
from ..inference.contrasts import Basis
from ..inference.covariances.choice import Choice, read_cov_type
from ..results.fit import warn_of_failures
from ..support import options
from ..support.workers import check_workers
from .candidates import FAILURES, Candidates
from .criteria import check_criterion, prepare
from .enumeration import build_space, read_for_candidates
from .fit import AverageFit
from .linear import LinearCandidates
from .models import Subsets
from .rounded import inflation_caps
from .weighing import empty_averages, weigh

_ALL_SUBSETS = Subsets()


def _linear_candidates(
    source: Rows | Compressed, models: Any, sigma2: Any, choice: Choice
) -> tuple[LinearCandidates, Rows | None]:
    source, workers = choice.check(source), choice.settings.workers
    sigma2 = None if sigma2 is None else options.positive("sigma2", sigma2)
    count = source.Y.shape[1] if isinstance(source, Rows) else int(source.facts.rows[0])
    space = build_space(models, source.schema, count)
    data, rows, _ = compressed(source, workers)
    if space.unused is not None:  # the full model is the union of the candidates
        data = data.restricted(~space.unused)
    covariance = choice.estimate(Basis(data, data.coordinates), rows)
    if covariance.omega is not None and data.schema.layout == "single" and not data.df[0]:
        raise data.lacks_df(f'cov_type="{covariance.name}"')
    caps = inflation_caps(space, data, rows)
    return LinearCandidates(space, covariance, sigma2, workers, caps), rows


def candidates(
    X: Any,
    y: Any = None,
    *,
    models: Any = _ALL_SUBSETS,
    sigma2: float | None = None,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: str | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> Candidates[AverageFit]:
    """Fit every candidate by least squares: the first step of `average`.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`.
    models, sigma2
        As for `average`.

    Returns
    -------
    Candidates
    """
    choice = read_cov_type(cov_type, lags, "adaptive", check_workers(workers))
    source = read_for_candidates(
        models, X, y, data, intercept, sample_weight, missing, cluster, absorb
    )
    fits, _ = _linear_candidates(source, models, sigma2, choice)
    return Candidates(fits, AverageFit._of)


def average(
    X: Any,
    y: Any = None,
    *,
    models: Any = _ALL_SUBSETS,
    criterion: str = "mmae",
    l2_ratio: float = 0.1,
    sigma2: float | None = None,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: str | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> AverageFit:
    """Average the least-squares fits of candidate models.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`. The intercept is in every candidate.
    models : Subsets, Nested, list of lists, or boolean matrix, default `subsets()`
        The candidates: `subsets`, `nested`, lists of terms by name or position, or a matrix with a
        row for each. A candidate listed twice counts once.
    criterion : {"mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"}, default "mmae"
        How to weigh them. "jma" and "hrcp" allow the errors' variances to differ, and "hrcp"
        takes its penalty from any `cov_type` but "classical" and "adaptive".
    l2_ratio : float, default 0.1
        The share of MMAe's penalty that is quadratic; more spreads the weight more widely.
    sigma2 : float, optional
        The error variance for "mmae" and "mma". By default, that of the full model, which holds
        every term or, for lists of terms, their union.

    Returns
    -------
    AverageFit
    """
    criterion, ratio = check_criterion(criterion, l2_ratio)
    choice = read_cov_type(cov_type, lags, "adaptive", check_workers(workers))
    source = read_for_candidates(
        models, X, y, data, intercept, sample_weight, missing, cluster, absorb
    )
    fits, rows = _linear_candidates(source, models, sigma2, choice)
    averages = empty_averages(fits)
    weighing = weigh(prepare(fits, rows, criterion, ratio), None, averages)
    fit = AverageFit._of(Candidates(fits, AverageFit._of), weighing, averages)
    if fit._schema.layout != "single":
        warn_of_failures(fit._params, FAILURES)
    return fit
