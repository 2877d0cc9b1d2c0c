"""Beam search: as a Decoder on padded batches, and as two layers for a loop over LoD tensors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.cells import RNNCell
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.nests import flatten, map_structure
from oarlock.ir.aliases import DTypeLike, Nested
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import nn
from oarlock.paddle.fluid.layers._decoding import Decoder

__all__ = ["BeamSearchDecoder", "beam_search", "beam_search_decode", "gather_tree"]


def beam_search(
    pre_ids: Variable,
    pre_scores: Variable,
    ids: Variable | None,
    scores: Variable,
    beam_size: int,
    end_id: int,
    level: int = 0,
    is_accumulated: bool = True,
    name: str | None = None,
    return_parent_idx: bool = False,
) -> tuple[Variable, ...]:
    """Takes one step of a beam search: returns the ids and scores of each source sentence's best continuations.

    A source has none once all its hypotheses have ended.

    Without `is_accumulated`, `scores` are probabilities, whose logarithms are added to `pre_scores`.
    """
    inputs = {"pre_ids": pre_ids, "pre_scores": pre_scores, "ids": ids, "scores": scores}
    attrs = {"level": level, "beam_size": beam_size, "end_id": end_id, "is_accumulated": is_accumulated}
    return apply("beam_search", inputs, attrs, name)[: 3 if return_parent_idx else 2]


def beam_search_decode(
    ids: Variable, scores: Variable, beam_size: int, end_id: int, name: str | None = None
) -> tuple[Variable, Variable]:
    """Returns the complete sentences and their scores, from arrays of each step's `beam_search` results."""
    return apply("beam_search_decode", {"Ids": ids, "Scores": scores}, {"beam_size": beam_size, "end_id": end_id}, name)


def gather_tree(ids: Variable, parents: Variable) -> Variable:
    """Traces each final beam back through `parents`, and returns its ids. Shapes are [step, batch, beam]."""
    return apply("gather_tree", {"Ids": ids, "Parents": parents})


def _tile_beams(x: Variable, beam_size: int) -> Variable:
    return nn.expand(nn.unsqueeze(x, [1]), [1, beam_size] + [1] * (len(x.shape) - 1))


