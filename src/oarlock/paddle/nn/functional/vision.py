"""Warping, windows as columns, and the inverse of max pooling."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.feature_maps import unfold
from oarlock.ir.aliases import IntOrInts, ShapeOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, cast, require_rank, squeeze, unsqueeze
from oarlock.paddle.nn.functional.conv import operator_sizes

__all__ = ["affine_grid", "grid_sample", "max_unpool1d", "max_unpool2d", "temporal_shift", "unfold"]


def affine_grid(theta: Variable, out_shape: ShapeOrTensor, align_corners: bool = True, name: Name = None) -> Variable:
    shape = cast(out_shape, "int32") if isinstance(out_shape, Variable) else out_shape
    return apply("affine_grid", {"Theta": theta}, {"output_shape": shape, "align_corners": align_corners}, name)


def grid_sample(
    x: Variable,
    grid: Variable,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: Name = None,
) -> Variable:
    choice("mode", mode, "bilinear", "nearest")
    choice("padding_mode", padding_mode, "zeros", "reflection", "border")
    attrs = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    return apply("grid_sampler", {"X": x, "Grid": grid}, attrs, name)


def temporal_shift(
    x: Variable, seg_num: int, shift_ratio: float = 0.25, name: Name = None, data_format: str = "NCHW"
) -> Variable:
    attrs = {
        "seg_num": seg_num,
        "shift_ratio": shift_ratio,
        "data_format": choice("data_format", data_format, *FORMATS[2]),
    }
    return apply("temporal_shift", {"X": x}, attrs, name)


def _unpool(
    spatial: int,
    x: Variable,
    indices: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None,
    padding: IntOrInts,
    data_format: str,
    output_size: Sequence[int] | None,
    name: Name,
) -> Variable:
    require_rank(f"max_unpool{spatial}d", x, spatial + 2)
    choice("data_format", data_format, FORMATS[spatial][0])
    attrs = {
        "ksize": operator_sizes("kernel_size", kernel_size, spatial),
        "paddings": operator_sizes("padding", padding, spatial, 0),
    }
    attrs["strides"] = operator_sizes("stride", kernel_size if stride is None else stride, spatial)
    if output_size is not None:
        if len(output_size) not in (spatial, spatial + 2):
            raise ArgumentError(f"output_size needs {spatial} or {spatial + 2} sizes, but got {output_size}")
        attrs["output_size"] = operator_sizes("output_size", output_size[-spatial:], spatial)
    added = [2] * (spatial == 1)
    inputs = {"X": unsqueeze(x, *added), "Indices": unsqueeze(indices, *added)}
    return squeeze(apply("unpool", inputs, {**attrs, "unpooling_type": "max"}, name), *added)


def max_unpool1d(
    x: Variable,
    indices: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    data_format: str = "NCL",
    output_size: Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    return _unpool(1, x, indices, kernel_size, stride, padding, data_format, output_size, name)


def max_unpool2d(
    x: Variable,
    indices: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    data_format: str = "NCHW",
    output_size: Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    return _unpool(2, x, indices, kernel_size, stride, padding, data_format, output_size, name)
