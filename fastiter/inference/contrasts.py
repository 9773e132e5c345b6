"""Linear combinations of a fit's parameters, worked on in tiles of replications and contrasts.

Inside a tile every quantity is an offset in unit form: the user's value is base + size · offset.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..data.frames import form, series_to_mapping
from ..data.numbers import as_finite
from ..kernels.arrays import Bools, Floats
from ..kernels.contrasts import express_contrasts
from ..kernels.full_model import estimate_contrasts
from ..kernels.layout import ACCURACY, NOISE, NORM
from ..support import options
from ..support.workers import BLOCK_COST, blas_for, run, spans

_CACHED_BYTES = 2**22
_TILE_BYTES = 2**26
_CROWDED_BYTES = 2**28


class Contrasts(NamedTuple):
    """Weights on the coefficients, (1 or R, n, p), and on the intercept, (1 or R, n)."""

    slopes: Floats
    leads: Floats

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
    """A compression with one choice of orthonormal basis, and the HC3 covariance of z in it."""

    data: Compressed
    own_directions: Floats | None  # None for the compression's, which wide data form on demand
    z: Floats
    omega: Floats | None

    @property
    def directions(self) -> Floats:
        """The coefficients that make the basis from the unit columns, (D, h, p)."""
        return self.data.inverse if self.own_directions is None else self.own_directions


@dataclass
class Tile:
    """Some contrasts for replications `first` to `last`; D is 1 or their number."""

    basis: Basis
    first: int
    last: int
    unit: Floats  # (D, n, 1 + p), on the intercept's and the unit columns
    coordinates: Floats  # (D, n, 1 + h), on the basis
    squares: Floats  # (D, n), the squared lengths of the coordinates
    base: Floats  # (replications, n)
    size: Floats  # (replications, n); NaN for a contrast of constant columns alone

    @property
    def z(self) -> Floats:
        """The responses' coordinates, (replications, h)."""
        return self.basis.z.reshape(-1, self.basis.z.shape[2])[self.first : self.last]

    def to_user(self, offsets: Floats) -> Floats:
        """Convert offsets of shape (..., replications, n)."""
        return self.base + self.size * offsets

    def full_model(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return least squares' offsets and their variances, NaN for what is not estimable.

        Then, up to one factor, their covariances with the basis coordinates and their variances.
        """
        data = self.basis.data
        omega = self.basis.omega
        own = slice(self.first, self.last)
        offsets = np.empty(self.base.shape)
        estimate_contrasts(self.coordinates, self.z, offsets)
        if omega is None:
            spread, form = self.coordinates, self.squares
            variances = form * data.variance[own, None]
        else:
            spread = self.coordinates @ omega[own]
            variances = form = np.vecdot(spread, self.coordinates)
        designs = data.designs(self.first, self.last)
        if np.count_nonzero(data.deficient[designs]):
            variances = np.where(estimable(data, designs, self.unit), variances, np.nan)
        return offsets, variances, spread, form


def _row_space(data: Compressed, designs: slice) -> tuple[Floats, Floats]:
    """Return the right singular vectors of deficient designs, and a tolerance for lying in them."""
    inverse, noise = data.inverse[designs], data.columns[designs, NOISE, : data.schema.p]
    lengths = np.sqrt(np.einsum("dip,dip->di", inverse, inverse))[:, :, None]
    tolerance = 1e-13 + 16 * (data.facts[designs, ACCURACY] + (noise**2).sum(axis=1))
    return inverse / np.where(lengths > 0, lengths, 1.0), tolerance[:, None]


def estimable(data: Compressed, designs: slice, unit: Floats) -> Bools:
    """Return whether the data determine each contrast in unit form."""
    right, tolerance = _row_space(data, designs)
    slopes = unit[:, :, 1:]
    outside = slopes - (slopes @ right.swapaxes(1, 2)) @ right
    within: Bools = (outside**2).sum(axis=2) <= tolerance * (unit**2).sum(axis=2)
    return within | ~data.deficient[designs, None]


def estimable_parameters(data: Compressed) -> Bools:
    """Return whether the data determine each parameter, (D, parameters), with no p × p matrix."""
    schema, everything = data.schema, slice(None)
    right, tolerance = _row_space(data, everything)
    exempt = (data.columns[:, NORM, : schema.p] == 0) | ~data.deficient[:, None]
    slopes: Bools = exempt | (1 - np.einsum("dip,dip->dp", right, right) <= tolerance)
    if not schema.intercept:
        return slopes
    basis = Basis(data, data.inverse, data.z, None)
    first = parameter_contrasts(schema.p, True, np.zeros(1, int))
    unit = express(basis, first, 0, data.replications, slice(None)).unit
    return np.concatenate([estimable(data, everything, unit), slopes], axis=1)


def express(basis: Basis, contrasts: Contrasts, first: int, last: int, chosen: slice) -> Tile:
    """Put some contrasts in unit form for a span of replications."""
    data, (slopes, leads) = basis.data, contrasts
    designs = data.designs(first, last)
    slopes = np.ascontiguousarray(slopes[designs if len(slopes) > 1 else slice(None), chosen])
    leads = np.ascontiguousarray(leads[designs if len(leads) > 1 else slice(None), chosen])
    directions, n = basis.directions[designs], leads.shape[1]
    count, h, p = directions.shape
    unit = np.empty((count, n, 1 + p))
    coordinates = np.empty((count, n, 1 + h))
    squares = np.empty((count, n))
    base, size = np.empty((2, last - first, n))
    outputs = unit, coordinates, squares, base, size
    inputs = slopes, leads, directions, data.columns[designs], data.facts[designs]
    with blas_for(n * h * p / 8):
        express_contrasts(*inputs, first % data.z.shape[1], *outputs)
    return Tile(basis, first, last, *outputs)


class Plan(NamedTuple):
    """The tiles of a job, as (first, last, contrasts), and how many threads may share them."""

    tiles: list[tuple[int, int, slice]]
    workers: int


def plan(replications: int, n: int, cost: float, size: float, workers: int) -> Plan:
    """Tile a job in which one contrast of one replication takes `cost` and `size` bytes."""
    across = min(_TILE_BYTES / size, max(BLOCK_COST / cost, 8))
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
