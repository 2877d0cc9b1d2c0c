"""Layers that choose, join or re-cut the steps of sequences."""

from oarlock.errors import ArgumentError, warn
from oarlock.ir.dispatch import call
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._arguments import common_size, one_column, positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.layer._sequence_pools import require_level

__all__ = ["kmax_seq_score", "seq_concat", "seq_reshape", "seq_slice", "sub_nested_seq", "sub_seq"]


def seq_concat(
    a: LayerOutput,
    b: LayerOutput,
    act: Activation | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
    bias_attr: BiasAttr = None,
) -> LayerOutput:
    """Appends each sequence of `b` to the matching sequence of `a`."""

    def forward(x: LayerValue, y: LayerValue) -> LayerValue:
        return LayerValue.of_sequences(call("sequence_concat", {"X": [x.whole_sequences, y.whole_sequences]}), 1)

    name = name_for(name, "seqconcat")
    builder = LayerBuilder("seqconcat", name, [a, b], common_size(name, [a, b]), act, layer_attr, DROPOUT_AND_CLIPPING)
    builder.bias(bias_attr, on=False)
    return builder.finish(forward)


def seq_reshape(
    input: LayerOutput,
    reshape_size: int,
    act: Activation | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
    bias_attr: BiasAttr = None,
) -> LayerOutput:
    """Re-cuts each sequence into rows of `reshape_size`. A row that is in no sequence counts as a sequence of one.

    Differs: It warns that, as in v2, `act` is ignored.
    """
    if getattr(act, "name", ""):  # saved weights were trained without it
        warn("as in v2, seq_reshape applies no activation")

    def forward(x: LayerValue) -> LayerValue:
        steps = x.whole_sequences if x.level else call("v2_rows_as_sequences", {"X": x.rows})
        return LayerValue.of_sequences(call("sequence_reshape", {"X": steps}, {"new_dim": builder.layer.size}), 1)

    name = name_for(name, "seqreshape")
    builder = LayerBuilder("seqreshape", name, as_layer(input), reshape_size, None, layer_attr, DROPOUT_AND_CLIPPING)
    builder.bias(bias_attr, on=False)
    return builder.finish(forward)


def sub_seq(
    input: LayerOutput,
    offsets: LayerOutput,
    sizes: LayerOutput,
    act: Activation | None = None,
    bias_attr: BiasAttr = None,
    name: str | None = None,
) -> LayerOutput:
    """Takes one slice of each sequence. `offsets` and `sizes` each hold an integer for every sequence."""

    def forward(x: LayerValue, offset: LayerValue, length: LayerValue) -> LayerValue:
        inputs = {"X": x.whole_sequences, "Offset": offset.labels, "Length": length.labels}
        return LayerValue.of_sequences(call("sequence_slice", inputs), 1)

    builder = LayerBuilder("subseq", name_for(name, "sub_seq"), [input, offsets, sizes], as_layer(input).size, act)
    builder.bias(bias_attr, on=False)
    return builder.finish(forward)


def seq_slice(
    input: LayerOutput, starts: LayerOutput | None, ends: LayerOutput | None, name: str | None = None
) -> LayerOutput:
    """Cuts several slices from each innermost sequence.

    `starts` and `ends` have a row for each innermost sequence. Each column, up to a -1, cuts one slice from it.

    An end is the slice's last step. Each slice becomes an innermost sequence of the result.

    Raises: For a slice that reaches outside its sequence, where v2 took the rows of its neighbour.
    """
    name = name_for(name, "seq_slice_layer")
    bounds = {slot: each for slot, each in (("Starts", starts), ("Ends", ends)) if each is not None}
    if not bounds:
        raise ArgumentError(f"'{name}' needs starts, ends or both")
    common_size(name, list(bounds.values()))

    def forward(x: LayerValue, *given: LayerValue) -> LayerValue:
        inputs = {"X": x.sequences} | {slot: each.rows for slot, each in zip(bounds, given)}
        return LayerValue.of_sequences(call("v2_sequence_slices", inputs), x.level)

    return LayerBuilder("seq_slice", name, [input, *bounds.values()], as_layer(input).size).finish(forward)


def sub_nested_seq(input: LayerOutput, selected_indices: LayerOutput, name: str | None = None) -> LayerOutput:
    """Selects sub-sequences. A row of `selected_indices` lists those to keep of one sample, ended by -1."""

    def forward(x: LayerValue, chosen: LayerValue) -> LayerValue:
        inputs = {"X": require_level(x, 2).sequences, "Chosen": chosen.rows}
        return LayerValue.of_sequences(call("v2_chosen_sequences", inputs), 2)

    name = name_for(name, "sub_nested_seq_layer")
    return LayerBuilder("sub_nested_seq", name, [input, selected_indices], as_layer(input).size).finish(forward)


def kmax_seq_score(input: LayerOutput, name: str | None = None, beam_size: int = 1) -> LayerOutput:
    """Gives the positions of the `beam_size` best scores in each innermost sequence, as a row padded with -1."""
    name, attrs = name_for(name, "kmax_seq_score_layer"), {"k": positive("beam_size", beam_size)}
    builder = LayerBuilder("kmax_seq_score", name, one_column(f"the input of '{name}'", input), 1)
    return builder.finish(lambda x: LayerValue(call("v2_best_steps", {"X": x.sequences}, attrs)))
