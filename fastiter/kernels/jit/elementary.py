"""The exponential, the logarithm and the scaled error function of lanes."""

import math

import numpy as np

from ..arrays import Vector
from .compiler import inline_routine
from .lanes import Lanes, absolute, binary_exponent, nearest, power_of_two, where

# log 2 in two parts, the first so short that its whole multiples are exact.
_LOG2_HIGH = round(math.log(2.0) * 2**32) / 2**32
_LOG2_LOW = -4.2009150726810846e-11

# The Chebyshev interpolant of (eˣ − 1) / x for |x| up to ½, which errs by 2e-17.
_EXPM1 = np.array([
    1.0, 0.5, 0.1666666666666722, 0.04166666666666706, 0.008333333333075146, 0.001388888888870455,
    0.00019841270281832442, 2.4801587616145414e-05, 2.7556979476271894e-06, 2.7557076636642725e-07,
    2.517282043357941e-08, 2.0962955815976076e-09,
])  # fmt: skip
_ATANH = np.array([2.0 / (2 * n + 1) for n in range(12)])
# The Chebyshev interpolant of (1 + 2y) exp(y²) erfc(y) in (y − 4) / (y + 4), for y up to 28.
_ERFCX = np.array([
    1.2329951186255526, -0.13962111684056255, 0.015379652102606133, 0.06809705425470212,
    -0.10103906603558063, 0.09373283499798463, -0.06633036582729279, 0.03716751554242076,
    -0.016197733895959854, 0.005031969952329153, -0.0007577743061693371, -0.00019925669640425623,
    0.00015062567141369432, -2.4398609353512906e-05, -1.1232086023404734e-05, 5.706827475068264e-06,
    3.0994402010831546e-07, -8.187662562915786e-07, 5.883230632914435e-08, 1.0181247475149971e-07,
    -9.456271524915692e-09, -8.906208663934622e-09, 0.0, 0.0,
])  # fmt: skip


@inline_routine
def _cubic(c: Vector, i: int, x: Lanes) -> Lanes:
    return (c[i] + c[i + 1] * x) + (c[i + 2] + c[i + 3] * x) * (x * x)


@inline_routine
def _polynomial(c: Vector, x: Lanes) -> Lanes:
    """Sum twelve terms by Estrin's scheme. It is written out, since loops are not unrolled."""
    fourth = (x * x) * (x * x)
    return _cubic(c, 0, x) + (_cubic(c, 4, x) + _cubic(c, 8, x) * fourth) * fourth


@inline_routine
def exp(x: Lanes) -> Lanes:
    """Return eˣ for x below 709; it is 0 where it would be subnormal."""
    k = nearest(x * (1.0 / math.log(2.0)))
    rest = (x - k * _LOG2_HIGH) - k * _LOG2_LOW
    return where(x < -708.0, 0.0, (1.0 + rest * _polynomial(_EXPM1, rest)) * power_of_two(k))


@inline_routine
def expm1(x: Lanes, exponential: Lanes) -> Lanes:
    """Return eˣ − 1, given eˣ."""
    return where(absolute(x) < 0.5, x * _polynomial(_EXPM1, x), exponential - 1.0)


@inline_routine
def _log(x: Lanes, less_one: Lanes) -> Lanes:
    k = binary_exponent(x * math.sqrt(2.0))
    near = where(k == 0.0, less_one, x * power_of_two(-k) - 1.0)
    s = near / (2.0 + near)
    return s * _polynomial(_ATANH, s * s) + k * math.log(2.0)


@inline_routine
def log(x: Lanes) -> Lanes:
    """Return log x for x from 1e-300 to 1e300."""
    return _log(x, x - 1.0)


@inline_routine
def log1p(x: Lanes) -> Lanes:
    """Return log(1 + x) for x above −1 and up to 1e300."""
    return _log(1.0 + x, x)


@inline_routine
def erfcx(y: Lanes) -> Lanes:
    """Return exp(y²) erfc(y) for y from 0 to 28; beyond, where erfc is 0, it is rough."""
    x = (y - 4.0) / (y + 4.0)
    fourth = (x * x) * (x * x)
    later = _polynomial(_ERFCX[12:], x) * (fourth * fourth * fourth)
    return (_polynomial(_ERFCX, x) + later) * (1.0 / (1.0 + 2.0 * y))
