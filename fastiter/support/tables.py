"""Tables that print aligned, render in notebooks and convert to pandas."""

import html
import itertools
import unicodedata
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from pandas import DataFrame

from . import markup, options
from .extras import require

_SHOWN_ROWS, _SHOWN_COLUMNS = 100, 24
_FLOATS = float, np.floating


def format_cell(value: object) -> str:
    """Write a number to five digits, and text on one line."""
    if isinstance(value, _FLOATS):
        number = float(value) + 0.0  # never "-0"
        return f"{number:.0f}" if 1e5 <= abs(number) < 1e9 else f"{number:.5g}"
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _format_cells(values: Any) -> list[str]:
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind == "f":
        text = "%.5g " * len(values) % tuple(values.tolist())  # much quicker, and usually the same
        if "e+" not in text and "-0 " not in text:
            return text.split()
    if isinstance(values, np.ndarray) and type(values) is not np.ndarray:  # it may have a mask
        return [_format_entry(value, None) for value in values]
    return list(map(format_cell, values))


def _format_entry(value: object, decimals: int | None) -> str:
    """Write a cell, or nothing if it is masked or NaN."""
    is_float = isinstance(value, _FLOATS)
    if value is np.ma.masked or (is_float and value != value):
        return ""
    return f"{value:z.{decimals}f}" if is_float and decimals is not None else format_cell(value)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def _aligned(cells: list[str], left: bool) -> list[str]:
    """Pad cells to one width on the screen."""
    pad = str.ljust if left else str.rjust
    if "".join(cells).isascii():
        return list(map(pad, cells, itertools.repeat(max(map(len, cells)))))
    widest = max(map(_width, cells))
    return [pad(cell, widest + len(cell) - _width(cell)) for cell in cells]


def _abridged(values: Any, most: int, show: Callable[[Any], list[Any]], gap: Any) -> list[Any]:
    """Show all the values or, of a long run, those at either end with a gap between."""
    if len(values) <= most:
        return show(values)
    return [*show(values[: most // 2]), gap, *show(values[-most // 2 :])]


def _is_text(values: Any) -> bool:
    return len(values) > 0 and isinstance(values[0], str)


class Tabular:
    """A result that displays as the table that `_table` builds."""

    def _table(self) -> Table:
        raise NotImplementedError

    def to_frame(self) -> DataFrame:
        """Return the table, whole and unrounded.

        Returns
        -------
        pandas.DataFrame
        """
        return self._table().to_frame()

    def to_markdown(self, *, decimals: int | None = None) -> str:
        """Write the whole table, without its title and notes, as a Markdown pipe table.

        Names are escaped, so that they stay text, and NaN is left blank.

        Parameters
        ----------
        decimals : int, optional
            The digits after the point. By default, numbers have five significant digits.

        Returns
        -------
        str
        """
        return markup.markdown(self._table()._all_cells(decimals))

    def to_latex(self, *, decimals: int | None = None) -> str:
        """Write the same as a LaTeX tabular, for the package booktabs.

        Parameters
        ----------
        decimals : int, optional
            As for `to_markdown`.

        Returns
        -------
        str
        """
        return markup.latex(self._table()._all_cells(decimals))

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()


@dataclass(frozen=True, eq=False, repr=False)
class Table(Tabular):
    """Named columns of equal length. Index it by a column's name for an array.

    Attributes
    ----------
    columns : mapping from str to sequence
        The columns, in order. A masked entry is shown as a blank.
    title : str
        The heading.
    notes : sequence of str
        Lines between the heading and the table.
    index : str or None
        The column that `to_frame` makes the index.
    details : sequence of Table
        Further tables, shown below this one.
    """

    columns: Mapping[str, Any]
    title: str = ""
    notes: Sequence[str] = ()
    index: str | None = None
    details: Sequence[Table] = field(default_factory=tuple)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.array(self.columns[name])

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def to_frame(self) -> DataFrame:
        """Return the columns, whole and unrounded.

        Returns
        -------
        pandas.DataFrame
        """
        frame = require("pandas", "to_frame()").DataFrame(dict(self.columns))
        return frame.set_index(self.index) if self.index else frame

    def _table(self) -> Table:
        return self

    def _all_cells(self, decimals: int | None) -> markup.Cells:
        places = None if decimals is None else options.whole("decimals", decimals, 0, 17)
        return [
            (_is_text(values), [format_cell(name), *(_format_entry(v, places) for v in values)])
            for name, values in self.columns.items()
        ]

    def _cells(self) -> list[tuple[bool, list[str]]]:
        """Return, for each column shown, whether it is text, and its heading and cells."""
        shown: list[tuple[bool, list[str]]] = []
        for name in _abridged(list(self.columns), _SHOWN_COLUMNS, list, None):
            if name is None:
                shown.append((False, ["..."] * len(shown[0][1])))
                continue
            values = self.columns[name]
            cells = _abridged(values, _SHOWN_ROWS, _format_cells, "...")
            shown.append((_is_text(values), [format_cell(name), *cells]))
        return shown

    def __repr__(self) -> str:
        padded = [_aligned(cells, text) for text, cells in self._cells()]
        heading, *body = map("  ".join, zip(*padded, strict=True))
        above = [format_cell(line) for line in (self.title, *self.notes) if line]
        if self.notes:
            above.append("")
        lines = [*above, heading, "-" * _width(heading), *body]
        own = "\n".join(map(str.rstrip, lines))
        return "\n\n".join([own, *map(repr, self.details)])

    def _repr_html_(self) -> str:
        columns = []
        for text, cells in self._cells():
            style = f'style="text-align:{"left" if text else "right"}"'
            tags = ["th", *["td"] * (len(cells) - 1)]
            pairs = zip(tags, cells, strict=True)
            columns.append([f"<{tag} {style}>{html.escape(cell)}</{tag}>" for tag, cell in pairs])
        heading, *body = (f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        above = "<br>".join(
            [f"<strong>{html.escape(self.title)}</strong>", *map(html.escape, self.notes)]
        )
        # The classes stop MathJax from typesetting dollar signs in the user's names.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{above}</p>'
            f"<table><thead>{heading}</thead><tbody>{''.join(body)}</tbody></table></div>"
        ) + "".join(table._repr_html_() for table in self.details)


def free_name(name: str, taken: Container[str]) -> str:
    """Return a name, marked if it is taken already."""
    while name in taken:
        name += "_"
    return name


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view
