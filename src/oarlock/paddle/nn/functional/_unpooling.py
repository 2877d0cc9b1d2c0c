"""The inverse of max pooling."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, require_rank, squeeze, unsqueeze
from oarlock.paddle.nn.functional.conv import operator_sizes

__all__ = ["max_unpool1d", "max_unpool2d", "max_unpool3d"]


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
    return squeeze(
        apply("unpool3d" if spatial == 3 else "unpool", inputs, {**attrs, "unpooling_type": "max"}, name), *added
    )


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


def max_unpool3d(
    x: Variable,
    indices: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    data_format: str = "NCDHW",
    output_size: Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    return _unpool(3, x, indices, kernel_size, stride, padding, data_format, output_size, name)
