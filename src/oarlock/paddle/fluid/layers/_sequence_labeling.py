"""Conditional random fields and connectionist temporal classification, with the metrics that score them."""

from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.arithmetic import topk
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.shapes import squeeze
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable

__all__ = ["chunk_eval", "crf_decoding", "ctc_greedy_decoder", "edit_distance", "linear_chain_crf", "warpctc"]


def linear_chain_crf(
    input: Variable, label: Variable, param_attr: ParamAttrLike = None, length: Variable | None = None
) -> Variable:
    """Returns a conditional random field's loss, -log p(label | input), for each sequence, as [sequences, 1].

    `input` scores each tag at each step. The parameter is [2 + tags, tags]: the scores of starting with each tag, of
    ending with it, and of moving from the row's tag to the column's.
    """
    helper = LayerHelper("linear_chain_crf", input=input)
    tags = helper.input().shape[-1]
    if tags < 0:
        raise ArgumentError(f"linear_chain_crf needs to know the number of tags, but '{input.name}' is {input.spec}")
    transition = helper.create_parameter(param_attr, [tags + 2, tags], input.dtype)
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    return helper.call("linear_chain_crf", inputs)[-1]


def crf_decoding(
    input: Variable, param_attr: ParamAttrLike, label: Variable | None = None, length: Variable | None = None
) -> Variable:
    """Finds the likeliest tags (Viterbi), with the transitions that `param_attr` names.

    With `label`, it returns 1 where the tag equals the label, and 0 elsewhere.
    """
    helper = LayerHelper("crf_decoding", param_attr=param_attr)
    name = getattr(helper.param_attr, "name", None)
    if name is None:
        raise ArgumentError("crf_decoding needs a param_attr that names the parameter of linear_chain_crf")
    inputs = {"Emission": input, "Transition": helper.get_parameter(name), "Label": label, "Length": length}
    return helper.call("crf_decoding", inputs)


def chunk_eval(
    input: Variable,
    label: Variable,
    chunk_scheme: str,
    num_chunk_types: int,
    excluded_chunk_types: Sequence[int] | None = None,
    seq_length: Variable | None = None,
) -> tuple[Variable, ...]:
    """Returns the chunks' precision, recall and F1, then the numbers of inferred, labelled and correct chunks.

    A tag is `type * roles + role`, with the roles B I ("IOB"), I E ("IOE"), B I E S ("IOBES") or just one ("plain").
    The tag `num_chunk_types * roles` is outside any chunk.
    """
    attrs = {
        "num_chunk_types": num_chunk_types,
        "chunk_scheme": chunk_scheme,
        "excluded_chunk_types": excluded_chunk_types,
    }
    return apply("chunk_eval", {"Inference": input, "Label": label, "SeqLength": seq_length}, attrs)


@older_order("input_length", "use_cudnn", unless=lambda given: not isinstance(given["input_length"], bool))
def warpctc(
    input: Variable,
    label: Variable,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
    use_cudnn: bool = False,
) -> Variable:
    """Returns the CTC loss, -log p(label | softmax(input)), for each sequence, or 0 if its label is too long.

    Padded, `input` is [steps, sequences, classes] and `label` is [sequences, tokens] or one column of all the
    tokens. `norm_by_times` divides the gradient, but not the loss, by the number of steps.

    Differs: An empty sequence costs 0, not infinity, and the gradient is the true one when a label is the blank.
    """
    inputs = {"Logits": input, "Label": label, "LogitsLength": input_length, "LabelLength": label_length}
    return apply("warpctc", inputs, {"blank": blank, "norm_by_times": norm_by_times, "norm_applies_to_padded": True})[0]


@older_order("input_length", "name", unless=lambda given: not isinstance(given["input_length"], str))
def ctc_greedy_decoder(
    input: Variable,
    blank: int,
    input_length: Variable | None = None,
    padding_value: int = 0,
    name: str | None = None,
) -> Variable | Any:
    """Takes each step's best class, merges repeats and removes blanks. If nothing at all is left, returns [[-1]].

    Padded, `input` is [sequences, steps, classes], and the result is (tokens, lengths).
    """
    helper = LayerHelper("ctc_greedy_decoder", name=name)
    _, best = topk(input, 1)
    inputs = {"Input": best if input_length is None else squeeze(best, [2]), "InputLength": input_length}
    tokens, lengths = helper.call("ctc_align", inputs, {"blank": blank, "padding_value": padding_value})
    return tokens if input_length is None else (tokens, lengths)


def edit_distance(
    input: Variable,
    label: Variable,
    normalized: bool = True,
    ignored_tokens: Sequence[int] | None = None,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
) -> tuple[Variable, Variable]:
    """Returns each pair's Levenshtein distance, and the number of pairs.

    With `normalized`, a distance is divided by the label's length.

    Differs: Its result is declared as float32, its real type.
    """
    helper = LayerHelper("edit_distance")
    if ignored_tokens is not None and len(ignored_tokens):
        if input_length is not None:
            raise ArgumentError("edit_distance takes ignored_tokens only for sequences with a LoD, not padded ones")
        input, label = (helper.call("sequence_erase", {"X": x}, {"tokens": ignored_tokens}) for x in (input, label))
    inputs = {"Hyps": input, "Refs": label, "HypsLength": input_length, "RefsLength": label_length}
    return helper.call("edit_distance", inputs, {"normalized": normalized})
