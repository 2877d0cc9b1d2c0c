"""Dropout of elements, and of whole slices."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, without_gradient
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, binary, is_channels_last, rank, require_rank, size_of

__all__ = ["alpha_dropout", "dropout", "dropout2d", "dropout3d"]

_SELU_FLOOR = -1.0507009873554805 * 1.6732632423543772


def _require_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ArgumentError(f"p must be from 0 to 1, but got {p}")


def _ones(x: Variable, axes: Sequence[int]) -> Variable:
    shape = [size_of(x, axis) if axis in axes else 1 for axis in range(rank(x))]
    return without_gradient(call("fill_constant", {}, {"shape": shape, "dtype": x.dtype, "value": 1.0}))


def dropout(
    x: Variable,
    p: float | Variable = 0.5,
    axis: IntOrInts | None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: Name = None,
) -> Variable:
    """Zeroes each element with probability `p`. With `axis`, the mask varies along those axes only."""
    upscales = choice("mode", mode, "upscale_in_train", "downscale_in_infer") == "upscale_in_train"
    if not isinstance(p, Variable):
        if p == 0:
            return x
        _require_probability(p)
    if axis is not None:
        axes = [axis] if isinstance(axis, int) else list(axis)
        if not set(axes) <= set(range(rank(x))):
            raise ArgumentError(f"axis must be from 0 to {rank(x) - 1}, but got {axis}")
        if training:
            return binary("mul", x, dropout(_ones(x, axes), p, None, True, mode))
    builder = current_builder()
    seed = 0 if builder.is_eager else builder.program.random_seed
    attrs = {"dropout_prob": p, "is_test": not training, "fix_seed": bool(seed), "seed": seed}
    return apply(
        "dropout", {"X": x}, {**attrs, "dropout_implementation": mode if upscales else "downgrade_in_infer"}, name
    )[0]


def dropout2d(
    x: Variable, p: float = 0.5, training: bool = True, data_format: str = "NCHW", name: Name = None
) -> Variable:
    require_rank("dropout2d", x, 4)
    return dropout(x, p, [0, 3 if is_channels_last(data_format, 2) else 1], training, name=name)


def dropout3d(
    x: Variable, p: float = 0.5, training: bool = True, data_format: str = "NCDHW", name: Name = None
) -> Variable:
    require_rank("dropout3d", x, 5)
    return dropout(x, p, [0, 4 if is_channels_last(data_format, 3) else 1], training, name=name)


def alpha_dropout(x: Variable, p: float = 0.5, training: bool = True, name: Name = None) -> Variable:
    """Sets random elements to SELU's lowest value, and rescales to keep a mean of 0 and a variance of 1."""
    _require_probability(p)
    if not training or p == 1:
        return x * 0 if training else x
    kept = dropout(_ones(x, range(rank(x))), p) * (1 - p)
    scale = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5
    return (x * kept + (1 - kept - p) * _SELU_FLOOR) * scale
