"""Finds what only Python 3 can say, so that a Python 3 program with a typo is not taken for Python 2."""

import ast

from oarlock.legacy.python2.translation.tokens import invalid

_NEW_NODES = frozenset({"AnnAssign", "JoinedStr", "Match", "NamedExpr", "TryStar", "TypeAlias", "YieldFrom"})
_NEW_FIELDS = ("annotation", "cause", "returns", "type_params")


def refuse(tree: ast.AST) -> None:
    lines = [getattr(node, "lineno", 1) for node in ast.walk(tree) if _is_new(node)]
    if lines:
        raise invalid("only Python 3 allows this", min(lines))


def _is_new(node: ast.AST) -> bool:
    match node:
        case ast.Name():
            return False
        case ast.Constant(value=value):
            return isinstance(value, bytes)  # rb"": the other prefixes have been rewritten
        case ast.Call(func=ast.Name(id="super"), args=[]):
            return True
        case ast.Call(func=func, args=args, keywords=keywords):
            is_statement = isinstance(func, ast.Name) and func.id.startswith("__py2_")
            if is_statement:
                return bool(keywords) or _has_star(args)
            return _has_star(args[:-1]) or any(keyword.arg is None for keyword in keywords[:-1])
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            return _has_star(items)
        case ast.Dict(keys=keys):
            return None in keys
        case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()) | ast.ClassDef(keywords=[_, *_]):
            return True
        case ast.FunctionDef(args=args) | ast.Lambda(args=args) if args.kwonlyargs or args.posonlyargs:
            return True
        case ast.ImportFrom(module="__future__", names=names):
            return any(alias.name in ("annotations", "generator_stop") for alias in names)
    return type(node).__name__ in _NEW_NODES or any(getattr(node, field, None) for field in _NEW_FIELDS)


def _has_star(items: list[ast.expr]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)
