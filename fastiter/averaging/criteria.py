"""The criteria that weigh the candidates."""

import math
from typing import NamedTuple

import numpy as np

from ..data.reading import need_rows
from ..data.rows import Rows
from ..inference.sandwich import leverage_error, sandwich
from ..inference.weights import NOT_CONVERGED_MESSAGE, akaike_weights
from ..kernels.arrays import Floats
from ..kernels.candidates import jackknife_residuals, robust_penalties
from ..kernels.layout import COUNT, NORM, RANK, RSS
from ..kernels.mallows import weigh_rows
from ..support import options
from ..support.workers import run
from .forest import Forest, Projection, Support

INFORMATION = ("aic", "aicc", "bic")
CRITERIA = ("mmae", "mma", "jma", "hrcp", *INFORMATION)

MAX_JACKKNIFE_ENTRIES = 2**28
_WIDE_REMEDY = '. Use criterion="aicc" with subsets(max_terms=...), or use iterate'


class Weighing(NamedTuple):
    """Weights and how they came about; `values` holds each candidate's own value under jma and hrcp."""

    support: Support
    criterion: str
    l2_ratio: float | None = None
    values: Floats | None = None


def log_likelihood(forest: Forest, rss: Floats, first: int, last: int) -> Floats:
    """Return the candidates' maximised log-likelihoods from their unit RSS."""
    data, designs = forest.data, forest.data.designs(first, last)
    count = data.facts[designs, COUNT, None]
    log_weight = np.broadcast_to(data.log_weight, len(data.facts))[designs, None]
    with np.errstate(divide="ignore"):
        log_rss = np.log(rss) + 2 * np.log(data.response(NORM)[first:last, None])
    likelihood: Floats = (log_weight - count * (log_rss + np.log(2 * math.pi / count) + 1)) / 2
    return likelihood


def information_penalty(criterion: str, priced: Floats, count: Floats) -> Floats:
    """Return what a criterion adds to −2 log L, counting σ; infinite where it is undefined."""
    k = priced + 1
    if criterion == "aicc":
        spare = count - k - 1
        penalty = 2 * count * k / np.where(spare > 0, spare, np.nan)
    else:
        penalty = k * (np.log(count) if criterion == "bic" else 2.0)
    return np.where(np.isnan(penalty), np.inf, penalty)


def _prefer_exact(weights: Floats, rss: Floats, sizes: Floats) -> None:
    """Where some candidates fit exactly, give all the weight to the smallest of them."""
    sizes = np.where((rss == 0) & (sizes < np.inf), sizes, np.inf)
    exact = np.flatnonzero(sizes.min(axis=1) < np.inf)
    weights[exact] = 0.0
    weights[exact, sizes[exact].argmin(axis=1)] = 1.0


def _jackknife(forest: Forest, rows: Rows, priced: Floats, first: int, last: int) -> Floats:
    """Return the leave-one-out residuals, (replications, M, T), or a shorter factor of them."""
    data, slabs, parts = forest.data, rows.slabs(), []
    for start, stop in slabs:
        residuals = np.empty((last - first, forest.count, stop - start))
        stopper = jackknife_residuals(
            *forest.walk(forest.tree.nodes), first, *rows.slab(start, stop),
            data.inverse, data.basis, data.z, priced, residuals,
        )  # fmt: skip
        if stopper >= 0 and data.schema.layout == "single":
            raise leverage_error('criterion="jma"', rows.position(start + stopper))
        if len(slabs) == 1:
            return residuals
        parts.append(residuals)
        if sum(part.shape[2] for part in parts) > 2 * forest.count:
            stacked = np.concatenate(parts, axis=2) if len(parts) > 1 else residuals
            parts = [np.linalg.qr(stacked.swapaxes(1, 2), mode="r").swapaxes(1, 2)]
    return np.ascontiguousarray(np.concatenate(parts, axis=2))


