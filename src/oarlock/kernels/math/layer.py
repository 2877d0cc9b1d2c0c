"""A small fully connected layer, and its gradient, as one native call each."""

from collections.abc import Sequence

from torch import Tensor

from oarlock.kernels import native
from oarlock.kernels.math.gemm import is_native_size


def _sizes(x: Tensor, weight: Tensor, other: Tensor, epilogue: str) -> tuple[int, int, int] | None:
    """The rows, depth and width of the layer, or None if the native kernel does not apply."""
    if len(shape := x.shape) != 2 or epilogue == "sigmoid" or not native.can_use_kernel(x, weight, other):
        return None
    (rows, depth), width = shape, (matrix := weight.shape)[-1]
    fits = (
        depth
        and width
        and matrix == (depth, width)
        and is_native_size(rows, depth, width)
        and native.has_wide_vectors()
    )
    return (rows, depth, width) if fits else None


def native_layer(x: Tensor, weight: Tensor, bias: Tensor | None, epilogue: str) -> Tensor | None:
    """epilogue(x @ weight + bias), or None if the native kernel does not apply."""
    if bias is None or not (sizes := _sizes(x, weight, bias, epilogue)) or bias.shape != sizes[2:]:
        return None
    native.call("layer", x, weight, bias, epilogue, out := x.new_empty(sizes[0], sizes[2]))
    return out


def native_layer_grad(
    x: Tensor, weight: Tensor, out: Tensor, d_out: Tensor, epilogue: str, wanted: Sequence[bool]
) -> tuple[Tensor | None, ...] | None:
    """The gradients of x, the weight and the bias, or None if the native kernel does not apply."""
    if type(d_out) is not Tensor or out.requires_grad or not (sizes := _sizes(x, weight, d_out, epilogue)):
        return None
    rows, depth, width = sizes
    d_x = x.new_empty(rows, depth) if wanted[0] else None
    d_weight = x.new_empty(depth, width) if wanted[1] else None
    d_bias = x.new_empty(width) if wanted[2] else None
    native.call("layer_grad", x, weight, out, d_out, epilogue, d_x, d_weight, d_bias)
    return d_x, d_weight, d_bias
