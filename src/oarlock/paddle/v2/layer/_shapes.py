"""Layers that join their inputs, or arrange the same numbers in other rows and columns."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._arguments import common_size, positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, LayerBuilder, LayerOutput, Layers, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2.attr import Extra, ExtraAttr
from oarlock.paddle.v2.layer._mixed import Term, added, as_terms, as_value, declare_bias
from oarlock.paddle.v2.layer._rowwise import joined

__all__ = ["addto", "concat", "dropout", "repeat", "resize", "trans"]


def repeat(
    input: LayerOutput,
    num_repeats: int,
    as_row_vector: bool = True,
    act: Activation | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Repeats each row `num_repeats` times, as a whole, or element by element if `as_row_vector` is false."""
    name, times = name_for(name, "repeat_layer"), positive("num_repeats", num_repeats)
    size = as_layer(input).size * times

    def forward(x: LayerValue) -> Variable:
        if as_row_vector:
            return call("expand", {"X": x.rows}, {"expand_times": [1, times]})
        copies = call("expand", {"X": reshaped(x.rows, 0, input.size, 1)}, {"expand_times": [1, 1, times]})
        return reshaped(copies, 0, size)

    return LayerBuilder("featmap_expand", name, input, size, act, layer_attr).finish(forward)


def resize(input: LayerOutput, size: int, name: str | None = None) -> LayerOutput:
    """Cuts the whole batch into rows of `size`.

    Differs: The result's `.size` is `size`. v2's reported the input's, although its rows had the new width.
    """
    builder = LayerBuilder("resize", name_for(name, "resize"), as_layer(input), size)
    return builder.finish(lambda x: LayerValue(reshaped(x.rows, -1, builder.layer.size)))


def trans(input: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Transposes the whole batch, so a row is as wide as the batch is long, whatever `.size` says."""
    builder = LayerBuilder("trans", name_for(name, "trans_layer"), input, as_layer(input).size, layer_attr=layer_attr)
    return builder.finish(lambda x: LayerValue(call("transpose2", {"X": x.rows}, {"axis": [1, 0]})))


def addto(
    input: Layers,
    act: Activation | None = None,
    name: str | None = None,
    bias_attr: BiasAttr = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Adds its inputs, elementwise."""
    inputs, name = as_layers(input), name_for(name, "addto")
    builder = LayerBuilder("addto", name, inputs, common_size(name, inputs), act, layer_attr, DROPOUT_AND_CLIPPING)
    channels = next((each.num_filters for each in inputs[::-1] if each.num_filters is not None), None)
    image = next((each for each in inputs[::-1] if each.height), inputs[0])
    builder.as_image(channels, image.height, image.width, image.depth)
    builder.bias(bias_attr, on=False)
    return builder.finish(lambda *values: added(_comparable(inputs, values)))


def dropout(input: LayerOutput, dropout_rate: float, name: str | None = None) -> LayerOutput:
    """Zeroes elements at random in training, and scales by 1 - dropout_rate in testing."""
    return addto(input, name=name_for(name, "dropout"), layer_attr=Extra(drop_rate=dropout_rate))


def concat(
    input: Layers | OneOrMany[Term],
    act: Activation | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
    bias_attr: BiasAttr = None,
) -> LayerOutput:
    """Concatenates the columns of layers, or of projections."""
    name = name_for(name, "concat")
    if isinstance(input, Term) or (isinstance(input, (list, tuple)) and any(isinstance(each, Term) for each in input)):
        return _concat_projections(as_terms(input), act, name, layer_attr, bias_attr)
    if not (inputs := as_layers(input)):
        raise ArgumentError(f"'{name}' needs at least one input")
    if bias_attr:
        raise ArgumentError(f"'{name}' joins layers, so it cannot have a bias; one that joins projections can")
    builder = LayerBuilder(
        "concat", name, inputs, sum(each.size for each in inputs), act, layer_attr, DROPOUT_AND_CLIPPING
    )
    extents = {(each.height, each.width, each.depth) for each in inputs}
    if len(extents) == 1:
        builder.as_image(None, *extents.pop())
    return builder.finish(lambda *values: _side_by_side(_comparable(inputs, values)))


def _comparable(layers: list[LayerOutput], values: Sequence[LayerValue]) -> Sequence[LayerValue]:
    """Flattens images whose run-time sizes might differ. Sizes that are declared equal are trusted to be so."""
    declared = layers[0].height and len({(each.height, each.width, each.depth) for each in layers}) == 1
    if declared or len(values) == 1 or all(min(each.numbers.shape[1:]) >= 0 for each in values):
        return values
    return [LayerValue(each.rows) for each in values]


def _concat_projections(
    terms: list[Term], act: Activation | None, name: str, layer_attr: ExtraAttr | None, bias_attr: BiasAttr
) -> LayerOutput:
    if any(len(each.inputs) > 1 for each in terms):
        raise ArgumentTypeError(f"'{name}' can join projections, but not operators")
    if not all(each.size for each in terms):
        raise ArgumentError(f"each projection that '{name}' joins needs a size")
    if terms[0].filters and not all(each.filters for each in terms):
        raise ArgumentError(f"'{name}' starts with a conv_projection, so it can join only those")
    parents, size = [each.inputs[0] for each in terms], sum(each.size for each in terms)
    builder = LayerBuilder("concat2", name, parents, size, act, layer_attr, DROPOUT_AND_CLIPPING)
    forwards = [each.bind(builder, position, each.size) for position, each in enumerate(terms)]
    declare_bias(builder, bias_attr, terms)
    return builder.finish(lambda *xs: _side_by_side([as_value(each(x)) for each, x in zip(forwards, xs)]))


def _side_by_side(parts: Sequence[LayerValue]) -> Variable:
    """Concatenates the values. Images of one extent are joined by channel; otherwise all are flattened to rows."""
    alike = len({each.numbers.shape[2:] for each in parts}) == 1
    return joined([each.numbers if alike else each.rows for each in parts])
