"""Layers that join their inputs, or arrange the same numbers in other rows and columns."""

from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import common_size, positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, Draft, LayerOutput, layers_in, one_layer
from oarlock.paddle.v2._signal import Signal, reshaped
from oarlock.paddle.v2.attr import Extra
from oarlock.paddle.v2.layer._mixed import Term, added, as_signal, declare_bias, terms_in
from oarlock.paddle.v2.layer._rowwise import joined

__all__ = ["addto", "concat", "dropout", "repeat", "resize", "trans"]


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


def addto(
    input: Any, act: Any = None, name: str | None = None, bias_attr: Any = None, layer_attr: Any = None
) -> LayerOutput:
    inputs, name = layers_in(input), name_for(name, "addto")
    draft = Draft("addto", name, inputs, common_size(name, inputs), act, layer_attr, DROPOUT_AND_CLIPPING)
    channels = next((each.num_filters for each in inputs[::-1] if each.num_filters is not None), None)
    image = next((each for each in inputs[::-1] if each.height), inputs[0])
    draft.as_image(channels, image.height, image.width, image.depth)
    draft.bias(bias_attr, on=False)
    return draft.computed_by(lambda *signals: added(_comparable(inputs, signals)))


def dropout(input: LayerOutput, dropout_rate: float, name: str | None = None) -> LayerOutput:
    return addto(input, name=name_for(name, "dropout"), layer_attr=Extra(drop_rate=dropout_rate))


def concat(
    input: Any, act: Any = None, name: str | None = None, layer_attr: Any = None, bias_attr: Any = None
) -> LayerOutput:
    name = name_for(name, "concat")
    if isinstance(input, Term) or (isinstance(input, (list, tuple)) and any(isinstance(each, Term) for each in input)):
        return _concat_projections(terms_in(input), act, name, layer_attr, bias_attr)
    if not (inputs := layers_in(input)):
        raise ArgumentError(f"'{name}' needs at least one input")
    if bias_attr:
        raise ArgumentError(f"'{name}' joins layers, so it cannot have a bias; one that joins projections can")
    draft = Draft("concat", name, inputs, sum(each.size for each in inputs), act, layer_attr, DROPOUT_AND_CLIPPING)
    extents = {(each.height, each.width, each.depth) for each in inputs}
    if len(extents) == 1:
        draft.as_image(None, *extents.pop())
    return draft.computed_by(lambda *signals: _side_by_side(_comparable(inputs, signals)))


def _comparable(layers: list[LayerOutput], signals: Sequence[Signal]) -> Sequence[Signal]:
    """An extent that is known only at run time is taken to be another's if their layers declare the same one."""
    declared = layers[0].height and len({(each.height, each.width, each.depth) for each in layers}) == 1
    if declared or len(signals) == 1 or all(min(each.numbers.shape[1:]) >= 0 for each in signals):
        return signals
    return [Signal(each.rows) for each in signals]


def _concat_projections(terms: list[Term], act: Any, name: str, layer_attr: Any, bias_attr: Any) -> LayerOutput:
    if any(len(each.inputs) > 1 for each in terms):
        raise ArgumentTypeError(f"'{name}' can join projections, but not operators")
    if not all(each.size for each in terms):
        raise ArgumentError(f"each projection that '{name}' joins needs a size")
    if terms[0].filters and not all(each.filters for each in terms):
        raise ArgumentError(f"'{name}' starts with a conv_projection, so it can join only those")
    parents, size = [each.inputs[0] for each in terms], sum(each.size for each in terms)
    draft = Draft("concat2", name, parents, size, act, layer_attr, DROPOUT_AND_CLIPPING)
    formulas = [each.bind(draft, position, each.size) for position, each in enumerate(terms)]
    declare_bias(draft, bias_attr, terms)
    return draft.computed_by(lambda *xs: _side_by_side([as_signal(each(x)) for each, x in zip(formulas, xs)]))


def _side_by_side(parts: Sequence[Signal]) -> Variable:
    """Images of one extent stay images."""
    alike = len({each.numbers.shape[2:] for each in parts}) == 1
    return joined([each.numbers if alike else each.rows for each in parts])
