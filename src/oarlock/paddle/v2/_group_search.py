"""Lowers `beam_search` to a loop. Its batch holds the unfinished hypotheses of all samples."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from oarlock.errors import ArgumentError
from oarlock.frontend.layers import arrays
from oarlock.frontend.layers.loops import While, assign_all
from oarlock.frontend.layers.tensors import assign, fill_constant
from oarlock.ir.block import Block
from oarlock.ir.dispatch import call
from oarlock.ir.nesting import building_in
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._group import Group, Memory
from oarlock.paddle.v2._layer_value import LayerValue, flatten_value, map_value, one_row_each, unflatten_value
from oarlock.paddle.v2._lowering import LayerValues, current


class BeamSearch(NamedTuple):
    eos_id: int
    beam_size: int
    max_length: int
    results: int  # for each sample

    def run(self, group: Group, outer: LayerValues) -> LayerValues:
        if not outer:
            raise ArgumentError("a beam_search needs a StaticInput or a boot_layer, to count the samples")
        predictor = group.gathers[0]
        current().planned.add(predictor)
        layers, results = group.planned()
        rows = one_row_each(next(iter(outer.values())))
        static = {agent: outer[layer] for agent, layer in group.static.items() if agent in layers}
        static_parts = {agent: flatten_value(x) for agent, x in static.items()}
        memories = {each: map_value(each.first(outer, rows), assign) for each in layers if isinstance(each, Memory)}
        beam, samples = call("v2_beam_start", {"X": rows}, {"beam_size": self.beam_size})
        going, block = fill_constant([1], "bool", True), current().program.current_block()

        with While(going).block(), _predicting():
            given = {agent: unflatten_value(x, _taken(static_parts[agent], samples)) for agent, x in static.items()}
            values = current().lower(layers, given | memories)
            parents, tokens = self._advance(values[predictor.source], beam, samples, going)
            traces = {
                each: [_record_steps(part, block) for part in flatten_value(values[each])]
                for each in results
                if each is not predictor.source
            }
            following = [
                tokens
                if each.source is predictor.source
                else next(_taken(flatten_value(each.following(values)), parents))
                for each in memories
            ]
            assign_all(following, [flatten_value(each)[0] for each in memories.values()])

        found = {predictor.source: self._found(beam, group)}
        for layer, noted in traces.items():
            parts = (call("v2_beam_trace", {"X": each, "Beam": beam}, {"count": self.results}) for each in noted)
            found[layer] = unflatten_value(values[layer], parts, deeper=1)
        return found

    def _advance(
        self, proposed: LayerValue, beam: Variable, samples: Variable, going: Variable
    ) -> tuple[Variable, Variable]:
        """Extends the beam by one token, and returns each hypothesis's parent and new token.

        With a beam of 1 there are no hypotheses to compare, so probabilities are not needed.
        """
        if self.beam_size > 1 and proposed.prob is None:
            raise ArgumentError(f"'{proposed.origin}' gives no probabilities as max_id does, so beam_size must be 1")
        inputs = {"Beam": beam, "Ids": proposed.labels, "Prob": proposed.prob if self.beam_size > 1 else None}
        attrs, out = (
            {"eos_id": self.eos_id, "max_length": self.max_length},
            {"BeamOut": beam, "Samples": samples, "Going": going},
        )
        return call("v2_beam_step", inputs, attrs, out=out)[2:4]

    def _found(self, beam: Variable, group: Group) -> LayerValue:
        """Returns the best sequences. Inside another group it omits the scores, whose rows do not match the tokens'."""
        ids, scores, token_scores = call("v2_beam_results", {"Beam": beam}, {"count": self.results})
        tokens = LayerValue.of_sequences(ids, 1)
        return (
            tokens if self.results == 1 or group.group else dataclasses.replace(tokens, value=token_scores, prob=scores)
        )


def _taken(parts: list[Variable], index: Variable) -> Iterator[Variable]:
    return (call("v2_beam_take", {"X": each, "Index": index}) for each in parts)


def _record_steps(x: Variable, outer: Block) -> Variable:
    """Appends x, at each step, to a new tensor array in the outer block, and returns that array."""
    with building_in(outer):
        array = arrays.create_array(x.dtype)
    return arrays.array_write(x, arrays.array_length(array), array)


@contextlib.contextmanager
def _predicting() -> Iterator[None]:
    """Lowers in inference mode, which a search uses even inside a network that is being trained."""
    lowering = current()
    training, lowering.training = lowering.training, False
    try:
        yield
    finally:
        lowering.training = training
