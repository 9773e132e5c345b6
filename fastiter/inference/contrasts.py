"""Linear combinations of a fit's parameters, worked on in tiles of replications and contrasts.

Inside a tile every quantity is an offset in unit form: the user's value is base + size · offset.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..data.effects import Placed
from ..data.frames import form, series_to_mapping
from ..data.numbers import as_finite
from ..kernels.arrays import Floats
from ..kernels.compression.layout import Coordinates
from ..kernels.inference.contrasts import Expressed, express_contrasts
from ..support import options
from ..support.workers import BLOCK_COST, blas_for, run, spans

_CACHED_BYTES = 2**22
_TILE_BYTES = 2**26
_CROWDED_BYTES = 2**28


class Contrasts(NamedTuple):
    """Weights on the coefficients, (1 or R, n, p), and on the intercept, (1 or R, n).

    The means at new rows are `placed` among any absorbed effects.
    """

    slopes: Floats
    leads: Floats
    placed: Placed | None = None

    def of(self, params: Floats) -> Floats:
        """Return each replication's value of each contrast, (R, n)."""
        p = self.slopes.shape[2]
        if len(self.slopes) == 1:
            with blas_for(self.slopes.size * (1 + len(params) / 20)):
                values: Floats = params[:, -p:] @ self.slopes[0].T
        else:
            values = np.einsum("rnp,rp->rn", self.slopes, params[:, -p:])
        return values + self.leads * params[:, :1] if params.shape[1] > p else values


def read_contrasts(c: Any, data: Compressed) -> tuple[Contrasts, bool]:
    """Return the user's contrasts, and whether there was just one."""
    schema = data.schema
    if form(c) == "indexed series" and c.index.dtype.kind not in "iu":
        c = series_to_mapping(c, "the contrast", schema.param_names)
    if isinstance(c, Mapping):
        for name in c:
            options.key("each key of the contrast", name, schema.param_names)
        c = [c.get(name, 0.0) for name in schema.param_names]
    matrix = as_finite(c, "the contrast")
    size = schema.p + schema.intercept
    stacked = schema.layout == "separate" and matrix.shape[:-2] == (data.replications,)
    if matrix.shape[-1:] != (size,) or (matrix.ndim > 2 and not stacked):
        raise ValueError(
            f"the contrast has shape {matrix.shape}, but needs one weight for each of the {size} "
            f"parameters: {options.listing(schema.param_names)}"
        )
    cube = matrix if stacked else matrix.reshape(1, -1, size)
    leads = cube[:, :, 0].copy() if schema.intercept else np.zeros(cube.shape[:2])
    return Contrasts(cube[:, :, -schema.p :], leads), matrix.ndim == 1


def parameter_contrasts(p: int, intercept: bool, which: Any = None) -> Contrasts:
    """Return the contrasts that pick out every parameter, or those at some positions."""
    which = np.arange(p + intercept) if which is None else which
    rows = np.zeros((1, len(which), 1 + p))
    rows[0, np.arange(len(which)), which if intercept else which + 1] = 1.0
    return Contrasts(rows[:, :, 1:], rows[:, :, 0].copy())


class Basis(NamedTuple):
    """A compression, and its coordinates in the orthonormal basis that a fit works in."""

    data: Compressed
    coordinates: Coordinates

    @property
    def formed(self) -> Coordinates:
        """The coordinates with the inverse as their loadings, which wide data form only now."""
        if self.coordinates.rotation is None:
            return self.coordinates
        return self.coordinates._replace(loadings=self.data.inverse, rotation=None)


@dataclass
class Tile:
    """Some contrasts for replications `first` to `last`, as `Expressed` describes them.

    If they are `placed`, the first coordinate is their length in the span of the absorbed effects.
    """

    basis: Basis
    first: int
    last: int
    unit: Floats
    coordinates: Floats
    squares: Floats
    base: Floats
    size: Floats
    placed: Placed | None = None

    @property
    def own(self) -> slice:
        """Its replications."""
        return slice(self.first, self.last)

    @property
    def z(self) -> Floats:
        """The responses' coordinates, (replications, h)."""
        z = self.basis.coordinates.z
        return z.reshape(-1, z.shape[2])[self.first : self.last]

    @property
    def offsets(self) -> Floats:
        """Least squares' estimates, (replications, n)."""
        offsets: Floats = np.vecdot(self.coordinates[:, :, 1:], self.z[:, None])
        return offsets

    @property
    def beyond_groups(self) -> Floats:
        """Placed contrasts on the basis, with 0 for the mean, and then on the other factors'."""
        assert self.placed is not None
        others = self.coordinates[:, :, :1] * self.placed.others
        coordinates = np.concatenate([self.coordinates, others], axis=2)
        coordinates[:, :, 0] = 0.0
        return coordinates

    def to_user(self, offsets: Floats) -> Floats:
        """Convert offsets of shape (..., replications, n)."""
        return self.base + self.size * offsets


def express(basis: Basis, contrasts: Contrasts, first: int, last: int, chosen: slice) -> Tile:
    """Put some contrasts in unit form for a span of replications."""
    slopes, leads, placed = contrasts
    designs, formed = basis.data.designs(first, last), basis.formed
    slopes = np.ascontiguousarray(slopes[designs if len(slopes) > 1 else slice(None), chosen])
    leads = np.ascontiguousarray(leads[designs if len(leads) > 1 else slice(None), chosen])
    count, n, (_, h, p) = designs.stop - designs.start, leads.shape[1], formed.loadings.shape
    unit, coordinates = np.empty((count, n, 1 + p)), np.empty((count, n, 1 + h))
    base, size = np.empty((last - first, n)), np.empty((last - first, n))
    out = Expressed(unit, coordinates, np.empty((count, n)), base, size)
    with blas_for(n * h * p / 8):
        express_contrasts(slopes, leads, formed, first, out)
    if placed is not None:
        placed = placed.pick(slice(first, last), chosen)
        unit[:, :, 0] = coordinates[:, :, 0] = unit[:, :, 0] * placed.lengths
        out.squares[:] = np.vecdot(coordinates, coordinates)
        base += placed.shifts
    return Tile(basis, first, last, *out, placed)


class Plan(NamedTuple):
    """The tiles of a job, as (first, last, contrasts), and how many threads may share them."""

    tiles: list[tuple[int, int, slice]]
    workers: int


def plan(
    replications: int, n: int, cost: float, size: float, workers: int, together: int = 8
) -> Plan:
    """Tile a job in which one contrast of one replication takes `cost` and `size` bytes.

    If there is room, a tile holds about `together` contrasts or more, to share what it sets up.
    """
    across = min(_TILE_BYTES / size, max(BLOCK_COST / cost, together))
    down = min(_CACHED_BYTES / size, BLOCK_COST / cost) / max(n, 1)
    chosen = [slice(*span) for span in spans(n, across)]
    tiles = [(*span, part) for span in spans(replications, down) for part in chosen]
    return Plan(tiles, 1 if size > _CROWDED_BYTES else workers)


def over_tiles(
    basis: Basis, contrasts: Contrasts, job: Plan, outputs: int, task: Callable[[Tile, int], Floats]
) -> Floats:
    """Assemble task(tile, its number), of shape (outputs, replications, n), over a plan."""
    out = np.empty((outputs, basis.data.replications, contrasts.leads.shape[1]))

    def fill(number: int) -> None:
        first, last, chosen = job.tiles[number]
        out[:, first:last, chosen] = task(express(basis, contrasts, first, last, chosen), number)

    if out.size:
        run(fill, range(len(job.tiles)), job.workers)
    return out
