"""Rewrites a function's syntax tree so that its control flow, calls and shape reads go through `runtime`."""

import ast
import itertools
from typing import Any

from oarlock.frontend.to_static.jumps import Jumps, can_remove
from oarlock.frontend.to_static.syntax import (
    RUNTIME,
    FunctionNode,
    bound_names,
    contains,
    expression,
    from_template,
    in_scope,
    parameters,
)

_FRAME_READERS = ("super", "locals", "vars", "globals", "eval", "exec", "dir")
_EAGER_ATTRIBUTES = ("cpu", "cuda", "detach", "item", "numpy", "place", "shape", "size", "tolist")
# The plain comparison stays in the user's code, where a Variable refuses to give its truth or its hash.
_COMPARISONS = {
    ast.Eq: f"{RUNTIME}.equal(A, B, lambda a, b: a == b)",
    ast.NotEq: f"{RUNTIME}.not_equal(A, B, lambda a, b: a != b)",
    ast.In: f"{RUNTIME}.is_in(A, B, lambda a, b: a in b)",
    ast.NotIn: f"{RUNTIME}.not_({RUNTIME}.is_in(A, B, lambda a, b: a in b))",
}


def rewritten(function: FunctionNode, in_class: bool = False) -> FunctionNode:
    """Rewrites a def or a lambda in place, and returns it."""
    positional = [*function.args.posonlyargs, *function.args.args]
    rewriter = _Expressions(positional[0].arg if in_class and positional else None)
    if isinstance(function, ast.Lambda):
        function.body = rewriter.visit(function.body)
        return function
    if can_remove(function.body):
        rewriter = _Statements(rewriter.instance, function)
    function.body = rewriter.block(function.body)
    return function


