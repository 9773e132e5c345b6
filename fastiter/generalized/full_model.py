"""The full model's fit, and its last weighted least-squares step: the *working problem*."""

import contextlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..data.factorisation import factorise
from ..data.rows import Rows
from ..inference.contrasts import Basis
from ..inference.covariances.choice import Choice
from ..inference.covariances.classical import Covariance
from ..inference.covariances.dispersed import Dispersed
from ..kernels.arrays import Bools, Floats
from ..kernels.averaging.model_space import LISTED, Space
from ..kernels.compression.layout import Columns
from ..kernels.glm.models import DEVIANCE, STATUS, THETA, Entries
from ..kernels.glm.newton import TOLERANCE
from .families import Family
from .likelihood import Likelihood, put, take, working_entries
from .responses import Coding, Responses
from .separation import describe, find_separated, separating_terms

NOT_CONVERGED_MESSAGE = (
    "the fit did not converge. Check that any offset is on the scale of the link, as "
    "log(exposure) is, and look for extreme values in the response and the predictors"
)
FAILURES = "separation, or no convergence"
# A prime, so that no cycle in the order of the rows is likely to match it.
_SAMPLED = 23
_ONE_TERM, _ITS_NODE = np.array([[-1, -1, 0], [0, 0, 1]]), np.ones(1, np.int64)


class Request(NamedTuple):
    """How to fit a full model."""

    family: Family
    choice: Choice
    firth: bool = False
    rescues: bool = False  # whether Firth's fit stands in for a separated one, which else fails
    used: Bools | None = None  # a mask of its columns, unless it has all


@dataclass(frozen=True, eq=False, repr=False)
class FullModel:
    """Each replication's full model. Its likelihood has the columns of its working problem."""

    likelihood: Likelihood
    covariance: Dispersed
    coding: Coding
    figures: Floats  # (R, FIGURES)
    separated: Bools
    separating: str  # the terms that separate a single fit's data, if any do
    witness: tuple[Likelihood, Entries]  # the fit itself, to notice a change to borrowed rows

    @property
    def data(self) -> Compressed:
        """The working problem."""
        return self.covariance.basis.data

    @property
    def failed(self) -> Bools:
        """For each replication, whether it has no fit."""
        return np.asarray(self.figures[:, STATUS] != 0)

    @property
    def theta(self) -> Floats:
        """Each replication's θ."""
        return self.figures[:, THETA]

    def checked_likelihood(self) -> Likelihood:
        """Return the likelihood for more fits, unless the user has since changed its rows."""
        if self.likelihood.borrows_rows:
            likelihood, entries = self.witness
            again, before = likelihood.linearise(entries)[2], self.figures[:, DEVIANCE]
            if not np.allclose(again[~self.failed], before[~self.failed], 1e-12, 0):
                raise ValueError(
                    "X has changed since this fit was made. It refers to so large an array and "
                    "keeps no copy, so fit again, or pass X.copy()"
                )
        return self.likelihood


def whole_model(data: Compressed, theta: Floats | float = np.inf) -> Entries:
    """Return each replication's least-squares fit of all the columns of a working problem."""
    p, owners = data.schema.p, np.arange(data.replications)
    shape = 1, p, LISTED, 0, data.schema.intercept, True
    space = Space(_ONE_TERM, _ITS_NODE, np.array([0, p]), *shape)
    return working_entries(space, data, owners, np.zeros_like(owners), theta)


def _compress(
    rows: Rows, likelihood: Likelihood, responses: Floats, roots: Floats, used: Bools | None
) -> tuple[Rows, Compressed]:
    X = np.broadcast_to(likelihood.X, (len(responses), *likelihood.X.shape[1:]))
    rows = rows._replace(X=X, Y=responses[:, :, None], roots=roots, offset=None)
    factors = factorise(rows, likelihood.workers)
    own = Columns.of(factors.coordinates.columns[:, :, -1:])
    # A constant response has no length, but under a known dispersion its fit still varies.
    own.scale[own.norm == 0] = own.norm[own.norm == 0] = 1.0
    data = Compressed(rows.schema, factors)
    return rows, data if used is None else data.restricted(used)


def _first_step(rows: Rows, likelihood: Likelihood, used: Bools | None) -> tuple[Floats, Floats]:
    """Return the first working responses and roots: for many rows, from the fit to a sample."""
    count, p = likelihood.X.shape[1:]
    if len(likelihood.Y) == 1 and count >= _SAMPLED * max(1000, 50 * p):
        sample = likelihood.every(_SAMPLED)
        responses, roots, _ = sample.linearise(None)
        with contextlib.suppress(ValueError):  # the whole data will name a bad value's own row
            _, data = _compress(rows, sample, responses, roots, used)
            entries = sample.on(data).fit(whole_model(data), proves=True, holds_theta=True)
            if not entries.figures[0, STATUS]:
                responses, roots, deviance = likelihood.on(data).linearise(entries)
                # A row outside the sample may be far from it.
                if deviance[0] < 1.5 * _SAMPLED * entries.figures[0, DEVIANCE] and _is_even(roots):
                    return responses, roots
    return likelihood.linearise(None)[:2]


def _is_even(roots: Floats) -> bool:
    return bool(roots.min(where=roots > 0, initial=np.inf) > 1e-4 * roots.max())


def _maximise(
    rows: Rows, likelihood: Likelihood, request: Request
) -> tuple[Likelihood, Entries, Bools, tuple[Floats, Floats]]:
    """Return the fits on their own columns, the separated ones, and the step that started them."""
    responses, roots = _first_step(rows, likelihood, request.used)
    _, data = _compress(rows, likelihood, responses, roots, request.used)
    likelihood, entries = likelihood.on(data), whole_model(data)
    # The working problem takes one more step, and only needs the weights right, which over many
    # rows they are sooner. But a quasi family's ĉ magnifies what error is left.
    tolerance = TOLERANCE * (
        1e-4 if request.family.is_quasi else min(max(roots.shape[1] / 500, 1), 1e3)
    )
    likelihood.fit(entries, firth=request.firth, proves=not request.firth, tolerance=tolerance)
    if request.firth or not entries.figures[:, STATUS].any():
        return likelihood, entries, np.zeros(len(roots), bool), (responses, roots)
    separated = find_separated(likelihood, data, entries)
    if request.rescues and separated.any():
        which = np.flatnonzero(separated)
        put(entries, which, likelihood.fit(take(whole_model(data), which), firth=True))
        which = which[entries.figures[which, STATUS] != 0]
        if request.family.has_theta and which.size:  # a count or two cannot show overdispersion
            start = take(whole_model(data), which)
            put(entries, which, likelihood.fit(start, firth=True, holds_theta=True))
    return likelihood, entries, separated, (responses, roots)


def _covariance(
    data: Compressed, rows: Rows, request: Request, is_binary: bool, separated: Bools
) -> Dispersed:
    family, choice = request.family, request.choice
    is_binary &= not family.has_dispersion
    if is_binary and choice.named is None and rows.grouping.clusters is None:
        choice = choice._replace(named=Covariance)
    estimate = choice.estimate(Basis(data, data.coordinates), rows)
    if estimate.omega is not None and data.schema.layout == "single" and not data.df[0]:
        raise data.lacks_df(f'cov_type="{estimate.name}"')
    return Dispersed(estimate, not family.has_dispersion, is_binary, separated)


def fit_full_model(checked: Responses, request: Request) -> tuple[FullModel, Rows]:
    """Fit the full model, and return it with the rows of its working problem."""
    rows, schema = checked.rows, checked.rows.schema
    rows = request.choice.check(rows._replace(roots=np.sqrt(checked.prior)))
    likelihood = Likelihood.of(request.family, checked, request.choice.settings.workers)
    likelihood, entries, separated, first_step = _maximise(rows, likelihood, request)
    failed, separating = entries.figures[:, STATUS] != 0, ""
    if schema.layout == "single" and separated[0]:
        separating = separating_terms(likelihood, 0, entries.free[0], schema)
    if schema.layout == "single" and failed[0]:
        if separated[0] and not request.rescues:
            raise ValueError(f"{describe(separating)}. Pass firth=True, or merge or drop levels")
        raise RuntimeError(NOT_CONVERGED_MESSAGE)
    responses, roots, entries.figures[:, DEVIANCE] = likelihood.linearise(entries, request.firth)
    if request.rescues and (which := np.flatnonzero(separated)).size:
        responses[which], roots[which], _ = likelihood.linearise(take(entries, which), True)
    if failed.any():  # a stand-in lets the rest of the batch go on
        responses[failed], roots[failed] = (values[failed] for values in first_step)
        entries.figures[failed, STATUS + 1 :] = np.nan
    rows, data = _compress(rows, likelihood, responses, roots, request.used)
    covariance = _covariance(data, rows, request, checked.is_binary, separated)
    found = checked.coding, entries.figures, separated, separating, (likelihood, entries)
    return FullModel(likelihood.on(data), covariance, *found), rows
