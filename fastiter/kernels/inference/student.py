"""Student's t distribution, to twelve digits in the tails, for any degrees of freedom.

With a = ν/2 and w = log(1 + t²/ν), twice the tail is the integral from w to ∞ of
exp(−(a − ¼)s) · s^(−½) · (sinh(s/2) / (s/2))^(−½), over its value at w = 0. Expanding the last
factor gives a short series of incomplete gamma functions. A recurrence first raises a small a.
"""

import math

import numpy as np

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import driver, inline_routine, kernel, routine
from ..jit.elementary import erfcx, exp, log, log1p
from ..jit.lanes import Lanes, absolute, anywhere, everywhere, pick, spread, sqrt, where
from ..jit.memory import empty
from ..linalg.vectors import clear

_NORMAL_DF, _HUGE = 1e20, 1e140
_SERIES_A, _SERIES_W = 7.0, 1.5


def _series_coefficients(count: int) -> Vector:
    """Return the coefficients of s⁰, s², s⁴, … in (sinh(s/2) / (s/2))^(−½)."""
    base = [1.0 / (4**n * math.factorial(2 * n + 1)) for n in range(count)]
    power = [1.0]
    for n in range(1, count):
        power.append(sum((k / 2 - n) * base[k] * power[n - k] for k in range(1, n + 1)) / n)
    return np.array(power)


_COEFFICIENTS = _series_coefficients(20)


@inline_routine
def _series(a: Lanes, w: Lanes) -> tuple[Lanes, Lanes]:
    """Return twice the tail, and Γ(a + ½) / Γ(a)."""
    rate = a - 0.25
    u, inverse = rate * w, 1.0 / rate
    root = sqrt(u)
    part, whole, edge = erfcx(root), spread(1.0), root * (1.0 / math.sqrt(math.pi))
    tail, total, s, enough = part, whole, 0.5, 1e-14 * part
    for n in range(1, _COEFFICIENTS.size):
        growth = s * (s + 1.0) * (inverse * inverse)
        part = part * growth + edge * ((s + 1.0) * inverse + w) * inverse
        whole, edge, s = whole * growth, edge * (w * w), s + 2.0
        tail, total = tail + _COEFFICIENTS[n] * part, total + _COEFFICIENTS[n] * whole
        if n >= 4 and not anywhere(abs(_COEFFICIENTS[n]) * part > enough):
            break
    return tail * (exp(-u) / total), sqrt(rate) / total


@routine
def t_tails(t: Lanes, df: Lanes) -> tuple[Lanes, Lanes]:
    """Return the probabilities above t, and the densities there. Infinite `df` is the normal."""
    if everywhere(df > _NORMAL_DF):
        x = where(absolute(t) > 40.0, 40.0, absolute(t))
        height = exp(-0.5 * x * x)
        tail = 0.5 * erfcx(x * math.sqrt(0.5)) * height
        tail = where(tail > 0.5, 0.5, tail)
        return where(t > 0.0, tail, 1.0 - tail), height * (1.0 / math.sqrt(2.0 * math.pi))
    x, df = absolute(t), where(df > _NORMAL_DF, _NORMAL_DF, df)
    huge, inverse_df = x > _HUGE, 1.0 / df
    odds = where(huge, _HUGE * _HUGE, x * x) * inverse_df
    w, near = log1p(odds), 1.0 / (1.0 + odds)
    narrowing = sqrt(near * inverse_df)
    if anywhere(huge):  # the square would overflow
        w = where(huge, where(x < math.inf, w + 2.0 * log(x * (1.0 / _HUGE)), x), w)
        narrowing = where(huge, 1.0 / x, narrowing)
    a, far, head = 0.5 * df, w > _SERIES_W, spread(0.0)
    raised, term, lowering = a, spread(1.0), spread(1.0)
    while True:
        going = (raised < _SERIES_A) | (far & (term > 1e-17))
        if not anywhere(going):
            break
        head = where(going, head + term, head)
        term = where(going, term * (near * (raised + 0.5) / (raised + 1.0)), term)
        lowering = where(going, lowering * (raised / (raised + 0.5)), lowering)
        raised = where(going, raised + 1.0, raised)
    rest, ratio = _series(raised, where(far, 0.0, w))
    common = ratio * (lowering * exp(-a * w) * (1.0 / math.sqrt(math.pi)))
    tail = where(far, 0.0, 0.5 * rest) + common * (head * sqrt(odds * near) * inverse_df)
    tail = where(tail > 0.5, 0.5, tail)
    return where(t > 0.0, tail, 1.0 - tail), common * narrowing


@kernel
def t_tail(t: float, df: float) -> tuple[float, float]:
    """Return one probability above t, and the density there."""
    tails, densities = t_tails(spread(t), spread(df))
    return pick(tails, 0), pick(densities, 0)


@routine
def _polish(x: float, tail: float, df: float) -> float:
    """Newton's method on log tail against log x, which is concave and so converges."""
    for _ in range(100):
        if df > _NORMAL_DF:
            above = 0.5 * math.erfc(x / math.sqrt(2.0))
            density = math.exp(-0.5 * x * x) / math.sqrt(2.0 * math.pi)
        else:
            above, density = t_tail(x, df)
        step = math.log(above / tail) * above / (x * density) if density > 0.0 else -0.01
        if abs(above - tail) < 4e-16 * tail:  # near the median, that is all that a tail can say
            break
        x *= math.exp(min(step, 50.0))
        if not abs(step) > 1e-7:
            break
    return x


@kernel
def normal_quantile(tail: float) -> float:
    """Return the point that has probability `tail`, at most ½, above it."""
    if tail >= 0.5:
        return 0.0
    central = (
        math.log(4.0 * tail * (1.0 - tail))
        if tail < 0.25
        else math.log1p(-((1.0 - 2.0 * tail) ** 2))
    )
    return _polish(math.sqrt(-0.5 * math.pi * central), tail, math.inf)


@kernel
def t_quantile(tail: float, df: float, normal: float) -> float:
    """Return the point that has probability `tail` above it, given the `normal` one."""
    if df > _NORMAL_DF or normal == 0.0:
        return normal
    w = normal * normal / max(df - 0.5, 0.75 * df)
    return _polish(math.sqrt(df * math.expm1(min(w, 600.0))), tail, df)


@driver
def critical_values(level: float, df: Vector, out: VectorOut) -> None:
    """Compute the two-sided critical value for each `df`; NaN where there are none."""
    tail = 0.5 * (1.0 - level)
    normal, known = normal_quantile(tail), empty(64, 2)  # few distinct df recur many times
    clear(known)
    previous = value = math.nan
    for i in range(df.size):
        if df[i] != previous:
            slot = int(min(df[i], 1e9)) & 63 if df[i] > 0.0 else 0
            if df[i] > 0.0 and known[slot, 0] != df[i]:
                known[slot, 0], known[slot, 1] = df[i], t_quantile(tail, df[i], normal)
            previous, value = df[i], known[slot, 1] if df[i] > 0.0 else math.nan
        out[i] = value


@kernel
def two_sided_pvalues(estimates: Matrix, se: Matrix, df: Matrix, out: MatrixOut) -> None:
    """Test each estimate against zero, on its own `df`."""
    for r in range(out.shape[0]):
        for j in range(out.shape[1]):
            t = abs(estimates[r, j]) / se[r, j] if estimates[r, j] else 0.0 * se[r, j]
            out[r, j] = 2.0 * t_tail(t, df[r, j])[0] if t >= 0.0 and df[r, j] > 0.0 else math.nan
