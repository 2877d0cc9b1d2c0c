"""Symbolic stand-ins for Python numbers and NumPy arrays, which follow Python's and NumPy's rules of arithmetic."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.layers.shapes import reshape
from oarlock.frontend.layers.tensors import assign, cast, concat, fill_constant
from oarlock.frontend.to_static.builder import constant, is_symbolic, require_internal, translation_error
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.dialect import dialect
from oarlock.ir.dispatch import call
from oarlock.ir.types import FLOATING, Shape, VarType, as_dtype, dtype_name
from oarlock.ir.variable import Variable

HOST_VALUES = (numbers.Real, np.bool_, np.ndarray)


def _arithmetic(op_type: str, reflected: bool = False) -> Callable[["SymbolicNumber", object], Any]:
    def method(self: "SymbolicNumber", other: object) -> Any:
        if isinstance(other, Variable) and not isinstance(other, SymbolicNumber):
            is_fractional = self.dtype in FLOATING and other.dtype not in FLOATING
            tensor = other._promoted_for(0.5 if is_fractional else 1, op_type == "elementwise_div" and reflected)
            return tensor._combine(op_type, cast(self, tensor.dtype), not reflected)
        if not isinstance(other, (SymbolicNumber, *HOST_VALUES)):
            return NotImplemented
        return _combined(op_type, *((other, self) if reflected else (self, other)))

    return method


class SymbolicNumber(Variable):
    """An int, float or bool that is known only at run time. Combined with a tensor, it takes the tensor's dtype."""

    __add__, __radd__ = _arithmetic("elementwise_add"), _arithmetic("elementwise_add", True)
    __sub__, __rsub__ = _arithmetic("elementwise_sub"), _arithmetic("elementwise_sub", True)
    __mul__, __rmul__ = _arithmetic("elementwise_mul"), _arithmetic("elementwise_mul", True)
    __truediv__, __rtruediv__ = _arithmetic("elementwise_div"), _arithmetic("elementwise_div", True)
    __floordiv__, __rfloordiv__ = _arithmetic("elementwise_floordiv"), _arithmetic("elementwise_floordiv", True)
    __mod__, __rmod__ = _arithmetic("elementwise_mod"), _arithmetic("elementwise_mod", True)
    __pow__, __rpow__ = _arithmetic("elementwise_pow"), _arithmetic("elementwise_pow", True)
    __eq__, __ne__ = _arithmetic("equal"), _arithmetic("not_equal")
    __lt__, __le__ = _arithmetic("less_than"), _arithmetic("less_equal")
    __gt__, __ge__ = _arithmetic("greater_than"), _arithmetic("greater_equal")

    def __neg__(self) -> "SymbolicNumber":
        return self * -1

    def __abs__(self) -> "SymbolicNumber":
        return _combined("elementwise_max", self, -self)

    def __floor__(self) -> "SymbolicNumber":
        return number_of(self // 1, VarType.INT64)

    def __ceil__(self) -> "SymbolicNumber":
        return -math.floor(-self)

    def __trunc__(self) -> "SymbolicNumber":
        return number_of(self, VarType.INT64)

    def __round__(self, ndigits: int | None = None) -> "SymbolicNumber":
        """Rounds a half to the even neighbour, as Python does and Paddle's operator does not."""
        if ndigits is not None:
            return round(self * 10.0**ndigits) / 10.0**ndigits
        above = math.floor(self + 0.5)
        return above - (above - self == 0.5) * (above % 2)

    def __divmod__(self, other: object) -> tuple["SymbolicNumber", "SymbolicNumber"]:
        return self // other, self % other

    def __str__(self) -> str:
        return f"<{self.name}>"

    def __hash__(self) -> int:
        require_internal("Python needs a number as a key here")
        return object.__hash__(self)

    def __index__(self) -> int:
        raise translation_error("Python needs a number here, which only a run will know")

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise translation_error("NumPy needs a value here, which only a run will know")


class SymbolicArray(SymbolicNumber):
    """The result of `numpy()` on a symbolic tensor, or an element of that result."""

    def __getitem__(self, item: object) -> "SymbolicArray":
        return retyped(super().__getitem__(item), SymbolicArray)

    def astype(self, dtype: Any) -> "SymbolicArray":
        return retyped(cast(self, np.dtype(dtype)), SymbolicArray)


Int: TypeAlias = int | SymbolicNumber
Truth: TypeAlias = bool | SymbolicNumber


def retyped(fresh: Variable, kind: type = SymbolicNumber) -> Any:
    """Changes the class of a newly made Variable, in place, and stops its gradient."""
    fresh.__class__, fresh.stop_gradient = kind, True
    return fresh


def scalar_shape() -> Shape:
    return () if dialect().has_zero_dim else (1,)


def plain(value: SymbolicNumber) -> Variable:
    return retyped(assign(value), Variable)


def python_dtype(dtype: VarType) -> VarType:
    return dtype if dtype == VarType.BOOL else VarType.FP64 if dtype in FLOATING else VarType.INT64


def dtype_of(value: object) -> VarType:
    return value.dtype if isinstance(value, Variable) else as_dtype(np.asarray(value).dtype)


def is_numpy(value: object) -> bool:
    return isinstance(value, (SymbolicArray, np.generic, np.ndarray))


def as_variable(value: Any, dtype: VarType) -> Variable:
    if isinstance(value, Variable):
        return value if value.dtype == dtype else cast(value, dtype)
    if isinstance(value, np.ndarray):
        return constant(value.astype(dtype_name(dtype)))
    return fill_constant(scalar_shape(), dtype, float(value) if dtype in FLOATING else int(value))


def as_number(value: object) -> SymbolicNumber:
    return value if isinstance(value, SymbolicNumber) else retyped(as_variable(value, dtype_of(value)))


def number_of(x: Variable, dtype: VarType) -> SymbolicNumber:
    if any(abs(size) != 1 for size in x.spec.shape):
        raise translation_error(f"only a tensor of one element is a number or a condition, but this is {x.spec}")
    if x.spec.shape and not scalar_shape():
        x = reshape(x, [])
    return retyped(cast(x, dtype))


def are_numbers(data: object) -> bool:
    """Whether this is a Python number or a flat list of them, of which at least one is known only at run time."""
    items = data if isinstance(data, (list, tuple)) else [data]
    kinds = {type(each) for each in items}
    return SymbolicNumber in kinds and kinds <= {SymbolicNumber, bool, int, float}


def tensor_of_numbers(data: Any, dtype: DTypeLike | None) -> Variable:
    """`to_tensor` for those. Python's floats get the default precision."""
    is_listed = isinstance(data, (list, tuple))
    if dtype is None:
        widest = np.result_type(*(dtype_name(dtype_of(each)) for each in (data if is_listed else [data])))
        dtype = get_default_dtype() if widest.kind == "f" else widest
    if not is_listed:
        return cast(data, dtype)
    return concat([reshape(as_variable(each, as_dtype(dtype)), [1]) for each in data])


def common_dtype(x: object, y: object) -> VarType:
    """Returns the dtype of a result by NumPy 2's rules, in which a Python number does not widen an array."""
    pair = [np.dtype(dtype_name(dtype_of(each))) for each in (x, y)]
    mixed = is_numpy(x) != is_numpy(y)
    return as_dtype(
        np.result_type(*(d.type().item() if mixed and not is_numpy(v) else d for d, v in zip(pair, (x, y))))
    )


def _combined(op_type: str, x: object, y: object) -> SymbolicNumber:
    dtype = common_dtype(x, y)
    is_root = op_type == "elementwise_pow" and isinstance(y, int) and y < 0
    if dtype not in FLOATING and (op_type == "elementwise_div" or is_root):
        dtype = VarType.FP64
    dtype = VarType.INT64 if dtype == VarType.BOOL else dtype
    left, right = as_variable(x, dtype), as_variable(y, dtype)
    return retyped(_applied(op_type, left, right), SymbolicArray if is_numpy(x) or is_numpy(y) else SymbolicNumber)


def _applied(op_type: str, x: Variable, y: Variable) -> Variable:
    """Applies a binary operator. `//` and `%` are corrected, as Paddle rounds towards zero and Python downwards."""

    def apply(name: str, left: Variable, right: Variable) -> Variable:
        return call(f"elementwise_{name}", {"X": left, "Y": right})

    if op_type not in ("elementwise_mod", "elementwise_floordiv"):
        return call(op_type, {"X": x, "Y": y})
    remainder = apply("mod", apply("add", apply("mod", x, y), y), y)
    if op_type == "elementwise_mod":
        return remainder
    return apply("div" if x.dtype in FLOATING else "floordiv", apply("sub", x, remainder), y)


def truth(value: Any) -> Truth:
    """Returns the value's truth: a bool, or a SymbolicNumber if it is known only at run time."""
    if not is_symbolic(value):
        return value.length > 0 if hasattr(type(value), "packed") else bool(value)
    if type(value) is SymbolicNumber and value.dtype == VarType.BOOL:
        return value
    if isinstance(value, SymbolicNumber):
        return number_of(value != 0, VarType.BOOL)
    return dialect().tensors_are_true or number_of(value if value.dtype == VarType.BOOL else value > 0, VarType.BOOL)


def not_(value: object) -> Truth:
    holds = truth(value)
    return retyped(call("logical_not", {"X": holds})) if is_symbolic(holds) else not holds
