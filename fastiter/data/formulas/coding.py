"""From the factors' values to the design's columns, through formulaic's contrasts."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec
from formulaic.materializers.types.factor_values import FactorValuesMetadata
from formulaic.transforms.contrasts import TreatmentContrasts
from formulaic.utils.cast import as_columns
from numpy.typing import NDArray

from ...kernels.arrays import Floats
from ...support.options import listing
from ..numbers import as_floats
from .columns import as_categories, categorised, is_text, read_column
from .evaluation import Expression, has_rows, unwrapped
from .layout import Part, Product

_TO_NUMPY = ModelSpec([], output="numpy")


def is_categorical(value: Any) -> bool:
    """Return whether a value from `prepared` is coded as categories."""
    return (
        isinstance(value, FactorValues) and value.__formulaic_metadata__.kind.value == "categorical"
    )


def prepared(expression: Expression, value: Any, count: int) -> Any:
    """Return a factor's value as floats, or as a series that is marked as categorical."""
    name, inner = expression.name, unwrapped(value)
    if not has_rows(inner, count):
        raise ValueError(f"the term {name} must have one value for each row")
    if isinstance(inner, dict) or np.ndim(inner) > 1:
        return value
    if getattr(inner, "dtype", None) == np.float64 and not is_categorical(value):
        return inner.to_numpy() if isinstance(inner, pd.Series) else np.asarray(inner)
    series = read_column(inner, name)
    if is_categorical(value):
        return FactorValues(series, value.__formulaic_metadata__)
    if series.dtype.kind in "Mm":
        example = f"({name} - {name}.min())" if series.dtype.kind == "M" else name
        raise TypeError(
            f"column {name!r} holds {series.dtype} values, not numbers; "
            f"write C({name}) for categories, or a number such as I({example}.dt.days)"
        )
    if is_text(series) or isinstance(series.dtype, pd.CategoricalDtype):
        return FactorValues(series, kind="categorical", spans_intercept=True)
    return as_floats(series, f"column {name!r}")


class _Block(NamedTuple):
    """A part's columns, as rows. With `codes`, they have an entry for each level."""

    names: Sequence[str]
    values: NDArray[Any]
    codes: NDArray[Any] | None = None

    def at_rows(self, out: Floats | None = None) -> NDArray[Any]:
        """Return the columns with an entry for each row, in `out` if it is given."""
        if self.codes is not None:
            values = self.values if out is None else self.values.astype(out.dtype, order="C")
            return values.take(self.codes, axis=1, out=out, mode="clip")  # "raise" would buffer
        return self.values if out is None else np.positive(self.values, out=out)


def _named_columns(name: str, value: Any, reduced: bool) -> dict[str, Any]:
    """Return the columns of a numerical factor, such as a spline."""
    if not isinstance(columns := as_columns(value), dict):
        return {name: unwrapped(columns)}
    notes = getattr(value, "__formulaic_metadata__", None) or FactorValuesMetadata()
    pattern = notes.replace(reduced=reduced or notes.reduced).get_format()
    named: dict[str, Any] = {}
    for field, column in columns.items():
        is_note = isinstance(field, str) and field.startswith("__")
        if not (is_note or (reduced and field == notes.drop_field)):
            named |= _named_columns(pattern.format(name=name, field=field), column, False)
    return named


def _numbers(part: Part, value: Any, count: int, known: Sequence[str] | None) -> _Block:
    """Return a numerical part, whose columns must have any `known` names."""
    if type(value) is np.ndarray and value.ndim == 1 and known in (None, [part.name]):
        return _Block([part.name], value[None])
    columns = _named_columns(part.name, value, part.reduced)
    names = list(columns) if known is None else known
    if columns.keys() != set(names):
        raise ValueError(
            f"the formula cannot be evaluated: the term {part.name} has the columns "
            f"{listing(columns)}, but had {listing(names)} in the fit"
        )
    return _Block(names, np.array([columns[name] for name in names], float).reshape(-1, count))


def _used_categories(coded: Any) -> Any:
    is_used = np.bincount(coded.codes, minlength=len(coded.categories)) > 0
    return coded if is_used.all() else coded.set_categories(coded.categories[is_used])


