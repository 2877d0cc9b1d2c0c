"""Inserts copies where an in-place update would change a value that is still needed. Most programs need none.

Updates overwrite their inputs, and views share memory with theirs. So a value that is still needed after its memory
is overwritten is copied first, and the scope is given only values that nothing else holds.
"""

from collections import Counter, defaultdict

from oarlock.ops.math.elementwise import copy
from oarlock.transforms.graph import Graph, Node, Value, apply


def isolate(graph: Graph) -> None:
    last_read = {value: position for position, node in enumerate(graph.nodes) for value in node.reads()}
    last_read.update(dict.fromkeys(graph.results(), len(graph.nodes)))
    borrowed = {*graph.feeds.values(), *graph.constants, *graph.prepared(), *(graph.arguments or ())}
    owners: dict[Value, set[Value]] = {}  # for a view, whose memory it may be
    views: defaultdict[Value, list[Value]] = defaultdict(list)
    saved: dict[Value, Value] = {}
    nodes: list[Node] = []

    def copied(value: Value) -> Value:
        node, result = apply(copy, value)
        last_read[result] = last_read.get(value, 0)
        nodes.append(node)
        return result

    def latest(value: Value) -> Value:
        return latest(saved[value]) if value in saved else value

    for position, node in enumerate(graph.nodes):
        node.substitute({value: latest(value) for value in node.reads() if value in saved})
        uses = Counter(node.reads())
        for slot in node.definition.updates.values():
            for index, target in enumerate(node.inputs[slot]):
                if target in borrowed or target in owners or uses[target] > 1 or any(map(uses.get, views[target])):
                    node.inputs[slot][index] = copied(target)
                    continue
                for value in (target, *views[target]):
                    if last_read.get(value, 0) > position and value not in saved:
                        saved[value] = copied(value)
        if node.definition.view and not node.definition.updates:
            shared = {owner for value in _viewed(node) for owner in owners.get(value, [value])}
            for value in node.writes():
                owners[value] = shared
                for owner in shared:
                    views[owner].append(value)
        nodes.append(node)

    graph.fetches = [latest(value) for value in graph.fetches]
    taken = borrowed | set(graph.state.values())
    for name, value in graph.stores.items():
        value = latest(value)
        graph.stores[name] = copied(value) if value in taken or value in owners else value
        taken.add(value)
    graph.nodes = nodes


def _viewed(node: Node) -> list[Value]:
    """Returns the inputs that a node's results may be views of. For a gradient, those are only other gradients."""
    forward = node.definition.forward
    if forward is None:
        return list(node.reads())
    return [value for slot in forward.outputs for value in node.inputs.get(forward.gradient_slot(slot.name), ())]
