"""What a design returns, and what a method receives."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..kernels.arrays import Floats
from ..support.tables import read_only


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """A block of R replications, and the truth behind them.

    Attributes
    ----------
    X, y : ndarray
        A batch: shapes (R, T, p) and (R, T), or (T, p) and (T, R) for a fixed design.
    params : ndarray of shape (k,) or (R, k)
        The true parameters. With k = p + 1 the first is the intercept; with k = p there is none.
    target : ndarray of shape (k,) or (R, k), or mapping from str to these, optional
        The contrast c for which `coverage` studies c′params, or several by name. For the mean at a
        row, c is that row after a 1 for the intercept. By default, each parameter in turn.
    models : optional
        The candidates for built-in averages, as for `fastiter.average`. By default, all subsets.
    seed : int or None
        Set by the study, for a method that draws random numbers of its own.
    cluster : array_like of shape (T,), optional
        The rows' clusters, which every built-in method is given.
    """

    X: Any
    y: Any
    params: Any
    target: Any = None
    models: Any = None
    seed: int | None = None
    cluster: Any = None

    @property
    def count(self) -> int:
        """The number of replications, R."""
        return int(self.y.shape[0] if self.X.ndim == 3 else self.y.shape[1])

    @property
    def intercept(self) -> bool:
        """Whether `params` starts with an intercept."""
        return bool(self.params.shape[-1] > self.X.shape[-1])

    @functools.cached_property
    def contrasts(self) -> Floats:
        """The n targets as (n, k) or (R, n, k), ready for a fit's `interval`."""
        return read_only(np.stack(np.broadcast_arrays(*targets_of(self).values()), axis=-2))


Design = Callable[[np.random.Generator, int], Sample]


def targets_of(sample: Sample) -> Mapping[str, Any]:
    """Return the targets by name."""
    if isinstance(sample.target, Mapping):
        return sample.target
    if sample.target is not None:
        return {"target": sample.target}
    units = np.eye(sample.params.shape[-1])
    return {f"params[{j}]": unit for j, unit in enumerate(units)}


def checked(sample: object, count: int, seed: int) -> Sample:
    """Return a design's result with read-only arrays, so that every method sees the same data."""
    if not isinstance(sample, Sample):
        raise TypeError(f"a design must return a Sample, not {type(sample).__name__}")
    X, y = as_floats(sample.X, "a Sample's X"), as_floats(sample.y, "a Sample's y")
    separate = X.ndim == 3 and y.shape == X.shape[:2] and len(X) == count
    if not (separate or (X.ndim == 2 and y.shape == (len(X), count))):
        raise ValueError(
            f"a design asked for {count} replications gave X {X.shape} and y {y.shape}; they must "
            f"be ({count}, T, p) and ({count}, T), or (T, p) and (T, {count})"
        )

    def vectors(values: Any, name: str, *sizes: int) -> Floats:
        array = as_finite(values, f"a Sample's {name}")
        shapes = [(*lead, size) for size in sizes for lead in ((), (count,))]
        if array.shape not in shapes:
            allowed = " or ".join(map(str, shapes))
            raise ValueError(f"a Sample's {name} has shape {array.shape}, but must be {allowed}")
        return read_only(array)

    params, target = vectors(sample.params, "params", X.shape[-1] + 1, X.shape[-1]), sample.target
    if isinstance(target, Mapping):
        if not target:
            raise ValueError("a Sample's target must name at least one contrast")
        target = {
            str(name): vectors(c, f"target {name!r}", params.shape[-1])
            for name, c in target.items()
        }
    elif target is not None:
        target = vectors(target, "target", params.shape[-1])
    return Sample(read_only(X), read_only(y), params, target, sample.models, seed, sample.cluster)
