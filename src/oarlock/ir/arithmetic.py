"""Python's operators on tensors, spelled with the same operators and names as in Paddle."""

import numbers
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NoReturn, TypeGuard, cast

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import DTypeLike, Number
from oarlock.ir.attributes import AttrType, convert
from oarlock.ir.dialect import dialect
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.indexing import index
from oarlock.ir.types import FLOATING, Shape, VarType, as_dtype

if TYPE_CHECKING:
    from oarlock.ir.variable import Variable

_WIDE_INTEGERS = (VarType.INT32, VarType.INT64)


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (float, int) or isinstance(value, numbers.Real)


def _binary(op_type: str, *, reflected: bool = False) -> Callable[["Arithmetic", object], "Variable"]:
    def method(self: "Arithmetic", other: object) -> "Variable":
        return self._promoted_for(other)._combine(op_type, other, reflected)

    return method


def _comparison(op_type: str) -> Callable[["Arithmetic", object], "Variable"]:
    def method(self: "Arithmetic", other: object) -> "Variable":
        x = self._promoted_for(other)
        if isinstance(other, (float, np.floating)) and not other.is_integer() and x.dtype not in FLOATING:
            x = x.astype(VarType.FP64)  # or the number would be cut to an integer
        return x._combine(op_type, other)

    return method


def _only_in_paddle_2(name: str) -> Callable[..., "Variable"]:
    def method(self: "Arithmetic", *operands: object) -> NoReturn:
        raise ArgumentTypeError(f"tensors have no {name} before Paddle 2", "Try `oarlock run --as 2.4`.")

    return method


