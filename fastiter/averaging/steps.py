"""The two steps of an average: fitting the candidates, and weighing them."""

from dataclasses import replace
from typing import Any

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..data.sources import compressed
from ..inference.contrasts import Basis
from ..inference.covariances.choice import Choice
from ..kernels.averaging.model_space import LEVEL
from ..support import options
from .criteria import MALLOWS, prepare
from .enumeration import build_space
from .linear import LinearCandidates
from .model_space import ModelSpace
from .protocol import Averages, CandidateFits
from .rounded import inflation_caps
from .search import only_listed, search
from .support import Support
from .weighing import Weighing, empty_averages, weigh


def linear_candidates(
    source: Rows | Compressed, models: Any, sigma2: Any, choice: Choice
) -> tuple[LinearCandidates, Rows | None]:
    """Return least-squares candidates, and their rows if those are at hand."""
    source, workers = choice.check(source), choice.settings.workers
    sigma2 = None if sigma2 is None else options.positive("sigma2", sigma2)
    count = source.Y.shape[1] if isinstance(source, Rows) else int(source.facts.rows[0])
    space = build_space(models, source.schema, count)
    data, rows, _ = compressed(source, workers)
    if space.unused is not None:  # the full model is the union of the candidates
        data = data.restricted(~space.unused)
    covariance = choice.estimate(Basis(data, data.coordinates), rows)
    if covariance.omega is not None and data.schema.layout == "single" and not data.df[0]:
        raise data.lacks_df(f'cov_type="{covariance.name}"')
    caps = inflation_caps(space, data, rows)
    return LinearCandidates(space, covariance, sigma2, workers, caps), rows


def listed(fits: CandidateFits) -> CandidateFits:
    """Return candidates for the user to weigh, or refuse subsets that are only searched."""
    if fits.space.unlisted is not None:
        raise only_listed(fits, "candidates", "average searches without listing them")
    return fits


def _binding_limit(space: ModelSpace, support: Support) -> tuple[str, ...]:
    """Return a note if most of the weight is on the largest models that `max_terms` allows."""
    if space.choice is None or not (most := space.choice.max_terms):
        return ()
    largest = space.table[space.nodes[support.candidates], LEVEL] == space.fixed + most
    if 2 * support.weights[largest].sum() <= support.weights.sum():
        return ()
    return (f"max_terms={most} is binding: most of the weight is on models of that size",)


def averaged(
    fits: CandidateFits, rows: Rows | None, criterion: str, l2_ratio: float, penalty: object
) -> tuple[CandidateFits, Weighing, Averages]:
    """Return the candidates, their weights under a checked criterion, and their average."""
    if penalty is not None:
        if criterion not in MALLOWS:
            raise ValueError(f'penalty is for "mmae" and "mma", not for criterion="{criterion}"')
        fits = fits.over(replace(fits.space, penalty=options.positive("penalty", penalty)))
    averages = empty_averages(fits)
    if fits.space.unlisted is None:
        weighing = weigh(prepare(fits, rows, criterion, l2_ratio), None, averages)
    else:
        fits, weighing = search(fits, rows, criterion, l2_ratio, averages)
    if note := _binding_limit(fits.space, weighing.support):
        weighing = weighing._replace(notes=weighing.notes + note)
    return fits, weighing, averages
