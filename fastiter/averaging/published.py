"""The published intervals of an average, from its weighted candidates' estimates."""

from typing import Any

import numpy as np

from ..inference.contrasts import Contrasts, Tile, over_tiles, plan
from ..kernels.arrays import Floats
from ..kernels.mixtures import bootstrap_mixtures, solve_mixtures
from ..support import options
from .forest import Forest
from .support import Support

PUBLISHED = ("wald", "mata", "mata-z", "bootstrap", "bootstrap-t")
MAX_DRAWS = 10**7


def published_limits(
    forest: Forest,
    support: Support,
    method: str,
    draws: int,
    rng: Any,
    contrasts: Contrasts,
    level: float,
) -> Floats:
    """Return lower and upper limits, (2, R, n)."""
    data = forest.data
    drawing = method.startswith("bootstrap")
    weighted = max(support.weights.size / data.replications, 1)
    h = data.z.shape[2]
    cost = 200 + weighted * (2 * h + (1550 if drawing else 30))
    job = plan(
        data.replications, contrasts.leads.shape[1], cost, 16 * (weighted + 2 * h), forest.workers
    )
    if drawing:  # one stream a tile, whichever thread takes it
        source = options.generator(rng)
        streams = [source] if len(job.tiles) == 1 else source.spawn(len(job.tiles))

    def task(tile: Tile, number: int) -> Floats:
        starts, candidates, weights = support.span(tile.first, tile.last)
        estimates, se, df = forest.estimates(tile, starts, candidates)
        if method in ("mata-z", "bootstrap"):
            df.fill(np.inf)
        limits = np.empty((2, *tile.base.shape))
        if drawing:
            bootstrap_mixtures(
                streams[number], draws, starts, estimates, se, df, weights, level, limits
            )
        else:
            solve_mixtures(method == "wald", starts, estimates, se, df, weights, level, limits)
        return tile.to_user(limits)

    return over_tiles(forest.basis, contrasts, job, 2, task)
