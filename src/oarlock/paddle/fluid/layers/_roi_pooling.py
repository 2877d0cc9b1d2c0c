"""Pools regions of interest. The regions' LoD says which image each is in, unless counts or offsets are given."""

from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.common import apply, channels_of, positive_per_axis
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable

__all__ = ["deformable_roi_pooling", "prroi_pool", "psroi_pool", "roi_align", "roi_pool"]


def _bins(height: int, width: int, spatial_scale: float) -> dict[str, float]:
    return {"pooled_height": height, "pooled_width": width, "spatial_scale": spatial_scale}


def roi_pool(
    input: Variable,
    rois: Variable,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    rois_lod: Variable | None = None,
    rois_num: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """Divides each region into bins, and takes the maximum of each."""
    inputs = {"X": input, "ROIs": rois, "RoisLod": rois_lod, "RoisNum": rois_num}
    return apply("roi_pool", inputs, _bins(pooled_height, pooled_width, spatial_scale), name)[0]


def roi_align(
    input: Variable,
    rois: Variable,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    name: str | None = None,
    rois_lod: Variable | None = None,
    rois_num: Variable | None = None,
) -> Variable:
    """Averages bilinear samples in each bin of each region.

    There are `sampling_ratio` samples along each side of a bin, or by default about one for each pixel.
    """
    attrs = {**_bins(pooled_height, pooled_width, spatial_scale), "sampling_ratio": sampling_ratio}
    return apply("roi_align", {"X": input, "ROIs": rois, "RoisLod": rois_lod, "RoisNum": rois_num}, attrs, name)


def psroi_pool(
    input: Variable,
    rois: Variable,
    output_channels: int,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    name: str | None = None,
) -> Variable:
    """Position-sensitive pooling: averages each bin of each region over that bin's own group of channels."""
    attrs = {**_bins(pooled_height, pooled_width, spatial_scale), "output_channels": output_channels}
    return apply("psroi_pool", {"X": input, "ROIs": rois}, attrs, name)


@older_order("batch_roi_nums", "name", unless=lambda given: not isinstance(given["batch_roi_nums"], str))
def prroi_pool(
    input: Variable,
    rois: Variable,
    spatial_scale: float = 1.0,
    pooled_height: int = 1,
    pooled_width: int = 1,
    batch_roi_nums: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """Precise pooling: the exact mean of the interpolated image over each bin. The regions get gradients too."""
    inputs = {"X": input, "ROIs": rois, "BatchRoINums": batch_roi_nums}
    return apply("prroi_pool", inputs, _bins(pooled_height, pooled_width, spatial_scale), name)


def deformable_roi_pooling(
    input: Variable,
    rois: Variable,
    trans: Variable,
    no_trans: bool = False,
    spatial_scale: float = 1.0,
    group_size: IntOrInts = (1, 1),
    pooled_height: int = 1,
    pooled_width: int = 1,
    part_size: IntOrInts | None = None,
    sample_per_part: int = 1,
    trans_std: float = 0.1,
    position_sensitive: bool = False,
    name: str | None = None,
) -> Variable:
    """Averages samples in each bin of each region, after moving the bins by `trans`."""
    channels, bins = channels_of(input, "deformable_roi_pooling", "NCHW", 4), [pooled_height, pooled_width]
    attrs = {
        **_bins(pooled_height, pooled_width, spatial_scale),
        "part_size": positive_per_axis("part_size", bins if part_size is None else part_size, 2),
        "group_size": positive_per_axis("group_size", group_size, 2),
        "output_dim": channels // (pooled_height * pooled_width) if position_sensitive else channels,
        "no_trans": no_trans,
        "sample_per_part": sample_per_part,
        "trans_std": trans_std,
    }
    return apply("deformable_psroi_pooling", {"Input": input, "ROIs": rois, "Trans": trans}, attrs, name)[0]
