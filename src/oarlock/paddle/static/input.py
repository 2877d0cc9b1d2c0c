"""The inputs of a program."""

from collections.abc import Iterable

from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.input_spec import InputSpec
from oarlock.frontend.layers.tensors import declare_feed
from oarlock.frontend.mode import require_static
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable

__all__ = ["InputSpec", "data"]


def data(name: str, shape: Iterable[int | None], dtype: DTypeLike | None = None, lod_level: int = 0) -> Variable:
    """Declares a variable to feed. The shape is taken as written, with None or -1 for any size; feeds must fit it."""
    require_static("static.data")
    dtype = get_default_dtype() if dtype is None else dtype
    return declare_feed(name, shape, dtype=dtype, lod_level=lod_level, stop_gradient=True, need_check_feed=True)
