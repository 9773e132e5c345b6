"""The values of the named options, as types that an editor completes and a type checker checks."""

from typing import Literal, TypeAliasType, get_args

type CriterionName = Literal["mmae", "mma", "jma", "hrcp", "aic", "aicc", "bic"]

type PublishedMethod = Literal["wald", "mata", "mata-z", "bootstrap", "bootstrap-t"]
type IntervalMethod = Literal["guided", "full"] | PublishedMethod

type CovType = Literal[
    "classical", "adaptive", "hc1", "hc2", "hc3", "cr1", "cr2", "hac", "newey-west"
]
type Missing = Literal["raise", "drop"]

type RidgeRule = Literal["auto", "loo", "gcv", "cp", "cv"]
type Rule = RidgeRule | Literal["discrepancy", "trace", "mcdonald-galarneau", "average"]
type Solver = Literal["auto", "spectral", "richardson", "doubling", "krylov"]

type Family = Literal[
    "gaussian", "binomial", "poisson", "negative_binomial", "gamma", "quasibinomial", "quasipoisson"
]
type Link = Literal["identity", "logit", "probit", "cloglog", "log", "inverse"]
type Scale = Literal["response", "link"]


def values_of(names: object) -> tuple[str, ...]:
    """Return the values that one of these types allows, in order."""
    if isinstance(names, str):
        return (names,)
    parts = get_args(names.__value__ if isinstance(names, TypeAliasType) else names)
    return tuple(value for part in parts for value in values_of(part))
