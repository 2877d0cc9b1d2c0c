"""`InputSpec`, the description of a function's tensor argument."""

import operator
from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.dialect import dialect
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable


class InputSpec:
    """The shape, dtype and name of an input. A size of None becomes -1."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike | None = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        self.shape = _sizes(shape)
        self.dtype = None if dtype is None else as_dtype(dtype)
        self.name, self.stop_gradient = name, stop_gradient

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
        if not self.shape:
            raise ArgumentError("this InputSpec has no axis to remove")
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
    if not all(size is None or hasattr(size, "__index__") for size in shape):
        raise ArgumentError(f"each size of an InputSpec must be an integer or None, but its shape is {shape!r}")
    if not shape and not dialect().has_zero_dim:
        raise ArgumentError("an InputSpec's shape needs at least one size", "Before Paddle 2.5 a scalar has shape [1].")
    return tuple(-1 if size is None else max(operator.index(size), -1) for size in shape)
