"""Guesses from a script's source which release it was written for."""

import ast


def guess_release(source: bytes) -> str:
    """2.4 if it uses `paddle.static` or switches modes; 1.6 if it has that release's dygraph layers; otherwise 1.8."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return "1.8"  # running it will say what is wrong
    names = {name for node in nodes for name in _dotted_names(node)}
    if any(
        f"{name}.".startswith(("paddle.static.", "paddle.enable_static.", "paddle.disable_static.")) for name in names
    ):
        return "2.4"
    constructors = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
    takes_name_scope = any(arg.arg == "name_scope" for each in constructors for arg in each.args.args[1:2])
    return "1.6" if takes_name_scope or any(name.endswith("dygraph.save_persistables") for name in names) else "1.8"


def _dotted_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        return (
            [ast.unparse(node)]
            if node.attr in ("static", "enable_static", "disable_static", "save_persistables")
            else []
        )
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []
