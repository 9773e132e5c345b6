"""Least squares, ridge, the iteration estimator and the model average, side by side."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast

import numpy as np

from .averaging.entry import average
from .averaging.enumeration import read_for_candidates
from .averaging.models import Subsets
from .data.absorbing import hold_out
from .data.rows import Rows
from .data.sources import compressed, need_rows, read
from .data.splits import Splits, Splitter, read_splits
from .inference.covariances.choice import read_cov_type
from .kernels.arrays import Floats, Ints
from .results.fit import Fit
from .shrinkage.iteration import iterate
from .shrinkage.ols import ols
from .shrinkage.ridge import ridge
from .support import options
from .support.names import CovType, Missing
from .support.tables import Table
from .support.workers import check_workers

# From so many terms on, a search finds the weighted subsets several times sooner than a listing.
_SEARCHED_TERMS = 17


class _Score(NamedTuple):
    """One method's weighted squared errors, fold after fold, and its fit of all the rows."""

    squares: Floats
    edf: float
    length: float
    seconds: float


def _fit_fold(method: Callable[..., Fit], train: Rows, settings: dict[str, Any]) -> Fit:
    """Fit for prediction alone, which needs no list of the candidates that have no weight."""
    if method is average and len(train.schema.terms) >= _SEARCHED_TERMS:
        with contextlib.suppress(ValueError, RuntimeError):  # a search has limits of its own
            return average(train, models=Subsets(search=True), **settings)
    return method(train, **settings)


def _score(method: Callable[..., Fit], rows: Rows, splits: Splits, workers: int) -> _Score:
    settings = {"cov_type": "classical", "workers": workers}  # no other changes a prediction
    squares = []
    with options.quiet():  # lack of rank is what the other methods are for
        for fitted, scored in splits.folds:
            train, rest = hold_out(rows, ~fitted[None])
            test = rest.pick(np.flatnonzero(scored[~fitted]))
            errors = test.Y[0, :, 0] - _fit_fold(method, train, settings)._predict(test.X)[0]
            squares.append((errors * test.all_roots[0]) ** 2)
        start = time.perf_counter()
        fit = method(rows, **settings)
        seconds = time.perf_counter() - start
    whole = compressed(rows, workers, find_copies=False).data
    slopes = fit.coef * whole.columns.norm[0, :-1] / math.sqrt(whole.facts.weight[0])
    return _Score(np.concatenate(squares), fit.edf, float(np.linalg.norm(slopes)), seconds)


def _independent_units(rows: Rows, splits: Splits) -> Ints:
    """Label the scored rows by cluster, by block of time, or else each by itself."""
    scored = [np.flatnonzero(mask) for _, mask in splits.folds]
    units, clusters = np.concatenate(scored), rows.grouping.clusters
    if rows.grouping.in_order:
        return np.repeat(np.arange(len(scored)), [own.size for own in scored])
    if clusters is not None and any(np.ptp(clusters[fitted]) == 0 for fitted, _ in splits.folds):
        raise ValueError("compare needs at least 2 clusters outside each fold")
    return np.unique_inverse(units if clusters is None else clusters[units])[1]


def _mean_error(squares: Floats, units: Ints) -> float:
    """Return the standard error of the mean, from independent units of rows."""
    size, count = squares.max() or 1.0, units.max() + 1
    if count < 2:
        return math.nan
    sums = np.bincount(units, (squares - squares.mean()) / size)
    return float(math.sqrt(sums @ sums * count / (count - 1)) * size / units.size)


def compare(
    X: Any,
    y: Any = None,
    *,
    folds: int | Splitter | Iterable[tuple[Any, Any]] = 10,
    rng: Any = 0,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> Table:
    """Cross-validate `ols`, `ridge`, `iterate` and `average`, each with its defaults.

    All tuning happens inside the folds. If some fold cannot fit the average, a note says why.
    From 17 terms on, the folds search the subsets, as under ``subsets(search=True)``.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`, with one response and its rows.
    folds : int, splitter, or iterable of (train, test), default 10
        The number of folds; one for each row or cluster if there are fewer of those. They hold
        whole clusters. Under "hac" and "newey-west" they are blocks from the later half of the
        rows, each predicted from the rows before it. A scikit-learn splitter gets any `cluster` as
        its groups. Its positions, like those of pairs, count any rows that are dropped.
    rng : int or numpy.random.Generator, default 0
        Shuffles the rows into folds.

    Returns
    -------
    Table
        For each method: `cv_mse`, the mean weighted squared error on held-out rows, and `cv_se`,
        its standard error over those rows, their clusters or the blocks of time; then, on all the
        data, `edf`, the `length` of the standardised coefficients, and the fit's `seconds`.
    """
    workers = check_workers(workers)
    choice = read_cov_type(cov_type, lags, "classical", workers)
    arguments = X, y, data, intercept, sample_weight, missing, cluster, absorb
    source = choice.check(read(*arguments))
    rows = need_rows(source if isinstance(source, Rows) else None, "compare")
    if rows.schema.layout != "single":
        raise ValueError("compare takes one response; for a batch use fastiter.studies.risk")
    count = np.count_nonzero(rows.all_roots)
    if count < 3:
        raise ValueError(f"compare needs at least 3 rows, not {count}")
    table = (data if y is None else y) if isinstance(X, str) else X
    splits = read_splits(folds, rows, table, rng)
    units = _independent_units(rows, splits)
    notes = [f"{splits.description} of {count:,} rows, with all tuning inside the folds"]
    scores = {own.__name__: _score(own, rows, splits, workers) for own in (ols, ridge, iterate)}
    try:
        if rows.schema.encoding and rows.schema.encoding.reliances:
            rows = cast(Rows, choice.check(read_for_candidates(Subsets(), *arguments)))
        scores["average"] = _score(average, rows, splits, workers)
    except ValueError as error:
        notes.append(f"The average is left out, because a fold cannot fit it: {error}")
    columns = {
        "method": list(scores),
        "cv_mse": [score.squares.mean() for score in scores.values()],
        "cv_se": [_mean_error(score.squares, units) for score in scores.values()],
    }
    for name in "edf", "length", "seconds":
        columns[name] = [getattr(score, name) for score in scores.values()]
    return Table(columns, "Comparison of estimators", notes, "method")
