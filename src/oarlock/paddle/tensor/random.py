"""Random tensors."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.ir.aliases import DTypeLike, ShapeOrTensor
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, broadcast_together, cast_if_needed, dtype_or_default, tensor_of, unary

__all__ = [
    "bernoulli", "multinomial", "normal", "poisson", "rand", "randint", "randint_like", "randn", "randperm",
    "standard_normal", "uniform",
]  # fmt: skip

bernoulli, poisson = unary("bernoulli"), unary("poisson")


def multinomial(x: Variable, num_samples: int = 1, replacement: bool = False, name: Name = None) -> Variable:
    return apply("multinomial", {"X": x}, {"num_samples": num_samples, "replacement": replacement}, name)


def uniform(
    shape: ShapeOrTensor,
    dtype: DTypeLike | None = None,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    name: Name = None,
) -> Variable:
    return without_gradient(layers.uniform_random(shape, dtype_or_default(dtype), min, max, seed))


def rand(shape: ShapeOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return uniform(shape, dtype, 0.0, 1.0)


def gaussian(
    shape: ShapeOrTensor, mean: float = 0.0, std: float = 1.0, dtype: DTypeLike | None = None, name: Name = None
) -> Variable:
    return without_gradient(layers.gaussian_random(shape, mean, std, dtype=dtype_or_default(dtype)))


def standard_normal(shape: ShapeOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return gaussian(shape, dtype=dtype)


randn = standard_normal


def normal(mean: float | Variable = 0.0, std: float | Variable = 1.0, shape: Any = None, name: Name = None) -> Variable:
    """Draws from a normal distribution. If `mean` or `std` is a tensor, it gives the shape."""
    tensors = [each for each in (mean, std) if isinstance(each, Variable)]
    if not (isinstance(mean, Variable) or isinstance(std, Variable)):
        return gaussian(shape, mean, std)
    mean, std = broadcast_together(*(tensor_of(each, tensors[0].dtype) for each in (mean, std)))
    sizes = layers.shape(mean) if -1 in mean.spec.shape else mean.shape
    return without_gradient(gaussian(sizes, dtype=mean.dtype) * std + mean)


def randint(
    low: int = 0,
    high: int | None = None,
    shape: ShapeOrTensor = (1,),
    dtype: DTypeLike | None = None,
    name: Name = None,
) -> Variable:
    """Draws integers from [low, high), or with no `high` from [0, low)."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise ArgumentError(f"randint needs low below high, but got {low} and {high}")
    attrs = {"shape": shape, "low": low, "high": high, "dtype": as_dtype("int64" if dtype is None else dtype)}
    return without_gradient(apply("randint", {}, attrs, name))


def randint_like(
    x: Variable, low: int = 0, high: int | None = None, dtype: DTypeLike | None = None, name: Name = None
) -> Variable:
    sizes = layers.shape(x) if -1 in x.spec.shape else x.shape
    return cast_if_needed(randint(low, high, sizes), x.dtype if dtype is None else dtype)


def randperm(n: int, dtype: DTypeLike = "int64", name: Name = None) -> Variable:
    return without_gradient(apply("randperm", {}, {"n": n, "dtype": as_dtype(dtype)}, name))
