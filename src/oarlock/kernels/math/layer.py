"""A small fully connected layer, and its gradient, as one native call each."""

from collections.abc import Sequence

from torch import Tensor

from oarlock.kernels import native
from oarlock.kernels.math.gemm import is_native_size


def native_layer(x: Tensor, weight: Tensor, bias: Tensor, epilogue: str) -> Tensor | None:
    """epilogue(x @ weight + bias) for matrices whose shapes fit, or None if that is no job for the native kernel."""
    rows, (depth, width) = x.shape[0], weight.shape
    if epilogue == "sigmoid" or not (depth and width and is_native_size(rows, depth, width)):
        return None
    if not (native.can_run(x, weight, bias) and native.has_wide_vectors()):
        return None
    native.call("layer", x, weight, bias, epilogue, out := x.new_empty(rows, width))
    return out


def native_layer_grad(
    x: Tensor, weight: Tensor, out: Tensor, d_out: Tensor, epilogue: str, wanted: Sequence[bool]
) -> tuple[Tensor | None, ...] | None:
    """For the tensors of a call to `native_layer`, which gave `out`."""
    if not (type(d_out) is Tensor and native.can_run(d_out) and d_out.shape == out.shape):
        return None
    depth, width = weight.shape
    d_x = x.new_empty(x.shape[0], depth) if wanted[0] else None
    d_weight = x.new_empty(depth, width) if wanted[1] else None
    d_bias = x.new_empty(width) if wanted[2] else None
    native.call("layer_grad", x, weight, out, d_out, epilogue, d_x, d_weight, d_bias)
    return d_x, d_weight, d_bias
