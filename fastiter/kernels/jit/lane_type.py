"""The Numba type behind `lanes`, its operators, and the means to give it more operations."""

import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 8 if "+avx512f" in _FEATURES else 4

INTEGER, BIT = ir.IntType(64), ir.IntType(1)
FLOATS, INTEGERS, _BITS = (ir.VectorType(t, WIDTH) for t in (ir.DoubleType(), INTEGER, BIT))


class _LanesType(types.Type):  # type: ignore[misc]
    pass


lanes_type, mask_type = _LanesType("lanes"), _LanesType("mask")
Lanes = Annotated[Any, lanes_type]


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _BITS if kind == mask_type else FLOATS)


def repeat(builder: Any, value: Any) -> Any:
    """Put a value in every lane."""
    vector = ir.VectorType(value.type, WIDTH)(None)
    first = builder.insert_element(vector, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    """Choose lanes from those of a followed by those of b."""
    chosen = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(chosen))(chosen))


def address(builder: Any, array: Any, position: Any, last: Any) -> Any:
    """Point to an entry. If bounds are checked, the one `last` after it must exist too."""
    context, fields = array
    if context.enable_boundscheck:
        for index in (position, builder.add(position, last)):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [position]), FLOATS.as_pointer())


def call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    """Call one of LLVM's own functions."""
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, name), values, **flags
    )


def _define(target: Any, result: Any, parameters: str, build: Callable[..., Any]) -> None:
    """Teach Numba an operation on l (lanes or a number), m (mask), i (integer) and a (array)."""
    accepted = {
        "l": (_LanesType, types.Number),
        "m": (_LanesType,),
        "i": (types.Integer,),
        "a": (types.Array,),
    }
    builtin = target.__module__ == "_operator"

    def typer(*kinds: Any) -> Any:
        fitting = len(kinds) == len(parameters) and all(
            isinstance(k, accepted[p]) for k, p in zip(kinds, parameters, strict=True)
        )
        return (
            result
            if fitting and (not builtin or lanes_type in kinds or mask_type in kinds)
            else None
        )

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for value, kind, parameter in zip(values, signature.args, parameters, strict=True):
            if parameter == "a":
                value = context, context.make_array(kind)(context, builder, value)
            elif parameter == "i":
                value = context.cast(builder, value, kind, types.int64)
            elif isinstance(kind, types.Number):
                value = repeat(builder, context.cast(builder, value, kind, types.float64))
            arguments.append(value)
        built = build(builder, *arguments)
        return context.get_dummy_value() if result == types.none else built

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = target

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return typer(*kinds) and result(*map(types.unliteral, kinds))

    templates.infer_global(target, types.Function(Template))
    for kinds in itertools.product(*(accepted[p] for p in parameters)):
        if not builtin or _LanesType in kinds:
            lower_builtin(target, *kinds)(lower)


def operation(result: Any, parameters: str) -> Callable[[Any], Callable[..., Any]]:
    """Turn a function that builds LLVM instructions into one that kernels call."""

    def decorate(build: Any) -> Any:
        _define(build, result, parameters, build)
        return build

    return decorate


for _name, _symbol in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(
            getattr(operator, _prefix + _name), lanes_type, "ll",
            lambda builder, a, b, name=_symbol: getattr(builder, name)(a, b, flags=("contract",)),
        )  # fmt: skip
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(
        getattr(operator, _name),
        mask_type,
        "ll",
        lambda builder, a, b, s=_symbol: builder.fcmp_ordered(s, a, b),
    )
_define(operator.and_, mask_type, "mm", lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, mask_type, "mm", lambda builder, a, b: builder.or_(a, b))
_define(operator.neg, lanes_type, "l", lambda builder, a: builder.fneg(a))
