"""Dense tensors: their dtypes, and the way to and from NumPy."""

import functools
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.dialect import dialect
from oarlock.ir.types import DTYPE_NAMES, Spec, VarType

T = TypeVar("T")

_TORCH_DTYPES: dict[int, torch.dtype] = {dtype: getattr(torch, name) for dtype, name in DTYPE_NAMES.items()}
_VAR_TYPES = {torch_dtype: VarType(dtype) for dtype, torch_dtype in _TORCH_DTYPES.items()}
_NUMPY_DTYPES = {np.dtype(name) for name in DTYPE_NAMES.values() if name != "bfloat16"}


def torch_dtype(dtype: int) -> torch.dtype:
    return _TORCH_DTYPES[dtype]


def var_type(dtype: torch.dtype) -> VarType:
    return _VAR_TYPES[dtype]


def unshared(value: T, owner: Tensor) -> T | Tensor:
    """The value, or a copy of it if it is a tensor in the owner's memory."""
    if isinstance(value, Tensor) and value.untyped_storage().data_ptr() == owner.untyped_storage().data_ptr():
        return value.clone()
    return value


def spec_of(tensor: Tensor) -> Spec:
    return Spec(tuple(tensor.shape), _VAR_TYPES[tensor.dtype])


def scalar(number: float, like: Tensor) -> Tensor | float:
    """A number as a cached 0-D tensor to combine with `like`.

    Torch takes longer to wrap a Python number than to run a small operator.
    """
    return _scalar(number, like.device) if like.dtype is torch.float32 else number


@functools.lru_cache(maxsize=256)
def _scalar(number: float, device: torch.device) -> Tensor:
    return torch.tensor(number, dtype=torch.float32, device=device)


def borrow(array: np.ndarray) -> Tensor:
    """The array as a tensor, sharing its memory where torch can. The caller must not write to it."""
    if array.dtype not in _NUMPY_DTYPES:
        native = array.dtype.newbyteorder("=")
        if native not in _NUMPY_DTYPES:
            raise TypeError(f"a tensor cannot hold {array.dtype.name} values")
        array = array.astype(native)
    if not (array.ndim or dialect().has_zero_dim):
        array = array.reshape(1)
    # NumPy calls an axis of size 1 contiguous whatever its stride, but torch refuses a negative one.
    if not array.flags.carray or min(array.strides, default=0) < 0:
        array = np.array(array, order="C")
    return torch.from_numpy(array)


def is_inexact(tensor: Tensor) -> bool:
    """Whether it holds floats or complex numbers, and so can have a gradient."""
    return tensor.is_floating_point() or tensor.is_complex()


def as_zero_dim(tensor: Tensor) -> Tensor:
    """A scalar of shape [1], such as `borrow` gives, as a 0-D view. Any other tensor is returned as it is."""
    return tensor.reshape(()) if tensor.shape == (1,) else tensor


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A copy in C order."""
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    return (tensor if tensor.is_cpu else tensor.cpu()).numpy().copy()


def check_ids(ids: Tensor, count: int, noun: str, ignored: int | None = None) -> bool:
    """Checks that each id is below `count` or equals `ignored`, and says whether any may be the ignored one."""
    if is_inexact(ids) or ids.dtype == torch.bool:
        raise ValueError(f"each {noun} must be an integer, but got {DTYPE_NAMES[_VAR_TYPES[ids.dtype]]}")
    if not ids.numel():
        return False
    low, high = (each.item() for each in torch.aminmax(ids))
    if low < 0 or high >= count:
        wrong = [found for found in ids[(ids < 0) | (ids >= count)].unique().tolist() if found != ignored]
        if wrong:
            raise ValueError(f"{noun} {wrong[-1]} is out of range; expected 0 to {count - 1}")
    return ignored is not None and low <= ignored <= high
