"""Conditional random fields and connectionist temporal classification.

A CRF's parameter has rows that score the first tag, the last tag, and then each transition. In CTC, a sequence that
is too short for its label costs 0 and has no gradient.
"""

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.paddle.v2._arguments import common_size, one_column, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.attr import ExtraAttr, ParamAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._costs import as_numbers, weighted

__all__ = ["crf", "crf_decoding", "ctc", "warp_ctc"]


def _crf_builder(
    kind: str,
    name: str,
    parents: list[LayerOutput | None],
    size: int | None,
    param_attr: ParamAttr | None,
    attr: ExtraAttr | None,
) -> tuple[LayerBuilder, Weight]:
    tags = as_layer(parents[0]).size
    if size not in (None, tags):
        raise ArgumentError(f"'{name}' has size {size}, but its input scores {tags} tags")
    builder = LayerBuilder(kind, name, [each for each in parents if each is not None], 1, layer_attr=attr)
    builder.layer.recorded_size = tags
    return builder, builder.weight(0, param_attr, [tags + 2, tags])


def crf(
    input: LayerOutput,
    label: LayerOutput,
    size: int | None = None,
    weight: LayerOutput | None = None,
    param_attr: ParamAttr | None = None,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The cost of a linear-chain CRF: each sequence's negative log-likelihood. `weight` has a row for each sequence."""
    name = name_for(name, "crf_layer")
    common_size(name, [input, label])
    if weight is not None:
        one_column("weight", weight)
    builder, transitions = _crf_builder("crf", name, [input, label, weight], size, param_attr, layer_attr)

    def forward(x: LayerValue, y: LayerValue, *weights: LayerValue) -> LayerValue:
        inputs = {"Emission": x.whole_sequences, "Transition": variable_of(transitions), "Label": y.whole_labels}
        return LayerValue(weighted(call("linear_chain_crf", inputs)[-1], *weights))

    return builder.finish(forward, Cost(coeff=real("coeff", coeff)))


def crf_decoding(
    input: LayerOutput,
    size: int,
    label: LayerOutput | None = None,
    param_attr: ParamAttr | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Viterbi decoding: the likeliest tags, in `id`. With a label, `value` is 1 where they are wrong."""
    name = name_for(name, "crf_decoding_layer")
    builder, transitions = _crf_builder("crf_decoding", name, [input, label], size, param_attr, layer_attr)

    def forward(x: LayerValue, y: LayerValue | None = None) -> LayerValue:
        path = call("crf_decoding", {"Emission": x.whole_sequences, "Transition": variable_of(transitions)})
        wrong = None if y is None else as_numbers(call("not_equal", {"X": path, "Y": y.labels}))
        return LayerValue(wrong, path, lod=x.lod, level=x.level)

    return builder.finish(forward)


def _ctc_builder(
    kind: str, name: str | None, input: LayerOutput, label: LayerOutput, size: int | None, layer_attr: ExtraAttr | None
) -> LayerBuilder:
    classes = as_layer(label).size + 1
    if size not in (None, classes):
        raise ArgumentError(f"size must be {classes}, for the label's classes and the blank, but got {size}")
    return LayerBuilder(kind, name_for(name, f"{kind}_layer"), [input, label], classes, layer_attr=layer_attr)


def ctc(
    input: LayerOutput,
    label: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    norm_by_times: bool = False,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The CTC cost of probabilities, with the blank last. `norm_by_times` divides only the gradient by the length.

    Differs: v2's cost stopped at 87.3, where a probability leaves the range of float32. This one has no such limit.
    """

    def forward(x: LayerValue, y: LayerValue) -> LayerValue:
        inputs = {"X": x.whole_sequences, "Label": y.whole_labels}
        return LayerValue(call("v2_ctc", inputs, {"norm_by_times": bool(norm_by_times)}))

    return _ctc_builder("ctc", name, input, label, size, layer_attr).finish(forward, Cost())


def warp_ctc(
    input: LayerOutput,
    label: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    blank: int = 0,
    norm_by_times: bool = False,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The CTC cost of logits, with the blank in column `blank`.

    Differs: Its gradient is added to those that other layers send to its input. In v2 it replaced some.
    """
    if activation := getattr(as_layer(input).activation, "name", ""):
        raise ArgumentError(f"warp_ctc applies Softmax itself, so '{input.name}' must be Linear, but has {activation}")
    if not 0 <= whole_number("blank", blank) < input.size:
        raise ArgumentError(f"blank must be from 0 to {input.size - 1}, but got {blank}")

    def forward(x: LayerValue, y: LayerValue) -> LayerValue:
        inputs = {"Logits": x.whole_sequences, "Label": y.whole_labels}
        return LayerValue(call("warpctc", inputs, {"blank": int(blank), "norm_by_times": bool(norm_by_times)})[0])

    return _ctc_builder("warp_ctc", name, input, label, size, layer_attr).finish(forward, Cost())
