"""The ways in to model averaging: `average`, and its first step, `candidates`."""

import re
from typing import Any

from ..generalized.families import read_family
from ..generalized.full_model import FAILURES as GLM_FAILURES
from ..generalized.responses import Given
from ..inference.covariances.choice import Choice, read_cov_type
from ..results.fit import warn_of_failures
from ..support.names import CovType, CriterionName, Family, Link, Missing
from ..support.workers import check_workers
from .candidates import FAILURES, Candidates
from .criteria import INFORMATION, check_criterion
from .enumeration import read_for_candidates
from .fit import AverageFit
from .glm_candidates import GLMCandidates
from .glm_fit import GLMAverageFit
from .glm_setup import exact_if_possible, generalized_candidates, warn_of_separation
from .models import Subsets
from .steps import averaged, linear_candidates, listed

_ALL_SUBSETS = Subsets()
_OFFSET = re.compile(r"(?<![\w.`])offset\s*\(")


def _is_linear(X: Any, family: object, link: object, offset: Any, trials: Any) -> bool:
    """Return whether least squares fits the candidates as they stand."""
    if not (offset is trials is None) or (isinstance(X, str) and _OFFSET.search(X)):
        return False
    return (family, link) == ("gaussian", None) or read_family(family, link).name == "gaussian"


def _glm_candidates(
    given: Given,
    family: tuple[object, object],
    models: Any,
    linear_only: dict[str, Any],
    choice: Choice,
    stands_in: bool,
) -> GLMCandidates:
    kind = read_family(*family)
    for name, value in linear_only.items():
        if value is not None:
            advice = '; use a term C(group) and subsets(always="C(group)")' * (name == "absorb")
            raise ValueError(f"{name}= is for linear models, with no family or offset{advice}")
    return generalized_candidates(given, kind, models, choice, stands_in)


def candidates(
    X: Any,
    y: Any = None,
    *,
    models: Any = _ALL_SUBSETS,
    sigma2: float | None = None,
    family: Family = "gaussian",
    link: Link | None = None,
    offset: Any = None,
    trials: Any = None,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> Candidates[AverageFit]:
    """Fit every candidate: the first step of `average`.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`.
    models, sigma2, family, link, offset, trials
        As for `average`.

    Returns
    -------
    Candidates
    """
    choice = read_cov_type(cov_type, lags, "adaptive", check_workers(workers))
    if not _is_linear(X, family, link, offset, trials):
        given = Given(X, y, data, intercept, sample_weight, missing, cluster, offset, trials)
        linear_only = {"sigma2": sigma2, "absorb": absorb}
        glms = _glm_candidates(given, (family, link), models, linear_only, choice, True)
        warn_of_separation(glms)
        listed(glms)
        return Candidates(exact_if_possible(glms), GLMAverageFit._of)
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
    criterion: CriterionName = "mmae",
    l2_ratio: float = 0.1,
    penalty: float | None = None,
    sigma2: float | None = None,
    family: Family = "gaussian",
    link: Link | None = None,
    offset: Any = None,
    trials: Any = None,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> AverageFit:
    """Average the fits of candidate models, linear or generalized linear.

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
        Multiplies σ² in the penalties of "mmae" and "mma". By default it is 1, but 2 for
        `subsets` of over 22 terms, where choosing among so many would overfit.
    sigma2 : float, optional
        The error variance for "mmae" and "mma". By default, that of the full model, which holds
        every term or, for lists of terms, their union.
    family, link, offset, trials
        As for `glm`; "gaussian" by default. With a family, "mmae" and "mma" weigh the candidates on
        the full model's last weighted least-squares step, and fit those with weight exactly. The
        information criteria fit them all, and for a quasi family are QAIC, QAICc and QBIC.

    Returns
    -------
    AverageFit
        With a family or an offset, a `GLMAverageFit`.
    """
    name, ratio = check_criterion(criterion, l2_ratio)
    choice = read_cov_type(cov_type, lags, "adaptive", check_workers(workers))
    if not _is_linear(X, family, link, offset, trials):
        given = Given(X, y, data, intercept, sample_weight, missing, cluster, offset, trials)
        linear_only, stands_in = {"sigma2": sigma2, "absorb": absorb}, name not in INFORMATION
        glms = _glm_candidates(given, (family, link), models, linear_only, choice, stands_in)
        fits, weighing, averages = averaged(glms, None, name, ratio, penalty)
        fit = GLMAverageFit._of(Candidates(fits, GLMAverageFit._of), weighing, averages)
        warn_of_separation(glms)
        warn_of_failures(fit._params, GLM_FAILURES)
        return fit
    source = read_for_candidates(
        models, X, y, data, intercept, sample_weight, missing, cluster, absorb
    )
    linear, rows = linear_candidates(source, models, sigma2, choice)
    fits, weighing, averages = averaged(linear, rows, name, ratio, penalty)
    fit = AverageFit._of(Candidates(fits, AverageFit._of), weighing, averages)
    if fit._schema.layout != "single":
        warn_of_failures(fit._params, FAILURES)
    return fit
