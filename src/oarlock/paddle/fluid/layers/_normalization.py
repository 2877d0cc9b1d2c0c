"""Normalization layers."""

import math
from typing import Any

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.common import Create, apply, channel_count, choice, without_gradient
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.dispatch import call, current_builder, dialect
from oarlock.ir.variable import Variable

__all__ = ["batch_norm", "group_norm", "instance_norm", "l2_normalize", "layer_norm", "lrn"]


def scale_and_bias(create: Create, size: int, dtype: Any, scale_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    return create(scale_attr, [size], dtype, False, Constant(1.0)), create(bias_attr, [size], dtype, True)


def running_statistics(create: Create, size: int, dtype: Any, names: tuple[Any, Any], averaged: bool) -> list[Any]:
    """The mean and the variance."""
    starts = zip(names, (Constant(0.0), Constant(1.0)))
    attrs = [ParamAttr(name, start, trainable=False, do_model_average=averaged) for name, start in starts]
    return [without_gradient(create(attr, [size], dtype)) for attr in attrs]


def check_batch_norm(param_attr: Any, bias_attr: Any, fuse_with_relu: bool) -> None:
    if param_attr is False or bias_attr is False:
        raise ArgumentError("batch_norm always has a scale and a bias; freeze them with ParamAttr(trainable=False)")
    if fuse_with_relu:
        raise UnsupportedError("batch_norm does not support fuse_with_relu; use act='relu'")


def normalize_batch(helper: LayerHelperBase, inputs: dict[str, Any], attrs: dict[str, Any], in_place: bool) -> Variable:
    """Also moves the running statistics."""
    written = {"MeanOut": inputs["Mean"], "VarianceOut": inputs["Variance"], "Y": inputs["X"] if in_place else None}
    return helper.call("batch_norm", inputs, attrs, **written)[-1]


def _affine_inputs(helper: LayerHelper, size: int, scale_attr: Any, bias_attr: Any) -> dict[str, Any]:
    x = helper.input()
    scale, bias = scale_and_bias(helper.create_parameter, size, x.dtype, scale_attr, bias_attr)
    return {"X": x, "Scale": scale, "Bias": bias}


@older_order(
    "use_global_stats", "fuse_with_relu", "use_global_stats", unless=lambda given: "fuse_with_relu" not in given
)
def batch_norm(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: float | Variable = 0.9,
    epsilon: float = 1e-5,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    fuse_with_relu: bool = False,
) -> Variable:
    """Normalizes each channel over the batch, or by its running statistics with `is_test` or `use_global_stats`.

    Differs: A Variable as the momentum counts. Paddle 1.8 used 0.9 in its place.

    Raises: With `fuse_with_relu`; use `act="relu"`.
    """
    check_batch_norm(param_attr, bias_attr, fuse_with_relu)
    helper = LayerHelper("batch_norm", input=input, act=act, name=name)
    channels = channel_count(helper, choice("data_layout", data_layout, "NCHW", "NHWC"), 2, 3, 4, 5)
    inputs = _affine_inputs(helper, channels, param_attr, bias_attr)
    names, averaged = (moving_mean_name, moving_variance_name), do_model_average_for_mean_and_var
    inputs["Mean"], inputs["Variance"] = running_statistics(
        helper.create_parameter, channels, inputs["X"].dtype, names, averaged
    )
    attrs = {
        "momentum": momentum,
        "epsilon": epsilon,
        "is_test": is_test or (dialect().eval_sets_is_test and not current_builder().training),
        "data_layout": data_layout,
        "use_global_stats": use_global_stats,
    }
    return helper.append_activation(normalize_batch(helper, inputs, attrs, in_place))


def layer_norm(
    input: Variable,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-5,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """Normalizes over the axes from `begin_norm_axis` on."""
    helper = LayerHelper("layer_norm", input=input, act=act, name=name)
    size = math.prod(helper.input().shape[begin_norm_axis:])
    inputs = _affine_inputs(helper, size, param_attr if scale else False, bias_attr if shift else False)
    attrs = {"epsilon": epsilon, "begin_norm_axis": begin_norm_axis}
    return helper.append_activation(helper.call("layer_norm", inputs, attrs)[-1])


def group_norm(
    input: Variable,
    groups: int,
    epsilon: float = 1e-5,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Normalizes each sample's groups of channels. As in Paddle, it has a scale or bias only if given their attrs.

    Differs: With no scale the gradient is the true one, which Paddle's is not.
    """
    helper = LayerHelper("group_norm", input=input, act=act, name=name)
    channels = channel_count(helper, choice("data_layout", data_layout, "NCHW", "NHWC"), 2, 3, 4, 5)
    inputs = _affine_inputs(helper, channels, param_attr or False, bias_attr or False)
    attrs = {"epsilon": epsilon, "groups": groups, "data_layout": data_layout}
    return helper.append_activation(call("group_norm", inputs, attrs, key="_generated_var")[-1])


def instance_norm(
    input: Variable, epsilon: float = 1e-5, param_attr: Any = None, bias_attr: Any = None, name: str | None = None
) -> Variable:
    """Normalizes each channel of each sample."""
    helper = LayerHelper("instance_norm", input=input, name=name)
    inputs = _affine_inputs(helper, channel_count(helper, "NCHW", 2, 3, 4, 5), param_attr, bias_attr)
    return helper.call("instance_norm", inputs, {"epsilon": epsilon})[-1]


def l2_normalize(x: Variable, axis: int | None, epsilon: float = 1e-12, name: str | None = None) -> Variable:
    """x / sqrt(sum(x²) + epsilon) along the axis."""
    axis = 0 if len(getattr(x, "shape", ())) == 1 else 1 if axis is None else axis
    return apply("norm", {"X": x}, {"axis": axis, "epsilon": epsilon}, name, layer="l2_normalize")[0]


def lrn(
    input: Variable,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    """x / (k + alpha * the sum of x² over n neighbouring channels) ^ beta."""
    choice("data_format", data_format, "NCHW", "NHWC")
    return apply("lrn", {"X": input}, {"n": n, "k": k, "alpha": alpha, "beta": beta, "data_format": data_format}, name)[
        1
    ]