def _check_single(forest: Forest, criterion: str, weights: Floats, allowed: Floats) -> None:
    if forest.data.schema.layout != "single" or not math.isnan(weights[0, 0]):
        return
    if (allowed < np.inf).any():
        raise RuntimeError(NOT_CONVERGED_MESSAGE)
    spare = "three more rows" if criterion == "aicc" else "more rows"
    raise ValueError(
        f'criterion="{criterion}" needs a candidate with {spare} than coefficients, '
        f"but there are only {forest.data.facts[0, COUNT]:.0f} rows"
    )


def check_criterion(criterion: object, l2_ratio: object) -> tuple[str, float]:
    """Return a criterion's name, and the share of its penalty that is quadratic."""
    name, ratio = (
        options.choice("criterion", criterion, CRITERIA),
        options.share("l2_ratio", l2_ratio),
    )
    return name, ratio if name == "mmae" else 0.0


def weigh(
    forest: Forest,
    rows: Rows | None,
    criterion: str,
    ratio: float,
    sigma2: float | None,
    fitted: Projection | None = None,
) -> Weighing:
    """Weigh the candidates of every replication; `fitted` holds their fits if they are known."""
    data, count = forest.data, forest.count
    mallows, single = criterion in ("mmae", "mma"), data.schema.layout == "single"
    if single and not data.df[0] and (criterion == "hrcp" or (mallows and sigma2 is None)):
        raise data.lacks_df(f'criterion="{criterion}"', _WIDE_REMEDY)
    variance, length = data.unit_variance(sigma2), None
    some_exact = not (mallows and sigma2) and not data.response(RSS).all()
    if criterion == "hrcp":
        omega = sandwich(data, rows, data.inverse, data.basis, data.z, False, forest.workers)
        rank = data.spread(data.facts[:, RANK]) + data.schema.intercept
        variance = (data.df + rank) / np.where(data.df > 0, data.df, np.nan)
    elif criterion == "jma":
        length = need_rows(rows, 'criterion="jma"').Y.shape[1]
        if count * min(length, max(3 * count, rows.slabs()[0][1])) > MAX_JACKKNIFE_ENTRIES:  # type: ignore[union-attr]
            raise ValueError(
                f'criterion="jma" holds a residual for each of {length:,} rows and {count:,} '
                f'candidates, past its limit of {MAX_JACKKNIFE_ENTRIES:,}; use fewer candidates, or "hrcp"'
            )

    def task(span: tuple[int, int]) -> tuple[Support, Floats | None]:
        own, designs = slice(*span), data.designs(*span)
        if fitted is None:
            residuals, rss, _, priced = forest.project(
                *span, mallows or criterion == "hrcp", not mallows or some_exact
            )
        else:
            residuals, rss, priced = fitted.residuals[own], fitted.rss[own], fitted.priced[designs]
        values, allowed = None, priced
        if criterion in INFORMATION:
            rows_used = data.facts[designs, COUNT, None]
            allowed = information_penalty(criterion, priced, rows_used)
            weights = akaike_weights(
                rows_used * np.log(np.maximum(rss, 1e-300) if some_exact else rss) + allowed
            )
        else:
            linear, a, weights = priced, variance[own], np.empty((span[1] - span[0], count))
            if criterion == "jma":
                assert rows is not None
                residuals, a = _jackknife(forest, rows, priced, *span), np.zeros(len(weights))
                values = (
                    np.einsum("rmt,rmt->rm", residuals, residuals) + 0 * priced if single else None
                )
            elif criterion == "hrcp":
                linear = np.empty_like(weights)
                robust_penalties(*forest.walk(forest.tree.nodes), span[0], omega[own], linear)
                linear += 0 * priced
                values = rss + 2 * a[:, None] * linear if single else None
            weigh_rows(residuals, linear, (1 - ratio) * a, priced, ratio * a, weights)
        if some_exact:
            _prefer_exact(weights, rss, np.where(allowed < np.inf, priced, np.inf))
        _check_single(forest, criterion, weights, allowed)
        return Support.of(weights), values

    parts = run(task, forest.spans(length), forest.workers)
    support = Support.join([part[0] for part in parts])
    return Weighing(support, criterion, ratio if criterion == "mmae" else None, parts[0][1])
