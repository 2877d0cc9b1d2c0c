"""Operators that the inference passes make."""

import torch
from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.kernels.layout import restore_view
from oarlock.kernels.nn.convolution import Geometry
from oarlock.kernels.nn.packed import PackedFilter
from oarlock.ops.define import fused
from oarlock.ops.nn.convolution import even_padding


@fused("fold_batch_norm: Weight Bias? Scale Shift Mean Variance -> WeightOut BiasOut")
def fold_batch_norm(
    weight: Tensor,
    bias: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    channel_axis: int = 0,
) -> tuple[Tensor, Tensor]:
    factor = scale * (variance + epsilon).rsqrt()
    centred = -mean if bias is None else bias - mean
    return weight * factor.view(-1, *[1] * (weight.dim() - 1 - channel_axis)), torch.addcmul(shift, centred, factor)


@fused("pack_filter: X -> Out")
def pack_filter(weight: Tensor) -> PackedFilter:
    return PackedFilter(weight)


@fused("conv_packed: Input Filter Bias? Residual? -> Output", layout="prefers")
def conv_packed(
    x: Tensor,
    packed: PackedFilter,
    bias: Tensor | None,
    residual: Tensor | None,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
    epilogue: str = "none",
) -> Tensor:
    x, even, dilations, _ = even_padding(x, packed.weight, strides, paddings, dilations, padding_algorithm, data_format)
    geometry = Geometry(even, strides, dilations, groups)
    return restore_view(packed.convolve(x, bias, residual, geometry, epilogue), data_format)
