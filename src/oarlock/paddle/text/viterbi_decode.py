"""The best sequence of tags under a conditional random field."""

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable

__all__ = ["ViterbiDecoder", "viterbi_decode"]


def viterbi_decode(
    potentials: Variable,
    transition_params: Variable,
    lengths: Variable,
    include_bos_eos_tag: bool = True,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Returns each sequence's best score, and the tags that reach it, padded with 0 to the longest sequence.

    `potentials` is [sequences, steps, tags], and `transition_params` is [from, to]. With `include_bos_eos_tag`, its
    last row also scores a sequence's first tag, and the row before scores the last tag.
    """
    inputs = {"Input": potentials, "Transition": transition_params, "Length": lengths}
    return apply("viterbi_decode", inputs, {"include_bos_eos_tag": include_bos_eos_tag}, name)


class ViterbiDecoder(Layer):
    """`viterbi_decode` as a layer."""

    def __init__(self, transitions: Variable, include_bos_eos_tag: bool = True, name: str | None = None) -> None:
        super().__init__()
        self.transitions, self.include_bos_eos_tag, self.name = transitions, include_bos_eos_tag, name

    def forward(self, potentials: Variable, lengths: Variable) -> tuple[Variable, Variable]:
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag, self.name)
