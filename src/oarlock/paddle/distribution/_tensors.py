"""How distributions take their parameters, reduce over events and draw noise."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.mode import Untraced, in_dygraph_mode
from oarlock.ir.aliases import ArrayLike, IntOrTensor
from oarlock.ir.dialect import dialect
from oarlock.ir.types import FLOATING, VarType, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import cast_if_needed, rank_of, size_along

Value: TypeAlias = Variable | ArrayLike
Sizes: TypeAlias = Iterable[int]


def parameters(*given: Value) -> list[Variable]:
    """Tensors of one dtype. Numbers, lists and arrays also get one shape, and are float32 unless an array is not."""
    tensors = [each for each in given if isinstance(each, Variable)]
    if tensors:
        return [value_like(each, tensors[0]) for each in given]
    arrays = [each for each in given if isinstance(each, np.ndarray) and each.dtype in (np.float32, np.float64)]
    dtype = arrays[0].dtype.name if arrays else "float32"
    return [_constant(each, dtype) for each in np.broadcast_arrays(*map(_numbers, given))]


def broadcast(*given: Value) -> list[Variable]:
    tensors = parameters(*given)
    shapes = {each.spec.shape for each in tensors}
    return tensors if len(shapes) == 1 and -1 not in shapes.pop() else tensor.broadcast_tensors(tensors)


def value_like(value: Value, parameter: Variable) -> Variable:
    dtype = parameter.dtype if parameter.dtype in FLOATING else VarType.FP32
    return (
        cast_if_needed(value, dtype) if isinstance(value, Variable) else _constant(_numbers(value), dtype_name(dtype))
    )


def _numbers(value: object) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ArgumentTypeError(f"expected a tensor, a number or an array of numbers, but got {type(value).__name__}")
    return array


def _constant(array: np.ndarray, dtype: str) -> Variable:
    made = tensor.to_tensor(array.astype(dtype)) if array.ndim else tensor.full(scalar_or([]), array.item(), dtype)
    return without_gradient(made)


def scalar_or(shape: list[IntOrTensor]) -> list[IntOrTensor]:
    """The shape, which if empty becomes that of a scalar in this release."""
    return shape if shape or dialect().has_zero_dim else [1]


def require_all(holds: Variable, problem: str) -> None:
    """Checks parameters in dygraph mode, where they have values."""
    if in_dygraph_mode() and not holds.numpy().all():
        raise ArgumentError(problem)


def require_axes(argument: str, x: Variable, count: int) -> None:
    if not isinstance(x, Variable):
        raise ArgumentTypeError(f"{argument} must be a tensor, but is {type(x).__name__}")
    if rank_of(x) < count:
        raise ArgumentError(f"{argument} needs {count} or more axes, but is {x.spec}")


def sum_last(x: Variable, count: int = 1, *, keep: bool = False) -> Variable:
    return tensor.sum(x, list(range(-count, 0)), keepdim=keep) if count > 0 else x


def sizes_of(x: Variable) -> list[IntOrTensor]:
    return [size_along(x, axis) for axis in range(rank_of(x))]


def sample_shape(shape: Sizes, like: Variable) -> list[IntOrTensor]:
    """The shape of that many draws of a tensor."""
    if not isinstance(shape, Iterable):
        raise ArgumentTypeError(f"the shape of a sample must be a list or a tuple, but is {type(shape).__name__}")
    return [*shape, *sizes_of(like)]


def uniform_noise(shape: Sizes, like: Variable, low: float = 0.0, high: float = 1.0, seed: int = 0) -> Variable:
    return tensor.uniform(sample_shape(shape, like), like.dtype, low, high, seed)


def open_noise(shape: Sizes, like: Variable) -> Variable:
    """Uniform noise that is never 0 or 1, so that its logarithm, and that of its complement, are finite."""
    return uniform_noise(shape, like, float(np.finfo(np.float32).tiny), 1 - float(np.finfo(np.float32).eps))


def normal_noise(shape: Sizes, like: Variable, seed: int = 0) -> Variable:
    return without_gradient(layers.gaussian_random(sample_shape(shape, like), seed=seed, dtype=like.dtype))


def times_log(x: Variable, y: Variable) -> Variable:
    """x log y, which is 0 wherever x is."""
    return x * tensor.log(y + tensor.cast(tensor.logical_and(x == 0, y == 0), y.dtype))


def detached(x: Variable) -> Variable:
    with Untraced():
        return without_gradient(tensor.assign(x))
