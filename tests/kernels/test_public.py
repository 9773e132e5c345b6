"""The public kernels: against their twins, from Python and from a user's compiled loop."""

import inspect
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from numba import njit, prange
from numpy.testing import assert_allclose, assert_array_equal

from fastiter import kernels
from fastiter.kernels.arrays import Vector
from fastiter.kernels.jit.compiler import driver
from tests import reference as twins
from tests.reference import generalized

T, P, STEPS, ALPHA = 20, 4, 37, 0.005


def use_every_kernel(X, y, noise):
    """Fit nested candidates; in each row of `out` is one kernel's answer."""
    count = len(X)
    outs = np.zeros((count, 9, P))
    for r in prange(count):
        out, R, z = outs[r], np.empty((P, P)), np.empty(P)
        rss, status = kernels.compress(X[r], y[r], R, z, kernels.compression_workspace(T, P))
        gram, moment, Y = np.zeros((P, P)), np.zeros(P), np.empty((P, P))
        k, df, u = np.empty(P), np.empty(P), np.zeros(P)
        residuals, tilt = np.zeros((P, P)), np.zeros((P, P))
        kernels.doubling(R, ALPHA, STEPS, P, Y, np.empty((2, P, P)), np.empty((P, P)))
        for i in range(P):
            k[i], df[i], u[i] = i + 1, T - i - 1, i == P - 1
            for j in range(P):
                moment[i] += R[j, i] * z[j]
                out[1, i] += Y[i, j] * z[j]
                residuals[i, j], tilt[i, j] = z[j] * (j > i), i < j == P - 1
                for m in range(P):
                    gram[i, j] += R[m, i] * R[m, j]
        kernels.richardson(gram, moment, ALPHA, STEPS + 1, out[0], np.empty(P))
        kernels.spectral_filter(k, ALPHA, STEPS, out[2])
        s, w, work = np.sqrt(rss / (T - P)), out[3], kernels.simplex_workspace(P, P)
        out[8, 0], out[8, 1] = status, kernels.mmae_weights(residuals, k, s * s, 0.5, w, work)
        out[4, 0], out[4, 1] = kernels.mata_interval(z, k, df, w, 0.9)
        out[5, 0], out[5, 1] = kernels.wald_interval(z, k, df, w, 0.9)
        out[6, 0], out[6, 1] = kernels.bootstrap_interval(noise, w, 0.9)
        low, high = kernels.guided_interval(residuals, tilt, u, k, rss, T - P, s, 0.9, df, work)
        out[7, 0], out[7, 1] = (z[-1] + low) / R[-1, -1], (z[-1] + high) / R[-1, -1]
    return outs


def draw_in_a_loop(rng, estimates, se, df, weights):
    replicates, work = np.empty((3, 2, 50)), np.empty((6, 2))
    for r in range(3):
        kernels.bootstrap_draws(rng, estimates, se, df, replicates[r])
    return replicates, kernels.bootstrap_limits(rng, 10**7, estimates, se, df, weights, 0.9, work)


def fit_in_a_loop(X, y, weights):
    """Fit a logistic model and, with weights and an offset, a negative binomial one."""
    betas, found, work = (
        np.zeros((len(X), 2, P)),
        np.zeros((len(X), 2)),
        kernels.glm_workspace(T, P),
    )
    for r in range(len(X)):
        found[r, 0], found[r, 1] = kernels.fit_glm(
            X[r], y[r], None, None, kernels.BINOMIAL, kernels.LOGIT, np.inf, betas[r, 0], work
        )
        kernels.fit_glm(
            X[r], y[r], weights, weights / 4, kernels.COUNTS, kernels.LOG, 2.0, betas[r, 1], work
        )
    return betas, found


def sample(count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, T, P))
    return X, X @ [1, 0.5, 0.3, 0.1] + rng.normal(size=(count, T)), rng.normal(size=(P, 200))


def called_from(caller, function):
    if caller == "python":
        return function
    # Numba's cache goes by name, and sees neither the options nor a change in the kernels.
    copy = types.FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ += f"_{caller}_{kernels.compress.__qualname__}"
    return njit(copy, cache=True, **{caller: True})


