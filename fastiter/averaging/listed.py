"""The candidates that the user lists, names, or gives as a boolean matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data.schema import Schema
from ..data.terms import TermIndex, read_list, read_terms
from ..kernels.arrays import Bools
from ..support import options
from ..support.extras import require
from ..support.tables import free_name
from .model_space import Choice, ModelSpace
from .models import MAX_CANDIDATES, margins, requirements
lazy from ..data.formulas.parsing import parse

_ALLOWED = (
    "subsets(), nested(), a boolean matrix, a list of terms for each candidate, such as "
    '[["a"], ["a", "b"]], or a dict that names them, such as {"both": "a + b"}'
)


@dataclass(frozen=True, eq=False)
class NamedSpace(ModelSpace):
    """Named hypotheses. The names go by node, and so survive `keeping`."""

    labels: Mapping[int, str] = field(default_factory=dict)


def model_names(space: ModelSpace, chosen: Any = slice(None)) -> tuple[str, ...] | None:
    """Return the names of some candidates, if the user gave any."""
    if not isinstance(space, NamedSpace):
        return None
    return tuple(space.labels[node] for node in space.nodes[chosen].tolist())


def _as_lists(models: Any) -> list[Any]:
    listed = read_list(models)
    rows = [read_list(model) for model in listed or ()]
    if listed is None or None in rows:
        raise options.refuse("models", models, _ALLOWED)
    return rows


def _read_flags(models: Any, terms: int) -> Bools:
    if isinstance(models, np.ndarray) or all(len(row) == terms for row in models):
        matrix = np.asarray(models)
        if matrix.dtype == bool and matrix.shape[1] == terms:
            return matrix
    raise ValueError(
        f"a boolean matrix of models needs True or False for each of the {terms} terms"
    )


def _as_matrix(models: Any, schema: Schema) -> tuple[Bools, bool]:
    """Return the models as a boolean matrix, and whether they came as one."""
    terms = schema.term_starts.size - 1
    if hasattr(type(models), "columns"):
        raise TypeError(
            "models must be a boolean array, with the terms in the design's order, not a frame"
        )
    if not (isinstance(models, np.ndarray) and models.ndim == 2):
        models = _as_lists(models)
    if not 0 < len(models) <= MAX_CANDIDATES:
        raise ValueError(
            f"models must list from 1 to {MAX_CANDIDATES:,} candidates, not {len(models):,}"
        )
    if len(models[0]) and isinstance(models[0][0], bool | np.bool_):
        return _read_flags(models, terms), True
    if isinstance(models, np.ndarray) and models.shape[1] == terms > 1:
        raise options.refuse("a matrix of models", models.dtype, "boolean")
    find = TermIndex(schema)
    matrix = np.zeros((len(models), terms), bool)
    for row, model in zip(matrix, models, strict=True):
        positions = [find(term) for term in read_terms(model, "each of models")]
        if len(set(positions)) < len(positions):
            raise options.refuse(
                "each of models", model, "distinct terms (a matrix of 0 and 1 must be boolean)"
            )
        row[positions] = True
    return matrix, False


def _check_margins(matrix: Bools, schema: Schema) -> None:
    for margin, interaction in margins(schema):
        if (matrix[:, interaction] & ~matrix[:, margin]).any():
            raise ValueError(
                f"a candidate holds {schema.terms[interaction]!r} "
                f"without its margin {schema.terms[margin]!r}"
            )


def _terms_of(side: str, schema: Schema) -> list[str]:
    """Return the terms of a formula's right-hand side."""
    if side in schema.terms:
        return [side]
    left, tilde, right = side.partition("~")
    if tilde and left.strip() in ("", *schema.responses):
        side = right
    elif tilde and "`" not in left and "(" not in left:
        raise ValueError(f"the response must be the fit's own, {schema.responses[0]!r}")
    if side.strip() in ("", "1"):
        return []
    require("formulaic", "a right-hand side in models")
    encoding = schema.encoding
    columns = encoding.variables if encoding else schema.names
    response = free_name("y", columns)
    terms = parse(f"{response} ~ {side}", schema.intercept, columns, ()).terms
    if any(term.degree == 0 for term in terms) != schema.intercept:
        raise ValueError("the intercept is in every candidate or in none")
    offsets = {offset.name for offset in encoding.offsets} if encoding else ()
    return [str(term) for term in terms if term.degree and str(term) not in offsets]


def _named_space(models: Mapping[Any, Any], schema: Schema) -> NamedSpace:
    """Read named hypotheses. Two names for one model make one candidate, called "a = b"."""
    if not models:
        raise options.refuse("models", models, _ALLOWED)
    rows = []
    names: dict[bytes, list[str]] = {}
    for name, model in models.items():
        try:
            terms = _terms_of(model, schema) if isinstance(model, str) else model
            matrix, _ = _as_matrix([read_terms(terms, "it")], schema)
            _check_margins(matrix, schema)
        except ValueError as error:
            raise ValueError(f"in the model {name!r}, {error}") from None
        rows.append(matrix)
        names.setdefault(matrix.tobytes(), []).append(str(name))
    space = NamedSpace.of(schema, np.vstack(rows))
    assert isinstance(space, NamedSpace)
    joined = map(" = ".join, names.values())
    return replace(space, labels=dict(zip(space.nodes.tolist(), joined, strict=True)))


def listed_space(models: Any, schema: Schema) -> ModelSpace:
    """Grow the tree. A boolean matrix is a choice among subsets, as from another fit's `models`."""
    if isinstance(models, Mapping):
        return _named_space(models, schema)
    matrix, is_choice = _as_matrix(models, schema)
    _check_margins(matrix, schema)
    return ModelSpace.of(schema, matrix, Choice((), requirements(schema)) if is_choice else None)
