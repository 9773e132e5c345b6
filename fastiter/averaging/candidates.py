"""The candidates' own fits, and the steps from them to an average."""

from typing import Any

import numpy as np

from ..data.compressed import Compressed, compress_rows
from ..data.numbers import as_floats
from ..data.reading import compressed, read, read_rows
from ..data.rows import Rows
from ..inference.contrasts import Basis, Tile, express
from ..inference.sandwich import fail_without_hc3, is_robust, with_hc3
from ..kernels.arrays import Bools, Floats
from ..kernels.candidates import average_parameters, invert_averages
from ..kernels.layout import COUNT, NORM, OFFSET, ORIGIN
from ..kernels.pieces import WEIGHT_SUM_TOLERANCE
from ..results.compressed import read_contrasts
from ..results.fit import warn_of_failures
from ..support import options
from ..support.records import cached, record
from ..support.tables import read_only
from ..support.workers import check_workers, in_blocks, run
from .criteria import Weighing, check_criterion, likelihood_constant, weigh
from .fit import AverageFit
from .forest import Forest
from .models import Subsets
from .support import NO_FITS, Projection, Support
from .tree import build_tree

_ALL_SUBSETS = Subsets()

# Residuals are kept, for the next criterion to use, up to this many entries.
_KEPT_ENTRIES = 2**21

_FAILURES = (
    "no residual degrees of freedom, a row of leverage 1 under jma or hc3, or no usable candidate"
)


