"""Finds the forward operator that a gradient operator belongs to."""

import re
from collections import defaultdict

from oarlock.ir.operator import Names
from oarlock.ir.schema import GRAD
from oarlock.transforms.graph import Node

# Set on a gradient operator when several forward operators match it, as after `x = relu(x)` twice in place.
OCCURRENCE = "forward_occurrence"


class Linker:
    """The nodes of one block so far, and through `outer` those of the blocks around it."""

    def __init__(self, outer: "Linker | None") -> None:
        self._outer = outer
        self._writers: defaultdict[tuple[str, str], list[Node]] = defaultdict(list)  # by type and variable
        self._positions: dict[Node, int] = {}

    def __contains__(self, node: Node) -> bool:
        return node in self._positions

    def add(self, node: Node) -> None:
        assert node.source is not None
        for name in node.source.output_arg_names:
            self._writers[node.source.type, name].append(node)
        self._positions[node] = len(self._positions)

    def matching(self, forward_type: str, inputs: Names) -> list[Node]:
        """The nodes that a gradient operator with these inputs could belong to, earliest first."""
        names = {each for listed in inputs.values() for name in listed for each in (name, _forward_name(name))}
        nearby = {node for name in names for node in self._writers.get((forward_type, name), ())}
        own = sorted((node for node in nearby if _belongs(inputs, node)), key=self._positions.__getitem__)
        return [*self._outer.matching(forward_type, inputs), *own] if self._outer else own


def _forward_name(name: str) -> str:
    """Paddle marks the names of a second backward pass with a prefix."""
    return re.sub("^(grad/)+", "", name).partition(GRAD)[0]


def _belongs(inputs: Names, node: Node) -> bool:
    """Our gradient operators repeat all the forward slots; Paddle's repeat some, and name an output's gradient."""
    assert node.source is not None
    for slot, names in (node.source.inputs | node.source.outputs).items():
        if inputs.get(slot):
            if inputs[slot] != names:
                return False
        elif slot in node.source.outputs and tuple(map(_forward_name, inputs.get(slot + GRAD, ()))) not in ((), names):
            return False
    return True
