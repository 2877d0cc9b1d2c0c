"""Rarer operators on whole feature maps."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import lookup
from oarlock.ir.types import Spec, VarType
from oarlock.ops import pooling  # noqa: F401  (spp runs pool2d)
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, product, require, require_alike, require_rank


def _pyramid_shape(x: Spec, *, pyramid_height: int, pooling_type: str) -> Spec:
    require_rank(x, 4)
    require(pyramid_height > 0, "pyramid_height must be positive")
    require(pooling_type in ("max", "avg"), f"pooling_type must be 'max' or 'avg', but is '{pooling_type}'")
    return x.reshaped(x.shape[0], product([x.shape[1], (4**pyramid_height - 1) // 3]))


@op("spp: X -> Out", _pyramid_shape, precision="widest")
def spatial_pyramid_pool(x: Tensor, *, pyramid_height: int = 1, pooling_type: str = "max") -> Tensor:
    """Pools into 1x1 bins, then 2x2, 4x4 and so on, and joins the flattened results."""
    levels = []
    for bins in (2**level for level in range(pyramid_height)):
        window = tuple(math.ceil(size / bins) for size in x.shape[2:])
        paddings = tuple((k * bins - size + 1) // 2 for k, size in zip(window, x.shape[2:]))
        out, _ = lookup("pool2d").kernel(x, pooling_type=pooling_type, ksize=window, strides=window, paddings=paddings)
        levels.append(out[..., :bins, :bins].flatten(1))
    return torch.cat(levels, 1)


def _unpooled_sizes(sizes: Ints, ksize: Ints, strides: Ints, paddings: Ints, output_size: Ints) -> Ints:
    if any(output_size):
        return output_size[-2:]
    axes = zip(sizes, ksize, strides, paddings, strict=True)
    return [(size - 1) * stride - 2 * pad + k if size > 0 else -1 for size, k, stride, pad in axes]


def _unpool_shape(x: Spec, indices: Spec, **attrs: Any) -> Spec:
    require_rank(x, 4)
    require_alike(x, indices)
    return x.reshaped(*x.shape[:2], *_unpooled_sizes(x.shape[2:], **attrs))


@op(
    "unpool: X Indices~ -> Out",
    _unpool_shape,
    precision="widest",
    fixed_attrs={"unpooling_type": "max", "data_format": "NCHW"},
)
def unpool(
    x: Tensor,
    indices: Tensor,
    *,
    ksize: Ints = (1, 1),
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    output_size: Ints = (0, 0),
) -> Tensor:
    sizes = _unpooled_sizes(x.shape[2:], ksize, strides, paddings, output_size)
    out = x.new_zeros(*x.shape[:2], math.prod(sizes))
    return out.scatter(2, indices.flatten(2).long(), x.flatten(2)).unflatten(2, sizes)


def _conv_shift_shape(x: Spec, y: Spec) -> Spec:
    require_rank(x, 2)
    require(y.admits((x.shape[0], -1)), f"shapes {list(x.shape)} and {list(y.shape)} must have the same rows")
    width = y.shape[1]
    require(
        width % 2 == 1 and not 0 <= x.shape[1] < width, f"the filter's width, {width}, must be odd and fit the input"
    )
    return x


@op("conv_shift: X Y -> Out", _conv_shift_shape, lod="X")
def conv_shift(x: Tensor, y: Tensor) -> Tensor:
    """Correlates each row of x, as a ring, with the same row of y."""
    half = y.shape[1] // 2
    ring = torch.cat([x[:, x.shape[1] - half :], x, x[:, :half]], 1)
    return (ring.unfold(1, y.shape[1], 1) * y[:, None]).sum(2)


def _flow_shape(x: Spec, y: Spec) -> Spec:
    require_rank(x, 4)
    fits = y.admits((x.shape[0], -1, *x.shape[2:]))
    require(fits, f"shapes {list(x.shape)} and {list(y.shape)} may differ only in their channels")
    return x.reshaped(*x.shape[:2], y.shape[1])


@op("fsp: X Y -> Out", _flow_shape, lod="X", precision="low")
def flow_of_solution(x: Tensor, y: Tensor) -> Tensor:
    return x.flatten(2) @ y.flatten(2).mT / math.prod(x.shape[2:])


def _focus_shape(x: Spec, *, axis: int, indexes: Ints) -> Spec:
    require_rank(x, 4)
    require(axis in (1, 2, 3), f"axis must be 1, 2 or 3, but is {axis}")
    fits = bool(indexes) and min(indexes) >= 0 and not 0 <= x.shape[axis] <= max(indexes)
    require(fits, f"{list(indexes)} must be one or more indexes into an axis of size {x.shape[axis]}")
    return x


@op("similarity_focus: X -> Out", _focus_shape, lod="X", grad=False)
def similarity_focus(x: Tensor, *, axis: int = 1, indexes: Ints = ()) -> Tensor:
    """In each chosen matrix, marks the largest value, then the largest in the other rows and columns, and so on."""
    left = x.movedim(axis, 1)[:, list(indexes)].clamp(min=torch.finfo(x.dtype).min)
    rows, columns = (torch.arange(size, device=x.device) for size in left.shape[2:])
    marks = torch.zeros_like(left, dtype=torch.bool)
    for _ in range(min(left.shape[2:])):
        best = left.flatten(2).argmax(2)[..., None, None]
        in_row, in_column = best // len(columns) == rows[:, None], best % len(columns) == columns
        marks |= in_row & in_column
        left = left.masked_fill(in_row | in_column, -math.inf)
    return marks.any(1).unsqueeze(axis).expand(x.shape).to(x.dtype)


def _iou_shape(predictions: Spec, labels: Spec, *_: Any, num_classes: int) -> tuple[Spec, Spec, Spec]:
    sizes = product(predictions.shape), product(labels.shape)
    require(agree(*sizes), f"there are {sizes[0]} predictions, but {sizes[1]} labels")
    counts = Spec((num_classes,), VarType.INT32)
    return Spec((1,), VarType.FP32), counts, counts


@op(
    "mean_iou: Predictions Labels InWrongs*? InCorrects*? InMeanIou*? -> OutMeanIou OutWrong OutCorrect",
    _iou_shape,
    grad=False,
)
def mean_iou(
    predictions: Tensor,
    labels: Tensor,
    wrongs: Sequence[Tensor] | None,
    corrects: Sequence[Tensor] | None,
    means: Sequence[Tensor] | None,
    *,
    num_classes: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Over the classes that occur. A mistake counts against both of its classes. The lists are added to the results."""
    pairs = torch.stack([predictions.flatten(), labels.flatten()])
    require(bool(((pairs >= 0) & (pairs < num_classes)).all()), f"classes must be from 0 to {num_classes - 1}")
    right = pairs[0] == pairs[1]
    wrong = sum(wrongs or (), pairs[:, ~right].flatten().bincount(minlength=num_classes).int())
    correct = sum(corrects or (), pairs[0, right].bincount(minlength=num_classes).int())
    return sum(means or (), (correct / (wrong + correct)).nanmean().view(1)), wrong, correct
