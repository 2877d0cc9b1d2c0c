"""Layers that combine a row of one input with a row of another, and have no parameters."""

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import common_size, positive, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.layer._rowwise import binary, columns, row_sums, scaled, squared

__all__ = ["conv_shift", "convex_comb", "cos_sim", "dot_prod", "l2_distance", "linear_comb", "out_prod"]


def dot_prod(
    input1: LayerOutput, input2: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """The dot product of each pair of rows."""
    name = name_for(name, "dot_prod_layer")
    common_size(name, [input1, input2])
    builder = LayerBuilder("dot_prod", name, [input1, input2], 1, layer_attr=layer_attr)
    return builder.finish(lambda x, y: row_sums(binary("mul", x.rows, y.rows)))


def cos_sim(
    a: LayerOutput,
    b: LayerOutput,
    scale: float = 1,
    size: int = 1,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Cosine similarity times `scale`. A row of `b` holds `size` vectors, and each is compared with the row of `a`."""
    name, scale, size = name_for(name, "cos_sim"), real("scale", scale), positive("size", size)
    if as_layer(b).size != size * as_layer(a).size:
        raise ArgumentError(f"'{name}' needs b to be {size} times as wide as a, but they are {b.size} and {a.size}")

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        if size == 1:
            return scaled(call("cos_sim", {"X": x.rows, "Y": y.rows})[0], scale)
        copies = call("expand", {"X": x.rows}, {"expand_times": [1, size]})
        cosines = call("cos_sim", {"X": reshaped(copies, -1, a.size), "Y": reshaped(y.rows, -1, a.size)})[0]
        return scaled(reshaped(cosines, -1, size), scale)

    return LayerBuilder("cos" if size == 1 else "cos_vm", name, [a, b], size, layer_attr=layer_attr).finish(forward)


def l2_distance(
    x: LayerOutput, y: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """The Euclidean distance between each pair of rows."""
    name = name_for(name, "l2_distance_layer")
    common_size(name, [x, y])
    builder = LayerBuilder("l2_distance", name, [x, y], 1, layer_attr=layer_attr)
    return builder.finish(lambda a, b: call("sqrt", {"X": row_sums(squared(binary("sub", a.rows, b.rows)))}))


def out_prod(
    input1: LayerOutput, input2: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """The outer product of each pair of rows, flattened."""
    name, size = name_for(name, "out_prod_layer"), as_layer(input1).size * as_layer(input2).size
    builder = LayerBuilder("out_prod", name, [input1, input2], size, layer_attr=layer_attr)
    return builder.finish(lambda x, y: _matrix_products(x, y, input1.size, 1, input2.size))


def linear_comb(
    weights: LayerOutput,
    vectors: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A weighted sum of vectors. A row of `vectors` holds one vector for each column of `weights`."""
    name = name_for(name, "linear_comb_layer")
    width, left = divmod(as_layer(vectors).size, as_layer(weights).size)
    if left or size not in (None, width):
        raise ArgumentError(
            f"'{name}' cannot read {vectors.size} numbers as {weights.size} vectors of {size or 'one size'}"
        )
    builder = LayerBuilder("convex_comb", name, [weights, vectors], width, layer_attr=layer_attr)
    return builder.finish(lambda w, v: _matrix_products(w, v, 1, weights.size, width))


convex_comb = linear_comb


def _matrix_products(x: LayerValue, y: LayerValue, height: int, inner: int, width: int) -> Variable:
    products = call("matmul", {"X": reshaped(x.rows, 0, height, inner), "Y": reshaped(y.rows, 0, inner, width)})
    return reshaped(products, 0, height * width)


def conv_shift(
    a: LayerOutput, b: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """The circular correlation of each row of `a` with the same row of `b`, whose size must be odd."""
    name = name_for(name, "conv_shift_layer")
    if as_layer(b).size % 2 == 0:
        raise ArgumentError(f"'{name}' needs b to have an odd size, but it has {b.size}")

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        if b.size <= a.size:
            return call("conv_shift", {"X": x.rows, "Y": y.rows})
        # The operator needs a ring as long as the filter.
        turns = call("expand", {"X": x.rows}, {"expand_times": [1, -(-b.size // a.size)]})
        return columns(call("conv_shift", {"X": turns, "Y": y.rows}), 0, a.size)

    return LayerBuilder("conv_shift", name, [a, b], as_layer(a).size, layer_attr=layer_attr).finish(forward)
