"""Dygraph mode."""

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

from oarlock.errors import UNSUPPORTED_ADVICE, UnsupportedError
from oarlock.ir import dispatch
from oarlock.ir.schema import OpDef
from oarlock.paddle.fluid._places import Place
from oarlock.paddle.fluid.framework import in_dygraph_mode as enabled

__all__ = ["enabled", "guard"]


class _Refusing:
    """Appending the operator to a program instead would leave the script to fail later, and obscurely."""

    is_eager = True

    def build(self, definition: OpDef, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"oarlock cannot run {definition.type} in dygraph mode", UNSUPPORTED_ADVICE)


@contextlib.contextmanager
def guard(place: Place | None = None) -> Iterator[None]:
    """Enters dygraph mode, in which `load_dygraph` works and every operator raises."""
    previous = dispatch.current_builder()
    dispatch.switch_builder(_Refusing())
    try:
        yield
    finally:
        dispatch.switch_builder(previous)
