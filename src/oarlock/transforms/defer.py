"""Turns the many small products that add up to a weight's gradient into a few large ones."""

from oarlock.ops.math.matrix import add_products, matrix_product, product_factors, row_axes
from oarlock.transforms.graph import Graph, Node, UseDef, Value


def defer_products(graph: Graph) -> None:
    """Has each step keep the factors x and d_out instead of x.T @ d_out, for its loop or its sum to multiply."""
    stored = graph.stored()
    products = {value: node for node in graph.nodes if (value := _weight_gradient(node, stored))}
    sums = [
        node
        for node in graph.nodes
        if node.type == "sum" and len(node.inputs["X"]) > 1 and all(map(products.__contains__, node.inputs["X"]))
    ]
    if not (sums or graph.totals):
        return
    uses = UseDef(graph)
    deferred = set(filter(uses.is_used_once, graph.totals & products.keys()))
    for node in sums:
        if all(map(uses.is_used_once, node.inputs["X"])):
            node.definition = add_products
            deferred.update(node.inputs["X"])

    deferring, nodes = {products[value] for value in deferred}, []
    for node in graph.nodes:
        if node in deferring:
            inputs = {slot: node.inputs[slot] for slot in ("X", "Out@GRAD")}
            attrs = {"x_num_col_dims": row_axes(node.attrs)}
            nodes.append(Node(product_factors, inputs, {"Out": node.outputs.pop("Y@GRAD")}, attrs, node.source))
        nodes.append(node)
    graph.nodes = nodes


def _weight_gradient(node: Node, stored: set[Value]) -> Value | None:
    """Returns the weight's gradient, if the node is the gradient of x @ weight."""
    if (
        node.definition.forward is matrix_product
        and row_axes(node.attrs)
        and node.input("Y") in stored
        and node.input("Y").spec.rank == 2
    ):
        return next(iter(node.outputs.get("Y@GRAD", ())), None)
    return None
