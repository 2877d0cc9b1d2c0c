"""Turns the small product that each step of a loop adds to a weight's gradient into a few large ones."""

from collections import Counter

from oarlock.ops.matrix import product_factors, row_axes
from oarlock.transforms.graph import Graph, Node


def defer_products(graph: Graph) -> None:
    """A step hands over the two factors of x.T @ d_out, and the loop multiplies those of many steps at once."""
    if not graph.totals:
        return
    readers = Counter([*graph.results(), *(v for node in graph.nodes for v in (*node.reads(), *node.measures()))])
    nodes = []
    for node in graph.nodes:
        d_weight = next(iter(node.outputs.get("Y@GRAD", ())), None)
        leading = row_axes(node.definition.forward.type, node.attrs) if node.definition.forward else None
        if leading and d_weight in graph.totals and readers[d_weight] == 1 and _by_stored_matrix(node, graph):
            inputs = {slot: node.inputs[slot] for slot in ("X", "Out@GRAD")}
            outputs = {"Out": node.outputs.pop("Y@GRAD")}
            nodes.append(Node(product_factors, inputs, outputs, {"x_num_col_dims": leading}, node.source))
        nodes.append(node)
    graph.nodes = nodes


def _by_stored_matrix(node: Node, graph: Graph) -> bool:
    return node.input("Y") in graph.weights and node.input("Y").spec.rank == 2
