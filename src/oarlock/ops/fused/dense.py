"""The gradient of a bias and an activation as one operator, which only passes make."""

from collections.abc import Sequence

from torch import Size, Tensor

from oarlock.kernels.math.dense import activation_grad
from oarlock.ops.define import fused
from oarlock.ops.math import elementwise
from oarlock.ops.nn.composites import ACTIVATION_GRADIENTS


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
