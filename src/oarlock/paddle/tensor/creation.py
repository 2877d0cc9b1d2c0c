"""Tensors made from values."""

import builtins
import numbers
from typing import Any

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.dygraph.base import Tracer, to_variable
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.frontend.layers.matrices import diag_embed
from oarlock.frontend.loaders.feeder import check_dtype, check_type
from oarlock.frontend.places import Place, place_named
from oarlock.frontend.to_static.scalars import are_numbers, tensor_of_numbers
from oarlock.ir.aliases import ArrayLike, DTypeLike, IntOrTensor, NumberOrTensor, ShapeOrTensor
from oarlock.ir.arithmetic import loses_digits
from oarlock.ir.dialect import dialect
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import COMPLEX, VarType, as_dtype, complex_of, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, cast_if_needed, checked, dtype_or_default, in_place, sizes_of, tensor_of
from oarlock.paddle.tensor.attribute import is_integer
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = [
    "arange", "assign", "check_shape", "clone", "complex", "diag", "diag_embed", "diagflat", "empty", "empty_like",
    "eye", "full", "full_like", "linspace", "logspace", "meshgrid", "ones", "ones_like", "polar", "to_tensor", "tril",
    "tril_", "tril_indices", "triu", "triu_", "triu_indices", "zeros", "zeros_like",
]  # fmt: skip


