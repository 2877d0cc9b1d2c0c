"""Fusion. Gradient rules read outputs and shapes where they can, so these apply in training too."""

from oarlock.ops.loss.classification import softmax_cross_entropy_grad
from oarlock.ops.math.elementwise import add_scaled
from oarlock.ops.math.matrix import linear, row_axes
from oarlock.ops.nn.convolution import conv_bias
from oarlock.transforms.graph import Graph, Node
from oarlock.transforms.rewrite import Rewriter, rewrite


def fuse(graph: Graph) -> None:
    rewrite(graph, [absorb_bias, absorb_activation, _softmax_with_loss, _weight_decay])


def extendable(node: Node | None, rewriter: Rewriter) -> Node | None:
    """A product or convolution as the fused operator that can take a bias and an activation."""
    if node is None:
        return None
    if node.definition in (linear, conv_bias):
        fused, attrs = node.definition, node.attrs
    elif leading := row_axes(node.type, node.attrs):
        if not rewriter.is_stored(node.input("Y")) or node.input("Y").spec.rank != 2:
            return None
        fused, attrs = linear, {"x_num_col_dims": leading, "epilogue": "none"}
    elif node.type in ("conv2d", "depthwise_conv2d") and rewriter.is_stored(node.input("Filter")):
        fused, attrs = conv_bias, {**node.attrs, "epilogue": "none"}
    else:
        return None
    return Node(fused, dict(node.inputs), {}, dict(attrs), node.source) if attrs["epilogue"] == "none" else None


def absorb_bias(node: Node, rewriter: Rewriter) -> Node | None:
    """(x @ w or conv(x, w)) + b, for one b per output channel."""
    if node.type != "elementwise_add":
        return None
    merged, bias = extendable(rewriter.absorbable(node.input("X")), rewriter), node.input("Y")
    if merged is None or "Bias" in merged.inputs or "Residual" in merged.inputs or not rewriter.is_stored(bias):
        return None
    if merged.definition is linear:
        weight, axes = merged.input("Y").spec, (merged.attrs["x_num_col_dims"], -1)
        channels = weight.shape[1]
    else:
        weight, axes = merged.input("Filter").spec, (3, -1) if merged.attrs["data_format"] == "NHWC" else (1, 1)
        channels = weight.shape[0]
    if bias.spec != weight.reshaped(channels) or node.attrs["axis"] not in axes:
        return None
    merged.inputs["Bias"] = [bias]
    merged.outputs[merged.definition.outputs[0].name] = node.outputs["Out"]
    return merged


def absorb_activation(node: Node, rewriter: Rewriter) -> Node | None:
    """activation(x @ w + b or conv(x, w) + b)."""
    merged = extendable(rewriter.absorbable(node.input("X")), rewriter) if node.definition.epilogue else None
    if merged is not None:
        merged.attrs["epilogue"] = node.definition.epilogue
        merged.outputs[merged.definition.outputs[0].name] = node.outputs["Out"]
    return merged


def _softmax_with_loss(node: Node, rewriter: Rewriter) -> Node | None:
    """The gradient of cross_entropy(softmax(x)) is softmax(x) - one_hot(label), with no division."""
    if node.type != "softmax_grad" or node.attrs["axis"] != -1:
        return None
    loss = rewriter.absorbable(node.input("Out@GRAD"))
    if loss is None or loss.type != "cross_entropy_grad2" or loss.input("X") is not node.input("Out"):
        return None
    inputs = {"Softmax": node.inputs["Out"], "Classes": loss.inputs["Classes"], "Y@GRAD": loss.inputs["Y@GRAD"]}
    return Node(softmax_cross_entropy_grad, inputs, node.outputs, {}, loss.source)


def _weight_decay(node: Node, rewriter: Rewriter) -> Node | None:
    """sum(x, scale(y)), which regularizers append for each parameter."""
    if node.type != "sum" or node.definition.on_rows is node.definition or len(node.inputs["X"]) != 2:
        return None
    x, scaled = node.inputs["X"]
    scale = rewriter.absorbable(scaled)
    if scale is None or scale.type != "scale" or scale.attrs["bias"] != 0 or list(scale.inputs) != ["X"]:
        return None
    return Node(
        add_scaled, {"X": [x], "Y": scale.inputs["X"]}, node.outputs, {"scale": scale.attrs["scale"]}, node.source
    )
