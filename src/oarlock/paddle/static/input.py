"""The inputs of a program."""

import operator
from collections.abc import Iterable, Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.layers.tensors import declare_feed
from oarlock.frontend.mode import require_static
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable


def data(name: str, shape: Iterable[int | None], dtype: DTypeLike | None = None, lod_level: int = 0) -> Variable:
    """Declares a variable to feed. The shape is taken as written, with None or -1 for any size; feeds must fit it."""
    require_static("static.data")
    dtype = get_default_dtype() if dtype is None else dtype
    return declare_feed(name, shape, dtype=dtype, lod_level=lod_level, stop_gradient=True, need_check_feed=True)


class InputSpec:
    """The shape, dtype and name of an input. A size of None becomes -1."""

    def __init__(
        self, shape: Sequence[int | None], dtype: DTypeLike | None = "float32", name: str | None = None
    ) -> None:
        self.shape = _sizes(shape)
        self.dtype = None if dtype is None else as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Variable, name: str | None = None) -> "InputSpec":
        if not isinstance(tensor, Variable):
            raise ArgumentError(f"InputSpec.from_tensor takes a Tensor, but got {type(tensor).__name__}")
        return cls(tensor.shape, tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray, name: str | None = None) -> "InputSpec":
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> "InputSpec":
        """Puts an axis in front, in place."""
        sizes = batch_size if isinstance(batch_size, (list, tuple)) else [batch_size]
        if len(sizes) != 1:
            raise ArgumentError(f"batch_size must be one integer, but got {batch_size!r}")
        self.shape = _sizes([*sizes, *self.shape])
        return self

    def unbatch(self) -> "InputSpec":
        """Removes the first axis, in place."""
        self.shape = _sizes(self.shape[1:])
        return self

    def __repr__(self) -> str:
        dtype = None if self.dtype is None else f"paddle.{self.dtype.name.lower().replace('fp', 'float')}"
        return f"{type(self).__name__}(shape={self.shape}, dtype={dtype}, name={self.name})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((tuple(self.shape), self.dtype))


def _sizes(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, (list, tuple)):
        raise ArgumentTypeError(f"an InputSpec's shape must be a list or a tuple, but got {shape!r}")
    if not shape or not all(size is None or hasattr(size, "__index__") for size in shape):
        raise ArgumentError(f"an InputSpec's shape needs at least one size, each an integer or None, but is {shape!r}")
    return tuple(-1 if size is None else max(operator.index(size), -1) for size in shape)