class BeamSearchDecoder(Decoder):
    """A beam search over a cell, which gives ids of shape [batch, step, beam].

    Its states are [batch, beam, ...]. The cell sees those two axes merged into one.
    """

    kinf = 1e9
    tracks_own_finished = True  # hypotheses move between beams from step to step

    class OutputWrapper(NamedTuple):
        scores: Variable
        predicted_ids: Variable
        parent_ids: Variable

    class StateWrapper(NamedTuple):
        cell_states: Nested[Variable]
        log_probs: Variable
        finished: Variable
        lengths: Variable

    def __init__(
        self,
        cell: RNNCell,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Variable], Nested[Variable]] | None = None,
        output_fn: Callable[[Variable], Variable] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Variable, beam_size: int) -> Variable:
        """Repeats each row `beam_size` times. Use it for other tensors that the cell reads, such as encoder outputs."""
        # In `reshape`, 0 copies an unknown size only at the same position, so the two axes to merge are moved last.
        others = range(len(x.shape) - 1)
        tiled = nn.transpose(_tile_beams(x, beam_size), [*(axis + 2 for axis in others), 0, 1])
        return nn.transpose(nn.reshape(tiled, [0] * len(others) + [-1]), [len(others), *others])

    def _split_batch_beams(self, x: Variable) -> Variable:
        return nn.reshape(x, [-1, self.beam_size, *x.shape[1:]])

    def _merge_batch_beams(self, x: Variable) -> Variable:
        return nn.reshape(x, [-1, *x.shape[2:]])

    def _expand_to_beam_size(self, x: Variable) -> Variable:
        return _tile_beams(x, self.beam_size)

    def _embedded(self, ids: Variable) -> Nested[Variable]:
        return self.embedding_fn(ids) if self.embedding_fn else ids

    def _gather_indices(self, beams: Variable, batch_size: Variable) -> Variable:
        return nn.stack([self._expand_to_beam_size(tensors.range(0, batch_size, 1, beams.dtype)), beams], axis=2)

    def _gather(self, x: Variable, indices: Variable, batch_size: Variable) -> Variable:
        return nn.gather_nd(x, self._gather_indices(indices, batch_size))

    def _mask_probs(self, probs: Variable, finished: Variable) -> Variable:
        """Makes the end token the only continuation of a finished beam, with log-probability 0."""
        only_end = np.where(np.arange(probs.shape[-1]) == self.end_token, 0, -self.kinf).astype("float32")
        ended = nn.unsqueeze(tensors.cast(finished, probs.dtype), [2])
        forced = nn.matmul(ended, tensors.cast(tensors.assign(only_end[np.newaxis]), probs.dtype))
        return nn.elementwise_mul(probs, 1 - ended) + forced

    def initialize(self, initial_cell_states: Nested[Variable]) -> tuple[Nested[Variable], StateWrapper, Variable]:
        state = flatten(initial_cell_states)[0]
        self.batch_size = nn.shape(state)[0]
        rows = tensors.range(0, self.batch_size, 1, "int64")  # the state itself may have a LoD

        def constant(dtype: DTypeLike, value: float) -> Variable:
            return tensors.fill_constant_batch_size_like(rows, [-1, self.beam_size], dtype, value)

        # All beams start the same, so only the first may be extended at the first step.
        first_only = tensors.assign(np.array([0] + [-self.kinf] * (self.beam_size - 1), "float32"))
        log_probs = nn.elementwise_add(constant(state.dtype, 0), tensors.cast(first_only, state.dtype))
        cell_states, finished = map_structure(self._expand_to_beam_size, initial_cell_states), constant("bool", False)
        states = self.StateWrapper(cell_states, log_probs, finished, constant("int64", 0))
        return self._embedded(constant("int64", self.start_token)), states, finished

    def _beam_search_step(
        self, time: Variable, logits: Variable, next_cell_states: Nested[Variable], beam_state: StateWrapper
    ) -> tuple[OutputWrapper, StateWrapper]:
        self.vocab_size = logits.shape[-1]
        steps = self._mask_probs(nn.log(nn.softmax(logits)), beam_state.finished)
        totals = nn.elementwise_add(steps, beam_state.log_probs, axis=0)
        scores, chosen = nn.topk(nn.reshape(totals, [-1, self.beam_size * self.vocab_size]), self.beam_size)
        beams, tokens = chosen // self.vocab_size, chosen % self.vocab_size

        indices = self._gather_indices(beams, self.batch_size)
        inherited = next_cell_states, beam_state.finished, beam_state.lengths
        cell_states, finished, lengths = map_structure(lambda x: nn.gather_nd(x, indices), inherited)
        lengths += tensors.cast(nn.logical_not(finished), lengths.dtype)
        finished = nn.logical_or(finished, tokens == self.end_token)
        return self.OutputWrapper(scores, tokens, beams), self.StateWrapper(cell_states, scores, finished, lengths)

    def step(
        self, time: Variable, inputs: Nested[Variable], states: StateWrapper, **kwargs: object
    ) -> tuple[OutputWrapper, StateWrapper, Nested[Variable], Variable]:
        inputs, cell_states = map_structure(self._merge_batch_beams, (inputs, states.cell_states))
        logits, cell_states = map_structure(self._split_batch_beams, tuple(self.cell(inputs, cell_states, **kwargs)))
        logits = logits if self.output_fn is None else self.output_fn(logits)
        outputs, states = self._beam_search_step(time, logits, cell_states, states)
        return outputs, states, self._embedded(outputs.predicted_ids), states.finished

    def finalize(
        self, outputs: OutputWrapper, final_states: Nested[Variable], sequence_lengths: Variable
    ) -> tuple[Variable, Nested[Variable]]:
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states
