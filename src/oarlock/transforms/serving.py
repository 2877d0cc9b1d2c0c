"""Passes for programs that only predict. Their weights do not change from run to run, so work on those is done once."""

from oarlock.ir.types import VarType
from oarlock.ops.fused.inference import conv_packed, fold_batch_norm, pack_filter
from oarlock.ops.math.matrix import linear
from oarlock.ops.nn.convolution import conv_bias
from oarlock.transforms.dead_code import remove_dead_code
from oarlock.transforms.fuse import absorb_activation, absorb_bias, extendable
from oarlock.transforms.graph import Graph, Node, Value, apply
from oarlock.transforms.rewrite import Rewriter, rewrite


def only_predicts(graph: Graph) -> bool:
    return not any(node.definition.forward or node.definition.updates for node in graph.nodes)


def drop_identities(graph: Graph) -> None:
    """Removes what changes nothing: dropout that does not scale, scaling by 1, and unchanged running statistics."""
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
        rewrite(graph, [absorb_bias, _absorb_batch_norm, _absorb_residual, absorb_activation])


def _absorb_batch_norm(node: Node, rewriter: Rewriter) -> Node | None:
    """batch_norm(x @ w + b or conv(x, w) + b), with fixed statistics, is the same with other weights."""
    if node.type != "batch_norm" or not (node.attrs["is_test"] or node.attrs["use_global_stats"]):
        return None
    merged = extendable(rewriter.absorbable(node.input("X")), rewriter)
    if merged is None or "Residual" in merged.inputs or list(node.writes()) != node.outputs["Y"]:
        return None
    if merged.definition is linear:
        slot, axis, matches = "Y", 1, merged.attrs["x_num_col_dims"] == 1
    else:
        slot, axis, matches = (
            "Filter",
            0,
            (merged.attrs["data_format"] == "NHWC") == (node.attrs["data_layout"] == "NHWC"),
        )
    weight = merged.input(slot)
    given = {"Scale": "Scale", "Shift": "Bias", "Mean": "Mean", "Variance": "Variance"}
    inputs = {name: node.inputs[source] for name, source in given.items()}
    per_channel = weight.spec.reshaped(weight.spec.shape[axis])
    if not matches or not all(rewriter.is_stored(value) and value.spec == per_channel for (value,) in inputs.values()):
        return None

    inputs["Weight"] = [weight]
    if "Bias" in merged.inputs:
        inputs["Bias"] = merged.inputs["Bias"]
    folded, bias = weight.twin(), node.input("Bias").twin()
    attrs = {"epsilon": node.attrs["epsilon"], "channel_axis": axis}
    rewriter.add(Node(fold_batch_norm, inputs, {"WeightOut": [folded], "BiasOut": [bias]}, attrs, node.source))
    merged.inputs.update({slot: [folded], "Bias": [bias]})
    merged.outputs[merged.definition.outputs[0].name] = node.outputs["Y"]
    return merged


def _absorb_residual(node: Node, rewriter: Rewriter) -> Node | None:
    """conv(x, w) + b + y, for an image y."""
    if node.type != "elementwise_add" or not node.input("X").spec.rank == node.input("Y").spec.rank == 4:
        return None
    for own, other in (("X", "Y"), ("Y", "X")) if node.attrs["axis"] in (-1, 0) else ():
        merged = extendable(rewriter.absorbable(node.input(own)), rewriter)
        if merged and merged.definition is conv_bias and "Residual" not in merged.inputs:
            if merged.attrs["data_format"] == "NHWC":
                return None
            merged.inputs["Residual"] = node.inputs[other]
            merged.outputs["Output"] = node.outputs["Out"]
            return merged
    return None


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
        is_convolution = node.definition is conv_bias or node.type in ("conv2d", "depthwise_conv2d")
        if is_convolution and node.input("Filter") in fixed and graph.device == "cpu":
            packing, packed = apply(pack_filter, node.input("Filter"), node.source)
            hoisted.append(packing)
            node.definition, node.inputs["Filter"], node.attrs = (
                conv_packed,
                [packed],
                {"epilogue": "none", **node.attrs},
            )
        remaining.append(node)
    if not hoisted:
        return

    graph.nodes = remaining
    needed = {*graph.results(), *(value for node in remaining for value in (*node.reads(), *node.measures()))}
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
