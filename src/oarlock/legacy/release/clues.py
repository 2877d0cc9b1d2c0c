"""Collects the evidence of a release in one module's source, with the conditions under which each line runs.

A probe is code that asks whether Paddle has a feature, such as `hasattr(paddle, "enable_static")` or a version test.
"""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.ir import release_names as names
from oarlock.ir.release_names import Releases
from oarlock.legacy.release.versions import releases_within
from oarlock.legacy.uses import MISSING_NAME_ERRORS, Function, Scope, Uses

_LAYER_MODULES = ("paddle.fluid", "paddle.fluid.dygraph", "paddle.fluid.dygraph.nn")
_LAYERS_CHANGED_IN_1_7 = (
    "BatchNorm", "BilinearTensorProduct", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "Embedding",
    "GRUUnit", "GroupNorm", "LayerNorm", "NCE", "Pool2D", "SpectralNorm", "TreeConv",
)  # fmt: skip
_VERSION = re.compile(r"paddle\.(__version__|version\b)")
# Often used with no import of their own, after `from common import *`.
_USUAL_ALIASES = {"paddle": "paddle", "fluid": "paddle.fluid"}


class Context(NamedTuple):
    """The conditions under which a line runs."""

    tests: frozenset[str] = frozenset()  # the names in the conditions around it; PROBE if one asks about Paddle
    owners: tuple[str, ...] = ()  # the function and class around it, which run only if some code refers to them
    is_main: bool = False  # it is under `if __name__ == "__main__"`


PROBE, CONDITION = "<probe>", "<condition>"


class Clue(NamedTuple):
    name: str
    releases: Releases
    line: int
    context: Context


class Import(NamedTuple):
    module: str
    level: int
    context: Context


def parse(source: bytes | str) -> ast.AST:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except SyntaxError:
            from oarlock.legacy.python2 import translation

            return translation.parse(source, "<release>")


