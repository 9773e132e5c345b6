"""Tables of text as Markdown and LaTeX, through pandas. No cell is read as markup."""

import re
from collections.abc import Sequence
from typing import Any

from .extras import require

# For each column: whether it holds text, and its heading followed by its cells.
type Cells = Sequence[tuple[bool, list[str]]]

# An underscore inside a word means nothing to Markdown, and is common in names.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$^@{}]|(?<![^\W_])_|_(?![^\W_])")
# Brackets and stars are in braces because, after a row's \\, they would be its options.
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def _frame(columns: list[list[str]], purpose: str) -> Any:
    heading, *rows = zip(*columns, strict=True)
    return require("pandas", purpose).DataFrame(rows, columns=heading, dtype=object)


def markdown(cells: Cells) -> str:
    """Write a pipe table."""
    require("tabulate", "to_markdown()")
    escaped = [[_MARKDOWN.sub(r"\\\g<0>", cell) for cell in column] for _, column in cells]
    sides = ["left" if text else "right" for text, _ in cells]
    frame = _frame(escaped, "to_markdown()")
    return str(frame.to_markdown(index=False, disable_numparse=True, colalign=sides))


def latex(cells: Cells) -> str:
    """Write a tabular with booktabs' rules."""
    require("jinja2", "to_latex()")
    escaped = [
        [
            f"$-${cell[1:]}" if row and not text and cell[:1] == "-" else cell
            for row, cell in enumerate(cell.translate(_LATEX) for cell in column)
        ]
        for text, column in cells
    ]
    sides = "".join("l" if text else "r" for text, _ in cells)
    style = _frame(escaped, "to_latex()").style.hide()
    return str(style.to_latex(column_format=sides, hrules=True))