@pytest.mark.filterwarnings("error::numba.NumbaWarning")
@pytest.mark.parametrize("caller", ["python", "parallel", "fastmath"])
def test_every_kernel_equals_its_twin(caller):
    X, y, noise = sample(40)
    out = called_from(caller, use_every_kernel)(X, y, noise)
    beta = twins.iterate(X, y, n=STEPS, alpha=ALPHA, intercept=False, scale=False).coef
    fit = twins.average(
        X, y, models=twins.nested(1), l2_ratio=0.5, intercept=False, cov_type="classical"
    )
    Q, R = np.linalg.qr(X)
    z, k = np.einsum("rtp,rt->rp", Q, y) * np.sign(np.linalg.diagonal(R)), np.arange(1.0, P + 1)
    expected = [
        beta,
        beta,
        np.tile(1 - (1 - ALPHA * k) ** (STEPS + 1), (40, 1)),
        fit.weights,
        np.c_[*twins.mata_interval(z, k, fit.weights, df=T - k, level=0.9)],
        np.c_[*twins.wald_interval(z, k, fit.weights, df=T - k, level=0.9)],
        np.array([twins.bootstrap_interval(noise, w, level=0.9) for w in fit.weights]),
        np.c_[*fit.interval(np.eye(P)[-1:], level=0.9)],
        np.full((40, 2), kernels.OK),
    ]
    for row, values in enumerate(expected):
        assert_allclose(out[:, row, : values.shape[1]], values, atol=1e-10, err_msg=f"row {row}")


@pytest.mark.parametrize("caller", ["python", "nogil"])
def test_the_fitting_step_equals_its_twin_and_doubts_separated_data(caller):
    (X, _, _), weights = sample(3), np.arange(T) % 3 + 1.0
    y = np.array([np.arange(T) % 2, np.arange(T) < 9, X[2, :, 0] > 0], float)
    betas, found = called_from(caller, fit_in_a_loop)(X, y, weights)
    assert_array_equal(found[:, 1], [kernels.OK, kernels.OK, kernels.UNPROVEN])
    for r in range(2):
        logistic = generalized.fit(X[r], y[r], "binomial")
        counts = generalized.fit(X[r], y[r], "negative_binomial", None, weights / 4, weights, 2.0)
        assert_allclose(betas[r], [logistic.params, counts.params], atol=1e-8)
        assert_allclose(found[r, 0], -2 * generalized.loglik("binomial", y[r], logistic))


@pytest.mark.parametrize("caller", ["python", "fastmath"])
def test_bootstrap_draws_are_numpys_and_their_limits_near_mata(caller):
    estimates, se, normal = np.array([1.0, 5]), np.array([2.0, 3]), np.full(2, np.inf)
    draw = called_from(caller, draw_in_a_loop)
    got, limits = draw(np.random.default_rng(1), estimates, se, normal, np.full(2, 0.5))
    noise = np.random.default_rng(1).standard_normal(got.shape)
    assert_allclose(got, estimates[:, None] + se[:, None] * noise, atol=1e-14)
    assert_allclose(
        limits, twins.mata_interval(estimates, se, np.full(2, 0.5), level=0.9), atol=0.01
    )


def test_a_drivers_copy_of_a_kernel_never_stands_in_for_a_users():
    # LLVM folds the level into the driver's copy, and the kernel is too long to be inlined.
    def span(estimates: Vector, se: Vector, df: Vector, weights: Vector) -> float:
        upper = kernels.mata_interval(estimates, se, df, weights, 0.5)[1]
        return upper - kernels.mata_interval(se, se, df, weights, 0.5)[0]

    def limits(estimates, se, df, weights, level):
        first = kernels.mata_interval(estimates, se, df, weights, level)
        return first + kernels.mata_interval(se, se, df, weights, level)

    arguments = np.array([[1.0, 5], [2, 3], [9, 8], [0.5, 0.5]])
    expected = limits(*arguments, 0.9)
    driver(span)(*arguments)
    assert_allclose(njit(limits)(*arguments, 0.9), expected, rtol=1e-12)


def compress(X, y):
    R, z = np.empty((X.shape[1],) * 2), np.empty(X.shape[1])
    return R, z, *kernels.compress(X, y, R, z, kernels.compression_workspace(*X.shape))


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda a: a[::-1].copy()[::-1]])
@pytest.mark.parametrize("shape", [(30, 5), (5000, 40), (5, 5), (3, 5)])
@pytest.mark.parametrize("gap", [1, 1e-7, 0])
def test_compress_keeps_the_moments_and_reports_the_rank(layout, shape, gap):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(shape[0], 1)) + gap * rng.normal(size=shape), rng.normal(size=shape[0])
    R, z, rss, status = compress(layout(X), layout(y))
    assert status == (kernels.OK if gap and shape[0] >= shape[1] else kernels.RANK_UNKNOWN)
    assert_array_equal(R, np.triu(R))
    assert (np.diag(R) >= 0).all()
    assert_allclose(R.T @ np.c_[R, z], X.T @ np.c_[X, y], atol=1e-10)
    assert_allclose(z @ z + rss, y @ y)


