"""Recognizes composites by their forward operators. Each then gets its one gradient rule in place of its parts'.

The program keeps Paddle's operators, so a composite is left in parts if a run needs a value or a gradient inside it.
"""

import math

from oarlock.ops.math.matrix import matrix_product
from oarlock.ops.nn import composites
from oarlock.transforms.autocast import lowers_precision
from oarlock.transforms.graph import Graph, Node, Value
from oarlock.transforms.patterns import Either, Op, Var
from oarlock.transforms.rewrite import rewrite, rule
from oarlock.transforms.serving import only_predicts


def find_composites(graph: Graph) -> None:
    """Under autocast the parts stay, since each has a precision of its own."""
    if not lowers_precision(graph):
        rewrite(graph, [attention] if only_predicts(graph) else [attention, layer])


_WITH_ACTIVATION = {
    composites.linear: composites.linear_activation,
    composites.conv_bias: composites.conv_bias_activation,
}


@rule(Either(*map(Op, _WITH_ACTIVATION)), differentiates=True)
def layer(root: Node) -> Node | None:
    """A product or convolution that `fuse` has given a bias or an activation."""
    definition = root.definition if root.attrs["epilogue"] == "none" else _WITH_ACTIVATION[root.definition]
    return Node(definition, root.inputs, root.outputs, root.attrs, root.source) if len(root.parts) > 1 else None


def _scaled(x: Var | Op, name: str) -> Either:
    return Either(Op("scale", x, bias=0).named(name), x)


_PRODUCT = Op(
    matrix_product, _scaled(Var("q"), "before"), Var("k"), col_dims=(), transpose_X=False, transpose_Y=True
).named("product")
_SCORES = _scaled(_PRODUCT, "after")
_WEIGHTS = Op("softmax", Either(Op("elementwise_add", _SCORES, Var("mask")).named("masking"), _SCORES), axis=-1).named(
    "softmax"
)


@rule(
    Op(matrix_product, _WEIGHTS, Var("v"), col_dims=(), transpose_X=False, transpose_Y=False, alpha=1),
    differentiates=True,
)
def attention(
    root: Node,
    product: Node,
    softmax: Node,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    masking: Node | None,
    before: Node | None,
    after: Node | None,
) -> Node | None:
    """softmax(scale * q @ kᵀ + mask) @ v, wherever the scale is applied."""
    if min(each.spec.rank for each in (q, k, v)) < 3 or (mask and mask.spec.dtype != q.spec.dtype):
        return None
    scale = product.attrs["alpha"] * math.prod(each.attrs["scale"] for each in (before, after) if each)
    inputs = {"Q": [q], "K": [k], "V": [v]} | ({"Mask": [mask]} if mask else {})
    outputs = {"Out": root.outputs["Out"], "Weights": softmax.outputs["Out"]}
    attrs = {"scale": scale, "mask_axis": masking.attrs["axis"] if masking else -1}
    return Node(composites.attention, inputs, outputs, attrs, product.source)
