"""A fully connected layer as one operator with its own gradient, for dygraph mode. No program holds it."""

import dataclasses
from collections.abc import Sequence

from torch import Tensor

from oarlock.kernels.dense import activation_grad, is_small
from oarlock.ops import activation, matrix
from oarlock.ops.define import gradient

ACTIVATION_GRADIENTS = {"relu": activation.relu_grad, "sigmoid": activation.sigmoid_grad, "tanh": activation.tanh_grad}

dense = dataclasses.replace(matrix.linear, lod="X")


@gradient(dense)
def dense_grad(
    x: Tensor, y: Tensor, out: Tensor, d_out: Tensor, *, x_num_col_dims: int, epilogue: str, wanted: Sequence[bool]
) -> tuple[Tensor | None, ...]:
    d_bias = None
    if epilogue != "none" and is_small(out, d_out):
        d_out, d_bias = activation_grad(out, d_out, epilogue)
    elif epilogue != "none":
        d_out = ACTIVATION_GRADIENTS[epilogue](out, d_out)
    if d_bias is None and wanted[2]:
        d_bias = d_out.sum(tuple(range(x_num_col_dims)))
    d_x, d_y = matrix.mul_grad(x, y, d_out, x_num_col_dims=x_num_col_dims, y_num_col_dims=1, wanted=wanted)
    return d_x, d_y, d_bias
