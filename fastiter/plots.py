"""Pictures of fits and studies.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. None changes
matplotlib's settings, and the user's names are drawn as plain text.
"""

import itertools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .averaging.fit import AverageFit
from .inference.interval import Interval
from .inference.mixtures import mata_interval, mata_pdf
from .kernels.layout import NORM, WEIGHT
from .shrinkage.iteration import IterationFit
from .shrinkage.matrix_free import MatrixFreeFit
from .support import options
from .support.extras import require
from .support.tables import Table, format_cell
from .theory import Moments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "bias_variance",
    "coverage",
    "density",
    "importance",
    "intervals",
    "risk",
    "rule",
    "trace",
    "weights",
]

_GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 1, "linestyle": "--", "zorder": 1}
_MARKERS = "osD^vPX<>*"
_NAMED_LINES = 10  # the length of the usual colour cycle
_MOST_BARS = 30

_SCORES = {
    "loo": "leave-one-out mean squared error",
    "gcv": "generalised cross-validation score",
    "cp": "Mallows' Cp",
    "cv": "cross-validation error",
}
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
    "mse": "coefficient MSE",
    "prediction": "prediction MSE",
    "bias2": "squared bias",
    "variance": "variance",
}


def trace(fit: IterationFit | MatrixFreeFit, *, ax: Axes | None = None) -> Axes:
    """Draw the coefficients against n, and mark the fit's own n.

    Each coefficient is multiplied by its column's standard deviation (its root mean square if there
    is no intercept), so that units do not matter. A `MatrixFreeFit` keeps the user's units. The
    legend names the ten that grow largest.

    Parameters
    ----------
    fit : IterationFit or MatrixFreeFit
        A single fit from `iterate`.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_single(fit, (IterationFit, MatrixFreeFit), "iterate")
    path, label = fit.path(), "coefficient"
    n, coef = path.n, path.coef
    if isinstance(fit, IterationFit):
        if fit.n is not None:
            n = np.union1d(n, float(fit.n))
        spreads = fit._data.columns[0, NORM, :-1] / np.sqrt(fit._data.facts[0, WEIGHT])
        coef, label = fit.path(n).coef * spreads, "coefficient × sd of its column"
    ax = _axes(ax)
    order = np.argsort(-np.abs(coef).max(axis=0), kind="stable")
    named, rest = np.sort(order[:_NAMED_LINES]), order[_NAMED_LINES:]
    if rest.size:  # as one broken line, for there may be thousands
        gapped = np.vstack([coef[:, rest], np.full(rest.size, np.nan)])
        ax.plot(np.tile(np.append(n, np.nan), rest.size), gapped.T.ravel(), color="0.8", lw=0.6)
    lines = ax.plot(n, coef[:, named])
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    ax.set_ylabel(label)
    _iteration_axis(ax, fit.n)
    _legend(ax, lines, [fit.feature_names[j] for j in named])
    return ax


def rule(fit: IterationFit | MatrixFreeFit, *, ax: Axes | None = None) -> Axes:
    """Draw the score of the rule that chose n, and mark its choice.

    Parameters
    ----------
    fit : IterationFit or MatrixFreeFit
        A single fit from `iterate`, whose n a rule chose.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_single(fit, (IterationFit, MatrixFreeFit), "iterate")
    if fit.rule in (None, "average"):
        raise ValueError('fit has no score to draw: no rule chose its n. Use n="auto" in iterate')
    path, ax = fit.path(), _axes(ax)
    scored = np.isfinite(path.score)
    ax.plot(path.n[scored], path.score[scored], marker=".")
    if fit.rule in _SCORES:
        ax.set_ylabel(_SCORES[fit.rule])
        _log_if_wide(ax, path.score[scored])
    else:
        ax.set_ylabel(f"excess over the threshold ({fit.rule})")
        ax.axhline(0, **_GUIDE)
        # The crossing matters, and the first scores can be a thousand times those near it.
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(_reach(path.score[scored]))))
    _iteration_axis(ax, fit.n)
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
    ax, order = _axes(ax), np.argsort(moments.n)[: finite.sum()]
    curves = {"squared bias": moments.bias2, "variance": moments.variance, "MSE": moments.mse}
    lines = {name: ax.plot(moments.n[order], curve[order])[0] for name, curve in curves.items()}
    lines["MSE"].set_linewidth(2.5)
    if not finite.all():
        lines["least squares"] = ax.axhline(moments.mse[~finite][0], color="0.35", linestyle=":")
    ax.set_ylabel("summed over the coefficients")
    ax.set_ylim(bottom=0)
    _iteration_axis(ax, moments.n[order][moments.mse[order].argmin()])
    _legend(ax, lines.values(), lines)
    return ax