@record
class Candidates:
    """The least-squares fits of M candidates. In a batch, results gain a leading axis."""

    _forest: Forest
    _given_sigma2: float | None

    @property
    def models(self) -> Bools:
        """Which terms each candidate holds, of shape (M, terms)."""
        return read_only(self._models)

    @property
    def term_names(self) -> tuple[str, ...]:
        """The names that go with the columns of `models`."""
        return self._forest.data.schema.terms

    @property
    def nobs(self) -> Any:
        """The number of rows of positive weight."""
        return self._forest.data.nobs

    @property
    def k(self) -> Any:
        """Each candidate's rank: its independent coefficients, the intercept included."""
        return self._per_design(self._fitted.k.astype(np.int64))

    @property
    def df_resid(self) -> Any:
        """Each candidate's residual degrees of freedom."""
        return self._per_design(
            (self._forest.data.facts[:, COUNT, None] - self._fitted.k).astype(np.int64)
        )

    @property
    def usable(self) -> Any:
        """False for a candidate that no criterion weighs: it has no residual df, or an idle term."""
        return self._per_design(~np.isnan(self._fitted.priced))

    @property
    def rss(self) -> Any:
        """Each candidate's weighted residual sum of squares."""
        data = self._forest.data
        return data.schema.present(data.to_user_squares(self._fitted.rss))

    @property
    def loglik(self) -> Any:
        """Each candidate's maximised normal log-likelihood, as R's `logLik` gives it."""
        data = self._forest.data
        with np.errstate(divide="ignore"):
            fitted = data.facts[:, COUNT, None] * np.log(self._fitted.rss)
        return data.schema.present(-0.5 * (fitted + likelihood_constant(self._forest)))

    @property
    def sigma2(self) -> Any:
        """The error variance: the user's, or else the full model's RSS over its df."""
        data = self._forest.data
        return data.schema.present(data.user_variance(self._given_sigma2))

    def estimates(self, contrast: Any) -> tuple[Floats, Floats]:
        """Compute each candidate's estimate of c′params, and its standard error.

        Parameters
        ----------
        contrast : array_like of shape (parameters,) or (n, parameters), or mapping
            As for a fit's `interval`. The intercept comes first.

        Returns
        -------
        estimates, se : ndarray of shape (..., M)
            The leading axes are the batch's, then the contrasts'.
        """
        forest, data, count = self._forest, self._forest.data, self._forest.count
        contrasts, one = read_contrasts(contrast, data)
        n = contrasts.leads.shape[1]
        estimates, se = np.empty((2, data.replications, n, count))

        def task(first: int, last: int) -> None:
            tile: Tile = express(forest.basis, contrasts, first, last, slice(None))
            starts, everyone = (
                np.arange(last - first + 1) * count,
                np.tile(np.arange(count), last - first),
            )
            offsets, errors = (
                a.reshape(n, -1, count).swapaxes(0, 1)
                for a in forest.estimates(tile, starts, everyone)[:2]
            )
            size = np.nan_to_num(tile.size)[:, :, None]
            estimates[first:last], se[first:last] = (
                tile.base[:, :, None] + size * offsets,
                size * errors,
            )

        if n:
            in_blocks(task, data.replications, 500 + 100 * n * count, forest.workers)
        return data.schema.present(estimates[:, 0] if one else estimates), data.schema.present(
            se[:, 0] if one else se
        )

    def weights(
        self,
        criterion: str = "mmae",
        *,
        l2_ratio: float = 0.1,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
    ) -> Floats:
        """Weigh the candidates.

        Parameters
        ----------
        criterion, l2_ratio
            As for `average`.
        X, y, sample_weight : optional
            The data again, as first given, for "jma" and "hrcp": candidates hold no rows.

        Returns
        -------
        ndarray of shape (M,)
        """
        criterion, ratio = check_criterion(criterion, l2_ratio)
        rows = (
            self._same_rows(criterion, X, y, sample_weight)
            if criterion in ("jma", "hrcp")
            else None
        )
        forest = self._forest
        fitted = self._fitted if self._keeps_residuals else None
        weights = weigh(forest, rows, criterion, ratio, self._given_sigma2, fitted).support.dense(
            forest.count
        )
        warn_of_failures(weights, _FAILURES)
        return weights[0] if forest.data.schema.layout == "single" else weights

    def average(self, weights: Any) -> AverageFit:
        """Average the candidates with any weights.

        Parameters
        ----------
        weights : array_like of shape (M,), or (R, M) in a batch
            Weights that are 0 or more and sum to 1. In a batch, a row of NaN is a failed replication.

        Returns
        -------
        AverageFit
        """
        data, values = self._forest.data, as_floats(weights, "weights")
        shape, batch = (data.replications, self._forest.count), data.schema.layout != "single"
        if values.shape != shape[1:] and not (batch and values.shape == shape):
            raise ValueError(
                f"weights has shape {values.shape}, but must have shape {shape[1:]}"
                + f" or {shape}" * batch
            )
        values = np.broadcast_to(values, shape)
        totals = values.sum(axis=1, keepdims=True)
        valid = np.abs(totals[:, 0] - 1) <= WEIGHT_SUM_TOLERANCE
        if (values < 0).any() or not (valid.all() or (batch and np.isnan(values[~valid]).all())):
            raise ValueError(
                f"weights must be 0 or more and sum to 1; the first that fail sum to {totals[np.argmin(valid), 0]:.9g}"
            )
        if (data.df <= 0).any() and (
            values * (self._fitted.k >= data.facts[:, COUNT, None]) > 0
        ).any():
            raise ValueError(
                "weights must be 0 for a candidate with no residual degrees of freedom"
            )
        shares = np.divide(values, totals, order="C")
        fail_without_hc3(self._forest.basis, shares)
        fits = self.__dict__.get("_fitted", NO_FITS)  # use them if they have been computed
        return self._average(Weighing(Support.of(shares, fits), "given"))

    def __repr__(self) -> str:
        return f"Candidates(models={self._forest.count}, terms={len(self.term_names)})"

    def __len__(self) -> int:
        return self._forest.count

    @cached
    def _models(self) -> Bools:
        return self._forest.tree.models()

    @property
    def _keeps_residuals(self) -> bool:
        return self._forest.count * self._forest.data.z.size <= _KEPT_ENTRIES

    @cached
    def _fitted(self) -> Projection:
        forest, keep = self._forest, self._keeps_residuals
        parts = run(lambda span: forest.project(*span, keep, True), forest.spans(), forest.workers)
        if len(parts) == 1:
            return parts[0]
        residuals, rss, k, priced = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Projection(
            residuals, rss, k[: len(forest.data.facts)], priced[: len(forest.data.facts)]
        )

    def _per_design(self, values: Any) -> Any:
        return self._forest.data.schema.present(self._forest.data.spread(values))

    def _same_rows(self, criterion: str, X: Any, y: Any, sample_weight: Any) -> Rows:
        data, unused = self._forest.data, self._forest.tree.unused
        if X is None:
            raise ValueError(
                f'criterion="{criterion}" needs the rows again: pass X= and y=, and any sample_weight='
            )
        rows = read_rows(
            X,
            y,
            None,
            data.schema.intercept,
            sample_weight,
            "drop" if data.schema.dropped else "raise",
        )
        again = compress_rows(rows, self._forest.workers)
        if again.columns.shape == data.columns.shape:
            again = again if unused is None else again.restricted(~unused)
            # Means and lengths show other columns, and X′y shows rows that were paired otherwise.
            pairs = [
                (a.columns[:, NORM], a.columns[:, ORIGIN] + a.columns[:, OFFSET], a.z @ a.factor)
                for a in (again, data)
            ]
            sizes = data.columns[:, NORM], data.columns[:, NORM] + np.abs(pairs[1][1]), 1.0
            if all(
                (np.abs(a - b) <= 1e-8 * size).all()
                for a, b, size in zip(*pairs, sizes, strict=True)
            ):
                return rows
        raise ValueError(
            "X, y and sample_weight are not the data that these candidates were fitted to"
        )

    def _average(self, weighing: Weighing) -> AverageFit:
        forest, data, tree = self._forest, self._forest.data, self._forest.tree
        schema, count, support = data.schema, data.replications, weighing.support
        params, totals = np.empty((count, schema.p + schema.intercept)), np.empty((count, 2))

        def walk(first: int, last: int) -> None:
            own, (starts, chosen, weights, _) = slice(first, last), support.span(first, last)
            average_parameters(
                *forest.walk(tree.nodes[chosen]),
                data.z,
                first,
                starts,
                weights,
                params[own],
                totals[own],
            )

        if not support.leftovers.size or in_blocks(
            invert_averages, count, 50 + schema.p**2 / 4, forest.workers,
            tree.table, tree.term_starts, tree.nodes[support.candidates], data.inverse, data.z,
            data.columns, data.facts, support.starts, support.leftovers, params, totals,
        ):  # fmt: skip
            in_blocks(
                walk, count, 300 + support.weights.size / count * 5 * schema.p, forest.workers
            )
        return AverageFit(
            schema,
            params,
            data,
            self._given_sigma2,
            forest.workers,
            self,
            forest,
            weighing,
            totals,
        )


def _plant(
    source: Rows | Compressed, models: Any, sigma2: Any, cov_type: str, workers: int
) -> tuple[Candidates, Rows | None]:
    workers, robust = check_workers(workers), is_robust(cov_type)
    sigma2 = None if sigma2 is None else options.positive("sigma2", sigma2)
    count = source.Y.shape[1] if isinstance(source, Rows) else int(source.facts[0, COUNT])
    tree = build_tree(models, source.schema, count)
    data, rows = compressed(source, workers)
    if tree.unused is not None:  # the full model is the union of the candidates
        data = data.restricted(~tree.unused)
    basis = Basis(data, data.inverse, data.z, None)
    basis = with_hc3(basis, rows, data.basis, workers) if robust else basis
    if robust and data.schema.layout == "single" and not data.df[0]:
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
    return _plant(
        read(X, y, data, intercept, sample_weight, missing), models, sigma2, cov_type, workers
    )[0]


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
    found, rows = _plant(
        read(X, y, data, intercept, sample_weight, missing), models, sigma2, cov_type, workers
    )
    fit = found._average(weigh(found._forest, rows, criterion, ratio, found._given_sigma2))
    if fit._schema.layout != "single":
        warn_of_failures(fit._params, _FAILURES)
    return fit
