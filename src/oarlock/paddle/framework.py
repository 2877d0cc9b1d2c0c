"""The top level of 2.x, apart from its tensor functions: dtypes, places, seeds and the switches of the tape."""

import builtins
import contextlib
from typing import Any

from oarlock.eager.tensor import VarBase as Tensor
from oarlock.errors import ArgumentTypeError
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import FLOATING, VarType, as_dtype, dtype_name
from oarlock.kernels.process import seed_generators
from oarlock.paddle.device import (
    get_cudnn_version,
    get_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_ipu,
    is_compiled_with_mlu,
    is_compiled_with_npu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock.paddle.fluid._places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from oarlock.paddle.fluid.dygraph._averaging import DataParallel
from oarlock.paddle.fluid.dygraph.base import grad, no_grad
from oarlock.paddle.fluid.framework import in_dygraph_mode as in_dynamic_mode
from oarlock.paddle.fluid.layers.tensor import create_parameter
from oarlock.paddle.fluid.param_attr import ParamAttr

__all__ = [
    "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "DataParallel", "ParamAttr", "Tensor", "bfloat16", "bool",
    "create_parameter", "dtype", "float16", "float32", "float64", "get_cudnn_version", "get_default_dtype",
    "get_device", "grad", "in_dynamic_mode", "int8", "int16", "int32", "int64", "is_compiled_with_cinn",
    "is_compiled_with_cuda", "is_compiled_with_ipu", "is_compiled_with_mlu", "is_compiled_with_npu",
    "is_compiled_with_rocm", "is_compiled_with_xpu", "is_grad_enabled", "no_grad", "seed", "set_default_dtype",
    "set_device", "set_grad_enabled", "uint8",
]  # fmt: skip

dtype = VarType
bool, uint8 = VarType.BOOL, VarType.UINT8
int8, int16, int32, int64 = VarType.INT8, VarType.INT16, VarType.INT32, VarType.INT64
bfloat16, float16, float32, float64 = VarType.BF16, VarType.FP16, VarType.FP32, VarType.FP64

_default_dtype = "float32"


def get_default_dtype() -> str:
    return _default_dtype


def set_default_dtype(d: Any) -> None:
    """The dtype of new parameters, and of tensors made from Python's floats."""
    global _default_dtype
    if as_dtype(d) not in FLOATING:
        raise ArgumentTypeError(f"the default dtype must be a floating-point one, but got {dtype_name(d)}")
    _default_dtype = dtype_name(d)


def seed(seed: int) -> None:
    """Makes the random operators that have no seed of their own repeat from one process to the next.

    Differs: the numbers are not those that Paddle draws for that seed, and no generator is returned.
    """
    seed_generators(int(seed))


def is_grad_enabled() -> builtins.bool:
    builder = current_builder()
    return builder.is_eager and builder.training


def set_grad_enabled(mode: builtins.bool) -> contextlib.AbstractContextManager[Any]:
    """Switches the tape at once. Used as a context, it switches back at the end."""
    builder, restore = current_builder(), contextlib.ExitStack()
    if builder.is_eager:
        restore.callback(setattr, builder, "training", builder.training)
        builder.training = builtins.bool(mode)
    return restore
