"""Intervals from any fits, side by side."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from ..inference.interval import Interval
from ..support import options
from .axes import add_legend, axes_or_new, name_ticks, side_by_side


def _leads_with_intercept(result: Interval) -> bool:
    names = result.names or ()
    return len(names) > 1 and names[0].rstrip("_") == "Intercept"


def intervals(
    results: Interval | Sequence[Interval] | Mapping[str, Interval],
    *,
    names: Sequence[str] | None = None,
    intercept: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw intervals for the same quantities side by side, with a dot at each estimate.

    Parameters
    ----------
    results : Interval, or sequence or mapping of them
        From single fits. They are labelled by the mapping's keys, or else by their methods.
    names : sequence of str, optional
        What the intervals are for. By default, the parameters' names or the rows' positions.
    intercept : bool, default False
        Whether to draw the intercept among the parameters. Its size tends to flatten the rest.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    keyed = results if isinstance(results, Mapping) else None
    listed = keyed.values() if keyed is not None else results
    found: list[Any] = list(listed) if isinstance(listed, Iterable) else []
    found = [results] if isinstance(results, Interval) else found
    if not (found and all(isinstance(result, Interval) for result in found)):
        raise options.refuse("results", results, "an Interval, or a list or dict of them")
    shapes = {np.atleast_1d(result.lower).shape for result in found}
    if len(shapes) > 1 or len(min(shapes)) > 1:
        raise ValueError(
            f"results must be of one length and from single fits, not {sorted(shapes)}"
        )
    places, labels = np.arange(min(shapes)[0]), list(keyed or [result.method for result in found])
    names = found[0].names if names is None else names
    if names is not None and len(names) != places.size:
        raise options.refuse("names", names, f"{places.size} names, one for each interval")
    first = int(not options.flag("intercept", intercept) and _leads_with_intercept(found[0]))
    places, names = places[: places.size - first], None if names is None else list(names)[first:]
    ax, lines = axes_or_new(ax), []
    alone = names is None and places.size == 1
    shifts = np.arange(len(found)) if alone else side_by_side(len(found), 0.7)
    for result, shift in zip(found, shifts, strict=True):
        estimate, lower, upper = (np.atleast_1d(v)[first:] for v in (result.estimate, *result))
        (dots,) = ax.plot(places + shift, estimate, "o", markersize=4)
        ax.vlines(places + shift, lower, upper, color=dots.get_color(), linewidth=2)
        lines.append(dots)
    if alone:
        name_ticks(ax.xaxis, labels)
        ax.set_xlim(-0.5, len(found) - 0.5)
    else:
        add_legend(ax, lines, labels)
        if names is None:
            ax.set_xlabel("row")
            ax.locator_params(axis="x", integer=True)
        else:
            name_ticks(ax.xaxis, names)
            ax.set_xlim(-0.5, len(names) - 0.5)
    if found[0].names is not None:
        ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    levels = dict.fromkeys(f"{100 * result.level:.10g}%" for result in found)
    ax.set_ylabel(f"estimate and {' or '.join(levels)} interval")
    return ax
