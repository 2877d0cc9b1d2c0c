"""Importing a library that oarlock does not depend on, with an error that says how to install it."""

import importlib
import importlib.util
from types import ModuleType

from oarlock.errors import OarlockError


class MissingLibraryError(OarlockError, ModuleNotFoundError):
    """An optional library is not installed."""


def optional_library(module: str, package: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingLibraryError(f"{purpose} needs {package} ({error})", f"Run: pip install {package}") from None