class Clues(Uses):
    def __init__(self, tree: ast.AST) -> None:
        self.clues: list[Clue] = []  # one for each use of a Paddle name, even one that every release has
        self.probes: set[tuple[int, str]] = set()  # the lines that ask whether a name exists, with the name
        self.computed_probes: set[int] = set()  # those that ask it of a name in a variable
        self.modules: list[Import] = []
        self.folders: list[str] = []  # the literal ones that it puts on `sys.path`
        self.mentions: set[tuple[str, Context]] = set()  # of variables, and after a dot of attributes
        self.definitions: set[str] = set()  # of functions and classes
        self.derived: list[tuple[str, frozenset[str]]] = []  # variables and functions, with the names they depend on

        self._context, self._is_trying = Context(), False
        self._contexts: dict[ast.AST, Context] = {}  # of the functions, which are visited last
        self._class = ""
        self._originals: dict[str, str] = {}  # of what is imported under another name
        super().__init__(tree, _release_specific_members)

    def imports_oarlock_directly(self) -> bool:
        """Whether it imports `oarlock.paddle` by that name, and so is written for oarlock."""
        return any(each.module.startswith("oarlock.paddle") for each in self.modules)

    def _meaning(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Name) and node.id not in self._scope and None in self._stars:
            return _USUAL_ALIASES.get(node.id)
        return super()._meaning(node)

    def _bind(self, name: str, meaning: str | None) -> None:
        # Where the branches of a probe give a variable two meanings, its uses need only the older.
        if meaning and PROBE in self._context.tests and (other := self._scope.maps[0].get(name)):
            meaning = min(meaning, other, key=lambda each: min(names.releases_with(each)[1]))
        super()._bind(name, meaning)

    def _use(self, name: str, line: int, is_module: bool = False) -> None:
        prefix, releases = names.releases_with(name)
        self.clues.append(Clue(prefix, releases, line, self._context))
        if self._is_trying:
            self.probes.add((line, prefix))

    def visit_Import(self, node: ast.Import) -> None:
        self.modules += [Import(alias.name, 0, self._context) for alias in node.names]
        super().visit_Import(
            ast.copy_location(ast.Import([_without_oarlock_prefix(alias) for alias in node.names]), node)
        )

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = node.module or ""
        self.modules += [Import(f"{module}.{alias.name}".strip("."), node.level, self._context) for alias in node.names]
        self.derived += [(alias.asname, frozenset({alias.name})) for alias in node.names if alias.asname]
        self._originals.update({alias.asname: alias.name for alias in node.names if alias.asname})
        if module == "oarlock":
            super().visit_Import(
                ast.copy_location(ast.Import([each for each in node.names if each.name == "paddle"]), node)
            )
        else:
            plain = ast.ImportFrom(module.removeprefix("oarlock."), node.names, node.level)
            super().visit_ImportFrom(ast.copy_location(plain, node))

    def visit_Name(self, node: ast.Name) -> None:
        self.mentions.add((self._originals.get(node.id, node.id), self._context))
        super().visit_Name(node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if not self._meaning(node):
            self.mentions.add((f".{node.attr}", self._context))
        super().visit_Attribute(node)

    def visit_Call(self, node: ast.Call) -> None:
        called = self._meaning(node.func) or ""
        last = _last_name(node.func)
        if probed := self._probed(node):
            self.probes.update((line, probed) for line in range(node.lineno, (node.end_lineno or 0) + 1))
            if last == "getattr":
                with self._under(frozenset({PROBE})):
                    self._use(probed, node.lineno)
        elif last == "getattr" and (name := self._looked_up(node)):
            self._use(name, node.lineno)
        elif last in ("import_module", "__import__") and (module := _text(node.args[:1])):
            self.modules.append(Import(module, 0, self._context))
            self._imported(module, 0, node.lineno)
        elif last in ("append", "insert") and ast.unparse(node.func).startswith("sys.path."):
            self.folders += filter(None, [_text([each]) for each in ast.walk(node)])
        elif called and (clue := _clue_of_arguments(called, node)):
            self.clues.append(Clue(*clue, node.lineno, self._context))
        if _asks_for_attribute(node) and not _text(node.args[1:2]):
            self.computed_probes.update(range(node.lineno, (node.end_lineno or 0) + 1))
        super().visit_Call(node)

    def _looked_up(self, call: ast.Call) -> str | None:
        owner, name = call.args and self._meaning(call.args[0]), _text(call.args[1:2])
        return f"{owner}.{name}" if owner and name else None

    def _probed(self, call: ast.Call) -> str | None:
        """The Paddle name whose existence the call asks about."""
        if _asks_for_attribute(call):
            return self._looked_up(call)
        module = _text(call.args[:1])
        return module if _last_name(call.func) == "find_spec" and module.startswith("paddle.") else None

    def _names_in(self, expression: ast.AST) -> frozenset[str]:
        found = set()
        for node in ast.walk(expression):
            if isinstance(node, (ast.Name, ast.Attribute)):
                meaning = self._meaning(node)
                found.add(PROBE if _VERSION.match(meaning or "") else "" if meaning else _last_name(node))
            elif isinstance(node, ast.Call) and (self._probed(node) or self._asks_otherwise(node)):
                found.add(PROBE)
        return frozenset(found - {""})

    def _asks_otherwise(self, call: ast.Call) -> bool:
        """Whether the call is an indirect probe, such as `dir(paddle)` or `metadata.version("paddlepaddle")`."""
        lists_names = _last_name(call.func) in ("dir", "vars") and any(map(self._meaning, call.args))
        return lists_names or _text(call.args[:1]).startswith("paddlepaddle")

    def _under(self, tests: frozenset[str]) -> contextlib.AbstractContextManager[None]:
        return self._within(_context=self._context._replace(tests=self._context.tests | tests | {CONDITION}))

    def _assign(self, target: ast.AST, value: ast.AST) -> None:
        # A flag is as often set in the branches of a probe as computed from one.
        sources = self._names_in(value) | (self._context.tests if isinstance(value, ast.Constant) else frozenset())
        targets = target.elts if isinstance(target, ast.Tuple) else [target]
        self.derived += [(_last_name(each), sources) for each in targets if _is_plain(value)]
        super()._assign(target, value)

    def visit_Return(self, node: ast.Return) -> None:
        if node.value is not None and self._context.owners and _is_plain(node.value):
            tests = self._context.tests if isinstance(node.value, ast.Constant) else frozenset()
            self.derived.append((self._context.owners[-1], self._names_in(node.value) | tests))
        self.generic_visit(node)

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        body, others = ([part] if isinstance(part, ast.AST) else part for part in (node.body, node.orelse))
        tests = self._names_in(node.test)
        if tests == {"__name__"}:
            with self._within(_context=self._context._replace(is_main=True)):
                self._visit_all(*body)
            body = []
        with self._under(tests | {PROBE} if "TYPE_CHECKING" in tests else tests), self._within(_conditional=True):
            self._visit_all(*body, *others)
        if self._context.owners and body and isinstance(body[-1], (ast.Return, ast.Continue)):
            self._context = self._context._replace(tests=self._context.tests | tests)  # for the rest of the function

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        with self._under(self._names_in(node)):
            self._visit_all(*node.values[1:])

    def visit_Try(self, node: ast.Try) -> None:
        caught = " ".join(ast.unparse(each.type) if each.type else "Exception" for each in node.handlers)
        recovers = not all(_gives_up(each.body[-1]) for each in node.handlers)
        with self._trying(recovers and _expects_absence(caught, node.body)):
            self._visit_all(*node.body)
            with self._under(frozenset()), self._within(_is_trying=False, _conditional=True):
                self._visit_all(*node.handlers, *node.orelse)
        self._visit_all(*node.finalbody)

    def visit_With(self, node: ast.With) -> None:
        self._visit_all(*node.items)
        first = node.items[0].context_expr
        suppresses = isinstance(first, ast.Call) and _last_name(first.func) == "suppress"
        with self._trying(suppresses and _expects_absence(ast.unparse(first), node.body)):
            self._visit_all(*node.body)

    @contextlib.contextmanager
    def _trying(self, is_probe: bool) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if is_probe:
                stack.enter_context(self._under(frozenset({PROBE})))
                stack.enter_context(self._within(_is_trying=True))
            yield

    def visit_FunctionDef(self, node: Function) -> None:
        name = getattr(node, "name", "")
        is_called_unnamed = name == "forward" or name.startswith("__")
        owners = (*self._context.owners, *filter(None, [self._class, "" if is_called_unnamed else name]))
        self._contexts[node] = self._context._replace(owners=owners)
        self._define(name, getattr(node, "decorator_list", []))
        super().visit_FunctionDef(node)

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def _define(self, name: str, decorators: list[ast.expr]) -> None:
        self.definitions.add(name)
        if decorators:  # which may register it, to be called by some option
            self.mentions.add((name, self._context._replace(tests=self._context.tests | {CONDITION})))

    def _enter(self, function: Function, outer: Scope, guarded: bool) -> None:
        self._context = self._contexts[function]
        super()._enter(function, outer, guarded)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._define(node.name, node.decorator_list)
        with self._within(_class=node.name):
            super().visit_ClassDef(node)


def _release_specific_members(module: str) -> list[str]:
    """The names from `from module import *` that differ between releases."""
    return [*names.members_of(module), *_LAYERS_CHANGED_IN_1_7 * (module in _LAYER_MODULES)]


def _without_oarlock_prefix(alias: ast.alias) -> ast.alias:
    """Turns `import oarlock.paddle.nn as nn` into `import paddle.nn as nn`."""
    return ast.alias(alias.name.removeprefix("oarlock."), alias.asname)


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", getattr(node, "id", ""))


def _text(nodes: Sequence[ast.AST | None]) -> str:
    value = nodes[0].value if nodes and isinstance(nodes[0], ast.Constant) else None
    return value if isinstance(value, str) else ""


def _is_plain(value: ast.AST) -> bool:
    """Whether it could be a flag or a version. A report that merely holds the version is neither."""
    return not isinstance(value, (ast.Dict, ast.JoinedStr, ast.BinOp))


def _gives_up(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(statement, ast.Raise) or (isinstance(call, ast.Call) and _last_name(call.func) == "exit")


def _expects_absence(caught: str, body: list[ast.stmt]) -> bool:
    """Whether a `try` is a probe. `except Exception` is one only around imports, names and calls with no arguments."""
    calls = (node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call))
    does_work = any(call.args or call.keywords for call in calls)
    return bool(MISSING_NAME_ERRORS.search(caught)) or ("Exception" in caught and not does_work)


def _clue_of_arguments(called: str, call: ast.Call) -> tuple[str, Releases] | None:
    keywords = {each.arg: each.value for each in call.keywords}
    if called.endswith(".require_version"):
        given = dict(zip(("min_version", "max_version"), call.args)) | keywords
        least, most = (_text([given.get(name)]) for name in ("min_version", "max_version"))
        bounds = f">={least}" + f",<={most}" * bool(most)
        return f"require_version for {bounds}", releases_within(bounds)
    if called.startswith("paddle.fluid.optimizer.") and (
        new := [name for name in ("grad_clip", "parameter_list") if name in keywords]
    ):
        return f"an optimizer's {new[0]}", names.SINCE_1_7
    module, _, kind = called.rpartition(".")
    if module not in _LAYER_MODULES or kind not in _LAYERS_CHANGED_IN_1_7:
        return None
    first = call.args[0] if call.args else None
    if (
        "name_scope" in keywords
        or _text([first])
        or re.search(r"full_name\(|name_scope", ast.unparse(first or call.func))
    ):
        return f"{called} with a name_scope", names.OLDEST
    if isinstance(first, (ast.Constant, ast.List, ast.Tuple)) or (first is None and None not in keywords):
        return f"{called} with no name_scope", names.SINCE_1_7
    return None


def _asks_for_attribute(call: ast.Call) -> bool:
    function = _last_name(call.func)
    return function == "hasattr" or (function == "getattr" and len(call.args) == 3)
