"""Student's t distribution, to twelve digits in the tails, for any degrees of freedom.

With a = ν/2 and w = log(1 + t²/ν), twice the tail is the integral from w to ∞ of
exp(−(a − ¼)s) · s^(−½) · (sinh(s/2) / (s/2))^(−½), over its value at w = 0. Expanding the last
factor gives a short series of incomplete gamma functions. A recurrence first raises a small a.
"""

import math

import numpy as np

from .arrays import Matrix, MatrixOut, Vector, VectorOut
from .compiler import kernel, routine

_NORMAL_DF = 1e20
_SERIES_A, _SERIES_W = 7.0, 1.5


def _series_coefficients(count: int) -> Vector:
    """Return the coefficients of s⁰, s², s⁴, … in (sinh(s/2) / (s/2))^(−½)."""
    base = [1.0 / (4**n * math.factorial(2 * n + 1)) for n in range(count)]
    power = [1.0]
    for n in range(1, count):
        power.append(sum((k / 2 - n) * base[k] * power[n - k] for k in range(1, n + 1)) / n)
    return np.array(power)


_COEFFICIENTS = _series_coefficients(20)


@routine
def _series(a: float, w: float) -> tuple[float, float]:
    """Return twice the tail, and Γ(a + ½) / Γ(a)."""
    rate = a - 0.25
    u, inverse = rate * w, 1.0 / rate
    root = math.sqrt(u)
    part, whole, edge = math.erfc(root), 1.0, root * math.exp(-u) / math.sqrt(math.pi)
    tail, total, s = part, whole, 0.5
    for n in range(1, _COEFFICIENTS.size):
        growth = s * (s + 1.0) * inverse * inverse
        part = part * growth + edge * ((s + 1.0) * inverse + w) * inverse
        whole, edge, s = whole * growth, edge * w * w, s + 2.0
        tail, total = tail + _COEFFICIENTS[n] * part, total + _COEFFICIENTS[n] * whole
        if abs(_COEFFICIENTS[n] * part) <= 1e-14 * tail:
            break
    return tail / total, math.sqrt(rate) / total


@kernel
def t_tail(t: float, df: float) -> tuple[float, float]:
    """Return the probability above t, and the density there. Infinite `df` is the normal."""
    x = abs(t)
    if df > _NORMAL_DF or x == math.inf:
        tail = 0.5 * math.erfc(x / math.sqrt(2.0))
        return (tail if t > 0.0 else 1.0 - tail), math.exp(-0.5 * x * x) / math.sqrt(2.0 * math.pi)
    odds = min(x, 1e140) ** 2 / df
    w = math.log1p(odds) if x < 1e140 else 2.0 * math.log(x) - math.log(df)
    a, near, far = 0.5 * df, 1.0 / (1.0 + odds), w > _SERIES_W
    raised, head, term, lowering = a, 0.0, 1.0, 1.0
    while raised < _SERIES_A or (far and term > 1e-17):
        head += term
        term *= near * (raised + 0.5) / (raised + 1.0)
        lowering *= raised / (raised + 0.5)
        raised += 1.0
    rest, ratio = _series(raised, 0.0 if far else w)
    common = ratio * lowering * math.exp(-a * w) / math.sqrt(math.pi)
    tail = 0.0 if far else 0.5 * rest
    if head:
        tail += head * common * math.sqrt(odds * near) / df
    density = common * math.sqrt(near / df) if x < 1e140 else common / x
    return (tail if t > 0.0 else 1.0 - tail), density


@routine
def _polish(x: float, tail: float, df: float) -> float:
    """Newton's method on log tail against log x, which is concave and so converges."""
    for _ in range(100):
        above, density = t_tail(x, df)
        step = math.log(above / tail) * above / (x * density) if density > 0.0 else -0.01
        x *= math.exp(min(step, 50.0))
        if not abs(step) > 1e-7:
            break
    return x


@kernel
def normal_quantile(tail: float) -> float:
    """Return the point that has probability `tail`, at most ½, above it."""
    if tail >= 0.5:
        return 0.0
    return _polish(
        math.sqrt(-0.5 * math.pi * math.log(4.0 * tail * (1.0 - tail)) + 1e-32), tail, math.inf
    )


@kernel
def t_quantile(tail: float, df: float, normal: float) -> float:
    """Return the point that has probability `tail` above it, given the `normal` one."""
    if df > _NORMAL_DF or normal == 0.0:
        return normal
    w = normal * normal / max(df - 0.5, 0.75 * df)
    return _polish(math.sqrt(df * math.expm1(min(w, 600.0))), tail, df)


@kernel
def critical_values(level: float, df: Vector, out: VectorOut) -> None:
    """Compute the two-sided critical value for each `df`; NaN where there are none."""
    tail = 0.5 * (1.0 - level)
    normal = normal_quantile(tail)
    for i in range(df.size):
        if i and df[i] == df[i - 1]:
            out[i] = out[i - 1]
        else:
            out[i] = t_quantile(tail, df[i], normal) if df[i] > 0.0 else math.nan


@kernel
def two_sided_pvalues(estimates: Matrix, se: Matrix, df: Vector, out: MatrixOut) -> None:
    """Test each estimate against zero, with one `df` a row."""
    for r in range(out.shape[0]):
        for j in range(out.shape[1]):
            t = abs(estimates[r, j]) / se[r, j] if estimates[r, j] else 0.0 * se[r, j]
            out[r, j] = 2.0 * t_tail(t, df[r])[0] if t >= 0.0 and df[r] > 0.0 else math.nan
