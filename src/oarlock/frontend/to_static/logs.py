"""What the translator reports of its work, when asked to."""

import ast
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from oarlock.errors import ArgumentTypeError

__all__ = ["get_code_level", "get_verbosity", "set_code_level", "set_verbosity"]

LOG_AllTransformer = 100


@dataclass
class _Channel:
    variable: str  # of the environment, which gives the level until the program sets one
    chosen: int | None = None
    also_to_stdout: bool = False

    @property
    def level(self) -> int:
        return int(os.environ.get(self.variable, -1)) if self.chosen is None else self.chosen

    def choose(self, level: int | None, also_to_stdout: bool) -> None:
        if not isinstance(level, int | None):
            raise ArgumentTypeError(f"level must be an integer, but got {level!r}")
        self.chosen, self.also_to_stdout = level, also_to_stdout

    def write(self, message: str) -> None:
        logger = logging.getLogger("Dynamic-to-Static")
        logger.setLevel(logging.INFO)
        if logger.hasHandlers():
            logger.info(message)
        else:
            print(message, file=sys.stderr)
        if self.also_to_stdout:
            print(message)


_calls, _code = _Channel("TRANSLATOR_VERBOSITY"), _Channel("TRANSLATOR_CODE_LEVEL")


def set_verbosity(level: int | None = 0, also_to_stdout: bool = False) -> None:
    """From level 1 on, logs each of the program's functions that a translation calls."""
    _calls.choose(level, also_to_stdout)


def set_code_level(level: int | None = LOG_AllTransformer, also_to_stdout: bool = False) -> None:
    """From level 1 on, logs each function's source as it is rewritten.

    Differs: a function is rewritten in one pass, so every level shows the final code.
    """
    _code.choose(level, also_to_stdout)


def get_verbosity() -> int:
    return _calls.level


def get_code_level() -> int:
    return _code.level


def log_call(function: Callable[..., object], outcome: str) -> None:
    if _calls.level > 0:
        _calls.write(f"{function.__module__}.{function.__qualname__} {outcome}")


def log_rewritten(name: str, tree: ast.AST) -> None:
    if _code.level > 0:
        _code.write(f"{name} is rewritten as:\n{ast.unparse(tree)}")
