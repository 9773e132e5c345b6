"""The rows at which an effect is computed: one predictor varies, and the others are held still."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..data.predictors import Predictor
from ..data.schema import Schema
from ..data.terms import read_list
from ..support import options
from ..support.tables import Table, format_cell, free_name

_MOST_POINTS = 10**5


class Grid(NamedTuple):
    """The values of the predictor and of any groups, row by row, and the value of each other."""

    varying: dict[str, list[Any]]
    held: dict[str, Any]
    rows: dict[str, list[Any]]  # all the columns that the fit needs

    def table(self, results: dict[str, Any], subject: str, notes: list[str]) -> Table:
        """Put results beside the values that vary."""
        columns: dict[str, Any] = {}
        for name, values in self.varying.items():
            columns[free_name(name, columns.keys() | results)] = values
        if self.held:
            held = [f"{name} = {format_cell(value)}" for name, value in self.held.items()]
            notes = [*notes, f"Held at: {', '.join(held[:12])}{', …' * (len(held) > 12)}"]
        title = f"The {subject} along {next(iter(self.varying))}"
        return Table(columns | results, title, notes)


def _given_values(name: str, given: Any) -> list[Any]:
    values = read_list(given)
    if values == []:
        raise options.refuse(f"at[{name!r}]", given, "one value or several")
    return [given[()] if isinstance(given, np.ndarray) else given] if values is None else values


def _refuse_shifts(schema: Schema) -> None:
    for expression in schema.encoding.expressions if schema.encoding else ():
        if expression.ordered:
            raise ValueError(
                f"the term {expression.name} reaches to other rows, so it cannot be held still; "
                "make it a column of the data"
            )


def effect_grid(
    schema: Schema,
    predictors: Mapping[str, Predictor],
    name: object,
    by: object,
    at: object,
    points: object,
) -> Grid:
    """Check the options of `effect`, and lay out its rows."""
    if schema.layout != "single":
        raise ValueError("an effect is for a single fit, not a batch")
    _refuse_shifts(schema)
    along = options.key("the predictor", name, predictors)
    count = options.whole("points", points, 2, _MOST_POINTS)
    given = {} if at is None else at
    if not isinstance(given, Mapping):
        raise options.refuse("at", at, 'a mapping from predictors to values, such as {"x": 1}')
    known = [*predictors, *(factor.name for factor in schema.absorbed if factor.name)]
    for key in given:
        options.key("each key of at", key, known)
    values = {along: predictors[along].along(count)}
    if by is not None:
        group = options.key("by", by, [other for other in predictors if other != along])
        values[group] = predictors[group].groups()
    values |= {key: _given_values(key, given[key]) for key in values if key in given}
    held = {key: own.typical for key, own in predictors.items()} | dict(given)
    held = {key: value for key, value in held.items() if key not in values}
    for key in held.keys() & given.keys():
        held[key], *more = _given_values(key, given[key])
        if more:
            raise options.refuse(f"at[{key!r}]", given[key], f"one value, unless by={key!r}")
    crossed = zip(*itertools.product(*reversed(values.values())), strict=True)
    varying = dict(zip(values, map(list, reversed(list(crossed))), strict=True))
    # Unnamed columns are matched by their order, and any that no model holds must be there too.
    still = ({} if schema.encoding else dict.fromkeys(schema.names, 0.0)) | held
    rows = {key: [value] * len(varying[along]) for key, value in still.items()}
    return Grid(varying, held, rows | varying)
