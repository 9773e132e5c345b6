"""The compression that every estimator works from, and how two of them merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Bools, Floats
from ..kernels.layout import COUNT, EPS, FIXED, LEAN, NORM, OFFSET, ORIGIN, RSS, SCALE, WEIGHT
from ..kernels.summary import summarise
from ..kernels.survey import settle_merged
from ..support.options import listing
from .bad_values import not_finite_error
from .factorisation import NO_LEVELS, NotFiniteError, factorise
from .rows import UNWEIGHTED, Rows
from .schema import Schema
from .slabs import factorise_slabs


def directions_of(rotation: Floats, loadings: Floats) -> Floats:
    """Return rotation · loadings, where an empty rotation stands for the identity."""
    return rotation @ loadings if rotation.size else loadings


@dataclass(eq=False, repr=False)
class Compressed:
    """A data set reduced to its means and a p × p factor. `fastiter.compress` makes one.

    Pass it to a fit in place of X and y. `a + b` is the compression of the rows of both, and
    `sum(parts)` works too.
    """

    # The arrays are those of kernels.layout, each with a leading axis of designs. Wide data keep
    # their singular values in place of a factor, their inverse as rotation · loadings, and their
    # square basis U′. Tall data compressed for a spectral fit may keep singular values too.
    # They are those of the unit columns, unless that fit asked for the `unscaled` ones.
    schema: Schema
    triangle: Floats | None
    rotation: Floats
    loadings: Floats
    z: Floats
    columns: Floats
    facts: Floats
    basis: Floats
    singular: Floats | None
    unscaled: bool
    log_weight: Floats | float

    @property
    def nobs(self) -> Any:
        """The number of rows of positive weight."""
        return self.schema.present(self.spread(self.facts[:, COUNT]).astype(np.int64))

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.names

    def __add__(self, other: object) -> Compressed:
        if not isinstance(other, Compressed):
            return self if isinstance(other, int) and other == 0 else NotImplemented
        _check_alike(self, other)
        return merge([self, other])

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"Compressed(nobs={self.facts[0, COUNT]:.0f}, columns={self.schema.p})"

    @cached_property
    def inverse(self) -> Floats:
        """The coefficients that make the basis from the unit columns, (D, h, p)."""
        return directions_of(self.rotation, self.loadings)

    @property
    def factor(self) -> Floats:
        """The unit columns in the basis, (D, h, p)."""
        return self._singular_factor if self.triangle is None else self.triangle

    @cached_property
    def _singular_factor(self) -> Floats:
        assert self.singular is not None
        assert not self.unscaled
        return self.inverse * self.singular[:, :, None] ** 2

    @property
    def replications(self) -> int:
        """The number of responses over all designs."""
        count: int = self.z.size // self.z.shape[2]
        return count

    def designs(self, first: int, last: int) -> slice:
        """Return the designs that a span of replications uses."""
        return slice(first // self.z.shape[1], (last - 1) // self.z.shape[1] + 1)

    def together(self, most: int) -> int:
        """Return how many responses to keep in one block, where they share work on their design."""
        half: int = (self.z.shape[1] + 1) // 2  # so that two cores have work
        return half if half < most else most

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each design's values for each of its responses."""
        return values if self.z.shape[1] == 1 else np.repeat(values, self.z.shape[1], axis=0)

    def response(self, row: int) -> Floats:
        """Return a row of `columns` for each replication's response."""
        return self.columns[:, row, self.schema.p :].ravel()

    @cached_property
    def _summary(self) -> tuple[Floats, Floats, Floats, Bools, float]:
        out, deficient = np.empty((3, self.replications)), np.empty(len(self.facts), bool)
        noise = summarise(self.columns, self.facts, self.schema.p, out, deficient)
        return out[0], out[1], out[2], deficient, noise

    @property
    def rss(self) -> Floats:
        """Each replication's RSS under least squares, for its unit response."""
        return self._summary[0]

    @property
    def df(self) -> Floats:
        """Each replication's residual degrees of freedom."""
        return self._summary[1]

    @property
    def has_df(self) -> bool:
        """Whether some replication has any."""
        return bool(np.count_nonzero(self._summary[1]))

    @property
    def variance(self) -> Floats:
        """Each replication's estimate of σ² for its unit response; NaN with no df."""
        return self._summary[2]

    @property
    def deficient(self) -> Bools:
        """For each design, whether its columns that vary lack full rank."""
        return self._summary[3]

    @property
    def is_far_from_zero(self) -> bool:
        """Whether some column's mean so dwarfs its spread that predictions would cancel."""
        return self._summary[4] > 1e4 * EPS

    def unit_variance(self, sigma2: float | None) -> Floats:
        """Return the user's σ², or else its estimate, for each unit response."""
        if sigma2 is None:
            return self.variance
        deviations: Floats = np.sqrt(sigma2) * self.response(SCALE)
        return deviations**2

    def user_variance(self, sigma2: float | None) -> Floats:
        """Return the user's σ², or else its estimate, in the user's units."""
        if sigma2 is None:
            return self.to_user_squares(self.variance)
        return np.full(self.replications, sigma2)

    def to_user_squares(self, squares: Floats) -> Floats:
        """Convert sums of squares of the unit responses, with replications on the first axis."""
        norms = self.response(NORM)
        with np.errstate(over="ignore"):
            return (squares.T * norms * norms).T

    def lacks_df(self, need: str, remedy: str = "") -> ValueError:
        """Return the error for something that needs residual degrees of freedom."""
        rows = int(self.facts[0, COUNT])
        size = self.schema.p + self.schema.intercept
        return ValueError(
            f"{need} needs residual degrees of freedom to estimate the error variance, but the "
            f"full model has {size:,} coefficients for {rows:,} rows{remedy}"
        )

    def restricted(self, used: Bools) -> Compressed:
        """Return the compression with the other columns set aside, as if they were constant."""
        columns = self.columns.copy()
        columns[:, NORM, : self.schema.p] *= used
        columns[:, [ORIGIN, OFFSET], : self.schema.p] *= used
        return merge([replace(self, columns=columns)])


