"""The rows of a generalized linear model, and the calls to the kernels that fit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Floats, Ints
from ..kernels.averaging.model_space import Space
from ..kernels.compression.layout import COLUMN_ROWS, Columns
from ..kernels.constants import EPS
from ..kernels.glm.models import (
    DEVIANCE,
    EXCESS,
    FIGURES,
    THETA,
    Entries,
    fit_models,
    invert_information,
    linearise,
)
from ..kernels.glm.newton import TOLERANCE, Aim
from ..kernels.glm.rows import Outcomes
from ..kernels.glm.starts import fit_working_problem
from ..kernels.linalg.products import SPARSE_FROM
from ..support.workers import in_blocks
from .families import LINKS, Family
from .responses import Responses

# A fit keeps a copy of an X of up to so many entries, and refers to a larger one.
_COPIED_ENTRIES = 2**20
_NO_COLUMNS = np.empty((1, COLUMN_ROWS, 0))


def each(array: Floats, count: int) -> Floats:
    """Broadcast an array that replications may share to their number."""
    return array if len(array) == count else np.broadcast_to(array, (count, *array.shape[1:]))


def new_entries(owners: Ints, p: int, theta: Floats | float) -> Entries:
    """Return models with no coefficients."""
    figures, shape = np.zeros((owners.size, FIGURES)), (owners.size, 1 + p)
    figures[:, THETA] = theta
    return Entries(owners, np.zeros(shape, bool), np.zeros(shape), figures)


def working_entries(
    space: Space, data: Compressed, owners: Ints, candidates: Ints, theta: Floats | float
) -> Entries:
    """Return some candidates' least-squares fits to a working problem."""
    entries = new_entries(owners, data.schema.p, theta)
    fit_working_problem(space, data.arrays, owners, candidates, entries.free, entries.beta)
    return entries


def take(entries: Entries, chosen: Ints) -> Entries:
    """Return a copy of some of the models."""
    return Entries._make(array.take(chosen, axis=0) for array in entries)


