"""Pictures of simulation studies, with a series for each method."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from ..support import options
from ..support.tables import Table, format_cell
from .axes import REFERENCE_LINE, add_legend, axes_or_new, name_ticks, side_by_side

_MARKERS = "osD^vPX<>*"
_COVERAGE_FIGURES = {
    "coverage": "coverage",
    "length": "mean length",
    "errors": "left  ←  error rate  →  right",
}
_RISK_FIGURES = {
    "mse_vs_ols": "coefficient MSE / OLS's",
    "mse_vs_ridge": "coefficient MSE / ridge's",
    "prediction_vs_ols": "prediction MSE / OLS's",
    "prediction_vs_ridge": "prediction MSE / ridge's",
    "kl_vs_glm": "Kullback–Leibler loss / the full model's",
    "mse_vs_glm": "coefficient MSE / the full model's",
    "prediction_vs_glm": "prediction MSE / the full model's",
    "kl": "Kullback–Leibler loss",
    "mse": "coefficient MSE",
    "prediction": "prediction MSE",
    "bias2": "squared bias",
    "variance": "variance",
}


def coverage(
    study: Table, figure: str = "coverage", *, x: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a coverage study, with bars of two Monte Carlo standard errors and the nominal level.

    Parameters
    ----------
    study : Study
        From `studies.coverage`. Its `where` picks the rows to draw.
    figure : {"coverage", "length", "errors"}, default "coverage"
        What to draw. "errors" shows the right error above 0 and the left error below it.
    x : str, optional
        The column for the horizontal axis. By default, whatever differs between the rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    figure = options.choice("figure", figure, _COVERAGE_FIGURES)
    _check_study(study, "coverage", "coverage")
    signs = {"right": 1, "left": -1} if figure == "errors" else {figure: 1}
    ax = _compare(study, signs, x, ax)
    ax.set_ylabel(_COVERAGE_FIGURES[figure])
    if figure != "length":
        ax.yaxis.set_major_formatter(lambda share, _: f"{abs(100 * share):.4g}%")
        if "level" in study.columns:  # paired differences have none
            level = study["level"][0]
            for nominal in [level] if figure == "coverage" else [(level - 1) / 2, (1 - level) / 2]:
                ax.axhline(nominal, **REFERENCE_LINE)
    if "level" not in study.columns:
        ax.yaxis.set_major_formatter("{x:.4g}")
        ax.axhline(0, **REFERENCE_LINE)
    return ax


def risk(
    study: Table, figure: str | None = None, *, x: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a risk study, with bars of two Monte Carlo standard errors.

    Parameters
    ----------
    study : Study
        From `studies.risk`. Its `where` picks the rows to draw.
    figure : str, optional
        The column to draw: "bias2", "variance", "mse", "prediction", "kl", or one of their ratios.
        By default "mse_vs_ols", or for designs with a family "kl_vs_glm".
    x : str, optional
        The column for the horizontal axis. By default, whatever differs between the rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_study(study, "mse", "risk")
    if figure is None:
        figure = "kl_vs_glm" if "kl" in study.columns else "mse_vs_ols"
    figure = options.choice("figure", figure, [f for f in _RISK_FIGURES if f in study.columns])
    ax = _compare(study, {figure: 1}, x, ax)
    ax.set_ylabel(_RISK_FIGURES[figure])
    if "_vs_" in figure:
        ax.axhline(1, **REFERENCE_LINE)
    return ax


def _check_study(study: object, column: str, source: str) -> None:
    if not (isinstance(study, Table) and {"method", column} <= study.columns.keys()):
        raise TypeError(f"study must be the result of studies.{source}")
    if not len(study):
        raise ValueError("study has no rows to draw")


def _describe(study: Table, columns: Sequence[str], bare: bool = False) -> list[str]:
    """Name each row by its values in some columns."""

    def words(name: str, value: Any) -> str:
        return value if isinstance(value, str) else f"{name} = " * (not bare) + format_cell(value)

    cells = ([(name, study.columns[name][i]) for name in columns] for i in range(len(study)))
    # A design that lacks another's setting has NaN there, the one value unequal to itself.
    return [", ".join(words(name, value) for name, value in row if value == value) for row in cells]


def _compare(study: Table, signs: Mapping[str, int], x: str | None, ax: Axes | None) -> Axes:
    """Draw some figures of a study, with a series for each method."""
    keys = list(itertools.takewhile("method".__ne__, study.columns))
    varying = [key for key in keys if len(set(_describe(study, [key]))) > 1]
    across = (varying or keys[-1:]) if x is None else [options.choice("x", x, keys)]
    series = np.array(_describe(study, ["method", *(key for key in varying if key not in across)]))
    labels, places = list(dict.fromkeys(series)), study[across[0]]
    numeric = len(across) == 1 and places.dtype.kind in "iuf" and np.isfinite(places).all()
    numeric = numeric and np.ptp(places) > 0
    ax, handles = axes_or_new(ax), []
    if numeric:
        shifts = np.zeros(len(labels))
        if np.unique(places).size <= 10:
            ax.set_xticks(np.unique(places))
    else:
        groups = _describe(study, across, bare=len(across) == 1)
        names = list(dict.fromkeys(groups))
        places, shifts = np.array([names.index(g) for g in groups]), side_by_side(len(labels), 0.7)
        name_ticks(ax.xaxis, names, len(across) > 1)
        ax.set_xlim(-0.5, len(names) - 0.5)
    for label, shift, marker in zip(labels, shifts, itertools.cycle(_MARKERS)):
        rows, color = np.flatnonzero(series == label), None
        rows = rows[np.argsort(places[rows], kind="stable")]
        for name, sign in signs.items():
            drawn = ax.errorbar(
                places[rows] + shift, sign * study[name][rows], 2 * study[f"{name}_se"][rows],
                marker=marker, markersize=4, linestyle="-" if numeric else "", elinewidth=0.7,
                color=color,
            )  # fmt: skip
            color = drawn.lines[0].get_color()
        handles.append(drawn.lines[0])
    ax.set_xlabel(across[0] if len(across) == 1 else "", parse_math=False)
    add_legend(ax, handles, labels)
    return ax
