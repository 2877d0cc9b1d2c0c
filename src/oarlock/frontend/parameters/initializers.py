"""Initializers. Each puts one operator into the startup program.

A seed of 0 stands for that program's `random_seed`, and if that is 0 too, for fresh numbers at every run.
"""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from oarlock import settings
from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError, warn
from oarlock.ir.block import Block
from oarlock.ir.operator import Operator
from oarlock.ir.types import VarType, dtype_name
from oarlock.ir.variable import Variable


class Initializer:
    """The base class of initializers. Calling one adds an operator that fills `var` to `block`."""

    def __call__(self, var: Variable, block: Block) -> Operator:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def _compute_fans(self, var: Variable) -> tuple[int, int]:
        """Returns (fan_in, fan_out). A matrix is laid out as [in, out], and a filter as [out, in, ...]."""
        if len(var.shape) <= 2:
            return (var.shape[0], var.shape[-1]) if var.shape else (1, 1)
        window = math.prod(var.shape[2:])
        return var.shape[1] * window, var.shape[0] * window


def _fill(var: Variable, block: Block, op_type: str, **attrs: object) -> Operator:
    if attrs.get("seed") == 0:
        attrs["seed"] = block.program.random_seed
    add = block.append_op if settings.current().release.initializes_in_order else block._prepend_op
    return add(op_type, {}, {"Out": var}, {"shape": var.shape, "dtype": var.dtype, **attrs})


class ConstantInitializer(Initializer):
    """Fills a parameter with `value`."""

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._value = value

    def __call__(self, var: Variable, block: Block) -> Operator:
        return _fill(var, block, "fill_constant", value=self._value)


class UniformInitializer(Initializer):
    """Draws uniformly from [low, high).

    With `diag_num`, that many elements, `diag_step + 1` apart, are then set to `diag_val`.
    """

    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        if high < low:
            raise ArgumentError(f"high must not be below low, but got low={low} and high={high}")
        diagonal = {"diag_num": diag_num, "diag_step": diag_step, "diag_val": diag_val}
        self._attrs = {"min": low, "max": high, "seed": seed, **diagonal}

    def __call__(self, var: Variable, block: Block) -> Operator:
        return _fill(var, block, "uniform_random", **self._attrs)


class NormalInitializer(Initializer):
    """Draws from a normal distribution with mean `loc` and standard deviation `scale`."""

    _op_type = "gaussian_random"

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._attrs = {"mean": loc, "std": scale, "seed": seed}

    def __call__(self, var: Variable, block: Block) -> Operator:
        return _fill(var, block, self._op_type, **self._attrs)


class TruncatedNormalInitializer(NormalInitializer):
    """Draws from a normal distribution, cut off two standard deviations from the mean."""

    _op_type = "truncated_gaussian_random"


def _with_variance(variance: float, uniform: bool, seed: int) -> Initializer:
    limit = math.sqrt(3 * variance)
    return UniformInitializer(-limit, limit, seed) if uniform else NormalInitializer(0.0, math.sqrt(variance), seed)


class XavierInitializer(Initializer):
    """Glorot initialization, with variance 2 / (fan_in + fan_out). The default for weights."""

    def __init__(
        self, uniform: bool = True, fan_in: int | None = None, fan_out: int | None = None, seed: int = 0
    ) -> None:
        self._uniform, self._fan_in, self._fan_out, self._seed = uniform, fan_in, fan_out, seed

    def __call__(self, var: Variable, block: Block) -> Operator:
        given = (self._fan_in, self._fan_out)
        fans = sum(found if fan is None else fan for fan, found in zip(given, self._compute_fans(var)))
        return _with_variance(2 / fans, self._uniform, self._seed)(var, block)


class MSRAInitializer(Initializer):
    """He (Kaiming) initialization, with variance 2 / fan_in."""

    def __init__(self, uniform: bool = True, fan_in: int | None = None, seed: int = 0) -> None:
        self._uniform, self._fan_in, self._seed = uniform, fan_in, seed

    def __call__(self, var: Variable, block: Block) -> Operator:
        fan_in = self._compute_fans(var)[0] if self._fan_in is None else self._fan_in
        return _with_variance(2 / fan_in, self._uniform, self._seed)(var, block)


class NumpyArrayInitializer(Initializer):
    """Fills a parameter from an array.

    Raises: For a float64 parameter, as Paddle does; use `get_tensor().set`.
    """

    def __init__(self, value: np.ndarray) -> None:
        if not isinstance(value, np.ndarray):
            raise ArgumentTypeError(f"NumpyArrayInitializer takes an array, but got {type(value).__name__}")
        self._value = value

    def __call__(self, var: Variable, block: Block) -> Operator:
        shape = var.shape
        if self._value.squeeze().shape != tuple(size for size in shape if size != 1):
            shape = self._value.shape or (1,)  # as for a pretrained table with more words than were declared
            warn(f"'{var.name}' is declared as {var.spec}, but takes its initial value's shape, {list(shape)}")
        return _fill(var, block, "assign_value", shape=shape, **constant_values(self._value, var.dtype))


def constant_values(array: np.ndarray, dtype: VarType) -> dict[str, np.ndarray]:
    """Returns the attribute in which the operator `assign_value` stores this array."""
    names = {
        VarType.BOOL: "bool",
        VarType.INT32: "int32",
        VarType.INT64: "int64",
        VarType.FP16: "fp32",
        VarType.FP32: "fp32",
    }
    if dtype not in names:
        raise UnsupportedError(f"a program cannot hold a {dtype_name(dtype)} array; use float32, int32, int64 or bool")
    return {f"{names[dtype]}_values": array.astype("int32" if dtype == VarType.BOOL else dtype_name(dtype)).reshape(-1)}


class BilinearInitializer(Initializer):
    """Fills the filters of a transposed convolution so that it upsamples bilinearly.

    A weight's row is found by true division, and so is fractional, as when Paddle runs on Python 3.
    """

    def __call__(self, var: Variable, block: Block) -> Operator:
        if len(var.shape) != 4 or var.shape[2] != var.shape[3]:
            raise ArgumentError(f"Bilinear needs square filters with 4 axes, but '{var.name}' is {var.spec}")
        size, positions = var.shape[3], np.arange(math.prod(var.shape))
        factor = math.ceil(size / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        across, down = (1 - abs(place % size / factor - centre) for place in (positions, positions / size))
        return NumpyArrayInitializer((across * down).reshape(var.shape))(var, block)


global_initializers: dict[bool, Initializer | None] = {}  # by whether the parameter is a bias


def set_global_initializer(weight_init: Initializer | None, bias_init: Initializer | None = None) -> None:
    """Sets the initializers that replace every layer's defaults. A ParamAttr's own initializer still wins."""
    if not all(isinstance(each, Initializer | None) for each in (weight_init, bias_init)):
        raise ArgumentTypeError(f"expected initializers or None, but got {weight_init!r} and {bias_init!r}")
    global_initializers.update({False: weight_init, True: bias_init})


@contextlib.contextmanager
def init_on_cpu() -> Iterator[None]:
    """Changes nothing: the executor moves values to its own device."""
    yield


def force_init_on_cpu() -> bool:
    return False


Constant = ConstantInitializer
Uniform = UniformInitializer
Normal = NormalInitializer
TruncatedNormal = TruncatedNormalInitializer
Xavier = XavierInitializer
MSRA = MSRAInitializer
Bilinear = BilinearInitializer
