"""What a fit remembers of how the data were laid out and named."""

import functools
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Ints
from ..support.tables import free_name, read_only
from .labels import Factor

if TYPE_CHECKING:  # a dataclass would resolve a lazy import, and so load pandas
    from .formulas.encoding import Encoding

# One fit; many responses on one design; or many separate problems.
Layout = Literal["single", "shared", "separate"]


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns, terms and batch layout of a design."""

    p: int
    intercept: bool
    layout: Layout
    given_names: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    dropped: int = 0
    responses: tuple[str, ...] = ("y",)
    drops_missing: bool = False
    absorbed: tuple[Factor, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names; x0, x1, … if the user gave none."""
        return self.given_names or tuple(f"x{j}" for j in range(self.p))

    @property
    def param_names(self) -> tuple[str, ...]:
        """The parameters' names."""
        return (free_name("Intercept", self.names), *self.names) if self.intercept else self.names

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms' names."""
        return self.encoding.terms if self.encoding else self.names

    @cached_property
    def term_starts(self) -> Ints:
        """Each term's first column, and then p."""
        return read_only(np.array(self.encoding.starts if self.encoding else range(self.p + 1)))

    def present(self, values: NDArray[Any]) -> Any:
        """Return values with a leading axis of replications as the user sees them."""
        if self.layout != "single":
            return read_only(values)
        if values.ndim == 1:
            return values.item(0)
        own = values[0]
        own.setflags(False)
        return own

    def like_y(self, values: NDArray[Any]) -> NDArray[Any]:
        """Lay (replications, rows) out as y was."""
        if self.layout == "single":
            own: NDArray[Any] = values[0]
            return own
        return values.T if self.layout == "shared" else values

    def describe_column(self, column: int) -> str:
        """Refer to a column in a message: by name if it was given one, and else by position."""
        return f"column {self.names[column]!r}" if self.given_names else f"column {column}"


@functools.lru_cache(maxsize=64)
def plain_schema(
    p: int,
    intercept: bool,
    layout: Layout,
    names: tuple[str, ...] | None = None,
    responses: tuple[str, ...] = ("y",),
    drops_missing: bool = False,
) -> Schema:
    """Return the schema of an array or a frame, which many fits can share."""
    return Schema(p, intercept, layout, names, responses=responses, drops_missing=drops_missing)
