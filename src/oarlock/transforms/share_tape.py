"""Lets a gradient with no rule of its own read its forward operator's tape, instead of running that operator again."""

from collections import Counter

from oarlock.ops.tape import TAPE, from_tape, recording
from oarlock.transforms.graph import Graph, Node, Value


def share_tapes(graph: Graph) -> None:
    gradients = Counter(node.forward for node in graph.nodes if node.definition.taped)
    available: set[Node] = set()
    for node in graph.nodes:
        forward = node.forward
        if node.definition.taped and forward in available and gradients[forward] == 1 and _same_inputs(node, forward):
            tape = Value(f"{forward.type}.tape", next(node.writes()).spec)
            forward.definition = recording(forward.definition, node.wanted())
            forward.outputs[TAPE] = [tape]
            node.definition, node.attrs = from_tape(node.definition), {}
            node.inputs = {
                slot.name: node.inputs[slot.name] for slot in node.definition.inputs if slot.name in node.inputs
            }
            node.inputs[TAPE] = [tape]
        elif node.definition.updates:
            available.clear()  # it may have overwritten what a tape would hold
        elif node.definition.forward is None and node.definition.on_rows is not node.definition:
            available.add(node)


def _same_inputs(gradient: Node, forward: Node) -> bool:
    return all(gradient.inputs.get(slot.name) == forward.inputs.get(slot.name) for slot in forward.definition.inputs)
