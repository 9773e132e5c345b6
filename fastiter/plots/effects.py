"""The mean along one predictor."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from ..results.compressed import CompressedFit
from ..support.tables import format_cell
from .axes import add_legend, axes_or_new, name_ticks, side_by_side
from .checks import check_single_fit


def effect(
    fit: CompressedFit,
    name: str,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """Draw the mean along one predictor: a curve in its band, or a dot and a bar at each level.

    Parameters
    ----------
    fit : OLSFit, RidgeFit, IterationFit, AverageFit or GLMFit
        A single fit.
    name, by, at, **keywords
        As for the fit's `effect`.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_single_fit(fit, CompressedFit, "a fit that has effect()")
    table, ax = fit.effect(name, by=by, at=at, **keywords), axes_or_new(ax)
    along, *others = table.columns.values()
    unit = ""
    if isinstance(along[0], timedelta):  # matplotlib cannot place these
        along, unit = [value / timedelta(days=1) for value in along], " (days)"
    groups = others[0] if by is not None else [None] * len(table)
    labels, marks = list(dict.fromkeys(groups)), []
    has_levels = bool(fit._predictors[name].levels)
    for label, shift in zip(labels, side_by_side(len(labels), 0.6), strict=True):
        own = np.flatnonzero([group == label for group in groups])
        values = [along[row] for row in own]
        if has_levels:
            places = np.arange(own.size) + shift
            name_ticks(ax.xaxis, values)
            ax.set_xlim(-0.5, own.size - 0.5)
        else:
            own, places = own[np.argsort(values)], np.sort(values)
        band = [table[side][own] for side in ("lower", "upper") if side in table.columns]
        marks.append(_draw(ax, places, table["estimate"][own], band, has_levels or own.size == 1))
    if by is not None:
        add_legend(ax, marks, (f"{by} = {format_cell(label)}" for label in labels))
    ax.set_xlabel(format_cell(name) + unit, parse_math=False)
    ax.set_ylabel(format_cell(fit._subject(keywords.get("scale"))), parse_math=False)
    return ax


def _draw(ax: Axes, places: Any, estimates: Any, band: list[Any], dotted: bool) -> Any:
    (line,) = ax.plot(places, estimates, "o" if dotted else "-", markersize=5)
    if band and dotted:
        ax.vlines(places, band[0], band[1], color=line.get_color(), linewidth=2)
    elif band:
        ax.fill_between(places, band[0], band[1], color=line.get_color(), alpha=0.2, linewidth=0)
    return line
