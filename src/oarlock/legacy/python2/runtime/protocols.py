"""Python 2's special methods, and its sorting by a comparison."""

import abc
import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any

_RENAMED = {"next": "__next__", "__nonzero__": "__bool__", "__div__": "__truediv__", "__rdiv__": "__rtruediv__"}


def adapt_class(cls: object) -> object:
    if not isinstance(cls, type):  # a metaclass may return anything
        return cls
    own = vars(cls)
    added: dict[str, object] = {new: own[old] for old, new in _RENAMED.items() if inspect.isfunction(own.get(old))}
    if "__nonzero__" in own:
        added["__bool__"] = lambda self: bool(self.__nonzero__())
    if "__cmp__" in own:
        added |= {f"__{name}__": _by_cmp(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    for name in added.keys() - own.keys():
        setattr(cls, name, added[name])
    if "__eq__" in own and own.get("__hash__", True) is None:  # Python 3 has just made it unhashable
        del cls.__hash__
    return abc.update_abstractmethods(cls) if added else cls


def _by_cmp(holds: Callable[[int, int], bool]) -> Callable[..., object]:
    def compare(self: Any, other: object) -> object:
        order = self.__cmp__(other)
        return order if order is NotImplemented else holds(order, 0)

    return compare


def cmp(left: Any, right: object) -> int:
    return 0 if left == right else -1 if left < right else 1


def sort(
    items: list, cmp: Callable[..., int] | None = None, key: Callable | None = None, reverse: bool = False
) -> None:
    compared = functools.cmp_to_key(cmp) if cmp else None
    list.sort(items, key=(lambda item: compared(key(item))) if compared and key else compared or key, reverse=reverse)


def sorted_list(
    iterable: Iterable, cmp: Callable[..., int] | None = None, key: Callable | None = None, reverse: bool = False
) -> list:
    sort(items := list(iterable), cmp, key, reverse)
    return items


def raised(kind: Any, value: object, trace: TracebackType | None = None) -> BaseException:
    """What `raise kind, value, trace` raises."""
    if isinstance(kind, BaseException) and value is None:
        error = kind
    elif isinstance(value, kind):
        error = value
    else:
        error = kind(*value) if isinstance(value, tuple) else kind() if value is None else kind(value)
    return error if trace is None else error.with_traceback(trace)
