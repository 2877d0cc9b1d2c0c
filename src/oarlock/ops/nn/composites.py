"""Composites: layers that Paddle spells as several operators, each as one operator with one gradient rule.

No program holds them. `eager.composites` runs them in dygraph mode, and writes Paddle's operators everywhere else.
A product or a convolution has a second form for when an activation follows, since only that one must keep its output.
"""

import dataclasses
from collections.abc import Sequence

from torch import Size, Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import OpDef
from oarlock.kernels.math.dense import activation_grad
from oarlock.kernels.math.layer import native_layer, native_layer_grad
from oarlock.ops.define import fused, gradient
from oarlock.ops.math import matrix
from oarlock.ops.nn import activation, convolution

Gradients = Sequence[Tensor | None]

ACTIVATION_GRADIENTS = {"relu": activation.relu_grad, "sigmoid": activation.sigmoid_grad, "tanh": activation.tanh_grad}


def _through_bias(out: Tensor, d_out: Tensor, epilogue: str, axis: int, wanted: bool) -> tuple[Tensor, Tensor | None]:
    """For out = epilogue(x + bias) with the bias along `axis`, the gradients of x and of the bias."""
    if epilogue != "none":
        if both := activation_grad(out, d_out, epilogue, axis):
            return both
        d_out = ACTIVATION_GRADIENTS[epilogue](out, d_out)
    return d_out, d_out.sum([each for each in range(d_out.dim()) if each != axis]) if wanted else None


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, *, epilogue: str = "none") -> Tensor:
    """epilogue(x @ weight + bias), over the last axis of x."""
    if (out := native_layer(x, weight, bias, epilogue)) is not None:
        return out
    return matrix.linear.kernel(x, weight, bias, x_num_col_dims=x.dim() - 1, epilogue=epilogue)


linear, linear_activation = (fused("linear: X Y Bias? -> Out", lod="X", precision="low")(_linear) for _ in range(2))


@gradient(linear_activation)
def linear_activation_grad(
    x: Tensor, weight: Tensor, out: Tensor, d_out: Tensor, *, epilogue: str, wanted: Sequence[bool]
) -> Gradients:
    if found := native_layer_grad(x, weight, out, d_out, epilogue, wanted):
        return found
    last = x.dim() - 1
    d_out, d_bias = _through_bias(out, d_out, epilogue, last, wanted[2])
    return *matrix.mul_grad(x, weight, d_out, x_num_col_dims=last, y_num_col_dims=1, wanted=wanted), d_bias


@gradient(linear)
def linear_grad(x: Tensor, weight: Tensor, d_out: Tensor, *, wanted: Sequence[bool]) -> Gradients:
    return linear_activation_grad(x, weight, d_out, d_out, epilogue="none", wanted=wanted)


def _convolution() -> OpDef:
    *inputs, residual = convolution.conv_bias.inputs
    slots = (*inputs, residual._replace(differentiable=False))
    return dataclasses.replace(convolution.conv_bias, inputs=slots, lod="Input")


conv_bias, conv_bias_activation = _convolution(), _convolution()


@gradient(conv_bias_activation)
def conv_bias_activation_grad(
    x: Tensor, weight: Tensor, output: Tensor, d_output: Tensor, *, wanted: Sequence[bool], **attrs: Ints | int | str
) -> Gradients:
    axis = x.dim() - 1 if attrs["data_format"] == "NHWC" else 1
    d_output, d_bias = _through_bias(output, d_output, str(attrs.pop("epilogue")), axis, wanted[2])
    if not any(wanted[:2]):
        return None, None, d_bias
    return *convolution.conv_grad(x, weight, d_output, wanted=wanted[:2], **attrs), d_bias  # type: ignore[arg-type]


@gradient(conv_bias)
def conv_bias_grad(
    x: Tensor, weight: Tensor, d_output: Tensor, *, wanted: Sequence[bool], **attrs: Ints | int | str
) -> Gradients:
    return conv_bias_activation_grad(x, weight, d_output, d_output, wanted=wanted, **attrs)


@fused("attention: Q K V Mask? -> Out Weights", lod="Q", precision="low")
def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *, scale: float = 1.0) -> tuple[Tensor, Tensor]:
    """weights @ v, and weights = softmax(scale * q @ kᵀ + mask). The inputs have three axes or more."""
    scores = matrix.matmul(q * scale, k, transpose_Y=True)
    weights = activation.softmax(scores if mask is None else scores + mask)
    return matrix.matmul(weights, v), weights


@gradient(attention)
def attention_grad(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask_shape: Size,
    weights: Tensor,
    d_out: Tensor,
    d_weights: Tensor | None,
    *,
    scale: float,
    wanted: Sequence[bool],
) -> Gradients:
    through_values, d_v = matrix.matmul_grad(
        weights, v, d_out, transpose_X=False, transpose_Y=False, alpha=1.0, wanted=(True, wanted[2])
    )
    assert through_values is not None
    d_weights = through_values if d_weights is None else through_values + d_weights
    d_scores = activation.softmax_grad(weights, d_weights, axis=-1)
    d_q, d_k = matrix.matmul_grad(q, k, d_scores, transpose_X=False, transpose_Y=True, alpha=1.0, wanted=wanted)
    d_q, d_k = (None if each is None else each * scale for each in (d_q, d_k))
    return d_q, d_k, d_v, d_scores.sum_to_size(mask_shape) if wanted[3] else None
