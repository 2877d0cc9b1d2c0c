"""Says so, briefly, when a program uses a name that oarlock lacks, or needs a library that is not installed."""

import difflib
import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from oarlock.errors import UNSUPPORTED_ADVICE, OarlockError, UnsupportedNameError

_ROOT = "oarlock.paddle"


class MissingLibraryError(OarlockError, ModuleNotFoundError):
    """An optional library is not installed."""


def optional_library(module: str, package: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingLibraryError(f"{purpose} needs {package} ({error})", f"Run: pip install {package}") from None


def explain_missing_names(computed: Mapping[str, Callable[[], Any]]) -> None:
    """Gives every module of the API tree a `__getattr__`. The top one also gets the computed attributes."""
    for name, module in list(sys.modules.items()):
        if name == _ROOT or name.startswith(f"{_ROOT}."):
            vars(module).setdefault("__getattr__", functools.partial(_get, module, computed if name == _ROOT else {}))


def _get(module: ModuleType, computed: Mapping[str, Callable[[], Any]], name: str) -> Any:
    if name in computed:
        return computed[name]()
    close = difflib.get_close_matches(name, vars(module), n=1, cutoff=0.85) if not name.startswith("__") else []
    advice = f"Did you mean '{close[0]}'? {UNSUPPORTED_ADVICE}" if close else UNSUPPORTED_ADVICE
    raise UnsupportedNameError(f"oarlock has no {module.__name__.removeprefix('oarlock.')}.{name}", advice)
