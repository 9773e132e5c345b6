"""The ways in to model averaging: `average`, and its first step, `candidates`."""

from typing import Any

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..data.sources import compressed
from ..inference.contrasts import Basis
from ..inference.sandwich import is_robust, with_hc3
from ..kernels.layout import COUNT
from ..results.fit import warn_of_failures
from ..support import options
from ..support.workers import check_workers
from .candidate_set import FAILURES, Candidates
from .criteria import check_criterion, weigh
from .fit import AverageFit
from .forest import Forest
from .models import Subsets
from .parameters import Averages
from .planting import build_tree, read_for_candidates

_ALL_SUBSETS = Subsets()


def _plant(
    source: Rows | Compressed, models: Any, sigma2: Any, cov_type: str, workers: int
) -> tuple[Candidates, Rows | None]:
    workers = check_workers(workers)
    robust = is_robust(cov_type)
    sigma2 = None if sigma2 is None else options.positive("sigma2", sigma2)
    count = source.Y.shape[1] if isinstance(source, Rows) else int(source.facts[0, COUNT])
    tree = build_tree(models, source.schema, count)
    data, rows = compressed(source, workers)
    if tree.unused is not None:  # the full model is the union of the candidates
        data = data.restricted(~tree.unused)
    basis = Basis(data, data.inverse, data.z, None)
    if robust:
        basis = with_hc3(basis, rows, data.basis, workers)
        if data.schema.layout == "single" and not data.df[0]:
            raise data.lacks_df('cov_type="hc3"')
    return Candidates(Forest(tree, basis, workers), sigma2), rows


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
    cov_type: str = "classical",
    workers: int = -1,
) -> Candidates:
    """Fit every candidate by least squares: the first step of `average`.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cov_type, workers
        As for `ols`.
    models, sigma2
        As for `average`.

    Returns
    -------
    Candidates
    """
    source = read_for_candidates(models, X, y, data, intercept, sample_weight, missing)
    return _plant(source, models, sigma2, cov_type, workers)[0]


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
    cov_type: str = "classical",
    workers: int = -1,
) -> AverageFit:
    """Average the least-squares fits of candidate models.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cov_type, workers
        As for `ols`. The intercept is in every candidate.
    models : Subsets, Nested, list of lists, or boolean matrix, default `subsets()`
        The candidates: `subsets`, `nested`, lists of terms by name or position, or a matrix with a
        row for each. A candidate listed twice counts once.
    criterion : {"mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"}, default "mmae"
        How to weigh them. "jma" and "hrcp" allow the errors' variances to differ.
    l2_ratio : float, default 0.1
        The share of MMAe's penalty that is quadratic; more spreads the weight more widely.
    sigma2 : float, optional
        The error variance for "mmae" and "mma". By default, that of the full model, which is the
        union of the candidates.

    Returns
    -------
    AverageFit
    """
    criterion, ratio = check_criterion(criterion, l2_ratio)
    source = read_for_candidates(models, X, y, data, intercept, sample_weight, missing)
    found, rows = _plant(source, models, sigma2, cov_type, workers)
    averages = Averages.empty(found._forest)
    weighing = weigh(found._forest, rows, criterion, ratio, found._given_sigma2, None, averages)
    fit = found._fit(weighing, averages)
    if fit._schema.layout != "single":
        warn_of_failures(fit._params, FAILURES)
    return fit
