"""Tables in Markdown and LaTeX, where names stay text."""

from xml.etree import ElementTree

import numpy as np
from markdown_it import MarkdownIt

import fastiter as fi

NAMES = ["a|b", "*c*", "<i>&amp;", "[x](y)", "_d_", "e_f", "`g`", "$h$", "1e5", "\\", "~~j~~"]


def test_markdown_renders_the_names_as_they_are():
    values = np.ma.masked_equal(np.arange(len(NAMES)) / 3, 0)
    text = fi.Table({NAMES[0]: NAMES, "value": values}).to_markdown(decimals=2)
    page = ElementTree.fromstring(MarkdownIt().enable(["table", "strikethrough"]).render(text))
    heading, *rows = ([cell.text for cell in row] for row in page.iter("tr"))
    assert heading == [NAMES[0], "value"]
    assert [name for name, _ in rows] == NAMES
    assert [value for _, value in rows[:3]] == [None, "0.33", "0.67"]


def test_latex_escapes_names_and_sets_minus_signs():
    table = fi.Table({"-a_b": ["[c] & $d$", "\\input{e}%", "-f<g^"], "x": [-1.5, -1e-9, 2.0]})
    assert table.to_latex(decimals=1).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"-a\_b & x \\",
        r"\midrule",
        r"{[}c{]} \& \$d\$ & $-$1.5 \\",
        r"\textbackslash{}input\{e\}\% & 0.0 \\",
        r"-f\textless{}g\textasciicircum{} & 2.0 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_no_row_or_column_is_cut():
    table = fi.Table({f"x{j}": np.arange(200) for j in range(30)})
    assert table.to_markdown().count("|") == 202 * 31
    assert table.to_latex().count("&") == 201 * 29
