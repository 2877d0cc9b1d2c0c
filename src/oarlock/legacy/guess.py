"""Guesses from a script's source which release it was written for."""

import ast

_ONLY_IN_2X = frozenset({"static", "enable_static", "disable_static", "to_tensor"})
_IN_1X = frozenset({"fluid", "dataset", "reader", "batch", "compat", "utils", "version", "distributed", "sysconfig"})


def guess_release(source: bytes) -> str:
    """2.4 if it uses that release's top level; 1.6 if it has that release's dygraph layers; otherwise 1.8."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return "1.8"  # running it will say what is wrong
    names = {name for node in nodes for name in _dotted_names(node)}
    tops = {name.split(".")[1] for name in names if name.startswith("paddle.") and not name.startswith("paddle._")}
    # Beside fluid or v2, an unknown name is weak evidence: it may stand in a branch that never runs.
    if tops & _ONLY_IN_2X or (tops - _IN_1X and not tops & {"fluid", "v2"}):
        return "2.4"
    constructors = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
    takes_name_scope = any(arg.arg == "name_scope" for each in constructors for arg in each.args.args[1:2])
    return "1.6" if takes_name_scope or any(name.endswith("dygraph.save_persistables") for name in names) else "1.8"


def _dotted_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        on_paddle = isinstance(node.value, ast.Name) and node.value.id == "paddle"
        return [ast.unparse(node)] if on_paddle or node.attr == "save_persistables" else []
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []
