"""2.6's strided views: a slice or a transpose shows part of another tensor, and a write to either reaches the other.

No memory is shared. A window remembers how it was read from its base, and writes are passed along those links.
"""

import functools
import math
import weakref
from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

from oarlock.eager.tensor import VarBase
from oarlock.frontend import layers
from oarlock.ir.dialect import dialect
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import overwrite, refill

_T = TypeVar("_T", Variable, list[Variable])
Read = Callable[[Variable], Variable]


class _Source(NamedTuple):
    """A window onto a window has the same base, and one more step."""

    base: VarBase
    steps: tuple[tuple[tuple[int, ...], Read], ...]  # each with the shape that it read, since `reshape_` may change it

    @property
    def size(self) -> int:
        return math.prod(self.steps[0][0])

    def read(self, x: Variable) -> Variable:
        for shape, read in self.steps:
            x = read(layers.reshape(x, shape))
        return x

    def base_with(self, window: Variable) -> Variable:
        """The base with the window's values. Reading a tensor of positions shows where they belong."""
        places = self.read(layers.range(0, self.size, 1, "int64"))
        flat, places, values = (layers.reshape(each, [-1]) for each in (self.base, places, window))
        return layers.scatter(flat, places, values)


class _Links:
    """What a tensor was read from, and the windows onto it that are still in use. It hears of each write."""

    __slots__ = ("is_writing", "source", "windows")

    def __init__(self, source: _Source | None = None) -> None:
        self.source, self.is_writing = source, False
        self.windows: dict[int, weakref.ref[VarBase]] = {}

    def __call__(self, x: VarBase) -> None:
        if self.is_writing or not (self.windows or self.source):
            return
        self.is_writing = True
        try:
            for window in [reference() for reference in list(self.windows.values())]:
                if window is not None and (source := _source_to_follow(window, window)):
                    _assign(window, source.read(source.base))
            if self.source and (source := _source_to_follow(x, self.source.base)):
                _assign(source.base, source.base_with(x))
        finally:
            self.is_writing = False


def _links(x: VarBase) -> _Links:
    if x._on_write is None:
        x._on_write = _Links()
    return cast(_Links, x._on_write)


def _source_to_follow(window: VarBase, target: VarBase) -> _Source | None:
    """The window's source, unless the write came from the target, or one end has changed its dtype or size."""
    source = _links(window).source
    if source is None or _links(target).is_writing or 0 in window.shape:
        return None
    return source if (source.base.dtype, math.prod(source.base.shape)) == (window.dtype, source.size) else None


def _assign(x: VarBase, values: Variable) -> None:
    is_trained = x.origin is None and not x.stop_gradient
    (refill if is_trained else overwrite)(x, layers.reshape(values, x.shape))


def windowed(base: Variable, read: Callable[[Variable], _T]) -> _T:
    """Returns `read(base)`, which must only select elements. Where the release has such views, it is linked to base."""
    made = read(base)
    if dialect().has_strided_views and isinstance(base, VarBase):
        if isinstance(made, list):
            for at, each in enumerate(made):
                _link(each, base, functools.partial(_one_of, read, at))
        elif made is not base:
            _link(made, base, read)
    return made


def _one_of(read: Callable[[Variable], list[Variable]], at: int, base: Variable) -> Variable:
    return read(base)[at]


def _link(window: Variable, base: VarBase, read: Read) -> None:
    steps = ((base._data.shape, read),)
    outer = _links(base).source
    source = (
        _Source(outer.base, outer.steps + steps) if outer and outer.base.dtype == base.dtype else _Source(base, steps)
    )
    made, windows, key = cast(VarBase, window), _links(source.base).windows, id(window)
    made._on_write = _Links(source)
    windows[key] = weakref.ref(made, lambda _: windows.pop(key, None))


def unlink(x: Variable) -> None:
    """From now on x and the tensors that it was linked to keep their own values."""
    if isinstance(x, VarBase) and x._on_write:
        for reference in list(_links(x).windows.values()):
            if (window := reference()) is not None:
                _links(window).source = None
        x._on_write = None
