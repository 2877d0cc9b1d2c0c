"""Weight normalization."""

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import binary, reduce_sum, unary
from oarlock.paddle.nn.initializer import Assign
from oarlock.paddle.nn.utils._weights import as_matrix, pop_parameter

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]


def _add_copy(layer: Layer, name: str, value: Variable) -> None:
    setattr(layer, name, layer.create_parameter(value.shape, None, value.dtype, False, Assign(value)))


class WeightNorm:
    """The hook that computes the weight before each call."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, dim

    def lengths(self, weight: Variable) -> Variable:
        squares = weight * weight
        return unary(
            "sqrt", (reduce_sum(squares) if self.dim is None else reduce_sum(as_matrix(squares, self.dim), 1)) + 1e-12
        )

    def compute_weight(self, layer: Layer) -> Variable:
        direction, length = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        return binary("mul", direction, length / self.lengths(direction), self.dim or 0)

    def __call__(self, layer: Layer, inputs: object) -> None:
        setattr(layer, self.name, self.compute_weight(layer))


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Reparameterizes a weight as a direction `NAME_v` and a length `NAME_g`.

    There is a length for each slice along `dim`, or for None or -1 a single one.
    """
    weight = pop_parameter(layer, name, "weight_norm")
    hook = WeightNorm(name, None if dim is None or dim == -1 else dim % len(weight.shape))
    _add_copy(layer, f"{name}_v", weight)
    _add_copy(layer, f"{name}_g", hook.lengths(weight))
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    for handle, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, WeightNorm) and hook.name == name:
            hook(layer, ())
            del layer._parameters[f"{name}_v"], layer._parameters[f"{name}_g"]
            _add_copy(layer, name, getattr(layer, name))
            handle.remove()
            return layer
    raise ArgumentError(f"'{name}' of {type(layer).__name__} has no weight_norm")
