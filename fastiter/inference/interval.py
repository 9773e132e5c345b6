"""The result of every interval method."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from pandas import DataFrame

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
    index : pandas.Index or None
        The labels of the rows, if it is for the rows of a pandas frame.
    """

    lower: Any
    upper: Any
    estimate: Any
    level: float
    method: str
    names: tuple[str, ...] | None = None
    index: Any = None
    _row_axis: int = 0

    def __iter__(self) -> Iterator[Any]:
        return iter((self.lower, self.upper))

    def to_frame(self) -> DataFrame:
        """Return the estimates and limits, under the index of their rows if those had one.

        Returns
        -------
        pandas.DataFrame
        """
        frame = super().to_frame()
        if self.index is None:
            return frame
        if np.ndim(self.lower) == 1:
            return frame.set_axis(self.index)
        return frame.set_axis(self.index.take(frame[f"axis {self._row_axis}"]))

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
            columns, index = (
                {"row": positions[0] if self.index is None else self.index.to_numpy()},
                "row",
            )
        columns |= {name: np.ravel(getattr(self, name)) for name in ("estimate", "lower", "upper")}
        title = f"{100 * self.level:.10g}% interval, method: {self.method}"
        return Table(columns, title, index=index)
