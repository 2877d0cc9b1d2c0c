"""Layers that resize, cut or rearrange an image."""

import math
from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import Activation
from oarlock.paddle.v2._arguments import positive, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, Layers, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._image_geometry import ImageShape, by_axis, declared_image_shape, image_shape_of

__all__ = ["bilinear_interp", "block_expand", "crop", "pad", "rotate", "scale_sub_region", "switch_order"]


def _margins(what: str, given: Sequence[int] | None) -> list[int]:
    if given is not None and (not isinstance(given, (list, tuple)) or len(given) != 2 or min(given) < 0):
        raise ArgumentError(f"{what} must be the amounts before and after, but got {given!r}")
    return [whole_number(what, each) for each in given or (0, 0)]


def pad(
    input: LayerOutput,
    pad_c: Sequence[int] | None = None,
    pad_h: Sequence[int] | None = None,
    pad_w: Sequence[int] | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Pads an image with zeros. Each of `pad_c`, `pad_h` and `pad_w` is (before, after)."""
    source, margins = (
        image_shape_of(input),
        [_margins("pad_c", pad_c), _margins("pad_h", pad_h), _margins("pad_w", pad_w)],
    )
    channels, *extent = (size + sum(each) for size, each in zip([source.channels, *source.extent], margins))
    attrs = {"paddings": [0, 0, *(amount for each in margins for amount in each)]}
    builder = ImageShape(channels, extent).builder("pad", name_for(name, "pad"), input, layer_attr)
    return builder.finish(lambda x: call("pad", {"X": source.of(x)}, attrs))


def _sizes_of(image: Variable) -> list[int | Variable]:
    """Its channels, height and width, even if they are known only at run time."""

    def measured(axis: int) -> Variable:
        attrs = {"axes": [0], "starts": [axis], "ends": [axis + 1]}
        return call("slice", {"Input": call("shape", {"Input": image})}, attrs)

    return [size if size >= 0 else measured(axis) for axis, size in enumerate(image.shape[1:], 1)]


def crop(
    input: Layers,
    offset: Sequence[int],
    axis: int = 2,
    shape: Sequence[int] | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Crops the first input, from `axis` on, to the sizes of the second, or else to `shape`, which is [N, C, H, W].

    Differs: The declared size is always that of the result. v2 declared the second input's, whatever its channels.
    """
    inputs = as_layers(input)
    if axis not in (1, 2, 3):
        raise ArgumentError(f"axis must be 1, 2 or 3, but got {axis!r}")
    if not isinstance(offset, (list, tuple)) or (len(offset) != 1 and len(offset) < 4 - axis):
        raise ArgumentError(
            f"offset must be a list of one number, or one for each axis from {axis}, but got {offset!r}"
        )
    if len(inputs) != 2 and (len(inputs) != 1 or len(shape or ()) != 4):
        raise ArgumentError("crop needs two inputs, or one and a shape of four sizes")
    source, *models = map(declared_image_shape, inputs)
    whole = [source.channels, *source.extent]
    target = [models[0].channels, *models[0].extent] if models else [positive("shape", n) for n in (shape or ())[1:]]
    sizes = whole[: axis - 1] + target[axis - 1 :]
    starts = [0] * axis + [whole_number("offset", each) for each in [*offset] * 3][: 4 - axis]
    if any(not 0 <= start <= size - part for start, size, part in zip(starts[1:], whole, sizes)):
        raise ArgumentError(f"an image of {whole} has no part of {sizes} that starts at {starts[1:]}")

    def forward(x: LayerValue, *others: LayerValue) -> Variable:
        cut = _sizes_of(models[0].of(others[0])) if others else target
        attrs = {"shape": [-1] * axis + [*cut[axis - 1 :]], "offsets": starts}
        return call("crop_tensor", {"X": source.of(x)}, attrs)

    result, name = ImageShape(sizes[0], sizes[1:]), name_for(name, "crop_layer")
    return result.builder("crop", name, inputs, layer_attr, sets_num_filters=False).finish(forward)


def bilinear_interp(
    input: LayerOutput,
    out_size_x: int | None = None,
    out_size_y: int | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Resizes an image by bilinear interpolation, with the corners aligned."""
    source, height, width = (
        image_shape_of(input),
        positive("out_size_y", out_size_y),
        positive("out_size_x", out_size_x),
    )
    result, attrs = (
        ImageShape(source.channels, [height, width]),
        {"out_h": height, "out_w": width, "align_corners": True},
    )
    builder = result.builder("bilinear_interp", name_for(name, "bilinear_interp_layer"), input, layer_attr)
    return builder.finish(lambda x: call("bilinear_interp", {"X": source.of(x)}, attrs))


def block_expand(
    input: LayerOutput,
    block_x: int = 0,
    block_y: int = 0,
    stride_x: int = 0,
    stride_y: int = 0,
    padding_x: int = 0,
    padding_y: int = 0,
    num_channels: int | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Turns each image into the sequence of its blocks (im2col). Their number is rounded up, with zeros as filling.

    Raises: An image whose size is known only at run time must not be smaller than a block by a stride or more.
    """
    block, strides = by_axis("a block's size", block_x, block_y), by_axis("a stride", stride_x, stride_y)
    source, before = image_shape_of(input, num_channels), by_axis("padding", padding_x, padding_y, least=0)

    def forward(x: LayerValue) -> LayerValue:
        image = source.of(x)
        axes = zip(image.shape[2:], block, strides, before)
        after = [p + max(s - 1, k - n - 2 * p if n >= 0 else 0) for n, k, s, p in axes]
        attrs = {"kernels": block, "strides": strides, "paddings": before + after}
        return LayerValue.of_sequences(call("im2sequence", {"X": image}, attrs), 1)

    name, size = name_for(name, "block_expand_layer"), source.channels * math.prod(block)
    return LayerBuilder("blockexpand", name, input, size, layer_attr=layer_attr).finish(forward)


def rotate(
    input: LayerOutput, height: int, width: int, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """Rotates each image a quarter turn clockwise. As in v2, the result still declares the input's height and width."""
    height, width = positive("height", height), positive("width", width)
    channels, left = divmod(as_layer(input).size, height * width)
    if left:
        raise ArgumentError(f"'{input.name}' has size {input.size}, which is not images of {height} x {width}")

    def forward(x: LayerValue) -> Variable:
        flipped = call("reverse", {"X": reshaped(x.rows, 0, channels, height, width)}, {"axis": [2]})
        return reshaped(call("transpose2", {"X": flipped}, {"axis": [0, 1, 3, 2]}), 0, input.size)

    result, name = ImageShape(channels, [height, width]), name_for(name, "rotate_layer")
    return result.builder("rotate", name, input, layer_attr, sets_num_filters=False).finish(forward)


def switch_order(
    input: LayerOutput,
    name: str | None = None,
    reshape_axis: int | None = None,
    act: Activation | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Transposes the batch to [N, H, W, C], and flattens the axes before `reshape_axis` into rows.

    A 3-D image's depth is merged into its height.
    """
    if reshape_axis not in (1, 2, 3):
        raise ArgumentError(f"reshape_axis must be 1, 2 or 3, but got {reshape_axis!r}")
    channels, (height, width) = declared_image_shape(input)
    source = ImageShape(channels // input.depth, [height * input.depth, width])

    def forward(x: LayerValue) -> LayerValue:
        switched = call("transpose2", {"X": source.of(x)}, {"axis": [0, 2, 3, 1]})
        rows = call("flatten2", {"X": switched}, {"axis": reshape_axis})
        return x.with_data(rows) if reshape_axis == 1 else LayerValue(rows)

    size = math.prod([*source.extent, source.channels][reshape_axis - 1 :])
    return LayerBuilder("switch_order", name_for(name, "switch_order"), input, size, act, layer_attr).finish(forward)


def scale_sub_region(input: LayerOutput, indices: LayerOutput, value: float, name: str | None = None) -> LayerOutput:
    """Multiplies a box of each image by `value`.

    A row of `indices` is the box's first and last channel, row and column, counted from 1.
    """
    image_shape, attrs = declared_image_shape(input), {"scale": real("value", value)}
    if as_layer(indices).size != 6:
        raise ArgumentError(f"indices must have size 6, but '{indices.name}' has {indices.size}")
    name, tells = name_for(name, "scale_sub_region"), input.num_filters is not None
    builder = image_shape.builder("scale_sub_region", name, [input, indices], sets_num_filters=tells)
    return builder.finish(lambda x, box: call("v2_scale_box", {"X": image_shape.of(x), "Box": box.rows}, attrs))
