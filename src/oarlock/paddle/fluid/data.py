"""`fluid.data`."""

from collections.abc import Iterable

from oarlock.frontend.layers.tensors import declare_feed
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable


def data(name: str, shape: Iterable[int | None], dtype: DTypeLike = "float32", lod_level: int = 0) -> Variable:
    """Declares a variable to feed. Each feed must match the shape, in which None or -1 stands for any size."""
    return declare_feed(name, shape, dtype=dtype, lod_level=lod_level, stop_gradient=True, need_check_feed=True)
