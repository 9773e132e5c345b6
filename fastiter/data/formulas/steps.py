"""A factor's Python, cut into the steps that work on columns.

Each step can then be given the right rows: a lag sees them all, and a mean only those in the fit.
"""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from . import quoting
from .scope import Scope, lacking

_STEPS = ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute, ast.Subscript
# These have variables of their own, or skip some operands, so they cannot be cut up.
_WHOLE = ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.IfExp
_BITWISE = ast.BitAnd, ast.BitOr, ast.BitXor


@dataclass(frozen=True, eq=False)
class Step:
    """A column, or one operation on the values of other steps.

    `text` is what the user wrote, or the column's name. `source` is the Python that computes it
    from `_part0`, `_part1`, … and `objects`, and is empty for a column. `action` is the name of the
    function, method or attribute, "operator", or "[]" for any other construct.
    """

    text: str
    source: str = ""
    action: str = ""
    parts: tuple[Step, ...] = ()
    objects: dict[str, Any] = field(default_factory=dict)

    def walk(self) -> Iterator[Step]:
        """Yield this step and all those under it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it uses."""
        return tuple(dict.fromkeys(step.text for step in self.walk() if not step.source))


def syntax_of(expression: str) -> ast.expr:
    """Parse a factor's Python, in which names may be in backticks."""
    return ast.parse(quoting.hide(expression).strip(), mode="eval").body


def name_of(node: ast.AST) -> str | None:
    """Return the column that a node could be: `x`, `Sepal.Length` or `Q("a b")`."""
    match node:
        case ast.Name(name):
            return quoting.reveal(name, "")
        case ast.Attribute(ast.Name() | ast.Attribute() as owner, attribute):
            return (start := name_of(owner)) and f"{start}.{attribute}"
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            return name
    return None


def names_in(factor: Any, columns: Collection[str]) -> set[str]:
    """Return the columns that one of formulaic's factors mentions."""
    if factor.eval_method.value != "python":
        return {quoting.as_column(factor.expr)}
    found, waiting = set(), list[ast.AST]([syntax_of(factor.expr)])
    while waiting:
        node = waiting.pop()
        if (name := name_of(node)) is not None and name in columns:
            found.add(name)
        else:
            called = node.func if isinstance(node, ast.Call) else None
            inner = ast.iter_child_nodes(node)
            waiting += [n for n in inner if not (n is called and isinstance(n, ast.Name))]
    return found


def _action(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) | ast.Attribute(_, name):
            return name
        case ast.BinOp(_, ast.MatMult()):
            return "[]"
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            return "operator"
    return "[]"


def _through(helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(helper), list(arguments))


class _Cutter(ast.NodeTransformer):
    """Writes one step's source. Calls and arithmetic go through the helpers of `evaluation`."""

    def __init__(self, scope: Scope, node: ast.expr) -> None:
        self._scope, self._top = scope, node
        self._parts: list[Step] = []
        self._objects: dict[str, Any] = {}
        self._own: set[str] = set()

    def step(self) -> Step:
        if (column := self._column(self._top)) is not None:
            return Step(column)
        text, action = quoting.reveal(ast.unparse(self._top)), _action(self._top)
        source = ast.unparse(self.visit(self._top))
        action = "[]" if self._own else action
        return Step(text, source, action, tuple(self._parts), self._objects)

    def _column(self, node: ast.AST) -> str | None:
        name = name_of(node)
        if name is None or name in self._own:
            return None
        if isinstance(node, ast.Call) and name not in self._scope.columns:
            raise lacking([name])
        return name if self._scope.is_column(name) else None

    def _uses_columns(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not name_of(node):
            return any(map(self._uses_columns, [*node.args, *node.keywords]))
        inner = ast.iter_child_nodes(node)
        return self._column(node) is not None or any(map(self._uses_columns, inner))

    def _part(self, step: Step) -> ast.Name:
        self._parts.append(step)
        return ast.Name(f"_part{len(self._parts) - 1}")

    def _object(self, node: ast.Name, is_called: bool) -> ast.Name:
        if node.id in self._own:
            return node
        slot = f"_object{len(self._objects)}"
        self._objects[slot] = self._scope.find(quoting.reveal(node.id, ""), is_called)
        return ast.Name(slot)

    def visit(self, node: ast.AST) -> Any:
        if (column := self._column(node)) is not None:
            return self._part(Step(column))
        if isinstance(node, _WHOLE):
            self._own.add("")  # even with no variables, cut no further
            for inner in ast.walk(node):
                if isinstance(inner, ast.arg):
                    self._own.add(inner.arg)
                elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                    self._own.add(inner.id)
        may_cut = isinstance(node, _STEPS) and node is not self._top and not self._own
        if may_cut and self._uses_columns(node):
            assert isinstance(node, ast.expr)
            return self._part(_Cutter(self._scope, node).step())
        return super().visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._object(node, is_called=False)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Name):
            function: ast.expr = self._object(node.func, is_called=True)
        elif isinstance(node.func, ast.Attribute):
            owner = self.visit(node.func.value)
            if node.func.attr in ("pow", "mul", "multiply", "prod", "cumprod"):
                owner = _through("_real", owner)
            function = ast.Attribute(owner, node.func.attr)
        else:
            function = self.visit(node.func)
        arguments = [function, *map(self.visit, node.args)]
        return ast.Call(ast.Name("_call"), arguments, list(map(self.visit, node.keywords)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        meant = ast.unparse(node).replace(" ^ ", "**") if isinstance(node.op, ast.BitXor) else ""
        sides = self.visit(node.left), self.visit(node.right)
        if meant:
            return _through("_either", *sides, ast.Constant(quoting.reveal(meant)))
        if isinstance(node.op, _BITWISE):
            return ast.BinOp(sides[0], node.op, sides[1])
        helper = "_real" if isinstance(node.op, ast.Mult | ast.Pow) else "_counted"
        return ast.BinOp(_through(helper, sides[0]), node.op, _through(helper, sides[1]))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.Invert):
            return _through("_negated", operand)
        return ast.UnaryOp(node.op, _through("_counted", operand))


def cut(factor: Any, scope: Scope) -> Step:
    """Return the last step of one of formulaic's factors."""
    if factor.eval_method.value != "python":
        if scope.is_column(name := quoting.as_column(factor.expr)):
            return Step(name)
        owner, *attributes = name.split(".")  # formulaic takes day.dt.month for one name
        if owner not in scope.columns or not all(map(str.isidentifier, [owner, *attributes])):
            raise lacking([name])
    step = _Cutter(scope, syntax_of(factor.expr)).step()
    if not step.columns:
        raise ValueError(f"the term {factor.expr} uses no column of the data")
    return step
