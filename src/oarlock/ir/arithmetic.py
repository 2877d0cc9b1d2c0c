"""Python's operators on tensors, spelled with the same operators and names as in Paddle."""

import math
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
from oarlock.ir.releases import operand_dtype
from oarlock.ir.types import INEXACT, REAL_PART, Shape, VarType, as_dtype, complex_of

if TYPE_CHECKING:
    from oarlock.ir.block import Block
    from oarlock.ir.variable import Variable

_DOUBLES = (VarType.FP64, VarType.COMPLEX128)
_WIDE_INTEGERS = (VarType.INT32, VarType.INT64)


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (float, int) or isinstance(value, numbers.Real)


def loses_digits(dtype: VarType, *values: object) -> bool:
    """Whether a tensor of this dtype needs more digits of these numbers than a float32 attribute keeps.

    1.x rounds them for float64, so only its integers count.
    """
    is_wide = dtype in _WIDE_INTEGERS or (dtype in _DOUBLES and dialect().promotes_integers)
    return is_wide and any(
        _is_number(each) and convert(each, AttrType.FLOAT) != each and not math.isnan(each) for each in values
    )


def _binary(op_type: str, *, reflected: bool = False) -> Callable[["Arithmetic", object], "Variable"]:
    def method(self: "Arithmetic", other: object) -> "Variable":
        return self._promoted_for(other)._combine(op_type, other, reflected)

    return method


def _comparison(op_type: str) -> Callable[["Arithmetic", object], "Variable"]:
    def method(self: "Arithmetic", other: object) -> "Variable":
        x = self._promoted_for(other)
        if isinstance(other, (float, np.floating)) and not other.is_integer() and x.dtype not in INEXACT:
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
    block: "Block"

    __array_ufunc__ = None  # so that `np.float32(2) * x` reaches __rmul__
    __hash__ = object.__hash__

    @property
    def _rows_unknown(self) -> bool:
        return self.shape[:1] == (-1,)

    @property
    def _scalar_shape(self) -> Shape:
        return () if dialect().has_zero_dim else (1,)

    def _call(self, op_type: str, inputs: dict[str, object], **attrs: object) -> "Variable":
        return call(op_type, inputs, attrs, key="tmp", beside=self)

    def astype(self, dtype: DTypeLike) -> "Variable":
        return self._call("cast", {"X": self}, in_dtype=self.dtype, out_dtype=as_dtype(dtype))

    def _as(self, dtype: VarType) -> "Arithmetic":
        return self if self.dtype == dtype else self.astype(dtype)

    def _promoted_for(self, other: object, dividing: bool = False) -> "Arithmetic":
        """An integer tensor as float32, where the release does that for this Python number."""
        needs_float = (
            isinstance(other, numbers.Real if dividing else (float, np.floating)) and self.dtype not in INEXACT
        )
        return self.astype(VarType.FP32) if needs_float and dialect().promotes_integers else self

    def _affine(self, scale: Number, bias: Number) -> "Variable":
        if self.dtype not in INEXACT and not (float(scale).is_integer() and float(bias).is_integer()):
            raise ArgumentError(
                f"'{self.name}' holds integers, so it cannot be combined with a fraction",
                "Use astype('float32') first.",
            )
        if self.dtype == VarType.BOOL:  # `scale` keeps the dtype, which would make `mask * -100` the mask again
            return self.astype(VarType.INT64)._affine(scale, bias)
        if loses_digits(self.dtype, scale, bias):
            scaled = self if scale == 1 else self._combine("elementwise_mul", scale)
            return scaled._combine("elementwise_add", bias) if bias else cast("Variable", scaled)
        return self._call("scale", {"X": self}, scale=scale, bias=bias)

    def _constant(self, value: Number, *, full_size: bool) -> "Variable":
        attrs: dict[str, object] = {"value": value, "dtype": self.dtype}
        exact = None if self.dtype in INEXACT else str(int(value))
        if exact is None and loses_digits(self.dtype, value):
            exact = repr(float(value))
        if full_size and -1 in self.shape:
            batch = self.shape.index(-1)
            shape = [1 if size < 0 and axis != batch else size for axis, size in enumerate(self.shape)]
            attrs.update(shape=shape, input_dim_idx=batch, output_dim_idx=batch)
            constant = self._call("fill_constant_batch_size_like", {"Input": self}, str_value=exact, **attrs)
        else:
            constant = self._call(
                "fill_constant", {}, shape=self.shape if full_size else self._scalar_shape, str_value=exact, **attrs
            )
        constant.stop_gradient = True
        return constant

    def _complex_constant(self, value: complex) -> "Arithmetic":
        """An operator's attributes are real, so it is made of two constants."""
        real, imag = (
            self._call("fill_constant", {}, shape=[], dtype=REAL_PART[self.dtype], value=part, str_value=repr(part))
            for part in (value.real, value.imag)
        )
        constant = self._call("complex", {"X": real, "Y": imag})
        constant.stop_gradient = True
        return constant

    def _combine(self, op_type: str, other: object, reflected: bool = False) -> "Variable":
        own = self
        if _is_number(other):
            other = self._constant(other, full_size=reflected)
        elif (
            isinstance(other, (complex, np.complexfloating)) and self.dtype in INEXACT and dialect().has_tensor_methods
        ):
            own = self._as(complex_of(self.dtype))
            other = own._complex_constant(complex(other))
        elif isinstance(other, np.ndarray) and dialect().has_tensor_methods and current_builder().is_eager:
            return self._combine(op_type, current_builder().tensor(other), reflected)  # type: ignore[attr-defined]
        elif not isinstance(other, Arithmetic):
            if op_type in ("equal", "not_equal"):
                return NotImplemented
            raise ArgumentTypeError(
                f"'{self.name}' can be combined with a number or a Variable, but got {type(other).__name__}",
                "fluid.layers.assign turns an array into a Variable.",
            )
        elif other.dtype != (dtype := self.dtype) or (op_type == "elementwise_div" and dtype not in INEXACT):
            eagerly = current_builder().is_eager
            release = dialect().release if eagerly else self.block.program.release
            dtype = operand_dtype(release, op_type, dtype, other.dtype, eagerly=eagerly)
            own, other = self._as(dtype), other._as(dtype)
        x, y = (other, own) if reflected else (own, other)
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
        factor = 1 / float(other) if _is_number(other) and other != 0 and dividend.dtype in INEXACT else None
        if factor is not None and not loses_digits(dividend.dtype, factor):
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
