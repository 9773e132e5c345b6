"""The result of every interval method."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.tables import Table, Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Interval(Tabular):
    """Limits, which also unpack as ``lower, upper = interval``.

    Attributes
    ----------
    lower, upper : float or ndarray
        The limits.
    estimate : float or ndarray
        The fit's own estimate. Only some methods centre their limits on it.
    level : float
        The confidence level.
    method : str
        The method's name.
    names : tuple of str or None
        What the last axis runs over, if it is the parameters.
    """

    lower: Any
    upper: Any
    estimate: Any
    level: float
    method: str
    names: tuple[str, ...] | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.lower, self.upper))

    def _table(self) -> Table:
        shape = np.shape(self.lower)
        positions = np.indices(shape).reshape(len(shape), int(np.prod(shape)))
        columns: dict[str, Any] = {f"axis {axis}": at for axis, at in enumerate(positions)}
        index = None
        if self.names is not None:
            columns = {"replication": positions[0]} if len(shape) > 1 else {}
            columns["parameter"] = [self.names[j] for j in positions[-1]]
            index = "parameter" if len(shape) == 1 else None
        elif len(shape) == 1:
            columns, index = {"row": positions[0]}, "row"
        columns |= {name: np.ravel(getattr(self, name)) for name in ("estimate", "lower", "upper")}
        title = f"{100 * self.level:.10g}% interval, method: {self.method}"
        return Table(columns, title, index=index)
