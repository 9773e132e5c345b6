"""Least squares, ridge, the iteration estimator and the model average, side by side."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .averaging.entry import average
from .averaging.enumeration import read_for_candidates
from .averaging.models import Subsets
from .data.absorbing import hold_out
from .data.rows import Rows
from .data.sources import compressed, need_rows, read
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

# Past this many terms, all subsets in every fold would dwarf the rest of the comparison.
_AVERAGED_TERMS = 16


def _mean_errors(squares: Floats, units: Ints) -> Floats:
    """Return the standard error of each method's mean, from independent units of rows."""
    size, count = squares.max() or 1.0, units.max() + 1
    centred = (squares - squares.mean(axis=1, keepdims=True)) / size
    sums = np.array([np.bincount(units, own) for own in centred])
    errors: Floats = np.sqrt(np.vecdot(sums, sums) * count / (count - 1)) * size / units.size
    return errors


def compare(
    X: Any,
    y: Any = None,
    *,
    folds: int = 10,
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

    All tuning happens inside the folds. The average takes part if there are at most 16 terms and
    its full model has residual degrees of freedom in every fold.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`, with one response and its rows. Folds hold whole clusters, or under "hac"
        and "newey-west" contiguous blocks.
    folds : int, default 10
        The number of folds; one for each row or cluster if there are fewer of those.
    rng : int or numpy.random.Generator, default 0
        Shuffles the rows into folds.

    Returns
    -------
    Table
        For each method: `cv_mse`, the mean weighted squared error on held-out rows, and `cv_se`,
        its standard error over those rows or their clusters; then, on all the data, `edf`, the
        `length` of the standardised coefficients, and the `seconds` that the fit took.
    """
    workers = check_workers(workers)
    folds = options.whole("folds", folds, 2)
    choice = read_cov_type(cov_type, lags, "classical", workers)
    arguments = X, y, data, intercept, sample_weight, missing, cluster, absorb
    source = choice.check(read(*arguments))
    rows = need_rows(source if isinstance(source, Rows) else None, "compare")
    if rows.schema.layout != "single":
        raise ValueError("compare takes one response; for a batch use fastiter.studies.risk")
    whole = compressed(rows, workers).data
    count, schema = int(whole.facts.rows[0]), rows.schema
    if count < 3:
        raise ValueError(f"compare needs at least 3 rows, not {count}")
    labels = rows.folds(min(folds, count), options.generator(rng))
    folds, live, clusters = int(labels.max()) + 1, labels[0] >= 0, rows.grouping.clusters
    units = np.arange(count) if clusters is None else np.unique_inverse(clusters[live])[1]
    if any(
        np.ptp(units[labels[0, live] != fold]) == 0
        for fold in range(folds if clusters is not None else 0)
    ):
        raise ValueError("compare needs at least 2 clusters outside each fold")
    methods: dict[str, Callable[..., Fit]] = {"ols": ols, "ridge": ridge, "iterate": iterate}
    notes = [f"{folds}-fold cross-validation of {count:,} rows, with all tuning inside the folds"]
    distinct = count if whole.distinct is None else whole.distinct[0]
    if len(schema.terms) > _AVERAGED_TERMS:
        notes.append(f"The average is left out: it is compared on at most {_AVERAGED_TERMS} terms")
    elif distinct - np.bincount(labels[0, live]).max() <= whole.facts.rank[0] + whole.shared_df:
        notes.append("The average is left out: the folds have too few rows for its full model")
    else:
        methods["average"] = average
    coded = dict.fromkeys(methods, (rows, whole))
    if "average" in methods and schema.encoding and schema.encoding.reliances:
        wide = choice.check(read_for_candidates(Subsets(), *arguments))
        assert isinstance(wide, Rows)
        coded["average"] = wide, compressed(wide, workers).data

    errors = np.zeros((len(methods), labels.shape[1]))
    fits, seconds = [], []
    settings = {"cov_type": "classical", "workers": workers}  # no other changes a prediction
    with options.quiet():  # lack of rank is what the other methods are for
        for fold in range(folds):
            held = labels == fold
            for own, (name, method) in zip(errors, methods.items(), strict=True):
                train, test = hold_out(coded[name][0], held)
                own[held[0]] = test.Y[0, :, 0] - method(train, **settings)._predict(test.X)[0]
        for name, method in methods.items():
            start = time.perf_counter()
            fits.append(method(coded[name][0], **settings))
            seconds.append(time.perf_counter() - start)
    squares = (errors * rows.all_roots)[:, live] ** 2
    root = math.sqrt(whole.facts.weight[0])
    slopes = [
        fit.coef * c.columns.norm[0, :-1] / root
        for fit, (_, c) in zip(fits, coded.values(), strict=True)
    ]
    columns = {
        "method": list(methods),
        "cv_mse": squares.mean(axis=1),
        "cv_se": _mean_errors(squares, units),
        "edf": [fit.edf for fit in fits],
        "length": [float(np.linalg.norm(each)) for each in slopes],
        "seconds": seconds,
    }
    return Table(columns, "Comparison of estimators", notes, "method")
