"""What a fit keeps of its formula, to encode new rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.arrays import Bools, Floats
from ..predictors import Predictor
from . import coding
from .columns import as_trained, read_columns
from .evaluation import Evaluation, Expression, gaps_in, positions


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a formula turns a frame into columns, with the state that it learnt in training.

    `dtypes` has the type of each column that the terms use, and `predictors` its usual values. In a
    pair (i, j) of `powers`, term i is a lower power of term j. In one of `reliances`, term j has
    all its columns only beside term i. `beside` has the terms that were coded as if only certain
    others were there. `offsets` are the `expressions` in offset(), and `classes` the labels of a
    binary response.
    """

    formula: str
    design: coding.Design
    responses: tuple[Expression, ...]
    expressions: tuple[Expression, ...]
    dtypes: dict[str, Any]
    predictors: dict[str, Predictor]
    rows: int  # those that it learnt from, which a sum of compressions outgrows
    intercept: bool
    names: tuple[str, ...]
    terms: tuple[str, ...]
    factors: tuple[frozenset[str], ...]
    starts: tuple[int, ...]
    powers: tuple[tuple[int, int], ...]
    reliances: tuple[tuple[int, int], ...]
    beside: Mapping[str, Collection[str]]
    offsets: tuple[Expression, ...] = ()
    classes: tuple[Any, Any] | None = None

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that new rows must have."""
        return tuple(self.dtypes)

    @property
    def takes_arrays(self) -> bool:
        """Whether a bare array, with a column for each coefficient, can mean only one thing."""
        if any(
            e.last.source or self.dtypes[e.last.text].kind not in "fiub" for e in self.expressions
        ):
            return False
        return max(map(len, self.factors)) == 1 or len(self.names) != len(self.dtypes)

    @property
    def state(self) -> str:
        """The response, categories and all that was learnt, for comparing two encodings."""
        learnt = [_learnt(expression) for expression in (*self.responses, *self.expressions)]
        with np.printoptions(floatmode="unique", threshold=10**6):
            return repr([learnt, sorted(self.design.states.items())])

    def apply(self, table: Any, drop: bool) -> Floats:
        """Encode new rows. With `drop`, a row that has a missing value is NaN."""
        values, used = self._evaluate(self.expressions, table, drop)
        if not used.any():
            return np.full((used.size, len(self.names)), np.nan)
        matrix = self.design.repeat(values, int(used.sum()))
        if used.all():
            return matrix
        X = np.full((used.size, len(self.names)), np.nan)
        X[used] = matrix
        return X

    def offset(self, table: Any, drop: bool) -> Floats:
        """Add up the offsets at new rows, as `apply` encodes them."""
        values, used = self._evaluate(self.offsets, table, drop)
        total = np.full(used.size, np.nan)
        total[used] = sum(values.values())
        return total

    def _evaluate(
        self, expressions: Sequence[Expression], table: Any, drop: bool
    ) -> tuple[dict[Expression, Any], Bools]:
        for expression in expressions:
            if expression.needs_its_rows:
                raise ValueError(
                    f"the term {expression.name} depends on the other rows, so it cannot be "
                    "computed for new ones; make it a column of the data, or use a transform that "
                    "keeps its training state, such as center, scale or x > x.median()"
                )
        computed = {c for e in self.expressions if not e.is_label for c in e.last.columns}
        needed = dict.fromkeys(name for e in expressions for name in e.last.columns)
        columns = {
            name: as_trained(values, self.dtypes[name], name, name not in computed)
            for name, values in read_columns(table, needed, {}).items()
        }
        evaluations = [Evaluation(e, columns, learning=False) for e in expressions]
        return evaluate(evaluations, np.ones(evaluations[0].count, bool), drop, "")


def _learnt(expression: Expression) -> list[Any]:
    learnt: list[Any] = [expression.name, id(expression) if expression.needs_its_rows else None]
    for step in expression.last.walk():
        # A function's repr has its address, which differs between processes.
        learnt += [value for value in step.objects.values() if isinstance(value, _VALUES)]
        learnt += [expression.states.get(step), expression.summaries.get(step)]
    return [value.to_dict() if hasattr(value, "to_dict") else value for value in learnt]


_VALUES = int, float, str, list, tuple, dict, np.generic, np.ndarray


def evaluate(
    evaluations: Sequence[Evaluation], wanted: Bools, drop: bool, advice: str
) -> tuple[dict[Expression, Any], Bools]:
    """Return each factor's value at the complete rows among those wanted, and a mask of those."""
    used = wanted.copy()

    def leave_out(name: str, rows: Any) -> None:
        if not drop:
            raise ValueError(f"column {name!r} has a missing value (NaN) in row {rows[0]}{advice}")
        used[rows] = False

    for evaluation in evaluations:
        for name, gaps in evaluation.gaps(evaluation.expression.last):
            if (gaps := gaps & used).any():
                leave_out(name, np.flatnonzero(gaps))

    # Rows leave first, so that categories and transforms learn nothing from them. If a transform
    # makes a gap of its own, the rest start again without that row.
    while count := int(used.sum()):
        rows, values = positions(used), {}
        for evaluation in evaluations:
            expression = evaluation.expression
            value = evaluation.value(expression.last, rows)
            values[expression] = value = coding.prepared(expression, value, count)
            if expression.last.source and (gaps := gaps_in(value)).any():
                leave_out(expression.name, np.flatnonzero(used)[gaps])
                break
        else:
            return values, used
        for evaluation in evaluations:
            if evaluation.learning:
                evaluation.forget()
    return {}, used
