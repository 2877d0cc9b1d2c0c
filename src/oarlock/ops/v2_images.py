"""What v2 does to images that fluid has no operator for."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Ints
from oarlock.ir.types import Spec, VarType
from oarlock.kernels.aten_convolution import convolution
from oarlock.ops.define import op
from oarlock.ops.roi_pooling import roi_pool
from oarlock.ops.shapes import require, same
from oarlock.ops.windows import window_count


def _each_shape(x: Spec, filters: Spec, *, strides: Ints, paddings: Ints, trans: bool) -> Spec:
    axes = zip(x.shape[2:], filters.shape[3:], strides, paddings)
    if trans:
        return x.reshaped(
            x.shape[0], filters.shape[2], *((n - 1) * s + k - 2 * p if n > 0 else -1 for n, k, s, p in axes)
        )
    return x.reshaped(x.shape[0], filters.shape[1], *(window_count(n, k, s, (p, p)) for n, k, s, p in axes))


@op("v2_convolve_each: X Filters -> Out", _each_shape)
def convolve_each(
    x: Tensor, filters: Tensor, *, strides: Ints = (1, 1), paddings: Ints = (0, 0), trans: bool = False
) -> Tensor:
    """Each image has its own filters, so the batch is one image with a group for each."""
    require(len(x) == len(filters), f"there are {len(x)} images, but filters for {len(filters)}")
    image, weight = x.flatten(0, 1)[None], filters.flatten(0, 1)
    out = convolution(image, weight, None, strides, paddings, (1, 1), trans, (0, 0), len(x))
    return out[0].unflatten(0, (len(x), -1))


def _regions_shape(x: Spec, regions: Spec, *, height: int, width: int, **_: Any) -> Spec:
    return x.reshaped(regions.shape[0], x.shape[1], height, width)


@op("v2_roi_pool: X Regions~ -> Out", _regions_shape)
def pool_regions(x: Tensor, regions: Tensor, *, scale: float = 1.0, height: int = 1, width: int = 1) -> Tensor:
    """A region starts with the number of its image, and they come in any order."""
    images, order = regions[:, 0].long().sort()
    require(bool(((images >= 0) & (images < len(x))).all()), f"a region's image must be from 0 to {len(x) - 1}")
    attrs: dict[str, Any] = {"spatial_scale": scale, "pooled_height": height, "pooled_width": width}
    out, _ = roi_pool(
        x, regions[order, 1:5], None, images.bincount(minlength=len(x)), (), wanted=(True, False), **attrs
    )
    return out[order.argsort()]


@op("v2_max_places: X~ Pooled~ -> Out~", lambda x, pooled, **_: Spec(pooled.shape, VarType.INT64), grad=False)
def max_places(
    x: Tensor, pooled: Tensor, *, ksize: Ints = (1, 1), strides: Ints = (1, 1), paddings: Ints = (0, 0)
) -> Tensor:
    """Where in its channel each of a pool's maxima was."""
    top, left = paddings
    padded = functional.pad(x, (left, left + strides[1], top, top + strides[0]), value=-torch.inf)
    places = functional.max_pool2d(padded, [*ksize], [*strides], return_indices=True)[1]
    places = places[..., : pooled.shape[2], : pooled.shape[3]]
    rows, columns = places // padded.shape[3] - top, places % padded.shape[3] - left
    return rows.clamp(0, x.shape[2] - 1) * x.shape[3] + columns.clamp(0, x.shape[3] - 1)


@op("v2_scale_box: X Box~ -> Out", same)
def scale_box(x: Tensor, box: Tensor, *, scale: float = 1.0) -> Tensor:
    """A box is its first and last channel, row and column, counted from 1."""
    require(len(x) == len(box), f"there are {len(x)} images, but indices for {len(box)}")
    first, last = box.unflatten(1, (3, 2)).unbind(2)
    fits = (first >= 1) & (last <= box.new_tensor(x.shape[1:]))
    require(bool(fits.all()), f"indices must be from 1 to {list(x.shape[1:])} for channels, rows and columns")
    places = torch.arange(max(x.shape[1:]), device=x.device)
    channels, rows, columns = ((places >= first[..., None].long() - 1) & (places < last[..., None])).unbind(1)
    inside = channels[:, : x.shape[1], None, None] & rows[:, None, : x.shape[2], None]
    return torch.where(inside & columns[:, None, None, : x.shape[3]], x * scale, x)
