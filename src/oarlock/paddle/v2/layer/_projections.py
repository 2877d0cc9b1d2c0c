"""The less common terms of `mixed`."""

import dataclasses
from collections.abc import Mapping, Sequence

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import common_size, positive, real
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._weight import ZEROS
from oarlock.paddle.v2.attr import ParamAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._mixed import Term, TermForward
from oarlock.paddle.v2.layer._rowwise import binary, columns, joined, scaled, times_transposed

__all__ = [
    "context_projection", "dotmul_operator", "dotmul_projection", "scaling_projection", "slice_projection",
    "trans_full_matrix_projection",
]  # fmt: skip


def trans_full_matrix_projection(input: LayerOutput, size: int = 0, param_attr: ParamAttr | None = None) -> Term:
    """A term of `mixed` that computes x Wᵀ."""

    def bind(builder: LayerBuilder, position: int, size: int) -> TermForward:
        weight = builder.weight(position, param_attr, [size, input.size])
        return lambda x: times_transposed(x.rows, variable_of(weight))

    return Term([as_layer(input)], whole_number("size", size), bind)


def dotmul_projection(input: LayerOutput, param_attr: ParamAttr | None = None) -> Term:
    """A term of `mixed` that multiplies each column by its own learned weight."""
    return _multiplied(input, as_layer(input).size, param_attr)


def scaling_projection(input: LayerOutput, param_attr: ParamAttr | None = None) -> Term:
    """A term of `mixed` that multiplies its input by one learned scalar."""
    return _multiplied(as_layer(input), 1, param_attr)


def _multiplied(input: LayerOutput, factors: int, param_attr: ParamAttr | None) -> Term:
    def bind(builder: LayerBuilder, position: int, size: int) -> TermForward:
        weight = builder.weight(position, param_attr, [1, factors], [factors])
        return lambda x: binary("mul", x.rows, variable_of(weight))

    return Term([input], input.size, bind)


def slice_projection(input: LayerOutput, slices: Sequence[Sequence[int]]) -> Term:
    """A term of `mixed` that keeps some channels. Each slice is a half-open range (start, end)."""
    if not (channels := as_layer(input).num_filters):
        raise ArgumentError(f"slices count channels, but '{input.name}' has none, as an img_conv has")
    if not all(isinstance(each, (list, tuple)) and len(each) == 2 for each in slices):
        raise ArgumentTypeError(f"slices must be a list of (start, end), but got {slices!r}")
    bounds = [whole_number("a slice's bound", bound) for each in slices for bound in each]
    ranges = [(start, end) for start, end in zip(bounds[::2], bounds[1::2]) if start != end]
    if not ranges or sorted([0, *bounds, channels]) != [0, *bounds, channels]:
        raise ArgumentError(f"slices must take some of the {channels} channels, in order, but got {slices!r}")
    pixels = input.size // channels

    def forward(x: LayerValue) -> Variable:
        whole, unit = (x.numbers, 1) if x.numbers.shape[1] == channels else (x.rows, pixels)
        return joined([columns(whole, start * unit, end * unit) for start, end in ranges])

    return Term([input], pixels * sum(end - start for start, end in ranges), lambda *_: forward)


def dotmul_operator(
    a: LayerOutput | None = None, b: LayerOutput | None = None, scale: float = 1, **kwargs: LayerOutput
) -> Term:
    """A term of `mixed` that computes scale * a * b, elementwise. `x` and `y` are older names for `a` and `b`."""
    inputs, scale = [kwargs.pop("x", a), kwargs.pop("y", b)], real("scale", scale)
    if kwargs:
        raise ArgumentTypeError(f"dotmul_operator has no argument called {min(kwargs)!r}")

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        return scaled(binary("mul", x.rows, y.rows), scale)

    layers = as_layers(inputs)
    return Term(layers, common_size("dotmul_operator", layers), lambda *_: forward)


@dataclasses.dataclass(frozen=True)
class _Windows(LayerValue):
    """Context windows whose `matmul` is one sequence_conv. They are materialized only if another layer reads them."""

    windows: Variable | None = None  # no longer `value` after a bias, an activation or dropout
    inputs: Mapping[str, object] = dataclasses.field(default_factory=dict)
    attrs: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def matmul(self, matrix: Variable, sparse_gradient: bool = False) -> Variable:
        if self.value is not self.windows:
            return super().matmul(matrix, sparse_gradient)
        return call("sequence_conv", {**self.inputs, "Filter": matrix}, self.attrs)


def context_projection(
    input: LayerOutput, context_len: int, context_start: int | None = None, padding_attr: ParamAttr | bool | None = None
) -> Term:
    """A term of `mixed` that concatenates, for each step, the `context_len` rows from `context_start` on.

    Rows beyond a sequence's ends are learned, or zeros if `padding_attr` is False. Windows cross the boundaries of
    sub-sequences.
    """
    length = positive("context_len", context_len)
    start = -(length // 2) if context_start is None else whole_number("context_start", context_start)
    beyond = 0 if padding_attr is False else max(0, -start) + max(0, start + length - 1)

    def bind(builder: LayerBuilder, position: int, size: int) -> TermForward:
        attr = ZEROS if padding_attr is None or isinstance(padding_attr, bool) else padding_attr
        padding = builder.weight(position, attr, [beyond, input.size]) if beyond else None

        def forward(x: LayerValue) -> LayerValue:
            inputs = {"X": x.whole_sequences, "PaddingData": variable_of(padding) if padding else None}
            span = {"contextStart": start, "contextLength": length}
            windows, attrs = call("v2_context", inputs, span), span | {"paddingTrainable": bool(padding)}
            return _Windows(windows, lod=x.lod, level=x.level, windows=windows, inputs=inputs, attrs=attrs)

        return forward

    return Term([as_layer(input)], input.size * length, bind)
