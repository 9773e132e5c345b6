"""Taking absorbed factors' effects out of the rows."""

import itertools

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.compression.groups import sum_groups
from .bad_values import not_finite_error
from .effects import Effects, Removal, Span
from .rows import Rows

# The factors beside the largest cost the square of their levels, and their product with its own.
MOST_OTHER_LEVELS, _MOST_CROSSED = 3000, 2**27
# An eigenvalue of their scaled cross products under this is 0.
_NULL = 1e-10
# A column of which the effects leave less than this share is theirs.
_EXPLAINED = 1e-12


def _tabulate(a: Ints, b: Ints, weights: Floats | None, shape: tuple[int, int]) -> Floats:
    cells = np.bincount(a * shape[1] + b, weights, shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64, copy=False)


def _span(levels: Ints, sizes: list[int], weights: Floats | None) -> Span:
    totals = tuple(
        np.bincount(codes, weights, size).astype(np.float64)
        for codes, size in zip(levels, sizes, strict=True)
    )
    largest = int(np.argmax(sizes))
    ends = np.cumsum([0, *(size * (f != largest) for f, size in enumerate(sizes))])
    groups, count = sizes[largest], int(ends[-1])
    if count > MOST_OTHER_LEVELS or groups * count > _MOST_CROSSED:
        raise ValueError(
            f"absorb has {count:,} levels beside the {groups:,} of its largest factor; the limit "
            f"is {min(MOST_OTHER_LEVELS, _MOST_CROSSED // groups):,}"
        )
    shares, gram = np.zeros((groups, count)), np.zeros((count, count))
    span = Span(largest, totals, ends[:-1], shares, gram, shares, 0)
    if not count:
        return span
    others = span.other_levels(levels)
    for positions in others:
        shares += _tabulate(levels[largest], positions, weights, (groups, count))
    for a, b in itertools.product(others, repeat=2):
        gram += _tabulate(a, b, weights, (count, count))
    scales = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    shares *= span.inverse_weights[:, None]
    gram -= (shares.T * span.weights) @ shares
    values, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    values, vectors = values[::-1], vectors[:, ::-1] * scales[:, None]
    vectors /= np.sqrt(np.where(values > _NULL, values, 1.0))
    q = int(np.count_nonzero(values > _NULL))
    return span._replace(vectors=vectors, centres=shares @ vectors, q=q)


def _group_sums(values: Floats, codes: Ints, weights: Floats | None, origins: Floats) -> Floats:
    sums = np.zeros(origins.shape)
    for own, origin, out in zip(values, origins, sums, strict=True):
        sum_groups(own.astype(np.float64, copy=False), codes, weights, origin, out)
    return sums


def _lengths(values: Floats, weights: Floats | None) -> Floats:
    """Return the weighted length of each column, (D, n), at any magnitude."""
    # NumPy reduces a short last axis far more slowly than it does a long one.
    unit = np.abs(values.mT, order="C")
    size = unit.max(axis=2)
    unit /= np.where(size > 0, size, 1.0)[:, :, None]
    lengths: Floats = size * np.sqrt(np.vecdot(unit, unit if weights is None else unit * weights))
    return lengths


def _fit_effects(
    values: Floats, span: Span, levels: Ints, weights: Floats | None, typical: Ints
) -> tuple[Removal, Floats]:
    """Return the effects in some columns, and their lengths. `typical` has a row of each group."""
    (designs, _, n), codes = values.shape, levels[span.largest]
    origins = np.ascontiguousarray(values[:, typical], dtype=np.float64)
    offsets = _group_sums(values, codes, weights, origins) * span.inverse_weights[:, None]
    centres = origins + offsets
    means = (span.weights / span.weights.sum()) @ centres
    offsets = np.where(span.weights[:, None] > 0, offsets, means[:, None] - origins)
    slopes, zeros = np.zeros((designs, len(span.vectors), n)), np.zeros((designs, n))
    removal = Removal(origins, offsets, slopes, zeros, zeros)
    removed = _lengths(centres, span.weights)
    if span.q:
        basis, left = span.vectors[:, : span.q], removal.apply(values, span, levels)
        removed += 8 * _lengths(left, weights)
        for _ in range(2):  # the second round repairs what the normal equations lost
            sums = sum(
                _group_sums(left, positions, weights, np.zeros(slopes.shape))
                for positions in span.other_levels(levels)
            )
            step = basis @ (basis.T @ sums)
            slopes += step
            offsets -= span.shares @ step
            left = removal.apply(values, span, levels)
        explained = _lengths(left, weights) < _EXPLAINED * removed
        noise = explained * (1e3 * _EXPLAINED * removed / np.sqrt(span.weights.sum()))
        removal = removal._replace(noise=noise)
    return removal._replace(means=means), removed


def _refuse_unsupported(rows: Rows) -> None:
    if not rows.schema.intercept:
        raise ValueError("absorbed effects include the intercept, so the model must have one")
    if rows.sparse:
        raise ValueError("absorb= would make a sparse X dense; pass X.toarray() if that fits")
    if len(rows.all_roots) > 1:
        raise ValueError("with absorb=, the problems of a batch must share one sample_weight")


def absorb_effects(rows: Rows) -> Rows:
    """Return the rows with the effects replaced by the means. Rows of no weight are moved too."""
    _refuse_unsupported(rows)
    levels, weights = rows.grouping.levels, None if rows.roots is None else rows.roots[0] ** 2
    assert levels is not None
    span = _span(levels, [len(factor.levels) for factor in rows.schema.absorbed], weights)
    typical, count = np.zeros(span.weights.size, np.int64), levels.shape[1]
    order = slice(None) if weights is None else np.argsort(weights)  # the heaviest comes last
    typical[levels[span.largest, order]] = np.arange(count)[order]
    with np.errstate(invalid="ignore", over="ignore"):
        in_x, from_x = _fit_effects(rows.X, span, levels, weights, typical)
        in_y, from_y = _fit_effects(rows.Y, span, levels, weights, typical)
    removed = np.concatenate([from_x, from_y], axis=1)
    if not np.isfinite(removed).all():
        raise not_finite_error(rows)
    leverage = span.leverage(levels) if weights is None else span.leverage(levels) * weights
    grouping = rows.grouping._replace(effects=Effects(span, in_x, in_y, removed), leverage=leverage)
    X, Y = in_x.apply(rows.X, span, levels), in_y.apply(rows.Y, span, levels)
    return rows._replace(X=X, Y=Y, grouping=grouping)


def hold_out(rows: Rows, held: Bools) -> tuple[Rows, Rows]:
    """Return the rows with no weight on those `held`, and those alone, for cross-validation.

    Any effects are fitted again without them. A group that is held out whole keeps the effect that
    all the rows gave it, so its errors are those within it.
    """
    train, earlier = rows.only(~held), rows.grouping.effects
    if earlier is not None:
        train = absorb_effects(train)
        assert train.grouping.effects is not None
        effects = train.grouping.effects
        effects = effects._replace(removed=effects.removed + earlier.removed)
        train = train._replace(grouping=train.grouping._replace(effects=effects))
    return train, train._replace(roots=rows.roots).subset(held)