def put(entries: Entries, chosen: Ints, values: Entries) -> None:
    """Set some of the models."""
    for array, own in zip(entries, values, strict=True):
        array[chosen] = own


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood:
    """R replications' rows; each array has a leading axis of 1 or R.

    Coefficients are those of the intercept and then of the unit `columns` of a compression.
    """

    family: Family
    X: Floats
    Y: Floats
    weights: Floats
    prior: Floats
    offset: Floats
    columns: Floats
    workers: int
    column_weight: float = np.inf  # the greatest total weight under which those were made

    @classmethod
    def of(cls, family: Family, responses: Responses, workers: int) -> Likelihood:
        """Hold checked rows, as yet with no columns."""
        X, (_, Y, weights, prior, offset, *_) = responses.rows.X, responses
        X = X.copy("K") if X.size <= _COPIED_ENTRIES else X
        return cls(family, X, Y, weights, prior, offset, _NO_COLUMNS, workers)

    @property
    def borrows_rows(self) -> bool:
        """Whether X may be the user's own array."""
        return self.X.size > _COPIED_ENTRIES

    def on(self, data: Compressed) -> Likelihood:
        """Return the same with the columns of a compression."""
        return replace(
            self, columns=data.coordinates.columns, column_weight=data.facts.weight.max()
        )

    def every(self, step: int) -> Likelihood:
        """Return the same for a sample of the rows."""
        own = {name: getattr(self, name)[:, ::step] for name in ("Y", "weights", "prior", "offset")}
        return replace(self, X=self.X[:, ::step], **own)

    @cached_property
    def arrays(self) -> Outcomes:
        """The rows as the kernels take them."""
        X = self.X if self.columns.size else self.X[:, :, :0]
        X, prior, offset = (each(own, len(self.Y)) for own in (X, self.prior, self.offset))
        codes = self.family.code, LINKS[self.family.link]
        return Outcomes(X, self.Y, prior, offset, self.columns, *codes)

    @cached_property
    def counts(self) -> Floats:
        """Each replication's number of rows of positive weight."""
        return np.asarray(np.count_nonzero(self.arrays.prior, axis=1), np.float64)

    def pass_cost(self, k: float) -> float:
        """Return the rough time of a pass over the rows, for a model of k coefficients."""
        return float(500 + self.Y.shape[1] * (4 + k * (0.3 + k / 50)))

    def fit_cost(self, k: float) -> float:
        """Return the same for a whole fit."""
        return self.pass_cost(k) * (20 if self.family.has_theta else 3)

    def fit(
        self,
        entries: Entries,
        *,
        firth: bool = False,
        proves: bool = False,
        holds_theta: bool = False,
        chained: bool = False,
        tolerance: float = TOLERANCE,
    ) -> Entries:
        """Fit some models in place, from their starts; `fit_models` has the details."""
        family, count = self.family, entries.owners.size
        finds_theta = family.has_theta and not holds_theta
        aim = Aim(
            firth, family.has_dispersion, proves and family.can_separate, finds_theta, tolerance
        )
        cost = self.fit_cost(np.count_nonzero(entries.free) / max(count, 1))
        cost /= 10 if chained else 1  # a long chain has better starts
        with self._keeping_zeros(entries) as arrays:
            in_blocks(fit_models, count, cost, self.workers, arrays, aim, chained, entries)
        return entries

    @contextmanager
    def _keeping_zeros(self, entries: Entries) -> Iterator[Outcomes]:
        """Leave rare dummies uncentred for a while, so that cross products can skip their zeros.

        A mean so small beside its column's spread costs no digits, and the intercept takes it up.
        """
        beta, p = entries.beta, entries.beta.shape[1] - 1
        if p < SPARSE_FROM or not entries.free[:, 0].all():
            yield self.arrays
            return
        columns = self.columns.copy()
        named = Columns.of(columns[:, :, :p])
        means = (named.origin + named.offset) * named.scale
        rare = np.abs(means) < 0.25 / np.sqrt(self.column_weight)
        named.origin[rare] = named.offset[rare] = means[~rare] = 0.0
        means = means[entries.owners % len(means)]
        beta[:, 0] -= np.vecdot(beta[:, 1:], means)
        yield self.arrays._replace(columns=columns)
        beta[:, 0] += np.vecdot(beta[:, 1:], means)

    def linearise(
        self, entries: Entries | None, firth: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """Return some models' working responses and root weights, (models, T), and deviances."""
        count = len(self.Y) if entries is None else entries.owners.size
        responses, roots = np.empty((2, count, self.Y.shape[1]))
        out, cost = (responses, roots, np.empty(count)), self.pass_cost(self.X.shape[2] ** 0.5)
        in_blocks(linearise, count, cost, self.workers, self.arrays, entries, firth, *out)
        return out

    def judge(self, own: slice, means: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """Return the roots of Pearson's weights, and the deviances, of some replications' means."""
        family, (X, Y, prior, *_) = type(self.family)("identity"), self.arrays
        if family.can_separate:  # a mean can round to an end of its range
            means = means.clip(1e-100, 1 - EPS if family.takes_trials else None)
        given = Likelihood(family, X[own], Y[own], prior[own], prior[own], means, _NO_COLUMNS, 1)
        return given.linearise(new_entries(np.arange(len(means)), 0, theta))[1:]

    def invert_information(self, entries: Entries) -> tuple[Floats, Floats]:
        """Return, as the kernel of that name does, some fitted models' roots and Pearson's X²."""
        count, n = entries.beta.shape
        out = np.empty((count, n, n)), np.empty(count)
        in_blocks(
            invert_information, count, self.pass_cost(n), self.workers, self.arrays, entries, *out
        )
        return out

    @cached_property
    def _constants(self) -> tuple[Floats, Floats]:
        prior = self.arrays.prior
        return self.family.constant(self.Y, self.weights, prior), prior.sum(axis=1)

    def loglik(self, owners: Ints, figures: Floats) -> Floats:
        """Return the log-likelihood of fitted models, as R's `logLik` gives it."""
        constant, weight = self._constants
        rest = self.family.loglik(figures[:, DEVIANCE], self.counts[owners], weight[owners])
        values: Floats = constant[owners] + figures[:, EXCESS] + rest
        return values

    def null_deviance(self, owners: Ints, theta: Floats, intercept: bool) -> Floats:
        """Return the deviance of the intercept alone, if there is one, with the offset."""
        bare, entries = (
            replace(self, columns=_NO_COLUMNS),
            new_entries(owners, 0, theta),
        )
        if intercept:
            responses, roots, _ = bare.linearise(None)
            entries.free[:] = True
            entries.beta[:, 0] = np.average(responses, axis=1, weights=roots**2)[owners]
        return bare.fit(entries, holds_theta=True).figures[:, DEVIANCE]

    def to_user(self, owners: Ints, beta: Floats, intercept: bool) -> Floats:
        """Convert coefficients, (models, ..., 1 + p), to parameters."""
        origin, offset, scale = self._standardising(owners, beta.ndim)
        params = beta.copy()
        params[..., 1:] *= scale
        params[..., 0] -= np.vecdot(params[..., 1:], origin) + np.vecdot(params[..., 1:], offset)
        return params[..., int(not intercept) :]

    def predictors(self, owners: Ints, beta: Floats, X: Floats) -> Floats:
        """Return each model's linear predictor, less any offset, at rows X of (1 or R, rows, p)."""
        if owners[0] == owners[-1]:
            origin, offset, scale = self._standardising(owners[:1], 2)
            centred = (X[owners[0] % len(X)] - origin) - offset
            return np.asarray((beta[:, 1:] * scale) @ centred.T + beta[:, :1])
        params = self.to_user(owners, beta, True)
        slopes = params[:, 1:] @ X[0].T if len(X) == 1 else np.matvec(X[owners], params[:, 1:])
        return np.asarray(slopes + params[:, :1])

    def _standardising(self, owners: Ints, axes: int) -> Floats:
        """Return the origins, offsets and scales of the columns, each (1 or models, ..., p)."""
        own = self.columns[:, :3, : self.X.shape[2]]
        own = own if len(own) == 1 else own[owners]
        return np.expand_dims(own.swapaxes(0, 1), tuple(range(2, axes)))
