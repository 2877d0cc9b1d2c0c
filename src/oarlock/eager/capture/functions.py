"""Compiles a captured Program to a forward function, and to a backward one for each way that it is differentiated.

The forward function hands over just what the eager tape would have saved. Every backward function starts from that.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from torch import Size, Tensor

from oarlock.eager.capture.recording import Call, Symbol
from oarlock.ir import unique_name
from oarlock.ir.program import Program
from oarlock.ir.schema import GRAD, Slot
from oarlock.kernels.tensors import unshared
from oarlock.ops.define import fused
from oarlock.runtime import probes
from oarlock.runtime.backends import Backend
from oarlock.runtime.codegen import Code, generate
from oarlock.transforms.backward import differentiate
from oarlock.transforms.graph import UNKNOWN, Graph, Node, Value
from oarlock.transforms.lower import lower
from oarlock.transforms.pipeline import run_passes


@fused("save: X*? -> Out", random=True)
def _save(values: list[object] | None, shapes: list[Size] | None) -> list[object]:
    return [*(values or ()), *(shapes or ())]


save = dataclasses.replace(_save, inputs=(*_save.inputs, Slot("Shapes", many=True, optional=True, shape_only=True)))


@fused("unshare: X Owner -> Out")
def unshare(x: object, owner: Tensor) -> object:
    return unshared(x, owner)


class Lowered:
    """A graph of the program, with what its forward function saves. That is the same, in order, in every one."""

    def __init__(self, captured: "Functions", program: Program, fed: Sequence[str], fetched: Sequence[str]) -> None:
        names = [symbol.name for symbol in captured.sources]
        self.graph = graph = lower(program.global_block(), [*names, *fed], fetched)
        graph.device, self.feeds, graph.feeds = captured.device, graph.feeds, {}
        for symbol in captured.sources:
            value = self.feeds[symbol.name]
            if symbol.constant is not None:
                graph.constants[value], graph.constants[value.lod] = symbol.constant  # type: ignore[index]
            elif symbol.is_parameter:
                graph.weights.add(value)

        self.nodes = {call: graph.nodes[at] for call, at in captured.positions.items()}
        kept, measured = [], []
        for call in captured.on_tape:
            backward, definition = call.plan.gradient, call.plan.definition
            kept += [value for at in backward.kept for value in self.pool(call, at)]
            kept += [value for slot in definition.attr_slots for value in self.nodes[call].inputs.get(slot, ())]
            measured += [value for at in backward.measured for value in self.pool(call, at)]
        made = {value.name: value for node in graph.nodes[: captured.length] for value in node.writes()}
        self.checked = [made[symbol.name] for symbol in captured.checked]
        # A random operator runs even if nothing reads it, so that those after it draw the same numbers.
        drawn = [next(node.writes()) for node in self.nodes.values() if node.definition.random]
        self.kept = self._distinct(kept)
        self.measured = self._distinct([*measured, *self.checked, *drawn], but=self.kept)

    def _distinct(self, values: Iterable[Value], but: Collection[Value] = ()) -> list[Value]:
        excluded = {*but, *self.graph.constants}
        return [value for value in dict.fromkeys(values) if value not in excluded]

    def pool(self, call: Call, position: int) -> list[Value]:
        node, inputs = self.nodes[call], call.plan.definition.inputs
        if position < len(inputs):
            return node.inputs.get(inputs[position].name, [])
        return list(filter(None, node.outputs.get(call.plan.definition.outputs[position - len(inputs)].name, ())))


class Functions:
    """The forward function takes the `inputs` and their LoD. It gives the results, their LoD, and what it saves."""

    def __init__(
        self,
        program: Program,
        sources: Sequence[Symbol],
        calls: Sequence[Call],
        on_tape: Sequence[Call],
        results: Sequence[Symbol],
        checked: Sequence[Symbol],
        device: str,
        backend: Backend,
    ) -> None:
        self.program, self.sources, self.on_tape, self.checked = program, sources, on_tape, checked
        self.device, self._backend = device, backend
        places = {op: at for at, op in enumerate(program.global_block().ops)}
        self.positions, self.length = {call: places[call.op] for call in calls if call.op}, len(places)
        self.inputs = [symbol for symbol in sources if symbol.constant is None]

        self.layout = Lowered(self, program, (), ())  # never optimised, so that it says where each saved value is
        lowered = Lowered(self, program, (), [symbol.name for symbol in results])
        graph, saved = lowered.graph, Value("saved", UNKNOWN)
        graph.nodes.append(Node(save, {"X": lowered.kept, "Shapes": lowered.measured}, {"Out": [saved]}))
        given = [lowered.feeds[symbol.name] for symbol in self.inputs]
        graph.arguments = [*given, *(value.lod for value in given if value.lod)]
        graph.fetches += [*(value.lod or graph.constant(()) for value in graph.fetches), saved]
        self.code, self.forward = self._compiled(graph, _unshare_views)

    def backward(
        self, seeded: Sequence[Symbol], stops: dict[Symbol, bool], wanted: Sequence[Symbol]
    ) -> Callable[..., list[Any]]:
        """It takes what was saved and the seeds, and gives the gradient of each wanted symbol, or None."""
        program = self.program.clone()
        block = program.global_block()
        for symbol, stop in stops.items():
            block.var(symbol.name).stop_gradient = stop
        targets = [block.var(symbol.name) for symbol in seeded]
        seeds = [block.create_var(name=f"{x.name}{GRAD}@SENT", shape=x.shape, dtype=x.dtype) for x in targets]
        with unique_name.guard():
            found = differentiate(targets, seeds)
        reached = [symbol.name in found for symbol in wanted]
        names = [found[symbol.name].name for symbol in wanted if symbol.name in found]

        lowered = Lowered(self, program, [seed.name for seed in seeds], names)
        graph, gradients = lowered.graph, iter(lowered.graph.fetches)
        graph.nodes = graph.nodes[self.length :]
        graph.arguments = [*lowered.kept, *lowered.measured, *(lowered.feeds[seed.name] for seed in seeds)]
        graph.shapes = set(lowered.measured)
        graph.fetches = [next(gradients) if has else graph.constant(None) for has in reached]
        return self._compiled(graph)[1]

    def _compiled(self, graph: Graph, *last: Callable[[Graph], None]) -> tuple[Code, Callable[..., list[Any]]]:
        run_passes(graph, self._backend.optimize)
        for each in last:
            each(graph)
        code = generate(graph, graph.arguments or [], graph.fetches)
        return code, probes.watched_function(code) if probes.lasting else self._backend.compile(code.function)


def _unshare_views(graph: Graph) -> None:
    """As in eager code, nothing that outlives the call may be a view of a parameter."""
    owners = {weight: {weight} for weight in graph.weights}
    *nodes, saving = graph.nodes
    for node in nodes:
        if node.definition.view and (viewed := {each for value in node.reads() for each in owners.get(value, ())}):
            owners.update(dict.fromkeys(node.writes(), viewed))

    def own(value: Value) -> Value:
        for owner in owners.get(value, ()):
            copy = value.new_version()
            nodes.append(Node(unshare, {"X": [value], "Owner": [owner]}, {"Out": [copy]}))
            value = copy
        return value

    graph.fetches = list(map(own, graph.fetches))
    saving.inputs["X"] = [value if value in graph.weights else own(value) for value in saving.inputs["X"]]
    graph.nodes = [*nodes, saving]
