"""A tensor's shape during capture: a list that notes which of its sizes the code reads."""

from collections.abc import Callable, Iterator
from typing import Any


class Sizes(list[int]):
    """`read` gains {axis: size} for each one that is looked at."""

    def __init__(self, sizes: list[int], read: dict[int, int]) -> None:
        super().__init__(sizes)
        self._unread, self._read = dict(enumerate(sizes)), read

    def _note(self, index: Any = slice(None)) -> None:
        axes = range(len(self))[index]
        for axis in axes if isinstance(axes, range) else [axes]:
            if axis in self._unread:
                self._read[axis] = self._unread.pop(axis)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        self._note(index)
        return found

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            self._note()
        super().__setitem__(index, value)
        self._unread.pop(range(len(self))[index], None)

    def __iter__(self) -> Iterator[int]:
        self._note()
        return super().__iter__()

    def __radd__(self, other: list[int]) -> list[int]:
        return [*other, *self]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (list(self),)


def _reading_all(name: str) -> Callable[..., Any]:
    def method(self: Sizes, *arguments: Any, **keywords: Any) -> Any:
        for each in (self, *arguments):
            if isinstance(each, Sizes):
                each._note()
        return getattr(list, name)(self, *arguments, **keywords)

    return method


for _name in (
    *(
        "__add__",
        "__contains__",
        "__delitem__",
        "__eq__",
        "__ge__",
        "__gt__",
        "__imul__",
        "__le__",
        "__lt__",
        "__mul__",
    ),
    *("__ne__", "__repr__", "__reversed__", "__rmul__", "clear", "copy", "count", "index", "insert", "pop", "remove"),
    *("reverse", "sort"),
):
    setattr(Sizes, _name, _reading_all(_name))
