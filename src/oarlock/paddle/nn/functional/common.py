"""Products, look-ups, padding and distances."""

from collections.abc import Sequence

from oarlock.eager import composites
from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, without_gradient
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.arithmetic import loses_digits
from oarlock.ir.dispatch import call
from oarlock.ir.types import INEXACT
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import (
    FORMATS,
    Name,
    binary,
    clamp_min,
    output_prefix,
    p_norm,
    rank,
    reduce_sum,
    require_rank,
    squeeze,
    unary,
    unsqueeze,
)

__all__ = [
    "bilinear", "cosine_similarity", "embedding", "label_smooth", "linear", "one_hot", "pad", "pairwise_distance",
    "zeropad2d",
]  # fmt: skip


def linear(x: Variable, weight: Variable, bias: Variable | None = None, name: Name = None) -> Variable:
    """Computes x @ weight + bias."""
    return composites.linear(x, weight, bias, output_prefix("linear", name))


def bilinear(x1: Variable, x2: Variable, weight: Variable, bias: Variable | None = None, name: Name = None) -> Variable:
    return apply("bilinear_tensor_product", {"X": x1, "Y": x2, "Weight": weight, "Bias": bias}, {}, name)


def padding_row(padding_idx: int | None, rows: int) -> int:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ArgumentError(f"padding_idx must be from {-rows} to {rows - 1}, but got {padding_idx}")
    return -1 if padding_idx is None else padding_idx % rows


def embedding(
    x: Variable, weight: Variable, padding_idx: int | None = None, sparse: bool = False, name: Name = None
) -> Variable:
    require_rank("embedding's weight", weight, 2)
    attrs = {"padding_idx": padding_row(padding_idx, weight.spec.shape[0]), "is_sparse": sparse}
    return apply("lookup_table_v2", {"W": weight, "Ids": x}, attrs, name, layer="embedding")


def one_hot(x: Variable, num_classes: IntOrTensor, name: Name = None) -> Variable:
    return without_gradient(unary("one_hot_v2", x, name, depth=num_classes))


def label_smooth(
    label: Variable, prior_dist: Variable | None = None, epsilon: float = 0.1, name: Name = None
) -> Variable:
    if not 0 <= epsilon <= 1:
        raise ArgumentError(f"epsilon must be from 0 to 1, but got {epsilon}")
    return apply("label_smooth", {"X": label, "PriorDist": prior_dist}, {"epsilon": epsilon}, name)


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
    if mode == "constant" and isinstance(x, Variable) and x.dtype in INEXACT and loses_digits(x.dtype, value):
        border = _pad(call("fill_zeros_like", {"X": x}), pad, mode, 1, data_format, None)
        return _pad(x, pad, mode, 0, data_format, name) + border * value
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


def pairwise_distance(
    x: Variable, y: Variable, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: Name = None
) -> Variable:
    return p_norm(call("elementwise_sub", {"X": x, "Y": y}) + epsilon, p, -1, keepdim)
