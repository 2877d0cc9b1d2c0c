"""Layers on sequences: tensors whose LoD groups their rows. Unless stated, they use the innermost level."""

import numbers
from collections.abc import Iterable, Mapping, Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.common import apply, channel_count, per_axis, positive_per_axis
from oarlock.frontend.layers.creation import sequence_mask
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir import schema
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable

__all__ = [
    "add_position_encoding", "im2sequence", "lod_append", "lod_reset", "row_conv", "sequence_concat", "sequence_conv",
    "sequence_enumerate", "sequence_expand", "sequence_expand_as", "sequence_first_step", "sequence_last_step",
    "sequence_mask", "sequence_pad", "sequence_pool", "sequence_reshape", "sequence_reverse", "sequence_scatter",
    "sequence_slice", "sequence_softmax", "sequence_unpad",
]  # fmt: skip


def lod_reset(x: Variable, y: Variable | None = None, target_lod: Iterable[int] | None = None) -> Variable:
    """Returns x with the LoD of y. If y has no LoD, its values are taken as offsets, as are those of `target_lod`."""
    if y is None and target_lod is None:
        raise ArgumentError("lod_reset needs y or target_lod")
    return apply("lod_reset", {"X": x, "Y": y}, {"target_lod": target_lod if y is None else None})


def lod_append(x: Variable, level: Variable | Iterable[int]) -> Variable:
    """Returns x with another level of offsets added below its own.

    Raises: If the LoD would be inconsistent.
    """
    if not isinstance(level, (Variable, Iterable)):
        raise ArgumentError(f"lod_append takes a list of offsets or a Variable, but got {level!r}")
    y, offsets = (level, None) if isinstance(level, Variable) else (None, level)
    return apply("lod_reset", {"X": x, "Y": y}, {"target_lod": offsets, "append": True}, layer="lod_append")


def sequence_reshape(input: Variable, new_dim: int) -> Variable:
    """Reshapes each sequence into rows of width `new_dim`."""
    return apply("sequence_reshape", {"X": input}, {"new_dim": new_dim})


def sequence_expand(x: Variable, y: Variable, ref_level: int = -1, name: str | None = None) -> Variable:
    """Repeats each sequence of x, or each row if it has no LoD, by the lengths at one level of y's LoD."""
    return apply("sequence_expand", {"X": x, "Y": y}, {"ref_level": ref_level}, name)


