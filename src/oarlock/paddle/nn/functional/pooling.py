"""Pooling in one, two and three dimensions."""

import math
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, positive_per_axis
from oarlock.ir.aliases import IntOrInts, PaddingLike, ShapeOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, is_channels_last, require_rank, size_of, squeeze, unary, unsqueeze
from oarlock.paddle.nn.functional._unpooling import max_unpool1d, max_unpool2d, max_unpool3d
from oarlock.paddle.nn.functional.conv import operator_sizes, operator_window_attrs

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "adaptive_max_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "max_pool1d", "max_pool2d", "max_pool3d",
    "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip


OutputSize = int | Sequence[int | None]  # None keeps the input's size along that axis


def _even_same_padding(x: Variable, window: Sequence[int], strides: Sequence[int]) -> list[int]:
    """Returns what "SAME" adds to each side, or nothing if that is unknown or differs between the sides."""
    sizes = x.shape[2:]
    totals = [max(k - 1 - (size - 1) % stride, 0) for size, k, stride in zip(sizes, window, strides)]
    return [] if min(sizes) < 0 or any(each % 2 for each in totals) else [each // 2 for each in totals]


def _pool(spatial: int, kind: str, x: Variable, attrs: dict[str, Any], return_mask: bool, name: Name) -> Any:
    require_rank(f"{kind}_pool{spatial}d", x, spatial + 2)
    added = [2] * (spatial == 1)
    inputs = {"X": unsqueeze(x, *added)}
    if not (return_mask or (kind == "max" and "adaptive" in attrs)):  # 2.x's adaptive max always has indices
        return squeeze(apply(f"pool{max(spatial, 2)}d", inputs, {**attrs, "pooling_type": kind}, name), *added)
    if attrs.get("padding_algorithm") == "SAME":
        attrs = {**attrs, "paddings": _even_same_padding(inputs["X"], attrs["ksize"], attrs["strides"])}
    if attrs["data_format"][-1] == "C" or len(attrs.get("paddings", attrs["ksize"])) != max(spatial, 2):
        raise ArgumentError("return_mask needs the channels first, and the same padding on both sides")
    attrs = {key: attrs.get(key) for key in ("ksize", "strides", "paddings", "adaptive")}
    out, mask = apply(f"max_pool{max(spatial, 2)}d_with_index", inputs, attrs, name)
    return (squeeze(out, *added), squeeze(mask, *added)) if return_mask else squeeze(out, *added)


def _window_attrs(
    spatial: int,
    kernel_size: IntOrInts,
    stride: IntOrInts | None,
    padding: PaddingLike,
    ceil_mode: bool,
    data_format: str,
) -> dict[str, Any]:
    size = positive_per_axis("kernel_size", kernel_size, spatial)
    attrs = operator_window_attrs(padding, size if stride is None else stride, spatial, data_format)
    if ceil_mode and attrs.get("padding_algorithm") == "VALID":
        raise ArgumentError("ceil_mode cannot be used with VALID padding")
    return {**attrs, "ksize": operator_sizes("kernel_size", size, spatial), "ceil_mode": ceil_mode}


def _average(
    spatial: int, x: Variable, attrs: dict[str, Any], exclusive: bool, divisor: float | None, name: Name
) -> Variable:
    if divisor is not None and divisor <= 0:
        raise ArgumentError(f"divisor_override must be positive, but got {divisor}")
    if attrs["ceil_mode"] and not exclusive and "padding_algorithm" not in attrs:
        # 2.x's divisor counts the padding, but not the part of the last window that overhangs it.
        amounts, count = attrs["paddings"], max(spatial, 2)
        pairs = [each for each in amounts for _ in range(2 * count // len(amounts))][-2 * spatial :]
        whole = [0, 0, *pairs, 0, 0] if attrs["data_format"][-1] == "C" else [0, 0, 0, 0, *pairs]
        x, attrs, exclusive = unary("pad", x, paddings=whole), {**attrs, "paddings": [0] * count}, True
    out = _pool(spatial, "avg", x, {**attrs, "exclusive": exclusive}, False, name)
    return out if divisor is None else out * (math.prod(attrs["ksize"]) / divisor)


def _adaptive(
    spatial: int,
    kind: str,
    x: Variable,
    output_size: OutputSize | ShapeOrTensor,
    data_format: str,
    return_mask: bool,
    name: Name,
) -> Any:
    require_rank(f"adaptive_{kind}_pool{spatial}d", x, spatial + 2)
    last = is_channels_last(data_format, spatial)
    given = operator_sizes("output_size", output_size, spatial)  # type: ignore[arg-type]
    ends = range(-len(given) - last, -last)
    attrs = {
        "ksize": [size_of(x, axis) if size is None else size for axis, size in zip(ends, given)],
        "adaptive": True,
        "data_format": FORMATS[max(spatial, 2)][last],
    }
    return _pool(spatial, kind, x, attrs, return_mask, name)


def avg_pool1d(
    x: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: Name = None,
) -> Variable:
    windows = _window_attrs(1, kernel_size, stride, padding, ceil_mode, "NCL")
    return _average(1, x, windows, exclusive, None, name)


def max_pool1d(
    x: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: Name = None,
) -> Any:
    return _pool(1, "max", x, _window_attrs(1, kernel_size, stride, padding, ceil_mode, "NCL"), return_mask, name)


def adaptive_avg_pool1d(x: Variable, output_size: OutputSize, name: Name = None) -> Variable:
    return _adaptive(1, "avg", x, output_size, "NCL", False, name)


def adaptive_max_pool1d(x: Variable, output_size: OutputSize, return_mask: bool = False, name: Name = None) -> Any:
    return _adaptive(1, "max", x, output_size, "NCL", return_mask, name)


def avg_pool2d(
    x: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    windows = _window_attrs(2, kernel_size, stride, padding, ceil_mode, data_format)
    return _average(2, x, windows, exclusive, divisor_override, name)


def max_pool2d(
    x: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: Name = None,
) -> Any:
    """Differs: With `return_mask`, "SAME" pads, where Paddle ignores it. That raises if the two sides would differ."""
    return _pool(2, "max", x, _window_attrs(2, kernel_size, stride, padding, ceil_mode, data_format), return_mask, name)


def adaptive_avg_pool2d(x: Variable, output_size: OutputSize, data_format: str = "NCHW", name: Name = None) -> Variable:
    return _adaptive(2, "avg", x, output_size, data_format, False, name)


def adaptive_max_pool2d(x: Variable, output_size: OutputSize, return_mask: bool = False, name: Name = None) -> Any:
    return _adaptive(2, "max", x, output_size, "NCHW", return_mask, name)


def avg_pool3d(
    x: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    windows = _window_attrs(3, kernel_size, stride, padding, ceil_mode, data_format)
    return _average(3, x, windows, exclusive, divisor_override, name)


def max_pool3d(
    x: Variable,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Any:
    return _pool(3, "max", x, _window_attrs(3, kernel_size, stride, padding, ceil_mode, data_format), return_mask, name)


def adaptive_avg_pool3d(
    x: Variable, output_size: OutputSize, data_format: str = "NCDHW", name: Name = None
) -> Variable:
    return _adaptive(3, "avg", x, output_size, data_format, False, name)


def adaptive_max_pool3d(x: Variable, output_size: OutputSize, return_mask: bool = False, name: Name = None) -> Any:
    return _adaptive(3, "max", x, output_size, "NCDHW", return_mask, name)
