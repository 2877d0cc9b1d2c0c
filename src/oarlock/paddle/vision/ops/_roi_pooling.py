"""Pooling regions of interest into a grid of bins. `boxes_num` says how many regions each image has."""

import math

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import apply, channels_of, positive_per_axis
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable

__all__ = ["PSRoIPool", "RoIAlign", "RoIPool", "psroi_pool", "roi_align", "roi_pool"]


def _bins(output_size: IntOrInts, spatial_scale: float) -> dict[str, float]:
    height, width = positive_per_axis("output_size", output_size, 2)
    return {"pooled_height": height, "pooled_width": width, "spatial_scale": spatial_scale}


def roi_pool(
    x: Variable,
    boxes: Variable,
    boxes_num: Variable | None,
    output_size: IntOrInts,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Variable:
    """Returns the maximum of each bin: [regions, channels, *output_size]."""
    return apply("roi_pool", {"X": x, "ROIs": boxes, "RoisNum": boxes_num}, _bins(output_size, spatial_scale), name)[0]


def roi_align(
    x: Variable,
    boxes: Variable,
    boxes_num: Variable | None,
    output_size: IntOrInts,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Variable:
    """Returns the mean of bilinear samples in each bin. `aligned` puts the centres of pixels at the halves.

    Differs: With `aligned`, a region smaller than a pixel gives the true gradient. Paddle's takes it to be a whole one.
    """
    attrs = {**_bins(output_size, spatial_scale), "sampling_ratio": sampling_ratio, "aligned": aligned}
    return apply("roi_align", {"X": x, "ROIs": boxes, "RoisNum": boxes_num}, attrs, name)


def psroi_pool(
    x: Variable,
    boxes: Variable,
    boxes_num: Variable | None,
    output_size: IntOrInts,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Variable:
    """Position-sensitive pooling: returns the mean of each bin, in channels that belong to that bin alone."""
    channels = channels_of(x, "psroi_pool", "NCHW", 4) // math.prod(positive_per_axis("output_size", output_size, 2))
    attrs = {**_bins(output_size, spatial_scale), "output_channels": channels}
    return apply("psroi_pool", {"X": x, "ROIs": boxes, "RoisNum": boxes_num}, attrs, name)


class _RegionPool(Layer):
    def __init__(self, output_size: IntOrInts, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class RoIPool(_RegionPool):
    """`roi_pool` as a layer."""

    def forward(self, x: Variable, boxes: Variable, boxes_num: Variable) -> Variable:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class RoIAlign(_RegionPool):
    """`roi_align` as a layer."""

    def forward(self, x: Variable, boxes: Variable, boxes_num: Variable, aligned: bool = True) -> Variable:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned)


class PSRoIPool(_RegionPool):
    """`psroi_pool` as a layer."""

    def forward(self, x: Variable, boxes: Variable, boxes_num: Variable) -> Variable:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)
