"""The candidates that the user lists, or gives as a boolean matrix."""

from typing import Any

import numpy as np

from ..data.schema import Schema
from ..data.terms import TermIndex, read_list, read_terms
from ..kernels.arrays import Bools
from ..support import options
from .model_space import Choice, ModelSpace
from .models import MAX_CANDIDATES, margins, requirements

_ALLOWED = (
    "subsets(), nested(), a boolean matrix, or a list of terms for each candidate, "
    'such as [["a"], ["a", "b"]]'
)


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


def listed_space(models: Any, schema: Schema) -> ModelSpace:
    """Grow the tree. A boolean matrix is a choice among subsets, as from another fit's `models`."""
    matrix, is_choice = _as_matrix(models, schema)
    for margin, interaction in margins(schema):
        if (matrix[:, interaction] & ~matrix[:, margin]).any():
            raise ValueError(
                f"a candidate holds {schema.terms[interaction]!r} "
                f"without its margin {schema.terms[margin]!r}"
            )
    return ModelSpace.of(schema, matrix, Choice((), requirements(schema)) if is_choice else None)
