"""Operators that the int8 passes create.

Activations pass between them as uint8, with a `Grid` of quantization parameters.
"""

import math

from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Ints, Long
from oarlock.kernels.layout import channels_first_view, restore_view
from oarlock.kernels.math.gemm import EPILOGUES
from oarlock.kernels.nn.convolution import Geometry
from oarlock.kernels.quant import int8
from oarlock.kernels.quant.int8 import Grid, Weights
from oarlock.ops.define import fused
from oarlock.ops.nn.convolution import padding_and_dilations
from oarlock.ops.nn.embedding import lookup
from oarlock.ops.nn.pooling import windows_of
from oarlock.ops.quant.quantize import top_level
from oarlock.ops.shapes import require
from oarlock.ops.windows import torch_padding


@fused("grid: X -> Out")
def grid_of(limit: Tensor, *, bit_length: int = 8, signed: bool = True) -> Grid:
    return Grid(limit.item(), top_level(bit_length), (top_level(bit_length) + 1) * signed)


@fused("to_bytes: X Grid -> Out")
def to_bytes(x: Tensor, grid: Grid) -> Tensor:
    return grid.encode(x)


@fused("from_bytes: X Grid -> Out")
def from_bytes(x: Tensor, grid: Grid) -> Tensor:
    return grid.decode(x)


@fused("int8_weights: X Scale Bias? -> Out")
def int8_weights(levels: Tensor, scale: Tensor, bias: Tensor | None, *, bit_length: int = 8) -> Weights:
    return Weights(levels.t() if levels.dim() == 2 else levels, scale.reshape(-1) / top_level(bit_length), bias)


@fused("int8_linear: X Grid Weights OutGrid? -> Out")
def int8_linear(
    x: Tensor, grid: Grid, weights: Weights, out_grid: Grid | None, *, x_num_col_dims: int = 1, epilogue: str = "none"
) -> Tensor:
    leading = x.shape[:x_num_col_dims]
    rows = x.reshape(math.prod(leading), math.prod(x.shape[x_num_col_dims:]))
    return weights.multiply(rows, grid, epilogue, out_grid).view(*leading, len(weights.levels))


@fused("int8_dynamic_linear: X Weights Bias? -> Out")
def int8_dynamic_linear(
    x: Tensor,
    weights: Weights,
    bias: Tensor | None,
    *,
    x_num_col_dims: int = 1,
    range_axis: int = 1,
    epilogue: str = "none",
) -> Tensor:
    """A linear layer with dynamic quantization. Each entry along the axes before `range_axis` has its own scale.

    A limit that is not finite makes those results NaN, so its levels may as well be zeros.
    """
    limits = x.abs().amax(tuple(range(range_axis, x.dim())), keepdim=True).clamp_min_(1e-30)
    fractions = (x / limits).nan_to_num_()
    grid = Grid(1.0, 127, 128 if x.numel() and fractions.min() < 0 else 0)
    out = int8_linear.kernel(grid.encode(fractions), grid, weights, None, x_num_col_dims=x_num_col_dims)
    out.mul_(limits.view(*x.shape[:range_axis], *[1] * (out.dim() - range_axis)))
    return EPILOGUES[epilogue](out if bias is None else out.add_(bias))


@fused("int8_conv: X Grid Weights Residual? ResidualGrid? OutGrid? -> Out")
def int8_conv(
    x: Tensor,
    grid: Grid,
    weights: Weights,
    residual: Tensor | None,
    residual_grid: Grid | None,
    out_grid: Grid | None,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
    epilogue: str = "none",
) -> Tensor:
    x, window = channels_first_view(x, data_format), weights.levels.shape[2:]
    require(x.dim() == 4, "expected an input with 4 axes")
    if padding_algorithm != "EXPLICIT" or len(paddings) != 2:
        padding, dilations = padding_and_dilations(x.shape[2:], window, strides, paddings, dilations, padding_algorithm)
        x, paddings = functional.pad(x, torch_padding(padding), value=grid.zero), (0, 0)
    out = weights.convolve(
        x, grid, Geometry(paddings, strides, dilations, groups), residual, residual_grid, epilogue, out_grid
    )
    return restore_view(out, data_format)


@fused("int8_max_pool: X -> Out", view=True)
def int8_max_pool(
    x: Tensor,
    *,
    ksize: Ints = (1, 1),
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    padding_algorithm: str = "EXPLICIT",
    global_pooling: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Tensor:
    require(x.dim() == 4, "expected an input with 4 axes")
    x = channels_first_view(x, data_format)
    windows = windows_of(x.shape[2:], ksize, strides, paddings, padding_algorithm, global_pooling, ceil_mode)
    padding = windows.beforehand or torch_padding([(each, each) for each in windows.even])
    x = functional.pad(x, padding) if any(padding) else x
    return restore_view(int8.max_pool(x, windows.size, windows.strides, windows.counts), data_format)


@fused("int8_lookup: W Scale Ids -> Out")
def int8_lookup(
    table: Tensor,
    scale: Tensor,
    ids: Tensor,
    *,
    ends_in_one: bool = False,
    bit_length: int = 8,
    padding_idx: Long = -1,
    negative_is_zero: bool = False,
) -> Tensor:
    """Looks up rows of an int8 table, and dequantizes only those."""
    rows, scales = (
        lookup.kernel(each, ids, ends_in_one=ends_in_one, padding_idx=padding_idx, negative_is_zero=negative_is_zero)
        for each in (table, scale.reshape(len(table), 1))
    )
    return (rows * scales).div_(top_level(bit_length))
