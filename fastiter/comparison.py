"""Least squares, ridge, the iteration estimator and the model average, side by side."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .averaging.entry import average
from .averaging.enumeration import read_for_candidates
from .averaging.models import Subsets
from .data.rows import Rows
from .data.sources import compressed, need_rows, read
from .inference.covariances import read_cov_type
from .results.fit import Fit
from .shrinkage.iteration import iterate
from .shrinkage.ols import ols
from .shrinkage.ridge import ridge
from .support import options
from .support.tables import Table
from .support.workers import check_workers

# Past this many terms, all subsets in every fold would dwarf the rest of the comparison.
_AVERAGED_TERMS = 16


def compare(
    X: Any,
    y: Any = None,
    *,
    folds: int = 10,
    rng: Any = 0,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    cov_type: str = "classical",
    workers: int = -1,
) -> Table:
    """Cross-validate `ols`, `ridge`, `iterate` and `average`, each with its defaults.

    All tuning happens inside the folds. The average takes part if there are at most 16 terms and
    its full model has residual degrees of freedom in every fold.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cov_type, workers
        As for `ols`, with one response and its rows.
    folds : int, default 10
        The number of folds; one for each row if there are fewer rows.
    rng : int or numpy.random.Generator, default 0
        Shuffles the rows into folds.

    Returns
    -------
    Table
        For each method: `cv_mse`, the mean weighted squared error on held-out rows, and `cv_se`,
        its standard error over those rows; then, on all the data, `edf`, the `length` of the
        standardised coefficients, and the `seconds` that the fit took.
    """
    workers = check_workers(workers)
    folds = options.whole("folds", folds, 2)
    read_cov_type(cov_type)  # it changes no prediction
    source = read(X, y, data, intercept, sample_weight, missing)
    rows = need_rows(source if isinstance(source, Rows) else None, "compare")
    if rows.schema.layout != "single":
        raise ValueError("compare takes one response; for a batch use fastiter.studies.risk")
    whole = compressed(rows, workers).data
    count, schema = int(whole.facts.rows[0]), rows.schema
    if count < 3:
        raise ValueError(f"compare needs at least 3 rows, not {count}")
    folds = min(folds, count)
    labels = rows.folds(folds, options.generator(rng))
    methods: dict[str, Callable[..., Fit]] = {"ols": ols, "ridge": ridge, "iterate": iterate}
    notes = [f"{folds}-fold cross-validation of {count:,} rows, with all tuning inside the folds"]
    distinct = count if whole.distinct is None else whole.distinct[0]
    if len(schema.terms) > _AVERAGED_TERMS:
        notes.append(f"The average is left out: it is compared on at most {_AVERAGED_TERMS} terms")
    elif distinct - math.ceil(count / folds) <= whole.facts.rank[0] + schema.intercept:
        notes.append("The average is left out: the folds have too few rows for its full model")
    else:
        methods["average"] = average
    coded = dict.fromkeys(methods, (rows, whole))
    if "average" in methods and schema.encoding and schema.encoding.reliances:
        wide = read_for_candidates(Subsets(), X, y, data, intercept, sample_weight, missing)
        assert isinstance(wide, Rows)
        coded["average"] = wide, compressed(wide, workers).data

    errors = np.zeros((len(methods), labels.shape[1]))
    fits, seconds = [], []
    with options.quiet():  # lack of rank is what the other methods are for
        for fold in range(folds):
            held = np.flatnonzero(labels[0] == fold)
            for own, (name, method) in zip(errors, methods.items(), strict=True):
                train, test = coded[name][0].only(labels != fold), coded[name][0].take(held)
                own[held] = test.Y[0, :, 0] - method(train, workers=workers)._predict(test.X)[0]
        for name, method in methods.items():
            start = time.perf_counter()
            fits.append(method(coded[name][0], workers=workers))
            seconds.append(time.perf_counter() - start)
    squares = (errors * rows.all_roots)[:, labels[0] >= 0] ** 2
    root = math.sqrt(whole.facts.weight[0])
    slopes = [
        fit.coef * c.columns.norm[0, :-1] / root
        for fit, (_, c) in zip(fits, coded.values(), strict=True)
    ]
    unit = squares.max() or 1.0
    columns = {
        "method": list(methods),
        "cv_mse": squares.mean(axis=1),
        "cv_se": (squares / unit).std(axis=1, ddof=1) * unit / math.sqrt(count),
        "edf": [fit.edf for fit in fits],
        "length": [float(np.linalg.norm(each)) for each in slopes],
        "seconds": seconds,
    }
    return Table(columns, "Comparison of estimators", notes, "method")
