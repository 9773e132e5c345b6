"""Short LLVM code for the indexing, loops and calls that make up most of a kernel.

Numba's own allows for all of Python, and is several times as long, to compile and to run. In
return, kernels never index or slice from the end, and a `range` has a step other than 0. A function
that counts no references frees what it allocated as it returns.
"""

import operator
import sys
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower
from numba.core.runtime.context import NRTContext

from .memory import empty, empty_indices

_INTEGER = llvm.IntType(64)
# Fields of Numba's arrays.
_SIZE, _DATA, _SHAPE, _STRIDES = 2, 4, 5, 6


def _parts(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, types.BaseTuple) else (index,)


def _allocates(callee: Any) -> bool:
    if isinstance(callee, types.Dispatcher):
        return bool(callee.dispatcher.targetoptions["_nrt"])
    return getattr(callee, "typing_key", None) in (empty, empty_indices)


class KernelLower(Lower):  # type: ignore[misc]
    """Numba's lowering, with short cuts where they apply."""

    def pre_lower(self) -> None:
        """Without reference counts, keep what each call allocates until the function returns."""
        super().pre_lower()
        calls = [call for block in self.blocks.values() for call in block.find_exprs("call")]
        self._owned = {
            call: cgutils.alloca_once(self.builder, self._model(call), zfill=True)
            for call in calls
            if not self.context.enable_nrt and _allocates(self.typeof(call.func.name))
        }

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        """Make room for a variable, without measuring it for a debugger."""
        return cgutils.alloca_once(self.builder, lltype, name=name)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """Set a variable. Without reference counts, its old value needs no code."""
        if self.context.enable_nrt or name in self._singly_assigned_vars:
            super().storevar(value, name, argidx)
        else:
            self._alloca_var(name, self.typeof(name))
            self.builder.store(value, self.getvar(name))

    def lower_inst(self, inst: Any) -> None:
        """Lower a statement."""
        if isinstance(inst, ir.Return):
            for call in self._owned:
                self._release(call)
        super().lower_inst(inst)

    def lower_call(self, result: Any, expr: Any) -> Any:
        """Lower a call."""
        callee = self.typeof(expr.func.name)
        if getattr(callee, "typing_key", None) in (min, max):
            return self._extreme(result, "<" if callee.typing_key is min else ">", expr.args)
        if isinstance(callee, types.Dispatcher):
            value = self._call(result, callee.dispatcher, expr)
        else:
            value = super().lower_call(result, expr)
        if expr in self._owned:
            self._release(expr)  # what it made in the last turn of a loop
            self.builder.store(value, self._owned[expr])
        return value

    def lower_expr(self, result: Any, expr: Any) -> Any:
        """Lower an expression."""
        if expr.op == "static_getitem" and self._is_plain(expr.value, expr.index_var):
            return self.lower_getitem(result, expr, expr.value, expr.index_var, None)
        if expr.op == "getiter" and self.typeof(expr.value.name) == types.range_state64_type:
            return self._start_range(result, self.loadvar(expr.value.name))
        if expr.op == "iternext" and self.typeof(expr.value.name) == types.range_iter64_type:
            return self._advance_range(result, self.loadvar(expr.value.name))
        return super().lower_expr(result, expr)

    def lower_binop(self, result: Any, expr: Any, operation: Any) -> Any:
        """Apply an operator, without searching for versions that know one operand."""
        if operation is operator.pow:
            return super().lower_binop(result, expr, operation)
        signature = self.fndesc.calltypes[expr]
        values = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args, strict=False))
        value = self.context.get_function(operation, signature)(self.builder, values)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        """Read an entry of an array, or take a view of it."""
        if not self._is_plain(array, index):
            return super().lower_getitem(result, expr, array, index, signature)
        builder, kind = self.builder, self.typeof(array.name)
        pointer, axes = self._locate(array, index)
        if not axes:
            entry = self.context.unpack_value(builder, kind.dtype, pointer)
            return self.context.cast(builder, entry, kind.dtype, result)
        whole, size = self.loadvar(array.name), axes[0][0]
        for length, _ in axes[1:]:
            size = builder.mul(size, length)
        fields = [builder.extract_value(whole, i) for i in range(_DATA)]
        fields[_SIZE] = size
        shape, strides = (cgutils.pack_array(builder, values) for values in zip(*axes, strict=True))
        view = self._pack(result, *fields, pointer, shape, strides)
        self.incref(result, view)
        return view

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        """Write an entry of an array."""
        if not self._is_plain(array, index):
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        pointer, axes = self._locate(array, index)
        assert not axes, "kernels write one entry at a time"
        return self.context.pack_value(self.builder, dtype, self._cast_var(value, dtype), pointer)

    def _model(self, call: Any) -> Any:
        return self.context.get_value_type(self.fndesc.calltypes[call].return_type)

    def _release(self, call: Any) -> None:
        kind, value = self.fndesc.calltypes[call].return_type, self.builder.load(self._owned[call])
        NRTContext(self.context, enabled=True).decref(self.builder, kind, value)

    def _is_plain(self, array: Any, index: Any) -> bool:
        return isinstance(self.typeof(array.name), types.Array) and all(
            isinstance(part, types.Integer) or types.unliteral(part) == types.slice2_type
            for part in _parts(self.typeof(index.name))
        )

    def _locate(self, array: Any, index: Any) -> tuple[Any, list[tuple[Any, Any]]]:
        """Return the first entry that an index picks, and each kept axis's length and stride."""
        builder, kind, parts = self.builder, self.typeof(array.name), self.typeof(index.name)
        whole, given = self.loadvar(array.name), self.loadvar(index.name)
        values = cgutils.unpack_tuple(builder, given) if _parts(parts) != (parts,) else [given]
        contiguous, offset, axes = kind.layout == "C", None, []
        for axis in range(kind.ndim):
            length, stride = (builder.extract_value(whole, [f, axis]) for f in (_SHAPE, _STRIDES))
            if axis >= len(values):
                start = None
                axes.append((length, stride))
            elif isinstance(part := _parts(parts)[axis], types.Integer):
                start = self.context.cast(builder, values[axis], part, types.int64)
                self._check_bounds(start, length, axis)
            else:
                stop = self._least(builder.extract_value(values[axis], 1), length)
                start = self._least(builder.extract_value(values[axis], 0), stop)
                self._check_bounds(start, _INTEGER(sys.maxsize), axis)
                axes.append((builder.sub(stop, start), stride))
            if contiguous and offset is not None:
                offset = builder.mul(offset, length)
            if start is not None:
                step = start if contiguous else builder.mul(start, stride)
                offset = step if offset is None else builder.add(offset, step)
        data = builder.extract_value(whole, _DATA)
        if contiguous:
            return builder.gep(data, [offset]), axes
        start = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [offset])
        return builder.bitcast(start, data.type), axes

    def _check_bounds(self, position: Any, end: Any, axis: int) -> None:
        if self.context.enable_boundscheck:
            cgutils.do_boundscheck(self.context, self.builder, position, end, axis)

    def _least(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", a, b), a, b)

    def _extreme(self, result: Any, comparison: str, arguments: list[Any]) -> Any:
        """Return min or max, which as in Python is the first argument unless another beats it."""
        builder, (best, *others) = self.builder, (self._cast_var(a, result) for a in arguments)
        compare = builder.fcmp_ordered if isinstance(result, types.Float) else builder.icmp_signed
        for other in others:
            best = builder.select(compare(comparison, other, best), other, best)
        return best

    def _pack(self, kind: Any, *fields: Any) -> Any:
        value = self.context.get_value_type(kind)(None)
        for position, field in enumerate(fields):
            value = self.builder.insert_value(value, field, position)
        return value

    def _start_range(self, result: Any, bounds: Any) -> Any:
        start, stop, step = cgutils.unpack_tuple(self.builder, bounds, 3)
        return self._pack(result, cgutils.alloca_once_value(self.builder, start), stop, step)

    def _advance_range(self, result: Any, iterator: Any) -> Any:
        builder = self.builder
        counter, stop, step = cgutils.unpack_tuple(builder, iterator, 3)
        value = builder.load(counter)
        builder.store(builder.add(value, step, flags=("nsw",)), counter)
        below, above = (builder.icmp_signed(sign, value, stop) for sign in "<>")
        rising = builder.icmp_signed(">=", step, _INTEGER(0))
        return self._pack(result, value, builder.select(rising, below, above))

    def _call(self, result: Any, callee: Any, expr: Any) -> Any:
        """Call another kernel. Only an allocation or a check of bounds can make it fail."""
        builder, context, (compiled,) = self.builder, self.context, callee.overloads.values()
        kinds, returned = compiled.fndesc.argtypes, compiled.fndesc.restype
        signature = self.fndesc.calltypes[expr]
        values = self.fold_call_args(callee, signature, expr.args, expr.vararg, expr.kws)
        self.library.add_linking_library(compiled.library)
        function = context.declare_function(self.module, compiled.fndesc)
        status, value = context.call_conv.call_function(builder, function, returned, kinds, values)
        options = callee.targetoptions
        if options["_nrt"] or not options.get("no_cpython_wrapper") or context.enable_boundscheck:
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
        return context.cast(builder, value, returned, result)
