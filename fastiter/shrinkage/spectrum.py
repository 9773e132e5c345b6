"""The spectrum of the working columns, and the step α on it."""

import math
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed, directions_of
from ..data.factorisation import SVD_FAILED_MESSAGE
from ..inference.contrasts import Basis
from ..kernels.arrays import Floats
from ..kernels.filters import tabulate_shares
from ..kernels.layout import NORM, WEIGHT
from ..kernels.spectrum import diagonalise
from ..support import options
from ..support.workers import in_blocks

# αλ₁ by default. At 1 an orthogonal design could not be shrunk at all.
DEFAULT_STEP = 0.1
_DEFAULT_STEPS = np.array([DEFAULT_STEP])

# A user's α = 1/λ₁ comes from another eigenvalue solver than ours.
STEP_SLACK = 1e-9

_NO_OUTPUT = np.empty((0, 0, 0))


class Spectrum(NamedTuple):
    """A compression in the basis of its working columns' singular vectors; see `diagonalise`."""

    top: Floats
    ratios: Floats
    widths: Floats
    rotation: Floats
    loadings: Floats
    z: Floats
    basis: Floats
    smallest: float

    @property
    def directions(self) -> Floats:
        """The coefficients that make the basis from the unit columns, (D, h, p)."""
        return directions_of(self.rotation, self.loadings)

    def as_basis(self, data: Compressed) -> Basis:
        """Return the basis that inference works in."""
        return Basis(data, None if self.rotation.size else self.loadings, self.z, None)


def spectrum_of(data: Compressed, scale: bool, workers: int) -> Spectrum:
    """Decompose the working columns: the unit columns rescaled, or those the user gave."""
    designs, h, p = data.loadings.shape
    if data.singular is not None and scale != data.unscaled:  # compressed to this very basis
        largest = np.where(data.singular[:, :1] > 0, data.singular[:, :1], 1.0)
        ratios = (data.singular / largest) ** 2
        widths = (np.ones(p) if scale else data.columns[:, NORM, :p]) / largest
        top = data.singular[:, 0] ** 2 * (data.facts[:, WEIGHT] if scale else 1.0)
        smallest = ratios[ratios > 0].min(initial=1.0)
        return Spectrum(
            top, ratios, widths, data.rotation, data.loadings, data.z, data.basis, smallest
        )
    basis = np.empty(data.basis.shape) if data.basis.size else data.basis
    top = np.empty(designs)
    ratios = np.empty((designs, h))
    widths = np.empty((designs, p))
    directions = np.empty((designs, h, p))
    z = np.empty(data.z.shape)
    condition = in_blocks(
        diagonalise, designs, 2000 + 50 * h * p, workers,
        data.factor, data.z, data.basis, data.columns, data.facts, scale,
        top, ratios, widths, directions, z, basis if basis.size else _NO_OUTPUT,
    )  # fmt: skip
    if condition == math.inf:
        raise np.linalg.LinAlgError(SVD_FAILED_MESSAGE)
    rotation = np.empty((designs, 0, 0)) if data.rotation.size else data.rotation
    return Spectrum(top, ratios, widths, rotation, directions, z, basis, 1 / condition)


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