def test_failures_are_reported_not_raised():
    X, y, _ = sample(1)
    X[0, 3, 1] = np.nan
    assert compress(X[0], y[0])[3] == kernels.NOT_FINITE
    residuals, k, work = np.full((3, 2), np.nan), np.ones(3), kernels.simplex_workspace(3, 2)
    assert kernels.mmae_weights(residuals, k, 1.0, 0.1, np.empty(3), work) == kernels.NOT_CONVERGED
    for interval in kernels.mata_interval, kernels.wald_interval:
        assert np.isnan(interval(np.nan * k, k, k, k / 3, 0.9)).all()
        assert np.isnan(interval(k, k, k, np.nan * k, 0.9)).all()
    limits = kernels.guided_interval(
        residuals, residuals, k[:2], k, 1, 5, 1, 0.9, np.empty(3), work
    )
    assert np.isnan(limits).all()


@pytest.mark.parametrize("shape", [(-1, 3), (5, -20), (2**61, 3)])
def test_a_workspace_of_impossible_size_is_refused(shape):
    with pytest.raises(ValueError, match="negative or too large"):
        kernels.simplex_workspace(*shape)


COUNT_ALLOCATIONS = """
import numpy as np
from numba.core.runtime import rtsys
from fastiter import kernels
from fastiter.kernels.arrays import Vector
from fastiter.kernels.jit.compiler import driver
from tests.kernels.test_public import fit_in_a_loop, draw_in_a_loop, sample, use_every_kernel

def counting(name, kernel):
    def call(*arguments):
        kernel(*(a.copy() if isinstance(a, np.ndarray) else a for a in arguments))
        before = rtsys.get_allocation_stats()
        result = kernel(*arguments)
        after = rtsys.get_allocation_stats()
        # Numba counts a small header for each array that Python passes in.
        headers = sum(map(arrays_in, arguments))
        print(name, after.alloc - before.alloc > headers)
        return result
    return call

def arrays_in(value):
    if isinstance(value, tuple):
        return sum(map(arrays_in, value))
    return isinstance(value, np.ndarray | np.random.Generator)

for name in kernels.__all__:
    if callable(getattr(kernels, name)):
        setattr(kernels, name, counting(name, getattr(kernels, name)))
use_every_kernel(*sample(1))
fit_in_a_loop(sample(1)[0], np.ones((1, 20)), np.ones(20))
draw_in_a_loop(np.random.default_rng(0), *np.full((4, 2), 0.5))
"""


def with_allocation_counts(code):
    tests = Path(__file__).parent
    path = os.pathsep.join(map(str, [tests.parents[1]]))
    environment = os.environ | {"NUMBA_NRT_STATS": "1", "PYTHONPATH": path}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)


COUNT_LEAKS = """
import contextlib
import numpy as np
import fastiter as fi
from numba.core.runtime import rtsys

rng = np.random.default_rng(0)
X, y = rng.normal(size=(3, 40, 5)), rng.normal(size=(3, 40))
for models in fi.subsets(), fi.nested():
    fi.average(X, y, models=models).conf_int(method="wald")
fi.iterate(X, y).conf_int()
fi.ridge(X[:, [0, 0, 1]], y[:, :3], penalty=1)  # allocates in a loop, as does the next
fi.mmae_weights(X, np.ones(5), 1.0)
with contextlib.suppress(ValueError):  # returns early
    fi.mmae_weights(X * np.nan, np.ones(5), 1.0)
counts = rtsys.get_allocation_stats()
print(counts.alloc, counts.free)
"""


def test_fits_free_all_that_they_allocate():
    allocated, freed = map(int, with_allocation_counts(COUNT_LEAKS).split())
    assert allocated == freed > 50


def test_only_the_workspaces_allocate():
    output = with_allocation_counts(COUNT_ALLOCATIONS)
    names = [name for name in kernels.__all__ if callable(getattr(kernels, name))]
    assert set(output.splitlines()) == {f"{name} {name.endswith('workspace')}" for name in names}


def test_the_manual_lists_every_kernel_with_its_arguments():
    page = (Path(__file__).parents[2] / "docs/embedding.md").read_text(encoding="utf-8")
    for name in kernels.__all__:
        value = getattr(kernels, name)
        arguments = f"({', '.join(inspect.signature(value).parameters)})" if callable(value) else ""
        assert f"`{name}{arguments}`" in page
