"""Warping images, and moving values between their channels and pixels."""

from oarlock.frontend.layers.common import apply, choice
from oarlock.ir.aliases import ShapeOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, cast
from oarlock.paddle.nn.functional.shuffling import channel_shuffle, pixel_shuffle, pixel_unshuffle

__all__ = ["affine_grid", "channel_shuffle", "grid_sample", "pixel_shuffle", "pixel_unshuffle"]


def affine_grid(theta: Variable, out_shape: ShapeOrTensor, align_corners: bool = True, name: Name = None) -> Variable:
    shape = cast(out_shape, "int32") if isinstance(out_shape, Variable) else out_shape
    return apply("affine_grid", {"Theta": theta}, {"output_shape": shape, "align_corners": align_corners}, name)


def grid_sample(
    x: Variable,
    grid: Variable,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: Name = None,
) -> Variable:
    choice("mode", mode, "bilinear", "nearest")
    choice("padding_mode", padding_mode, "zeros", "reflection", "border")
    attrs = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    return apply("grid_sampler", {"X": x, "Grid": grid}, attrs, name)