class _Expressions(ast.NodeTransformer):
    def __init__(self, instance: str | None) -> None:
        self.instance = instance  # the name of `self`, for a `super()` with no arguments

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        visited = map(self.visit, statements)
        return [each for found in visited for each in (found if isinstance(found, list) else [found])]

    def test(self, node: ast.expr) -> ast.expr:
        """Rewrites an expression that is used only as a condition."""
        if isinstance(node, ast.BoolOp) and _can_defer(node.values[1:]):
            return _connected(node, list(map(self.test, node.values)))
        return expression(f"{RUNTIME}.truth(X)", node, X=self.visit(node))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return rewritten(node)

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node  # its methods are rewritten when they are called

    visit_AsyncFunctionDef = visit_MatchValue = visit_ClassDef

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return (
            _connected(node, list(map(self.visit, node.values)))
            if _can_defer(node.values[1:])
            else self.generic_visit(node)
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return expression(f"{RUNTIME}.not_(X)", node, X=self.test(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_defer([node.body, node.orelse]):
            return self.generic_visit(node)
        parts = {"TEST": self.test(node.test), "A": self.visit(node.body), "B": self.visit(node.orelse)}
        return expression(f"{RUNTIME}.if_(TEST, lambda: A, lambda: B)", node, **parts)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1 and (template := _COMPARISONS.get(type(node.ops[0]))):
            return expression(template, node, A=self.visit(node.left), B=self.visit(node.comparators[0]))
        if len(node.ops) == 1 or not _can_defer(node.comparators[1:]):
            return self.generic_visit(node)
        left, middle = f"{RUNTIME}_left", f"{RUNTIME}_middle"
        first, rest = (expression(f"{name} < {middle}", node) for name in (left, middle))
        assert isinstance(first, ast.Compare) and isinstance(rest, ast.Compare)
        first.ops, rest.ops, rest.comparators = node.ops[:1], node.ops[1:], node.comparators[1:]
        parts = {"A": self.visit(node.left), "B": self.visit(node.comparators[0]), "REST": self.visit(rest)}
        template = f"(lambda {left}, {middle}: {RUNTIME}.and_(FIRST, lambda: REST))(A, B)"
        return expression(template, node, FIRST=first, **parts)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "id", None)
        if name == "super" and not node.args and self.instance:
            return expression(f"super(__class__, {self.instance})", node)
        if name not in _FRAME_READERS:
            node.func = expression(f"{RUNTIME}.call(X)", node.func, X=node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in _EAGER_ATTRIBUTES and isinstance(node.ctx, ast.Load):
            return expression(f"{RUNTIME}.attribute(X, {node.attr!r})", node, X=node.value)
        return node

    def visit_List(self, node: ast.List) -> ast.AST:
        self.generic_visit(node)
        return expression(f"{RUNTIME}.listed(X)", node, X=node) if isinstance(node.ctx, ast.Load) else node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        reads_frame = any(getattr(each, "id", None) in _FRAME_READERS for each in ast.walk(node))
        can_defer, first = _can_defer([node]) and not reads_frame, node.generators[0]
        self.generic_visit(node)
        made = expression(f"{RUNTIME}.listed(X)", node, X=node) if isinstance(node, ast.ListComp) else node
        if not can_defer:
            return made
        iterable, first.iter = first.iter, ast.copy_location(ast.Name(f"{RUNTIME}_items", ast.Load()), node)
        return expression(f"{RUNTIME}.comprehension(A, lambda {RUNTIME}_items: B)", node, A=iterable, B=made)

    visit_GeneratorExp = visit_ListComp

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            node.body = from_template(f"with {RUNTIME}.catching():\n BODY", node, BODY=node.body)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = expression(f"{RUNTIME}.holds(X)", node, X=self.test(node.test))
        return node


def _can_defer(nodes: list[ast.expr]) -> bool:
    return not contains(nodes, ast.NamedExpr, ast.Yield, ast.YieldFrom)


def _connected(node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
    if len(values) == 1:
        return values[0]
    name = "and_" if isinstance(node.op, ast.And) else "or_"
    return expression(f"{RUNTIME}.{name}(A, lambda: B)", node, A=values[0], B=_connected(node, values[1:]))


class _Statements(_Expressions):
    """Also rewrites `if`, `while` and `for`. Each body becomes a nested function that uses `nonlocal` variables."""

    def __init__(self, instance: str | None, function: ast.FunctionDef) -> None:
        super().__init__(instance)
        self._serial = itertools.count()
        self._jumps = Jumps(self._serial)
        body = self._jumps.removed(function.body)
        declarations = [node for node in in_scope(body) if isinstance(node, (ast.Global, ast.Nonlocal))]
        self._globals = {name for node in declarations if isinstance(node, ast.Global) for name in node.names}
        outer = {name for node in declarations for name in node.names}
        self._locals = bound_names(body) - outer - {each.arg for each in parameters(function)}
        # An annotation makes a name local and gives it no value.
        lines = [*map(ast.unparse, declarations), *(f"{name}: object" for name in sorted(self._locals))]
        self._head = from_template("\n".join(lines), function)
        function.body = [*self._head, *body]

    def visit(self, node: ast.AST) -> Any:
        return node if node in self._head else super().visit(node)

    def visit_Global(self, node: ast.stmt) -> list[ast.stmt]:
        return from_template("pass", node)

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if node.value is None:
            return from_template("pass", node)
        return from_template("TARGET = X", node, TARGET=self.visit(node.target), X=self.visit(node.value))

    def _function(
        self, role: str, at: ast.stmt, names: set[str], body: list[ast.stmt], parameter: str = ""
    ) -> ast.FunctionDef:
        groups = {"global": names & self._globals, "nonlocal": names - self._globals}
        lines = [f" {keyword} {', '.join(sorted(group))}" for keyword, group in groups.items() if group]
        template = "\n".join([f"def {RUNTIME}_{role}_{next(self._serial)}({parameter}):", *lines, " BODY"])
        (function,) = from_template(template, at, BODY=body or from_template("pass", at))
        assert isinstance(function, ast.FunctionDef)
        return function

    def _body(self, role: str, at: ast.stmt, body: list[ast.stmt], parameter: str = "") -> ast.FunctionDef:
        return self._function(role, at, bound_names(body), self.block(body), parameter)

    def _stop(self, loop: ast.AST) -> str:
        return f", lambda: {self._jumps.stops[loop]}" if loop in self._jumps.stops else ""

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        then, otherwise = self._body("then", node, node.body), self._body("else", node, node.orelse)
        template = f"{RUNTIME}.if_(TEST, {then.name}, {otherwise.name})"
        return [then, otherwise, *from_template(template, node, TEST=self.test(node.test))]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        names = bound_names([node.test])
        test = self._function("test", node, names, from_template("return X", node, X=self.test(node.test)))
        body = self._body("body", node, node.body)
        return [test, body, *from_template(f"{RUNTIME}.while_({test.name}, {body.name}{self._stop(node)})", node)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        taking = from_template(f"TARGET = {RUNTIME}_item", node, TARGET=node.target)
        body = self._body("body", node, taking + node.body, f"{RUNTIME}_item")
        return [
            body,
            *from_template(f"{RUNTIME}.for_(X, {body.name}{self._stop(node)})", node, X=self.visit(node.iter)),
        ]