def sequence_expand_as(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """Repeats each row of x into a sequence as long as y's."""
    return apply("sequence_expand_as", {"X": x, "Y": y}, name=name)


def sequence_concat(input: Sequence[Variable], name: str | None = None) -> Variable:
    """Joins the inputs sequence by sequence."""
    helper = LayerHelper("sequence_concat", input=input, name=name)
    helper.input_dtype()
    return helper.call("sequence_concat", {"X": input})


def sequence_slice(input: Variable, offset: Variable, length: Variable, name: str | None = None) -> Variable:
    """Takes `length[i]` rows of sequence i, starting at `offset[i]`."""
    return apply("sequence_slice", {"X": input, "Offset": offset, "Length": length}, name=name)


def sequence_reverse(x: Variable, name: str | None = None) -> Variable:
    return apply("sequence_reverse", {"X": x}, name=name)


def sequence_pad(
    x: Variable, pad_value: Variable, maxlen: int | None = None, name: str | None = None
) -> tuple[Variable, Variable]:
    """Pads sequences into a batch [sequences, maxlen, ...], and also returns their lengths.

    `pad_value` is one number or one row.
    """
    return apply("sequence_pad", {"X": x, "PadValue": pad_value}, {"padded_length": maxlen}, name)


def sequence_unpad(x: Variable, length: Variable, name: str | None = None) -> Variable:
    """Converts a padded batch to the sequences x[i, :length[i]]."""
    return apply("sequence_unpad", {"X": x, "Length": length}, name=name)


def sequence_softmax(input: Variable, use_cudnn: bool = False, name: str | None = None) -> Variable:
    """Softmax over each sequence, whose rows are single numbers."""
    return apply("sequence_softmax", {"X": input}, name=name)


def sequence_scatter(input: Variable, index: Variable, updates: Variable, name: str | None = None) -> Variable:
    """Adds sequence i of `updates` to row i of the input, at the columns in sequence i of `index`."""
    return apply("sequence_scatter", {"X": input, "Ids": index, "Updates": updates}, name=name)


def sequence_enumerate(input: Variable, win_size: int, pad_value: int = 0, name: str | None = None) -> Variable:
    """Returns the window of `win_size` ids that starts at each id, with `pad_value` past the sequence's end."""
    return apply("sequence_enumerate", {"X": input}, {"win_size": win_size, "pad_value": pad_value}, name)


def _has_padding_start(given: Mapping[str, object]) -> bool:
    """Whether the positional arguments include `padding_start`. Before 1.6, those after it came one place earlier."""
    start, weight = given["padding_start"], given.get("param_attr")
    if start is None:
        return not (isinstance(weight, str) and schema.find(weight))
    return isinstance(start, numbers.Integral) and not isinstance(start, bool)


@older_order("padding_start", "bias_attr", "param_attr", "act", "name", unless=_has_padding_start)
def sequence_conv(
    input: Variable,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: ParamAttrLike = None,
    param_attr: ParamAttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """A 1-D convolution along each sequence.

    Row t is act(w @ rows[t + padding_start:][:filter_size] + b), with zeros outside its sequence.

    The window is centred by default. As in Paddle, sequences keep their lengths whatever `padding` says.

    Differs: The filter's gradient is the true one when a window starts beyond a whole sequence.

    Raises: With a stride other than 1.
    """
    helper = LayerHelper("sequence_conv", input=input, param_attr=param_attr, bias_attr=bias_attr, act=act, name=name)
    width = channel_count(helper, "NC", 2)
    weight = helper.create_parameter(param_attr, [filter_size * width, num_filters], input.dtype)
    start = -(filter_size // 2) if padding_start is None else padding_start
    attrs = {"contextLength": filter_size, "contextStart": start, "contextStride": filter_stride}
    features = helper.call("sequence_conv", {"X": input, "Filter": weight}, attrs)
    return helper.append_activation(helper.append_bias_op(features))


def row_conv(
    input: Variable, future_context_size: int, param_attr: ParamAttrLike = None, act: str | None = None
) -> Variable:
    """A lookahead convolution: out[t] is the sum of w[k] * x[t + k], for k up to `future_context_size`.

    The input is LoD sequences or a batch [batch, steps, width].
    """
    helper = LayerHelper("row_conv", input=input, act=act)
    width = channel_count(helper, "NLC", 2, 3)
    weight = helper.create_parameter(param_attr, [future_context_size + 1, width], input.dtype)
    return helper.append_activation(helper.call("row_conv", {"X": input, "Filter": weight}))


def im2sequence(
    input: Variable,
    filter_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    input_image_size: Variable | None = None,
    out_stride: IntOrInts = 1,
    name: str | None = None,
) -> Variable:
    """Converts each image to a sequence with one row for each patch. `padding` may be [top, left, bottom, right].

    In a batch of padded images, `input_image_size` divided by `out_stride` is each one's own height and width.
    """
    four = isinstance(padding, (list, tuple)) and len(padding) == 4
    attrs = {
        "kernels": positive_per_axis("filter_size", filter_size, 2),
        "strides": positive_per_axis("stride", stride, 2),
        "paddings": padding if four else per_axis("padding", padding, 2) * 2,
        "out_stride": None if input_image_size is None else positive_per_axis("out_stride", out_stride, 2),
    }
    return apply("im2sequence", {"X": input, "Y": input_image_size}, attrs, name)


def add_position_encoding(input: Variable, alpha: float, beta: float, name: str | None = None) -> Variable:
    """Returns alpha * input + beta * the sinusoidal position encoding, for [batch, steps, size] or sequences."""
    return apply("add_position_encoding", {"X": input}, {"alpha": alpha, "beta": beta}, name)


def sequence_pool(input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Variable:
    """Pools each innermost sequence to one row.

    `pool_type` is "average", "sum", "sqrt" (sum / √length), "max", "first" or "last".

    An empty sequence gives `pad_value`. The result keeps the outer levels of the LoD.

    Differs: The maximum is NaN if any of its values is.
    """
    attrs = {"pooltype": str(pool_type).upper(), "is_test": is_test, "pad_value": pad_value}
    return apply("sequence_pool", {"X": input}, attrs)[0]


def sequence_first_step(input: Variable) -> Variable:
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    return sequence_pool(input, "last")
