"""Reading and making pieces of Python's syntax tree."""

import ast
from collections.abc import Iterable, Iterator
from typing import TypeAlias

RUNTIME = "_jit"  # how rewritten code refers to `runtime`. Each name that is added to the code starts with it

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
FunctionNode: TypeAlias = ast.FunctionDef | ast.Lambda
_SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those below them, but not what is inside a nested function or class."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from in_scope([node.iter, *node.ifs])
        elif not isinstance(node, _SCOPES):
            yield from in_scope(ast.iter_child_nodes(node))


def contains(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in in_scope(nodes))


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str | None] = set()
    for node in in_scope(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            names.add(node.name)
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
    return {name for name in names if name is not None}


def parameters(function: FunctionNode) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, (given.vararg, given.kwarg))]


def from_template(template: str, at: ast.stmt | ast.expr, **parts: ast.AST | list[ast.stmt]) -> list[ast.stmt]:
    """Parses the template into statements, at the source position of `at`. Each of `parts` replaces the name it has."""

    class Fill(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST | list[ast.stmt]:
            return parts.get(node.id, node)

        def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
            return self.visit(node.value) if isinstance(node.value, ast.Name) else self.generic_visit(node)

    tree = ast.parse(template)
    for node in ast.walk(tree):
        if "lineno" in node._attributes:
            vars(node).update(lineno=at.lineno, end_lineno=at.lineno)
            vars(node).update(col_offset=at.col_offset, end_col_offset=at.col_offset + 1)
    return Fill().visit(tree).body


def expression(template: str, at: ast.stmt | ast.expr, **parts: ast.AST) -> ast.expr:
    (statement,) = from_template(template, at, **parts)
    assert isinstance(statement, ast.Expr)
    return statement.value
