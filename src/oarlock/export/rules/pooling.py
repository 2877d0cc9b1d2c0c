"""Pooling."""

import functools
from typing import Any

import numpy as np

from oarlock.export.define import fixed, need, rule
from oarlock.export.rules.convolution import Ints, channels_first, padding_for, pads_of, restored
from oarlock.export.wires import Dim, Wire, constant, emit, with_dim
from oarlock.ops.windows import Padding, window_count


@rule("pool2d pool3d")
def pool(
    x: Wire,
    *,
    pooling_type: str,
    ksize: Ints,
    strides: Ints,
    paddings: Ints,
    padding_algorithm: str,
    global_pooling: bool,
    ceil_mode: bool,
    exclusive: bool,
    adaptive: bool,
    data_format: str,
    counts_overhang: bool = True,
) -> Wire:
    x, is_max = channels_first(x, data_format), pooling_type == "max"
    onnx_type = "MaxPool" if is_max else "AveragePool"
    if global_pooling or (adaptive and set(ksize) == {1}):
        return restored(emit(f"Global{onnx_type}", x), data_format)
    if adaptive:
        for axis, count in enumerate(ksize, 2):
            x = _adaptive(x, axis, count, is_max)
        return restored(x, data_format)

    attrs: dict[str, Any] = {} if is_max else {"count_include_pad": int(not exclusive)}
    slide = functools.partial(emit, onnx_type, kernel_shape=ksize, strides=strides, **attrs)
    is_sized = all(isinstance(size, int) for size in x.shape[2:])
    if padding_algorithm == "SAME" and not (is_sized or ceil_mode) and all(s <= k for s, k in zip(strides, ksize)):
        return restored(slide(x, auto_pad="SAME_UPPER"), data_format)
    padding = padding_for(x, ksize, strides, paddings, padding_algorithm)
    # ONNX's own ceil_mode drops a window that starts in the padding, and counts no padding that it adds.
    agrees = (is_max or exclusive) and all(after + s <= k for (_, after), s, k in zip(padding, strides, ksize))
    onnx_rounds = ceil_mode and agrees and not is_sized
    if ceil_mode and not (is_max or exclusive or counts_overhang):
        # The padding counts and the overhang does not, so the padding becomes part of the image.
        x = emit("Pad", x, pads_of([(0, 0), (0, 0), *padding]), shape=_grown(x, padding))
        padding = [(0, 0)] * len(padding)
        slide, exclusive, onnx_rounds = functools.partial(slide, count_include_pad=0), True, False
    if is_sized or (ceil_mode and not onnx_rounds):
        padding = _covering(x, ksize, strides, padding, ceil_mode)
    if any(max(pair) >= k for pair, k in zip(padding, ksize)):
        need(is_max or not exclusive, "a window lies wholly in the padding")
        x = emit("Pad", x, pads_of([(0, 0), (0, 0), *padding]), np.finfo(x.dtype).min if is_max else 0)
        padding = [(0, 0)] * len(padding)
    return restored(slide(x, pads=pads_of(padding), ceil_mode=int(onnx_rounds)), data_format)


@rule("max_pool2d_with_index max_pool3d_with_index")
def max_pool(x: Wire, *, ksize: Ints, strides: Ints, paddings: Ints, global_pooling: bool, adaptive: bool) -> Wire:
    return pool(
        x,
        pooling_type="max",
        ksize=ksize,
        strides=strides,
        paddings=paddings,
        padding_algorithm="EXPLICIT",
        global_pooling=global_pooling,
        ceil_mode=False,
        exclusive=True,
        adaptive=adaptive,
        data_format="NCHW",
    )


def _grown(x: Wire, padding: Padding) -> list[Dim | None]:
    return [*x.shape[:2], *(fixed(x, axis, "ceil_mode") + sum(pair) for axis, pair in enumerate(padding, 2))]


def _covering(x: Wire, ksize: Ints, strides: Ints, padding: Padding, ceil_mode: bool) -> Padding:
    """Enough padding for each of Paddle's windows to fit."""
    grown = []
    for axis, (k, stride, (before, after)) in enumerate(zip(ksize, strides, padding), 2):
        size = fixed(x, axis, "ceil_mode")
        count = window_count(size, k, stride, (before, after), round_up=ceil_mode)
        grown.append((before, max(after, (count - 1) * stride + k - size - before)))
    return grown


def _adaptive(x: Wire, axis: int, count: int, is_max: bool) -> Wire:
    """Along one axis. A window that is shorter than the others repeats its last element, with no weight."""
    size, counts = fixed(x, axis, "adaptive pooling"), np.arange(count)[:, None]
    starts, ends = counts * size // count, -(-(counts + 1) * size // count)
    places = starts + np.arange((ends - starts).max())
    windows = x.take(np.minimum(places, ends - 1), axis)
    if is_max:
        return windows.reduce("Max", [axis + 1])
    weights = constant((places < ends) / (ends - starts), x.dtype).unsqueeze(*range(2, x.rank - axis + 1))
    return (windows * weights).reduce("Sum", [axis + 1])


@rule("maxout")
def maxout(x: Wire, *, groups: int, axis: int) -> Wire:
    parts = with_dim(x.sizes, axis, fixed(x, axis, "it") // groups, groups)
    return x.reshape(*parts).reduce("Max", [axis % x.rank + 1])
