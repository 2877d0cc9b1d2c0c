"""Layers that transform each row on its own and keep its size."""

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import BiasAttr
from oarlock.paddle.v2._arguments import common_size, one_column, positive, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, Layers, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2._lowering import current, total, variable_of
from oarlock.paddle.v2.attr import ExtraAttr, Param, ParamAttr
from oarlock.paddle.v2.layer._rowwise import binary, row_sums, scaled

__all__ = [
    "clip",
    "interpolation",
    "power",
    "prelu",
    "row_l2_norm",
    "scale_shift",
    "scaling",
    "slope_intercept",
    "sum_to_one_norm",
]


def _weighted(
    kind: str, name: str | None, inputs: list[LayerOutput], weight: LayerOutput, layer_attr: ExtraAttr | None
) -> LayerBuilder:
    name = name_for(name, f"{kind}_layer")
    parents = [one_column(f"the weight of '{name}'", weight), *inputs]
    return LayerBuilder(kind, name, parents, common_size(name, inputs), layer_attr=layer_attr)


def scaling(
    input: LayerOutput, weight: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """Multiplies each row by the number in the same row of `weight`."""
    builder = _weighted("scaling", name, [input], weight, layer_attr)
    return builder.finish(lambda w, x: binary("mul", x.rows, w.rows))


def slope_intercept(
    input: LayerOutput,
    name: str | None = None,
    slope: float = 1.0,
    intercept: float = 0.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Computes slope * x + intercept."""
    name, slope, intercept = name_for(name, "slope_intercept_layer"), real("slope", slope), real("intercept", intercept)
    builder = LayerBuilder("slope_intercept", name, input, as_layer(input).size, layer_attr=layer_attr)
    return builder.finish(lambda x: scaled(x.numbers, slope, intercept))


def power(
    input: LayerOutput, weight: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """Raises each row to the power in the same row of `weight`."""
    builder = _weighted("power", name, [input], weight, layer_attr)
    return builder.finish(lambda w, x: binary("pow", x.rows, w.rows))


def interpolation(
    input: Layers, weight: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """Interpolates between two inputs: weight * input[0] + (1 - weight) * input[1]."""
    if len(inputs := as_layers(input)) != 2:
        raise ArgumentError(f"interpolation needs a list of two inputs, but got {len(inputs)}")

    def forward(w: LayerValue, x: LayerValue, y: LayerValue) -> Variable:
        return total([binary("mul", x.rows, w.rows), binary("mul", y.rows, scaled(w.rows, -1.0, 1.0))])

    return _weighted("interpolation", name, inputs, weight, layer_attr).finish(forward)


def clip(input: LayerOutput, min: float, max: float, name: str | None = None) -> LayerOutput:
    """Clips each element to [min, max]."""
    bounds = {"min": real("min", min), "max": real("max", max)}
    if not min < max:
        raise ArgumentError(f"min must be below max, but they are {min} and {max}")
    builder = LayerBuilder("clip", name_for(name, "clip"), input, as_layer(input).size)
    return builder.finish(lambda x: call("v2_clip" if current().training else "clip", {"X": x.numbers}, bounds))


def sum_to_one_norm(input: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Divides each row by its sum."""
    name = name_for(name, "sum_to_one_norm_layer")
    builder = LayerBuilder("sum_to_one_norm", name, input, as_layer(input).size, layer_attr=layer_attr)
    return builder.finish(lambda x: binary("div", x.rows, row_sums(x.rows)))


def row_l2_norm(input: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Divides each row by its L2 norm."""
    name = name_for(name, "row_l2_norm_layer")
    builder = LayerBuilder("row_l2_norm", name, input, as_layer(input).size, layer_attr=layer_attr)
    return builder.finish(lambda x: call("norm", {"X": x.rows}, {"axis": 1, "epsilon": 0.0})[0])


def scale_shift(
    input: LayerOutput, name: str | None = None, param_attr: ParamAttr | None = None, bias_attr: BiasAttr = None
) -> LayerOutput:
    """Computes w * x + b, with learned scalars w and b."""
    builder = LayerBuilder("scale_shift", name_for(name, "scale_shift"), input, as_layer(input).size)
    scale, shift = (
        builder.weight(0, param_attr, [1, 1], [1]),
        builder.bias(bias_attr, on=True, dims=[1, 1], added=False),
    )

    def forward(x: LayerValue) -> Variable:
        product = binary("mul", x.numbers, variable_of(scale))
        return binary("add", product, variable_of(shift)) if shift else product

    return builder.finish(forward)


def prelu(
    input: LayerOutput,
    name: str | None = None,
    partial_sum: int = 1,
    channel_shared: bool | None = None,
    num_channels: int | None = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A ReLU with learned negative slopes, each shared by `partial_sum` consecutive columns.

    `channel_shared` overrides that: True gives one slope in all, and False one for each channel.
    """
    builder = LayerBuilder("prelu", name_for(name, "prelu_layer"), input, as_layer(input).size, layer_attr=layer_attr)
    channels = input.num_filters if num_channels is None else positive("num_channels", num_channels)
    run = positive("partial_sum", partial_sum)
    if channel_shared is not None:
        if not (channels and input.height and input.width):
            raise ArgumentError(f"channel_shared needs the channels, the height and the width of '{input.name}'")
        run = input.height * input.width * (channels if channel_shared else 1)
    count, left = divmod(input.size, run)
    if left:
        raise ArgumentError(f"'{input.name}' has size {input.size}, which runs of {run} do not divide")
    slopes = builder.weight(0, param_attr or Param(initial_mean=0.25, initial_std=0.0), [1, count], [count])

    def forward(x: LayerValue) -> Variable:
        by_slope = x.numbers if count in (1, x.numbers.shape[1]) else reshaped(x.rows, 0, count, run)
        return call("prelu", {"X": by_slope, "Alpha": variable_of(slopes)}, {"mode": "channel" if count > 1 else "all"})

    return builder.as_image(channels, input.height, input.width, input.depth).finish(forward)
