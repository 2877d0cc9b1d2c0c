"""Weight normalization, spectral normalization, and parameters as one vector. They are for dygraph mode."""

import math
from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.base import current_tracer, to_variable
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.tensors import concat
from oarlock.ir.variable import Parameter, Variable
from oarlock.paddle.nn._steps import binary, matmul, reduce_sum, reshape, transpose, unary
from oarlock.paddle.nn.initializer import Assign
from oarlock.paddle.nn.layer.common import Linear
from oarlock.paddle.nn.layer.conv import _Transposed

__all__ = ["parameters_to_vector", "remove_weight_norm", "spectral_norm", "vector_to_parameters", "weight_norm"]


def _pop_parameter(layer: Layer, name: str, purpose: str) -> Parameter:
    current_tracer(purpose)
    if layer._parameters.get(name) is None:
        raise ArgumentError(f"{purpose}: {type(layer).__name__} has no parameter '{name}'")
    return layer._parameters.pop(name)


def _add_copy(layer: Layer, name: str, value: Variable) -> None:
    setattr(layer, name, layer.create_parameter(value.shape, None, value.dtype, False, Assign(value)))


def _as_matrix(weight: Variable, dim: int) -> Variable:
    others = [axis for axis in range(len(weight.shape)) if axis != dim]
    return reshape(transpose(weight, dim, *others), [weight.shape[dim], -1])


class _WeightNorm:
    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, dim

    def lengths(self, weight: Variable) -> Variable:
        squares = weight * weight
        return unary(
            "sqrt", (reduce_sum(squares) if self.dim is None else reduce_sum(_as_matrix(squares, self.dim), 1)) + 1e-12
        )

    def __call__(self, layer: Layer, inputs: object) -> None:
        direction, length = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        setattr(layer, self.name, binary("mul", direction, length / self.lengths(direction), self.dim or 0))


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Reparameterizes a weight as a direction `NAME_v` and a length `NAME_g`.

    There is a length for each slice along `dim`, or for None or -1 a single one.
    """
    weight = _pop_parameter(layer, name, "weight_norm")
    hook = _WeightNorm(name, None if dim is None or dim == -1 else dim % len(weight.shape))
    _add_copy(layer, f"{name}_v", weight)
    _add_copy(layer, f"{name}_g", hook.lengths(weight))
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    for handle, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, _WeightNorm) and hook.name == name:
            hook(layer, ())
            del layer._parameters[f"{name}_v"], layer._parameters[f"{name}_g"]
            _add_copy(layer, name, getattr(layer, name))
            handle.remove()
            return layer
    raise ArgumentError(f"'{name}' of {type(layer).__name__} has no weight_norm")


class _SpectralNorm:
    def __init__(self, name: str, iterations: int, eps: float, dim: int) -> None:
        self.name, self.iterations, self.eps, self.dim = name, iterations, eps, dim

    def unit(self, vector: np.ndarray) -> np.ndarray:
        return (vector / max(float(np.linalg.norm(vector)), self.eps)).astype(vector.dtype)

    def __call__(self, layer: Layer, inputs: object) -> None:
        weight, u, v = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = _as_matrix(weight, self.dim)
        for _ in range(self.iterations if layer.training else 0):
            v.set_value(self.unit(u.numpy() @ matrix.numpy()))
            u.set_value(self.unit(matrix.numpy() @ v.numpy()))
        setattr(layer, self.name, weight / reduce_sum(u * matmul(matrix, v)))


def spectral_norm(
    layer: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Divides a weight, kept as `NAME_orig`, by its largest singular value. Each training call refines the estimate."""
    if n_power_iterations < 1:
        raise ArgumentError(f"n_power_iterations must be positive, but got {n_power_iterations}")
    weight = _pop_parameter(layer, name, "spectral_norm")
    dim = int(isinstance(layer, (Linear, _Transposed))) if dim is None else dim % len(weight.shape)
    hook = _SpectralNorm(name, n_power_iterations, eps, dim)
    layer.add_parameter(f"{name}_orig", weight)
    setattr(layer, name, weight * 1.0)
    for part, size in zip("uv", _as_matrix(weight, dim).shape):
        start = np.random.standard_normal(size).astype(weight.numpy().dtype)
        layer.register_buffer(f"{name}_{part}", to_variable(hook.unit(start)))
    layer.register_forward_pre_hook(hook)
    return layer


def parameters_to_vector(parameters: Sequence[Variable], name: str | None = None) -> Variable:
    return concat([reshape(each.detach(), [-1]) for each in parameters])


def vector_to_parameters(vec: Variable, parameters: Sequence[Variable], name: str | None = None) -> None:
    ends = np.cumsum([math.prod(each.shape) for each in parameters])
    if list(vec.shape) != [ends[-1]]:
        raise ArgumentError(f"the parameters have {ends[-1]} values, but the vector is {vec.spec}")
    for parameter, values in zip(parameters, np.split(vec.numpy(), ends[:-1])):
        parameter.set_value(values.reshape(parameter.shape))
