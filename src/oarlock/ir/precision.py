"""`autocast`: the requested precision, and the dtype that each operator then runs in. All threads share it."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.dispatch import intercept
from oarlock.ir.schema import OpDef, Slot
from oarlock.ir.types import VarType, as_dtype

LOW = frozenset({VarType.BF16, VarType.FP16})

_blocks: list[VarType] = []  # float32 for one that is disabled
active: VarType | None = None  # what `current` gives, for callers that cannot afford a call
forced: tuple[frozenset[str], frozenset[str]] = frozenset(), frozenset()  # operators made low, and float32
rounded: dict[Any, Any] = {}  # dygraph's copies of weights; whatever changes a weight in place empties it


class autocast(contextlib.ContextDecorator):
    """Inside the block or the decorated function, products and convolutions run in "bfloat16" or "float16".

    With `enabled=False` everything runs in float32, even within another such block. Weights stay float32.
    """

    def __init__(self, dtype: DTypeLike = "bfloat16", enabled: bool = True) -> None:
        if callable(dtype) and not isinstance(dtype, type):
            raise ArgumentTypeError('autocast takes a dtype; as a decorator it is @oarlock.autocast("bfloat16")')
        if (low := as_dtype(dtype)) not in LOW:
            raise ArgumentError(f"autocast takes bfloat16 or float16, but got {dtype!r}; enabled=False gives float32")
        self._dtype = low if enabled else VarType.FP32

    def __enter__(self) -> None:
        _blocks.append(self._dtype)
        _update_active()

    def __exit__(self, *_: object) -> None:
        _blocks.pop()
        _update_active()


@contextlib.contextmanager
def forcing(low: Collection[str], float32: Collection[str]) -> Iterator[None]:
    """Overrules the policies of some types of operator, for the dygraph code inside the block."""
    global forced
    previous, forced = forced, (frozenset(low), frozenset(float32))
    try:
        yield
    finally:
        forced = previous


def _update_active() -> None:
    global active
    active = None if LOW.isdisjoint(_blocks) else _blocks[-1]
    intercept("autocast", active is not None)
    if active is None:
        rounded.clear()


def current() -> VarType | None:
    """What decides dygraph's casts: None outside every enabled block, and otherwise the innermost block's dtype."""
    return active


def requested() -> VarType | None:
    """The innermost block's dtype, which for a disabled one is float32."""
    return _blocks[-1] if _blocks else None


def working_dtype(definition: OpDef, wanted: VarType, activations: Collection[VarType]) -> VarType:
    """What an operator computes in, given the dtypes of those float inputs that are not weights."""
    policy = _original(definition).precision
    follows = policy == "widest" and set(activations) == {wanted}
    return wanted if policy == "low" or follows else VarType.FP32


def stays_float32(definition: OpDef, slot: Slot) -> bool:
    return slot.name.partition("@")[0] in _original(definition).float32_slots


def _original(definition: OpDef) -> OpDef:
    return _original(definition.forward) if definition.forward else definition
