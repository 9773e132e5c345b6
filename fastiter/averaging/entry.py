"""The ways in to model averaging: `average`, and its first step, `candidates`."""

from typing import Any

from ..inference.covariances.choice import read_cov_type
from ..results.fit import warn_of_failures
from ..support.workers import check_workers
from .candidates import FAILURES, Candidates
from .criteria import check_criterion
from .enumeration import read_for_candidates
from .fit import AverageFit
from .models import Subsets
from .steps import averaged, linear_candidates, listed

_ALL_SUBSETS = Subsets()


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
    fits, _ = linear_candidates(source, models, sigma2, choice)
    return Candidates(listed(fits), AverageFit._of)


def average(
    X: Any,
    y: Any = None,
    *,
    models: Any = _ALL_SUBSETS,
    criterion: str = "mmae",
    l2_ratio: float = 0.1,
    penalty: float | None = None,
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
    penalty : float, optional
        Multiplies σ² in the penalties of "mmae" and "mma". By default it is 1 up to 22 terms, and 2
        beyond, where choosing among so many subsets would overfit.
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
    linear, rows = linear_candidates(source, models, sigma2, choice)
    fits, weighing, averages = averaged(linear, rows, criterion, ratio, penalty)
    fit = AverageFit._of(Candidates(fits, AverageFit._of), weighing, averages)
    if fit._schema.layout != "single":
        warn_of_failures(fit._params, FAILURES)
    return fit
