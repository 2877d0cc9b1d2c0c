"""Pooling over parts of an image."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.paddle.v2 import pooling
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2.layer._frames import Frame, by_axis, frame_of, window_counts

__all__ = ["img_pool"]


def _reduction(pool_type: Any) -> str:
    if pool_type is None or isinstance(pool_type, (pooling.Max, pooling.CudnnMax, pooling.MaxWithMask)):
        return "max"
    if type(pool_type) in (pooling.Avg, pooling.CudnnAvg, pooling.CudnnAvgInclPad):
        return "avg"
    raise ArgumentError(f"an image is pooled by paddle.pooling.Max() or Avg(), but got {type(pool_type).__name__}")


def _pool(
    kind: str,
    name: str,
    input: LayerOutput,
    source: Frame,
    geometry: tuple[list[int], list[int], list[int]],
    pool_type: Any,
    ceil_mode: bool,
    exclusive: bool,
    layer_attr: Any,
) -> LayerOutput:
    windows = dict(zip(("ksize", "strides", "paddings"), geometry))
    exclusive = exclusive and not isinstance(pool_type, pooling.CudnnAvgInclPad)
    attrs = windows | {"pooling_type": _reduction(pool_type), "ceil_mode": True, "exclusive": exclusive}
    result = Frame(source.channels, window_counts(source, *geometry, round_up=ceil_mode))
    draft = result.draft(kind, name, input, None, layer_attr)
    return draft.computed_by(lambda x: call(f"pool{len(source.extent)}d", {"X": source.of(x)}, attrs))


def img_pool(
    input: LayerOutput,
    pool_size: int,
    name: str | None = None,
    num_channels: int | None = None,
    pool_type: Any = None,
    stride: int = 1,
    padding: int = 0,
    layer_attr: Any = None,
    pool_size_y: int | None = None,
    stride_y: int | None = None,
    padding_y: int | None = None,
    ceil_mode: bool = True,
    exclude_mode: bool | None = None,
) -> LayerOutput:
    """As in v2, the count of windows is rounded up, and `ceil_mode` changes only the size that is declared.

    Differs: Of equal maxima in a window, one gets the gradient. In v2 each got all of it.
    """
    window, strides = by_axis("pool_size", pool_size, pool_size_y), by_axis("stride", stride, stride_y)
    geometry = window, strides, by_axis("padding", padding, padding_y, least=0)
    name, source, exclusive = name_for(name, "pool"), frame_of(input, num_channels), exclude_mode in (None, True)
    return _pool("pool", name, input, source, geometry, pool_type, ceil_mode, exclusive, layer_attr)
