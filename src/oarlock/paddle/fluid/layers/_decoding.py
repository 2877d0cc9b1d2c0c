"""Decoding: generating a sequence step by step, with each step's output as the next step's input."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.arrays import array_write, create_array
from oarlock.frontend.layers.cells import RNNCell, blend, swap_batch_and_time
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.layers.loops import While, assign_all
from oarlock.frontend.layers.nests import map_structure
from oarlock.ir.aliases import Nested
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import current_builder
from oarlock.ir.nesting import building_in
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import nn

__all__ = [
    "BasicDecoder", "DecodeHelper", "Decoder", "GreedyEmbeddingHelper", "SampleEmbeddingHelper", "TrainingHelper",
    "dynamic_decode",
]  # fmt: skip

_Tensors: TypeAlias = Nested[Variable]


class _Progress(NamedTuple):
    """What one step of decoding hands to the next."""

    inputs: _Tensors
    states: _Tensors
    finished: Variable
    lengths: Variable


_Advance: TypeAlias = Callable[[Variable, _Progress], tuple[_Tensors, _Progress]]


class Decoder:
    """The interface that `dynamic_decode` runs."""

    tracks_own_finished = False

    def initialize(self, inits: Any) -> tuple[_Tensors, _Tensors, Variable]:
        """Returns the first inputs and states, and which sequences have already finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize")

    def step(
        self, time: Variable, inputs: _Tensors, states: Any, **kwargs: object
    ) -> tuple[_Tensors, _Tensors, _Tensors, Variable]:
        """Returns the outputs, the next states and inputs, and which sequences have finished."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def finalize(self, outputs: Any, final_states: _Tensors, sequence_lengths: Variable) -> tuple[_Tensors, _Tensors]:
        """Postprocesses the stacked outputs and the final states. A subclass need not define it."""
        raise NotImplementedError


def dynamic_decode(
    decoder: Decoder,
    inits: _Tensors | None = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: object,
) -> tuple[Any, ...]:
    """Runs a decoder until every sequence has finished, or for `max_step_num` + 1 steps.

    Returns the outputs and the final states. With `impute_finished`, a finished sequence keeps its states, unless the
    decoder has `tracks_own_finished`.

    Differs: A beam search follows each hypothesis to its end, as in Paddle 2. In 1.8 a slot in the beam stayed
    finished once it had held a finished hypothesis.
    """

    def advance(time: Variable, now: _Progress) -> tuple[_Tensors, _Progress]:
        inputs, states = map_structure(_identity, (now.inputs, now.states))  # copies the nests, not the tensors
        outputs, states, inputs, finished = decoder.step(time, inputs, states, **kwargs)
        lengths = now.lengths + tensors.cast(nn.logical_not(now.finished), "int64")
        if getattr(decoder, "tracks_own_finished", False):
            return outputs, _Progress(inputs, states, finished, getattr(states, "lengths", lengths))
        finished = nn.logical_or(finished, now.finished)
        if impute_finished:
            states = map_structure(lambda old, new: _keep_finished(now.finished, old, new), now.states, states)
        return outputs, _Progress(inputs, states, finished, lengths)

    inputs, states, finished = map_structure(tensors.assign, tuple(decoder.initialize(inits)))
    time = tensors.zeros([1], "int64")
    start = _Progress(inputs, states, finished, tensors.zeros_like(tensors.cast(finished, "int64")))
    if current_builder().is_eager:
        outputs, (_, states, _, lengths) = _run_eagerly(advance, time, start, max_step_num)
    else:
        outputs, (_, states, _, lengths) = _build_loop(advance, time, start, max_step_num, is_test)
    with contextlib.suppress(NotImplementedError):
        outputs, states = decoder.finalize(outputs, states, lengths)
    outputs = outputs if output_time_major else map_structure(swap_batch_and_time, outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)


def _run_eagerly(advance: _Advance, time: Variable, now: _Progress, last: int | None) -> tuple[_Tensors, _Progress]:
    history: list[_Tensors] = []
    while not history or not (now.finished.numpy().all() or (last is not None and len(history) > last)):
        outputs, now = advance(time + len(history), now)
        history.append(outputs)
    return map_structure(lambda *steps: nn.stack(list(steps)), *history), now


def _build_loop(
    advance: _Advance, time: Variable, now: _Progress, last: int | None, is_test: bool
) -> tuple[_Tensors, _Progress]:
    running, outer = nn.logical_not(nn.reduce_all(now.finished)), default_main_program().current_block()
    with While(running, is_test).block():
        outputs, following = advance(time, now)
        with building_in(outer):
            histories = map_structure(lambda x: create_array(x.dtype), outputs)
        map_structure(lambda x, history: array_write(x, time, history), outputs, histories)
        assign_all(list(following), list(now))
        nn.increment(time)
        nn.logical_not(nn.reduce_all(now.finished), running)
        if last is not None:
            nn.logical_and(running, nn.less_equal(time, tensors.fill_constant([1], "int64", last)), running)
    return map_structure(lambda history: tensors.tensor_array_to_tensor(history, 0, use_stack=True)[0], histories), now


def _identity(x: Variable) -> Variable:
    return x


def _keep_finished(finished: Variable, old: Variable, new: Variable) -> Variable:
    if old.dtype == finished.dtype:
        return tensors.cast(_keep_finished(finished, tensors.cast(old, "int32"), tensors.cast(new, "int32")), "bool")
    return blend(old, new, without_gradient(tensors.cast(finished, old.dtype)))


class DecodeHelper:
    """Tells a BasicDecoder how to choose a token, and what to feed the cell next."""

    def initialize(self) -> tuple[_Tensors, Variable]:
        """Returns the first inputs, and which sequences have already finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize")

    def sample(self, time: Variable, outputs: Variable, states: _Tensors) -> Variable:
        return tensors.argmax(outputs, axis=-1)

    def next_inputs(
        self, time: Variable, outputs: _Tensors, states: _Tensors, sample_ids: Variable
    ) -> tuple[Variable, _Tensors, _Tensors]:
        """Returns which sequences have finished, and the next inputs and states."""
        raise NotImplementedError(f"{type(self).__name__} must define next_inputs")


