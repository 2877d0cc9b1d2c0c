"""Ways to make Variables, which programs import from here."""

from collections.abc import Sequence

from oarlock.frontend.to_static.scalars import as_number, plain
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.defaults import default_main_program
from oarlock.ir.variable import Variable


def data_layer_not_check(
    name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32", lod_level: int = 0
) -> Variable:
    """Like `fluid.data`, but it does not check the shape of what is fed."""
    block = default_main_program().global_block()
    return block.create_var(name=name, shape=shape, dtype=dtype, lod_level=lod_level, stop_gradient=True, is_data=True)


def to_static_variable(x: object) -> object:
    """Converts a Python number to a bool, int64 or float64 tensor. Anything else is returned unchanged."""
    return plain(as_number(x)) if isinstance(x, (int, float)) else x
