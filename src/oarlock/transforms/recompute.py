"""Trades time for memory: the gradients compute again what lies between checkpoints, instead of keeping it."""

from oarlock.ir.types import OpRole
from oarlock.transforms.dead_code import remove_dead_code
from oarlock.transforms.graph import Graph, Node, Value

CHECKPOINT = "is_checkpoint"  # an attribute of the operator that computes one


def recompute(graph: Graph) -> None:
    """What follows the last checkpoint is needed at once, and is kept. So is what a second run could not repeat."""
    backward = [node for node in graph.nodes if node.source and node.source.role & OpRole.Backward]
    if not backward or graph.arguments is not None:
        return
    assert backward[0].source is not None
    names = {name for op in backward[0].source.block.ops if op.attrs.get(CHECKPOINT) for name in op.output_arg_names}
    forward = graph.nodes[: graph.nodes.index(backward[0])]
    marked = [at for at, node in enumerate(forward) if any(value.name in names for value in node.writes())]
    if not marked:
        return
    kept = set(graph.results())
    makers = {
        value: at
        for at, node in enumerate(forward[: marked[-1] + 1])
        for value in node.writes()
        if _repeatable(node) and value.name not in names and value not in kept
    }
    again: dict[Value, Value] = {}
    twins: dict[Node, Node] = {}
    nodes, gradients = list(forward), set(backward)
    for node in graph.nodes[len(forward) :]:
        if node in gradients and not node.body:
            for original in (forward[at] for at in _needed(node, forward, makers, again)):
                twins[original] = _twin(original, makers, again)
                nodes.append(twins[original])
            node.substitute(again)
            node.forward = node.forward and twins.get(node.forward, node.forward)
        nodes.append(node)
    graph.nodes = nodes
    remove_dead_code(graph)


def _repeatable(node: Node) -> bool:
    return not (node.definition.random or node.definition.effect or node.definition.updates or node.body)


def _needed(node: Node, forward: list[Node], makers: dict[Value, int], again: dict[Value, Value]) -> list[int]:
    """The positions of the forward nodes to run again before this one."""
    found: set[int] = set()
    pending = list(node.reads())
    while pending:
        value = pending.pop()
        if value in makers and value not in again and makers[value] not in found:
            found.add(makers[value])
            pending += forward[makers[value]].reads()
    return sorted(found)


def _twin(node: Node, makers: dict[Value, int], again: dict[Value, Value]) -> Node:
    outputs = {slot: [value and value.twin() for value in values] for slot, values in node.outputs.items()}
    twin = Node(node.definition, node.inputs, outputs, node.attrs, node.source)
    twin.substitute(again)
    again.update((old, new) for old, new in zip(node.writes(), twin.writes()) if old in makers)
    return twin
