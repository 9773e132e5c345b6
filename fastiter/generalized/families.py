"""The families: their links, their responses, their likelihoods and their random draws."""

import math
from typing import Any, ClassVar

import numpy as np
lazy from scipy import special

from ..kernels.arrays import Bools, Floats
from ..kernels.glm import families, links
from ..support import options
from ..support.workers import in_blocks

LINKS = {
    "identity": links.IDENTITY,
    "logit": links.LOGIT,
    "probit": links.PROBIT,
    "cloglog": links.CLOGLOG,
    "log": links.LOG,
    "inverse": links.INVERSE,
}


def _is_whole(values: Floats) -> Bools:
    """Allow for rounding, as in a proportion times its trials."""
    whole: Bools = np.abs(values - np.rint(values)) <= 1e-7
    return whole


class Family:
    """A family with its link. This one is the normal family, and the others say how they differ.

    Responses are (R, T). `weights` are the user's, and `prior` those times any trials.
    """

    name: ClassVar[str] = "gaussian"
    code: ClassVar[int] = families.NORMAL
    allowed_links: ClassVar[tuple[str, ...]] = ("identity",)  # the usual one first
    # Whether the dispersion is estimated, and whether that is for the full model alone.
    has_dispersion: ClassVar[bool] = True
    is_quasi: ClassVar[bool] = False
    has_theta: ClassVar[bool] = False
    takes_trials: ClassVar[bool] = False
    needs: ClassVar[str] = "finite"

    def __init__(self, link: str) -> None:
        self.link = link

    @property
    def can_separate(self) -> bool:
        """Whether a response can lie where no mean does, at an end of their range."""
        return self.code in (families.BINOMIAL, families.COUNTS)

    @property
    def further_parameters(self) -> int:
        """The number of parameters in the likelihood beside the coefficients."""
        return int(self.has_theta or (self.has_dispersion and not self.is_quasi))

    def allows(self, y: Floats, trials: Floats | None) -> Bools:
        """Mark the responses that are as `needs` says."""
        return np.isfinite(y)

    def constant(self, y: Floats, weights: Floats, prior: Floats) -> Floats:
        """Return the part of each replication's log-likelihood that no model changes."""
        constant: Floats = 0.5 * np.log(np.where(prior > 0, prior, 1.0)).sum(axis=1)
        return constant

    def loglik(self, deviance: Floats, rows: Floats, weight: Floats) -> Floats:
        """Return the rest of it, given the number of rows and their total prior weight."""
        with np.errstate(divide="ignore"):
            return np.asarray(-0.5 * rows * (np.log(2 * math.pi * deviance / rows) + 1))

    def draw(
        self, rng: np.random.Generator, means: Floats, prior: Floats, spread: Any, theta: Any
    ) -> Floats:
        """Draw responses of dispersion `spread`, each a mean of as many as its prior weight."""
        return rng.normal(means, np.sqrt(spread / prior))

    def means(self, predictors: Floats, workers: int = 1) -> Floats:
        """Invert the link."""
        values = np.array(predictors, order="C", ndmin=1)
        flat = values.reshape(-1)
        in_blocks(links.to_means, flat.size, 3, workers, LINKS[self.link], flat)
        return values


class Gamma(Family):
    """Positive responses, with a standard deviation in proportion to the mean."""

    name, code, allowed_links = "gamma", families.GAMMA, ("log", "inverse")
    needs = 'above 0, at least 1e-100; for a response with zeros, use family="quasipoisson"'

    def allows(self, y: Floats, trials: Floats | None) -> Bools:
        """Mark the positive responses."""
        return y >= 1e-100

    def constant(self, y: Floats, weights: Floats, prior: Floats) -> Floats:
        """Return −Σ w log y."""
        constant: Floats = -np.vecdot(prior, np.log(y))
        return constant

    def loglik(self, deviance: Floats, rows: Floats, weight: Floats) -> Floats:
        """Take the dispersion to be the deviance over the total weight, as R does."""
        shape = weight / np.maximum(deviance, 1e-290)
        with np.errstate(over="ignore", invalid="ignore"):
            plain = shape * (np.log(shape) - 1) - special.gammaln(shape)
        stirling = 0.5 * np.log(shape / (2 * math.pi)) - 1 / (12 * shape)
        values: Floats = weight * (np.where(shape < 1e4, plain, stirling) - 0.5)
        return values

    def draw(
        self, rng: np.random.Generator, means: Floats, prior: Floats, spread: Any, theta: Any
    ) -> Floats:
        """Draw positive responses."""
        return means * np.maximum(rng.gamma(prior / spread, spread / prior, means.shape), 1e-100)


