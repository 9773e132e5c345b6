"""What criteria, the published intervals and the fit know of the candidates."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from ..data.compressed import Compressed
from ..inference.contrasts import Tile
from ..inference.covariances.classical import Covariance
from ..inference.exact import Smoothers
from ..kernels.arrays import Floats, Ints
from ..kernels.inference.mmae import weigh_rows
from .model_space import ModelSpace
from .support import Support


class Fitted(NamedTuple):
    """Every candidate's fit for some replications; what was not asked for is None."""

    k: Floats  # (1 or replications, M)
    penalty_df: Floats  # k, with NaN for candidates that cannot have weight
    rss: Floats | None  # (replications, M), for the unit response
    residuals: Floats | None  # (replications, M, h): what each leaves of z

    def span(self, first: int, last: int) -> Fitted:
        """Return some of the replications."""
        return Fitted._make(a if a is None or len(a) == 1 else a[first:last] for a in self)


class MallowsProblem(NamedTuple):
    """The objective of `solve_mmae`, for some replications."""

    residuals: Floats  # (replications, M, any length)
    linear: Floats  # (1 or replications, M)
    quadratic: Floats
    variance: Floats
    l2_ratio: float

    def solve(self) -> Floats:
        """Return the weights, which are NaN where they do not converge."""
        weights = np.empty(self.residuals.shape[:2])
        weigh_rows(*self, weights)
        return weights

    def only(self, r: int, candidates: Ints | slice) -> MallowsProblem:
        """Return the problem of one replication, for some of the candidates."""
        arrays = (np.ascontiguousarray(a[r % len(a), candidates])[None] for a in self[:3])
        return MallowsProblem._make((*arrays, self.variance[r : r + 1], self.l2_ratio))


class Averages(NamedTuple):
    """Each replication's parameters, the RSS of its unit response, and its edf."""

    params: Floats
    rss: Floats
    edf: Floats


class Moments(NamedTuple):
    """An average's moments in the user's units, with a leading axis of replications."""

    se: Floats
    cov: Floats | None
    conditional_params: Floats
    conditional_se: Floats


class Described(NamedTuple):
    """What a model-selection table shows of each candidate of a single fit."""

    params: Floats  # (M, parameters), with 0 for those that it leaves out
    loglik: Floats
    explained: Floats  # R², or the share of the null deviance
    theta: Floats | None = None  # of negative binomial candidates


class CandidateFits(Protocol):
    """The candidates of a model space, fitted to some data."""

    @property
    def is_linear(self) -> bool:
        """Whether they are fitted by least squares, or else `data` is only a working problem."""

    @property
    def further_parameters(self) -> int:
        """The number of parameters beyond k, such as σ, in the likelihood."""

    @property
    def overdispersion(self) -> Floats | None:
        """For a quasi family, each replication's ĉ, by which a criterion divides log L."""

    @property
    def space(self) -> ModelSpace:
        """Which terms each holds."""

    @property
    def covariance(self) -> Covariance:
        """The full model, and how its estimates vary."""

    @property
    def data(self) -> Compressed:
        """The full model's compression."""

    @property
    def sigma2(self) -> float | Floats | None:
        """The error variance, or each replication's, unless it is that of `data`."""

    @property
    def caps(self) -> Floats | None:
        """Those of `bar_rounded_columns`, unless no subset can be barred."""

    @property
    def workers(self) -> int:
        """The number of threads."""

    def spans(self, length: int | None = None) -> list[tuple[int, int]]:
        """Cut the replications into blocks, given any other `length` of a candidate's residuals."""

    def fit(self, first: int, last: int, residuals: bool, rss: bool) -> Fitted:
        """Fit every candidate for a span of replications."""

    def loglik(self, fitted: Fitted, first: int, last: int) -> Floats:
        """Return each candidate's maximised log-likelihood."""

    def describe(self) -> Described:
        """Describe every candidate of a single fit; call it on `keeping` a few."""

    def estimates(self, tile: Tile, support: Support) -> tuple[Floats, Floats, Floats]:
        """Return the weighted candidates' offsets and standard errors, (n, entries), and df."""

    def average(self, first: int, support: Support, fitted: Fitted | None, out: Averages) -> None:
        """Average the replications from `first` on, using their fits if those are at hand."""

    def mend(self, first: int, problem: MallowsProblem, weights: Floats) -> bool:
        """Correct the weights where that problem misjudges an average; return whether it did."""

    def moments(self, support: Support, whole: bool) -> Moments:
        """Sum w (V + δδ′) over the weighted candidates; `cov` only if `whole`."""

    def smoothers(self) -> Smoothers:
        """Return the guide of the guided interval."""

    def over(self, space: ModelSpace) -> Self:
        """Return the candidates of another space, which has the same full model."""

    def keeping(self, kept: Ints) -> Self:
        """Return some of the candidates, with the full model and the guide of them all."""
