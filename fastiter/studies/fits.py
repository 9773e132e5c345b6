"""Running methods on one block, with each batch fit made once."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..averaging.entry import candidates
from ..data.numbers import as_floats
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from .choices import FITS, Choice
from .sample import Sample

_WEIGHING = ("criterion", "l2_ratio")
_LINEAR = ("ols", "ridge", "iterate")


class Estimated(NamedTuple):
    """What an estimator returned, and its parameters, (R, k)."""

    fit: object
    params: Floats


class Fits:
    """The fits to one sample. Each is made once, however many methods need it."""

    def __init__(self, sample: Sample, own_contrasts: bool = False) -> None:
        self._sample = sample
        self._made: dict[tuple[Any, ...], Any] = {}
        # Only separate problems take a contrast each, and one response alone would be no batch.
        apart = own_contrasts or sample.count == 1 or sample.family is not None
        self._batch = sample.separately() if apart else sample

    def estimate(self, label: str, method: Any) -> Estimated:
        """Run an estimator."""
        sample = self._sample
        if not isinstance(method, Choice):
            result = method(sample)
        else:
            settings = dict(method.settings)
            if sample.family is None and sample.cluster is None and "lags" not in settings:
                settings.setdefault("cov_type", "classical")  # quicker, with the same estimates
            if method.name in _LINEAR and sample.family is not None:
                raise ValueError(
                    f'"{method.name}" is for linear designs, but this one has '
                    f'family="{sample.family}"; use "glm", "average" or a criterion'
                )
            if method.name in (*_LINEAR, "glm"):
                result = self._fit(FITS[method.name], settings)
            else:
                named = {} if method.name == "average" else {"criterion": method.name}
                result = self._average(settings | named)
        params = result if isinstance(result, np.ndarray) else getattr(result, "params", result)
        width = sample.params.shape[-1]
        return Estimated(result, self._shaped(params, width, f"estimator {label!r}"))

    def limits(self, label: str, method: Any, level: float) -> list[Floats]:
        """Return an interval's lower and upper limits, each (R, n)."""
        sample = self._sample
        is_plain = sample.models is None and sample.family is None
        if not isinstance(method, Choice):
            result = method(sample)
        elif method.name == "glm":
            result = self._fit(FITS["glm"], method.settings).interval(sample.contrasts, level=level)
        elif method.name == "full" and is_plain and set(method.settings) <= {"cov_type"}:
            # The covariance is the one that an average would take.
            usual = {"cov_type": "adaptive" if sample.cluster is None else None}
            fit = self._fit(FITS["ols"], {**usual, **method.settings})
            result = fit.interval(sample.contrasts, level=level)
        else:
            settings = dict(method.settings)
            drawing = {"draws": settings.pop("draws")} if "draws" in settings else {}
            result = self._average(settings).interval(
                sample.contrasts, level=level, method=method.name, rng=sample.seed, **drawing
            )
        if isinstance(result, Interval):
            if result.level != level:
                raise ValueError(
                    f"method {label!r} gave an interval at level {result.level}, but the study's "
                    f"is {level}"
                )
        elif not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(
                f"method {label!r} must return an Interval or a pair (lower, upper), "
                f"not {type(result).__name__}"
            )
        width = sample.contrasts.shape[-2]
        return [self._shaped(limit, width, f"method {label!r}") for limit in result]

    def _shaped(self, values: Any, width: int, source: str) -> Floats:
        array, shape = as_floats(values, f"the result of {source}"), (self._sample.count, width)
        if array.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(f"{source} gave shape {array.shape}, but must give {shape}")
        return array.reshape(shape)

    def _once(self, step: Any, settings: Mapping[str, Any], make: Callable[[], Any]) -> Any:
        key = (step, *sorted((name, _identity(value)) for name, value in settings.items()))
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _fit(self, function: Callable[..., Any], settings: Mapping[str, Any]) -> Any:
        batch = self._batch
        complete = {"intercept": batch.intercept, **settings, "cluster": batch.cluster}
        if batch.family is not None or "family" in settings or function is FITS["glm"]:
            complete.setdefault("family", batch.family or "gaussian")
            link = batch.link or "identity"
            complete |= {"link": link, "offset": batch.offset, "trials": batch.trials}
        X = batch.columns(complete["intercept"])
        return self._once(function, settings, lambda: function(X, batch.y, workers=1, **complete))

    def _average(self, settings: Mapping[str, Any]) -> Any:
        batch = self._batch
        if batch.models is not None:
            settings = {"models": batch.models, **settings}
        # A GLM's criterion decides how its candidates are fitted, and only `average` has a penalty.
        if batch.family is not None or "penalty" in settings:
            return self._fit(FITS["average"], {"criterion": "mmae", **settings})
        weighing = {key: value for key, value in settings.items() if key in _WEIGHING}
        fitting = {key: value for key, value in settings.items() if key not in _WEIGHING}
        found = self._fit(candidates, fitting)
        X = batch.columns(fitting.get("intercept", batch.intercept))
        rows = {"X": X, "y": batch.y, "absorb": fitting.get("absorb")}
        return self._once(found, weighing, lambda: found.average(found.weights(**rows, **weighing)))


def _identity(value: Any) -> Any:
    """Return a key for an option, which may be a list or an array."""
    return id(value) if isinstance(value, list | tuple | np.ndarray) else value
