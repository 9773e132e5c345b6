"""Pictures of a model average: its weights, and the mixture of its candidates."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from ..averaging.fit import AverageFit
from ..inference.mixtures import mata_interval, mata_pdf
from ..support.tables import format_cell
from .axes import NAMED_LINES, add_legend, axes_or_new, name_ticks
from .checks import check_fit, check_single_fit

_MOST_BARS = 30


def weights(fit: AverageFit, k: int = 10, *, ax: Axes | None = None) -> Axes:
    """Draw the weights of the leading candidates.

    Parameters
    ----------
    fit : AverageFit
        An average. For a batch, the mean weights are drawn.
    k : int, default 10
        The most candidates to draw. Those of weight 0 are left out, unless they have names.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_fit(fit, AverageFit, "average")
    top = fit.top(k)
    shown = (top["weight"] > 0) | ("model" in top.columns)
    names = top["model" if "model" in top.columns else "terms"]
    ax = _bars(ax, names[shown], top["weight"][shown])
    ax.set_xlabel(f"weight ({fit.criterion})")
    return ax


def importance(fit: AverageFit, *, ax: Axes | None = None) -> Axes:
    """Draw the terms' importance, the weight of the candidates that hold each, for the first 30.

    Parameters
    ----------
    fit : AverageFit
        An average. For a batch, the mean importance is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_fit(fit, AverageFit, "average")
    table = fit.importance_table()
    ax = _bars(ax, table["term"][:_MOST_BARS], table["importance"][:_MOST_BARS])
    ax.set_xlabel(f"importance ({fit.criterion})")
    ax.set_xticks(np.linspace(0, 1, 5))
    return ax


def density(fit: AverageFit, c: Any, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw the MATA confidence density of c′params, and shade its interval.

    Thin lines are the heaviest candidates' shares of it. Candidates that leave the quantity out
    have no density; their weight is written at the point where it lies.

    Parameters
    ----------
    fit : AverageFit
        A single average.
    c : str, mapping or array_like of shape (parameters,)
        A parameter's name, or one contrast as for the fit's `interval`.
    level : float, default 0.95
        The interval's nominal level.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_single_fit(fit, AverageFit, "average")
    estimates, se, (df,) = fit.candidates._estimates({c: 1.0} if isinstance(c, str) else c)
    if estimates.ndim > 1:
        raise ValueError(f"c must be one contrast, not {len(estimates)}")
    held = np.flatnonzero(fit.weights)
    held = held[np.argsort(-fit.weights[held])]
    estimates, se, w, df = (v[held] for v in (estimates, se, fit.weights, df))
    lower, upper = mata_interval(estimates, se, w, df=df, level=level)
    start, stop = mata_interval(estimates, se, w, df=df, level=max(0.998, (1 + level) / 2))
    margin = 0.05 * (stop - start) or 1.0
    # A narrow candidate's peak could fall between evenly spaced points.
    peaks = (estimates + se * np.linspace(-3, 3, 25)[:, None])[:, :NAMED_LINES].clip(start, stop)
    theta = np.unique([*np.linspace(start - margin, stop + margin, 400), *peaks.flat, lower, upper])
    ax, heights = axes_or_new(ax), mata_pdf(theta, estimates, se, w, df=df)
    (curve,) = ax.plot(theta, heights, linewidth=2, zorder=3)
    inside = ((lower <= theta) & (theta <= upper)).tolist()
    shade = ax.fill_between(theta, heights, where=inside, color=curve.get_color(), alpha=0.2, lw=0)
    entries = {"MATA density": curve, f"nominal {100 * level:.10g}% interval": shade}
    for m in np.flatnonzero(se)[:NAMED_LINES, None]:
        share = w[m] * mata_pdf(theta, estimates[m], se[m], [1.0], df=df[m])
        (entries["candidates"],) = ax.plot(theta, share, color="0.5", linewidth=0.7)
    if (se == 0).any():
        mass = f"point mass of {w[se == 0].sum():.2g}"
        entries[mass] = ax.axvline(estimates[se == 0][0], color="0.2", linewidth=2)
    ax.set_xlabel(format_cell(c) if isinstance(c, str) else "value", parse_math=False)
    ax.set_ylabel("confidence density")
    ax.set_ylim(bottom=0)
    add_legend(ax, entries.values(), entries)
    return ax


def _bars(ax: Axes | None, names: Any, values: Any) -> Axes:
    ax = axes_or_new(ax)
    labels = ["< 0.001" if 0 < value < 0.001 else f"{value:.2g}" for value in values]
    ax.bar_label(ax.barh(range(len(values)), values), labels, padding=3, fontsize="small")
    name_ticks(ax.yaxis, names)
    ax.set_xmargin(0.12)
    ax.yaxis.set_inverted(True)
    return ax
