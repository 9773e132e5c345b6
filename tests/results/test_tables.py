"""Results print as aligned tables, render as HTML and convert to frames."""

import html
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastiter as fi

MARKUP = "<b>$x_1$"
rng = np.random.default_rng(0)
X = dict(zip([MARKUP, "a & b", "n"], rng.normal(size=(3, 30)), strict=True))
Y = rng.normal(size=(30, 2)) + X[MARKUP][:, None]
y = Y[:, 0]

NAMED = {
    "ols": lambda: fi.ols(X, y).summary(),
    "ridge": lambda: fi.ridge(X, y).summary(),
    "iterate": lambda: fi.iterate(X, y).summary(),
    "krylov": lambda: fi.iterate(X, y, solver="krylov").summary(),
    "average": lambda: fi.average(X, y).summary(),
    "batch summary": lambda: fi.average(X, Y).summary(),
    "top": lambda: fi.average(X, y).top(),
    "conditional": lambda: fi.average(X, y).conditional,
    "batch conditional": lambda: fi.average(X, Y).conditional,
    "conf_int": lambda: fi.average(X, y).conf_int(),
    "batch conf_int": lambda: fi.ols(X, Y).conf_int(),
    "path": lambda: fi.iterate(X, y).path(),
    "batch path": lambda: fi.iterate(X, Y).path([1, 5]),
    "collinearity": lambda: fi.collinearity(X),
}
UNNAMED = {
    "compare": lambda: fi.compare(X, y),
    "one contrast": lambda: fi.ols(X, y).interval([0, 1, 1, 0]),
    "means": lambda: fi.iterate(X, y).mean_interval(X),
    "batch predictions": lambda: fi.average(X, Y).prediction_interval(X),
    "piece": lambda: fi.mata_interval([0, 1], [1, 1], [0.5, 0.5]),
}


@pytest.mark.parametrize("kind", NAMED | UNNAMED)
def test_text_html_and_frame_show_the_same_table(kind):
    result = (NAMED | UNNAMED)[kind]()
    frame, lines = result.to_frame(), f"{result}\n".split("\n")
    rule = next(i for i, line in enumerate(lines) if set(line) == {"-"})
    body = lines[rule + 1 : lines.index("", rule)]
    assert {len(line) for line in body} == {len(lines[rule])}
    table = ElementTree.fromstring(f"<r>{result._repr_html_().replace('<br>', '')}</r>").find(
        ".//table"
    )
    cells = [[cell.text for cell in row] for row in table.find("tbody")]
    assert [" ".join(row).split() for row in cells] == [line.split() for line in body]
    assert len(frame) == len(body)
    assert list(frame)[-1] == table.find("thead")[0][-1].text


@pytest.mark.parametrize("kind", NAMED)
def test_a_name_with_markup_stays_text(kind):
    result = NAMED[kind]()
    assert MARKUP in str(result)
    page = result._repr_html_()
    assert html.escape(MARKUP) in page
    assert "<b>" not in page
    assert "mathjax_ignore" in page


def test_frames_hold_unrounded_values_and_are_the_users_own():
    fit = fi.average(X, y)
    frame = fit.summary().to_frame()
    assert tuple(frame.index) == fit.param_names
    assert_array_equal(frame["estimate"], fit.params)
    assert_array_equal(frame[["lower", "upper"]], fit.conf_int().to_frame()[["lower", "upper"]])
    frame.iloc[:] = 0.0
    assert fit.params.any()


def test_a_long_table_is_cut_in_print_but_not_in_its_frame():
    interval = fi.ols(X, y).mean_interval(np.ones((5000, 3)))
    assert len(str(interval).splitlines()) < 120
    assert len(interval.to_frame()) == 5000


def test_control_characters_and_wide_letters_keep_the_alignment():
    text = str(fi.ols({"a\nb\x1b": X["n"], "体重": X[MARKUP]}, y).conf_int())
    assert len({len(line.replace("体重", "....")) for line in text.splitlines()[1:]}) == 1


def test_a_column_named_intercept_is_not_confused_with_the_intercept():
    columns = {"Intercept": np.ones(30), "x": X["n"]}
    fit = fi.ols(columns, y)
    assert len(set(fit.param_names)) == 3
