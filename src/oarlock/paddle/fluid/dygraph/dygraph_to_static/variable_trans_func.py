"""Ways to make Variables, which programs import from here."""

from collections.abc import Sequence
from typing import Any

from oarlock.frontend.to_static.scalars import as_number, plain
from oarlock.ir.defaults import default_main_program
from oarlock.ir.variable import Variable


def data_layer_not_check(
    name: str, shape: Sequence[int | None], dtype: Any = "float32", lod_level: int = 0
) -> Variable:
    """As `fluid.data`, but a feed of another shape is accepted."""
    block = default_main_program().global_block()
    return block.create_var(name=name, shape=shape, dtype=dtype, lod_level=lod_level, stop_gradient=True, is_data=True)


def to_static_variable(x: Any) -> Any:
    """A Python number as a tensor of bool, int64 or float64. Anything else stays as it is."""
    return plain(as_number(x)) if isinstance(x, (int, float)) else x
