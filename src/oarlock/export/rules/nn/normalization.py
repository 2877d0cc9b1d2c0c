"""Normalization."""

import numpy as np

from oarlock.export.define import fixed, need, rule
from oarlock.export.rules.nn.convolution import channels_first, restored
from oarlock.export.wires import Wire, constant, emit

Outputs = tuple[Wire | None, ...]


@rule("batch_norm", ignores="momentum normalizes_one")
def batch_norm(
    x: Wire,
    scale: Wire,
    bias: Wire,
    mean: Wire,
    variance: Wire,
    *,
    epsilon: float,
    is_test: bool,
    use_global_stats: bool,
    data_layout: str,
) -> Outputs:
    need(is_test or use_global_stats, "it uses the batch's own statistics, since is_test is off")
    y = emit("BatchNormalization", channels_first(x, data_layout), scale, bias, mean, variance, epsilon=float(epsilon))
    return mean, variance, None, None, restored(y, data_layout)


@rule("layer_norm")
def layer_norm(x: Wire, scale: Wire | None, bias: Wire | None, *, epsilon: float, begin_norm_axis: int) -> Outputs:
    sizes = x.sizes[begin_norm_axis:]
    scale = scale.reshape(*sizes) if scale else constant(1, x.dtype).expand(sizes)
    shift = [bias.reshape(*sizes)] if bias else []
    return None, None, emit("LayerNormalization", x, scale, *shift, axis=begin_norm_axis, epsilon=float(epsilon))


def _by_channel(x: Wire, scale: Wire | None, bias: Wire | None) -> Wire:
    shape = (-1, *[1] * (x.rank - 2))
    x = x * scale.reshape(*shape) if scale else x
    return x + bias.reshape(*shape) if bias else x


@rule("group_norm")
def group_norm(
    x: Wire, scale: Wire | None, bias: Wire | None, *, epsilon: float, groups: int, data_layout: str
) -> Outputs:
    x, ones = channels_first(x, data_layout), np.ones(groups, x.dtype)
    grouped = x.reshape(x.size(0), groups, -1)
    y = emit("InstanceNormalization", grouped, constant(ones), constant(ones * 0), epsilon=float(epsilon))
    return None, None, restored(_by_channel(y.reshape(*x.sizes), scale, bias), data_layout)


@rule("instance_norm")
def instance_norm(x: Wire, scale: Wire | None, bias: Wire | None, *, epsilon: float) -> Outputs:
    return group_norm(x, scale, bias, epsilon=epsilon, groups=fixed(x, 1, "it"), data_layout="NCHW")


@rule("affine_channel")
def affine_channel(x: Wire, scale: Wire, bias: Wire, *, data_layout: str) -> Wire:
    return _by_channel(x, scale, bias) if data_layout == "NCHW" else x * scale + bias


@rule("norm")
def l2_normalize(x: Wire, *, axis: int, epsilon: float) -> Outputs:
    norm = emit("Sqrt", x.reduce("SumSquare", [axis], keep=True) + epsilon)
    return x / norm, norm


@rule("lrn")
def local_response_norm(x: Wire, *, n: int, k: float, alpha: float, beta: float, data_format: str) -> Outputs:
    need(n % 2, "ONNX Runtime takes only an odd n")
    y = emit("LRN", channels_first(x, data_format), size=n, bias=float(k), alpha=float(alpha * n), beta=float(beta))
    return None, restored(y, data_format)
