"""Layers that give ids, or choose by them."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.paddle.v2 import _flags
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal, reshaped

__all__ = ["max_id"]


def max_id(input: LayerOutput, name: str | None = None, layer_attr: Any = None) -> LayerOutput:
    """The columns of each row's largest values in `id`, and the values in `prob`. `init(beam_size=)` says how many."""

    def formula(x: Signal) -> Signal:
        count = _flags.number("beam_size", 1)
        if not 1 <= count <= input.size:
            raise ArgumentError(f"init's beam_size is {count}, but it must be from 1 to the size {input.size}")
        best, columns = call("top_k", {"X": x.rows}, {"k": count})
        best.stop_gradient = True
        return Signal(ids=reshaped(columns, -1, 1), prob=best, lod=x.lod, level=x.level)

    name = name_for(name, "maxid_layer")
    return Draft("maxid", name, input, one_layer(input).size, layer_attr=layer_attr).computed_by(formula)
