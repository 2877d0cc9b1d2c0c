"""Finds the forward operator that a gradient operator belongs to."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from oarlock.ir.operator import Names
from oarlock.ir.schema import GRAD
from oarlock.transforms.graph import Node

# Set on a gradient operator when several forward operators match it, as after `x = relu(x)` twice in place.
OCCURRENCE = "forward_occurrence"

_Slot = tuple[str, tuple[str, ...]]  # its name, and those of its variables


class Linker:
    """Indexes the nodes of a block, and through `outer` of the blocks around it, by their variables.

    Nodes with the same type and the same variables in every slot form a group, so a search costs no more where a
    variable is overwritten many times.
    """

    def __init__(self, outer: "Linker | None") -> None:
        self._outer = outer
        self._groups: defaultdict[tuple[str, frozenset[_Slot]], list[Node]] = defaultdict(list)
        self._by_slot: defaultdict[tuple[str, _Slot], list[list[Node]]] = defaultdict(list)
        self._positions: dict[Node, int] = {}

    def __contains__(self, node: Node) -> bool:
        return node in self._positions

    def add(self, node: Node) -> None:
        assert node.source is not None
        slots = frozenset((node.source.inputs | node.source.outputs).items())
        group = self._groups[node.source.type, slots]
        for slot in () if group else slots:
            self._by_slot[node.source.type, slot].append(group)
        group.append(node)
        self._positions[node] = len(self._positions)

    def matching(self, forward_type: str, inputs: Names) -> Sequence[Node]:
        """The nodes that a gradient operator with these inputs could belong to, earliest first."""
        slots = [(slot, names) for slot, names in inputs.items() if names]
        slots += [
            (slot.removesuffix(GRAD), tuple(map(_forward_name, names)))
            for slot, names in slots
            if slot.endswith(GRAD) and not inputs.get(slot.removesuffix(GRAD))
        ]
        fewest = min(filter(None, (self._by_slot.get((forward_type, slot)) for slot in slots)), key=len, default=[])
        groups = [group for group in fewest if _belongs(inputs, group[0])]
        own = groups[0] if len(groups) == 1 else sorted(itertools.chain(*groups), key=self._positions.__getitem__)
        outer = self._outer.matching(forward_type, inputs) if self._outer else ()
        return [*outer, *own] if outer else own


def _forward_name(name: str) -> str:
    """Returns the variable that a gradient belongs to. Paddle prefixes the names of a second backward pass."""
    return re.sub("^(grad/)+", "", name).partition(GRAD)[0]


def _belongs(inputs: Names, node: Node) -> bool:
    """Whether a gradient operator with these inputs can belong to the node. Paddle's repeat only some slots."""
    assert node.source is not None
    for slot, names in (node.source.inputs | node.source.outputs).items():
        if inputs.get(slot):
            if inputs[slot] != names:
                return False
        elif slot in node.source.outputs and tuple(map(_forward_name, inputs.get(slot + GRAD, ()))) not in ((), names):
            return False
    named = {each for listed in inputs.values() for name in listed for each in (name, _forward_name(name))}
    return not named.isdisjoint(node.source.output_arg_names)
