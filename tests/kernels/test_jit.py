"""What the decorators promise to whoever writes a kernel."""

import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from numpy.testing import assert_allclose
from scipy.special import expit

import fastiter.kernels
from fastiter.kernels.arrays import Vector, VectorOut
from fastiter.kernels.jit.compiler import kernel, routine


@routine
def last(x: Vector) -> float:
    return x[-1]


@kernel
def from_the_end(x: Vector, back: int) -> tuple[float, float, float, int]:
    return last(x), last(x[:-1]), x[-back], len(x[-2:100])


@kernel
def logistic(x: Vector, out: VectorOut) -> None:
    if len(x) != len(out):
        raise ValueError("the lengths differ")
    for i, value in enumerate(x):
        out[i] = 1 / (1 + np.exp(-value))


def test_indices_and_slices_mean_what_they_do_in_python():
    assert from_the_end(np.array([1.0, 2, 3, 4, 5]), 4) == (5, 4, 2, 2)


def test_a_plain_loop_runs_and_can_raise():
    x, out = np.linspace(-5, 5, 37), np.empty(37)
    logistic(x, out)
    assert_allclose(out, expit(x), rtol=1e-14)
    with pytest.raises(ValueError, match="the lengths differ"):
        logistic(x, out[1:])


@pytest.mark.parametrize("decorator", [kernel, routine])
def test_a_function_that_counts_no_references_cannot_return_an_array(decorator):
    def tail(x: Vector) -> tuple[int, Vector]:
        return 1, x[1:]

    with pytest.raises(TypeError, match="allocating_routine"):
        decorator(tail)


def test_no_kernel_takes_more_than_ten_arguments():
    modules = pkgutil.walk_packages(fastiter.kernels.__path__, "fastiter.kernels.")
    counts = {
        f"{module.name}.{name}": len(inspect.signature(member.py_func).parameters)
        for module in modules
        for name, member in vars(import_module(module.name)).items()
        if isinstance(member, Dispatcher)
    }
    assert len(counts) > 100
    assert {name for name, count in counts.items() if count > 10} == set()
