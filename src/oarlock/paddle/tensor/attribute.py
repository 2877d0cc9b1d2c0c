"""What kind of tensor something is."""

from oarlock.frontend.layers.shapes import shape
from oarlock.frontend.layers.tensors import fill_constant
from oarlock.ir.types import COMPLEX, FLOATING, INEXACT, VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import checked, rank_of
from oarlock.paddle.tensor._table import imag, real

__all__ = ["imag", "is_complex", "is_floating_point", "is_integer", "rank", "real", "shape"]


def rank(input: Variable) -> Variable:
    return fill_constant([], "int32", rank_of(input))


def is_complex(x: Variable) -> bool:
    return checked(x, "is_complex").dtype in COMPLEX


def is_floating_point(x: Variable) -> bool:
    return checked(x, "is_floating_point").dtype in FLOATING


def is_integer(x: Variable) -> bool:
    return checked(x, "is_integer").dtype not in {*INEXACT, VarType.BOOL}
