"""The published intervals of an average, from its weighted candidates' estimates."""

from typing import Any

import numpy as np

from ..inference.contrasts import Contrasts, Tile, over_tiles, plan
from ..inference.exact import critical
from ..kernels.arrays import Floats
from ..kernels.inference.mixtures import Averaged, bootstrap_averaged, solve_averaged
from ..support import options
from ..support.names import PublishedMethod, values_of
from .protocol import CandidateFits
from .support import Support

PUBLISHED = values_of(PublishedMethod)
MAX_DRAWS = 10**7


def published_limits(
    candidates: CandidateFits,
    support: Support,
    method: str,
    draws: int,
    rng: Any,
    contrasts: Contrasts,
    level: float,
) -> Floats:
    """Return lower and upper limits, (2, R, n)."""
    data = candidates.data
    covariance = candidates.covariance
    if contrasts.placed is not None and covariance.omega is not None:
        raise ValueError(
            f'with absorb= and cov_type="{covariance.name}", method="{method}" is only for the '
            'parameters and their contrasts; at new rows use method="guided" or "full"'
        )
    drawing = method.startswith("bootstrap")
    weighted = max(support.weights.size / data.replications, 1)
    h = data.z.shape[2]
    cost = 200 + weighted * (2 * h + (1550 if drawing else 30))
    job = plan(
        data.replications,
        contrasts.leads.shape[1],
        cost,
        16 * (weighted + 2 * h),
        candidates.workers,
    )
    if drawing:  # one stream a tile, whichever thread takes it
        source = options.generator(rng)
        streams = [source] if len(job.tiles) == 1 else source.spawn(len(job.tiles))

    def task(tile: Tile, number: int) -> Floats:
        own = support.span(tile.first, tile.last)
        estimates, se, df = candidates.estimates(tile, own)
        if method in ("mata-z", "bootstrap"):
            df.fill(np.inf)
        limits = np.empty((2, *tile.base.shape))
        averaged = Averaged(own.starts, estimates, se, df, own.weights)
        if drawing:
            bootstrap_averaged(streams[number], draws, averaged, level, limits)
        else:
            solve_averaged(
                averaged, level, critical(level, df) if method == "wald" else None, limits
            )
        if covariance.can_be_blind:
            np.copyto(limits, np.nan, where=covariance.blind(tile))
        return tile.to_user(limits)

    return over_tiles(covariance.basis, contrasts, job, 2, task)
