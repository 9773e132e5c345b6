"""Fitting a generalized linear model from users' compiled code."""

from typing import NamedTuple

from ..arrays import AnyMatrix, AnyVector, CubeOut, MatrixOut, VectorOut
from ..compression.layout import COLUMN_ROWS, SCALE
from ..constants import UNPROVEN
from ..jit.compiler import driver, kernel
from ..jit.memory import empty
from ..linalg.vectors import clear, fill
from .families import BINOMIAL, COUNTS
from .models import find_null
from .newton import TOLERANCE, Aim, maximise
from .rows import Model, Outcomes
from .steps import Workspace, allocate_workspace


class GLMWorkspace(NamedTuple):
    """The workspace of `fit_glm`."""

    newton: Workspace
    columns: CubeOut  # they leave X as it is
    usual: MatrixOut  # weights of 1, and offsets of 0


@driver
def glm_workspace(rows: int, p: int) -> GLMWorkspace:
    """Allocate the workspace of `fit_glm`, to reuse across calls.

    Parameters
    ----------
    rows, p : int
        The shape of X.

    Returns
    -------
    GLMWorkspace
    """
    columns, usual = empty(1, COLUMN_ROWS, p), empty(2, rows)
    clear(columns[0])
    clear(usual)
    fill(columns[0, SCALE], 1.0)
    fill(usual[0], 1.0)
    return GLMWorkspace(allocate_workspace(rows, p), columns, usual)


@kernel
def fit_glm(
    X: AnyMatrix,
    y: AnyVector,
    weights: AnyVector | None,
    offset: AnyVector | None,
    family: int,
    link: int,
    theta: float,
    beta: VectorOut,
    work: GLMWorkspace,
) -> tuple[float, int]:
    """Maximise the likelihood of a generalized linear model, for X as given: bring your own ones.

    Parameters
    ----------
    X : ndarray of shape (T, p)
        The design, of full rank, in any layout.
    y : ndarray of shape (T,)
        The response; for `BINOMIAL`, the proportion of successes.
    weights, offset : ndarray of shape (T,) or None
        The prior weights, which include any trials, and the offset.
    family : int
        `BINOMIAL`, `COUNTS`, `GAMMA` or `NORMAL`.
    link : int
        `LOGIT`, `PROBIT` or `CLOGLOG` for the first; `LOG` for the next two, or `INVERSE` for
        `GAMMA`; and `IDENTITY` for the last.
    theta : float
        The θ of `COUNTS`, whose variance is μ + μ² / θ; infinite for Poisson's.
    beta : ndarray of shape (p,)
        The start, which receives the estimates. Zeros serve for every link but `INVERSE`.
    work : GLMWorkspace
        From `glm_workspace`.

    Returns
    -------
    deviance : float
        The deviance at the estimates.
    status : int
        `OK`; `UNPROVEN` if some mean is so near 0 or 1 that the data may be separated; or
        `NOT_CONVERGED`.
    """
    prior = work.usual[:1] if weights is None else weights[None]
    shifts = work.usual[1:] if offset is None else offset[None]
    outcomes = Outcomes(X[None], y[None], prior, shifts, work.columns, family, link)
    work.newton.blocks.held[:] = -1
    can_separate = family in (BINOMIAL, COUNTS)
    aim = Aim(False, not can_separate, can_separate, False, TOLERANCE)
    model = Model(0, work.newton.blocks.numbers[1:], beta, theta)
    null = find_null(outcomes, 0, False, work.newton)
    status, deviance, _ = maximise(outcomes, model, beta.size, aim, null, work.newton)
    return deviance, min(status, UNPROVEN)
