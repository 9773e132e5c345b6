"""Richardson's steps on a few coefficients, written out for each number of them.

Each step waits on the last, so its time is that of its longest chain of instructions. The
coefficients stay in registers as pairs, within which a number moves in one cycle; across a wider
register it takes up to six.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .lane_type import INTEGER, operation, shuffle
from .lanes import entry

FEW = 8

_PAIR = ir.VectorType(ir.DoubleType(), 2)
_FUSED = ("contract",)


def _read_pairs(builder: Any, array: Any, start: int, count: int) -> list[Any]:
    pairs = [_PAIR(None)] * ((count + 1) // 2)
    for i in range(count):
        value = entry(builder, array, INTEGER(start + i))
        pairs[i // 2] = builder.insert_element(pairs[i // 2], value, cgutils.int32_t(i % 2))
    return pairs


def _add_up(builder: Any, terms: list[Any]) -> Any:
    """Add as a tree, which keeps the chain short."""
    while len(terms) > 1:
        terms = [*terms[2:], builder.fadd(terms[0], terms[1], flags=_FUSED)]
    return terms[0]


def _take_steps(
    builder: Any, p: int, gram: Any, moment: Any, alpha: Any, steps: Any, beta: Any
) -> None:
    up = shuffle(builder, alpha, alpha, (0, 0))
    down = builder.fneg(up)
    push = [builder.fmul(up, pair) for pair in _read_pairs(builder, moment, 0, p)]
    rows = [
        [builder.fmul(down, pair) for pair in _read_pairs(builder, gram, i * p, p)]
        for i in range(p)
    ]
    state = [cgutils.alloca_once_value(builder, pair) for pair in _read_pairs(builder, beta, 0, p)]
    with cgutils.for_range(builder, steps):
        old = [builder.load(cell) for cell in state]
        twice = [shuffle(builder, old[i // 2], old[i // 2], (i % 2, i % 2)) for i in range(p)]
        for k, cell in enumerate(state):
            terms = [builder.fmul(rows[i][k], twice[i], flags=_FUSED) for i in range(p)]
            builder.store(_add_up(builder, [builder.fadd(old[k], push[k]), *terms]), cell)
    for i in range(p):
        value = builder.extract_element(builder.load(state[i // 2]), cgutils.int32_t(i % 2))
        builder.store(value, builder.gep(beta[1].data, [INTEGER(i)]))


@operation(types.none, "aalia")
def richardson_in_registers(
    builder: Any, gram: Any, moment: Any, alpha: Any, steps: Any, beta: Any
) -> None:
    """Do as `recursion.richardson` does, for at most FEW coefficients."""
    for p in range(1, FEW + 1):
        with builder.if_then(builder.icmp_signed("==", beta[1].nitems, INTEGER(p))):
            _take_steps(builder, p, gram, moment, alpha, steps, beta)
