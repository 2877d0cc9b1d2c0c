"""Finds a function's source, and makes the rewritten function from it."""

import ast
import copy
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from oarlock.errors import is_internal
from oarlock.frontend.to_static.logs import log_rewritten
from oarlock.frontend.to_static.rewrite import rewritten
from oarlock.frontend.to_static.syntax import RUNTIME, FunctionNode, from_template, parameters


def is_user_module(namespace: dict[str, Any]) -> bool:
    """Whether a module's code should be translated. An installed package counts only if it uses Paddle."""
    file, package = namespace.get("__file__") or "", str(namespace.get("__name__")).partition(".")[0]
    if is_internal(file) or (package in sys.stdlib_module_names and (not file or file.startswith(sys.base_prefix))):
        return False
    return "-packages" not in file or any(map(_is_oarlocks, list(namespace.values())))


def _is_oarlocks(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.startswith("oarlock")
    return isinstance(value, (type, FunctionType)) and str(value.__module__).startswith("oarlock")


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def _compiled(tree: ast.Module, file: str) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they were given when the file was first compiled
        return compile(tree, file, "exec", dont_inherit=True)


@functools.lru_cache(maxsize=32)
def _parsed(source: str, file: str) -> list[tuple[FunctionNode, str | None, CodeType]]:
    """Each function of a file, with the class that it is in and what it compiles to."""

    def functions(node: ast.AST, owner: str | None) -> Iterator[tuple[FunctionNode, str | None]]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, (ast.FunctionDef, ast.Lambda)):
                yield child, owner
            yield from functions(child, child.name if isinstance(child, ast.ClassDef) else owner)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
            renumbered = ast.parse(source)
        # A code object knows only its first line, which lambdas may share, so each gets one of its own.
        counterparts = [node for node, _ in functions(renumbered, None)]
        for line, node in enumerate(counterparts, source.count("\n") + 2):
            if isinstance(node, ast.Lambda):
                node.lineno = node.end_lineno = line
        codes = {(each.co_name, each.co_firstlineno): each for each in nested_codes(_compiled(renumbered, file))}
    except SyntaxError:
        return []
    return [
        (*each, codes[place]) for each, place in zip(functions(tree, None), map(_place, counterparts)) if place in codes
    ]


def _fingerprint(code: CodeType) -> list[object]:
    """Summarizes bytecode, to detect an edited source. It omits the details that depend on the enclosing code."""
    steps = (step for each in nested_codes(code) for step in dis.get_instructions(each))
    kept = ("BINARY", "INPLACE", "COMPARE", "UNARY", "CONTAINS", "IS_", "LOAD", "STORE", "POP_JUMP", "JUMP_IF")
    return [
        step.opname if step.argval is None or "JUMP" in step.opname else step.argval
        for step in steps
        if step.opname.startswith(kept) and not isinstance(step.argval, CodeType)
    ]


def _exact_bytecode(code: CodeType) -> list[object]:
    """Describes bytecode in enough detail to tell apart the lambdas on one line."""
    return [
        (
            (each.co_varnames, each.co_argcount, each.co_flags),
            [(step.opname, step.arg) for step in dis.get_instructions(each) if step.opname != "NOP"],
            [repr(constant) for constant in each.co_consts if not isinstance(constant, CodeType)],
        )
        for each in nested_codes(code)
    ]


def rewritten_tree(function: FunctionType) -> tuple[FunctionNode, str | None] | None:
    """Returns the rewritten syntax tree and the name of its class, or None if the source is missing or was edited."""
    code = function.__code__
    functions = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)), code.co_filename)
    found = [each for each in functions if _place(each[0]) == (code.co_name, code.co_firstlineno)]
    # An import hook that adds names of its own to the code leaves nothing to compare with.
    is_instrumented = not all(name.replace(".", "_").isidentifier() for name in code.co_names if name)
    same = [each for each in found if is_instrumented or _fingerprint(each[2]) == _fingerprint(code)]
    if len(same) > 1:
        same = [each for each in same if _exact_bytecode(each[2]) == _exact_bytecode(code)]
    if not same:
        return None
    node, owner = copy.deepcopy(same[0][0]), same[0][1]
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
    return rewritten(node, "__class__" in code.co_freevars), owner


def _place(node: FunctionNode) -> tuple[str, int]:
    return getattr(node, "name", "<lambda>"), min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


_codes: dict[tuple[str, CodeType], CodeType | None] = {}
_made: set[int] = set()  # the ids of those


def _rewritten_code(function: FunctionType) -> CodeType | None:
    if (found := rewritten_tree(function)) is None:
        return None
    (node, owner), old = found, function.__code__
    log_rewritten(function.__qualname__, node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for each in parameters(node):
        each.annotation = None
    if isinstance(node, ast.Lambda):
        statement: ast.stmt = ast.copy_location(ast.Expr(node), node)
    else:
        statement = node
        node.name, node.returns = f"{RUNTIME}_function", None  # its own name must mean what it did
    # The def makes the free variables free again, and the class mangles private names as before.
    template = f"def outer({', '.join([RUNTIME, *old.co_freevars])}):\n FUNCTION"
    body = from_template(template, node, FUNCTION=statement)
    if owner:
        body = from_template(f"class {owner}:\n BODY", node, BODY=body)
    codes = nested_codes(_compiled(ast.Module(body, []), old.co_filename))
    code = next(each for each in codes if each.co_name in (f"{RUNTIME}_function", "<lambda>"))
    return code.replace(co_name=old.co_name)


def converted(function: FunctionType, runtime: SimpleNamespace) -> FunctionType | None:
    """Returns the rewritten function, sharing the original's globals, closure and defaults. None without source."""
    old = function.__code__
    if RUNTIME in old.co_freevars or id(old) in _made:
        return function
    if (key := (old.co_filename, old)) not in _codes:
        _codes[key] = _rewritten_code(function)
        _made.add(id(_codes[key]))
    code = _codes[key]
    return code and rebuilt(function, code, {RUNTIME: CellType(runtime)})


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or ()))


def rebuilt(function: FunctionType, code: CodeType, cells: dict[str, CellType]) -> FunctionType:
    closure = tuple(map((cells_of(function) | cells).__getitem__, code.co_freevars))
    duplicate = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    duplicate.__kwdefaults__ = function.__kwdefaults__
    return duplicate
