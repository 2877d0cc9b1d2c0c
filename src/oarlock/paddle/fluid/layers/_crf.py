"""Conditional random fields, and the scoring of the chunks that they tag.

Inputs are rows with a LoD or, given the lengths, padded to [sequences, steps, ...].
"""

from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable

__all__ = ["chunk_eval", "crf_decoding", "linear_chain_crf"]


def linear_chain_crf(
    input: Variable, label: Variable, param_attr: Any = None, length: Variable | None = None
) -> Variable:
    """-log p(label | input) for each sequence, as [sequences, 1].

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
    input: Variable, param_attr: Any, label: Variable | None = None, length: Variable | None = None
) -> Variable:
    """The likeliest tags under the transitions that `param_attr` names or, with `label`, 1 where they equal it."""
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
    """Precision, recall and F1, then the numbers of inferred, labelled and correct chunks.

    A tag is `type * roles + role`, with the roles B I ("IOB"), I E ("IOE"), B I E S ("IOBES") or just one ("plain").
    The tag `num_chunk_types * roles` is outside any chunk.
    """
    attrs = {
        "num_chunk_types": num_chunk_types,
        "chunk_scheme": chunk_scheme,
        "excluded_chunk_types": excluded_chunk_types,
    }
    return apply("chunk_eval", {"Inference": input, "Label": label, "SeqLength": seq_length}, attrs)
