"""The parameters of an average, from its weights."""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.candidates import average_parameters, invert_averages
from .forest import Forest
from .support import Projection, Support


class Averages(NamedTuple):
    """Each replication's parameters and, as `totals`, its unit RSS and its edf."""

    forest: Forest
    params: Floats
    totals: Floats

    @classmethod
    def empty(cls, forest: Forest) -> Averages:
        """Make room for every replication."""
        count, schema = forest.data.replications, forest.data.schema
        return cls(forest, np.empty((count, schema.p + schema.intercept)), np.empty((count, 2)))

    def fill(self, first: int, last: int, support: Support, fits: Projection) -> None:
        """Compute a span of replications from their weights, and their residuals if at hand."""
        forest, data, tree = self.forest, self.forest.data, self.forest.tree
        starts, candidates, weights = support
        outputs = self.params[first:last], self.totals[first:last]
        if fits.residuals.size and invert_averages(
            tree.table, tree.term_starts, tree.nodes, data.inverse, data.columns, data.facts,
            data.z, first, starts, candidates, weights, fits.residuals, fits.k, *outputs,
        ):  # fmt: skip
            return
        walk = forest.walk(tree.nodes[candidates])
        average_parameters(*walk, data.z, first, starts, weights, *outputs)
