"""Pictures of the iteration estimator against n, and of ridge against its penalty."""

import math
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import FixedLocator

from ..shrinkage.iteration import IterationFit
from ..shrinkage.matrix_free import MatrixFreeFit
from ..shrinkage.ridge import RidgeFit
from ..theory import Moments
from .axes import NAMED_LINES, REFERENCE_LINE, add_legend, axes_or_new
from .checks import check_single_fit

Shrunken = IterationFit | MatrixFreeFit | RidgeFit

_MOST_TICKS = 7
_SCORES = {
    "loo": "leave-one-out mean squared error",
    "gcv": "generalised cross-validation score",
    "cp": "Mallows' Cp",
    "cv": "cross-validation error",
}


def trace(fit: Shrunken, *, ax: Axes | None = None) -> Axes:
    """Draw the coefficients against n or ridge's penalty, and mark the fit's own.

    Each coefficient is multiplied by its column's standard deviation (its root mean square if there
    is no intercept), so that units do not matter. A `MatrixFreeFit` keeps the user's units. The
    legend names the ten that grow largest.

    Parameters
    ----------
    fit : IterationFit, MatrixFreeFit or RidgeFit
        A single fit from `iterate` or `ridge`.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_single_fit(fit, Shrunken, "iterate or ridge")
    (n, chosen), label = _tunings(fit), "coefficient"
    if isinstance(fit, MatrixFreeFit):
        coef = fit.path().coef
    else:
        if chosen is not None:
            n = np.union1d(n, float(chosen))
        spreads = fit._data.columns.norm[0, :-1] / np.sqrt(fit._data.facts.weight[0])
        coef, label = fit.path(n).coef * spreads, "coefficient × sd of its column"
    ax = axes_or_new(ax)
    order = np.argsort(-np.abs(coef).max(axis=0), kind="stable")
    named, rest = np.sort(order[:NAMED_LINES]), order[NAMED_LINES:]
    if rest.size:  # as one broken line, for there may be thousands
        gapped = np.vstack([coef[:, rest], np.full(rest.size, np.nan)])
        ax.plot(np.tile(np.append(n, np.nan), rest.size), gapped.T.ravel(), color="0.8", lw=0.6)
    lines = ax.plot(n, coef[:, named])
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    ax.set_ylabel(label)
    _tuning_axis(ax, fit, n, chosen)
    add_legend(ax, lines, [fit.feature_names[j] for j in named])
    return ax


def rule(fit: Shrunken, *, ax: Axes | None = None) -> Axes:
    """Draw the score of the rule that chose n or the penalty, and mark its choice.

    Parameters
    ----------
    fit : IterationFit, MatrixFreeFit or RidgeFit
        A single fit from `iterate` or `ridge`, which a rule tuned.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_single_fit(fit, Shrunken, "iterate or ridge")
    if fit.rule in (None, "average"):
        option = "penalty" if isinstance(fit, RidgeFit) else "n"
        raise ValueError(
            f'fit has no score to draw: no rule chose its {option}. Use {option}="auto"'
        )
    path, (n, chosen), ax = fit.path(), _tunings(fit), axes_or_new(ax)
    scored = np.isfinite(path.score)
    ax.plot(n[scored], path.score[scored], marker=".")
    if fit.rule in _SCORES:
        ax.set_ylabel(_SCORES[fit.rule])
        _log_if_wide(ax, path.score[scored])
    else:
        ax.set_ylabel(f"excess over the threshold ({fit.rule})")
        ax.axhline(0, **REFERENCE_LINE)
        # The crossing matters, and the first scores can be a thousand times those near it.
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(_reach(path.score[scored]))))
    _tuning_axis(ax, fit, n[scored], chosen)
    return ax


def bias_variance(moments: Moments, *, ax: Axes | None = None) -> Axes:
    """Draw the squared bias, the variance and the MSE against n, and mark the lowest MSE drawn.

    Parameters
    ----------
    moments : Moments
        From `theory.moments`, with several n and one α. An infinite n, which gives least squares,
        is drawn as a level line.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(moments, Moments):
        raise TypeError(f"moments must come from theory.moments, not be {type(moments).__name__}")
    finite = np.isfinite(moments.n)
    if finite.ndim != 1 or finite.sum() < 2 or np.ptp(moments.alpha):
        raise ValueError(
            "moments must be for one alpha and a list of n, such as 2 ** np.arange(20)"
        )
    ax, order = axes_or_new(ax), np.argsort(moments.n)[: finite.sum()]
    curves = {"squared bias": moments.bias2, "variance": moments.variance, "MSE": moments.mse}
    lines = {name: ax.plot(moments.n[order], curve[order])[0] for name, curve in curves.items()}
    lines["MSE"].set_linewidth(2.5)
    if not finite.all():
        lines["least squares"] = ax.axhline(moments.mse[~finite][0], color="0.35", linestyle=":")
    ax.set_ylabel("summed over the coefficients")
    ax.set_ylim(bottom=0)
    _iteration_axis(ax, moments.n[order], moments.n[order][moments.mse[order].argmin()])
    add_legend(ax, lines.values(), lines)
    return ax


def _tunings(fit: Shrunken) -> tuple[Any, float | None]:
    """Return the n or the penalties of a fit's path, and its own."""
    if isinstance(fit, RidgeFit):
        return fit.path().penalty, fit.penalty
    return fit.path().n, fit.n


def _tuning_axis(ax: Axes, fit: Shrunken, values: Any, chosen: float | None) -> None:
    if not isinstance(fit, RidgeFit):
        _iteration_axis(ax, values, chosen)
        return
    _logarithmic_from_zero(ax, values[values > 0].min(initial=values.max() or 1.0), values.max())
    ax.set_xlabel("penalty")
    _mark(ax, fit.penalty, f"penalty = {fit.penalty:.3g}")


def _iteration_axis(ax: Axes, n: Any, chosen: float | None) -> None:
    _logarithmic_from_zero(ax, 1, n.max())
    ax.set_xlabel("iterations, n")
    if chosen is not None:
        _mark(ax, float(chosen), f"n = {chosen:,.0f}" if chosen < 1e9 else f"n = {chosen:.3g}")


def _logarithmic_from_zero(ax: Axes, least: float, most: float) -> None:
    """Label only so many powers of ten, and give 0 as much room as each of them."""
    first, last = math.floor(math.log10(least)), math.floor(math.log10(max(least, most)))
    stride = math.ceil((last - first + 1) / _MOST_TICKS)
    ax.set_xscale("symlog", linthresh=10.0**first, linscale=0.7 * stride)
    ax.set_xmargin(0)
    ax.xaxis.set_major_locator(FixedLocator([0, *10.0 ** np.arange(first, last + 1, stride)]))
    if stride > 1:
        ax.set_xticks([], minor=True)


def _mark(ax: Axes, at: float, text: str) -> None:
    ax.axvline(at, **REFERENCE_LINE)
    ax.annotate(
        text, (at, 1), (0, 2), ax.get_xaxis_transform(), "offset points",
        ha="center", va="bottom", fontsize="small", annotation_clip=False,
    )  # fmt: skip


def _reach(scores: Any) -> float:
    """Return how far a threshold's scores fall below 0, or else some positive size of theirs."""
    return float(-scores.min(initial=0.0) or 1e-3 * scores.max(initial=0.0) or 1.0)


def _log_if_wide(ax: Axes, values: Any) -> None:
    if values.size and 0 < 20 * values.min() < values.max():
        ax.set_yscale("log")
