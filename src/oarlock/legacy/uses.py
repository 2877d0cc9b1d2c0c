"""Finds the Paddle names in a module's syntax tree, following aliases, and the libraries and devices it needs."""

import ast
import builtins
import contextlib
import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from typing import NamedTuple

Scope = ChainMap[str, str | None]  # the Paddle name that each variable stands for, if any
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_PYTHON2_BUILTINS = frozenset({
    "basestring", "cmp", "execfile", "file", "long", "raw_input", "reduce", "reload", "unichr", "unicode", "xrange",
})  # fmt: skip
_PYTHON2_METHODS = frozenset({"has_key", "iteritems", "iterkeys", "itervalues"})
_PYTHON2_MODULES = frozenset({"ConfigParser", "Queue", "StringIO", "__builtin__", "cPickle", "cStringIO", "urllib2"})
_FEATURE_TEST = re.compile(r"hasattr|PY[23]|version", re.IGNORECASE)
MISSING_NAME_ERRORS = re.compile(r"\b(Import|ModuleNotFound|Attribute|Name)Error\b")


class Use(NamedTuple):
    name: str
    line: int
    is_module: bool = False  # it must be importable
    guarded: bool = False  # the code expects that it may be absent


class Uses(ast.NodeVisitor):
    def __init__(self, tree: ast.AST, starred: Callable[[str], list[str] | None]) -> None:
        """`starred(module)` lists what `from module import *` gives, for a module of Paddle's."""
        self.found: list[Use] = []
        self.attributes: set[str] = set()
        self.imports: set[tuple[int, str]] = set()  # of other modules than Paddle's, with the number of leading dots
        self.needs: dict[str, int] = {}  # the top-level modules that it cannot start without, each with its line
        self.gpu_lines: dict[int, bool] = {}  # and whether each is under a condition
        self.python2_lines: list[int] = []  # what Python 3 parses but cannot run

        self._starred = starred
        self._scope: Scope = ChainMap()
        self._guarded = self._conditional = False
        self._bound: set[str] = set()
        self._unbound: list[Use] = []
        self._stars: list[str | None] = []  # None for a module whose names are unknown
        self._functions: list[tuple[Function, Scope, bool]] = []
        self._class_depth = 0
        self.visit(tree)
        # A function runs after the code around it, and so sees names that are bound further down.
        for node, outer, guarded in self._functions:
            self._enter(node, outer, guarded)
        self._explain_unbound()

    def _explain_unbound(self) -> None:
        for use in self._unbound if None not in self._stars else ():
            if use.name in self._bound or hasattr(builtins, use.name) or use.name.startswith("_"):
                continue
            if use.name in _PYTHON2_BUILTINS:
                self.python2_lines += [use.line] * (not use.guarded)
            elif self._stars:
                self.found.append(use._replace(name=f"{self._stars[-1]}.{use.name}"))

    @contextlib.contextmanager
    def _within(self, **state: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        yield
        vars(self).update(before)

    def _visit_all(self, *nodes: ast.AST | None) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _bind(self, name: str, meaning: str | None) -> None:
        self._bound.add(name)
        # A fallback, such as `except ImportError: fluid = None`, does not undo the import.
        if meaning or not ((self._guarded or self._conditional) and name in self._scope.maps[0]):
            self._scope[name] = meaning

    def _use(self, name: str, line: int, is_module: bool = False) -> None:
        self.found.append(Use(name, line, is_module, self._guarded))

    def _meaning(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute):
            return (owner := self._meaning(node.value)) and f"{owner}.{node.attr}"
        return self._scope.get(node.id) if isinstance(node, ast.Name) else None

    def _imported(self, module: str, level: int, line: int) -> bool:
        """Records an import, and returns whether it is of Paddle."""
        if not level and module.partition(".")[0] == "paddle":
            self._use(module, line, is_module=True)
            return True
        self.imports.add((level, module))
        is_optional = self._guarded or self._conditional or len(self._scope.maps) > 1
        if not (level or is_optional):
            self.needs.setdefault(module.partition(".")[0], line)
        self.python2_lines += [line] * (module in _PYTHON2_MODULES and not (level or self._guarded))
        return False

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            is_paddle, top = self._imported(alias.name, 0, node.lineno), alias.name.partition(".")[0]
            self._bind(alias.asname or top, (alias.name if alias.asname else top) if is_paddle else None)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = node.module or ""
        is_paddle = self._imported(module, node.level, node.lineno)
        for alias in node.names:
            name = f"{module}.{alias.name}".lstrip(".")
            if alias.name == "*":
                offered = self._starred(module) if is_paddle else None
                self._stars.append(None if offered is None else module)
                for each in offered or ():
                    self._bind(each, f"{module}.{each}")
                continue
            if is_paddle:
                self._use(name, alias.lineno)
            else:
                self.imports.add((node.level, name))
            self._bind(alias.asname or alias.name, name if is_paddle else None)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._bind(node.id, None)
        elif meaning := self._meaning(node):
            self._use(meaning, node.lineno)
        elif node.id not in self._scope:
            self._unbound.append(Use(node.id, node.lineno, guarded=self._guarded))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.attributes.add(node.attr)
        if isinstance(node.ctx, ast.Load) and (meaning := self._meaning(node)):
            self._use(meaning, node.lineno)
        else:
            self.visit(node.value)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self._assign(target, node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit_all(node.annotation, node.value)
        self._assign(node.target, node.value or node.target)

    def _assign(self, target: ast.AST, value: ast.AST) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, self._meaning(value))
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
            for pair in zip(target.elts, value.elts):
                self._assign(*pair)
        else:
            self.visit(target)

    def visit_Call(self, node: ast.Call) -> None:
        called = (self._meaning(node.func) or "").rpartition(".")[2]
        first = str(getattr(node.args[0], "value", "")) if node.args else ""
        if called in ("CUDAPlace", "cuda_places") or (called == "set_device" and first.startswith("gpu")):
            self.gpu_lines[node.lineno] = self._conditional
        if isinstance(node.func, ast.Attribute) and node.func.attr in _PYTHON2_METHODS and not self._guarded:
            # `six.iteritems(table)` is no sign, and has one argument more.
            self.python2_lines += [node.lineno] * (len(node.args) == (node.func.attr == "has_key"))
        self.generic_visit(node)

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        test = " ".join(str(getattr(each, "id", getattr(each, "attr", ""))) for each in ast.walk(node.test))
        branches = [*node.body, *node.orelse] if isinstance(node, ast.If) else [node.body, node.orelse]
        with self._within(
            _guarded=self._guarded or bool(_FEATURE_TEST.search(test)),
            _conditional=self._conditional or "__name__" not in test,
        ):
            self._visit_all(*branches)

    visit_IfExp = visit_If

    def visit_Try(self, node: ast.Try) -> None:
        caught = " ".join(ast.unparse(each.type) if each.type else "Exception" for each in node.handlers)
        # `except Exception` counts as expecting a missing name only around imports.
        imports = any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in node.body)
        with self._within(
            _guarded=self._guarded or bool(MISSING_NAME_ERRORS.search(caught)) or (imports and "Exception" in caught)
        ):
            self._visit_all(*node.body)
            with self._within(_conditional=True):
                self._visit_all(*node.handlers)
        self._visit_all(*node.orelse, *node.finalbody)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._bound.add(node.name or "")
        self.generic_visit(node)

    def visit_FunctionDef(self, node: Function) -> None:
        self._visit_all(*node.args.defaults, *node.args.kw_defaults, *getattr(node, "decorator_list", ()))
        if not isinstance(node, ast.Lambda):
            self._bind(node.name, None)
        self._functions.append((node, ChainMap(*self._scope.maps[self._class_depth :]), self._guarded))

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def _enter(self, function: Function, outer: Scope, guarded: bool) -> None:
        self._scope, self._guarded = outer.new_child(), guarded
        for each in ast.iter_child_nodes(function.args):
            if isinstance(each, ast.arg):
                self._bind(each.arg, None)
        self._visit_all(*(function.body if isinstance(function.body, list) else [function.body]))

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit_all(*node.decorator_list, *node.bases, *node.keywords)
        with self._within(_scope=self._scope.new_child(), _class_depth=self._class_depth + 1):
            self._visit_all(*node.body)
        self._bind(node.name, None)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> None:
        with self._within(_scope=self._scope.new_child()):
            for each in node.generators:
                self._visit_all(each.iter, each.target, *each.ifs)
            self._visit_all(*([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]))

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    def visit_Constant(self, node: ast.Constant) -> None:
        """Does nothing, because the inherited method is slow."""
