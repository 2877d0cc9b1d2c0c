"""Layers whose result is as wide as their input, and comes from the same row."""

from typing import Any

from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2.layer._arguments import common_size, one_column, real
from oarlock.paddle.v2.layer._rowwise import binary, scaled

__all__ = ["scaling", "slope_intercept"]


def _weighted(kind: str, name: str | None, inputs: list[Any], weight: Any, layer_attr: Any) -> Draft:
    name = name_for(name, f"{kind}_layer")
    parents = [one_column(f"the weight of '{name}'", weight), *inputs]
    return Draft(kind, name, parents, common_size(name, inputs), layer_attr=layer_attr)


def scaling(input: LayerOutput, weight: LayerOutput, name: str | None = None, layer_attr: Any = None) -> LayerOutput:
    draft = _weighted("scaling", name, [input], weight, layer_attr)
    return draft.computed_by(lambda w, x: binary("mul", x.rows, w.rows))


def slope_intercept(
    input: LayerOutput, name: str | None = None, slope: float = 1.0, intercept: float = 0.0, layer_attr: Any = None
) -> LayerOutput:
    name, slope, intercept = name_for(name, "slope_intercept_layer"), real("slope", slope), real("intercept", intercept)
    draft = Draft("slope_intercept", name, input, one_layer(input).size, layer_attr=layer_attr)
    return draft.computed_by(lambda x: scaled(x.numbers, slope, intercept))
