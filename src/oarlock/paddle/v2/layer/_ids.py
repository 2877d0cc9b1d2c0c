"""Layers that give ids, or choose by them."""

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.v2 import _flags
from oarlock.paddle.v2._arguments import common_size
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, Layers, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.data_type import whole_number

__all__ = ["eos", "max_id", "multiplex", "sampling_id"]


def max_id(input: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Finds each row's largest values: their columns in `id`, the values in `prob`.

    `init(beam_size=)` says how many.
    """

    def forward(x: LayerValue) -> LayerValue:
        count = _flags.number("beam_size", 1)
        if not 1 <= count <= input.size:
            raise ArgumentError(f"init's beam_size is {count}, but it must be from 1 to the size {input.size}")
        best, columns = call("top_k", {"X": x.rows}, {"k": count})
        best.stop_gradient = True
        return LayerValue(ids=reshaped(columns, -1, 1), prob=best, lod=x.lod, level=x.level)

    name = name_for(name, "maxid_layer")
    return LayerBuilder("maxid", name, input, as_layer(input).size, layer_attr=layer_attr).finish(forward)


def sampling_id(input: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Draws a column from each row of probabilities."""
    name = name_for(name, "sampling_id_layer")
    builder = LayerBuilder("sampling_id", name, input, as_layer(input).size, layer_attr=layer_attr)
    return builder.finish(lambda x: reshaped(call("sampling_id", {"X": x.rows}), -1, 1))


def eos(input: LayerOutput, eos_id: int, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Marks the end of a sequence: the id 1 where the input is `eos_id`, and 0 elsewhere."""
    end = {"shape": [1], "dtype": VarType.INT64, "value": float(whole_number("eos_id", eos_id))}

    def forward(x: LayerValue) -> Variable:
        found = call("equal", {"X": x.labels, "Y": call("fill_constant", {}, end)})
        return call("cast", {"X": found}, {"in_dtype": VarType.BOOL, "out_dtype": VarType.INT64})

    return LayerBuilder("eos_id", name_for(name, "eos_layer"), as_layer(input), 2, layer_attr=layer_attr).finish(
        forward
    )


def multiplex(input: Layers, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Takes each row from one of several layers. The first input holds ids that choose among the others."""
    name, inputs = name_for(name, "multiplex_layer"), as_layers(input)
    if len(inputs) < 3:
        raise ArgumentError(f"'{name}' needs a list of ids and at least two layers, but got {len(inputs)} inputs")
    builder = LayerBuilder("multiplex", name, inputs, common_size(name, inputs[1:]), layer_attr=layer_attr)

    def forward(ids: LayerValue, *choices: LayerValue) -> Variable:
        # Paddle's own kernel takes no other type of id.
        narrow = call("cast", {"X": ids.labels}, {"in_dtype": VarType.INT64, "out_dtype": VarType.INT32})
        return call("multiplex", {"Ids": narrow, "X": [each.rows for each in choices]})

    return builder.finish(forward)
