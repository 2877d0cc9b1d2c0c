"""Making sparse tensors from their parts."""

import math
from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.frontend.places import Place
from oarlock.ir.aliases import ArrayLike, DTypeLike, IntOrTensor
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import cast_if_needed, rank_of
from oarlock.paddle.tensor.sparse import CSR, SparseTensor, axes_of

__all__ = ["sparse_coo_tensor", "sparse_csr_tensor"]

_Data = Variable | ArrayLike
_INTEGERS = (VarType.INT8, VarType.INT16, VarType.INT32, VarType.INT64)


def sparse_coo_tensor(
    indices: _Data,
    values: _Data,
    shape: Sequence[int | None] | None = None,
    dtype: DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """`indices` is [sparse axes, entries]. By default the shape is the least that holds them.

    Differs: `stop_gradient=True` leaves that of a tensor given as `values` as it is.
    """
    indices, entries = _integers("indices", indices, 2, place), _entries(values, dtype, place, stop_gradient)
    if not indices.spec.admits((-1, entries.shape[0])):
        raise ArgumentError(f"each value needs a column of indices, but they are {entries.spec} and {indices.spec}")
    least = [-1] * indices.shape[0]
    if in_dygraph_mode():
        if (found := indices.numpy()).min(initial=0) < 0:
            raise ArgumentError("indices must not be negative")
        least = (found.max(1, initial=-1).astype("int64") + 1).tolist()
    least += entries.shape[1:]
    given = least if shape is None else [-1 if size is None else int(size) for size in shape]
    if len(given) != len(least) or any(0 <= size < needed for size, needed in zip(given, least)):
        raise ArgumentError(f"the indices and values need a shape of at least {least}, but got {given}")
    sizes: list[IntOrTensor] = list(map(max, given, least))
    for axis in (axis for axis in range(indices.shape[0]) if given[axis] < 0 and least[axis] < 0):
        sizes[axis] = tensor.max(axes_of(indices)[axis], keepdim=True) + 1
    return SparseTensor(indices, entries, sizes)


def sparse_csr_tensor(
    crows: _Data,
    cols: _Data,
    values: _Data,
    shape: Sequence[int],
    dtype: DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """Row `r` has the entries from `crows[r]` up to `crows[r + 1]`. For a batch, each matrix counts from 0."""
    starts, cols = _integers("crows", crows, 1, place).numpy(), _integers("cols", cols, 1, place)
    if len(shape) not in (2, 3) or len(starts) != math.prod(shape[:-2]) * (shape[-2] + 1):
        raise ArgumentError(f"{len(starts)} crows do not suit a matrix, or a batch of them, of shape {list(shape)}")
    starts = starts.reshape(-1, shape[-2] + 1)
    counts = np.diff(starts).ravel()
    if starts[:, 0].any() or (counts < 0).any() or counts.sum() != len(cols):
        raise ArgumentError(f"crows must rise from 0 to the number of entries, which is {len(cols)}")
    rows = np.unravel_index(np.arange(len(counts)).repeat(counts), shape[:-1])
    indices = np.stack([*rows, cols.numpy()]).astype("int32" if cols.dtype == VarType.INT32 else "int64")
    made = sparse_coo_tensor(indices, values, shape, dtype, place, stop_gradient)
    return SparseTensor(made.coordinates, made.entries, made.sizes, CSR)


def _integers(argument: str, given: _Data, rank: int, place: Place | str | None) -> Variable:
    if not isinstance(given, Variable):
        given = tensor.to_tensor(given, None if np.asarray(given).size else "int64", place)
    if given.dtype not in _INTEGERS:
        raise ArgumentTypeError(f"{argument} must be integers, but got {given.spec}")
    if rank_of(given) != rank:
        raise ArgumentError(f"{argument} must have {rank} axes, but got {given.spec}")
    return given


def _entries(values: _Data, dtype: DTypeLike | None, place: Place | str | None, stop_gradient: bool) -> Variable:
    if not in_dygraph_mode() and isinstance(values, Variable):
        return cast_if_needed(values, dtype)
    if stop_gradient or not isinstance(values, Variable):
        return tensor.to_tensor(values, dtype, place, stop_gradient)
    values.stop_gradient = False
    return cast_if_needed(values, dtype)
