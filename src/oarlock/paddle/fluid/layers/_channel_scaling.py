"""The relatives of batch normalization."""

from typing import Any

from oarlock.frontend.layers.common import apply, channel_count, choice
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._normalization import check_batch_norm, running_statistics, scale_and_bias

__all__ = ["affine_channel", "data_norm", "inplace_abn"]


def affine_channel(
    x: Variable,
    scale: Variable | None = None,
    bias: Variable | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: str | None = None,
) -> Variable:
    """x * scale + bias, with a scale and a bias for each channel."""
    attrs = {"data_layout": choice("data_layout", data_layout, "NCHW", "NHWC", "AnyLayout")}
    return apply("affine_channel", {"X": x, "Scale": scale, "Bias": bias}, attrs, name, act=act)


def inplace_abn(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: float | Variable = 0.9,
    epsilon: float = 1e-5,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    act_alpha: float = 1.0,
) -> Variable:
    """Batch normalization and an activation, written over `input`.

    Differs: It saves no memory, because the input is kept for the gradient.
    """
    check_batch_norm(param_attr, bias_attr, fuse_with_relu=False)
    helper = LayerHelper("inplace_abn", input=input, name=name)
    channels = channel_count(helper, choice("data_layout", data_layout, "NCHW", "NHWC"), 2, 3, 4, 5)
    scale, bias = scale_and_bias(helper.create_parameter, channels, input.dtype, param_attr, bias_attr)
    names, averaged = (moving_mean_name, moving_variance_name), do_model_average_for_mean_and_var
    mean, variance = running_statistics(helper.create_parameter, channels, input.dtype, names, averaged)
    attrs = {
        "activation": choice("act", act or "identity", "identity", "leaky_relu", "elu"),
        "alpha": act_alpha,
        "momentum": momentum,
        "epsilon": epsilon,
        "is_test": is_test,
        "data_layout": data_layout,
        "use_global_stats": use_global_stats,
    }
    inputs = {"X": input, "Scale": scale, "Bias": bias, "Mean": mean, "Variance": variance}
    return helper.call("inplace_abn", inputs, attrs, MeanOut=mean, VarianceOut=variance, Y=input)[-1]


def data_norm(
    input: Variable,
    act: str | None = None,
    epsilon: float = 1e-5,
    param_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    slot_dim: int = -1,
    sync_stats: bool = False,
    summary_decay_rate: float = 0.9999999,
    enable_scale_and_shift: bool = False,
) -> Variable:
    """Normalizes columns by a count, a sum and a sum of squares, whose first values `param_attr` may give as a dict.

    Differs: `minimize` adds each batch's summaries to the three totals, which decay by `summary_decay_rate`. On a CPU
    Paddle needed a parameter server for that, and otherwise subtracted them as gradients. Workers always share them.
    """
    helper = LayerHelper("data_norm", input=input, act=act, name=name)
    channels = channel_count(helper, choice("data_layout", data_layout, "NCHW", "NHWC"), 2)
    starts = param_attr if isinstance(param_attr, dict) else {}

    def parameter(suffix: str, default: float) -> Variable:
        start = Constant(float(starts.get(suffix.replace("square_sum", "square"), default)))
        return helper.create_parameter(ParamAttr(f"{name or 'dn'}.{suffix}", start), [channels], input.dtype)

    inputs = {"X": input}
    if enable_scale_and_shift:
        inputs |= {"scale_w": parameter("scale_w", 1), "bias": parameter("bias", 0)}
    inputs["BatchSize"], inputs["BatchSum"] = parameter("batch_size", 1e4), parameter("batch_sum", 0)
    inputs["BatchSquareSum"] = parameter("batch_square_sum", 1e4)
    attrs = {
        "epsilon": epsilon,
        "slot_dim": slot_dim,
        "sync_stats": sync_stats,
        "summary_decay_rate": summary_decay_rate,
        "enable_scale_and_shift": enable_scale_and_shift,
    }
    out = call("data_norm", inputs, attrs, out={"Y": input if in_place else None}, key="_generated_var")[-1]
    return helper.append_activation(out)
