"""The calls to the kernels that factorise tall and wide rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.compression.layout import COLUMN_ROWS, FACTS, CompressionOut, Coordinates, Facts
from ..kernels.compression.rank import reveal_ranks
from ..kernels.compression.rounding import settle_merged
from ..kernels.compression.tall import factor_designs, reflect_designs
from ..kernels.compression.wide import WideOut, compress_wide_designs
from ..kernels.constants import NOT_FINITE, RANK_UNKNOWN
from ..support.workers import in_blocks
from .bad_values import not_finite_error
from .chunks import rungs_by_chunks
from .rows import Rows

SVD_FAILED_MESSAGE = "the singular value decomposition of X did not converge"


class Factors(NamedTuple):
    """Tall rows leave a triangle, and wide ones their singular values.

    Those are of the unit columns, unless a fit asked for the `unscaled` ones.
    """

    coordinates: Coordinates
    triangle: Floats | None
    singular: Floats | None = None
    unscaled: bool = False


def _cost(rows: Rows) -> float:
    (_, count, responses), p = rows.Y.shape, rows.schema.p
    return float(350 + count * (p + responses) * (0.4 + (count if count < p else p) / 60))


def _rungs(rows: Rows, removed: Floats | None, out: CompressionOut, workers: int) -> Iterator[int]:
    """Yield the status of Cholesky's method and then, if asked, of Householder's."""
    batch, intercept, designs, cost = rows.whole(), rows.schema.intercept, len(out.z), _cost(rows)
    yield in_blocks(factor_designs, designs, cost, workers, batch, intercept, removed, out)
    yield in_blocks(reflect_designs, designs, 4 * cost, workers, batch, intercept, out)


def _factorise_tall(rows: Rows, removed: Floats | None, workers: int) -> tuple[int, Factors]:
    """Climb the ladder of `kernels.compression.tall` until the rank is known."""
    (designs, _, responses), p = rows.Y.shape, rows.schema.p
    triangle, inverse = np.empty((designs, p, p)), np.empty((designs, p, p))
    z, facts = np.empty((designs, responses, p)), np.empty((designs, FACTS))
    columns = np.empty((designs, COLUMN_ROWS, p + responses))
    out = CompressionOut(triangle, inverse, z, columns, facts)
    for status in (_rungs if rows.is_one_chunk else rungs_by_chunks)(rows, removed, out, workers):
        if status != RANK_UNKNOWN:
            break
    else:
        status = in_blocks(reveal_ranks, designs, 100 * p * p, workers, out)
    return status, Factors(Coordinates(inverse, z, columns, facts, None, None), triangle)


def _factorise_wide(
    rows: Rows, removed: Floats | None, scale: bool, workers: int
) -> tuple[int, Factors]:
    (designs, h, responses), p = rows.Y.shape, rows.schema.p
    # Allocated apart, these two would cost a loop of fits as much again in page faults.
    both = np.empty(designs * (h * p + COLUMN_ROWS * (p + responses)))
    coordinates = Coordinates(
        loadings=both[: designs * h * p].reshape(designs, h, p),
        z=np.empty((designs, responses, h)),
        columns=both[designs * h * p :].reshape(designs, COLUMN_ROWS, -1),
        facts=np.empty((designs, FACTS)),
        rotation=np.empty((designs, h, h)),
        vectors=np.empty((designs, h, h)),
    )
    out = WideOut._make((*coordinates, np.empty((designs, h))))
    status = in_blocks(
        compress_wide_designs, designs, _cost(rows) + h * h * max(60, h / 5), workers,
        rows.whole(), rows.schema.intercept, removed, scale, out,
    )  # fmt: skip
    if status == RANK_UNKNOWN:
        return _factorise_wide(rows, removed, True, workers)
    return status, Factors(coordinates, None, out.singular, not scale)


def factorise(
    rows: Rows, workers: int, scale: bool = True, removed: Floats | None = None
) -> Factors:
    """Reduce each design to a triangle or, if it is wide, to its singular value decomposition.

    A fit that needs only the spectrum of its unscaled columns passes `scale=False`. `removed` holds
    the lengths of any means that were taken out of the rows before.
    """
    if rows.Y.shape[1] > rows.schema.p:
        status, factors = _factorise_tall(rows, removed, workers)
    else:
        status, factors = _factorise_wide(rows, removed, scale, workers)
    if status:
        failure = np.linalg.LinAlgError(SVD_FAILED_MESSAGE)
        raise not_finite_error(rows) if status == NOT_FINITE else failure
    return factors


def spend_df(factors: Factors, fixed: int) -> None:
    """Record the degrees of freedom that the mean or absorbed effects take."""
    found = factors.coordinates
    Facts.of(found.facts).fixed[:] = fixed
    settle_merged(found.columns, found.facts, found.loadings.shape[2])
