"""Running methods on one block, with each batch fit made once."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..averaging.entry import candidates
from ..data.numbers import as_floats
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from .choices import FITS, Choice
from .sample import Sample

_WEIGHING = ("criterion", "l2_ratio")


class Fits:
    """The fits to one sample. Candidates serve every criterion, and an average every interval."""

    def __init__(self, sample: Sample, own_contrasts: bool = False) -> None:
        self._sample, self._X, self._y = sample, sample.X, sample.y
        self._made: dict[tuple[Any, ...], Any] = {}
        # Only separate problems take a contrast each, and one response alone would be no batch.
        if sample.X.ndim == 2 and (own_contrasts or sample.count == 1):
            self._X = np.broadcast_to(sample.X, (sample.count, *sample.X.shape))
            self._y = sample.y.T

    def params(self, label: str, method: Any) -> Floats:
        """Return an estimator's parameters, (R, k)."""
        if not isinstance(method, Choice):
            result = method(self._sample)
        else:
            settings = dict(method.settings)
            if self._sample.cluster is None and "lags" not in settings:
                settings.setdefault("cov_type", "classical")  # quicker, with the same estimates
            if method.name in ("ols", "ridge", "iterate"):
                result = self._fit(FITS[method.name], settings)
            else:
                named = {} if method.name == "average" else {"criterion": method.name}
                result = self._average(settings | named)
        params = result if isinstance(result, np.ndarray) else getattr(result, "params", result)
        return self._shaped(params, self._sample.params.shape[-1], f"estimator {label!r}")

    def limits(self, label: str, method: Any, level: float) -> list[Floats]:
        """Return an interval's lower and upper limits, each (R, n)."""
        sample = self._sample
        if not isinstance(method, Choice):
            result = method(sample)
        elif (
            method.name == "full" and sample.models is None and set(method.settings) <= {"cov_type"}
        ):
            usual = {
                "cov_type": "adaptive" if sample.cluster is None else None
            }  # as for an average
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

    def _rows(self, settings: Mapping[str, Any]) -> tuple[Floats, bool]:
        """Return X and whether to fit an intercept, so that a fit's params match the truth's."""
        X, has_one = self._X, self._sample.intercept
        if settings.get("intercept", has_one) == has_one:
            return X, has_one
        if not has_one:
            raise ValueError("intercept=True needs a design whose params start with an intercept")
        return np.insert(X, 0, 1.0, axis=-1), False

    def _fit(self, function: Callable[..., Any], settings: Mapping[str, Any]) -> Any:
        X, intercept = self._rows(settings)
        complete = {**settings, "intercept": intercept, "cluster": self._sample.cluster}
        return self._once(function, settings, lambda: function(X, self._y, workers=1, **complete))

    def _average(self, settings: Mapping[str, Any]) -> Any:
        weighing = {key: value for key, value in settings.items() if key in _WEIGHING}
        fitting = {key: value for key, value in settings.items() if key not in _WEIGHING}
        if self._sample.models is not None:
            fitting.setdefault("models", self._sample.models)
        found, (X, _) = self._fit(candidates, fitting), self._rows(fitting)
        rows = {"X": X, "y": self._y, "absorb": fitting.get("absorb")}
        return self._once(found, weighing, lambda: found.average(found.weights(**rows, **weighing)))


def _identity(value: Any) -> Any:
    """Return a key for an option, which may be a list or an array."""
    return id(value) if isinstance(value, list | tuple | np.ndarray) else value
