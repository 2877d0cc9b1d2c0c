"""Copies of a tensor with some elements replaced."""

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.attributes import Doubles, Floats, Ints, Longs
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import VarType
from oarlock.kernels.tensors import check_ids
from oarlock.ops.broadcast import broadcast_shapes
from oarlock.ops.define import op
from oarlock.ops.gather import flat_positions
from oarlock.ops.shapes import require, same

_BOUND_TENSORS = {name: TensorAttr(each=f"{name.title()}TensorList") for name in ("starts", "ends", "steps")}


@op("set_value: Input ValueTensor? -> Out", same, lod="Input", tensor_attrs=_BOUND_TENSORS, fixed_attrs={"values": ()})
def set_value(
    x: Tensor,
    value: Tensor | None,
    *,
    axes: Longs = (),
    starts: Longs = (),
    ends: Longs = (),
    steps: Longs = (),
    decrease_axes: Longs = (),
    none_axes: Longs = (),
    dtype: int = VarType.FP32,
    shape: Longs = (),
    bool_values: Ints = (),
    int32_values: Ints = (),
    int64_values: Longs = (),
    fp16_values: Floats = (),
    fp32_values: Floats = (),
    fp64_values: Doubles = (),
) -> Tensor:
    """`x[starts:ends:steps] = value`. The value broadcasts to the part without its `decrease_axes`."""
    if value is None:
        listed = max((bool_values, int32_values, int64_values, fp16_values, fp32_values, fp64_values), key=len)
        value = torch.tensor(np.asarray(listed), dtype=x.dtype, device=x.device).reshape(tuple(shape) or (1,))
    where = [slice(None)] * x.dim()
    backwards: list[int] = []
    for axis, start, end, step in zip(axes, starts, ends, steps or [1] * len(axes), strict=True):
        size = x.shape[axis]
        if axis in decrease_axes:
            require(-size <= start < size, f"index {start} is out of range for axis {axis}, which has size {size}")
            end = start + 1 or size
        chosen = range(size)[start:end:step]
        if step < 0:
            chosen, backwards = chosen[::-1], [*backwards, axis]
        where[axis] = slice(chosen.start, chosen.stop, chosen.step) if chosen else slice(0)

    out = x.clone()
    part, seen = out[tuple(where)], []
    for axis in range(x.dim() + 1):
        seen += [1] * sum(min(each, x.dim()) == axis for each in none_axes)
        seen += [] if axis in decrease_axes else part.shape[axis : axis + 1]
    seen = [1] * (value.dim() - len(seen)) + seen
    fits = broadcast_shapes(value.shape, seen) == tuple(seen)
    require(fits, f"a value of shape {list(value.shape)} does not fit a part of shape {seen}")
    value = value.expand(seen).reshape(part.shape)
    part.copy_(value.flip(backwards) if backwards else value)
    return out


@op("put_along_axis: Input Index~ Value -> Result", same, fixed_attrs={"Include_self": True})
def put_along_axis(x: Tensor, index: Tensor, value: Tensor, *, Axis: int = 0, Reduce: str = "assign") -> Tensor:
    require(Reduce in ("assign", "add", "mul", "multiply"), f"reduce must be assign, add or mul, but is {Reduce!r}")
    check_ids(index, x.shape[Axis], "index")
    if Reduce == "assign":
        return x.scatter(Axis, index.long(), value)
    return x.scatter_reduce(Axis, index.long(), value, "sum" if Reduce == "add" else "prod")


@op("index_add: X Index~ AddValue -> Out", same)
def index_add(x: Tensor, index: Tensor, value: Tensor, *, axis: int = 0) -> Tensor:
    check_ids(index, x.shape[axis], "index")
    return x.index_add(axis, index, value)


@op("scatter_nd_add: X Index~ Updates -> Out", same, lod="X")
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    depth = index.shape[-1]
    needed = index.shape[:-1] + x.shape[depth:]
    require(updates.shape == (needed or (1,)), f"the updates must have shape {list(needed)}")
    rows = x.reshape(-1, *x.shape[depth:])
    return rows.index_add(0, flat_positions(x, index), updates.reshape(-1, *rows.shape[1:])).reshape(x.shape)
