"""A fully connected layer as one operator, for dygraph mode, and its bias and activation's gradient as another.

No program holds either.
"""

import dataclasses
from collections.abc import Sequence

from torch import Size, Tensor

from oarlock.kernels.math.dense import activation_grad
from oarlock.ops.define import fused, gradient
from oarlock.ops.math import elementwise, matrix
from oarlock.ops.nn import activation

ACTIVATION_GRADIENTS = {"relu": activation.relu_grad, "sigmoid": activation.sigmoid_grad, "tanh": activation.tanh_grad}

dense = dataclasses.replace(matrix.linear, lod="X")


@gradient(dense)
def dense_grad(
    x: Tensor, y: Tensor, out: Tensor, d_out: Tensor, *, x_num_col_dims: int, epilogue: str, wanted: Sequence[bool]
) -> tuple[Tensor | None, ...]:
    d_bias = None
    if epilogue != "none":
        both = activation_grad(out, d_out, epilogue, x_num_col_dims)
        d_out, d_bias = both or (ACTIVATION_GRADIENTS[epilogue](out, d_out), None)
    if d_bias is None and wanted[2]:
        d_bias = d_out.sum(tuple(range(x_num_col_dims)))
    d_x, d_y = matrix.mul_grad(x, y, d_out, x_num_col_dims=x_num_col_dims, y_num_col_dims=1, wanted=wanted)
    return d_x, d_y, d_bias


@fused("activation_bias_grad: X.shape Y.shape Out Out@GRAD -> X@GRAD Y@GRAD", view=True)
def activation_bias_grad(
    x_shape: Size,
    y_shape: Size,
    out: Tensor,
    d_out: Tensor,
    *,
    axis: int = -1,
    activation: str = "relu",
    wanted: Sequence[bool],
) -> Sequence[Tensor | None]:
    """The gradient of activation(x + y)."""
    along = out.dim() - 1 if axis == -1 else axis
    is_bias = x_shape == out.shape and len(y_shape) == 1 and y_shape == x_shape[along : along + 1]
    if is_bias and (both := activation_grad(out, d_out, activation, along)):
        return both
    return elementwise.add_grad(
        x_shape, y_shape, ACTIVATION_GRADIENTS[activation](out, d_out), axis=axis, wanted=wanted
    )
