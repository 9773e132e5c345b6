"""The whole study of Li and Zou (2024), against a loop over replications in NumPy and SciPy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_less
from scipy.special import stdtrit

from fastiter.studies.reproduction import R2, ROWS, paper_study
from tests.studies.looped import SIZES, replication

from .case import Case, Rival

REPLICATIONS = 1000
LOOPED = 20  # of those, the number that the loop does

COVARIANCE = 0.5 + 0.5 * np.eye(10)


def loop():
    """Return the coverage and mean length for each design, target and method."""
    rng, root, rows = np.random.default_rng(0), np.linalg.cholesky(COVARIANCE).T, []
    for r2 in R2:
        for T in ROWS:
            theta = np.append(np.full(3, 1 / 12), np.arange(8, 0, -1) / (8 * np.sqrt(T)))
            theta *= np.sqrt(r2 / (1 - r2) / (theta[1:] @ COVARIANCE @ theta[1:]))
            critical, totals = stdtrit(T - SIZES, 0.975), 0.0
            for _ in range(LOOPED):
                A = np.column_stack([np.ones(T + 1), rng.standard_normal((T + 1, 10)) @ root])
                contrasts = np.array([A[T], np.ones(11), np.eye(11)[-1]])
                y, truth = A[:T] @ theta + rng.standard_normal(T), contrasts @ theta
                lower, upper = replication(rng, A[:T], y, contrasts, critical).T
                totals += np.array([(lower <= truth) & (truth <= upper), upper - lower]).mT
            rows.append(totals / LOOPED)
    return np.stack(rows, axis=1).reshape(2, -1)


def same_but_for_the_data(study, looped):
    """Require each target's and method's figures, pooled over the designs, to agree."""
    designs = len(R2) * len(ROWS)
    for name, theirs in zip(("coverage", "length"), looped, strict=True):
        gap = (study[name] - theirs).reshape(designs, -1).sum(axis=0)
        variance = (study[f"{name}_se"] ** 2).reshape(designs, -1).sum(axis=0)
        assert_array_less(np.abs(gap), 4.5 * np.sqrt(variance * (1 + REPLICATIONS / LOOPED)))
    assert_allclose(study["failed"], 0)


LOOP = Rival(
    "a loop of NumPy fits and refits, quadprog and brentq",
    loop,
    same_but_for_the_data,
    LOOPED / REPLICATIONS,
)


STUDIES = [
    Case(
        "the paper's whole study", f"21 designs × {REPLICATIONS:,}", tuple,
        lambda: paper_study(REPLICATIONS, seed=0, workers=1), peers=(LOOP,),
        job=17, reach=70, goal=200,
    )
]  # fmt: skip