def _check_alike(a: Compressed, b: Compressed) -> None:
    first, second = a.schema, b.schema
    if first.names != second.names:
        difference = f"columns: {listing(first.names)} against {listing(second.names)}"
    elif first.intercept != second.intercept:
        difference = "intercept option"
    elif first.layout != second.layout or a.z.shape[:2] != b.z.shape[:2]:
        difference = "numbers of responses"
    elif first.encoding and second.encoding and first.encoding.state != second.encoding.state:
        difference = (
            "formula's response, categories or stateful transforms; fix these for all chunks, "
            "as with C(group, levels=[...])"
        )
    else:
        return
    raise ValueError(f"these compressions cannot merge, because they differ in their {difference}")


def merge(parts: Sequence[Compressed]) -> Compressed:
    """Compress the parts' factors stacked, with a row for each mean and one for the residuals."""
    schema, p = parts[0].schema, parts[0].schema.p
    columns = np.stack([a.columns for a in parts])
    facts = np.stack([a.facts for a in parts])
    weights = np.where(facts[:, :, COUNT] > 0, facts[:, :, WEIGHT], 0.0)[:, :, None]
    weight = weights.sum(axis=0)
    weight[weight == 0] = 1.0
    origin = np.take_along_axis(columns[:, :, ORIGIN], weights.argmax(axis=0)[None], axis=0)[0]
    offsets = (columns[:, :, ORIGIN] - origin) + columns[:, :, OFFSET]
    offset = (offsets * (weights / weight)).sum(axis=0)

    residual = np.hypot.reduce(np.sqrt(columns[:, :, RSS]) * columns[:, :, NORM], axis=0)
    blocks = [(np.sqrt(weights) * (offsets - offset)).swapaxes(0, 1), residual[:, None]]
    for part in parts:
        unit = np.concatenate([part.factor, part.z.swapaxes(1, 2)], axis=2)
        blocks.append(unit * part.columns[:, NORM, None])
    stack = np.concatenate(blocks, axis=1)
    needed = np.asarray(stack.any(axis=(0, 2)))
    needed[0] = True
    stack = stack if needed.all() else stack[:, needed]

    levels = np.abs(origin + offset) * np.sqrt(weight)
    X, Y = stack[:, :, :p], stack[:, :, p:]
    merged = Compressed(schema, *factorise(X, Y, UNWEIGHTED, False, levels, 1))
    merged.columns[:, ORIGIN], merged.columns[:, OFFSET] = origin, offset
    merged.facts[:, COUNT] = facts[:, :, COUNT].sum(axis=0)
    merged.facts[:, WEIGHT] = weight[:, 0]
    merged.facts[:, FIXED] = schema.intercept
    leans = columns[:, :, LEAN] * columns[:, :, NORM] * np.sqrt(weights / weight)
    merged.columns[:, LEAN] = leans.sum(axis=0) * merged.columns[:, SCALE]
    settle_merged(merged.columns, merged.facts, p)
    if dropped := sum(part.schema.dropped for part in parts):
        schema = replace(schema, dropped=dropped)
    no_basis = np.empty((len(origin), 0, 0))
    log_weight = sum(part.log_weight for part in parts)
    return replace(merged, schema=schema, basis=no_basis, log_weight=log_weight)


def compress_rows(
    rows: Rows, workers: int, scale: bool | None = None, cholesky_only: bool = False
) -> Compressed:
    """Compress checked rows, slab by slab if they are many.

    A fit that will need the spectrum, and no triangle, gives its `scale` option.
    `cholesky_only` raises CollinearError for rows that need a slower method.
    """
    schema = rows.schema
    try:
        if not rows.is_one_slab:
            return Compressed(schema, *factorise_slabs(rows, workers, cholesky_only))
        X, Y, roots = rows.whole()
        factors = factorise(X, Y, roots, schema.intercept, NO_LEVELS, workers, scale, cholesky_only)
        return Compressed(schema, *factors)
    except NotFiniteError:
        raise not_finite_error(rows) from None
