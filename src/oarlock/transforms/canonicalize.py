"""Replaces each of Paddle's several spellings of an operator with one, so that later steps know only that one."""

from oarlock.transforms.graph import Graph, Node


def canonicalize(graph: Graph) -> None:
    for node in graph.nodes:
        _canonicalize(node)


def _canonicalize(node: Node) -> None:
    """Converts one node. A gradient follows its forward node, which a captured backward graph does not hold."""
    written = node.definition
    if node.forward and written.forward:
        _canonicalize(node.forward)
        if node.forward.spelling is written.forward and (gradient := node.forward.definition.gradient):
            node.spelling, node.definition = written, gradient
            node.attrs = gradient.kernel_attrs(node.attrs | node.forward.attrs)
    elif written.canonical:
        node.spelling, (node.definition, node.attrs) = written, written.canonical_form(node.attrs)
