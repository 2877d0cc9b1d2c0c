"""Generating a sequence one step at a time, each step's choice being the next one's input."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.arrays import array_write, create_array
from oarlock.frontend.layers.cells import RNNCell, blend, swap_batch_and_time
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.layers.loops import While, assign_all
from oarlock.frontend.layers.nests import map_structure
from oarlock.ir.defaults import default_main_program
from oarlock.ir.nesting import building_in
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import nn

__all__ = [
    "BasicDecoder", "DecodeHelper", "Decoder", "GreedyEmbeddingHelper", "SampleEmbeddingHelper", "TrainingHelper",
    "dynamic_decode",
]  # fmt: skip


class Decoder:
    """What `dynamic_decode` runs."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Variable]:
        """The first inputs and states, and which sequences have already finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize")

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Variable]:
        """The outputs, the next states and inputs, and which sequences have finished."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Variable) -> tuple[Any, Any]:
        """A subclass may rework the stacked outputs and the last states."""
        raise NotImplementedError


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Steps until every sequence has finished, or for `max_step_num` + 1 steps. Returns the outputs and the states.

    With `impute_finished`, a sequence that has finished keeps its states, unless the decoder has `tracks_own_finished`.

    Differs: A beam search follows each hypothesis to its end, as in Paddle 2. In 1.8 a place in the beam that had once
    held a finished one stayed finished.
    """
    inputs, states, finished = map_structure(tensors.assign, tuple(decoder.initialize(inits)))
    time, lengths = tensors.zeros([1], "int64"), tensors.zeros_like(tensors.cast(finished, "int64"))
    going, outer = nn.logical_not(nn.reduce_all(finished)), default_main_program().current_block()
    with While(going, is_test).block():
        outputs, next_states, next_inputs, ending = decoder.step(
            time, *map_structure(_itself, (inputs, states)), **kwargs
        )
        longer = lengths + tensors.cast(nn.logical_not(finished), "int64")
        if getattr(decoder, "tracks_own_finished", False):
            longer = getattr(next_states, "lengths", longer)
        else:
            ending = nn.logical_or(ending, finished)
            if impute_finished:
                next_states = map_structure(lambda old, new: _kept_if(finished, old, new), states, next_states)
        with building_in(outer):
            histories = map_structure(lambda x: create_array(x.dtype), outputs)
        map_structure(lambda x, history: array_write(x, time, history), outputs, histories)
        assign_all([next_inputs, next_states, ending, longer], [inputs, states, finished, lengths])
        nn.increment(time)
        nn.logical_not(nn.reduce_all(finished), going)
        if max_step_num is not None:
            nn.logical_and(going, nn.less_equal(time, tensors.fill_constant([1], "int64", max_step_num)), going)

    outputs = map_structure(lambda history: tensors.tensor_array_to_tensor(history, 0, use_stack=True)[0], histories)
    with contextlib.suppress(NotImplementedError):
        outputs, states = decoder.finalize(outputs, states, lengths)
    outputs = outputs if output_time_major else map_structure(swap_batch_and_time, outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)


def _itself(x: Variable) -> Variable:
    return x


def _kept_if(finished: Variable, old: Variable, new: Variable) -> Variable:
    if old.dtype == finished.dtype:
        return tensors.cast(_kept_if(finished, tensors.cast(old, "int32"), tensors.cast(new, "int32")), "bool")
    return blend(old, new, without_gradient(tensors.cast(finished, old.dtype)))


class DecodeHelper:
    """Tells a BasicDecoder how to choose a token, and what to feed the cell next."""

    def initialize(self) -> tuple[Any, Variable]:
        """The first inputs, and which sequences have already finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize")

    def sample(self, time: Variable, outputs: Variable, states: Any) -> Variable:
        return tensors.argmax(outputs, axis=-1)

    def next_inputs(self, time: Variable, outputs: Any, states: Any, sample_ids: Variable) -> tuple[Variable, Any, Any]:
        """Which sequences have finished, and the next inputs and states."""
        raise NotImplementedError(f"{type(self).__name__} must define next_inputs")


class TrainingHelper(DecodeHelper):
    """Feeds the given inputs, whatever was chosen."""

    def __init__(self, inputs: Any, sequence_length: Variable, time_major: bool = False) -> None:
        self.inputs, self.sequence_length, self.time_major = inputs, sequence_length, time_major
        by_step = inputs if time_major else map_structure(swap_batch_and_time, inputs)
        # The last step also asks for a next input.
        self._steps = map_structure(lambda x: nn.pad(x, [0, 1] + [0, 0] * (len(x.shape) - 1)), by_step)

    def initialize(self) -> tuple[Any, Variable]:
        return map_structure(lambda x: x[0], self._steps), self.sequence_length == 0

    def next_inputs(self, time: Variable, outputs: Any, states: Any, sample_ids: Variable) -> tuple[Variable, Any, Any]:
        following = tensors.cast(time, "int32") + 1
        return self.sequence_length <= following, map_structure(lambda x: x[following], self._steps), states


class GreedyEmbeddingHelper(DecodeHelper):
    """Feeds the embedding of the likeliest token."""

    def __init__(self, embedding_fn: Callable[[Variable], Any], start_tokens: Variable, end_token: int) -> None:
        self.embedding_fn, self.start_tokens = embedding_fn, start_tokens
        self.end_token = tensors.fill_constant([1], "int64", end_token)

    def initialize(self) -> tuple[Any, Variable]:
        finished = tensors.fill_constant_batch_size_like(self.start_tokens, [-1], "bool", False)
        return self.embedding_fn(self.start_tokens), finished

    def next_inputs(self, time: Variable, outputs: Any, states: Any, sample_ids: Variable) -> tuple[Variable, Any, Any]:
        return nn.equal(sample_ids, self.end_token), self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of a token drawn from softmax(outputs / softmax_temperature)."""

    def __init__(
        self,
        embedding_fn: Callable[[Variable], Any],
        start_tokens: Variable,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding_fn, start_tokens, end_token)
        self.softmax_temperature, self.seed = softmax_temperature, seed

    def sample(self, time: Variable, outputs: Variable, states: Any) -> Variable:
        logits = outputs if self.softmax_temperature is None else outputs / self.softmax_temperature
        return nn.sampling_id(nn.softmax(logits), seed=self.seed or 0)


class BasicDecoder(Decoder):
    """Runs a cell, then `output_fn`, and leaves the choices to a helper."""

    class OutputWrapper(NamedTuple):
        cell_outputs: Any
        sample_ids: Variable

    def __init__(self, cell: RNNCell, helper: DecodeHelper, output_fn: Callable[[Any], Any] | None = None) -> None:
        self.cell, self.helper, self.output_fn = cell, helper, output_fn

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Variable]:
        inputs, finished = self.helper.initialize()
        return inputs, initial_cell_states, finished

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Variable]:
        outputs, states = self.cell(inputs, states, **kwargs)
        outputs = outputs if self.output_fn is None else self.output_fn(outputs)
        chosen = without_gradient(self.helper.sample(time=time, outputs=outputs, states=states))
        finished, inputs, states = self.helper.next_inputs(time=time, outputs=outputs, states=states, sample_ids=chosen)
        return self.OutputWrapper(outputs, chosen), states, inputs, finished
