"""The less common terms of `mixed`."""

from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import common_size, real
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._mixed import Term, TermFormula
from oarlock.paddle.v2.layer._rowwise import binary, columns, joined, scaled, times_transposed

__all__ = [
    "dotmul_operator", "dotmul_projection", "scaling_projection", "slice_projection", "trans_full_matrix_projection",
]  # fmt: skip


def trans_full_matrix_projection(input: LayerOutput, size: int = 0, param_attr: Any = None) -> Term:
    def bind(draft: Draft, position: int, size: int) -> TermFormula:
        weight = draft.weight(position, param_attr, [size, input.size])
        return lambda x: times_transposed(x.rows, variable_of(weight))

    return Term([one_layer(input)], whole_number("size", size), bind)


def dotmul_projection(input: LayerOutput, param_attr: Any = None) -> Term:
    return _multiplied(input, one_layer(input).size, param_attr)


def scaling_projection(input: LayerOutput, param_attr: Any = None) -> Term:
    return _multiplied(one_layer(input), 1, param_attr)


def _multiplied(input: LayerOutput, factors: int, param_attr: Any) -> Term:
    def bind(draft: Draft, position: int, size: int) -> TermFormula:
        weight = draft.weight(position, param_attr, [1, factors], [factors])
        return lambda x: binary("mul", x.rows, variable_of(weight))

    return Term([input], input.size, bind)


def slice_projection(input: LayerOutput, slices: Sequence[Sequence[int]]) -> Term:
    """Each slice is a half-open range of channels."""
    if not (channels := one_layer(input).num_filters):
        raise ArgumentError(f"slices count channels, but '{input.name}' has none, as an img_conv has")
    if not all(isinstance(each, (list, tuple)) and len(each) == 2 for each in slices):
        raise ArgumentTypeError(f"slices must be a list of (start, end), but got {slices!r}")
    bounds = [whole_number("a slice's bound", bound) for each in slices for bound in each]
    ranges = [(start, end) for start, end in zip(bounds[::2], bounds[1::2]) if start != end]
    if not ranges or sorted([0, *bounds, channels]) != [0, *bounds, channels]:
        raise ArgumentError(f"slices must take some of the {channels} channels, in order, but got {slices!r}")
    pixels = input.size // channels

    def formula(x: Signal) -> Variable:
        whole, unit = (x.numbers, 1) if x.numbers.shape[1] == channels else (x.rows, pixels)
        return joined([columns(whole, start * unit, end * unit) for start, end in ranges])

    return Term([input], pixels * sum(end - start for start, end in ranges), lambda *_: formula)


def dotmul_operator(a: Any = None, b: Any = None, scale: float = 1, **kwargs: Any) -> Term:
    """`x` and `y` are older names for `a` and `b`."""
    inputs, scale = [kwargs.pop("x", a), kwargs.pop("y", b)], real("scale", scale)
    if kwargs:
        raise ArgumentTypeError(f"dotmul_operator has no argument called {min(kwargs)!r}")

    def formula(x: Signal, y: Signal) -> Variable:
        return scaled(binary("mul", x.rows, y.rows), scale)

    return Term(inputs, common_size("dotmul_operator", inputs), lambda *_: formula)
