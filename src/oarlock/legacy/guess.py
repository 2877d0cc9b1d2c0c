"""Guesses from a script's source, and that of the modules beside it that it imports, which release it is for."""

import ast
from collections.abc import Iterator
from pathlib import Path

_ONLY_IN_2X = frozenset({"static", "enable_static", "disable_static", "to_tensor", "DataParallel"})
_IN_1X = frozenset({"fluid", "dataset", "reader", "batch", "compat", "utils", "version", "distributed", "sysconfig"})
_IN_V2 = frozenset({"proto", "trainer", "trainer_config_helpers"})
_MOST_MODULES = 200
_OF_BOTH_FORMS = frozenset({
    "BatchNorm", "BilinearTensorProduct", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "Embedding",
    "GRUUnit", "GroupNorm", "LayerNorm", "NCE", "Pool2D", "SpectralNorm", "TreeConv",
})  # fmt: skip
_OF_ONE_RELEASE = {"FC": "1.6", **dict.fromkeys(("Dropout", "LayerList", "Linear", "Sequential"), "1.8")}


def guess_release(source: bytes, script: Path | None = None, root: Path | None = None) -> str:
    """2.4 if it uses that release's top level; 1.6 if it has that release's dygraph layers; otherwise 1.8.

    `root` is the folder that its imports are found in.
    """
    nodes = _nodes(source)
    names = {name for node in nodes for name in _dotted_names(node)}
    tops = {name.split(".")[1] for name in names if name.startswith("paddle.") and not name.startswith("paddle._")}
    # Beside fluid or v2, an unknown name is weak evidence: it may stand in a branch that never runs.
    if tops & _ONLY_IN_2X or (tops - _IN_1X - _IN_V2 and not tops & {"fluid", "v2"} and _imports_paddle(nodes)):
        return "2.4"
    for module in _with_imported(nodes, script, root):
        if len(shown := set(_releases_of_layers(module))) == 1:
            return shown.pop()
    # Many programs kept the argument after 1.6, so it counts only if no built-in layer says otherwise.
    constructors = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
    takes_name_scope = any(arg.arg == "name_scope" for each in constructors for arg in each.args.args[1:2])
    return "1.6" if takes_name_scope or any(name.endswith("dygraph.save_persistables") for name in names) else "1.8"


def _imports_paddle(nodes: list[ast.AST]) -> bool:
    """Otherwise `paddle` is just a variable, which could hold any release or anything else."""
    imports = (node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom)))
    return any(name.partition(".")[0] == "paddle" for node in imports for name in _dotted_names(node))


def _nodes(source: bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(_tree(source)))
    except (SyntaxError, ValueError):
        return []  # running it will say what is wrong


def _tree(source: bytes) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:
        from oarlock.legacy.python2.translation import parse

        return parse(source, "<guess>")


def _dotted_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        on_paddle = isinstance(node.value, ast.Name) and node.value.id == "paddle"
        return [ast.unparse(node)] if on_paddle or node.attr == "save_persistables" else []
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module or ''}.{alias.name}" for alias in node.names]
    return []


def _with_imported(nodes: list[ast.AST], script: Path | None, root: Path | None) -> Iterator[list[ast.AST]]:
    """The script's nodes, then those of each local module, nearest first."""
    yield nodes
    if script is None or root is None:
        return
    paths = list(dict.fromkeys([script, *_local_imports(nodes, script, root)]))
    for position, path in enumerate(paths):
        if 0 < position <= _MOST_MODULES:
            try:
                source = path.read_bytes()
            except OSError:
                continue
            if b"paddle" in source or path.name == "__init__.py":
                yield (found := _nodes(source))
                paths += [each for each in dict.fromkeys(_local_imports(found, path, root)) if each not in paths]


def _local_imports(nodes: list[ast.AST], importer: Path, root: Path) -> Iterator[Path]:
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            level = getattr(node, "level", 0)
            for name in _dotted_names(node):
                folder = importer.parent.joinpath(*[".."] * (level - 1)).resolve() if level else root
                for part in filter(str.isidentifier, name.split(".")):
                    yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
                    folder /= part


def _releases_of_layers(nodes: list[ast.AST]) -> Iterator[str]:
    imported = {
        alias.asname or alias.name: alias.name
        for node in nodes
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("paddle.fluid")
        for alias in node.names
    }
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if isinstance(call.func, ast.Attribute) and call.func.attr[:1].isupper():
            owner = ast.unparse(call.func.value).split(".")
            kind = call.func.attr if {"fluid", "dygraph"}.intersection(owner) else ""
        else:
            kind = imported.get(getattr(call.func, "id", ""), "")
        if kind in _OF_ONE_RELEASE:
            yield _OF_ONE_RELEASE[kind]
        elif kind in _OF_BOTH_FORMS and (release := _release_of_arguments(call)):
            yield release


def _release_of_arguments(call: ast.Call) -> str | None:
    keywords = {each.arg for each in call.keywords}
    if not call.args:
        return "1.6" if "name_scope" in keywords else None if None in keywords else "1.8"
    first = call.args[0]
    if isinstance(first, (ast.Constant, ast.List, ast.Tuple)):
        return "1.6" if isinstance(getattr(first, "value", None), str) else "1.8"
    return "1.6" if any(sign in ast.unparse(first) for sign in ("full_name()", "name_scope")) else None
