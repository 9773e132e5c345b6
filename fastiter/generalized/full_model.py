"""The full model's fit, and its last weighted least-squares step: the *working problem*."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..data.factorisation import factorise
from ..data.rows import Rows
from ..inference.contrasts import Basis
from ..inference.covariances.choice import Choice
from ..inference.covariances.classical import Covariance
from ..inference.covariances.dispersed import Dispersed
from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.averaging.model_space import LISTED, Space
from ..kernels.compression.layout import NORM, SCALE
from ..kernels.constants import NOT_CONVERGED
from ..kernels.glm.models import DEVIANCE, STATUS, THETA, Entries
from ..kernels.glm.newton import TOLERANCE
from .families import Family
from .likelihood import Likelihood, each, put, take, working_entries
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

    @cached_property
    def failed(self) -> Bools:
        """For each replication, whether it has no fit."""
        return np.asarray(self.figures[:, STATUS] != 0)

    @property
    def theta(self) -> Floats:
        """Each replication's θ."""
        return self.figures[:, THETA]

    def checked_likelihood(self, first: int = 0, last: int | None = None) -> Likelihood:
        """Return the likelihood, unless the user has changed some replications' rows since."""
        if self.likelihood.borrows_rows:
            (likelihood, entries), own = self.witness, slice(first, last)
            again = likelihood.linearise(Entries._make(array[own] for array in entries))[2]
            if (
                ~np.isclose(again, self.figures[own, DEVIANCE], 1e-12, 0) & ~self.failed[own]
            ).any():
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
    X = each(likelihood.X, len(responses))
    rows = rows._replace(X=X, Y=responses[:, :, None], roots=roots, offset=None)
    factors = factorise(rows, likelihood.workers)
    # A constant response has no length, but under a known dispersion its fit still varies.
    if not (own := factors.coordinates.columns[:, :, -1])[:, NORM].all():
        own[own[:, NORM] == 0, SCALE : NORM + 1] = 1.0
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


def _retry_as_poisson(likelihood: Likelihood, data: Compressed, fits: Entries, which: Ints) -> None:
    """Give an infinite θ to Firth's fits that found none, since a count or two cannot show it."""
    which = which[fits.figures[which, STATUS] != 0]
    if likelihood.family.has_theta and which.size:
        put(
            fits,
            which,
            likelihood.fit(take(whole_model(data), which), firth=True, holds_theta=True),
        )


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
    if request.firth:
        _retry_as_poisson(likelihood, data, entries, entries.owners)
    if request.firth or not entries.figures[:, STATUS].any():
        return likelihood, entries, np.zeros(len(roots), bool), (responses, roots)
    separated = find_separated(likelihood, data, entries)
    if request.rescues and separated.any():
        which = np.flatnonzero(separated)
        put(entries, which, likelihood.fit(take(whole_model(data), which), firth=True))
        _retry_as_poisson(likelihood, data, entries, which)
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
    responses, roots, entries.figures[:, DEVIANCE] = likelihood.linearise(entries, request.firth)
    if request.rescues and (which := np.flatnonzero(separated)).size:
        responses[which], roots[which], _ = likelihood.linearise(take(entries, which), True)
    if request.family.can_separate:  # a count whose mean underflows leaves no working problem
        entries.figures[responses.max(axis=1) > 1e100, STATUS] = NOT_CONVERGED
    failed, separating = entries.figures[:, STATUS] != 0, ""
    if schema.layout == "single" and separated[0]:
        separating = separating_terms(likelihood, 0, entries.free[0], schema)
    if schema.layout == "single" and failed[0]:
        if separated[0] and not request.rescues:
            raise ValueError(f"{describe(separating)}. Pass firth=True, or merge or drop levels")
        raise RuntimeError(NOT_CONVERGED_MESSAGE)
    if failed.any():  # a stand-in lets the rest of the batch go on
        responses[failed], roots[failed] = (values[failed] for values in first_step)
        entries.figures[failed, STATUS + 1 :] = np.nan
    rows, data = _compress(rows, likelihood, responses, roots, request.used)
    covariance = _covariance(data, rows, request, checked.is_binary, separated)
    found = checked.coding, entries.figures, separated, separating, (likelihood, entries)
    return FullModel(likelihood.on(data), covariance, *found), rows
