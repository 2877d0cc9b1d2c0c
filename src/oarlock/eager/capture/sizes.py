"""A tensor's shape during capture: a list or a tuple that notes which of its sizes the code reads."""

from collections.abc import Callable, Iterable
from typing import Any


class _Noting:
    """`note(axis, size)` hears of each size that is looked at."""

    _plain: Any

    def __init__(self, sizes: Iterable[int], note: Callable[[int, int], None]) -> None:
        self._unread, self._hear = dict(enumerate(sizes)), note

    def _note(self, index: Any = slice(None)) -> None:
        axes = range(self._plain.__len__(self))[index]
        for axis in axes if isinstance(axes, range) else [axes]:
            if axis in self._unread:
                self._hear(axis, self._unread.pop(axis))

    def __getitem__(self, index: Any) -> Any:
        found = self._plain.__getitem__(self, index)
        self._note(index)
        return found

    def __radd__(self, other: object) -> object:
        self._note()
        return NotImplemented  # which leaves `+` and `+=` to the other's own methods

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[object]]:
        return self._plain, (self._plain(self),)


class Sizes(_Noting, list[int]):
    _plain = list

    def __init__(self, sizes: list[int], note: Callable[[int, int], None]) -> None:
        list.__init__(self, sizes)
        super().__init__(sizes, note)

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            self._note()
        list.__setitem__(self, index, value)
        if not isinstance(index, slice):
            self._unread.pop(range(len(self))[index], None)


class FixedSizes(_Noting, tuple[int, ...]):
    _plain = tuple

    def __new__(cls, sizes: tuple[int, ...], note: Callable[[int, int], None]) -> "FixedSizes":
        return tuple.__new__(cls, sizes)


def _reading_all(name: str) -> Callable[..., object]:
    def method(self: _Noting, *arguments: object, **keywords: object) -> object:
        for each in (self, *arguments):
            if isinstance(each, _Noting):
                each._note()
        return getattr(self._plain, name)(self, *arguments, **keywords)

    return method


for _name in (
    "__add__", "__contains__", "__delitem__", "__eq__", "__ge__", "__gt__", "__hash__", "__imul__", "__iter__",
    "__le__", "__lt__", "__mul__", "__ne__", "__repr__", "__reversed__", "__rmul__", "clear", "copy", "count", "index",
    "insert", "pop", "remove", "reverse", "sort",
):  # fmt: skip
    for _kind in (Sizes, FixedSizes):
        if getattr(_kind._plain, _name, None):
            setattr(_kind, _name, _reading_all(_name))