class Poisson(Family):
    """Counts, with a variance equal to the mean."""

    name, code, allowed_links, has_dispersion = "poisson", families.COUNTS, ("log",), False
    needs = (
        "a whole number, 0 or more; for a rate, model the count with offset=log(exposure), and "
        'for other numbers that are 0 or more use family="quasipoisson"'
    )

    def allows(self, y: Floats, trials: Floats | None) -> Bools:
        """Mark the counts."""
        return (y >= 0) & (self.is_quasi or _is_whole(y))

    def constant(self, y: Floats, weights: Floats, prior: Floats) -> Floats:
        """Return the saturated Poisson model's log-likelihood."""
        constant: Floats = np.vecdot(prior, special.xlogy(y, y) - y - special.gammaln(y + 1))
        return constant

    def loglik(self, deviance: Floats, rows: Floats, weight: Floats) -> Floats:
        """Return minus half the deviance."""
        return -0.5 * deviance

    def draw(
        self, rng: np.random.Generator, means: Floats, prior: Floats, spread: Any, theta: Any
    ) -> Floats:
        """Draw counts, mixed over gamma means if there is a θ."""
        theta = np.minimum(theta, 1e30)
        totals = rng.gamma(theta * prior, means / theta) if self.has_theta else means * prior
        return np.where(totals < 1e15, rng.poisson(np.minimum(totals, 1e15)), totals) / prior


class NegativeBinomial(Poisson):
    """Counts, with the variance μ + μ² / θ."""

    name, has_theta = "negative_binomial", True


class QuasiPoisson(Poisson):
    """Responses of 0 or more, with a variance in proportion to the mean."""

    name, has_dispersion, is_quasi = "quasipoisson", True, True
    needs = '0 or more; for a response that can be negative, use family="gaussian"'


class Binomial(Family):
    """Successes among some trials, or in one."""

    name, code, allowed_links = "binomial", families.BINOMIAL, ("logit", "probit", "cloglog")
    has_dispersion, takes_trials = False, True
    needs = (
        "0 or 1, a boolean or one of two labels; or, with trials=, a whole number of successes "
        'from 0 to the trials. For proportions of unknown trials, use family="quasibinomial"'
    )

    def allows(self, y: Floats, trials: Floats | None) -> Bools:
        """Mark the numbers of successes."""
        in_range = (y >= 0) & (y <= (1 if trials is None else trials + 1e-7))
        return in_range & ((self.is_quasi and trials is None) or _is_whole(y))

    def constant(self, y: Floats, weights: Floats, prior: Floats) -> Floats:
        """Return the saturated model's log-likelihood, with the binomial coefficients."""
        if not np.count_nonzero(y * (1 - y)):
            return np.zeros(len(y))
        trials = prior / np.where(weights > 0, weights, 1.0)
        hits, misses = trials * y, trials * (1 - y)
        ways = -np.log1p(trials) - special.betaln(hits + 1, misses + 1)
        saturated = special.xlogy(hits, y) + special.xlogy(misses, 1 - y)
        constant: Floats = np.vecdot(weights, ways + saturated)
        return constant

    def loglik(self, deviance: Floats, rows: Floats, weight: Floats) -> Floats:
        """Return minus half the deviance."""
        return -0.5 * deviance

    def draw(
        self, rng: np.random.Generator, means: Floats, prior: Floats, spread: Any, theta: Any
    ) -> Floats:
        """Draw proportions."""
        if not _is_whole(prior).all():
            raise ValueError("binomial responses can be drawn only if sample_weight is whole")
        trials = np.rint(prior)
        return np.asarray(rng.binomial(trials.astype(np.int64), means) / trials)


class QuasiBinomial(Binomial):
    """Proportions, with a variance in proportion to the binomial one."""

    name, has_dispersion, is_quasi = "quasibinomial", True, True
    needs = (
        "a proportion from 0 to 1 or, with trials=, a whole number of successes from 0 to the "
        "trials. For proportions, pass their trials as sample_weight"
    )


FAMILIES = {
    kind.name: kind
    for kind in (Family, Binomial, Poisson, NegativeBinomial, Gamma, QuasiBinomial, QuasiPoisson)
}


def read_family(family: object, link: object) -> Family:
    """Check the options of those names."""
    kind = FAMILIES[options.choice("family", family, FAMILIES)]
    allowed = kind.allowed_links
    subject = f'link, with family="{kind.name}",'
    return kind(allowed[0] if link is None else options.choice(subject, link, allowed, "None or "))
