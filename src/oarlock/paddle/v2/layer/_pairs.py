"""Layers that combine a row of one input with a row of another, and have no parameters."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal, reshaped
from oarlock.paddle.v2.layer._arguments import common_size, positive, real
from oarlock.paddle.v2.layer._rowwise import binary, row_sums, scaled

__all__ = ["cos_sim", "dot_prod"]


def dot_prod(input1: LayerOutput, input2: LayerOutput, name: str | None = None, layer_attr: Any = None) -> LayerOutput:
    name = name_for(name, "dot_prod_layer")
    common_size(name, [input1, input2])
    draft = Draft("dot_prod", name, [input1, input2], 1, layer_attr=layer_attr)
    return draft.computed_by(lambda x, y: row_sums(binary("mul", x.rows, y.rows)))


def cos_sim(
    a: LayerOutput, b: LayerOutput, scale: float = 1, size: int = 1, name: str | None = None, layer_attr: Any = None
) -> LayerOutput:
    """A row of `b` is `size` vectors, and each is compared with the row of `a`."""
    name, scale, size = name_for(name, "cos_sim"), real("scale", scale), positive("size", size)
    if one_layer(b).size != size * one_layer(a).size:
        raise ArgumentError(f"'{name}' needs b to be {size} times as wide as a, but they are {b.size} and {a.size}")

    def formula(x: Signal, y: Signal) -> Variable:
        if size == 1:
            return scaled(call("cos_sim", {"X": x.rows, "Y": y.rows})[0], scale)
        copies = call("expand", {"X": x.rows}, {"expand_times": [1, size]})
        cosines = call("cos_sim", {"X": reshaped(copies, -1, a.size), "Y": reshaped(y.rows, -1, a.size)})[0]
        return scaled(reshaped(cosines, -1, size), scale)

    return Draft("cos" if size == 1 else "cos_vm", name, [a, b], size, layer_attr=layer_attr).computed_by(formula)
