"""Activation checkpointing: the backward pass recomputes values between checkpoints instead of keeping them."""

from oarlock.ir.types import OpRole
from oarlock.transforms.dead_code import remove_dead_code
from oarlock.transforms.graph import Graph, Node, Value

CHECKPOINT = "is_checkpoint"  # an attribute of the operator that computes one


def recompute(graph: Graph) -> None:
    """Repeats forward nodes for the gradients, except random ones and those past the last checkpoint."""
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
    producers = {
        value: at
        for at, node in enumerate(forward[: marked[-1] + 1])
        for value in node.writes()
        if _repeatable(node) and value.name not in names and value not in kept
    }
    again: dict[Value, Value] = {}
    repeats: dict[Node, Node] = {}
    nodes, gradients = list(forward), set(backward)
    for node in graph.nodes[len(forward) :]:
        if node in gradients and not node.body:
            for original in (forward[at] for at in _needed(node, forward, producers, again)):
                repeats[original] = _repeat(original, producers, again)
                nodes.append(repeats[original])
            node.substitute(again)
            node.forward = node.forward and repeats.get(node.forward, node.forward)
        nodes.append(node)
    graph.nodes = nodes
    remove_dead_code(graph)


def _repeatable(node: Node) -> bool:
    return not (node.definition.random or node.definition.effect or node.definition.updates or node.body)


def _needed(node: Node, forward: list[Node], producers: dict[Value, int], again: dict[Value, Value]) -> list[int]:
    """The positions of the forward nodes to run again before this one."""
    found: set[int] = set()
    pending = list(node.reads())
    while pending:
        value = pending.pop()
        if value in producers and value not in again and producers[value] not in found:
            found.add(producers[value])
            pending += forward[producers[value]].reads()
    return sorted(found)


def _repeat(node: Node, producers: dict[Value, int], again: dict[Value, Value]) -> Node:
    outputs = {slot: [value and value.new_version() for value in values] for slot, values in node.outputs.items()}
    repeat = Node(node.definition, node.inputs, outputs, node.attrs, node.source)
    repeat.substitute(again)
    again.update((old, new) for old, new in zip(node.writes(), repeat.writes()) if old in producers)
    return repeat
