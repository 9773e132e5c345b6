"""What a design returns, and what a method receives."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..generalized.families import read_family
from ..kernels.arrays import Floats
from ..support import options
from ..support.names import Family, Link
from ..support.tables import read_only

_PER_ROW = ("offset", "trials")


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
    family, link : str, optional
        As for `fastiter.glm`. With a family, the built-in methods fit generalized linear models,
        and `params` and the targets are on the scale of the link.
    offset, trials : float or array_like, optional
        For a sample with a family: one number, one for each row, or an array shaped as y is.
    theta : float, optional
        For "negative_binomial", the true θ, at which `risk` takes the Kullback–Leibler loss.
        Without it, that loss is Poisson's.
    """

    X: Any
    y: Any
    params: Any
    target: Any = None
    models: Any = None
    seed: int | None = None
    cluster: Any = None
    family: Family | None = None
    link: Link | None = None
    offset: Any = None
    trials: Any = None
    theta: float | None = None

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

    def separately(self) -> Sample:
        """Return the same replications as separate problems, with X of shape (R, T, p)."""
        if self.X.ndim == 3:
            return self
        X = np.broadcast_to(self.X, (self.count, *self.X.shape))
        turned = {name: a.T for name in _PER_ROW if np.ndim(a := getattr(self, name)) == 2}
        return dataclasses.replace(self, X=X, y=self.y.T, **turned)

    def columns(self, intercept: bool) -> Floats:
        """Return the X for which a fit's params line up with the truth.

        Parameters
        ----------
        intercept : bool
            Whether the fit adds an intercept of its own.

        Returns
        -------
        ndarray
        """
        if intercept and not self.intercept:
            raise ValueError("intercept=True needs a design whose params start with an intercept")
        X: Floats = self.X if intercept == self.intercept else np.insert(self.X, 0, 1.0, axis=-1)
        return X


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
    own = {"X": read_only(X), "y": read_only(y), "params": params, "target": target, "seed": seed}
    return dataclasses.replace(sample, **own, **_checked_family(sample, y.shape, X.shape[-2]))


def _checked_family(sample: Sample, shape: tuple[int, ...], rows: int) -> dict[str, Any]:
    """Return a sample's link, and whichever it has of an offset, trials and θ."""
    names = ("link", *_PER_ROW, "theta")
    given = {name: value for name in names if (value := getattr(sample, name)) is not None}
    if sample.family is None:
        if given:
            raise ValueError(f"a Sample with {options.listing(list(given))} needs a family")
        return {}
    family = read_family(sample.family, sample.link)
    if "theta" in given:
        if not family.has_theta:
            raise ValueError(f'a Sample\'s theta is for "negative_binomial", not "{family.name}"')
        given["theta"] = options.positive("a Sample's theta", sample.theta)
    for name in given.keys() & _PER_ROW:
        given[name] = array = read_only(as_finite(given[name], f"a Sample's {name}"))
        if array.shape not in ((), (rows,), shape):
            raise ValueError(
                f"a Sample's {name} has shape {array.shape}, but must be one number or have "
                f"shape ({rows},) or {shape}"
            )
    return given | {"link": family.link}
