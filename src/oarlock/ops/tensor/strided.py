"""Reading a tensor's memory by strides, in windows, or as another dtype."""

import torch
from torch import Tensor

from oarlock.ir.attributes import Long, Longs
from oarlock.ir.types import Spec, VarType, as_dtype
from oarlock.kernels.tensors import torch_dtype
from oarlock.ops.define import op
from oarlock.ops.shapes import normal_axis, replaced, require


def _packed(x: Tensor) -> Tensor:
    """A copy whose elements start its memory and lie in order."""
    return x.clone(memory_format=torch.contiguous_format)


@op("as_strided: input -> out", lambda x, *, dims, **_: x.reshaped(*dims))
def as_strided(x: Tensor, *, dims: Longs = (), stride: Longs = (), offset: Long = 0) -> Tensor:
    require(offset % x.element_size() == 0, f"the offset must be a multiple of {x.element_size()} bytes")
    return _packed(_packed(x).as_strided(tuple(dims), tuple(stride), offset // x.element_size()))


def _windows_shape(x: Spec, *, axis: int, size: int, step: int) -> Spec:
    whole = x.shape[normal_axis(axis, x.rank)]
    require(step > 0 and size >= 0 and not 0 <= whole < size, f"windows of {size}, {step} apart, do not fit {whole}")
    return x.reshaped(*replaced(x.shape, axis, -1 if whole < 0 else (whole - size) // step + 1), size)


@op("tensor_unfold: input -> out", _windows_shape)
def unfold(x: Tensor, *, axis: Long = 0, size: Long = 1, step: Long = 1) -> Tensor:
    return _packed(x.unfold(axis, size, step))


def _reinterpreted_shape(x: Spec, *, dtype: int) -> Spec:
    old, new = torch_dtype(x.dtype).itemsize, torch_dtype(dtype).itemsize
    if old == new or x.shape[-1:] == (-1,):
        return Spec(x.shape, as_dtype(dtype))
    require(x.rank > 0 and x.shape[-1] * old % new == 0, f"the last axis must hold a multiple of {new} bytes")
    return Spec((*x.shape[:-1], x.shape[-1] * old // new), as_dtype(dtype))


@op("view_dtype: input -> out~", _reinterpreted_shape, grad=False)
def view_dtype(x: Tensor, *, dtype: int = VarType.FP32) -> Tensor:
    return _packed(x).view(torch_dtype(dtype))
