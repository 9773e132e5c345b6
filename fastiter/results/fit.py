"""What every fit has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
lazy from pandas import DataFrame

from ..data.bad_values import check_new_rows, with_nan_rows
from ..data.effects import Effects, Placed
from ..data.new_rows import NewRows, read_new_rows
from ..data.schema import Schema
from ..kernels.arrays import Bools, Floats
from ..support import options
from ..support.tables import Table, format_cell
from ..support.workers import blas_for
from .prediction import apply_params
from .summary import Units, batch_columns, heading, single_columns


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """An immutable fit. In a batch, each attribute gains a leading axis of replications."""

    _title: ClassVar[str]
    # The attributes that describe the fit: those with one value, and those with one a replication.
    _options: ClassVar[tuple[str, ...]] = ()
    _tuned: ClassVar[tuple[str, ...]] = ()

    _schema: Schema
    _params: Floats

    @property
    def params(self) -> Any:
        """The intercept, if there is one, and then the coefficients."""
        return self._schema.present(self._params)

    @property
    def coef(self) -> Any:
        """The coefficients, in the user's units."""
        return self._schema.present(self._params[:, -self._schema.p :])

    @property
    def intercept(self) -> Any:
        """The intercept, or 0 if there is none."""
        values = self._params[:, 0] if self._schema.intercept else np.zeros(len(self._params))
        return self._schema.present(values)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names that go with `coef`."""
        return self._schema.names

    @property
    def param_names(self) -> tuple[str, ...]:
        """The names that go with `params`."""
        return self._schema.param_names

    @property
    def formula(self) -> str | None:
        """The formula as it was given, or None if there was none."""
        return self._schema.encoding.formula if self._schema.encoding else None

    @property
    def ok(self) -> Any:
        """Whether the fit could be computed. Only a replication in a batch is ever False."""
        return self._schema.present(self._succeeded)

    @property
    def nobs(self) -> Any:
        """The number of rows of positive weight."""
        return self._schema.present(self._statistic("nobs").astype(np.int64))

    @property
    def rss(self) -> Any:
        """The fit's weighted residual sum of squares."""
        return self._schema.present(self._statistic("rss"))

    @property
    def r2(self) -> Any:
        """The share of the response's sum of squares that the fit explains.

        That sum is about the mean; about 0 with no intercept; and within any absorbed effects.
        """
        return self._schema.present(self._statistic("r2"))

    @property
    def sigma2(self) -> Any:
        """The error variance: the user's, or else least squares' RSS over its residual df."""
        return self._schema.present(self._statistic("sigma2"))

    @property
    def edf(self) -> Any:
        """The effective degrees of freedom, the intercept included."""
        return self._schema.present(self._statistic("edf"))

    @property
    def se(self) -> Any:
        """The standard errors of `params`. They leave out the bias of a shrunken estimate."""
        return self._schema.present(self._se)

    @property
    def cov(self) -> Any:
        """The covariance matrix of `params`."""
        return self._schema.present(self._cov)

    def predict(self, X: Any, *, absorb: Any = None) -> Floats:
        """Predict the mean at new rows.

        Parameters
        ----------
        X : array_like of shape (rows, p), frame, mapping or sparse matrix
            Named columns are matched by name, and a formula with transforms or categories needs
            them. A bare array is in the order of `feature_names`. A fit of one variable also takes
            a series of that name, and separate problems take (R, rows, p).
        absorb : array_like or list of them, optional
            The rows' labels in each absorbed factor. By default, X's columns of those names.

        Returns
        -------
        ndarray
            Laid out as y was: (rows,), (rows, R) or (R, rows). If the fit had
            ``missing="drop"``, a row with a missing value gets NaN.

        Warns
        -----
        UserWarning
            If the data cannot speak for a row, as for an empty cell of two crossed factors.
        """
        return self._schema.like_y(self._predict_at(self._read_new_rows(X, absorb)))

    def _predict_at(self, new: NewRows) -> Floats:
        """Predict at every new row, as (R, rows), and warn of those that are unseen."""
        rows, incomplete, placed = new
        values = self._predict(rows, placed)
        if (unseen := self._unseen(rows)) is not None and unseen.any():
            (found,) = unseen.any(axis=0).nonzero()
            first = found[0] if incomplete is None else np.flatnonzero(~incomplete)[found[0]]
            options.warn(
                f"the data cannot speak for {found.size:,} of the new rows, starting with row "
                f"{first}: each has a value in a column that never varied, or a combination that "
                "never occurred. Their predictions are arbitrary, and their intervals NaN"
            )
        return values if incomplete is None else with_nan_rows(values, incomplete)

    def summary(self, *, standardize: bool = False) -> Table:
        """Describe the fit. For a batch, give the parameters' mean and spread over replications.

        Parameters
        ----------
        standardize : bool, default False
            Whether to give each coefficient for one standard deviation of its column, in standard
            deviations of the response or, in a GLM, on the link's scale. The intercept is left out.

        Returns
        -------
        Table
        """
        return self._summary(None, standardize)

    def to_frame(self) -> DataFrame:
        """Return the columns of `summary`, indexed by the parameters' names.

        Returns
        -------
        pandas.DataFrame
        """
        return self.summary().to_frame()

    def __repr__(self) -> str:
        shape = {"replications": len(self._params)} if self._schema.layout != "single" else {}
        shape |= {"nobs": self._most_rows, "columns": self._schema.p}
        settings = ", ".join(f"{k}={format_cell(v)}" for k, v in (shape | self._settings()).items())
        return f"{type(self).__name__}({settings})"

    def _statistic(self, name: str) -> Floats:
        """Return nobs, rss, r2, sigma2 or edf for each replication."""
        raise NotImplementedError

    def _errors(self, whole: bool) -> tuple[Floats, Floats | None]:
        """Return the standard errors and, if `whole`, the covariance matrices."""
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        """Return what sets this fit apart from others of its kind."""
        names = self._tuned + self._options if self._schema.layout == "single" else self._options
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _centre(self) -> tuple[Floats, Floats] | None:
        """Return a point in the data, (1 or R, p), and the fit there, if predicting needs one."""
        return None

    def _unseen(self, rows: Any) -> Bools | None:
        """Mark any new rows that the data cannot speak for, (1 or R, rows)."""
        raise NotImplementedError

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        """Return a summary's columns after the estimates, and notes on them."""
        return {"se": self.se}, []

    def _quality(self) -> dict[str, Any]:
        """Return what a single fit's summary says of how well it fits."""
        share = "within r2" if self._schema.absorbed else "r2"
        figures = {"edf": self.edf, "rss": self.rss, "sigma2": self.sigma2}
        return figures if np.isnan(r2 := self.r2) else figures | {share: r2}

    def _standard_units(self) -> Units:
        raise NotImplementedError

    def _details(self) -> tuple[Table, ...]:
        return ()

    @property
    def _most_rows(self) -> int:
        counts = self._statistic("nobs")
        return int(counts[counts.argmax()])

    @property
    def _succeeded(self) -> Bools:
        return ~np.isnan(self._params[:, 0])

    @cached_property
    def _se(self) -> Floats:
        return self._errors(False)[0]

    @cached_property
    def _cov(self) -> Floats:
        cov = self._errors(True)[1]
        assert cov is not None
        return cov

    @property
    def _effects(self) -> Effects | None:
        return None

    def _read_new_rows(self, X: Any, absorb: Any) -> NewRows:
        return read_new_rows(X, absorb, self._schema, self._effects, len(self._params))

    def _predict(self, X: Any, placed: Placed | None = None) -> Floats:
        """Predict at rows from `read_new_rows`, as (R, rows)."""
        params, rows, dense = self._params, X, isinstance(X, np.ndarray)
        with np.errstate(invalid="ignore", over="ignore"):
            if dense and (centre := self._centre()):
                rows = X - centre[0][:, None]
                params = np.column_stack([centre[1], params[:, -self._schema.p :]])
            # BLAS's idle threads would hold up ours, in an interval or in the next fit.
            with blas_for(X.size * (0.5 + len(params) / 40)):
                values = apply_params(params, rows)
            if not np.isfinite((X if dense and X.size < values.size else values).sum()):
                check_new_rows(X, self._schema)
        return values if placed is None else values + placed.shifts

    def _summary(self, level: Any, standardize: object = False) -> Table:
        units = self._standard_units() if options.flag("standardize", standardize) else None
        schema, names = self._schema, self._schema.responses
        response = names[0] if len(names) == 1 else options.listing(names, most=4)
        facts = {"response": response, "rows": self._most_rows} | self._settings()
        notes: list[str] = []
        details: tuple[Table, ...] = ()
        if schema.layout == "single":
            inference, notes = self._columns(level)
            columns = single_columns(schema, {"estimate": self.params, **inference}, units)
            facts |= self._quality()
            details = self._details()
        else:
            good = self._succeeded
            columns = batch_columns(schema, self._params, good, units)
            facts |= {"replications": good.size, "failed": np.count_nonzero(~good)}
        if units is not None:
            notes.append(units.note)
        if (effects := self._effects) is not None:
            notes.insert(0, effects.describe(schema.absorbed))
        if schema.dropped:
            notes.insert(0, f"Rows dropped for missing values: {schema.dropped:,}")
        return Table(columns, self._title, [heading(facts), *notes], "parameter", details)


def warn_of_failures(params: Floats, causes: str) -> None:
    """Give a batch its one warning, if any replication is NaN."""
    (failed,) = np.isnan(params[:, 0]).nonzero()
    if failed.size:
        options.warn(
            f"{failed.size:,} of {len(params):,} replications, starting with number {failed[0]}, "
            f"could not be computed and are NaN, with ok False. Possible causes: {causes}"
        )