def to_tensor(
    data: ArrayLike | Variable | LoDTensor,
    dtype: DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> Variable:
    """Copies data into a new tensor.

    An array keeps its dtype. Python's floats and complex numbers get the default precision.
    """
    builder: Any = current_builder()
    if isinstance(data, LoDTensor) and builder.is_eager:
        data = to_variable(data)
    if not builder.is_eager and are_numbers(data):
        made = tensor_of_numbers(data, dtype)
    elif isinstance(data, Variable):
        made = data._detached_copy() if builder.is_eager and isinstance(data, VarBase) else layers.assign(data)
    elif not builder.is_eager and isinstance(data, (list, tuple)) and (held := _tensors_in(data)):
        made = layers.stack([_element(each, held[0], dtype) for each in data])
    elif isinstance(data, np.ndarray) and data.dtype == np.uint16:  # which is how NumPy holds bfloat16
        made = apply("view_dtype", {"input": _constant(_array(data.view(np.int16)))}, {"dtype": VarType.BF16})
    else:
        made = _constant(_array(data, dtype))
    made = cast_if_needed(made, dtype)
    if place is not None and builder.is_eager:
        made = Tracer(place=place_named(place)).moved(made)  # type: ignore[arg-type]
    made.stop_gradient = stop_gradient
    return made


def _tensors_in(data: object) -> list[Variable]:
    if isinstance(data, (list, tuple)):
        return [tensor for each in data for tensor in _tensors_in(each)]
    return [data] if isinstance(data, Variable) else []


def _element(data: ArrayLike | Variable, beside: Variable, dtype: DTypeLike | None) -> Variable:
    return to_tensor(data, beside.dtype if dtype is None else dtype)


def _array(data: object, dtype: DTypeLike | None = None) -> np.ndarray:
    try:
        array = np.array(data, order="C", ndmin=0 if dialect().has_zero_dim else 1)
    except ValueError:
        raise ArgumentError("a tensor needs rows of one size; pad them first") from None
    if array.dtype.kind not in "biufc":
        raise ArgumentTypeError(f"a tensor holds numbers, but got {type(data).__name__} of {array.dtype}")
    typed = (np.ndarray, LoDTensor, np.generic) if dialect().has_zero_dim else (np.ndarray, LoDTensor)
    if dtype is None and array.dtype == np.int32 and not isinstance(data, typed):
        return array.astype(np.int64)
    if dtype is None and (array.dtype.kind not in "fc" or isinstance(data, typed)):
        return array
    if array.dtype.kind == "c":
        return array.astype(dtype_name(complex_of(dtype_or_default(dtype))), copy=False)
    return array.astype(dtype_name(dtype_or_default(dtype)).replace("bfloat16", "float32"), copy=False)


def _constant(array: np.ndarray) -> Variable:
    builder: Any = current_builder()
    if builder.is_eager:
        return builder.tensor(array, borrowing=True)
    if array.dtype.kind == "c":
        return without_gradient(complex(_constant(array.real), _constant(array.imag)))
    if array.dtype == np.float64:  # of the operators that hold values, only this one keeps all their digits
        attrs = {"dtype": VarType.FP64, "shape": array.shape, "fp64_values": array.ravel().tolist()}
        return without_gradient(apply("set_value", {"Input": zeros(array.shape, "float64")}, attrs))
    narrow = array.dtype.kind in "iu" and array.itemsize < 4
    return without_gradient(cast_if_needed(layers.assign(array.astype("int32") if narrow else array), array.dtype))


def complex(real: Variable, imag: Variable, name: Name = None) -> Variable:
    return apply("complex", {"X": real, "Y": imag}, name=name)


def polar(abs: Variable, angle: Variable, name: Name = None) -> Variable:
    return complex(abs * layers.cos(angle), abs * layers.sin(angle), name)


def assign(x: ArrayLike | Variable | LoDTensor, output: Variable | None = None) -> Variable:
    if isinstance(x, (list, tuple)) and x and all(isinstance(each, Variable) for each in x):
        x = layers.stack(x)
    elif _tensors_in(x) and not isinstance(x, Variable):
        x = to_tensor(x)
    elif not isinstance(x, Variable):
        array = np.array(x, ndmin=int(isinstance(x, numbers.Number)))
        made = _constant(_array(array, "float32" if array.dtype == np.float64 else None))
        return made if output is None else layers.assign(made, output)
    return layers.assign(x, output)


def clone(x: Variable, name: Name = None) -> Variable:
    return layers.assign(checked(x, "clone"))


def _is_complex(value: object, dtype: DTypeLike | None) -> bool:
    """Whether a fill value is complex, and so cannot be an operator's attribute."""
    is_complex = isinstance(value, (builtins.complex, np.complexfloating))
    if is_complex and (dtype is None or as_dtype(dtype) not in COMPLEX):
        raise ArgumentTypeError(f"a tensor filled with {value} needs the dtype complex64 or complex128")
    return is_complex


def check_shape(
    shape: ShapeOrTensor,
    op_name: str,
    expected_shape_type: tuple[type, ...] = (list, tuple, Variable),
    expected_element_type: tuple[type, ...] | None = (int, Variable),
    expected_tensor_dtype: tuple[str, ...] | None = ("int32", "int64"),
) -> None:
    """Checks the types in the `shape` argument of a user's own function. As in Paddle, it is off in dygraph mode."""
    check_type(shape, "shape", expected_shape_type, op_name)
    for size in shape if isinstance(shape, (list, tuple)) else [shape]:
        if expected_element_type and size is not shape:
            check_type(size, "each size", expected_element_type, op_name)
        if expected_tensor_dtype and isinstance(size, Variable):
            check_dtype(size.dtype, "shape", expected_tensor_dtype, op_name)


def _float_unless(dtype: DTypeLike | None) -> VarType:
    """The given dtype, or else the default one, which 2.4 takes to be float32 here."""
    return VarType.FP32 if dtype is None and not dialect().infers_dtypes else dtype_or_default(dtype)


def full(
    shape: ShapeOrTensor, fill_value: NumberOrTensor, dtype: DTypeLike | None = None, name: Name = None
) -> Variable:
    """Returns a tensor filled with one value."""
    if _is_complex(fill_value, dtype):
        return without_gradient(zeros(shape, dtype) + fill_value)
    return layers.fill_constant(shape, _float_unless(dtype), fill_value)


def ones(shape: ShapeOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return full(shape, 1.0, dtype)


def zeros(shape: ShapeOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return full(shape, 0.0, dtype)


def empty(shape: ShapeOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return zeros(shape, dtype_or_default(dtype))


def full_like(x: Variable, fill_value: NumberOrTensor, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    kind = checked(x, "full_like").dtype if dtype is None else as_dtype(dtype)
    if isinstance(fill_value, Variable):
        return full(sizes_of(x), fill_value, kind)
    if _is_complex(fill_value, kind):
        return without_gradient(zeros_like(x, kind) + fill_value)
    attrs = {"value": float(fill_value), "dtype": kind}
    if loses_digits(kind, fill_value):
        return without_gradient(zeros_like(x, kind) + layers.fill_constant([1], kind, fill_value))
    return without_gradient(apply("fill_any_like", {"X": x}, attrs, name, layer="full_like"))


def ones_like(x: Variable, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return full_like(x, 1, dtype, name)


def zeros_like(x: Variable, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return full_like(x, 0, dtype, name)


def empty_like(x: Variable, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return full_like(x, 0, dtype, name)


def arange(
    start: NumberOrTensor = 0,
    end: NumberOrTensor | None = None,
    step: NumberOrTensor = 1,
    dtype: DTypeLike | None = None,
    name: Name = None,
) -> Variable:
    """Returns evenly spaced values. Unless a dtype is given, 2.4 makes integers even of fractions."""
    bounds = (0, start, step) if end is None else (start, end, step)
    integers = [bound for bound in bounds if isinstance(bound, int)]
    if dtype is None:
        are_whole = (
            is_integer(each) if isinstance(each, Variable) else isinstance(each, numbers.Integral) for each in bounds
        )
        dtype = dtype_or_default(None) if dialect().infers_dtypes and not all(are_whole) else VarType.INT64
    out = layers.range(bounds[0], bounds[1], step, dtype)
    if not current_builder().is_eager and len(integers) == 3 and step:
        out.shape = (len(range(*integers)),)
    return out


def linspace(
    start: NumberOrTensor, stop: NumberOrTensor, num: IntOrTensor, dtype: DTypeLike | None = None, name: Name = None
) -> Variable:
    dtype = _float_unless(dtype)
    inputs = {"Start": tensor_of(start, dtype), "Stop": tensor_of(stop, dtype), "Num": tensor_of(num, "int32")}
    out = apply("linspace", inputs, {"dtype": dtype}, name)
    if not current_builder().is_eager and isinstance(num, int):
        out.shape = (num,)
    return out


def logspace(
    start: NumberOrTensor,
    stop: NumberOrTensor,
    num: IntOrTensor,
    base: NumberOrTensor = 10.0,
    dtype: DTypeLike | None = None,
    name: Name = None,
) -> Variable:
    powers = layers.elementwise_pow(tensor_of(base, "float64"), linspace(start, stop, num, "float64"))
    return cast_if_needed(powers, _float_unless(dtype))


def eye(
    num_rows: IntOrTensor, num_columns: IntOrTensor | None = None, dtype: DTypeLike | None = None, name: Name = None
) -> Variable:
    columns = num_rows if num_columns is None else num_columns
    if isinstance(num_rows, Variable) or isinstance(columns, Variable):
        return layers.cast(layers.unsqueeze(arange(num_rows), [1]) == arange(columns), _float_unless(dtype))
    attrs = {"num_rows": num_rows, "num_columns": columns, "dtype": _float_unless(dtype)}
    return without_gradient(apply("eye", {}, attrs, name))


def diag(x: Variable, offset: int = 0, padding_value: float = 0, name: Name = None) -> Variable:
    return apply("diag_v2", {"X": x}, {"offset": offset, "padding_value": padding_value}, name, layer="diag_v2")


def diagflat(x: Variable, offset: int = 0, name: Name = None) -> Variable:
    return diag(layers.reshape(x, [-1]), offset, name=name)


def tril(x: Variable, diagonal: int = 0, name: Name = None) -> Variable:
    return apply("tril_triu", {"X": x}, {"diagonal": diagonal, "lower": True}, name, layer="tril")


def triu(x: Variable, diagonal: int = 0, name: Name = None) -> Variable:
    return apply("tril_triu", {"X": x}, {"diagonal": diagonal, "lower": False}, name, layer="triu")


def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DTypeLike = "int64") -> Variable:
    return _constant(_array(np.tril_indices(row, offset, col), dtype))


def triu_indices(row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64") -> Variable:
    return _constant(_array(np.triu_indices(row, offset, col), dtype))


def meshgrid(*args: Any, **kwargs: Name) -> list[Variable]:
    vectors = args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args
    return apply("meshgrid", {"X": list(vectors)}, name=kwargs.get("name"))


tril_, triu_ = in_place(tril), in_place(triu)
