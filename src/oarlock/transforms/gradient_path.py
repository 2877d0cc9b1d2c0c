"""Finds which values get a gradient, and through which nodes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from oarlock.errors import UnsupportedError
from oarlock.ir.schema import Slot
from oarlock.ir.types import INEXACT
from oarlock.transforms.graph import Node, Value
from oarlock.transforms.lower import Lowering

Receivers = list[tuple[str, Value | None]]  # each differentiable input with its slot; None if it gets no gradient


class Step(NamedTuple):
    node: Node
    receivers: Receivers
    seeds: Sequence[Value | None] = ()  # with a body: which of its results are sent a gradient
    inner: "Path | None" = None


def differentiable_outputs(node: Node) -> Iterator[tuple[Slot, list[Value | None]]]:
    return ((slot, node.outputs.get(slot.name, [])) for slot in node.definition.outputs if slot.differentiable)


class Path:
    """The nodes between the targets of a backward pass and every value that `accepts` a gradient."""

    def __init__(
        self, lowering: Lowering, ends: Sequence[Value], accepts: Callable[[Value], bool], blocked: Collection[str]
    ) -> None:
        self.lowering, self._accepts, self._blocked = lowering, accepts, blocked
        self.expected = Counter(map(self.original, ends))  # how many terms each gradient is the sum of
        self.steps: list[Step] = []
        for node in reversed(lowering.graph.nodes):
            if any(value in self.expected for _, values in differentiable_outputs(node) for value in values):
                self._add(self._through_body(node) if node.body else Step(node, self._receivers(node)))

    def original(self, value: Value) -> Value:
        """Returns a value as it was before any optimizer updated it, so that a parameter has one gradient."""
        while value in self.lowering.updated_from:
            value = self.lowering.updated_from[value]
        return value

    def _add(self, step: Step) -> None:
        node, receiving = step.node, [value for _, value in step.receivers if value]
        if receiving and node.definition.derive_gradient:
            self.expected.update(receiving)
            self.steps.append(step)
        elif receiving and node.forward:
            site = node.source.site if node.source else None
            raise UnsupportedError(f"{node.forward.type} has no second derivative", site=site)

    def _receivers(self, node: Node) -> Receivers:
        def receives(value: Value) -> bool:
            return value.spec.dtype in INEXACT and value not in self.lowering.graph.constants and self._accepts(value)

        slots = [slot.name for slot in node.definition.inputs if slot.differentiable]
        inputs = [(slot, self.original(value)) for slot in slots for value in node.inputs.get(slot, ())]
        return [(slot, value if receives(value) else None) for slot, value in inputs]

    def _through_body(self, node: Node) -> Step:
        """Follows the path through a body. As in Paddle, only its own variables stop a gradient inside it."""
        body, receivers = node.body, self._receivers(node)
        assert body is not None
        own = body.lowering.block.vars
        stopped = {name for name, variable in own.items() if variable.stop_gradient or name in self._blocked}
        refused = {argument for argument, (_, value) in zip(body.arguments, receivers) if not value} - {*body.carried}

        def accepts(value: Value) -> bool:
            return value.name not in stopped and value not in refused

        *stacked, (_, written) = differentiable_outputs(node)
        wanted = {own for _, values in stacked for own, value in zip(body.emitted, values) if value in self.expected}
        emitted = [value if value in wanted else None for value in body.emitted]
        flowing = {own for own, value in zip(body.carried[::-1], written[::-1]) if value in self.expected}
        # A gradient that reaches what a step was handed goes on into the step before.
        while True:
            seeds = [*emitted, *(kept if own in flowing else None for own, kept in zip(body.carried, body.kept))]
            inner = Path(body.lowering, list(filter(None, seeds)), accepts, self._blocked)
            if flowing.issuperset(reached := inner.expected.keys() & body.carried):
                break
            flowing |= reached
        live = [own in flowing or own in inner.expected for own in body.arguments]
        return Step(node, [(slot, value if on else None) for (slot, value), on in zip(receivers, live)], seeds, inner)
