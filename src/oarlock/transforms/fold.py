"""Constant folding: computes at compile time what depends on no feed and no weight."""

import contextlib
import math

import torch

from oarlock.ir.types import VarType
from oarlock.transforms.graph import Graph, Node

_MOST_ELEMENTS = 1 << 16  # a constant stays in memory for as long as its program


def fold_constants(graph: Graph) -> None:
    remaining = []
    for node in graph.nodes:
        if _is_foldable(graph, node):
            # A node that fails stays, so that the run reports it in the usual way.
            with contextlib.suppress(RuntimeError, ValueError, IndexError):
                evaluate(graph, node)
                continue
        remaining.append(node)
    graph.nodes = remaining


def _is_foldable(graph: Graph, node: Node) -> bool:
    definition = node.definition
    if definition.random or definition.updates or any(slot in node.inputs for slot in definition.attr_slots):
        return False
    if definition.effect or any(value.spec.kind != VarType.LOD_TENSOR for value in node.writes()):
        return False
    small = all(-1 not in value.spec.shape and math.prod(value.spec.shape) <= _MOST_ELEMENTS for value in node.writes())
    return small and all(value in graph.constants for value in node.uses())


def evaluate(graph: Graph, node: Node) -> None:
    """Makes constants of the results of a node that reads only constants."""
    definition = node.definition
    arguments = []
    for slot in definition.inputs:
        found = [graph.constants[value] for value in node.inputs.get(slot.name, ())]
        found = [each.shape for each in found] if slot.shape_only else found
        arguments.append(found if slot.many and found else next(iter(found), () if slot.lod_of else None))
    context = {"device": torch.device(graph.device), "wanted": node.wanted()}
    keywords = {attr.keyword: node.attrs[name] for name, attr in definition.attrs.items()}
    result = definition.kernel(*arguments, **keywords, **{name: context[name] for name in definition.context})

    for slot, found in zip(definition.outputs, [result] if len(definition.outputs) == 1 else result):
        for position, value in enumerate(node.outputs.get(slot.name, ())):
            if value:
                graph.constants[value] = found[position] if slot.many else found
