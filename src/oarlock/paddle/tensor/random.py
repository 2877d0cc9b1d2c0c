"""Random tensors."""

import math
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.ir.aliases import DTypeLike, ShapeOrTensor
from oarlock.ir.types import as_dtype, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import (
    Name,
    broadcast_together,
    cast_if_needed,
    dtype_or_default,
    refill,
    tensor_of,
    unary,
)

__all__ = [
    "bernoulli", "cauchy_", "exponential_", "geometric_", "multinomial", "normal", "normal_", "poisson", "rand",
    "randint", "randint_like", "randn", "randperm", "standard_normal", "uniform", "uniform_",
]  # fmt: skip

bernoulli = unary("bernoulli")


def poisson(x: Variable, name: Name = None) -> Variable:
    """Draws a count for each rate.

    Differs: After `seed`, more than 65,536 counts at once repeat, but neither they nor later draws are Paddle's.
    """
    return apply("poisson", {"X": x}, {}, name)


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
    shape: ShapeOrTensor,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int | DTypeLike = 0,
    dtype: DTypeLike | None = None,
    name: Name = None,
) -> Variable:
    if type(seed) is not int:  # before 2.5 the dtype came here
        seed, dtype = 0, seed
    return without_gradient(layers.gaussian_random(shape, mean, std, seed, dtype_or_default(dtype)))


def standard_normal(shape: ShapeOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return gaussian(shape, dtype=dtype)


randn = standard_normal


def normal(mean: float | Variable = 0.0, std: float | Variable = 1.0, shape: Any = None, name: Name = None) -> Variable:
    """Draws from a normal distribution. If `mean` or `std` is a tensor, it gives the shape."""
    tensors = [each for each in (mean, std) if isinstance(each, Variable)]
    if not (isinstance(mean, Variable) or isinstance(std, Variable)):
        return gaussian(shape, mean, std)
    mean, std = broadcast_together(*(tensor_of(each, tensors[0].dtype) for each in (mean, std)))
    return without_gradient(gaussian(_sizes(mean), dtype=mean.dtype) * std + mean)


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
    return cast_if_needed(randint(low, high, _sizes(x)), x.dtype if dtype is None else dtype)


def randperm(n: int, dtype: DTypeLike = "int64", name: Name = None) -> Variable:
    return without_gradient(apply("randperm", {}, {"n": n, "dtype": as_dtype(dtype)}, name))


def uniform_(x: Variable, min: float = -1.0, max: float = 1.0, seed: int = 0, name: Name = None) -> Variable:
    return refill(x, uniform(_sizes(x), x.dtype, min, max, seed))


def gaussian_(x: Variable, mean: float = 0.0, std: float = 1.0, seed: int = 0, name: Name = None) -> Variable:
    return refill(x, gaussian(_sizes(x), mean, std, seed, x.dtype))


def normal_(x: Variable, mean: float = 0.0, std: float = 1.0, name: Name = None) -> Variable:
    return gaussian_(x, mean, std)


def exponential_(x: Variable, lam: float = 1.0, name: Name = None) -> Variable:
    if not lam > 0:
        raise ArgumentError(f"lam must be positive, but got {lam}")
    return refill(x, apply("log", {"X": 1 - rand(_sizes(x), x.dtype)}) * (-1 / lam))


def cauchy_(x: Variable, loc: float = 0, scale: float = 1, name: Name = None) -> Variable:
    """Fills the tensor from a Cauchy distribution.

    Differs: The angles are uniform. Paddle draws normal ones, and so has other numbers for a seed.
    """
    return refill(x, apply("tan", {"X": uniform(_sizes(x), x.dtype, -math.pi / 2, math.pi / 2)}) * scale + loc)


def geometric_(x: Variable, probs: float | Variable, name: Name = None) -> Variable:
    """Fills the tensor with log(u) / log(1 - probs). As in Paddle, that is not rounded to a count."""
    fractions = uniform(_sizes(x), x.dtype, float(np.finfo(dtype_name(x.dtype)).tiny), 1.0)
    return refill(x, apply("log", {"X": fractions}) / apply("log1p", {"X": -tensor_of(probs, x.dtype)}))


def _sizes(x: Variable) -> ShapeOrTensor:
    return layers.shape(x) if -1 in x.spec.shape else x.shape
