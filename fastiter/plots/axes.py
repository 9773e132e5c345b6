"""Axes, legends and ticks, as every picture has them."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from ..support.extras import require
from ..support.tables import format_cell

REFERENCE_LINE: dict[str, Any] = {"color": "0.35", "linewidth": 1, "linestyle": "--", "zorder": 1}
NAMED_LINES = 10  # the length of the usual colour cycle


def axes_or_new(ax: Axes | None) -> Axes:
    """Return the axes, or those of a new pyplot figure."""
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plotting").subplots(layout="constrained")
        assert ax is not None
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes, handles: Iterable[Any], names: Iterable[object]) -> None:
    """Add a legend whose names go in afterwards: matplotlib may drop one that starts with "_"."""
    handles = list(handles)
    legend = ax.legend(handles, ["."] * len(handles), fontsize="small", framealpha=0.7)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=format_cell(name), parse_math=False)


def name_ticks(axis: Any, names: Sequence[Any], stack: bool = False) -> None:
    """Label ticks, breaking or slanting the names to fit."""
    labels = [format_cell(name) for name in names]
    stacked = [label.replace(", ", "\n") for label in labels] if stack else labels
    if axis.axis_name == "y":
        stacked = [textwrap.fill(label, 45, max_lines=2, placeholder=" …") for label in labels]
    widest = max(len(line) for label in stacked for line in label.split("\n"))
    crowded = axis.axis_name == "x" and len(labels) * widest > 50
    labels = labels if crowded else stacked
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(range(len(labels)), labels, parse_math=False, **slant)


def side_by_side(count: int, width: float) -> Any:
    """Return offsets that set `count` marks side by side."""
    return (np.arange(count) - (count - 1) / 2) * width / max(count, 4)