class TrainingHelper(DecodeHelper):
    """Feeds the given inputs at every step, whatever the decoder chose (teacher forcing)."""

    def __init__(self, inputs: _Tensors, sequence_length: Variable, time_major: bool = False) -> None:
        self.inputs, self.sequence_length, self.time_major = inputs, sequence_length, time_major
        by_step = inputs if time_major else map_structure(swap_batch_and_time, inputs)
        # The last step also asks for a next input.
        self._steps = map_structure(lambda x: nn.pad(x, [0, 1] + [0, 0] * (len(x.shape) - 1)), by_step)

    def initialize(self) -> tuple[_Tensors, Variable]:
        return map_structure(lambda x: x[0], self._steps), self.sequence_length == 0

    def next_inputs(
        self, time: Variable, outputs: _Tensors, states: _Tensors, sample_ids: Variable
    ) -> tuple[Variable, _Tensors, _Tensors]:
        following = tensors.cast(time, "int32") + 1
        return self.sequence_length <= following, map_structure(lambda x: x[following], self._steps), states


class GreedyEmbeddingHelper(DecodeHelper):
    """Feeds the embedding of the likeliest token."""

    def __init__(self, embedding_fn: Callable[[Variable], _Tensors], start_tokens: Variable, end_token: int) -> None:
        self.embedding_fn, self.start_tokens = embedding_fn, start_tokens
        self.end_token = tensors.fill_constant([1], "int64", end_token)

    def initialize(self) -> tuple[_Tensors, Variable]:
        finished = tensors.fill_constant_batch_size_like(self.start_tokens, [-1], "bool", False)
        return self.embedding_fn(self.start_tokens), finished

    def next_inputs(
        self, time: Variable, outputs: _Tensors, states: _Tensors, sample_ids: Variable
    ) -> tuple[Variable, _Tensors, _Tensors]:
        return nn.equal(sample_ids, self.end_token), self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of a token drawn from softmax(outputs / softmax_temperature)."""

    def __init__(
        self,
        embedding_fn: Callable[[Variable], _Tensors],
        start_tokens: Variable,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding_fn, start_tokens, end_token)
        self.softmax_temperature, self.seed = softmax_temperature, seed

    def sample(self, time: Variable, outputs: Variable, states: _Tensors) -> Variable:
        logits = outputs if self.softmax_temperature is None else outputs / self.softmax_temperature
        return nn.sampling_id(nn.softmax(logits), seed=self.seed or 0)


class BasicDecoder(Decoder):
    """A decoder that runs a cell and then `output_fn`. Its helper chooses the token and the next input."""

    class OutputWrapper(NamedTuple):
        cell_outputs: Variable
        sample_ids: Variable

    def __init__(
        self, cell: RNNCell, helper: DecodeHelper, output_fn: Callable[[Variable], Variable] | None = None
    ) -> None:
        self.cell, self.helper, self.output_fn = cell, helper, output_fn

    def initialize(self, initial_cell_states: _Tensors) -> tuple[_Tensors, _Tensors, Variable]:
        inputs, finished = self.helper.initialize()
        return inputs, initial_cell_states, finished

    def step(
        self, time: Variable, inputs: _Tensors, states: _Tensors, **kwargs: object
    ) -> tuple[_Tensors, _Tensors, _Tensors, Variable]:
        outputs, states = self.cell(inputs, states, **kwargs)
        outputs = outputs if self.output_fn is None else self.output_fn(outputs)
        chosen = without_gradient(self.helper.sample(time=time, outputs=outputs, states=states))
        finished, inputs, states = self.helper.next_inputs(time=time, outputs=outputs, states=states, sample_ids=chosen)
        return self.OutputWrapper(outputs, chosen), states, inputs, finished