class Arithmetic:
    """Gives a tensor class arithmetic, comparisons, `astype` and indexing."""

    name: str
    shape: Shape
    dtype: VarType

    __array_ufunc__ = None  # so that `np.float32(2) * x` reaches __rmul__
    __hash__ = object.__hash__

    @property
    def _rows_unknown(self) -> bool:
        return self.shape[:1] == (-1,)

    def _call(self, op_type: str, inputs: dict[str, object], **attrs: object) -> "Variable":
        return call(op_type, inputs, attrs, key="tmp", beside=self)

    def astype(self, dtype: DTypeLike) -> "Variable":
        return self._call("cast", {"X": self}, in_dtype=self.dtype, out_dtype=as_dtype(dtype))

    def _promoted_for(self, other: object, dividing: bool = False) -> "Arithmetic":
        by_eager_tensor = dividing and current_builder().is_eager
        needs_float = by_eager_tensor or isinstance(other, numbers.Real if dividing else (float, np.floating))
        needs_float = needs_float and self.dtype not in FLOATING
        return self.astype(VarType.FP32) if needs_float and dialect().promotes_integers else self

    def _needs_all_digits(self, *values: Number) -> bool:
        """Whether it would lose by an operator's attribute, which is in single precision. 1.x rounds for float64."""
        dtype = self.dtype
        is_wide = dtype in _WIDE_INTEGERS or (dtype == VarType.FP64 and dialect().promotes_integers)
        return is_wide and any(convert(each, AttrType.FLOAT) != each for each in values)

    def _affine(self, scale: Number, bias: Number) -> "Variable":
        if self.dtype not in FLOATING and not (float(scale).is_integer() and float(bias).is_integer()):
            raise ArgumentError(
                f"'{self.name}' holds integers, so it cannot be combined with a fraction",
                "Use astype('float32') first.",
            )
        if self._needs_all_digits(scale, bias):
            scaled = self if scale == 1 else self._combine("elementwise_mul", scale)
            return scaled._combine("elementwise_add", bias) if bias else cast("Variable", scaled)
        return self._call("scale", {"X": self}, scale=scale, bias=bias)

    def _constant(self, value: Number, *, full_size: bool) -> "Variable":
        attrs: dict[str, object] = {"value": value, "dtype": self.dtype}
        exact = None if self.dtype in FLOATING else str(int(value))
        if exact is None and self._needs_all_digits(value):
            exact = repr(float(value))
        if full_size and -1 in self.shape:
            batch = self.shape.index(-1)
            shape = [1 if size < 0 and axis != batch else size for axis, size in enumerate(self.shape)]
            attrs.update(shape=shape, input_dim_idx=batch, output_dim_idx=batch)
            constant = self._call("fill_constant_batch_size_like", {"Input": self}, str_value=exact, **attrs)
        else:
            constant = self._call("fill_constant", {}, shape=self.shape if full_size else [1], str_value=exact, **attrs)
        constant.stop_gradient = True
        return constant

    def _combine(self, op_type: str, other: object, reflected: bool = False) -> "Variable":
        if _is_number(other):
            other = self._constant(other, full_size=reflected)
        elif isinstance(other, np.ndarray) and dialect().has_tensor_methods and current_builder().is_eager:
            other = current_builder().tensor(np.atleast_1d(other)).astype(self.dtype)  # type: ignore[attr-defined]
        elif not isinstance(other, Arithmetic):
            if op_type in ("equal", "not_equal"):
                return NotImplemented
            raise ArgumentTypeError(
                f"'{self.name}' can be combined with a number or a Variable, but got {type(other).__name__}",
                "fluid.layers.assign turns an array into a Variable.",
            )
        elif other.dtype != self.dtype:
            other = other.astype(self.dtype)
        x, y = (other, self) if reflected else (self, other)
        return self._call(op_type, {"X": x, "Y": y}, axis=0 if y._rows_unknown and dialect().lines_up_batches else -1)

    def __neg__(self) -> "Variable":
        return self._affine(-1, 0)

    def __add__(self, other: object) -> "Variable":
        if _is_number(other):
            return self._promoted_for(other)._affine(1, other)
        return self._combine("elementwise_add", other)

    def __sub__(self, other: object) -> "Variable":
        return self + -other if _is_number(other) else self._combine("elementwise_sub", other)

    def __rsub__(self, other: object) -> "Variable":
        if _is_number(other):
            return self._promoted_for(other)._affine(-1, other)
        return self._combine("elementwise_sub", other, reflected=True)

    def __mul__(self, other: object) -> "Variable":
        if _is_number(other):
            return self._promoted_for(other)._affine(other, 0)
        return self._combine("elementwise_mul", other)

    def __truediv__(self, other: object) -> "Variable":
        dividend = self._promoted_for(other, dividing=True)
        factor = 1 / float(other) if _is_number(other) and other != 0 and dividend.dtype in FLOATING else None
        if factor is not None and not dividend._needs_all_digits(factor):
            return dividend._affine(factor, 0)
        return dividend._combine("elementwise_div", other)

    def __rtruediv__(self, other: object) -> "Variable":
        return self._promoted_for(other, dividing=True)._combine("elementwise_div", other, reflected=True)

    __radd__ = __add__
    __rmul__ = __mul__
    __pow__ = _binary("elementwise_pow")
    __rpow__ = _binary("elementwise_pow", reflected=True)
    __floordiv__ = _binary("elementwise_floordiv")
    __mod__ = _binary("elementwise_mod")
    __eq__ = _comparison("equal")  # type: ignore[assignment]
    __ne__ = _comparison("not_equal")  # type: ignore[assignment]
    __lt__ = _comparison("less_than")
    __le__ = _comparison("less_equal")
    __gt__ = _comparison("greater_than")
    __ge__ = _comparison("greater_equal")

    __matmul__ = _only_in_paddle_2("matmul")
    __and__ = _only_in_paddle_2("bitwise_and")
    __or__ = _only_in_paddle_2("bitwise_or")
    __xor__ = _only_in_paddle_2("bitwise_xor")
    __invert__ = _only_in_paddle_2("bitwise_not")
    __setitem__ = _only_in_paddle_2("__setitem__")

    def __getitem__(self, item: object) -> "Variable":
        return index(cast("Variable", self), item)

    def __iter__(self) -> Iterator["Variable"]:
        if not self.shape or self.shape[0] < 0:
            raise ArgumentTypeError(f"cannot iterate over '{self.name}': its length is not known until it runs")
        return (self[row] for row in range(self.shape[0]))
