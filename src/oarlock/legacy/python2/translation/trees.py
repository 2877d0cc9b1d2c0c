"""Builds and searches syntax trees."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef)


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def helper(job: str, *args: ast.expr) -> ast.Call:
    """A call of one of `runtime.builtins.HELPERS`."""
    return ast.Call(name(f"__py2_{job}__"), list(args), [])


def assign(target: ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([as_target(target)], value)


def as_target(node: ast.expr) -> ast.expr:
    vars(node)["ctx"] = ast.Store()
    for item in getattr(node, "elts", ()):
        as_target(item)
    return node


def snippet(code: str, mode: str = "exec") -> Any:
    """A statement or an expression that takes its line from where it is put."""
    tree = ast.parse(code, mode=mode)
    for node in ast.walk(tree):
        vars(node).pop("lineno", None)
    return tree.body if isinstance(tree, ast.Expression) else next(ast.iter_child_nodes(tree))


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, but not what is inside a function or a class."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def place(tree: ast.AST) -> None:
    """Gives a new node its parent's line, and drops the columns, which no longer match the user's text."""
    pending: list[tuple[Any, int, int]] = [(tree, 1, 1)]
    while pending:
        node, first, last = pending.pop()
        if "lineno" in node._attributes:
            if hasattr(node, "lineno"):
                first, last = node.lineno, node.end_lineno
            node.lineno, node.end_lineno, node.col_offset, node.end_col_offset = first, last, -1, -1
        pending += [(child, first, last) for child in ast.iter_child_nodes(node)]
