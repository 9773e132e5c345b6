"""The options of `iterate`, checked."""

import math
from typing import NamedTuple

from ..data.schema import Schema
from ..data.terms import Term, read_terms
from ..inference.covariances.choice import Choice, read_cov_type
from ..kernels.arrays import Floats
from ..support import options
from ..support.names import Rule, Solver, values_of
from ..support.workers import check_workers
from .spectrum import check_alpha, steps_for

_RULES = values_of(Rule)
_SOLVERS = values_of(Solver)


class Request(NamedTuple):
    """What the user asked for: a `rule` or an `n`, and the rest."""

    rule: str | None
    n: int | None
    alpha: float | None
    solver: str
    sigma2: float | None
    scale: bool
    always: tuple[Term, ...]
    covariance: Choice
    workers: int

    @property
    def m(self) -> float:
        """The number of steps, n + 1, or NaN if a rule is to choose it."""
        return math.nan if self.n is None else float(self.n + 1)

    def steps(self, top: Floats, schema: Schema) -> Floats:
        """Return αλ₁ for each design."""
        monotone = "a rule to choose n" if self.rule else None
        return steps_for(self.alpha, top, monotone, schema.layout == "single")


def read_request(
    n: object,
    alpha: object,
    solver: object,
    sigma2: object,
    scale: object,
    always: object,
    cov_type: object,
    lags: object,
    workers: object,
) -> Request:
    """Check the options, as far as that can be done without the data."""
    rule = options.choice("n", n, _RULES, "a whole number or ") if isinstance(n, str) else None
    workers = check_workers(workers)
    return Request(
        rule,
        None if rule else options.whole("n", n),
        check_alpha(alpha),
        options.choice("solver", solver, _SOLVERS),
        None if sigma2 is None else options.positive("sigma2", sigma2),
        options.flag("scale", scale),
        read_terms(always, "always"),
        read_cov_type(cov_type, lags, "adaptive", workers),
        workers,
    )
