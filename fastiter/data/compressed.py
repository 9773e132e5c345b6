"""The compression that every estimator works from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Bools, Floats
from ..kernels.compression.layout import Columns, Compression, Coordinates, Facts
from ..kernels.compression.rounding import summarise
from ..kernels.constants import EPS
from ..support.options import listing
from ..support.tables import read_only
from .copies import ROWS_PER_COLUMN
from .effects import Effects
from .factorisation import Factors
from .merging import Part, factorise_parts
from .schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Compressed:
    """A data set reduced to its means and a p × p factor. `fastiter.compress` makes one.

    Pass it to a fit in place of X and y. `a + b` is the compression of the rows of both, and
    `sum(parts)` works too. It cannot be changed.
    """

    schema: Schema
    factors: Factors
    log_weight: Floats | float = 0.0  # the sum of the logarithms of each design's weights
    distinct: Floats | None = None  # each replication's distinct rows, if some row is a copy
    effects: Effects | None = None  # any absorbed ones, which the columns are free of

    def __post_init__(self) -> None:
        coordinates, triangle, singular, _ = self.factors
        for array in *coordinates, triangle, singular, self.log_weight, self.distinct:
            if type(array) is np.ndarray:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Compressed, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def nobs(self) -> Any:
        """The number of rows of positive weight."""
        return self.schema.present(self.spread(self.facts.rows).astype(np.int64))

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.names

    def __add__(self, other: object) -> Compressed:
        if not isinstance(other, Compressed):
            return self if isinstance(other, int) and other == 0 else NotImplemented
        _check_alike(self, other)
        return _merge([self, other], [self.columns, other.columns])

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"Compressed(nobs={self.facts.rows[0]:.0f}, columns={self.schema.p})"

    @property
    def coordinates(self) -> Coordinates:
        """The compression as the kernels that need no factor take it."""
        return self.factors.coordinates

    @property
    def z(self) -> Floats:
        """The unit responses in the basis, (D, K, h)."""
        return self.factors.coordinates.z

    @cached_property
    def columns(self) -> Columns:
        """What is known of each column of X and Y."""
        return Columns.of(self.coordinates.columns)

    @cached_property
    def responses(self) -> Columns:
        """The same for each replication's response."""
        own = self.coordinates.columns[:, :, self.schema.p :].swapaxes(0, 1)
        return Columns(*read_only(own.reshape(len(own), -1)))

    @cached_property
    def facts(self) -> Facts:
        """What is known of each design."""
        return Facts.of(self.coordinates.facts)

    @property
    def inverse(self) -> Floats:
        """The coefficients that make the basis from the unit columns, (D, h, p)."""
        coordinates = self.factors.coordinates
        return coordinates.loadings if coordinates.rotation is None else self._rotated

    @cached_property
    def _rotated(self) -> Floats:
        assert self.coordinates.rotation is not None
        return read_only(self.coordinates.rotation @ self.coordinates.loadings)

    @cached_property
    def arrays(self) -> Compression:
        """The compression with its factor, which wide data form only now."""
        (_, z, columns, facts, _, _), factor, singular, unscaled = self.factors
        if factor is None:
            assert singular is not None
            assert not unscaled
            factor = read_only(self.inverse * singular[:, :, None] ** 2)
        return Compression(factor, self.inverse, z, columns, facts)

    @property
    def shared_df(self) -> int:
        """The coefficients that every model has: the intercept, or the absorbed effects."""
        return int(self.schema.intercept) if self.effects is None else self.effects.span.rank

    @property
    def replications(self) -> int:
        """The number of responses over all designs."""
        designs, responses, _ = self.z.shape
        return int(designs * responses)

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

    @cached_property
    def _summary(self) -> tuple[Floats, Floats, Floats, Bools, float]:
        _, _, columns, facts, _, _ = self.coordinates
        out, deficient = np.empty((3, self.replications)), np.empty(len(facts), bool)
        noise = summarise(columns, facts, self.schema.p, out, deficient)
        if self.distinct is not None:  # copies add no degrees of freedom to a saturated model
            saturated = self.spread(self.facts.rows) - out[1] >= self.distinct
            out[1:, saturated] = [[0.0], [np.nan]]
        out.setflags(write=False)
        deficient.setflags(write=False)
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

    def unit_variance(self, sigma2: float | Floats | None) -> Floats:
        """Return the user's σ², or else its estimate, for each unit response."""
        if sigma2 is None:
            return self.variance
        deviations: Floats = np.sqrt(sigma2) * self.responses.scale
        return deviations**2

    def user_variance(self, sigma2: float | Floats | None) -> Floats:
        """Return the user's σ², or else its estimate, in the user's units."""
        if sigma2 is None:
            return self.to_user_squares(self.variance)
        return np.full(self.replications, sigma2)

    def to_user_squares(self, squares: Floats) -> Floats:
        """Convert sums of squares of the unit responses, with replications on the first axis."""
        norms = self.responses.norm
        with np.errstate(over="ignore"):
            return (squares.T * norms * norms).T

    def lacks_df(self, need: str, remedy: str = "") -> ValueError:
        """Return the error for something that needs residual degrees of freedom."""
        rows = f"{self.facts.rows[0]:,.0f} rows"
        if self.distinct is not None:
            rows += f", of which {self.distinct[0]:,.0f} are not copies of another"
        size = self.schema.p + self.shared_df
        return ValueError(
            f"{need} needs residual degrees of freedom to estimate the error variance, but the "
            f"full model has {size:,} coefficients for {rows}{remedy}"
        )

    def restricted(self, used: Bools) -> Compressed:
        """Return the compression with the other columns set aside, as if they were constant."""
        columns = Columns.of(self.coordinates.columns.copy())
        for row in columns.norm, columns.origin, columns.offset:
            row[:, : self.schema.p] *= used
        return _merge([self], [columns])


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


def _merge(parts: Sequence[Compressed], columns: Sequence[Columns]) -> Compressed:
    schema = parts[0].schema
    stacked = [
        Part(a.arrays.factor, a.z, own, a.facts) for a, own in zip(parts, columns, strict=True)
    ]
    if dropped := sum(part.schema.dropped for part in parts):
        schema = replace(schema, dropped=dropped)
    counts = [part.spread(part.facts.rows) for part in parts]
    own = [
        count if a.distinct is None else a.distinct for a, count in zip(parts, counts, strict=True)
    ]
    distinct, total = np.sum(own, axis=0), np.sum(counts, axis=0)
    distinct = np.where(distinct <= ROWS_PER_COLUMN * schema.p, distinct, total)
    return Compressed(
        schema,
        factorise_parts(stacked, schema, parts[0].shared_df),
        sum(part.log_weight for part in parts),
        distinct if (distinct < total).any() else None,
        parts[0].effects,
    )
