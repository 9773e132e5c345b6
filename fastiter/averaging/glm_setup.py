"""From the user's data to the candidates of a family."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..data.sources import compress_rows
from ..generalized.families import Family
from ..generalized.full_model import FullModel, Request, fit_full_model
from ..generalized.responses import Given, Responses, read_responses
from ..generalized.separation import describe
from ..inference.covariances.choice import Choice
from ..kernels.arrays import Floats
from ..support import options
from .enumeration import build_space, read_for_candidates
from .exact_fits import ExactFits
from .glm_candidates import GLMCandidates
from .linear import LinearCandidates
from .model_space import ModelSpace
from .rounded import inflation_caps

# From this mean on, whole weights would inflate the dispersion enough to erase real effects.
_TABULATED = 5
# The least variance inflation factor for which a column can be barred.
_SUSPECT = 1e3


def _refuse_frequencies(checked: Responses, family: Family, choice: Choice) -> None:
    """Refuse, by default, weights that look like the counts of a frequency table."""
    if choice.named or family.has_dispersion or checked.is_binary or checked.rows.roots is None:
        return
    weights = checked.weights[checked.weights > 0]
    if weights.mean() >= _TABULATED and np.allclose(weights, weights.round(), 1e-12, 0):
        raise ValueError(
            "sample_weight holds large whole numbers. If each counts copies of its row, pass "
            'cov_type="classical", or repeat the rows: the default would take the copies for '
            'overdispersion. For survey weights, pass cov_type="adaptive"'
        )


def _inflation_caps(
    space: ModelSpace, data: Compressed, rows: Rows, full: FullModel
) -> Floats | None:
    """Return the working problem's caps, for the columns that are suspect under the prior weights.

    Near separation the working weights lie on a plane, where any columns look like rounded copies.
    """
    if (caps := inflation_caps(space, data, rows)) is None:
        return None
    plain = compress_rows(rows._replace(roots=np.sqrt(full.likelihood.prior)), 1)
    inflation = np.einsum("dip,dip->dp", plain.inverse, plain.inverse)
    caps[(inflation < _SUSPECT) & ~plain.deficient[:, None]] = np.nan
    return caps


def exact_if_possible(fits: GLMCandidates) -> GLMCandidates:
    """Let no working fit stand in, if only the full model is separated and no candidate is."""
    if not fits.full.separating:
        return fits
    fitted = fits.fit(0, 1, False, False)
    if fitted.k.max() >= fits.data.facts.rank[0] + fits.data.shared_df:
        return fits
    exact = replace(fits, exact=ExactFits(fits.space, fits.full, False))
    try:
        exact.loglik(fitted, 0, 1)
    except ValueError, RuntimeError:
        return fits
    return exact


def generalized_candidates(
    given: Given, family: Family, models: Any, choice: Choice, stands_in: bool
) -> GLMCandidates:
    """Fit the full model, and return the candidates; `ExactFits` explains `stands_in`."""
    checked = read_responses(given, family, functools.partial(read_for_candidates, models))
    _refuse_frequencies(checked, family, choice)
    space = build_space(models, checked.rows.schema, checked.Y.shape[1])
    used = None if space.unused is None else ~space.unused
    full, rows = fit_full_model(checked, Request(family, choice, rescues=True, used=used))
    data, covariance = full.data, full.covariance
    if family.is_quasi and data.schema.layout == "single" and not data.df[0]:
        raise data.lacks_df(f'family="{family.name}"')
    sigma2 = covariance.dispersion if covariance.is_known else None
    if covariance.is_known and not data.df.all():
        space = replace(space, may_saturate=True)
    caps = _inflation_caps(space, data, rows, full)
    working = LinearCandidates(space, covariance, sigma2, choice.settings.workers, caps)
    return GLMCandidates(working, full, ExactFits(space, full, stands_in))


def warn_of_separation(fits: GLMCandidates) -> None:
    """Give an average of separated data its one warning."""
    (found,), remedy = fits.full.separated.nonzero(), "Firth's fit stands in for the full model"
    if fits.full.separating:
        options.warn(f"{describe(fits.full.separating)}. {remedy}, and intervals are its Wald's")
    elif found.size:
        options.warn(
            f"{found.size:,} of {fits.data.replications:,} replications, starting with number "
            f"{found[0]}, have separated data. There, {remedy}"
        )
