"""Fusions for any graph. Gradient rules read outputs and shapes where they can, so these apply in training too."""

from oarlock.ops.loss.classification import softmax_cross_entropy_grad
from oarlock.ops.math.elementwise import add_scaled
from oarlock.ops.math.matrix import matrix_product, row_axes
from oarlock.ops.nn.composites import conv_bias, linear
from oarlock.transforms.graph import Graph, Node, Value
from oarlock.transforms.patterns import Either, Op, Var
from oarlock.transforms.rewrite import rewrite, rule

X, Y, BIAS = Var("x"), Var("y"), Var("bias", stored=True)


def fuse(graph: Graph) -> None:
    rewrite(graph, RULES)


def open_layer(*filled: str) -> Either:
    """Matches a product or convolution, as `layer`, that has no activation yet and nothing in these slots."""
    return Either(*(Op(each, dict.fromkeys(filled), epilogue="none").named("layer") for each in (linear, conv_bias)))


def extended(layer: Node, root: Node, inputs: dict[str, list[Value]], **attrs: object) -> Node:
    """A copy of the layer with more inputs or attributes, which gives the root's result."""
    outputs = {layer.definition.main_output: root.outputs[root.definition.main_output]}
    return Node(layer.definition, layer.inputs | inputs, outputs, layer.attrs | attrs, layer.source)


@rule(Op(matrix_product, X, Var("weight", stored=True, rank=2)))
def as_linear(root: Node) -> Node | None:
    """x @ w, for a weight matrix, as the operator that can take a bias and an activation."""
    attrs = {"x_num_col_dims": row_axes(root.attrs), "epilogue": "none"}
    layer = Node(linear, root.inputs, root.outputs, attrs, root.source, spelling=root.spelling)
    return layer if attrs["x_num_col_dims"] else None


@rule(Op("conv2d", X, Var("weight", stored=True)))
def as_conv_bias(root: Node) -> Node:
    """The same for conv(x, w)."""
    attrs = {**root.attrs, "epilogue": "none"}
    return Node(conv_bias, root.inputs, root.outputs, attrs, root.source, spelling=root.spelling or root.definition)


@rule(Op("elementwise_add", open_layer("Bias", "Residual"), BIAS), keeps_shape=True)
def absorb_bias(root: Node, layer: Node, bias: Value) -> Node | None:
    """layer(x) + b, with one b for each output channel."""
    if layer.definition is linear:
        weight, axes = layer.input("Y").spec, (layer.attrs["x_num_col_dims"], -1)
        channels = weight.shape[1]
    else:
        weight, axes = layer.input("Filter").spec, (3, -1) if layer.attrs["data_format"] == "NHWC" else (1, 1)
        channels = weight.shape[0]
    fits = bias.spec == weight.reshaped(channels) and root.attrs["axis"] in axes
    return extended(layer, root, {"Bias": [bias]}) if fits else None


@rule(Op(lambda definition: definition.epilogue, open_layer()), keeps_shape=True)
def absorb_activation(root: Node, layer: Node) -> Node:
    """activation(layer(x))."""
    return extended(layer, root, {}, epilogue=root.definition.epilogue)


@rule(Op("softmax_grad", {"Out": Y, "Out@GRAD": Op("cross_entropy_grad2", {"X": Y}).named("loss")}, axis=-1))
def softmax_with_loss(root: Node, loss: Node, y: Value) -> Node:
    """The gradient of cross_entropy(softmax(x)) is softmax(x) - one_hot(label), with no division."""
    inputs = {"Softmax": [y], "Classes": loss.inputs["Classes"], "Y@GRAD": loss.inputs["Y@GRAD"]}
    return Node(softmax_cross_entropy_grad, inputs, root.outputs, {}, loss.source)


@rule(Op("sum", [X, Op("scale", Y, bias=0).named("scale")]))
def weight_decay(root: Node, scale: Node, x: Value, y: Value) -> Node:
    """x + a * y, which regularizers append for each parameter."""
    return Node(add_scaled, {"X": [x], "Y": [y]}, root.outputs, {"scale": scale.attrs["scale"]}, root.source)


LAYER_RULES = [as_linear, as_conv_bias, absorb_bias, absorb_activation]
RULES = [*LAYER_RULES, softmax_with_loss, weight_decay]
