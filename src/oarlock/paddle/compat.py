"""What programs used to run on both Python 2 and Python 3."""

import math
from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentTypeError

__all__ = ["floor_division", "get_exception_message", "long_type", "round", "to_bytes", "to_text"]

int_type = long_type = int


def to_text(obj: object, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Decodes bytes, alone or directly inside a list, set or dict. Anything else stays as it is."""

    def decode(item: object) -> object:
        return item.decode(encoding) if isinstance(item, bytes) else item

    if not isinstance(obj, dict):
        return _convert(obj, decode, inplace)
    decoded = {decode(key): decode(value) for key, value in obj.items()}
    if inplace:
        obj.update(decoded)  # the keys that were bytes stay too, as in Paddle
    return obj if inplace else decoded


def to_bytes(obj: object, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Encodes text, alone or directly inside a list or set."""

    def encode(item: object) -> bytes | None:
        if item is None or isinstance(item, bytes):
            return item
        if not isinstance(item, str):
            raise ArgumentTypeError(f"to_bytes takes text or bytes, but got {type(item).__name__}")
        return item.encode(encoding)

    return _convert(obj, encode, inplace)


def _convert(obj: object, convert: Callable[[object], object], inplace: bool) -> object:
    if not isinstance(obj, (list, set)):
        return convert(obj)
    items = [convert(item) for item in obj]
    if not inplace:
        return items if isinstance(obj, list) else set(items)
    obj.clear()
    (obj.extend if isinstance(obj, list) else obj.update)(items)
    return obj


def round(x: float, d: int = 0) -> float:
    """Rounds a half away from zero, as Python 2 did."""
    if x == 0 or not math.isfinite(x):
        return float(x)
    return math.trunc(x * 10**d + math.copysign(0.5, x)) / 10**d


def floor_division(x: Any, y: Any) -> Any:
    return x // y


def get_exception_message(exc: BaseException) -> str:
    return str(exc)
