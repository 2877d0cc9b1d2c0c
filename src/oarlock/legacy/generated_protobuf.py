"""Imports a `*_pb2.py` that an old protoc wrote, which today's protobuf refuses to run.

Such a file builds each descriptor by hand, but it also holds the whole schema, serialized. That is all that is needed.
"""

import ast
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.endswith("_pb2") else None
        if spec is None or spec.origin is None or type(spec.loader) is not SourceFileLoader:
            return None
        source = spec.loader.get_data(spec.origin)
        if b"serialized_pb=" not in source or b"AddSerializedFile" in source:
            return None
        spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pool
        from google.protobuf.internal import builder

        tree, names = ast.parse(self.get_data(self.path), self.path), vars(module)
        schema = _schema(tree)
        tree.body = list(filter(_imports_a_schema, tree.body))
        exec(compile(tree, self.path, "exec"), names)
        names["DESCRIPTOR"] = file = descriptor_pool.Default().AddSerializedFile(schema)
        builder.BuildMessageAndEnumDescriptors(file, names)
        builder.BuildTopDescriptorsAndMessages(file, module.__name__, names)


def _imports_a_schema(node: ast.stmt) -> bool:
    return isinstance(node, (ast.Import, ast.ImportFrom)) and "_pb2" in ast.unparse(node)


def _schema(tree: ast.Module) -> bytes:
    given = next(node for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg == "serialized_pb")
    text = next(node.value for node in ast.walk(given) if isinstance(node, ast.Constant))
    return text if isinstance(text, bytes) else str(text).encode("latin-1")


def install() -> None:
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())
