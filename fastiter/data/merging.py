"""The factors of several compressions together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.compression.layout import Columns, Facts
from .factorisation import Factors, factorise, spend_df
from .rows import Rows
from .schema import Schema


class Part(NamedTuple):
    """One of the compressions."""

    factor: Floats
    z: Floats
    columns: Columns
    facts: Facts


def factorise_parts(parts: Sequence[Part], schema: Schema, fixed: int) -> Factors:
    """Factorise the parts' factors stacked, with a row for each mean and one for the residuals."""
    columns = Columns(*map(np.stack, zip(*(part.columns for part in parts), strict=True)))
    facts = Facts(*map(np.stack, zip(*(part.facts for part in parts), strict=True)))
    weights = np.where(facts.rows > 0, facts.weight, 0.0)[:, :, None]
    weight = weights.sum(axis=0)
    weight[weight == 0] = 1.0
    origin = np.take_along_axis(columns.origin, weights.argmax(axis=0)[None], axis=0)[0]
    offsets = (columns.origin - origin) + columns.offset
    offset = (offsets * (weights / weight)).sum(axis=0)

    residual = np.hypot.reduce(np.sqrt(columns.rss) * columns.norm, axis=0)
    blocks = [(np.sqrt(weights) * (offsets - offset)).swapaxes(0, 1), residual[:, None]]
    for part in parts:
        unit = np.concatenate([part.factor, part.z.swapaxes(1, 2)], axis=2)
        blocks.append(unit * part.columns.norm[:, None])
    stack = np.concatenate(blocks, axis=1)
    needed = np.asarray(stack.any(axis=(0, 2)))
    needed[0] = True
    stack = stack if needed.all() else stack[:, needed]

    p = schema.p
    rows = Rows(stack[:, :, :p], stack[:, :, p:], None, replace(schema, intercept=False))
    factors = factorise(rows, 1, removed=np.abs(origin + offset) * np.sqrt(weight))
    found = factors.coordinates
    merged, totals = Columns.of(found.columns), Facts.of(found.facts)
    merged.origin[:], merged.offset[:] = origin, offset
    leans = columns.lean * columns.norm * np.sqrt(weights / weight)
    merged.lean[:] = leans.sum(axis=0) * merged.scale
    totals.rows[:], totals.weight[:] = facts.rows.sum(axis=0), weight[:, 0]
    spend_df(factors, fixed)
    return factors._replace(coordinates=found._replace(vectors=None))
