"""Slicing and padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Size, Tensor
from torch.nn import functional

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Shape, Spec
from oarlock.kernels.layout import channels_first_view, restore_view
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import known, normal_axis, require, require_rank
from oarlock.ops.windows import join_shape, split_shape, torch_padding

Bounds = Sequence[int | None]

_BOUND_TENSORS = {name: TensorAttr(f"{name.title()}Tensor", f"{name.title()}TensorList") for name in ("starts", "ends")}
_STRIDE_TENSORS = {"strides": TensorAttr("StridesTensor", "StridesTensorList")}


def _without(shape: Sequence[int], axes: Ints) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes) or (1,)


def positions(
    size: int,
    start: int,
    end: int,
    stride: int,
    *,
    minus_one_is_open: bool = False,
    end_stops_at_zero: bool = False,
    steps_from_end: bool = False,
) -> range:
    """Python's slice, except for how the releases go backwards.

    An end of -1 may stand for None. 2.x takes an end before the first element for 0, and so leaves that element out.
    1.x counts its strides up from the end, and then reverses what it has picked.
    """
    if stride > 0:
        return range(size)[start:end:stride]
    stop = None if end == -1 and minus_one_is_open else 0 if end < -size and end_stops_at_zero else end
    span = range(size)[start:stop:-1]
    return span[::stride][::-1] if steps_from_end else span[::-stride]


def _slice_shape(
    x: Spec,
    *,
    axes: Ints,
    starts: Bounds,
    ends: Bounds,
    decrease_axis: Ints,
    strides: Bounds | None = None,
    **backwards: bool,
) -> Spec:
    strides = (1,) * len(axes) if strides is None else strides
    require(len(axes) == len(starts) == len(ends) == len(strides), "each axis needs one start and one end")
    shape = list(x.shape)
    for axis, *bounds in zip(axes, starts, ends, strides):
        size = shape[normal_axis(axis, x.rank)]
        shape[axis] = -1 if size < 0 or None in bounds else len(positions(size, *known(bounds), **backwards))
    return x.reshaped(*_without(shape, decrease_axis))


def _narrowed(x: Tensor, axes: Ints, starts: Ints, ends: Ints) -> Tensor:
    for axis, start, end in zip(axes, starts, ends):
        start, end, _ = slice(start, end).indices(x.shape[axis])
        x = x.narrow(axis, start, max(end - start, 0))
    return x


@op("slice: Input -> Out", _slice_shape, lod="Input", view=True, tensor_attrs=_BOUND_TENSORS, precision="widest")
def slice_axes(x: Tensor, *, axes: Ints = (), starts: Ints = (), ends: Ints = (), decrease_axis: Ints = ()) -> Tensor:
    if decrease_axis:
        ends = _single_ends(axes, starts, ends, decrease_axis, x.shape)
    out = _narrowed(x, axes, starts, ends)
    return out.reshape(_without(out.shape, decrease_axis)) if decrease_axis else out


def _single_ends(axes: Ints, starts: Ints, ends: Ints, decrease_axis: Ints, shape: Size) -> Ints:
    """`x[i]` ends at i + 1, which is 0 for an index of -1 that was known only at run time."""
    for axis, start in zip(axes, starts):
        if axis in decrease_axis and not -shape[axis] <= start < shape[axis]:
            raise ValueError(f"index {start} is out of range for axis {axis}, which has size {shape[axis]}")
    return [
        shape[axis] if axis in decrease_axis and start == -1 else end for axis, start, end in zip(axes, starts, ends)
    ]


@gradient("slice")
def slice_grad(x_shape: Size, d_out: Tensor, *, axes: Ints, starts: Ints, ends: Ints, decrease_axis: Ints) -> Tensor:
    d_x = d_out.new_zeros(x_shape)
    part = _narrowed(d_x, axes, starts, _single_ends(axes, starts, ends, decrease_axis, x_shape))
    part.copy_(d_out.reshape(part.shape))
    return d_x


@op(
    "strided_slice: Input -> Out",
    _slice_shape,
    lod="Input",
    view=True,
    tensor_attrs=_BOUND_TENSORS | _STRIDE_TENSORS,
    precision="widest",
)
def strided_slice(
    x: Tensor,
    *,
    axes: Ints = (),
    starts: Ints = (),
    ends: Ints = (),
    strides: Ints = (),
    decrease_axis: Ints = (),
    minus_one_is_open: bool = False,
    end_stops_at_zero: bool = False,
    steps_from_end: bool = False,
) -> Tensor:
    for axis, *bounds in zip(axes, starts, _single_ends(axes, starts, ends, decrease_axis, x.shape), strides):
        picked = positions(
            x.shape[axis],
            *bounds,
            minus_one_is_open=minus_one_is_open,
            end_stops_at_zero=end_stops_at_zero,
            steps_from_end=steps_from_end,
        )
        x = x.index_select(axis, torch.tensor(picked, dtype=torch.long, device=x.device))
    return x.reshape(_without(x.shape, decrease_axis))


def _grown(sizes: Sequence[int], paddings: Bounds) -> list[int]:
    require(len(paddings) == 2 * len(sizes), f"expected {2 * len(sizes)} paddings, but got {len(paddings)}")
    if None in paddings:
        return [-1] * len(sizes)
    amounts = known(paddings)
    return [-1 if size < 0 else size + sum(amounts[2 * axis : 2 * axis + 2]) for axis, size in enumerate(sizes)]


def _torch_order(paddings: Ints) -> list[int]:
    return torch_padding(list(zip(paddings[::2], paddings[1::2])))


@op("pad: X -> Out", lambda x, *, paddings, **_: x.reshaped(*_grown(x.shape, paddings)), lod="X", precision="widest")
def pad(x: Tensor, *, paddings: Ints = (), pad_value: float = 0.0) -> Tensor:
    return functional.pad(x, _torch_order(paddings), value=pad_value)


def _pad2d_shape(x: Spec, *, paddings: Bounds, mode: str, data_format: str, **_: Any) -> Spec:
    require_rank(x, 4)
    require(mode in ("constant", "reflect", "edge"), f"mode must be constant, reflect or edge, but is {mode!r}")
    batch, channels, sizes = split_shape(x, data_format)
    return x.reshaped(*join_shape(batch, channels, _grown(sizes, paddings), data_format))


@op(
    "pad2d: X -> Out",
    _pad2d_shape,
    lod="X",
    layout="keeps",
    tensor_attrs={"paddings": TensorAttr("Paddings")},
    precision="widest",
)
def pad2d(
    x: Tensor, *, paddings: Ints = (), mode: str = "constant", pad_value: float = 0.0, data_format: str = "NCHW"
) -> Tensor:
    x, amounts = channels_first_view(x, data_format), _torch_order(paddings)
    if mode == "constant":
        return restore_view(functional.pad(x, amounts, value=pad_value), data_format)
    return restore_view(functional.pad(x, amounts, "replicate" if mode == "edge" else mode), data_format)
