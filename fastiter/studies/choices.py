"""The built-in intervals and estimators, and the labels that a study gives to anything it runs."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..averaging.criteria import CRITERIA, check_criterion
from ..averaging.entry import average
from ..averaging.published import MAX_DRAWS, PUBLISHED
from ..generalized.single import glm
from ..shrinkage.iteration import iterate
from ..shrinkage.ols import ols
from ..shrinkage.ridge import ridge
from ..support import options

EXACT = ("guided", "full")
_UNWEIGHTED = (*EXACT, "glm")  # the intervals that do not depend on the weights
FITS: dict[str, Callable[..., Any]] = {
    "ols": ols,
    "ridge": ridge,
    "iterate": iterate,
    "glm": glm,
    "average": average,
}

_INTERVALS = (*_UNWEIGHTED, *PUBLISHED)
_SET_BY_THE_STUDY = (
    *("X", "y", "data", "missing", "sample_weight", "cluster", "workers"),
    *("link", "offset", "trials"),
)


@dataclass(frozen=True, repr=False)
class Choice:
    """A built-in method's name, and the options that were given for it."""

    name: str
    settings: Mapping[str, Any]

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.name}({settings})" if settings else self.name


class IntervalChoice(Choice):
    """The result of `interval`."""


class EstimatorChoice(Choice):
    """The result of `estimator`."""


def _check_settings(fit: str, settings: Mapping[str, Any], *more: str) -> None:
    names = [*inspect.signature(FITS[fit]).parameters, *more]
    for key in settings:
        options.key("each option", key, [n for n in names if n not in _SET_BY_THE_STUDY])
    check_criterion(settings.get("criterion", "mmae"), settings.get("l2_ratio", 0))


def interval(method: str, **settings: Any) -> IntervalChoice:
    """Choose an interval of a model average, for `coverage`.

    Parameters
    ----------
    method : {"guided", "full", "wald", "mata", "mata-z", "bootstrap", "bootstrap-t", "glm"}
        The interval. "glm" is instead the Wald interval of `fastiter.glm`, with its options.
    **settings
        Options of `fastiter.average`, such as `criterion`, `l2_ratio` and `models`, and the
        bootstrap's `draws`. The default `models` and `family` are the design's.

    Returns
    -------
    IntervalChoice
    """
    method = options.choice("method", method, _INTERVALS)
    if method == "glm":
        _check_settings("glm", settings, "criterion", "l2_ratio", "draws")
    else:
        _check_settings("average", settings, "draws")
    options.whole("draws", settings.get("draws", 2), 2, MAX_DRAWS)
    if method in _UNWEIGHTED:
        settings = {
            k: v for k, v in settings.items() if k not in ("criterion", "l2_ratio", "draws")
        }
    return IntervalChoice(method, settings)


def intervals(
    methods: Iterable[str], criteria: Iterable[str] = ("mmae",), **settings: Any
) -> dict[str, IntervalChoice]:
    """Choose every interval under every criterion, for `coverage`.

    Parameters
    ----------
    methods : sequence of str
        As for `interval`. "guided", "full" and "glm" need no criterion, and appear once.
    criteria : sequence of str, default ("mmae",)
        As for `fastiter.average`.
    **settings
        As for `interval`.

    Returns
    -------
    dict
        From labels, such as "aic mata" and "guided", to choices.
    """
    methods = [options.choice("method", name, _INTERVALS) for name in _listed(methods)]
    return {
        method if method in _UNWEIGHTED else f"{criterion} {method}": interval(
            method, criterion=criterion, **settings
        )
        for criterion in _listed(criteria)
        for method in methods
    }


def estimator(name: str, **settings: Any) -> EstimatorChoice:
    """Choose an estimator, for `risk`.

    Parameters
    ----------
    name : str
        "ols", "ridge", "iterate", "glm" or "average"; or a criterion, such as "mma", for its
        average. The first three are only for designs without a family.
    **settings
        Options of the function of that name. With ``intercept=False``, a design's intercept is
        estimated as the coefficient of a column of ones, and shrunk like any other. A `family`
        replaces the design's, and keeps its link.

    Returns
    -------
    EstimatorChoice
    """
    name = options.choice("estimator", name, (*FITS, *CRITERIA))
    if name in CRITERIA and "criterion" in settings:
        raise ValueError(f'{name!r} is a criterion already; use "average" with criterion=')
    _check_settings(name if name in FITS else "average", settings)
    return EstimatorChoice(name, settings)


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)


def _default_label(item: Any) -> str:
    if isinstance(item, str | Choice):
        return str(item)
    function = getattr(item, "func", item)  # a partial goes by its function's name
    return str(getattr(function, "__name__", type(function).__name__)).lstrip("_")


def labelled(items: Any, argument: str) -> list[tuple[str, Any]]:
    """Return (label, item) for one item, a sequence of them, or a mapping from labels."""
    if isinstance(items, Mapping):
        pairs = [(str(label), item) for label, item in items.items()]
    else:
        pairs = [(_default_label(item), item) for item in _listed(items)]
    if not pairs:
        raise ValueError(f"{argument} must not be empty")
    return pairs


def read_methods(
    items: Any, argument: str, kind: type[Choice], by_name: Callable[[str], Choice]
) -> dict[str, Any]:
    """Return a study's methods by label, each a choice of the right kind or a function."""
    methods: dict[str, Any] = {}
    for label, item in labelled(items, argument):
        method = by_name(item) if isinstance(item, str) else item
        if not (isinstance(method, kind) or callable(method)):
            allowed = f"names, results of {by_name.__name__}(), or functions of a Sample"
            raise options.refuse(argument, item, allowed)
        if methods.setdefault(label, method) != method:
            raise ValueError(f"two {argument} are both called {label!r}; label them in a dict")
    return methods
