"""Conditional random fields. The parameter's rows score the first tag, the last tag, and then each transition."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.paddle.v2._arguments import common_size, one_column, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, Draft, LayerOutput, one_layer
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.layer._row_costs import as_numbers, weighted

__all__ = ["crf", "crf_decoding"]


def _draft(kind: str, name: str, parents: list[Any], size: Any, param_attr: Any, attr: Any) -> tuple[Draft, Weight]:
    tags = one_layer(parents[0]).size
    if size not in (None, tags):
        raise ArgumentError(f"'{name}' has size {size}, but its input scores {tags} tags")
    draft = Draft(kind, name, [each for each in parents if each is not None], 1, layer_attr=attr)
    draft.layer.recorded_size = tags
    return draft, draft.weight(0, param_attr, [tags + 2, tags])


def crf(
    input: LayerOutput,
    label: LayerOutput,
    size: int | None = None,
    weight: LayerOutput | None = None,
    param_attr: Any = None,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: Any = None,
) -> LayerOutput:
    """The negative log-likelihood of each sequence. `weight` has a row for each sequence too."""
    name = name_for(name, "crf_layer")
    common_size(name, [input, label])
    if weight is not None:
        one_column("weight", weight)
    draft, transitions = _draft("crf", name, [input, label, weight], size, param_attr, layer_attr)

    def formula(x: Signal, y: Signal, *weights: Signal) -> Signal:
        inputs = {"Emission": x.whole_sequences, "Transition": variable_of(transitions), "Label": y.whole_labels}
        return Signal(weighted(call("linear_chain_crf", inputs)[-1], *weights))

    return draft.computed_by(formula, Cost(coeff=real("coeff", coeff)))


def crf_decoding(
    input: LayerOutput,
    size: int,
    label: LayerOutput | None = None,
    param_attr: Any = None,
    name: str | None = None,
    layer_attr: Any = None,
) -> LayerOutput:
    """The likeliest tags in `id`. With a label, `value` is 1 where they are wrong."""
    name = name_for(name, "crf_decoding_layer")
    draft, transitions = _draft("crf_decoding", name, [input, label], size, param_attr, layer_attr)

    def formula(x: Signal, y: Signal | None = None) -> Signal:
        path = call("crf_decoding", {"Emission": x.whole_sequences, "Transition": variable_of(transitions)})
        wrong = None if y is None else as_numbers(call("not_equal", {"X": path, "Y": y.labels}))
        return Signal(wrong, path, lod=x.lod, level=x.level)

    return draft.computed_by(formula)
