"""Fusion of operators that have several outputs: batch norm with what follows it, and activations' gradients.

It runs once precision and layout are settled, so that the merged operators need no policy for either.
"""

from collections import Counter
from collections.abc import Callable

from oarlock.ops.fused.dense import ACTIVATION_GRADIENTS, activation_bias_grad
from oarlock.ops.nn.batch_norm import batch_norm_activated, relu_batch_norm_grad
from oarlock.transforms.graph import Graph, Node, Value

# Gives the node that makes a value, if it can be done later as part of the offered node instead.
Maker = Callable[[Value], Node | None]
# The merged node, and the value between the two that it replaces.
Merger = tuple[Node, Value] | None

_NORMS = ("batch_norm", batch_norm_activated.type)


def fuse_training(graph: Graph) -> None:
    _measure_inputs_instead(graph)
    users = Counter([*graph.results(), *(v for node in graph.nodes for v in (*node.reads(), *node.measures()))])
    nodes: dict[Node, None] = {}
    makers: dict[Value, Node] = {}
    used: set[Value] = set()

    def maker(value: Value) -> Node | None:
        found = makers.get(value)
        return found if found and users[value] == 1 and used.isdisjoint(found.writes()) else None

    for node in graph.nodes:
        if merger := next(filter(None, (rule(node, maker) for rule in _RULES)), None):
            node, between = merger
            del nodes[makers[between]]
        nodes[node] = None
        makers.update(dict.fromkeys(node.writes(), node))
        used.update(node.reads(), node.measures())
    graph.nodes = list(nodes)


def _measure_inputs_instead(graph: Graph) -> None:
    """Whatever needs only the shape of a batch norm's result would keep it from being merged away."""
    inputs = {
        y: node.input("X") for node in graph.nodes if node.type == "batch_norm" for y in node.outputs.get("Y", ())
    }
    for node in graph.nodes:
        for slot in node.definition.inputs:
            if slot.shape_only and slot.name in node.inputs:
                measured = [inputs.get(value, value) for value in node.inputs[slot.name]]
                node.inputs = {**node.inputs, slot.name: measured}


def _open_norm(value: Value, maker: Maker) -> Node | None:
    norm = maker(value)
    if norm is None or norm.type not in _NORMS or "MomentumTensor" in norm.inputs or norm.attrs.get("relu"):
        return None
    attrs = {name: norm.attrs.get(name, attr.default) for name, attr in batch_norm_activated.attrs.items()}
    is_result = norm.outputs.get("Y") == [value]
    return Node(batch_norm_activated, dict(norm.inputs), dict(norm.outputs), attrs, norm.source) if is_result else None


def _residual(node: Node, maker: Maker) -> Merger:
    if node.type == "elementwise_add" and node.attrs["axis"] == -1:
        for own, other in ("XY", "YX"):
            merged = _open_norm(node.input(own), maker)
            if merged and "Residual" not in merged.inputs:
                merged.inputs["Residual"], merged.outputs["Y"] = node.inputs[other], node.outputs["Out"]
                return merged, node.input(own)
    return None


def _relu(node: Node, maker: Maker) -> Merger:
    if node.type == "relu" and (merged := _open_norm(node.input("X"), maker)):
        merged.attrs["relu"], merged.outputs["Y"] = True, node.outputs["Out"]
        return merged, node.input("X")
    return None


def _relu_gradient(node: Node, maker: Maker) -> Merger:
    if node.type != "batch_norm_grad" or node.attrs["is_test"] or node.attrs["use_global_stats"]:
        return None
    relu = maker(node.input("Y@GRAD"))
    if relu is None or relu.type != "relu_grad":
        return None
    inputs = {slot: node.inputs[slot] for slot in ("X", "Scale", "SavedMean", "SavedVariance")} | relu.inputs
    attrs = {name: node.attrs.get(name, attr.default) for name, attr in relu_batch_norm_grad.attrs.items()}
    return Node(relu_batch_norm_grad, inputs, node.outputs, attrs, node.source), node.input("Y@GRAD")


def _bias_gradient(node: Node, maker: Maker) -> Merger:
    if node.type != "elementwise_add_grad" or not node.wanted()[1] or node.input("Y").spec.rank != 1:
        return None
    inner = maker(node.input("Out@GRAD"))
    activation = inner.type.removesuffix("_grad") if inner and inner.definition.order == 1 else None
    if inner is None or activation not in ACTIVATION_GRADIENTS:
        return None
    attrs = {"axis": node.attrs["axis"], "activation": activation}
    return Node(activation_bias_grad, node.inputs | inner.inputs, node.outputs, attrs, node.source), node.input(
        "Out@GRAD"
    )


_RULES = (_residual, _relu, _relu_gradient, _bias_gradient)
