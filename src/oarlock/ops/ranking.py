"""Sorting, the largest elements, and accuracy."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.attributes import Long
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Spec, VarType, as_dtype
from oarlock.kernels.tensors import torch_dtype
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, known, product, replaced, require


def _top_k_shape(x: Spec, *, k: int | None) -> tuple[Spec, Spec]:
    require(k is None or (k >= 1 and not 0 <= x.shape[-1] < k), f"k is {k}, but must be from 1 to {x.shape[-1]}")
    shape = known((*x.shape[:-1], k))
    return Spec(shape, x.dtype), Spec(shape, VarType.INT64)


@op("top_k: X -> Out Indices~", _top_k_shape, lod="X", tensor_attrs={"k": TensorAttr("K")})
def top_k(x: Tensor, *, k: int = 1) -> tuple[Tensor, Tensor]:
    # Of equal values `max` gives the first, as Paddle does; `topk` promises no order.
    values, indices = x.max(-1, keepdim=True) if k == 1 else x.topk(k)
    return values, indices


@op("argsort: X -> Out Indices~", lambda x, **_: (x, Spec(x.shape, VarType.INT64)), lod="X")
def argsort(x: Tensor, *, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    values, indices = x.sort(dim=axis, descending=descending, stable=True)
    return values, indices


def _arg_shape(x: Spec, *, axis: int, keepdims: bool, flatten: bool, dtype: int, flatten_keeps_axes: bool) -> Spec:
    shape = (1,) * (x.rank * keepdims * flatten_keeps_axes) if flatten else replaced(x.shape, axis, *[1] * keepdims)
    return Spec(shape or (1,), VarType.INT64 if dtype < 0 else as_dtype(dtype))


def _register_arg(op_type: str, function: Callable[..., Tensor]) -> None:
    @op(f"{op_type}: X -> Out~", _arg_shape, grad=False)
    def kernel(
        x: Tensor,
        *,
        axis: Long = 0,
        keepdims: bool = False,
        flatten: bool = False,
        dtype: int = -1,
        flatten_keeps_axes: bool = True,
    ) -> Tensor:
        keepdims = keepdims and (flatten_keeps_axes or not flatten)
        found = torch.atleast_1d(function(x, None if flatten else axis, keepdims))
        return found if dtype < 0 else found.to(torch_dtype(dtype))


_register_arg("arg_max", torch.argmax)
_register_arg("arg_min", torch.argmin)


def _accuracy_shape(_: Any, indices: Spec, label: Spec) -> tuple[Spec, Spec, Spec]:
    rows, labels = product(indices.shape[:-1]), product(label.shape)
    require(agree(rows, labels), f"there are {rows} predictions, but {labels} labels")
    return Spec((1,), VarType.FP32), Spec((1,), VarType.INT32), Spec((1,), VarType.INT32)


@op("accuracy: Out? Indices Label -> Accuracy Correct Total", _accuracy_shape, lod="Out", grad=False)
def accuracy(_: Tensor | None, indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    indices = indices.flatten(0, -2)
    total = len(indices)
    correct = (indices == label.reshape(total, 1)).sum(dtype=torch.int32).reshape(1)
    return correct.float() / max(total, 1), correct, torch.full_like(correct, total)
