"""`layers.data`."""

from collections.abc import Iterable
from typing import Any

from oarlock.errors import ArgumentTypeError
from oarlock.ir.defaults import default_main_program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable, as_shape

__all__ = ["data"]


def data(
    name: str,
    shape: Iterable[int | None],
    append_batch_size: bool = True,
    dtype: Any = "float32",
    lod_level: int = 0,
    type: VarType = VarType.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """A variable to feed. A batch axis goes in front unless the shape has an unknown size. Feeds are not checked."""
    sizes = as_shape(shape)
    if append_batch_size and all(size >= 0 for size in sizes):
        sizes = (-1, *sizes)
    return declare_feed(name, sizes, dtype=dtype, lod_level=lod_level, type=type, stop_gradient=stop_gradient)


def declare_feed(name: str, shape: Iterable[int | None], **fields: Any) -> Variable:
    if not isinstance(name, str):
        raise ArgumentTypeError(f"a feed's name must be a string, but got {name!r}")
    return default_main_program().global_block().create_var(name=name, shape=as_shape(shape), is_data=True, **fields)
