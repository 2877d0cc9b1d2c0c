"""2.x's spellings of the initializers. Each can also be called on a parameter that already exists."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.frontend import layers, unique_name
from oarlock.frontend.mode import Untraced
from oarlock.frontend.parameters import initializers as fluid
from oarlock.frontend.parameters.initializers import Initializer as Initializer
from oarlock.frontend.parameters.initializers import set_global_initializer
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.block import Block
from oarlock.ir.defaults import program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.operator import Operator
from oarlock.ir.types import VarType, dtype_name
from oarlock.ir.variable import Variable

__all__ = [
    "Assign", "Bilinear", "Constant", "Dirac", "KaimingNormal", "KaimingUniform", "Normal", "Orthogonal",
    "TruncatedNormal", "Uniform", "XavierNormal", "XavierUniform", "calculate_gain", "set_global_initializer",
]  # fmt: skip

_LINEAR = ("sigmoid", "linear", *(f"conv{rank}d{kind}" for rank in (1, 2, 3) for kind in ("", "_transpose")))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "selu": 0.75}
    gains |= dict.fromkeys(_LINEAR, 1)
    if nonlinearity not in gains:
        raise ArgumentError(f"nonlinearity must be one of {', '.join(gains)}, but got {nonlinearity!r}")
    return gains[nonlinearity]


class _DefaultsToOwnBlock(fluid.Initializer):
    def __call__(self, var: Variable, block: Block | None = None) -> Operator:
        return super().__call__(var, var.block if block is None else block)


class Constant(_DefaultsToOwnBlock, fluid.Constant):
    def __init__(self, value: float = 0.0) -> None:
        super().__init__(value)


class Uniform(_DefaultsToOwnBlock, fluid.Uniform):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        super().__init__(low, high)


class Normal(_DefaultsToOwnBlock, fluid.Normal):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        super().__init__(mean, std)


class TruncatedNormal(_DefaultsToOwnBlock, fluid.TruncatedNormal):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        super().__init__(mean, std)


class XavierNormal(_DefaultsToOwnBlock, fluid.Xavier):
    def __init__(self, fan_in: int | None = None, fan_out: int | None = None, name: str | None = None) -> None:
        super().__init__(False, fan_in, fan_out)


class XavierUniform(_DefaultsToOwnBlock, fluid.Xavier):
    def __init__(self, fan_in: int | None = None, fan_out: int | None = None, name: str | None = None) -> None:
        super().__init__(True, fan_in, fan_out)


class Bilinear(_DefaultsToOwnBlock, fluid.Bilinear):
    pass


class Assign(_DefaultsToOwnBlock, fluid.NumpyArrayInitializer):
    def __init__(self, value: ArrayLike | Variable, name: str | None = None) -> None:
        super().__init__(value.numpy() if isinstance(value, Variable) else np.array(value))

    def __call__(self, var: Variable, block: Block | None = None) -> Any:
        if isinstance(var, VarBase) and self._value.shape == var.spec.shape:  # with no limit on the dtype
            var.set_value(self._value.astype(dtype_name(var.dtype)))
            return None
        return super().__call__(var, block)


class KaimingNormal(fluid.Initializer):
    """Draws from a normal distribution with variance gain^2 / fan_in."""

    _uniform = False

    def __init__(self, fan_in: int | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu") -> None:
        self._fan_in, self._gain = fan_in, calculate_gain(nonlinearity, negative_slope)

    def __call__(self, var: Variable, block: Block | None = None) -> Operator:
        fan_in = self._compute_fans(var)[0] if self._fan_in is None else self._fan_in
        std = self._gain / math.sqrt(fan_in)
        return (Uniform(-math.sqrt(3) * std, math.sqrt(3) * std) if self._uniform else Normal(0.0, std))(var, block)


class KaimingUniform(KaimingNormal):
    """Draws from a uniform distribution with variance gain^2 / fan_in."""

    _uniform = True


class Dirac(fluid.Initializer):
    """Makes identity filters, which pass each channel of a group through unchanged."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._groups = groups

    def __call__(self, var: Variable, block: Block | None = None) -> Operator:
        if len(var.shape) not in (3, 4, 5) or self._groups < 1 or var.shape[0] % self._groups:
            raise ArgumentError(f"Dirac needs filters that make {self._groups} groups, but '{var.name}' is {var.spec}")
        values, per_group = np.zeros(var.shape), var.shape[0] // self._groups
        for group, channel in np.ndindex(self._groups, min(per_group, var.shape[1])):
            values[(group * per_group + channel, channel, *(size // 2 for size in var.shape[2:]))] = 1
        return Assign(values)(var, block)


class Orthogonal(fluid.Initializer):
    """Makes the rows orthogonal, or the columns if they are fewer. All axes after the first count as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def __call__(self, var: Variable, block: Block | None = None) -> Any:
        if len(var.shape) < 2:
            raise ArgumentError(f"Orthogonal needs two axes or more, but '{var.name}' is {var.spec}")
        rows, columns = var.shape[0], math.prod(var.shape[1:])
        tall = [max(rows, columns), min(rows, columns)]
        dtype = var.dtype if var.dtype == VarType.FP64 else VarType.FP32
        with Untraced(), _filling(var, block) as target:
            drawn = layers.gaussian_random(tall, seed=target.block.program.random_seed, dtype=dtype)
            q, r = call("qr", {"X": drawn})
            q = q * call("sign", {"X": call("diag_v2", {"X": r})}) * self._gain
            values = layers.reshape(layers.transpose(q, [1, 0]) if rows < columns else q, var.shape)
            layers.assign(layers.cast(values, var.dtype), target)
        return target.op


@contextlib.contextmanager
def _filling(var: Variable, block: Block | None) -> Iterator[Variable]:
    """Sends the operators that compute a parameter's first value to its startup program, if it has one."""
    if isinstance(var, VarBase):
        yield var
    else:
        block = block or var.block
        with program_guard(block.program), unique_name.guard(f"{var.name}_"):
            yield block.var(var.name)