def weights(fit: AverageFit, k: int = 10, *, ax: Axes | None = None) -> Axes:
    """Draw the weights of the leading candidates.

    Parameters
    ----------
    fit : AverageFit
        An average. For a batch, the mean weights are drawn.
    k : int, default 10
        The most candidates to draw. Those of weight 0 are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check(fit, AverageFit, "average")
    top = fit.top(k)
    weighted = top["weight"] > 0
    ax = _bars(ax, top["terms"][weighted], top["weight"][weighted])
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
    _check(fit, AverageFit, "average")
    values = np.nanmean(np.atleast_2d(fit.importance), axis=0)
    order = np.argsort(-values.round(12), kind="stable")[:_MOST_BARS]
    ax = _bars(ax, [fit.term_names[j] for j in order], values[order])
    ax.set_xlabel(f"importance ({fit.criterion})")
    ax.set_xticks(np.linspace(0, 1, 5))
    return ax


def intervals(
    results: Interval | Sequence[Interval] | Mapping[str, Interval],
    *,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw intervals for the same quantities side by side, with a dot at each estimate.

    Parameters
    ----------
    results : Interval, or sequence or mapping of them
        From single fits. They are labelled by the mapping's keys, or else by their methods.
    names : sequence of str, optional
        What the intervals are for. By default, the parameters' names or the rows' positions.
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
    ax, lines = _axes(ax), []
    alone = names is None and places.size == 1
    shifts = np.arange(len(found)) if alone else _shifts(len(found), 0.7)
    for result, shift in zip(found, shifts, strict=True):
        (dots,) = ax.plot(places + shift, np.atleast_1d(result.estimate), "o", markersize=4)
        ax.vlines(places + shift, result.lower, result.upper, color=dots.get_color(), linewidth=2)
        lines.append(dots)
    if alone:
        _name_ticks(ax.xaxis, labels)
        ax.set_xlim(-0.5, len(found) - 0.5)
    else:
        _legend(ax, lines, labels)
        if names is None:
            ax.set_xlabel("row")
            ax.locator_params(axis="x", integer=True)
        else:
            _name_ticks(ax.xaxis, names)
    levels = dict.fromkeys(f"{100 * result.level:.10g}%" for result in found)
    ax.set_ylabel(f"estimate and {' or '.join(levels)} interval")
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
    _check_single(fit, AverageFit, "average")
    estimates, se = fit.candidates.estimates({c: 1.0} if isinstance(c, str) else c)
    if estimates.ndim > 1:
        raise ValueError(f"c must be one contrast, not {len(estimates)}")
    held = np.flatnonzero(fit.weights)
    held = held[np.argsort(-fit.weights[held])]
    estimates, se, w, df = (v[held] for v in (estimates, se, fit.weights, fit.candidates.df_resid))
    lower, upper = mata_interval(estimates, se, w, df=df, level=level)
    start, stop = mata_interval(estimates, se, w, df=df, level=max(0.998, (1 + level) / 2))
    margin = 0.05 * (stop - start) or 1.0
    # A narrow candidate's peak could fall between evenly spaced points.
    peaks = (estimates + se * np.linspace(-3, 3, 25)[:, None])[:, :_NAMED_LINES].clip(start, stop)
    theta = np.unique([*np.linspace(start - margin, stop + margin, 400), *peaks.flat, lower, upper])
    ax, heights = _axes(ax), mata_pdf(theta, estimates, se, w, df=df)
    (curve,) = ax.plot(theta, heights, linewidth=2, zorder=3)
    inside = ((lower <= theta) & (theta <= upper)).tolist()
    shade = ax.fill_between(theta, heights, where=inside, color=curve.get_color(), alpha=0.2, lw=0)
    entries = {"MATA density": curve, f"nominal {100 * level:.10g}% interval": shade}
    for m in np.flatnonzero(se)[:_NAMED_LINES, None]:
        share = w[m] * mata_pdf(theta, estimates[m], se[m], [1.0], df=df[m])
        (entries["candidates"],) = ax.plot(theta, share, color="0.5", linewidth=0.7)
    if (se == 0).any():
        mass = f"point mass of {w[se == 0].sum():.2g}"
        entries[mass] = ax.axvline(estimates[se == 0][0], color="0.2", linewidth=2)
    ax.set_xlabel(format_cell(c) if isinstance(c, str) else "value", parse_math=False)
    ax.set_ylabel("confidence density")
    ax.set_ylim(bottom=0)
    _legend(ax, entries.values(), entries)
    return ax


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
                ax.axhline(nominal, **_GUIDE)
    if "level" not in study.columns:
        ax.yaxis.set_major_formatter("{x:.4g}")
        ax.axhline(0, **_GUIDE)
    return ax


def risk(
    study: Table, figure: str = "mse_vs_ols", *, x: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a risk study, with bars of two Monte Carlo standard errors.

    Parameters
    ----------
    study : Study
        From `studies.risk`. Its `where` picks the rows to draw.
    figure : str, default "mse_vs_ols"
        The column to draw: "bias2", "variance", "mse", "prediction", or one of their ratios.
    x : str, optional
        The column for the horizontal axis. By default, whatever differs between the rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_study(study, "mse", "risk")
    figure = options.choice("figure", figure, [f for f in _RISK_FIGURES if f in study.columns])
    ax = _compare(study, {figure: 1}, x, ax)
    ax.set_ylabel(_RISK_FIGURES[figure])
    if "_vs_" in figure:
        ax.axhline(1, **_GUIDE)
    return ax


def _check(fit: object, kinds: Any, source: str) -> None:
    if not isinstance(fit, kinds):
        raise TypeError(f"fit must be the result of {source}, not {type(fit).__name__}")


def _check_single(fit: Any, kinds: Any, source: str) -> None:
    _check(fit, kinds, source)
    if fit.params.ndim > 1:
        raise ValueError(f"fit must be a single fit, not a batch of {len(fit.params)}")


def _check_study(study: object, column: str, source: str) -> None:
    if not (isinstance(study, Table) and {"method", column} <= study.columns.keys()):
        raise TypeError(f"study must be the result of studies.{source}")
    if not len(study):
        raise ValueError("study has no rows to draw")


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plotting").subplots(layout="constrained")
        assert ax is not None
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: Axes, handles: Iterable[Any], names: Iterable[object]) -> None:
    """Add a legend whose names go in afterwards: matplotlib may drop one that starts with "_"."""
    handles = list(handles)
    legend = ax.legend(handles, ["."] * len(handles), fontsize="small", framealpha=0.7)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=format_cell(name), parse_math=False)


def _name_ticks(axis: Any, names: Sequence[Any], stack: bool = False) -> None:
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


def _iteration_axis(ax: Axes, chosen: float | None) -> None:
    ax.set_xscale("symlog", linthresh=1, linscale=0.7)  # n starts at 0
    ax.set_xlabel("iterations, n")
    ax.set_xmargin(0)
    if chosen is not None:
        ax.axvline(float(chosen), **_GUIDE)
        text = f"n = {chosen:,.0f}" if chosen < 1e9 else f"n = {chosen:.3g}"
        ax.annotate(
            text, (float(chosen), 1), (0, 2), ax.get_xaxis_transform(), "offset points",
            ha="center", va="bottom", fontsize="small", annotation_clip=False,
        )  # fmt: skip


def _reach(scores: Any) -> float:
    """Return how far a threshold's scores fall below 0, or else some positive size of theirs."""
    return float(-scores.min(initial=0.0) or 1e-3 * scores.max(initial=0.0) or 1.0)


def _log_if_wide(ax: Axes, values: Any) -> None:
    if values.size and 0 < 20 * values.min() < values.max():
        ax.set_yscale("log")


def _bars(ax: Axes | None, names: Any, values: Any) -> Axes:
    ax = _axes(ax)
    ax.bar_label(ax.barh(range(len(values)), values), fmt="{:.2g}", padding=3, fontsize="small")
    _name_ticks(ax.yaxis, names)
    ax.set_xmargin(0.12)
    ax.yaxis.set_inverted(True)
    return ax


def _shifts(count: int, width: float) -> Any:
    """Return offsets that set `count` marks side by side."""
    return (np.arange(count) - (count - 1) / 2) * width / max(count, 4)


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
    ax, handles = _axes(ax), []
    if numeric:
        shifts = np.zeros(len(labels))
        if np.unique(places).size <= 10:
            ax.set_xticks(np.unique(places))
    else:
        groups = _describe(study, across, bare=len(across) == 1)
        names = list(dict.fromkeys(groups))
        places, shifts = np.array([names.index(g) for g in groups]), _shifts(len(labels), 0.7)
        _name_ticks(ax.xaxis, names, len(across) > 1)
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
    _legend(ax, handles, labels)
    return ax
