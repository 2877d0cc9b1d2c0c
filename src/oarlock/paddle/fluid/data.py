"""`fluid.data`."""

from collections.abc import Iterable
from typing import Any

from oarlock.frontend.layers.tensors import declare_feed
from oarlock.ir.variable import Variable


def data(name: str, shape: Iterable[int | None], dtype: Any = "float32", lod_level: int = 0) -> Variable:
    """A variable to feed. The shape is taken as written, with None or -1 for any size, and each feed must fit it."""
    return declare_feed(name, shape, dtype=dtype, lod_level=lod_level, stop_gradient=True, need_check_feed=True)
