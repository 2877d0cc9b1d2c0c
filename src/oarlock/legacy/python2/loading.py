"""The hooks through which Python 2 modules and scripts are loaded. Translated code is never written to a file."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from oarlock import settings
from oarlock.legacy.python2 import choice

# runpy asks a loader for code and runs it itself, but a frame's builtins must be in place before it starts.
_STARTER = compile("__loader__.start(globals())", "<oarlock python2>", "exec")


class Loader(SourceFileLoader):
    """Loads a local file, translating it if it is Python 2. Python 3 is loaded and cached as usual."""

    _translated: CodeType | None = None

    def get_code(self, fullname: str) -> CodeType | None:
        if settings.current().python == 2:
            code = choice.translated(self.get_data(self.path), self.path)
            if isinstance(code, CodeType):
                self._translated = code
                return _STARTER
        try:
            return super().get_code(fullname)
        except SyntaxError as error:
            self._translated = choice.as_python2(self.get_data(self.path), self.path, error)
            if self._translated is None:
                raise error.with_traceback(None) from None
            choice.advise_flag(self.path, error)
            return _STARTER

    def start(self, names: dict[str, object]) -> None:
        from oarlock.legacy.python2 import builtins

        assert self._translated is not None
        builtins.prepare_streams()
        names["__builtins__"] = builtins.NAMESPACE
        exec(self._translated, names)


class ModuleFinder:
    """Stands just before Python's own finder of files, and changes only the loader of local sources."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if settings.current().python == 3:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and choice.is_local(spec.origin):
            spec.loader = Loader(name, spec.origin)
            return spec
        # Answering saves a second search, unless another finder has since come between the two.
        return spec if sys.meta_path[sys.meta_path.index(self) + 1] is PathFinder else None


class Script(Loader):
    """A path hook. `python FILE`, runpy and multiprocessing all offer a script to these, in case it is an archive."""

    def __init__(self, path: str) -> None:
        python = settings.current().python
        if python == 3 or not (os.path.isfile(path) and choice.is_local(path)):
            raise ImportError("not a local script")
        source = Path(path).read_bytes()
        if python == 2:
            code: CodeType | SyntaxError | None = choice.translated(source, path)
        else:
            code = (error := choice.python3_error(source, path)) and choice.as_python2(source, path, error)
        if not isinstance(code, CodeType):
            raise ImportError("not Python 2")
        super().__init__("__main__", path)
        self._translated = code

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        return spec_from_file_location(name, self.path, loader=self) if name == "__main__" else None

    def get_code(self, fullname: str) -> CodeType:
        return _STARTER

    def start(self, names: dict[str, object]) -> None:
        """Runs the script, after undoing the set-up that Python made for what it took to be an archive."""
        folder = os.path.dirname(os.path.realpath(self.path))
        sys.path[:1] = [] if sys.path[1:2] == [folder] else [folder]
        sys.path_importer_cache.pop(self.path, None)
        names.update(__spec__=None, __package__=None, __cached__=None)
        settings.switch(settings.current()._replace(python=2))
        super().start(names)


def install() -> None:
    if Script not in sys.path_hooks:
        sys.path_hooks.append(Script)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), ModuleFinder())
