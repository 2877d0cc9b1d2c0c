"""Products, padding, and windows as columns."""

from collections.abc import Sequence

from oarlock.eager import composites
from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, per_axis
from oarlock.frontend.layers.feature_maps import unfold, unfold_attrs
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.arithmetic import loses_digits
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.types import INEXACT
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import (
    FORMATS,
    Name,
    binary,
    clamp_min,
    output_prefix,
    rank,
    reduce_sum,
    require_rank,
    squeeze,
    unary,
    unsqueeze,
)
from oarlock.paddle.nn.functional._dropout import alpha_dropout, dropout, dropout2d, dropout3d
from oarlock.paddle.nn.functional._margins import class_center_sample
from oarlock.paddle.nn.functional.resize import interpolate, upsample

__all__ = [
    "alpha_dropout", "bilinear", "class_center_sample", "cosine_similarity", "dropout", "dropout2d", "dropout3d",
    "fold", "interpolate", "label_smooth", "linear", "pad", "unfold", "upsample", "zeropad2d",
]  # fmt: skip


def linear(x: Variable, weight: Variable, bias: Variable | None = None, name: Name = None) -> Variable:
    """Computes x @ weight + bias."""
    return composites.linear(x, weight, bias, output_prefix("linear", name))


def bilinear(x1: Variable, x2: Variable, weight: Variable, bias: Variable | None = None, name: Name = None) -> Variable:
    return apply("bilinear_tensor_product", {"X": x1, "Y": x2, "Weight": weight, "Bias": bias}, {}, name)


def label_smooth(
    label: Variable, prior_dist: Variable | None = None, epsilon: float = 0.1, name: Name = None
) -> Variable:
    if not 0 <= epsilon <= 1:
        raise ArgumentError(f"epsilon must be from 0 to 1, but got {epsilon}")
    return apply("label_smooth", {"X": label, "PriorDist": prior_dist}, {"epsilon": epsilon}, name)


def _cannot_be_attribute(value: float | Variable, x: Variable) -> bool:
    if isinstance(value, Variable):
        return not current_builder().is_eager
    return x.dtype in INEXACT and loses_digits(x.dtype, value)


def pad(
    x: Variable,
    pad: Sequence[int] | Variable,
    mode: str = "constant",
    value: float = 0,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    """Pads a tensor. `pad` has a (before, after) pair for each spatial axis, starting from the last.

    In constant mode it may instead have a pair for every axis, starting from the first.
    """
    choice("mode", mode, "constant", "reflect", "replicate", "circular")
    if mode == "constant" and isinstance(x, Variable) and _cannot_be_attribute(value, x):
        border = _pad(call("fill_zeros_like", {"X": x}), pad, mode, 1, data_format, None)
        inside = _pad(x, pad, mode, 0, data_format, name)
        return call("where", {"Condition": border > 0, "X": border * value, "Y": inside})
    return _pad(x, pad, mode, value, data_format, name)


def _pad(x: Variable, pad: Sequence[int] | Variable, mode: str, value: float, data_format: str, name: Name) -> Variable:
    if mode == "constant" and not isinstance(pad, Variable) and len(pad) == 2 * rank(x):
        return unary("pad", x, name, paddings=list(pad), pad_value=value)
    require_rank("pad", x, 3, 4, 5)
    spatial = rank(x) - 2
    last = choice("data_format", data_format.upper(), *FORMATS[spatial])[-1] == "C"
    if (count := pad.shape[0] if isinstance(pad, Variable) else len(pad)) not in (2 * spatial, -1):
        raise ArgumentError(f"pad needs {2 * spatial} amounts for '{x.name}', which is {x.spec}, but got {count}")
    added = range(2 - last, 5 - last - spatial)
    rest = 2 * len(added)
    amounts = unary("pad", pad, paddings=[0, rest]) if isinstance(pad, Variable) else [*pad, *[0] * rest]
    attrs = {"paddings": amounts, "mode": mode, "value": value, "data_format": FORMATS[3][last]}
    return squeeze(apply("pad3d", {"X": unsqueeze(x, *added)}, attrs, name), *added)


def zeropad2d(x: Variable, padding: Sequence[int] | Variable, data_format: str = "NCHW", name: Name = None) -> Variable:
    return pad(x, padding, data_format=data_format, name=name)


def cosine_similarity(x1: Variable, x2: Variable, axis: int = 1, eps: float = 1e-8) -> Variable:
    both, first, second = (reduce_sum(binary("mul", *pair), axis) for pair in ((x1, x2), (x1, x1), (x2, x2)))
    return binary("div", both, unary("sqrt", clamp_min(binary("mul", first, second), eps * eps)))


def fold(
    x: Variable,
    output_sizes: IntOrInts,
    kernel_sizes: IntOrInts,
    strides: IntOrInts = 1,
    paddings: IntOrInts = 0,
    dilations: IntOrInts = 1,
    name: Name = None,
) -> Variable:
    """Adds columns back into the windows of an image, from which `unfold` would take them."""
    attrs = unfold_attrs(kernel_sizes, strides, paddings, dilations)
    return apply("fold", {"X": x}, {**attrs, "output_sizes": per_axis("output_sizes", output_sizes, 2)}, name)
