"""Lowers a recurrent group to a loop.

Row-wise layers are hoisted out of the loop and run once for all steps: before it if they read no memory, and after it
if no memory depends on them. That turns many small matrix products into one large one.
"""

import dataclasses
from collections.abc import Callable, Iterable

from oarlock.errors import ArgumentError
from oarlock.frontend.layers import arrays
from oarlock.frontend.layers.loops import DynamicRNN
from oarlock.ir.dispatch import call
from oarlock.ir.nesting import building_in
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._group import Group, Memory
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._layer_value import (
    LayerValue,
    flatten_value,
    map_value,
    one_row_each,
    reversed_steps,
    unflatten_value,
)
from oarlock.paddle.v2._lowering import LayerValues, current, total

_ROW_BY_ROW = ("addto", "concat", "concat2", "fc", "mixed")


class Cell(LayerOutput):
    """A step layer that reads an input and its own memory, so that one operator can replace its whole loop."""

    along: Callable[[Variable, Variable, bool], Variable]  # given the sequences, the first states and `reverse`


def run_steps(group: Group, outer: LayerValues) -> LayerValues:
    return _Loop(group, outer).run()


class _Loop:
    def __init__(self, group: Group, outer: LayerValues) -> None:
        self.outer, self.reverse, self.block = outer, bool(group.reverse), current().program.current_block()
        self.layers, self.results = group.planned()
        links = group.scattered | group.static
        self.given = {agent: outer[layer] for agent, layer in links.items() if layer in outer}
        sequences = [agent for agent in group.scattered if self.given[agent].level]
        if not sequences:
            raise ArgumentError("a recurrent_group needs an input that is a sequence, and not in a StaticInput")
        first = self.given[sequences[0]]
        assert first.lod is not None
        self.step_lod, self.samples = first.lod, one_row_each(first)
        self.whole = {agent: self._with_same_lengths(self.given[agent]) for agent in sequences}  # values at all steps
        self.loop = DynamicRNN()

    def _with_same_lengths(self, x: LayerValue) -> LayerValue:
        """Adds a run-time check that x has as many steps in each sample as the first sequence input."""
        if x.lod is self.step_lod:
            return x
        return map_value(x, lambda part: call("v2_require_steps", {"X": part, "Y": self.step_lod}))

    def run(self) -> LayerValues:
        late = []
        # Hoist nothing past a cost, which scales later layers' gradients, or a printer, which shows each step.
        if not any(each.cost or each.layer_type == "print" for each in self.layers):
            self._run_early()
            late = self._late()
        waiting = {*self.results, *(parent for each in late for parent in each.parents)}.difference(late, self.whole)
        if waiting:
            late = self._run_loop(late, [each for each in self.layers if each in waiting])
        for layer in late:
            self._run_at_once(layer)
        return {each: self.whole[each] for each in self.results}

    def _has_rows(self, layer: LayerOutput) -> bool:
        return layer in self.whole and self.whole[layer].level == 1

    def _run_early(self) -> None:
        """Lowers, before the loop, the row-wise layers and cells whose inputs are known for all steps."""
        for layer in list(self.layers):
            if layer.layer_type in _ROW_BY_ROW and all(map(self._has_rows, layer.parents)):
                self._run_at_once(layer)
            elif isinstance(layer, Cell) and self._has_rows(layer.parents[0]):
                self._run_cell(layer, *layer.parents)

    def _run_at_once(self, layer: LayerOutput) -> None:
        """Lowers a row-wise layer for all steps at once. Its inputs have no LoD, just as they would inside a step."""
        rows = {each: dataclasses.replace(self.whole[each], lod=None, level=0) for each in layer.parents}
        result = current().lower([layer], rows)[layer]
        self.whole[layer] = dataclasses.replace(result, lod=self.whole[layer.parents[0]].lod, level=1)

    def _run_cell(self, cell: Cell, x: LayerOutput, memory: LayerOutput) -> None:
        if not isinstance(memory, Memory) or memory.source is not cell or self._readers(memory) != [cell]:
            return
        if memory not in self.results and not (first := memory.first(self.outer, self.samples)).level:
            states = cell.along(self.whole[x].sequences, first.rows, self.reverse)
            self.whole[cell] = dataclasses.replace(LayerValue.of_sequences(states, 1), origin=cell.full_name)
            self.layers.remove(memory)

    def _readers(self, layer: LayerOutput) -> list[LayerOutput]:
        return [each for each in self.layers if layer in ([each.source] if isinstance(each, Memory) else each.parents)]

    def _late(self) -> list[LayerOutput]:
        """Returns the row-wise layers that can run after the loop, because nothing inside it reads them."""
        late: list[LayerOutput] = []
        for layer in reversed(self.layers):
            if layer.layer_type in _ROW_BY_ROW and layer not in self.whole and set(self._readers(layer)) <= set(late):
                late.insert(0, layer)
        return late

    def _run_loop(self, late: list[LayerOutput], waiting: list[LayerOutput]) -> list[LayerOutput]:
        """Builds the loop and collects all steps of the `waiting` layers. Returns the `late` layers still to lower."""
        lowering, loop = current(), self.loop
        first_loss, losses = len(lowering.losses), arrays.create_array(lowering.dtype)
        with loop.block():
            loop.step_input(self.step_lod)
            values = self._in_step((each for each in self.layers if each not in self.whole and each not in late), {})
            # The late layers must stay in the loop if they read a sequence at each step.
            if any((self.whole[p].level > 1 if p in self.whole else values[p].level) for p in _read_by(late)):
                values = self._in_step(late, values)
                late, waiting = [], [each for each in self.results if each not in self.whole]
            for memory in (each for each in self.layers if isinstance(each, Memory)):
                values = self._in_step([memory.source], values)
                loop.update_memory(flatten_value(values[memory])[0], flatten_value(memory.following(values))[0])
            for layer in waiting:
                if values[layer].level > 1:
                    raise ArgumentError(f"'{layer.name}' is a nested sequence, so a step cannot return it")
                loop.output(*flatten_value(values[layer]))
            if costs := lowering.losses[first_loss:]:
                sums = [call("reduce_sum", {"X": each}, {"reduce_all": True}) for each in costs]
                arrays.array_write(total(sums), loop.step_idx, losses)
        if costs:
            lowering.losses[first_loss:] = [arrays.tensor_array_to_tensor(losses, 0)[0]]
        gathered = iter(found if isinstance(found := loop(), list) else [found])
        for layer in waiting:
            self.whole[layer] = self._in_order(unflatten_value(values[layer], gathered, deeper=1))
        return late

    def _in_order(self, x: LayerValue) -> LayerValue:
        """Reverses the steps if the group runs backwards. As in v2, a nested sequence keeps its order."""
        return reversed_steps(x) if self.reverse and x.level == 1 else x

    def _in_step(self, layers: Iterable[LayerOutput], values: LayerValues) -> LayerValues:
        """Lowers the layers inside the loop's body, first bringing in the outer values that they read."""
        layers, values = list(layers), dict(values)
        for layer in dict.fromkeys([*layers, *_read_by(layers)]):
            if layer not in values and (layer in self.whole or layer in self.given or isinstance(layer, Memory)):
                values[layer] = self._step_value(layer)
        return current().lower(layers, values)

    def _step_value(self, layer: LayerOutput) -> LayerValue:
        with building_in(self.block):
            if isinstance(layer, Memory):
                x = layer.first(self.outer, self.samples)
            else:
                x = self._in_order(self.whole[layer]) if layer in self.whole else self.given[layer]
            parts = flatten_value(x)
        if isinstance(layer, Memory):
            x = dataclasses.replace(x, origin=layer.full_name)
            return unflatten_value(x, (self.loop.memory(each, need_reorder=True) for each in parts))
        if layer in self.whole:
            return unflatten_value(x, map(self.loop.step_input, parts), deeper=-1)
        return unflatten_value(x, map(self.loop.static_input, parts))


def _read_by(layers: list[LayerOutput]) -> list[LayerOutput]:
    return [parent for each in layers for parent in each.parents if parent not in layers]
