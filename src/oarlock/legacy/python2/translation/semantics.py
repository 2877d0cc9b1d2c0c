"""Makes a tree mean what it meant in Python 2. Whatever depends on a value's type is left to a helper at run time."""

import ast
from collections.abc import Collection

from oarlock.legacy.python2.runtime.attributes import CHANGED, REMOVED
from oarlock.legacy.python2.translation.comprehensions import Unscoper
from oarlock.legacy.python2.translation.trees import as_target, assign, helper, in_scope, name, place, snippet

_CAUGHT = "exception'"


def preserve_semantics(tree: ast.AST, futures: Collection[str], tuple_parameters: dict[str, str]) -> ast.AST:
    tree = _Semantics("division" in futures, tuple_parameters).visit(Unscoper().visit(tree))
    place(tree)
    return tree


class _Semantics(ast.NodeTransformer):
    def __init__(self, true_division: bool, tuple_parameters: dict[str, str]) -> None:
        self._true_division = true_division
        self._tuple_parameters = tuple_parameters
        self._globals: list[str] = []
        self._in_function = False

    def _divides(self, node: ast.BinOp | ast.AugAssign) -> bool:
        return isinstance(node.op, ast.Div) and not self._true_division

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        node.left, node.right = self.visit(node.left), self.visit(node.right)
        return ast.copy_location(helper("divide", node.left, node.right), node) if self._divides(node) else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        target = node.target
        if self._divides(node):
            if isinstance(target, ast.Name):
                return ast.copy_location(assign(target, helper("divide_in_place", name(target.id), node.value)), node)
            target.value = helper("division_target", target.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        job = "removed" if node.attr in REMOVED else "method" if node.attr in CHANGED else None
        if job is None or not isinstance(node.ctx, ast.Load):
            return node
        return ast.copy_location(helper(job, node.value, ast.Constant(node.attr)), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in ("str", "bytes", "bytearray"):
            node.func = helper("constructor", node.func)
        match node:
            case ast.Call(func=ast.Attribute(attr="sum"), args=[ast.GeneratorExp()], keywords=[]):
                node.func = helper("generator_sum", node.func)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value:
            case ast.Constant(value=str(docstring)):  # which must be valid Unicode
                node.value.value = docstring.encode("utf-8", "replace").decode()
        return self.generic_visit(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        """In Python 2 the target may be a tuple or an attribute, and a name stays bound after the handler."""
        match node.type:
            case ast.Call(func=ast.Name(id="__py2_caught__"), args=[kinds, target]):
                value = helper("arguments", name(_CAUGHT)) if hasattr(target, "elts") else name(_CAUGHT)
                node.type, node.name = kinds, _CAUGHT
                node.body.insert(0, assign(target, value))
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if not (self._in_function and node.names[0].name == "*"):
            return node
        return ast.copy_location(snippet(f"__py2_exec__({ast.unparse(node)!r}, globals())"), node)

    def visit_Global(self, node: ast.Global) -> ast.AST:
        """Moves the statement to the top of its scope, since Python 2 let it follow a use of the name."""
        self._globals += node.names
        return ast.copy_location(ast.Pass(), node)

    def _scope(self, node: ast.Module | ast.FunctionDef | ast.ClassDef) -> int:
        """Visits it, and returns where its body goes on after the docstring and the declarations."""
        around = self._globals, self._in_function
        self._globals, self._in_function = [], not isinstance(node, ast.Module)
        self.generic_visit(node)
        start = int(ast.get_docstring(node, clean=False) is not None)
        start += sum(isinstance(each, ast.ImportFrom) and each.module == "__future__" for each in node.body)
        if self._globals:
            node.body.insert(start, ast.Global(self._globals))
            start += 1
        self._globals, self._in_function = around
        return start

    def visit_Module(self, node: ast.Module) -> ast.AST:
        self._scope(node)
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self._scope(node)
        for statement in node.body:
            match statement:
                case ast.Assign(targets=[ast.Name(id="__metaclass__")], value=metaclass):
                    node.keywords = [ast.keyword("metaclass", metaclass)]
        node.decorator_list.append(name("__py2_class__"))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        start = self._scope(node)
        if any(isinstance(each, ast.Yield) for each in in_scope(node.body)):
            guard = snippet("try: pass\nexcept StopIteration: return")  # which used to end a generator quietly
            guard.body, node.body[start:] = node.body[start:], [guard]
        node.body[start:start] = [assign(pattern, value) for pattern, value in self._tuples(node)]
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        loops = [
            ast.comprehension(as_target(pattern), ast.List([value], ast.Load()), [], 0)
            for pattern, value in self._tuples(node)
        ]
        if loops:
            node.body = ast.Subscript(ast.ListComp(node.body, loops), ast.Constant(0), ast.Load())
        return node

    def _tuples(self, function: ast.FunctionDef | ast.Lambda) -> list[tuple[ast.expr, ast.Name]]:
        names = [each.arg for each in function.args.args if each.arg in self._tuple_parameters]
        return [(snippet(self._tuple_parameters[each], "eval"), name(each)) for each in names]
