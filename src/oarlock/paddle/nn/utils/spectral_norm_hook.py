"""Spectral normalization."""

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.frontend.layers.random import gaussian_random
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import matmul, reduce_sum, unary
from oarlock.paddle.nn.functional import normalize
from oarlock.paddle.nn.layer.common import Linear
from oarlock.paddle.nn.layer.conv import _Transposed
from oarlock.paddle.nn.utils._weights import as_matrix, pop_parameter

__all__ = ["SpectralNorm", "spectral_norm"]


class SpectralNorm:
    """The hook that computes the weight before each call."""

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        if n_power_iterations < 1:
            raise ArgumentError(f"n_power_iterations must be positive, but got {n_power_iterations}")
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def unit(self, vector: Variable) -> Variable:
        return without_gradient(normalize(vector, axis=0, epsilon=self.eps))

    def compute_weight(self, layer: Layer, do_power_iteration: bool) -> Variable:
        weight, kept_u, kept_v = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix, u, v = as_matrix(weight, self.dim), kept_u, kept_v
        if do_power_iteration:
            constant = without_gradient(unary("assign", matrix))
            for _ in range(self.n_power_iterations):
                v = self.unit(matmul(u, constant))
                u = self.unit(matmul(constant, v))
            apply("assign", {"X": u}, Out=kept_u)
            apply("assign", {"X": v}, Out=kept_v)
        return weight / reduce_sum(u * matmul(matrix, v))

    def __call__(self, layer: Layer, inputs: object) -> None:
        setattr(layer, self.name, self.compute_weight(layer, layer.training))


def spectral_norm(
    layer: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Divides a weight, kept as `NAME_orig`, by its largest singular value. Each training call refines the estimate."""
    hook = SpectralNorm(name, n_power_iterations, 0, eps)
    weight = pop_parameter(layer, name, "spectral_norm")
    hook.dim = int(isinstance(layer, (Linear, _Transposed))) if dim is None else dim % len(weight.shape)
    layer.add_parameter(f"{name}_orig", weight)
    setattr(layer, name, weight * 1.0)
    for part, size in zip("uv", as_matrix(weight, hook.dim).shape):
        layer.register_buffer(f"{name}_{part}", hook.unit(gaussian_random([size], dtype=weight.dtype)))
    layer.register_forward_pre_hook(hook)
    return layer
