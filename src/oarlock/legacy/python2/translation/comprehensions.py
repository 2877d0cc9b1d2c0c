"""A Python 2 list comprehension had no scope of its own: its variables outlived it, and it saw those of a class."""

import ast
from typing import TypeGuard, TypeVar

from oarlock.legacy.python2.translation.trees import in_scope, name, snippet

_Node = TypeVar("_Node", bound=ast.AST)


class Unscoper(ast.NodeTransformer):
    def __init__(self) -> None:
        self._may_leak = True  # Python 3 forbids `:=` in a comprehension's iterable, and it would escape a generator
        self._class: ast.ClassDef | None = None

    def _within(self, node: _Node, may_leak: bool, owner: ast.ClassDef | None) -> _Node:
        before = self._may_leak, self._class
        self._may_leak, self._class = may_leak, owner
        self.generic_visit(node)
        self._may_leak, self._class = before
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return self._within(node, False, node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        # Its defaults belong to the scope around it.
        body, node.body = ast.Module(node.body, []), []
        self.generic_visit(node)
        node.body = self._within(body, True, None).body
        return node

    def _own_scope(self, node: ast.AST) -> ast.AST:
        return self._within(node, False, None)

    visit_GeneratorExp = visit_SetComp = visit_DictComp = visit_Lambda = _own_scope

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        return self._own_scope(node)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        self._within(node, self._may_leak, None)
        if self._class is not None:
            return _given_class_variables(node, self._class)
        if self._may_leak:
            for loop in node.generators:
                stored = [each for each in ast.walk(loop.target) if _is_stored(each)]
                loop.ifs[:0] = map(_leak, stored)
        return node


def _is_stored(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _leak(variable: ast.Name) -> ast.expr:
    """Renames the loop's variable, and returns a condition that always holds and assigns the real one."""
    real, variable.id = ast.Name(variable.id, ast.Store()), variable.id + "'"
    return ast.Compare(ast.NamedExpr(real, name(variable.id)), [ast.Is()], [name(variable.id)])


def _given_class_variables(node: ast.ListComp, owner: ast.ClassDef) -> ast.expr:
    earlier = [each for each in owner.body if (each.end_lineno or 0) < node.lineno]
    targets = [target for each in in_scope(earlier) if isinstance(each, ast.Assign) for target in each.targets]
    defined = {each.id for each in in_scope(targets) if isinstance(each, ast.Name)}
    defined |= {each.name for each in earlier if isinstance(each, (ast.FunctionDef, ast.ClassDef))}
    used = ", ".join(sorted(defined & {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}))
    call = snippet(f"(lambda {used}: None)({used})", "eval")
    call.func.body = node
    return call
