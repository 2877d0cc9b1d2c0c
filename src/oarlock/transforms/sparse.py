"""Decides at compile time how each operator meets SelectedRows, so that dense kernels never have to look."""

from oarlock.ir.types import Spec, VarType
from oarlock.ops.nn.embedding import densify
from oarlock.transforms.graph import Graph, Node, Value, apply


def route_sparse(graph: Graph) -> None:
    nodes: list[Node] = []
    made_dense: dict[Value, Value] = {}

    def dense(value: Value) -> Value:
        if value.spec.kind == VarType.SELECTED_ROWS and value not in made_dense:
            node, made_dense[value] = apply(densify, value)
            made_dense[value].spec = Spec(value.spec.shape, value.spec.dtype)
            nodes.append(node)
        return made_dense.get(value, value)

    for node in graph.nodes:
        sparse = [value for value in node.reads() if value.spec.kind == VarType.SELECTED_ROWS]
        if sparse and node.definition.on_rows:
            node.definition = node.definition.on_rows
        elif sparse:
            node.substitute({value: dense(value) for value in sparse})
        nodes.append(node)
    if graph.arguments is None:
        graph.fetches = [dense(value) for value in graph.fetches]
    graph.stores = {name: dense(value) for name, value in graph.stores.items()}
    graph.nodes = nodes
