"""The result of a study."""

import csv
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..kernels.arrays import Floats
from ..support import options
from ..support.tables import Table, free_name
from .sums import Estimate


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study(Table):
    """A tidy table with a row for each design, target and method.

    The columns up to "method" say what a row is. Each figure is followed by its Monte Carlo
    standard error, named with "_se". "failed" counts the replications that a row leaves out.
    """

    _methods: tuple[str, ...] = ()
    # For each column of `versus`, its value for each row against each of the methods.
    _paired: Mapping[str, Floats] = dataclasses.field(default_factory=dict)

    def where(self, **values: Any) -> Study:
        """Keep some of the rows, as in ``study.where(r2=0.6, method=["guided", "full"])``.

        Parameters
        ----------
        **values
            For a column, the value to keep or a list of them.

        Returns
        -------
        Study
        """
        keep = np.ones(len(self), bool)
        for name, wanted in values.items():
            column = list(self.columns[options.choice("each keyword", name, self.columns)])
            wanted = [wanted] if np.ndim(wanted) == 0 else list(wanted)
            for value in wanted:
                if value not in column:
                    held = options.listing(list(dict.fromkeys(np.array(column).tolist())))
                    raise options.refuse(name, value, f"among {held}")
            keep &= [value in wanted for value in column]
        rows = np.flatnonzero(keep)
        return dataclasses.replace(
            self,
            columns={name: [column[i] for i in rows] for name, column in self.columns.items()},
            _paired={name: pairs[rows] for name, pairs in self._paired.items()},
        )

    def versus(self, method: str) -> Study:
        """Subtract one method's figures from each of the others', replication by replication.

        The methods saw the same data, so these standard errors are smaller than the table's own
        suggest. Each pair uses the replications in which neither failed.

        Parameters
        ----------
        method : str
            The label of the method to subtract.

        Returns
        -------
        Study
        """
        other = self._methods.index(options.choice("method", method, self._methods))
        rows, names = np.flatnonzero(self["method"] != method), list(self.columns)
        keys = names[: names.index("method") + 1]
        columns: dict[str, Any] = {key: [self.columns[key][i] for i in rows] for key in keys}
        columns |= {name: pairs[rows, other] for name, pairs in self._paired.items()}
        return Study(columns, f"Paired differences from {method}", self.notes[:1])

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table, unrounded, in UTF-8.

        Parameters
        ----------
        path : path-like
            The file to write.
        """
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(self.columns)
            writer.writerows(zip(*self.columns.values(), strict=True))


def with_errors(estimates: Mapping[str, Estimate]) -> dict[str, Floats]:
    """Return a column for each estimate, and one for its standard error."""
    return {
        name + suffix: values
        for name, estimate in estimates.items()
        for suffix, values in zip(("", "_se"), estimate, strict=True)
    }


def assemble(
    title: str,
    notes: Sequence[str],
    settings: Sequence[Mapping[str, Any]],
    methods: Sequence[str],
    figures: Sequence[Mapping[str, Any]],
    paired: Sequence[Mapping[str, Any]],
) -> Study:
    """Stack, for each setting, figures of shape (methods,) and paired ones (methods, methods)."""

    def stacked(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    own = {"method": list(methods) * len(settings), **stacked(figures)}
    names = dict.fromkeys(name for setting in settings for name in setting)
    keys = {
        free_name(name, own): [setting.get(name, np.nan) for setting in settings for _ in methods]
        for name in sorted(names, key=lambda name: name == "target")
    }
    return Study(keys | own, title, notes, _methods=tuple(methods), _paired=stacked(paired))
