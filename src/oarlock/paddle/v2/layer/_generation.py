"""Sequence generation by beam search."""

from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.dispatch import call
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._group import Group, make_group
from oarlock.paddle.v2._group_search import BeamSearch
from oarlock.paddle.v2._layer import LayerOutput, Layers, as_layers
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.attr import ParamAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._groups import StaticInput, memory, static_agent, step_inputs
from oarlock.paddle.v2.layer._ids import max_id
from oarlock.paddle.v2.layer._mixed import embedding

__all__ = ["BaseGeneratedInput", "GeneratedInput", "beam_search"]

_PREDICTION = "__beam_search_predict__"


class BaseGeneratedInput:
    """The base class for the input that feeds back the previous token. `beam_search` sets `bos_id` and `eos_id`."""

    def __init__(self) -> None:
        self.bos_id: int | None = None
        self.eos_id: int | None = None

    def before_real_step(self) -> LayerOutput:
        raise NotImplementedError(f"{type(self).__name__} must define before_real_step")

    def after_real_step(self, *args: Any) -> list[LayerOutput]:
        """Turns the step's outputs into a list of layers, the first of which holds the chosen tokens."""
        raise NotImplementedError(f"{type(self).__name__} must define after_real_step")


class GeneratedInput(BaseGeneratedInput):
    """Gives the step the embedding of the previous token. `size` is the size of the vocabulary."""

    def __init__(self, size: int, embedding_name: str, embedding_size: int) -> None:
        super().__init__()
        self.size, self.embedding_name, self.embedding_size = size, embedding_name, embedding_size

    def before_real_step(self) -> LayerOutput:
        token = memory(_PREDICTION, self.size, boot_with_const_id=self.bos_id)
        if self.bos_id is not None and self.bos_id >= token.size:
            raise ArgumentError(f"bos_id is {self.bos_id}, but there are only {token.size} tokens")
        return embedding(token, self.embedding_size, param_attr=ParamAttr(name=self.embedding_name))

    def after_real_step(self, input: Layers) -> list[LayerOutput]:
        probabilities, *others = as_layers(input)
        if probabilities.size != self.size:
            cause = f"the step's first output must have a probability for each of {self.size} tokens"
            raise ArgumentError(f"{cause}, but '{probabilities.name}' has size {probabilities.size}")
        return [max_id(probabilities, _PREDICTION), *others]


def beam_search(
    step: Callable[..., Layers],
    input: OneOrMany[StaticInput | BaseGeneratedInput],
    bos_id: int,
    eos_id: int,
    beam_size: int,
    max_length: int = 500,
    name: str | None = None,
    num_results_per_sample: int | None = None,
) -> Any:
    """Generates the sequences with the highest total log-probability, by running `step` token by token.

    With one result for each sample, the field `id` holds just the tokens. With more, each result in `id` is its length,
    its tokens and -1; `prob` has each result's score, and `value` each token's.

    Differs: `prob` is -inf where a sample has too few results, which v2 left unset. Inside a recurrent_group it gives
    only `id`. The step's other outputs have a sequence for each result.
    """
    inputs = step_inputs(step, input)
    if others := [each for each in inputs if isinstance(each, LayerOutput)]:
        raise ArgumentTypeError(f"an input must be a StaticInput or a GeneratedInput, but got {others[0]!r}")
    if len(generators := [each for each in inputs if isinstance(each, BaseGeneratedInput)]) != 1:
        raise ArgumentError(f"a beam_search needs one GeneratedInput, but got {len(generators)}")
    count = beam_size if num_results_per_sample is None else num_results_per_sample
    search = BeamSearch(
        _at_least(0, "eos_id", eos_id),
        _at_least(1, "beam_size", beam_size),
        _at_least(1, "max_length", max_length),
        _at_least(1, "num_results_per_sample", count),
    )
    if count > beam_size:
        raise ArgumentError(f"num_results_per_sample is {count}, which is more than the beam_size of {beam_size}")
    (generator,) = generators
    generator.bos_id, generator.eos_id = _at_least(0, "bos_id", bos_id), search.eos_id

    def make_layers(group: Group) -> list[LayerOutput]:
        given = [static_agent(group, each) if isinstance(each, StaticInput) else each for each in inputs]
        previous = generator.before_real_step()
        results = as_layers(generator.after_real_step(step(*(previous if x is generator else x for x in given))))
        if results and results[0].layer_type == "maxid":
            width = min(search.beam_size, results[0].parents[0].size)
            results[0].forward = lambda x: _top_k(x, width)
        return results

    return make_group(name_for(name, "beam_search"), make_layers, search.run, generates=True)


def _at_least(lowest: int, argument: str, value: object) -> int:
    if (number := whole_number(argument, value)) < lowest:
        raise ArgumentError(f"{argument} must be at least {lowest}, but got {number}")
    return number


def _top_k(x: LayerValue, count: int) -> LayerValue:
    prob, ids = call("top_k", {"X": x.rows}, {"k": count})
    return LayerValue(ids=ids, prob=prob)
