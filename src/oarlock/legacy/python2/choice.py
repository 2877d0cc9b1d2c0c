"""Decides which sources are Python 2. The translator is loaded only for one that may be."""

import functools
import os
import re
import sys
import warnings
from pathlib import Path
from types import CodeType

from oarlock import settings
from oarlock.errors import is_internal

# Not from sysconfig, which imports modules, and so would call the import hook that is asking.
_LIBRARY, _COMMANDS = Path(functools.__file__).parent, Path(sys.executable).parent
_PYTHON3_SHEBANG = re.compile(rb"#!.*python3")


def is_local(path: str) -> bool:
    """Whether the file is the program's own, and not installed."""
    path = os.path.abspath(path)
    if is_internal(path) or "site-packages" in path or "dist-packages" in path:
        return False
    file = Path(path)
    if file.is_relative_to(_LIBRARY) or file.parent == _COMMANDS:
        return False
    return not any(each.stem in _installed_in(each.parent) for each in (file, *file.parents))


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """The top-level names that `pip install --target` has put in the folder."""
    records = (record.read_text("utf-8", "replace") for record in folder.glob("*.dist-info/RECORD"))
    return {name for record in records for name in re.findall(r"^\w+", record, re.MULTILINE)}


def python3_error(source: bytes, path: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError:  # a null byte, which no Python takes
        pass
    return None


@functools.lru_cache(maxsize=2)  # a script is looked at, and then run
def translated(source: bytes, path: str) -> CodeType | SyntaxError:
    from oarlock.legacy.python2.translation import translate

    try:
        return translate(source, path)
    except SyntaxError as error:
        return error


def is_python3_only(source: bytes, path: str) -> bool:
    is_valid = not _PYTHON3_SHEBANG.match(source) and isinstance(translated(source, path), CodeType)
    return not is_valid and python3_error(source, path) is None


def as_python2(source: bytes, path: str, error: SyntaxError) -> CodeType | None:
    """The code of a source that Python 3 refuses with `error`, if it is Python 2."""
    if _PYTHON3_SHEBANG.match(source):
        return None
    code = translated(source, path)
    if isinstance(code, CodeType):
        return code
    # Python 3 stops at the first print statement, which would hide a mistake further down.
    if (code.lineno or 0) > (error.lineno or 0):
        say(f"{_shown(path)} is not Python 2 either: line {code.lineno}: {code.msg}")
    return None


def choose_for_script(path: str, chosen: int | None, reason: str | None) -> None:
    """Settles the language of the program that this script starts.

    `chosen` is the user's flag, and `reason` says why a program that is valid in both is Python 2.
    """
    settings.switch(settings.current()._replace(python=chosen))
    if chosen == 3 or not os.path.isfile(path):
        return
    if not is_local(path):
        if chosen == 2:
            raise SystemExit(f"Error: {path} is installed, and --python2 is only for a program's own files")
        return
    source = Path(path).read_bytes()
    if chosen == 2:
        if isinstance(code := translated(source, path), SyntaxError):
            raise code.with_traceback(None)
    elif (error := python3_error(source, path)) and as_python2(source, path, error):
        say(f"running {_shown(path)} as Python 2{_because(error)}")
        settings.switch(settings.current()._replace(python=2))
    elif reason and not error:
        say(f"running {_shown(path)} as Python 2, because {reason} (--python3 prevents this)")
        settings.switch(settings.current()._replace(python=2))


_advised = False


def advise_flag(path: str, error: SyntaxError) -> None:
    """Says once that a Python 2 module has turned up in a program that was taken for Python 3."""
    global _advised
    if not _advised:
        _advised = True
        say(
            f"importing {_shown(path)} as Python 2{_because(error)}. "
            "If the script is Python 2 too, it needs `oarlock run --python2`."
        )


def _because(error: SyntaxError) -> str:
    return f", because line {error.lineno} is not Python 3" if error.lineno else ""


def _shown(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


@functools.cache
def say(message: str) -> None:
    print(f"oarlock: {message}", file=sys.stderr)
