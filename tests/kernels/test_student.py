"""Student's t distribution against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastiter.kernels.inference.student import normal_quantile, t_quantile, t_tail

DEGREES = [0.5, 0.75, 1, 2, 2.5, 3, 7, 13.9, 14, 14.1, 30, 101.5, 1e3, 1e5, 1e7, 1e9, np.inf]


@mp.workdps(40)
def exact(t, df):
    """Return the tail and the density at t > 0."""
    t, df = mp.mpf(t), mp.mpf(df)
    if mp.isinf(df):
        return mp.ncdf(-t), mp.npdf(t)
    density = (1 + t**2 / df) ** (-(df + 1) / 2) / (mp.sqrt(df) * mp.beta(df / 2, 0.5))
    if df < 1e4:
        return mp.betainc(df / 2, 0.5, 0, df / (df + t**2), regularized=True) / 2, density
    with mp.workdps(400):  # the series about 0 is quick, but cancels
        central = mp.betainc(0.5, df / 2, 0, t**2 / (df + t**2), regularized=True)
        return (1 - central) / 2, density


@pytest.mark.parametrize("df", DEGREES)
def test_tail_and_density_keep_twelve_digits(df):
    far = np.geomspace(40, 1e200, 30) if df < 1e4 else []
    for t in [1e-12, 1e-4, *np.geomspace(0.02, 37, 30), *far]:
        for got, expected in zip(t_tail(t, df), exact(t, df), strict=True):
            if expected > 1e-300:
                assert_allclose(got, float(expected), rtol=1e-12, err_msg=f"t = {t}")
        assert_allclose(t_tail(-t, df)[0], float(1 - exact(t, df)[0]), rtol=1e-12)


@pytest.mark.parametrize("df", DEGREES)
def test_quantiles_keep_twelve_digits(df):
    for tail in [0.499, 0.45, 0.3, 0.1, 0.025, 0.005, 1e-4, 1e-8, 5e-17, 1e-40]:
        x = t_quantile(tail, df, normal_quantile(tail))
        above, density = exact(x, df)
        assert_allclose(x, float(x + (above - tail) / density), rtol=1e-12, err_msg=f"{tail=}")


@pytest.mark.parametrize("df", [0.5, 5, np.inf])
@pytest.mark.parametrize("gap", [2.0**-20, 2.0**-31, 2.0**-50])
def test_quantiles_beside_the_median_are_right_to_rounding(df, gap):
    x = t_quantile(0.5 - gap, df, normal_quantile(0.5 - gap))
    assert_allclose(x, float(gap / exact(0, df)[1]), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("df", [0.5, 5, np.inf])
def test_the_centre_and_the_ends(df):
    assert_allclose([t_tail(t, df)[0] for t in (-np.inf, 0.0, np.inf)], [1, 0.5, 0], rtol=1e-14)
    assert t_quantile(0.5, df, normal_quantile(0.5)) == 0