def _categories(part: Part, coded: Any, encoder: Any, state: dict[str, Any]) -> _Block:
    """Return a categorical part. Only its levels are coded, and the rows look them up."""
    if encoder is None:
        state["categories"] = levels = coded.categories.tolist()
        dummies = np.eye(len(levels), dtype=bool)
        table = TreatmentContrasts().apply(dummies, levels, part.reduced, "numpy")
    else:
        coded = _used_categories(coded)
        each = pd.Categorical.from_codes(np.arange(len(coded.categories)), dtype=coded.dtype)
        table = encoder(
            each, reduced_rank=part.reduced, drop_rows=[], encoder_state=state, model_spec=_TO_NUMPY
        )
    notes = table.__formulaic_metadata__
    names = [notes.format.format(name=part.name, field=field) for field in notes.column_names]
    return _Block(names, unwrapped(table).T, coded.codes)


def _multiply(products: Sequence[Product], blocks: Mapping[Part, _Block], count: int) -> Floats:
    """Return the design, with each column contiguous."""
    widths = [math.prod(len(blocks[part].names) for part in parts) for parts, _ in products]
    columns, end = np.empty((sum(widths), count)), 0
    with np.errstate(all="ignore"):
        for (parts, scale), width in zip(products, widths, strict=True):
            out, end = columns[end : end + width], end + width
            if not width:
                continue
            first, *others = (blocks[part] for part in parts)
            done = len(first.at_rows(out[: len(first.names)]))
            for block in others:  # in place, as the columns so far come first
                factors, so_far = block.at_rows(), out[:done]
                rest = out[done : done * len(factors)].reshape(-1, done, count)
                np.multiply(factors[1:, None], so_far, out=rest)
                so_far *= factors[0]
                done *= len(factors)
            if scale != 1:
                out *= scale
    return columns.T


class Design(NamedTuple):
    """The design's products, and what their factors were like in training."""

    products: tuple[Product, ...]
    names: dict[Part, Sequence[str]]
    states: dict[str, dict[str, Any]]  # formulaic's, for each categorical factor
    levels: dict[str, Any]  # the types of those that allow no new category

    def column_names(self, product: Product) -> list[str]:
        """Return the names of a product's columns."""
        crossed = itertools.product(*(self.names[part] for part in reversed(product.parts)))
        return [":".join(reversed(names)) for names in crossed]

    def repeat(self, values: Mapping[Expression, Any], count: int) -> Floats:
        """Code new rows as the training rows were."""
        named, blocks = {e.name: (e, value) for e, value in values.items()}, {}
        for part, names in self.names.items():
            (expression, value), state = named[part.name], self.states.get(part.name)
            if (state is None) == is_categorical(value):
                kind = "numerical" if state is None else "categorical"
                raise TypeError(f"{expression.subject} must be {kind}, as it was in the fit")
            if state is None:
                blocks[part] = _numbers(part, value, count, names)
                continue
            series, encoder = unwrapped(value), value.__formulaic_metadata__.encoder
            if part.name in self.levels:  # formulaic would take a new one for the baseline
                series = as_categories(series, self.levels[part.name], expression.subject)
            blocks[part] = _categories(part, categorised(series).array, encoder, dict(state))
        return _multiply(self.products, blocks, count)


def learn(
    products: tuple[Product, ...], values: Mapping[str, Any], count: int
) -> tuple[Floats, Design]:
    """Return the design's columns, and how to make them for other rows."""
    blocks, states, levels = {}, dict[str, dict[str, Any]](), {}
    for part in dict.fromkeys(part for product in products for part in product.parts):
        if not is_categorical(value := values[part.name]):
            blocks[part] = _numbers(part, value, count, None)
            continue
        coded = _used_categories(categorised(unwrapped(value)).array)
        state = states.setdefault(part.name, {})
        blocks[part] = _categories(part, coded, value.__formulaic_metadata__.encoder, state)
        if (known := state.get("categories")) is not None:
            is_own = known == coded.categories.tolist()  # then new rows are matched only once
            levels[part.name] = coded.dtype if is_own else pd.CategoricalDtype(known)
    names = {part: block.names for part, block in blocks.items()}
    return _multiply(products, blocks, count), Design(products, names, states, levels)
