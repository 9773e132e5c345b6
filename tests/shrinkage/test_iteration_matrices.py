import numpy as np
import pytest

import fastiter as fi
from tests import reference as twins
from tests.designs import (
    assert_close,
    conditioned,
    largest_eigenvalue,
    printed_recursion,
    regression,
)

RANK_TWO = np.arange(1, 13).reshape(4, 3)
MATRICES = {
    "tall": regression(20, 4)[0],
    "square": regression(5, 5)[0],
    "wide": regression(4, 20)[0],
    "one row": regression(1, 3)[0],
    "one entry": np.array([[-3.0]]),
    "rank two": RANK_TWO,
    "rank two, wide": RANK_TWO.T,
    "rank one, square": np.ones((3, 3)),
    "constant column": np.c_[np.ones(9), regression(9, 2)[0]],
    "zero column": np.c_[np.zeros(9), regression(9, 2)[0]],
}
matrices = pytest.mark.parametrize("X", MATRICES.values(), ids=MATRICES)


@matrices
@pytest.mark.parametrize("step", [0.1, 1, 1.99])
def test_both_matrices_follow_the_recursions_as_printed(X, step):
    alpha = step / largest_eigenvalue(X)
    Y = alpha * X.T
    for k in range(9):
        assert_close(printed_recursion(X, np.eye(len(X)), 2**k - 1, alpha), Y)
        assert_close(fi.iteration_matrix(X, 2**k - 1, alpha=alpha), Y)
        assert_close(fi.doubling(X, k, alpha=alpha), Y)
        Y = (2 * np.eye(len(Y)) - Y @ X) @ Y


@matrices
def test_doubling_equals_the_iteration_matrix_through_convergence(X):
    for k in range(40):
        assert_close(fi.doubling(X, k), fi.iteration_matrix(X, 2**k - 1), label=f"k = {k}")


@matrices
@pytest.mark.parametrize("steps", [None, 60, 200, 10**30])
def test_doubling_stops_at_the_pseudo_inverse(X, steps):
    assert_close(fi.doubling(X, steps), np.linalg.pinv(X, 1e-12), 1e-12)


def test_the_plain_doubling_recursion_diverges_on_rank_deficient_data():
    Y = RANK_TWO.T / largest_eigenvalue(RANK_TWO)
    for _ in range(70):
        Y = (2 * np.eye(3) - Y @ RANK_TWO) @ Y
    assert np.abs(Y - fi.doubling(RANK_TWO, 70)).max() > 0.1


@pytest.mark.parametrize("shape", [(30, 6), (6, 30), (6, 6)], ids=str)
@pytest.mark.parametrize("condition", [1e2, 1e5, 1e8, 1e11])
def test_ill_conditioned_matrices_reach_the_pseudo_inverse(shape, condition):
    X = conditioned(*shape, condition)
    tolerance = max(1e-14 * condition, 1e-10)
    assert_close(fi.doubling(X), np.linalg.pinv(X), tolerance)
    assert_close(fi.iteration_matrix(X, 1e30), np.linalg.pinv(X), tolerance)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30)], ids=str)
@pytest.mark.parametrize("n", [0, 1023])
def test_early_iterates_of_an_ill_conditioned_matrix_keep_their_digits(shape, n):
    X = conditioned(*shape, 1e10)
    expected = printed_recursion(X, np.eye(len(X)), n, 0.5)
    assert_close(fi.iteration_matrix(X, n, alpha=0.5), expected)
    assert_close(fi.doubling(X, n.bit_length(), alpha=0.5), expected)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30)], ids=str)
@pytest.mark.parametrize("condition", [1e5, 1e8])
def test_the_limits_invert_an_ill_conditioned_matrix(shape, condition):
    X = conditioned(*shape, condition)
    for Y in (fi.doubling(X), fi.iteration_matrix(X, 1e30)):
        assert_close(Y @ X if shape[0] > shape[1] else X @ Y, np.eye(6), 1e-14 * condition)


def test_a_matrix_both_ill_conditioned_and_rank_deficient_reaches_the_pseudo_inverse():
    X = np.tile(conditioned(30, 4, 1e6), 2)
    assert_close(fi.doubling(X), np.linalg.pinv(X, 1e-10), 1e-8)


@pytest.mark.parametrize("shape", [(200, 70), (140, 300), (45, 45)], ids=str)
@pytest.mark.parametrize("condition", [10, 1e3, 1e7])
def test_large_matrices_follow_their_singular_values(shape, condition):
    X = conditioned(*shape, condition)
    U, s, Vt = np.linalg.svd(X, full_matrices=False)
    expected = (Vt.T * (-np.expm1(64 * np.log1p(-0.5 * s**2)) / s)) @ U.T
    assert_close(fi.iteration_matrix(X, 63, alpha=0.5), expected)
    assert_close(fi.doubling(X, 6, alpha=0.5), expected)
    assert_close(fi.doubling(X), np.linalg.pinv(X), max(1e-14 * condition, 1e-10))


@pytest.mark.parametrize("shape", [(129, 50), (50, 129), (1000, 3), (1000, 200), (10_000, 50)])
@pytest.mark.parametrize("value", [1.0, 0.1, 1 / 3])
def test_a_large_matrix_of_like_values_has_rank_one(shape, value):
    X = np.full(shape, value)
    for Y in (fi.doubling(X), fi.iteration_matrix(X, 1e40)):
        assert_close(Y, np.full(shape[::-1], 1 / (value * X.size)))


def test_a_tall_matrix_whose_first_rows_alone_are_collinear():
    X = np.random.default_rng(0).normal(size=(800_000, 3))
    X[:600_000, 1] = X[:600_000, 0]
    assert_close(fi.doubling(X), np.linalg.pinv(X))


@pytest.mark.parametrize("shape", [(5, 3), (3, 3), (3, 5)], ids=str)
def test_a_missing_entry_is_refused(shape):
    X = np.ones(shape)
    X[2, 1] = np.nan
    with pytest.raises(ValueError, match=r"X.*(NaN|nan)"):
        fi.doubling(X)


@pytest.mark.parametrize("name", ["tall", "wide", "rank two"])
def test_matrices_match_their_twins(name):
    X = MATRICES[name].astype(float)
    assert_close(fi.iteration_matrix(X, 77), twins.iteration_matrix(X, 77))
    assert_close(fi.doubling(X, 6), twins.doubling(X, 6))


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_matrices_rescale_with_the_units(unit):
    X = MATRICES["tall"]
    assert_close(fi.doubling(X * unit) * unit, np.linalg.pinv(X))
    assert_close(fi.iteration_matrix(X * unit, 50) * unit, fi.iteration_matrix(X, 50))


def test_a_zero_matrix_gives_zero():
    assert_close(fi.doubling(np.zeros((4, 2))), np.zeros((2, 4)))
    assert_close(fi.iteration_matrix(np.zeros((2, 4)), 5), np.zeros((4, 2)))
