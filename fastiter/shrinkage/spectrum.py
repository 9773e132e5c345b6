"""The spectrum of the working columns, and the step α on it."""

import math
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..data.factorisation import SVD_FAILED_MESSAGE
from ..inference.contrasts import Basis
from ..kernels.arrays import Bools, Floats
from ..kernels.compression.layout import Columns, Coordinates
from ..kernels.shrinkage.filters import tabulate_shares
from ..kernels.shrinkage.spectrum import SpectrumOut, diagonalise
from ..support import options
from ..support.workers import in_blocks
from .unshrunk import project_out, rejoin

# αλ₁ by default. At 1 an orthogonal design could not be shrunk at all.
DEFAULT_STEP = 0.1
_DEFAULT_STEPS = np.array([DEFAULT_STEP])

# A user's α = 1/λ₁ comes from another eigenvalue solver than ours.
STEP_SLACK = 1e-9

# Wide columns whose lengths span this leave the smallest singular value under five digits.
_WIDEST_SPAN = 3e10


class Spectrum(NamedTuple):
    """A compression in the basis of its working columns' singular vectors."""

    basis: Basis
    top: Floats  # λ₁
    ratios: Floats  # λ / λ₁, and infinite for the coordinates that are never shrunk
    widths: Floats  # the lengths of the working columns over √λ₁
    smallest: float  # the least positive ratio of any design
    stretch: Floats | None = None  # (D, p): by how much `always` raised each column's scale


def spectrum_of(
    data: Compressed,
    scale: bool,
    workers: int,
    always: Bools | None = None,
    units: Floats | None = None,
) -> Spectrum:
    """Decompose the working columns: the unit columns rescaled, or those the user gave.

    Those marked `always` are first taken out of the others. Without `scale`, each column is then
    multiplied by its entry of any `units`.
    """
    given, _, singular, unscaled = data.factors
    designs, h, p = given.loadings.shape
    if (
        singular is not None and scale != unscaled and always is None
    ):  # compressed to this very basis
        largest = np.where(singular[:, :1] > 0, singular[:, :1], 1.0)
        ratios = (singular / largest) ** 2
        widths = (np.ones(p) if scale else data.columns.norm[:, :p]) / largest
        top = singular[:, 0] ** 2 * (data.facts.weight if scale else 1.0)
        smallest = ratios[ratios > 0].min(initial=1.0)
        return Spectrum(Basis(data, given), top, ratios, widths, smallest)
    projection = None if always is None else project_out(data, always)
    arrays = data.arrays if projection is None else projection.rest
    if units is not None:
        arrays = arrays._replace(columns=arrays.columns.copy())
        Columns.of(arrays.columns).norm[:, :p] *= units
    top, ratios, widths = np.empty(designs), np.empty((designs, h)), np.empty((designs, p))
    inverse, z, turn = np.empty((designs, h, p)), np.empty(given.z.shape), np.empty((designs, h, h))
    out = SpectrumOut(top, ratios, widths, inverse, z, turn)
    condition = in_blocks(diagonalise, designs, 2000 + 50 * h * p, workers, arrays, scale, out)
    if condition == math.inf:
        raise np.linalg.LinAlgError(SVD_FAILED_MESSAGE)
    if h < p and condition > _WIDEST_SPAN**2:
        _refuse_graded(widths)
    stretch = None
    if projection is not None:
        ratios, inverse, turn = rejoin(projection, ratios, inverse, turn)
        z, stretch = given.z @ turn.swapaxes(1, 2), projection.stretch[:, 0]
    vectors = None if given.vectors is None else turn @ given.vectors
    coordinates = Coordinates(inverse, z, given.columns, given.facts, None, vectors)
    return Spectrum(Basis(data, coordinates), top, ratios, widths, 1 / condition, stretch)


def _refuse_graded(widths: Floats) -> None:
    span = (widths.max(axis=1) / widths.min(axis=1, where=widths > 0, initial=np.inf)).max()
    if span > _WIDEST_SPAN:
        raise ValueError(
            f"X has more columns than rows, and their lengths span a factor of {span:.0e}: under "
            "scale=False the short ones are lost in rounding error. Use scale=True, or units that "
            f"bring them within a factor of {_WIDEST_SPAN:.0e}"
        )


def steps_for(alpha: float | None, top: Floats, monotone: str | None, single: bool) -> Floats:
    """Return αλ₁ for each design, NaN where α is too large; for a `single` fit that is an error.

    `monotone` names what needs α ≤ 1/λ₁, if anything does.
    """
    if alpha is None:
        return _DEFAULT_STEPS
    limit = 1 + STEP_SLACK if monotone else 2 - 1e-12
    if not single:
        steps = alpha * np.minimum(top, 4 / alpha)  # capped, so that it cannot overflow
        return np.where(steps < limit, steps, np.nan)
    step = alpha * top.item()
    if step < limit:
        return np.array([step])
    if monotone:
        allowed = f"at most 1/λ₁ = {1 / top[0]:.6g} for {monotone}"
    else:
        allowed = f"in (0, 2/λ₁) = (0, {2 / top[0]:.6g})"
    meaning = "λ₁ is the largest eigenvalue of X′X after any centring and scaling"
    raise options.refuse("alpha", alpha, f"{allowed}, where {meaning}")


def check_alpha(alpha: object) -> float | None:
    """Return α, checked as far as it can be without the data."""
    if alpha is None:
        return None
    if 0 < (value := options.real(alpha)) < math.inf:
        return value
    raise options.refuse("alpha", alpha, "a number in (0, 2/λ₁), or None for 0.1/λ₁")


def iteration_shares(rates: Floats, m: Floats) -> Floats:
    """Return f and q, (2, D, len(m), h), for rates αλ of shape (D, h)."""
    out = np.empty((2, len(rates), len(m), rates.shape[1]))
    tabulate_shares(rates, m, out)
    return out
