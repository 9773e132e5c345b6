"""The tables of a paper: model selection, and the terms' importance."""

from typing import Any

import numpy as np

from ..kernels.arrays import Bools, Floats
from ..results import summary
from ..support import options
from ..support.tables import Table, free_name
from ..support.workers import spans
from .criteria import INFORMATION, MALLOWS, error_variance
from .listed import model_names
from .model_space import ModelSpace
from .protocol import CandidateFits, Fitted
from .ranking import rank, with_deltas
from .weighing import Weighing

_USUAL_ROWS = 1024
_MODELS_AT_ONCE = 2**16
_ROUNDING = 1e-12
_HEADINGS = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "jma": "PRESS", "hrcp": "HRCp"}


def count_rows(candidates: CandidateFits, k: object) -> int:
    """Return how many candidates a table lists, or refuse a batch."""
    if candidates.data.schema.layout != "single":
        raise ValueError("table() is for a single fit; top() lists a batch's leading candidates")
    return min(_USUAL_ROWS if k is None else options.whole("k", k, 1), len(candidates.space))


def _criterion_columns(candidates: CandidateFits, name: str, values: Floats) -> dict[str, Floats]:
    """Return the criterion under its own name, and delta. Given weights have neither."""
    data, heading = candidates.data, _HEADINGS.get(name)
    if name in MALLOWS:
        with np.errstate(divide="ignore", invalid="ignore"):
            heading, values = "Cp", values / error_variance(candidates) - data.facts.rows
    elif name not in INFORMATION:
        values = data.to_user_squares(values[None])[0]
    elif candidates.overdispersion is not None:
        heading = f"Q{heading}"
    return dict(zip((heading, "delta"), with_deltas(values), strict=True)) if heading else {}


def _coefficients(
    space: ModelSpace, params: Floats, models: Bools, expand: bool
) -> list[tuple[str, Any]]:
    """Return named columns of coefficients, blank where a model lacks the term."""
    schema, unused = space.schema, (space.parent or space).unused
    lead, starts = int(schema.intercept), schema.term_starts
    columns: list[tuple[str, Any]] = [(schema.param_names[0], params[:, 0])] * lead
    for term, held, first, last in zip(schema.terms, models.T, starts, starts[1:], strict=False):
        if unused is not None and unused[first]:
            continue
        if last - first > 1 and not expand:
            columns.append((term, ["+" if is_held else "" for is_held in held]))
            continue
        for j in range(first, last):
            values = np.ma.array(np.where(held, params[:, lead + j], np.nan), mask=~held)
            columns.append((schema.names[j], values))
    return columns


def selection_table(
    candidates: CandidateFits, weighing: Weighing, fitted: Fitted, count: int, expand: object
) -> Table:
    """Describe the `count` leading candidates of a single fit."""
    expand, name = options.flag("expand", expand), weighing.criterion
    space, schema = candidates.space, candidates.data.schema
    best, weights, values = rank(candidates, weighing, fitted, count)
    kept, order = np.unique_inverse(best)
    described = candidates.keeping(kept).describe()
    params, loglik, explained = (a[order] for a in described[:3])
    explained[np.abs(explained) < _ROUNDING] = 0.0
    share = "within R2" if schema.absorbed else "R2"
    statistics = {
        **({} if described.theta is None else {"theta": described.theta[order]}),
        "df": fitted.k[0, best].astype(np.int64) + candidates.further_parameters,
        "loglik": loglik,
        share if candidates.is_linear else "deviance explained": explained,
        **_criterion_columns(candidates, name, values),
        "weight": weights,
        "cumulative": weights.cumsum(),
    }
    columns: dict[str, Any] = {"model": model_names(space, best) or best}
    for heading, column in _coefficients(space, params, space.models(best), expand):
        columns[free_name(heading, columns.keys() | statistics)] = column
    facts = {"response": schema.responses[0], "rows": candidates.data.nobs, "weights": name}
    facts["candidates"] = f"{count:,} of {len(space):,}"
    if name in MALLOWS and space.penalty != 1:
        facts["penalty"] = space.penalty
    if name in INFORMATION and candidates.overdispersion is not None:
        facts["c-hat"] = candidates.overdispersion[0]
    notes = [summary.heading(facts), *weighing.notes]
    if np.isnan(loglik).any():
        notes.append("nan marks a model with no exact fit, as where the data are separated")
    return Table(columns | statistics, "Model selection", notes, "model")


def importance_table(space: ModelSpace, importance: Floats, errors: Floats | None) -> Table:
    """List the terms by their importance, averaged over any replications that succeeded."""
    importance = np.atleast_2d(importance)
    succeeded = ~np.isnan(importance[:, 0])
    succeeded |= not succeeded.any()
    means = importance[succeeded].mean(axis=0)
    order = np.argsort(-means.round(12), kind="stable")
    parts = [space.models(slice(*span)).sum(axis=0) for span in spans(len(space), _MODELS_AT_ONCE)]
    columns: dict[str, Any] = {
        "term": [space.schema.terms[j] for j in order],
        "importance": means[order],
        "models": np.sum(parts, axis=0)[order],
    }
    if errors is not None:
        total = np.linalg.norm(np.atleast_2d(errors)[succeeded], axis=0)
        columns["error"] = total[order] / succeeded.sum()
    return Table(columns, "Importance of the terms", index="term")
