"""Layers that arrange the same numbers in other rows and columns."""

from typing import Any

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal, reshaped

__all__ = ["repeat", "resize", "trans"]


def repeat(
    input: LayerOutput,
    num_repeats: int,
    as_row_vector: bool = True,
    act: Any = None,
    name: str | None = None,
    layer_attr: Any = None,
) -> LayerOutput:
    """Repeats the whole row, or else each of its elements in turn."""
    name, times = name_for(name, "repeat_layer"), positive("num_repeats", num_repeats)
    size = one_layer(input).size * times

    def formula(x: Signal) -> Variable:
        if as_row_vector:
            return call("expand", {"X": x.rows}, {"expand_times": [1, times]})
        copies = call("expand", {"X": reshaped(x.rows, 0, input.size, 1)}, {"expand_times": [1, 1, times]})
        return reshaped(copies, 0, size)

    return Draft("featmap_expand", name, input, size, act, layer_attr).computed_by(formula)


def resize(input: LayerOutput, size: int, name: str | None = None) -> LayerOutput:
    """Cuts the whole batch into rows of `size`.

    Differs: The result's `.size` is `size`. v2's reported the input's, although its rows had the new width.
    """
    draft = Draft("resize", name_for(name, "resize"), one_layer(input), size)
    return draft.computed_by(lambda x: Signal(reshaped(x.rows, -1, draft.layer.size)))


def trans(input: LayerOutput, name: str | None = None, layer_attr: Any = None) -> LayerOutput:
    """Transposes the whole batch, so a row is as wide as the batch is long, whatever `.size` says."""
    draft = Draft("trans", name_for(name, "trans_layer"), input, one_layer(input).size, layer_attr=layer_attr)
    return draft.computed_by(lambda x: Signal(call("transpose2", {"X": x.rows}, {"axis": [1, 0]})))
