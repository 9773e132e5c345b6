"""The exponential, logarithm and scaled error function of lanes, against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastiter.kernels.arrays import MatrixOut, Vector
from fastiter.kernels.jit.compiler import kernel
from fastiter.kernels.jit.elementary import erfcx, exp, expm1, log, log1p
from fastiter.kernels.jit.lanes import WIDTH, load, store


@kernel
def evaluate(x: Vector, out: MatrixOut) -> None:
    for i in range(0, x.size, WIDTH):
        own = load(x, i)
        store(out[0], i, exp(own))
        store(out[1], i, expm1(own, exp(own)))
        store(out[2], i, log(own))
        store(out[3], i, log1p(own))
        store(out[4], i, erfcx(own))


SMALL, NEAR = np.geomspace(1e-300, 1e-3, 40), np.linspace(-0.99, 0.99, 400)
WIDE = np.linspace(-707, 708, 400)
CASES = {
    "exp": (0, mpmath.exp, [NEAR, WIDE]),
    "expm1": (1, mpmath.expm1, [SMALL, -SMALL, NEAR, WIDE]),
    "log": (2, mpmath.log, [1 + NEAR, np.geomspace(1e-300, 1e300, 400)]),
    "log1p": (3, mpmath.log1p, [SMALL, -SMALL, NEAR, 1 / SMALL]),
    "erfcx": (4, lambda y: mpmath.exp(y * y) * mpmath.erfc(y), [SMALL, np.linspace(0, 28, 400)]),
}


@pytest.mark.parametrize(("row", "function", "ranges"), CASES.values(), ids=CASES)
def test_each_function_keeps_fifteen_digits(row, function, ranges):
    x = np.concatenate(ranges)
    out = np.empty((len(CASES), x.size))
    evaluate(x, out)
    with mpmath.workdps(40):
        expected = [float(function(mpmath.mpf(value))) for value in x]
    assert_allclose(out[row], expected, rtol=1e-15)
