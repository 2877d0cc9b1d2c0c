"""The projection that puts neighbouring steps side by side."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2._weight import ZEROS
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._mixed import Term, TermFormula

__all__ = ["context_projection"]


@dataclasses.dataclass(frozen=True)
class _Windows(Signal):
    """Their product with a matrix is a sequence_conv, so they are computed only if something else reads them."""

    windows: Variable | None = None  # no longer `value` after a bias, an activation or dropout
    inputs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    attrs: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def times(self, matrix: Variable, sparse_gradient: bool = False) -> Variable:
        if self.value is not self.windows:
            return super().times(matrix, sparse_gradient)
        return call("sequence_conv", {**self.inputs, "Filter": matrix}, self.attrs)


def context_projection(
    input: LayerOutput, context_len: int, context_start: int | None = None, padding_attr: Any = None
) -> Term:
    """The rows beyond a sequence's ends are learned, unless `padding_attr` is False. Windows span sub-sequences."""
    length = positive("context_len", context_len)
    start = -(length // 2) if context_start is None else whole_number("context_start", context_start)
    beyond = 0 if padding_attr is False else max(0, -start) + max(0, start + length - 1)

    def bind(draft: Draft, position: int, size: int) -> TermFormula:
        attr = ZEROS if padding_attr is None or padding_attr is True else padding_attr
        padding = draft.weight(position, attr, [beyond, input.size]) if beyond else None

        def formula(x: Signal) -> Signal:
            inputs = {"X": x.whole_sequences, "PaddingData": variable_of(padding) if padding else None}
            span = {"contextStart": start, "contextLength": length}
            windows, attrs = call("v2_context", inputs, span), span | {"paddingTrainable": bool(padding)}
            return _Windows(windows, lod=x.lod, level=x.level, windows=windows, inputs=inputs, attrs=attrs)

        return formula

    return Term([one_layer(input)], input.size * length, bind)
