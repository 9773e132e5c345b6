"""From a kernel's annotations to Numba's types."""

import annotationlib
import typing
from typing import Any

import numpy as np
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import lower_cast, models, register_model

_SCALARS = {
    None: types.none,
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    range: types.range_state64_type,
    np.random.Generator: types.npy_rng,
}


class _Group(types.NamedTuple):  # type: ignore[misc]
    """A named tuple that converts field by field, so that writable arrays pass as read-only."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        if getattr(other, "fields", None) != self.fields:
            return None
        steps = [context.can_convert(*pair) for pair in zip(other, self, strict=True)]
        return None if None in steps else max(*steps, Conversion.safe)


register_model(_Group)(models.TupleModel)


@lower_cast(types.BaseNamedTuple, _Group)  # type: ignore[untyped-decorator]
def _convert(context: Any, builder: Any, given: Any, wanted: Any, group: Any) -> Any:
    fields = [
        context.cast(builder, builder.extract_value(group, i), given[i], wanted[i])
        for i in range(len(wanted))
    ]
    return context.make_tuple(builder, wanted, fields)


def numba_type(annotation: Any) -> Any:
    """Translate a number, a type from `arrays`, a tuple, a named tuple or `... | None`."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if origin is typing.Annotated:
        return parts[1]
    if origin is typing.Union:
        return types.Optional(numba_type(parts[0]))
    if origin is tuple:
        return types.Tuple([numba_type(part) for part in parts])
    fields = annotationlib.get_annotations(annotation).values()
    return _Group([numba_type(field) for field in fields], annotation)


def holds_references(kind: Any) -> bool:
    """Return whether values of a Numba type are, or contain, reference-counted objects."""
    if isinstance(kind, types.BaseTuple):
        return any(map(holds_references, kind))
    if isinstance(kind, types.Optional):
        return holds_references(kind.type)
    return isinstance(kind, types.Array) or kind == types.npy_rng
