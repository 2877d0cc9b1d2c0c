"""Turns the optimizer's operator for each parameter into one step over all of them."""

from collections.abc import Hashable

from oarlock.transforms.graph import Graph, Node, Value


def batch_updates(graph: Graph) -> None:
    """Delays each update until something reads its result, usually never, and merges those of one kind."""
    nodes: list[Node] = []
    waiting: dict[Hashable, list[Node]] = {}
    pending: set[Value] = set()
    for node in graph.nodes:
        if not pending.isdisjoint(node.uses()):
            nodes += map(_merge, waiting.values())
            waiting, pending = {}, set()
        if node.definition.batched:
            computed = tuple(tuple(node.inputs.get(slot, ())) for slot in node.definition.attr_slots)
            given = frozenset(slot for slot, values in node.inputs.items() if values)
            waiting.setdefault((node.definition, tuple(node.attrs.values()), computed, given), []).append(node)
            pending.update(node.writes())
        else:
            nodes.append(node)
    graph.nodes = [*nodes, *map(_merge, waiting.values())]


def _merge(group: list[Node]) -> Node:
    first, batched = group[0], group[0].definition.batched
    assert batched is not None
    given = [slot.name for slot in batched.inputs if first.inputs.get(slot.name)]
    inputs = {slot: [node.input(slot) for node in group] for slot in given}
    outputs = {slot.name: [node.outputs.get(slot.name, [None])[0] for node in group] for slot in batched.outputs}
    return Node(batched, first.inputs | inputs, outputs, first.attrs, first.source)
