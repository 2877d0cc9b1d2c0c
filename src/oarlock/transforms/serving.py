"""Passes for programs that only predict. Their weights do not change from run to run, so work on those is done once."""

from oarlock.ir.types import VarType
from oarlock.ops.fused.inference import conv_packed, fold_batch_norm, pack_filter
from oarlock.ops.nn.composites import conv_bias, linear
from oarlock.transforms.dead_code import remove_dead_code
from oarlock.transforms.fuse import LAYER_RULES, extended, open_layer
from oarlock.transforms.graph import Graph, Node, Value, apply
from oarlock.transforms.patterns import Either, Op, Var
from oarlock.transforms.rewrite import rewrite, rule


def only_predicts(graph: Graph) -> bool:
    return not any(node.definition.forward or node.definition.updates for node in graph.nodes)


def drop_identities(graph: Graph) -> None:
    """Removes operators that return their input, such as dropout in prediction and scaling by 1."""
    if not only_predicts(graph):
        return
    same: dict[Value, Value] = {}
    for node in graph.nodes:
        node.substitute(same)
        for output, given in node.definition.identities(node.attrs).items() if node.definition.identities else ():
            if not any(slot in node.inputs for slot in node.definition.attr_slots):
                same.update((value, node.input(given)) for value in node.outputs.get(output, ()) if value)
    graph.fetches = [same.get(value, value) for value in graph.fetches]
    stores = {name: same.get(value, value) for name, value in graph.stores.items()}
    graph.stores = {name: value for name, value in stores.items() if value is not graph.state.get(name)}


def fuse_for_serving(graph: Graph) -> None:
    if only_predicts(graph):
        rewrite(graph, [*LAYER_RULES, absorb_batch_norm, absorb_residual])


_STATISTICS = [Var(name, stored=True) for name in ("scale", "shift", "mean", "variance")]


@rule(
    Either(
        Op("batch_norm", open_layer("Residual"), *_STATISTICS, is_test=True),
        Op("batch_norm", open_layer("Residual"), *_STATISTICS, use_global_stats=True),
    ),
    keeps_shape=True,
)
def absorb_batch_norm(
    root: Node, layer: Node, scale: Value, shift: Value, mean: Value, variance: Value
) -> list[Node] | None:
    """batch_norm(layer(x)), with fixed statistics, is the layer with other weights."""
    is_last = root.attrs["data_layout"] == "NHWC"
    if layer.definition is linear:
        slot, axis, same_channels = "Y", 1, is_last or layer.attrs["x_num_col_dims"] == 1
    else:
        slot, axis, same_channels = "Filter", 0, is_last == (layer.attrs["data_format"] == "NHWC")
    weight = layer.input(slot)
    per_channel = weight.spec.reshaped(weight.spec.shape[axis])
    if not same_channels or any(each.spec != per_channel for each in (scale, shift, mean, variance)):
        return None

    inputs = {"Weight": [weight], "Scale": [scale], "Shift": [shift], "Mean": [mean], "Variance": [variance]}
    if "Bias" in layer.inputs:
        inputs["Bias"] = layer.inputs["Bias"]
    folded, bias = weight.new_version(), shift.new_version()
    attrs = {"epsilon": root.attrs["epsilon"], "channel_axis": axis}
    folding = Node(fold_batch_norm, inputs, {"WeightOut": [folded], "BiasOut": [bias]}, attrs, root.source)
    return [folding, extended(layer, root, {slot: [folded], "Bias": [bias]})]


_CONVOLUTION = Op(conv_bias, {"Residual": None}, epilogue="none").named("layer")


@rule(Op("elementwise_add", _CONVOLUTION, Var("image", rank=4), axis={-1, 0}).commuted())
def absorb_residual(root: Node, layer: Node, image: Value) -> Node | None:
    """conv(x, w) + b + image."""
    return None if layer.attrs["data_format"] == "NHWC" else extended(layer, root, {"Residual": [image]})


def hoist_weights(graph: Graph) -> None:
    """Moves what depends on unchanging weights alone, with the packing of filters, into the graph's preparation."""
    if not only_predicts(graph):
        return
    fixed = {value for name, value in graph.state.items() if name not in graph.stores}
    hoisted: list[Node] = []
    remaining: list[Node] = []
    for node in graph.nodes:
        is_dense = all(value.spec.kind == VarType.LOD_TENSOR for value in node.writes())
        if is_dense and not (node.definition.random or node.definition.effect) and _depends_only_on(node, fixed, graph):
            hoisted.append(node)
            fixed.update(node.writes())
            continue
        is_convolution = node.definition is conv_bias or node.type == "conv2d"
        if is_convolution and node.input("Filter") in fixed and graph.device == "cpu":
            packing, packed = apply(pack_filter, node.input("Filter"), node.source)
            hoisted.append(packing)
            node.spelling = None
            node.definition, node.inputs["Filter"], node.attrs = (
                conv_packed,
                [packed],
                {"epilogue": "none", **node.attrs},
            )
        remaining.append(node)
    if not hoisted:
        return

    graph.nodes = remaining
    needed = {*graph.results(), *(value for node in remaining for value in node.uses())}
    used = {value for node in hoisted for value in node.reads()}
    graph.preparation = Graph(
        hoisted,
        state={name: value for name, value in graph.state.items() if value in used},
        constants={value: constant for value, constant in graph.constants.items() if value in used},
        fetches=[value for node in hoisted for value in node.writes() if value in needed],
        device=graph.device,
    )
    remove_dead_code(graph)


def _depends_only_on(node: Node, fixed: set[Value], graph: Graph) -> bool:
    inputs = [value for value in node.reads() if value not in graph.constants]
    return bool(inputs) and fixed.issuperset(inputs)
