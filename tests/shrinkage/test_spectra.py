"""Each route to the singular vectors gives what NumPy's decomposition of the data gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastiter as fi

SHAPES = [(60, 24), (24, 24), (24, 60), (330, 270), (150, 300)]
shapes = pytest.mark.parametrize("shape", SHAPES, ids=str)


def design(shape, small=(), seed=0):
    """Return X, whose singular values end with `small`, and y."""
    rng, h = np.random.default_rng(seed), min(shape)
    left, right = (np.linalg.qr(rng.normal(size=(side, h)))[0] for side in shape)
    values = np.r_[np.logspace(0, -1, h - len(small)), small]
    return (left * values) @ right.T, rng.normal(size=shape[0])


def ridge_by_svd(X, y, penalty, *, scale, intercept):
    """Return the coefficients and the effective degrees of freedom."""
    X, y = (X - X.mean(axis=0), y - y.mean()) if intercept else (X, y)
    widths = np.sqrt((X**2).mean(axis=0)) if scale else np.ones(X.shape[1])
    widths[widths < 1e-14 * widths.max()] = np.inf
    left, values, right = np.linalg.svd(X / widths, full_matrices=False)
    gains = values / (values**2 + penalty)
    return (gains * (y @ left)) @ right / widths, gains @ values + intercept


def check(X, y, penalty, tolerance, **options):
    coef, edf = ridge_by_svd(X, y, penalty, **options)
    fit = fi.ridge(X, y, penalty=penalty, **options)
    assert_allclose(fit.coef, coef, rtol=0, atol=tolerance * np.abs(coef).max())
    assert_allclose(fit.edf, edf, rtol=tolerance)


@shapes
@pytest.mark.parametrize("small", [(), (2e-3,), (4e-3, 3e-3, 1e-5), (1e-5,) * 7, (1e-5,) * 20])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
def test_small_singular_values_keep_their_digits(shape, small, scale, intercept):
    X, y = design(shape, small)
    check(X, y, min(small, default=0.1) ** 2, 1e-9, scale=scale, intercept=intercept)


@shapes
@pytest.mark.parametrize("twist", ["copied row", "copied column", "constant", "centred", "units"])
@pytest.mark.parametrize("intercept", [True, False])
def test_unscaled_fits_of_awkward_data(shape, twist, intercept):
    X, y = design(shape)
    if twist == "copied row":
        X[3] = X[2]
    elif twist == "copied column":
        X[:, 3] = X[:, 2]
    elif twist == "constant":
        X[:, 3] = 0.5
    elif twist == "centred":
        X -= X.mean(axis=0)
    else:
        X *= np.logspace(0, 4, shape[1])
    check(X, y, 1e-3, 1e-9, scale=False, intercept=intercept)


@shapes
@pytest.mark.parametrize("unit", [1e-120, 1e-14, 1e14, 1e120])
def test_unscaled_fits_rescale_with_the_units(shape, unit):
    X, y = design(shape)
    plain, far = (fi.iterate(data, y, n=40, scale=False) for data in (X, X * unit))
    assert_allclose(far.coef * unit, plain.coef, rtol=0, atol=1e-11 * np.abs(plain.coef).max())
    assert_allclose(far.alpha * unit**2, plain.alpha, rtol=1e-12)


@shapes
@pytest.mark.parametrize("scale", [True, False])
def test_a_batch_may_mix_sound_and_deficient_designs(shape, scale):
    X, y = map(np.stack, zip(*(design(shape, seed=seed) for seed in range(3)), strict=True))
    X[1, :, 3], X[1, 3] = X[1, :, 2], X[1, 2]
    expected = [
        ridge_by_svd(*data, 0.01, scale=scale, intercept=True)[0] for data in zip(X, y, strict=True)
    ]
    assert_allclose(fi.ridge(X, y, penalty=0.01, scale=scale).coef, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("copies", [1, 5])
def test_copied_rows_of_wide_data_leave_degrees_of_freedom(copies):
    X, y = design((40, 90))
    X[:copies] = X[-copies:]
    gaps = y[:copies] - y[-copies:]
    with pytest.warns(UserWarning, match="lacks full rank"):
        fit = fi.ols(X, y)
    assert fit.edf == len(X) - copies
    assert_allclose(fit.rss, gaps @ gaps / 2, rtol=1e-11)


@pytest.mark.parametrize("shape", [(359, 20), (500, 33), (400, 600), (20, 20_000)], ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_many_copies_of_one_column_have_rank_one(shape, intercept):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 2, shape[0]) + 0.3, rng.normal(size=shape[0])
    alone = fi.ols(x[:, None], y, intercept=intercept)
    with pytest.warns(UserWarning, match="lacks full rank"):
        fit = fi.ols(np.outer(x, np.ones(shape[1])), y, intercept=intercept)
    assert fit.edf == 1 + intercept
    assert_allclose(fit.coef, alone.coef[0] / shape[1], rtol=1e-10)
